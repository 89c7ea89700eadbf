//! Sending in order.

use kitbag_core::{JsonText, ObjectWriter};
use kitbag_wire::{Closed, Outbox, encode};
use serde_json::value::RawValue;
use tokio::io::{AsyncReadExt, duplex};

#[tokio::test]
async fn messages_of_any_size_leave_in_order_before_the_stream_is_shut() {
    let (writer, mut reader) = duplex(1000);
    let (outbox, pump) = Outbox::new(writer);
    let messages: Vec<_> = (0..20_u8).map(|n| vec![n; if n % 7 == 0 { 100_000 } else { 10 }]).collect();
    let send = async {
        for message in &messages {
            outbox.send(message.clone()).unwrap();
            outbox.drained_to(50_000).await;
        }
        drop(outbox);
    };
    let mut received = Vec::new();
    let (pumped, (), read) = tokio::join!(pump, send, reader.read_to_end(&mut received));
    assert!(pumped.is_ok() && read.is_ok());
    assert!(received == messages.concat());
}

#[tokio::test]
async fn a_failed_stream_tells_which_messages_had_begun_to_leave() {
    let (writer, mut reader) = duplex(4);
    let (outbox, pump) = Outbox::new(writer);
    let receipts = ["ab", "cdef", "gh"].map(|message| outbox.send(message.into()).unwrap());
    let (pumped, _) = tokio::join!(pump, async move { reader.read_u8().await });
    assert!(pumped.is_err());
    assert_eq!(receipts.map(|receipt| outbox.has_left(receipt)), [true, true, false]);
    assert_eq!(outbox.send("i".into()), Err(Closed));
    outbox.drained_to(0).await;
}

#[tokio::test]
async fn a_result_of_any_size_leaves_as_the_line_that_encoding_it_gives() {
    let text = |bytes: usize| JsonText::from_value(&"x".repeat(bytes).into());
    let broken = RawValue::from_string(format!("[\n{}]", text(300_000))).unwrap();
    let results = [text(5), text(300_000), text(5), ObjectWriter::default().with("lines", &broken).finish()];
    let (writer, mut reader) = duplex(1000);
    let (outbox, pump) = Outbox::new(writer);
    let mut expected = Vec::new();
    for (id, result) in results.into_iter().enumerate() {
        expected.extend(encode::result(id, &result));
        outbox.send_result(id, result).unwrap();
    }
    drop(outbox);
    let mut received = Vec::new();
    let (pumped, read) = tokio::join!(pump, reader.read_to_end(&mut received));
    assert!(pumped.is_ok() && read.is_ok());
    assert!(received == expected);
}
