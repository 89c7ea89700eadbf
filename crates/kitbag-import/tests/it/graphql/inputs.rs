//! What the input schemas accept.

use serde_json::json;

use super::{LIBRARY, accepts, action, document, import, input_schema, repeat};

#[test]
fn an_id_is_a_string_or_an_integer_and_unknown_arguments_are_refused() {
    let imported = import(LIBRARY);
    let book = action(&imported, "book");
    assert!(accepts(book, &json!({"id": "a"})) && accepts(book, &json!({"id": 7})));
    for wrong in [json!({}), json!({"id": null}), json!({"id": 1.5}), json!({"id": 1, "isbn": 2})] {
        assert!(!accepts(book, &wrong), "{wrong}");
    }
    assert_eq!(input_schema(book)["properties"]["id"]["description"], "Its id.");
}

#[test]
fn an_argument_with_a_default_is_optional_and_keeps_its_nullability() {
    let imported = import(LIBRARY);
    let books = action(&imported, "books");
    assert!(accepts(books, &json!({})) && accepts(books, &json!({"genre": null, "filter": null})));
    assert!(!accepts(books, &json!({"first": null})) && !accepts(books, &json!({"genre": "ESSAY"})));
    assert_eq!(input_schema(books)["properties"]["first"]["default"], 20);
    assert_eq!(input_schema(books)["properties"]["genre"]["default"], "NOVEL");
    assert!(document(books).contains("$first: Int,"));
}

#[test]
fn a_recursive_input_type_is_checked_at_every_depth() {
    let imported = import(LIBRARY);
    let nested = |inner| accepts(action(&imported, "books"), &json!({"filter": {"not": {"all": [inner]}}}));
    assert!(nested(json!({"genre": "POEM", "since": {"any": ["thing"]}, "not": null})));
    assert!(!nested(json!({"words": [1]})) && !nested(json!({"colour": 1})) && !nested(json!(null)));
}

#[test]
fn past_the_budget_the_farthest_types_accept_any_object() {
    let strings = repeat(20, |n| format!("s{n}: String"));
    let types = repeat(200, |n| format!("input I{n} {{ {strings} next: I{} }}", (n + 1) % 200));
    let imported = import(&format!("type Query {{ q(next: I0): Int }} {types}"));
    let at =
        |depth, inner| accepts(action(&imported, "q"), &(0..depth).fold(inner, |v, _| json!({"next": v})));
    assert!(!at(5, json!({"s0": 1})));
    assert!(at(50, json!({"s0": 1})) && at(50, json!({"s0": "a"})));
}

#[test]
fn an_enum_too_large_to_list_accepts_any_string() {
    let imported =
        import(&format!("type Query {{ q(e: E!): Int }} enum E {{ {} }}", repeat(3000, |n| format!("V{n}"))));
    assert!(accepts(action(&imported, "q"), &json!({"e": "V2999"})));
    assert!(!accepts(action(&imported, "q"), &json!({"e": 1})));
}

#[test]
fn many_arguments_lose_their_details_before_their_names() {
    let arguments = repeat(1000, |n| format!("\"An argument.\" a{n}: String"));
    let imported = import(&format!("type Query {{ q({arguments}): Int }}"));
    assert!(accepts(action(&imported, "q"), &json!({"a999": "a"})));
    assert!(!accepts(action(&imported, "q"), &json!({"b": "a"})));
}

#[test]
fn a_one_of_input_takes_exactly_one_field() {
    let sdl = "type Query { q(by: By!): Int } input By @oneOf { id: ID, name: String }";
    let imported = super::read(sdl).import().unwrap();
    let by = |value| accepts(action(&imported, "q"), &json!({"by": value}));
    assert!(by(json!({"id": 1})) && !by(json!({})) && !by(json!({"id": 1, "name": "a"})));
}

#[test]
fn descriptions_give_way_to_structure() {
    let fields = repeat(60, |n| format!("\"{}\" f{n}: Int", "word ".repeat(45)));
    let small = repeat(30, |n| format!("c{n}: Int"));
    let imported = import(&format!(
        "type Query {{ big(f: Big): Int, small(c: Small): Int }} input Big {{ {fields} c: Small }}
         input Small {{ \"Equal to.\" eq: Int {small} }}"
    ));
    assert!(!accepts(action(&imported, "big"), &json!({"f": {"c": {"eq": "a"}}})));
    assert_eq!(
        input_schema(action(&imported, "small"))["$defs"]["Small"]["properties"]["eq"]["description"],
        "Equal to."
    );
}
