//! Event streams.

use std::time::Duration;

use kitbag_net::SseParser;

#[test]
fn events_are_the_same_however_the_stream_is_cut() {
    let large = "x".repeat(100);
    let stream = format!(
        "\u{feff}data: a\r\ndata:b\r\n\r\n: note\n\nevent: ping\rdata\r\rdata: {large}\n\n\
         id: 7\nretry: 250\ndata: é\n\nid: 8\ndata: half"
    );
    let expected = [("message", Some("a\nb")), ("ping", Some("")), ("message", None), ("message", Some("é"))];
    for size in 1..=stream.len() {
        let mut parser = SseParser::new(8);
        let events: Vec<_> = stream.as_bytes().chunks(size).flat_map(|chunk| parser.feed(chunk)).collect();
        let seen = events
            .iter()
            .map(|it| (it.name.as_str(), it.data.as_deref().map(|it| str::from_utf8(it).unwrap())));
        assert_eq!(seen.collect::<Vec<_>>(), expected, "in pieces of {size}");
        parser.restart();
        assert!(parser.feed(b"\n\n").is_empty());
        assert_eq!((parser.last_id(), parser.retry()), (Some("7"), Some(Duration::from_millis(250))));
    }
}
