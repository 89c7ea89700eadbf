//! Templates, URI templates and portable schemas. An input is one of those, a NUL, and a URI.

#![no_main]

// The module is private, so it is included by its path.
#[path = "../../../crates/kitbag-core/src/uri_template.rs"]
mod uri_template;

use kitbag_core::{JsonText, Limits, Piece, Template, portable_schema};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (text, uri) = kitbag_fuzz::halves(bytes);
    let (text, uri) = (String::from_utf8_lossy(text), String::from_utf8_lossy(uri));

    let fits = uri_template::matches(&text, &uri);
    if !text.contains('{') {
        assert_eq!(fits, text == uri);
    }

    if let Ok(template) = text.parse::<Template>() {
        assert!(template.inputs().all(|name| text.contains(&format!("{{{name}}}"))));
        assert!(!template.pieces().contains(&Piece::Text(String::new())));
    }

    let Ok(schema) = JsonText::parse(text) else { return };
    let portable = portable_schema(&schema);
    JsonText::parse(portable.as_str()).unwrap();
    if schema.to_value(&Limits::default()).is_ok()
        && let Ok(root) = portable.to_value(&Limits::default())
    {
        assert!(root["type"] == "object" && root.get("properties").is_some(), "{root}");
    }
});
