//! A bad file gets one error, with its place and a hint.

use kitbag_core::{Error, ErrorCode, Limits, Remedy, Warning};
use kitbag_import::{
    Format::{self, Json, Toml, Yaml},
    read_toolbox,
};
use proptest::prelude::*;

use crate::{SAMPLES, refusal, seeded};

fn sample(format: Format) -> &'static str {
    SAMPLES.iter().find(|(own, _)| *own == format).unwrap().1
}

/// Makes one typo in a sample, and checks the start of the error and a part of its hint.
#[track_caller]
fn slip(format: Format, right: &str, wrong: &str, start: &str, hint: &str) {
    let error = refusal(format, sample(format).replacen(right, wrong, 1));
    assert!(error.to_string().starts_with(&format!("box, line {start}")), "{error}");
    assert!(error.hint().unwrap().contains(hint), "{error:?}");
}

#[test]
fn an_unknown_key_is_named_with_its_line_and_the_nearest_key() {
    for (format, line) in [(Json, 6), (Yaml, 8), (Toml, 4)] {
        let start = format!("{line}, tools[0].source.timeout: unknown key `timeout`");
        slip(format, "timeoutMs", "timeout", &start, "did you mean `timeoutMs`?");
    }
    slip(Yaml, "description:\n", "zzz:\n", "11, tools[0].actions[0].zzz: unknown key", "`inputSchema`, ");
    slip(Yaml, "when:", "wen:", "19, tools[0].actions[0].target.args[3].wen: unknown key", "`when`");
}

#[test]
fn an_unknown_value_is_named_with_the_nearest_value() {
    slip(Yaml, "read", "raed", "12, tools[0].actions[0].effect: unknown value `raed`", "`read`?");
    slip(Toml, "hidden", "off", "24, loadouts.review.exposure.memory.delete_*: unknown value", "`direct`, ");
}

#[test]
fn a_value_of_the_wrong_kind_is_described_in_plain_words() {
    slip(
        Yaml,
        "5000",
        "5s",
        "8, tools[0].source.timeoutMs: expected a whole number, but found a string",
        "unit",
    );
    slip(Yaml, "5000", "0", "8, tools[0].source.timeoutMs: the number cannot be 0", "1 or more");
    slip(Yaml, "5000", "-1.5", "8, tools[0].source.timeoutMs: the number is negative", "whole");
    slip(
        Yaml,
        "[git, memory]",
        "git",
        "24, loadouts.review.toolIds: expected a list, but found a string",
        "brackets",
    );
    slip(Yaml, "- name: log", "- name:", "10, tools[0].actions[0]: `name` is missing", "add `name`");
    slip(
        Yaml,
        ".50",
        ".inf",
        "17, tools[0].actions[0].inputSchema.properties.count.multipleOf: JSON has no",
        "finite",
    );
    slip(
        Toml,
        r#""memory.delete_*""#,
        "memory.read",
        "24, loadouts.review.exposure.memory: expected",
        "in quotes",
    );
}

