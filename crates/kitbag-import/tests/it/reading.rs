//! Good files, however they were typed and saved.

use std::path::Path;

use kitbag_core::ToolboxFile;
use kitbag_import::{Format, decode_text};

use crate::{SAMPLES, read, refusal, schema_of, with_schema};

fn clean() -> ToolboxFile {
    let compact = kitbag_core::JsonText::parse(SAMPLES[0].1).unwrap();
    serde_json::from_str(compact.as_str()).unwrap()
}

#[test]
fn every_format_encoding_and_line_end_reads_alike() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    for (format, sample) in SAMPLES {
        for line_end in ["\n", "\r\n", "\r"] {
            let text = sample.lines().collect::<Vec<_>>().join(line_end);
            let marked = format!("\u{feff}{text}");
            let saved: [Vec<u8>; 4] = [
                utf16(&marked, u16::to_le_bytes),
                utf16(&marked, u16::to_be_bytes),
                marked.into(),
                text.into(),
            ];
            for bytes in saved {
                assert_eq!(read(format, &bytes), clean());
                assert_eq!(read(None, &bytes), clean());
            }
        }
    }
}

#[test]
fn comments_trailing_commas_and_a_schema_key_change_nothing() {
    let json = (SAMPLES[0].1.replacen('{', "// top\n{ \"$schema\": \"x\", /* a\nb */", 1))
        .replace(r#""memory"]"#, r#""memory",]"#)
        .replace("0.50 }", "0.50, } // end");
    assert_eq!(read(None, json), clean());
    assert_eq!(read(None, format!("# a = b\n---\n$schema: x\n{}\n---\n", SAMPLES[1].1)), clean());
    assert_eq!(read(None, format!("# a: b\n\"$schema\" = 'x'\n{}", SAMPLES[2].1)), clean());
}

#[test]
fn a_markdown_fence_is_dropped_and_lines_keep_their_numbers() {
    for (format, sample) in SAMPLES {
        assert_eq!(read(None, format!("```{format}\n{sample}```\n")), clean());
    }
    assert_eq!(refusal(Format::Yaml, "```\ntols: []\n```").place().line, Some(2));
}

#[test]
fn an_extension_names_its_format_in_any_case() {
    let formats =
        ["a.JSONC", "a.yml", "a.toml", "a.txt", "toml"].map(|name| Format::of_path(Path::new(name)));
    assert_eq!(formats, [Some(Format::Json), Some(Format::Yaml), Some(Format::Toml), None, None]);
}

#[test]
fn a_schema_keeps_its_order_digits_and_nulls() {
    let schema =
        r#"{"z":123456789012345678901234567890,"a":[0.10000000000000000001,1E400,-0,null],"m":null}"#;
    for format in [Format::Json, Format::Yaml] {
        assert_eq!(schema_of(&read(format, with_schema(schema))), schema);
    }
}

#[test]
fn yaml_scalars_follow_the_core_schema() {
    let file = read(
        Format::Yaml,
        with_schema("{200: [no, True, 0x1F, 007, +1., '1', !!str 2, 1.2.3, 2024-01-02, ~]}"),
    );
    assert_eq!(schema_of(&file), r#"{"200":["no",true,31,7,1.0,"1","2","1.2.3","2024-01-02",null]}"#);
}

#[test]
fn where_a_string_is_expected_a_yaml_scalar_keeps_its_spelling() {
    let yaml = "tools: [{id: t, source: {type: cli, command: true, args: [007, 1e3, True]},
      actions: [{name: 1, target: {args: [0x10, false]}}]}]";
    let tool = serde_json::to_value(&read(Format::Yaml, yaml).tools[0]).unwrap();
    assert_eq!(tool["source"]["args"], serde_json::json!(["007", "1e3", "True"]));
    assert_eq!(tool["actions"][0]["target"]["args"], serde_json::json!(["0x10", "false"]));
}

#[test]
fn own_keys_beat_merged_ones_and_the_first_merged_beats_the_next() {
    let yaml =
        with_schema("{a: &a {x: 1, y: 1}, b: &b {y: 2, z: 2, w: 2}, c: {w: 3, <<: [*a, *b], x: 3}, d: *a}");
    let file = read(Format::Yaml, yaml);
    assert!(schema_of(&file).ends_with(r#""c":{"w":3,"x":3,"y":1,"z":2},"d":{"x":1,"y":1}}"#));
}

#[test]
fn decoding_drops_the_mark_and_refuses_what_is_not_text() {
    assert_eq!(decode_text(b"\xff\xfe1\0").unwrap(), "1");
    assert_eq!(decode_text(b"\xef\xbb\xbfa\r\n").unwrap(), "a\r\n");
    assert!(decode_text(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0").is_err());
    assert!(decode_text(b"\xff\xfe\0\0a\0\0\0").is_err());
    assert_eq!(refusal(Format::Yaml, b"# caf\xc3\xa9\n# caf\xe9\n").place().line, Some(2));
}
