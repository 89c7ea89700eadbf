//! Types whose fields are mutations, and how the importer tells them from types that are results.

use kitbag_import::graphql::may_run_several_changes;

use super::{action, document, import};

fn names(mutations: &str) -> Vec<String> {
    let imported =
        import(&format!("type Query {{ p: Post }} type Post {{ id: ID, likeCount: Int }} {mutations}"));
    for action in &imported.capture.actions {
        assert!(!may_run_several_changes(document(action)), "{action:?}");
    }
    imported.capture.actions.iter().skip(1).map(|action| action.name.to_string()).collect()
}

#[test]
fn a_group_is_known_by_its_name_by_its_fields_or_by_the_field_that_returns_it() {
    for (field, ty, members, expected) in [
        ("post", "PostMutations", "id: ID, frob: Int, zap: Int", vec!["post_frob", "post_zap"]),
        ("post", "Handle", "id: ID, markRead: Boolean, zap: Int", vec!["post_markRead", "post_zap"]),
        ("post", "Handle", "frob: Post, zap: Boolean", vec!["post_frob", "post_zap"]),
        ("post", "Handle", "id: ID, like: Int, zap: Int", vec!["post_like", "post_zap"]),
        ("charge", "Charge", "amount: Int, receipt: String", vec!["charge"]),
        (
            "editPost",
            "Editor",
            "like: Boolean, delete: Boolean",
            vec!["editPost", "editPost_like", "editPost_delete"],
        ),
        ("post", "PostPayload", "like: Boolean, post: Post", vec!["post"]),
        ("login", "Session", "access: String, refresh: String", vec!["login"]),
        ("checkout", "Receipt", "id: ID, total(currency: String): Int", vec!["checkout"]),
    ] {
        assert_eq!(names(&format!("type Mutation {{ {field}: {ty} }} type {ty} {{ {members} }}")), expected);
    }
}

#[test]
fn groups_nest_and_arguments_of_one_name_stay_apart() {
    let imported = import(
        "type Query { ok: Int } type Mutation { post(id: ID!): PostOps }
         type PostOps { like: PostOps, comment(id: ID!): CommentOps } type CommentOps { delete: Boolean }",
    );
    assert!(document(action(&imported, "post_like")).ends_with("{ post(id: $id) { like { __typename } } }"));
    assert!(
        document(action(&imported, "post_comment_delete")).ends_with(
            "($id: ID!, $comment_id: ID!) { post(id: $id) { comment(id: $comment_id) { delete } } }"
        )
    );
}

#[test]
fn no_other_document_selects_a_change() {
    let imported = import(
        "type Query { post: Post, ops: PostOps } type Post { id: ID, ops: PostOps } union Either = Post | PostOps
         type Mutation { save: Post, either: Either, batch: Mutation, wipe: Boolean } type PostOps { delete: Boolean }",
    );
    for action in imported.capture.actions.iter().filter(|action| action.name.as_str() != "wipe") {
        assert!(!document(action).contains("delete") && !document(action).contains("wipe"), "{action:?}");
    }
    assert_eq!(imported.skipped[0].operation, "query ops");
}

#[test]
fn a_stored_document_is_doubted_only_if_its_selection_reads_like_changes() {
    for (selection, is_doubted) in [
        ("post { like delete }", true),
        ("post { frob zap }", true),
        ("post { id delete }", true),
        ("save { ok ops { like delete } }", true),
        ("createPost { id title likeCount startDate }", false),
        ("book { errors { message } book { id } }", false),
        ("deletePost", false),
    ] {
        assert_eq!(
            may_run_several_changes(&format!("mutation m {{ {selection} }}")),
            is_doubted,
            "{selection}"
        );
    }
}
