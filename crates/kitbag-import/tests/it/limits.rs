//! Files past a limit are refused, and those within it are read on an ordinary stack.

use kitbag_core::{ErrorCode, Limits};
use kitbag_import::{Format, read_toolbox, write_toolbox};

use crate::{SAMPLES, read, refusal, with_schema};

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn a_file_one_byte_past_the_size_limit_is_refused() {
    let bytes = SAMPLES[0].1.as_bytes();
    let mut limits = Limits::default();
    limits.document_bytes = bytes.len();
    assert!(read_toolbox("box", bytes, None, &limits).is_ok());
    limits.document_bytes -= 1;
    assert_eq!(read_toolbox("box", bytes, None, &limits).unwrap_err().code(), ErrorCode::LimitExceeded);
}

#[test]
fn nesting_is_read_up_to_the_limit_and_no_further() {
    const ABOVE_A_SCHEMA: usize = 5;
    for format in [Format::Json, Format::Yaml] {
        read(format, with_schema(&nested(128 - ABOVE_A_SCHEMA)));
        assert_eq!(
            refusal(format, with_schema(&nested(129 - ABOVE_A_SCHEMA))).code(),
            ErrorCode::LimitExceeded
        );
    }
}

#[test]
fn endless_nesting_is_refused() {
    let files = [
        (Format::Json, nested(100_000)),
        (Format::Yaml, nested(100_000)),
        (Format::Yaml, "- ".repeat(100_000)),
        (Format::Toml, format!("a = {}", nested(100_000))),
        (Format::Toml, format!("{}a = 1", "a.".repeat(100_000))),
        (Format::Toml, format!("a = {}1{}", format!("{{{}a = ", "a.".repeat(70)).repeat(70), "}".repeat(70))),
    ];
    for (format, text) in files {
        assert_eq!(refusal(format, text).code(), ErrorCode::LimitExceeded, "{format}");
    }
}

#[test]
fn the_deepest_nesting_that_can_be_allowed_fits_the_stack() {
    let mut limits = Limits::default();
    limits.json_depth = usize::MAX;
    let groups = r#"[{"when": "a", "args": "#.repeat(252) + "[]" + &"}]".repeat(252);
    let text = with_schema(&format!(
        r#"{{}}, "inputSchema": {{"properties": {{"a": {{}}}}}}, "target": {{"args": {groups}}}"#
    ));
    for format in [Format::Json, Format::Yaml] {
        let file = read_toolbox("box", text.as_bytes(), Some(format), &limits).unwrap().file;
        assert_eq!(write_toolbox(&file, format).unwrap().matches("when").count(), 252);
    }
}

#[test]
fn aliases_cannot_multiply_or_nest_past_the_limits() {
    let levels = |count: usize, copies: usize| {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(copies));
        "a0: &a0 []\n".to_owned() + &(1..count).map(level).collect::<String>()
    };
    assert!(refusal(Format::Yaml, levels(40, 9)).message().contains("aliases written out"));
    assert!(refusal(Format::Yaml, levels(1000, 1)).message().contains("nested deeper"));
    assert!(refusal(Format::Yaml, "a: &a [*a]").message().contains("its own anchor"));
}