#[test]
fn an_unquoted_yaml_placeholder_is_told_to_be_quoted() {
    slip(
        Yaml,
        r#""{count}""#,
        "{count}",
        "19, tools[0].actions[0].target.args[2]: YAML reads",
        r#""{count}""#,
    );
    slip(Yaml, "[-v,", "[{secret:KEY},", "21, tools[1].source.args[0]: YAML reads", r#""{secret:KEY}""#);
    slip(Yaml, r#""{count}""#, "--max={count}", "19", "quotes");
    slip(Yaml, r#""{count}""#, "{{count}}", "19", "quotes");
}

#[test]
fn faults_that_the_definitions_find_keep_their_hints_and_gain_a_line() {
    slip(Json, r#""id": "git""#, r#""id": "My Git""#, "4, tools[0].id: `My Git` is not a valid", "`my-git`");
    slip(
        Yaml,
        "timeoutMs: 5000",
        "prefix: true",
        "8, tools[0].source.prefix: `prefix` does not apply",
        "remove",
    );
    slip(Toml, "{count}", "{cuont}", "9, tools[0].actions[0].target.args[2]: `cuont` is not", "`count`?");
    slip(
        Yaml,
        "id: memory",
        "id: git",
        "20, tools[1].id: tool `git` is defined twice, first on line 2",
        "id",
    );
}

#[test]
fn a_repeated_key_is_reported_with_both_lines() {
    let twice = |first, second| {
        format!(
            "{second}, tools[0].actions[0].name: the key `name` is written twice, on lines {first} and {second}"
        )
    };
    slip(Json, r#""effect""#, r#""name""#, &twice(9, 10), "keep one");
    slip(Yaml, "effect", "name", &twice(10, 12), "keep one");
    slip(Toml, "effect", "name", &twice(7, 8), "keep one");
    let table = refusal(Toml, "[loadouts.a]\ntoolIds = []\n[loadouts.a]\ntoolIds = []");
    assert!(table.message().ends_with("on lines 1 and 3"), "{table}");
}

#[test]
fn broken_syntax_is_reported_where_it_is() {
    slip(Json, r#""log","#, r#""log""#, "9, tools[0].actions[0]: invalid JSON: a `,`", "comma");
    slip(
        Json,
        r#""log","#,
        r#""log,"#,
        "9, tools[0].actions[0]: invalid JSON: a string does not end",
        "quote",
    );
    slip(Json, r#""log","#, r#""C:\Users","#, "9, ", "backslash");
    slip(Yaml, "      command", "\tcommand", "6", "tabs");
    slip(Yaml, "[git, memory]", "[*]", "24", "quotes");
    slip(Yaml, "loadouts:", "---\nloadouts:", "23: invalid YAML: a second document", "---");
    slip(Toml, "name =", "name\u{a0}=", "7: invalid TOML", "U+00A0");
    slip(Json, r#""log""#, "“log”", "9, ", "straight quote");
    slip(Toml, r#""log""#, "log", "7: invalid TOML", "quotes");
    slip(Toml, r#""log""#, r#""C:\Users""#, "7: invalid TOML", "single quotes");
}

#[test]
fn an_empty_file_is_an_error() {
    for (format, comment) in [(Json, "// a"), (Yaml, "# a\n---\n"), (Toml, "# a")] {
        for text in ["", " \n", "\u{feff}", comment] {
            assert!(refusal(format, text).message().contains("empty"));
        }
    }
}

#[test]
fn another_kind_of_file_is_recognised() {
    assert!(refusal(Json, r#"{"mcpServers": {}}"#).remedy() == Some(&Remedy::ImportClientConfig));
    assert!(refusal(Toml, "[mcp_servers.a]").message().contains("client's config"));
    assert!(refusal(Yaml, "openapi: 3.1.0\nservers: []").remedy() == Some(&Remedy::AddOpenApi));
    assert!(refusal(Json, "[]").message().contains("this is a list"));
}

#[test]
fn a_later_error_gets_the_line_of_the_deepest_step_that_exists() {
    let bare = Error::new(ErrorCode::InvalidSchema, "bad");
    let error = ["gone", "count", "properties", "inputSchema"].into_iter().fold(bare.clone(), Error::under);
    let error = error.under(0).under("actions").under(0).under("tools");
    for (format, line) in [(Json, 15), (Yaml, 17), (Toml, 16)] {
        let document = read_toolbox("box", sample(format).as_bytes(), None, &Limits::default()).unwrap();
        let located = document.locate(error.clone());
        assert_eq!((located.place().file.as_deref(), located.place().line), (Some("box"), Some(line)));
        let warning = document.locate_warning(Warning::new("odd").with_place(error.place().clone()));
        assert_eq!(warning.place(), located.place());
        assert_eq!(document.locate(bare.clone()), bare);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, ..seeded() })]

    #[test]
    fn any_damage_gives_a_file_or_one_plain_sentence(
        which in 0..3_usize, at: prop::sample::Index, cut in 0..12_usize, typed in r#"[\[\]{}:,"'*&!#=.\\\n\t 0aé-]{0,3}"#,
    ) {
        let (format, text) = SAMPLES[which];
        let mut bytes = text.as_bytes().to_vec();
        let at = at.index(bytes.len() - cut);
        bytes.splice(at..at + cut, typed.bytes());
        if let Err(error) = read_toolbox("box", &bytes, Some(format), &Limits::default()) {
            prop_assert!(error.hint().is_some() && error.place().line.is_some(), "{error:?}");
            let jargon = ["\n", "struct ", "u64", "variant", "field", "invalid type"];
            prop_assert!(!jargon.iter().any(|word| error.message().contains(word)), "{error:?}");
        }
    }
}

#[test]
fn a_no_break_space_after_a_yaml_key_is_named_though_the_next_line_fails() {
    let error = refusal(Format::Yaml, "tools:\n  - id:\u{a0}git\n    description: x\n");
    assert!(error.hint().unwrap().starts_with("the line before holds U+00A0"), "{error:?}");
}
