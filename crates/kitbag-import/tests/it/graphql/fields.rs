//! The actions and documents made of root fields.

use kitbag_core::Effect;
use proptest::{prelude::*, test_runner::RngSeed};

use super::{LIBRARY, action, document, import, repeat};

fn document_of(name: &str) -> String {
    document(action(&import(LIBRARY), name)).to_owned()
}

#[test]
fn each_query_and_mutation_is_an_action_and_a_subscription_is_skipped() {
    let imported = import(LIBRARY);
    let names: Vec<_> = imported.capture.actions.iter().map(|action| action.name.as_str()).collect();
    assert_eq!(names, ["book", "books", "authors", "search", "entry", "admin", "count", "book_mutation"]);
    assert_eq!(action(&imported, "book").implied_effect(), Effect::Read);
    assert_eq!(action(&imported, "book_mutation").implied_effect(), Effect::Write);
    assert_eq!(action(&imported, "book").description, "One book.");
    assert!(action(&imported, "count").description.ends_with("Deprecated: use books"));
    assert_eq!(imported.skipped.len(), 1);
    assert_eq!(imported.skipped[0].operation, "subscription added");
    assert!(imported.skipped[0].reason.contains("subscription"));
}

#[test]
fn a_suffixed_mutation_never_takes_another_fields_name() {
    let imported = import("type Query { a: Int } type Mutation { a: Int, a_mutation: Int }");
    let names: Vec<_> = imported.capture.actions.iter().map(|action| action.name.as_str()).collect();
    assert_eq!(names, ["a", "a_mutation_", "a_mutation"]);
}

#[test]
fn a_selection_leaves_out_deprecated_fields_needed_arguments_and_nested_connections() {
    assert_eq!(
        document_of("book"),
        "query book($id: ID!) { book(id: $id) { id title genre author { id title } } }"
    );
    assert_eq!(document_of("admin"), "query admin { admin { __typename } }");
    assert_eq!(document_of("count"), "query count { count }");
}

#[test]
fn a_connection_gives_its_items_and_its_page() {
    let page = "pageInfo { hasNextPage endCursor }";
    assert_eq!(
        document_of("authors"),
        format!("query authors {{ authors {{ nodes {{ id title }} {page} }} }}")
    );
    let edges = "total edges { cursor node { id title genre author { id title } } }";
    assert!(document_of("books").ends_with(&format!("{{ {edges} {page} }} }}")));
}

#[test]
fn a_payload_gives_its_errors_and_its_object_but_no_root() {
    let selection = "{ errors { message } book { id title genre author { id title } } } }";
    assert!(document_of("book_mutation").ends_with(selection));
}

#[test]
fn fragments_alias_the_fields_that_would_conflict() {
    assert!(document_of("search").ends_with("... on Author { id Author_title: title } } }"));
    assert!(document_of("entry").contains("{ __typename id ... on Book { title genre"));
}

#[test]
fn a_wide_cyclic_schema_gives_a_small_selection() {
    let members = repeat(200, |n| format!("s{n}: String o{n}: T"));
    let imported = import(&format!("type Query {{ t: T }} type T {{ {members} id: ID }}"));
    let text = document(action(&imported, "t"));
    let fields = text.split(' ').filter(|word| !["{", "}"].contains(word)).count() - 3;
    assert!((100..=120).contains(&fields), "{text}");
    assert!(text.starts_with("query t { t { id s0") && text.contains("o0 { id }"), "{text}");
}

#[test]
fn each_of_many_implementations_adds_its_own_fields() {
    let shared = repeat(10, |n| format!("s{n}: Int"));
    let types = repeat(20, |n| format!("type T{n} implements I {{ id: ID {shared} own{n}: Int }}"));
    let imported = import(&format!("type Query {{ i: I }} interface I {{ id: ID {shared} }} {types}"));
    assert!((0..20).all(|n| document(action(&imported, "i")).contains(&format!("... on T{n} {{ own{n} }}"))));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn every_document_is_valid_however_the_types_overlap(
        types in prop::collection::vec(prop::collection::vec((0..8_usize, 0..4_usize), 6), 4),
    ) {
        let objects = repeat(4, |t| {
            let fields = repeat(6, |f| {
                let (name, wrapper) = types[t][f];
                let name = ["Int", "String", "T0", "T1", "T2", "T3", "U", "I"][name];
                let field = ["a", "b", "nodes", "pageInfo", "name", "T1_a"][f];
                format!("{field}: {}", ["_", "_!", "[_]", "[_!]!"][wrapper].replace('_', name))
            });
            format!("type T{t} implements I {{ id: ID u: U {fields} }}")
        });
        let rest = "union U = T0 | T1 | T2 | T3 interface I { id: ID u: U } type Query { u: U i: I t: T0 }";
        prop_assert_eq!(import(&format!("{objects} {rest}")).capture.actions.len(), 3);
    }
}
