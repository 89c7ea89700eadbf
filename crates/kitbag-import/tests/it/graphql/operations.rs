//! A user's own operations.

use kitbag_core::Effect;
use serde_json::json;

use super::{LIBRARY, accepts, action, document, read};

const OPERATIONS: &str = "# Not about it.

# Finds books
# by their words.
query find($words: [String!]!, $n: Int = 5) { books(filter: {words: $words}, first: $n) { edges { node { ...B } } } }
query one($id: ID!) { book(id: $id) { id } }
mutation add($draft: Draft!) { book(draft: $draft) { book { author { ...A } } } }
subscription news { added { id } }
fragment B on Book { title author { ...A } }
fragment A on Author { id }
fragment Unused on Author { title }
";

#[test]
fn each_operation_is_an_action_with_only_its_own_fragments() {
    let imported = read(LIBRARY).import_operations("ops", OPERATIONS.as_bytes()).unwrap();
    let fragments = |name| document(action(&imported, name)).matches("fragment ").count();
    assert_eq!([fragments("find"), fragments("one"), fragments("add")], [2, 0, 1]);
    assert_eq!(action(&imported, "add").implied_effect(), Effect::Write);
    assert_eq!(imported.skipped[0].operation, "subscription news");
    assert!(accepts(action(&imported, "find"), &json!({"words": ["a"]})));
    assert!(!accepts(action(&imported, "find"), &json!({"n": 1})));
}

#[test]
fn the_comment_above_describes_an_operation_or_else_its_field_does() {
    let imported =
        read(LIBRARY).import_operations("ops", OPERATIONS.replace('\n', "\r\n").as_bytes()).unwrap();
    assert_eq!(action(&imported, "find").description, "Finds books\nby their words.");
    assert_eq!(action(&imported, "one").description, "One book.");
}

#[test]
fn a_fault_is_reported_with_its_file_line_and_cause() {
    for (text, line, cause) in [
        ("query q {\n  book(id: 1) { titel }\n}", 2, "`titel`"),
        ("query q { book(id: 1) { ...F } }\n\nfragment F on Book { page }", 3, "number"),
        ("\nquery q { book(id: $id) { id } }", 2, "$id"),
        ("query q { book(id: 1) { ...Gone } }", 1, "Gone"),
        ("query q { book(id: 1) { ...F } }\nfragment F on Book { ...F }", 2, "`F`"),
        ("\n{ count }", 2, "no name"),
        ("query q { count }\nquery q { count }", 2, "twice"),
        ("type T { a: Int }", 1, "schema"),
        ("query q {\n count(\n}", 3, "syntax"),
    ] {
        let error = read(LIBRARY).import_operations("ops", text.as_bytes()).unwrap_err();
        assert_eq!((error.place().file.as_deref(), error.place().line), (Some("ops"), Some(line)), "{error}");
        assert!(error.message().contains(cause) && error.hint().is_some(), "{error}");
    }
}
