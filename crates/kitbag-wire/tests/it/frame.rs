//! Cutting a stream into lines.

use kitbag_wire::{Frame, FrameReader};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;
use tokio::io::{AsyncWriteExt, duplex};

/// Each frame as text, when the bytes arrive `chunk` at a time.
fn frames(input: &str, chunk: usize, limit: usize) -> Vec<String> {
    let (mut writer, reader) = duplex(chunk);
    let write = async move { writer.write_all(input.as_bytes()).await.unwrap() };
    let read = async {
        let (mut reader, mut frames) = (FrameReader::new(reader, limit), Vec::new());
        while let Some(frame) = reader.next().await.unwrap() {
            frames.push(match frame {
                Frame::Line(line) => String::from_utf8(line.into()).unwrap(),
                Frame::Oversized(it) => format!("{} {} {}", it.bytes, json!(it.id), it.is_request),
            });
        }
        frames
    };
    tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
        .block_on(async { tokio::join!(write, read).1 })
}

#[test]
fn marks_blank_lines_and_line_endings_are_dropped() {
    for chunk in [1, 3, 100] {
        assert_eq!(frames("\u{feff}a\r\n\n \r\nb\nc", chunk, 100), ["a", "b", "c"]);
    }
}

#[test]
fn a_line_may_reach_the_limit_and_not_pass_it() {
    for chunk in [1, 3, 100] {
        assert_eq!(
            frames("abcd\nabcde\nab\nabcdef", chunk, 4),
            ["abcd", "5 null false", "ab", "6 null false"]
        );
    }
}

#[test]
fn an_oversized_request_is_told_from_an_answer() {
    let line = format!(r#"{{"params":"{}","method":"m","id":"a\"b"}}"#, "x".repeat(1 << 20));
    assert_eq!(frames(&line, 4096, 100), [format!(r#"{} "a\"b" true"#, line.len())]);
}

#[tokio::test]
async fn a_read_that_is_dropped_loses_nothing() {
    let (mut writer, reader) = duplex(64);
    let mut reader = FrameReader::new(reader, 100);
    writer.write_all(b"first ").await.unwrap();
    tokio::select! {
        biased;
        frame = reader.next() => panic!("half a line gave {frame:?}"),
        () = std::future::ready(()) => {}
    }
    writer.write_all(b"half\n").await.unwrap();
    assert_eq!(reader.next().await.unwrap(), Some(Frame::Line(b"first half")));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_id_of_an_oversized_line_is_found_whatever_surrounds_it(
        text in r#"["\\{}\[\]a:,é]{0,40}"#, id: u32, chunk in 1..50_usize,
    ) {
        let (result, text) = (json!({ "id": 0, "list": [text, { "id": text }] }), json!(text));
        let line = format!(r#"{{"result":{result}, "note":{text}, "id":{id}, "more":{result}}}"#);
        let expected = [format!("{} {id} false", line.len()), "next".into()];
        prop_assert_eq!(frames(&format!("{line}\nnext\n"), chunk, 20), expected);
    }
}

#[tokio::test]
async fn a_line_that_is_taken_leaves_its_neighbours_whole() {
    let long = "x".repeat(300_000);
    let text = format!("first\n {long}\r\nthird\nlast");
    let mut frames = FrameReader::new(text.as_bytes(), 1 << 20);
    assert_eq!(frames.next().await.unwrap(), Some(Frame::Line(b"first")));
    for line in [&*long, "third", "last"] {
        assert!(frames.next().await.unwrap() == Some(Frame::Line(line.as_bytes())));
        assert!(frames.take_line().as_bytes() == line.as_bytes());
    }
    assert_eq!(frames.next().await.unwrap(), None);
}
