//! Deep and huge inputs end in a refusal or a bounded result.

use kitbag_core::{ErrorCode, Limits};
use kitbag_import::graphql::Schema;

use super::{LIBRARY, read, refusal, repeat};

#[test]
fn deep_nesting_is_refused() {
    let nest = |open: &str, inner: &str, close: &str| {
        format!("{}{inner}{}", open.repeat(20_000), close.repeat(20_000))
    };
    for sdl in [
        format!("type Query {{ a: {} }}", nest("[", "Int", "]")),
        format!("type Query {{ a(b: J = {}): Int }}", nest("[", "1", "]")),
        format!("type Query {{ a(b: J = {}): Int }}", nest("{a:", "1", "}")),
        format!("query q {}", nest("{a", "", "}")),
    ] {
        assert_eq!(refusal(&sdl).code(), ErrorCode::LimitExceeded);
    }
    assert!(refusal(&nest(r#"{"data":"#, "null", "}")).message().contains("recursion limit"));
}

#[test]
fn a_long_chain_of_fragments_is_refused() {
    let chain = repeat(5_000, |n| format!("fragment F{n} on Book {{ ...F{} }}", n + 1));
    let text = format!("query q {{ book(id: 1) {{ ...F0 }} }} {chain} fragment F5000 on Book {{ id }}");
    let error = read(LIBRARY).import_operations("ops", text.as_bytes()).unwrap_err();
    assert!(error.message().contains("nesting") || error.message().contains("recursion"), "{error}");
}

#[test]
fn fragments_that_double_at_each_level_stay_as_small_as_written() {
    let chain = repeat(40, |n| format!("fragment F{n} on Book {{ ...F{0} ...F{0} }}", n + 1));
    let text = format!("query q {{ book(id: 1) {{ ...F0 }} }} {chain} fragment F40 on Book {{ id }}");
    let imported = read(LIBRARY).import_operations("ops", text.as_bytes()).unwrap();
    assert!(super::document(&imported.capture.actions[0]).len() <= text.len());
}

#[test]
fn the_schema_and_what_it_grows_into_obey_the_limits() {
    let (roots, fields) =
        (repeat(100, |n| format!("q{n}(i: I): Int")), repeat(100, |n| format!("f{n}: Int")));
    let sdl = format!("type Query {{ {roots} }} input I {{ {fields} }}");
    for (bytes, actions) in [(100, 1000), (10_000, 1000), (1 << 20, 99)] {
        let mut limits = Limits::default();
        (limits.document_bytes, limits.catalog_actions) = (bytes, actions);
        let result = Schema::read("schema", sdl.as_bytes(), &limits).and_then(|schema| schema.import());
        assert_eq!(result.unwrap_err().code(), ErrorCode::LimitExceeded);
    }
}
