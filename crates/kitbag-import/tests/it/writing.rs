//! What is written reads back as it was.

use kitbag_core::{ErrorCode, ToolboxFile};
use kitbag_import::{Format, write_toolbox};
use proptest::prelude::*;

use crate::{SAMPLES, read, seeded, with_schema};

const FORMATS: [Format; 3] = [Format::Json, Format::Yaml, Format::Toml];

#[test]
fn a_toolbox_reads_back_from_every_format() {
    for file in [read(Format::Json, SAMPLES[0].1), ToolboxFile::default()] {
        for format in FORMATS {
            assert_eq!(read(None, write_toolbox(&file, format).unwrap()), file);
        }
    }
}

#[test]
fn what_toml_cannot_hold_is_refused_with_its_path_and_kept_by_the_others() {
    let deep = "[".repeat(100) + &"]".repeat(100);
    for value in ["null", "9223372036854775808", "1e400", &deep] {
        let file = read(Format::Json, with_schema(&format!(r#"{{"const": {value}}}"#)));
        let error = write_toolbox(&file, Format::Toml).unwrap_err();
        assert_eq!(error.code(), ErrorCode::Unsupported);
        assert!(error.to_string().starts_with("tools[0].actions[0].outputSchema.const"), "{error}");
        for format in [Format::Json, Format::Yaml] {
            assert_eq!(read(format, write_toolbox(&file, format).unwrap()), file);
        }
    }
}

/// Any JSON that all three formats can hold, as text.
fn json() -> impl Strategy<Value = String> {
    let string = || {
        let tricky = "true|no|null|~|<<|1e3|0x1|---|- a|a: b|a #b| a|a |k{1100}";
        prop_oneof![tricky, "[a-c]{0,3}", "(?s).{0,8}"].prop_map(|text| serde_json::to_string(&text).unwrap())
    };
    let number = r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,25})?([eE][+-]?[0-9]{1,2})?";
    prop_oneof![string(), number, "true|false"].prop_recursive(5, 40, 4, move |inner| {
        let list =
            prop::collection::vec(inner.clone(), 0..4).prop_map(|items| format!("[{}]", items.join(",")));
        let object = prop::collection::btree_map(string(), inner, 0..4).prop_map(|members| {
            let members: Vec<_> = members.iter().rev().map(|(key, value)| format!("{key}:{value}")).collect();
            format!("{{{}}}", members.join(","))
        });
        prop_oneof![list, object]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_schema_reads_back_to_the_letter(schema in json()) {
        let file: ToolboxFile = serde_json::from_str(&with_schema(&schema)).unwrap();
        for format in FORMATS {
            let text = write_toolbox(&file, format).unwrap();
            prop_assert_eq!(&read(format, &text), &file, "{}", text);
        }
    }
}
