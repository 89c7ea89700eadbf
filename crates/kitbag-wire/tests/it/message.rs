//! Reading and writing envelopes.

use kitbag_wire::{Id, Message, RpcError, code, encode};
use serde_json::value::RawValue;

fn rewritten(line: &str) -> String {
    let bytes = match Message::parse(line.as_bytes()).unwrap() {
        Message::Request { id, method, params } => encode::request(id, &method, params),
        Message::Notification { method, params } => encode::notification(&method, params),
        Message::Response { id, result } => encode::result(id, result),
        Message::Error { id, error } => encode::error(id, &RpcError::parse(error)),
    };
    String::from_utf8(bytes).unwrap()
}

#[test]
fn each_kind_of_message_is_written_back_exactly() {
    for members in [
        r#""id":18446744073709551617,"method":"a/b","params":{"z":1.50,"a":"\ud83d"}"#,
        r#""method":"a\"b","params":[]"#,
        r#""id":"\u0061","result":null"#,
        r#""id":null,"error":{"code":-1,"message":"no","data":{"z":1,"a":2}}"#,
    ] {
        let line = format!("{{\"jsonrpc\":\"2.0\",{members}}}\n");
        assert_eq!(rewritten(&line), line);
    }
}

#[test]
fn a_piece_of_several_lines_is_written_on_one() {
    let piece = RawValue::from_string("[\r\n1]".into()).unwrap();
    assert_eq!(encode::result(1, piece), b"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":[  1]}\n");
}

#[test]
fn deep_nesting_costs_no_stack() {
    let line = format!(r#"{{"id":1,"result":{}{}}}"#, "[".repeat(500_000), "]".repeat(500_000));
    assert!(matches!(Message::parse(line.as_bytes()), Ok(Message::Response { .. })));
}

#[test]
fn what_is_no_message_gets_its_code_and_keeps_its_id() {
    for (line, code, id) in [
        (&b"hello"[..], code::PARSE_ERROR, None),
        (b"\xff", code::PARSE_ERROR, None),
        (br#"{"id":1,"#, code::PARSE_ERROR, None),
        (br#"{"id":1,"result":{"n":NaN}}"#, code::PARSE_ERROR, Some("1")),
        (br#"{"id":{NaN},"result":{}}"#, code::PARSE_ERROR, None),
        (br#"[1,"m",null,null,null]"#, code::INVALID_REQUEST, None),
        (br#"{"id":{},"method":"m"}"#, code::INVALID_REQUEST, None),
        (br#"{"id":4,"method":5}"#, code::INVALID_REQUEST, Some("4")),
        (br#"{"id":4}"#, code::INVALID_REQUEST, Some("4")),
    ] {
        let fault = Message::parse(line).unwrap_err();
        assert_eq!((fault.error.code, fault.id.as_ref().map(Id::as_raw).map(RawValue::get)), (code, id));
    }
}

#[test]
fn an_error_of_another_shape_keeps_its_text() {
    let error = RpcError::parse(&RawValue::from_string(r#"{"reason":"down"}"#.into()).unwrap());
    assert_eq!(error, RpcError::new(code::INTERNAL_ERROR, r#"{"reason":"down"}"#));
}
