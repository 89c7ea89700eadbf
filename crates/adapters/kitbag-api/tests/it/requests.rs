//! What the server receives.

use kitbag_core::ErrorCode;
use serde_json::{Value, json};

use crate::support::Api;

fn get(path: &str) -> Value {
    json!({ "method": "GET", "path": path })
}

fn with_parameter(path: &str, parameter: Value) -> Value {
    json!({ "method": "GET", "path": path, "parameters": [parameter] })
}

fn post(body: Value) -> Value {
    json!({ "method": "POST", "path": "/it", "body": body })
}

#[tokio::test]
async fn a_path_value_is_encoded_and_the_base_keeps_its_path_and_query() {
    let api = Api::new();
    let base = json!(api.server.url("/v1/?version=2"));
    let api = api.with("baseUrl", base);
    for (id, step) in [
        ("a/b", "a%2Fb"),
        ("a?b#c", "a%3Fb%23c"),
        ("//other", "%2F%2Fother"),
        ("%2e%2e", "%252e%252e"),
        ("é \\", "%C3%A9%20%5C"),
    ] {
        let sent = api.sent(get("/u/{id}/x"), json!({ "id": id, "n": 1 })).await;
        assert_eq!(sent.target, format!("/v1/u/{step}/x?version=2&n=1"));
    }
}

#[tokio::test]
async fn a_path_value_that_would_leave_its_place_is_refused() {
    let api = Api::new();
    for id in [json!(".."), json!("."), json!(""), json!("../admin"), json!([]), json!(null)] {
        let error = api.call(get("/u/{id}/x"), json!({ "id": id })).await.unwrap_err();
        assert_eq!(error.code(), ErrorCode::InvalidInput, "{id}");
    }
    assert!(api.call(get("/{a}{b}"), json!({ "a": ".", "b": "." })).await.is_err());
    assert!(api.server.requests().is_empty());
}

#[tokio::test]
async fn a_path_may_end_in_a_query_or_a_fragment() {
    let api = Api::new();
    assert_eq!(
        api.sent(get("/s?kind=a&q={q}&p={p}"), json!({ "q": "x&y" })).await.target,
        "/v1/s?kind=a&q=x%26y"
    );
    assert_eq!(api.sent(get("/s#variant"), json!({})).await.target, "/v1/s");
}

#[tokio::test]
async fn each_style_is_written_as_openapi_shows_it() {
    let (api, list, object) = (Api::new(), json!([1, "b,c"]), json!({ "eq": "x", "in": 2 }));
    for (place, style, explode, value, expected) in [
        ("query", "form", true, &list, "?p=1&p=b%2Cc"),
        ("query", "form", false, &list, "?p=1,b%2Cc"),
        ("query", "form", true, &object, "?eq=x&in=2"),
        ("query", "form", false, &object, "?p=eq,x,in,2"),
        ("query", "spaceDelimited", false, &list, "?p=1%20b%2Cc"),
        ("query", "pipeDelimited", false, &list, "?p=1%7Cb%2Cc"),
        ("query", "tabDelimited", false, &list, "?p=1%09b%2Cc"),
        ("query", "deepObject", true, &object, "?p%5Beq%5D=x&p%5Bin%5D=2"),
        ("query", "deepObject", true, &json!([{ "a": [1] }]), "?p%5B0%5D%5Ba%5D%5B%5D=1"),
        ("query", "json", false, &json!([1]), "?p=%5B1%5D"),
        ("path", "simple", false, &list, "1,b%2Cc"),
        ("path", "simple", true, &object, "eq=x,in=2"),
        ("path", "label", true, &list, ".1.b%2Cc"),
        ("path", "label", false, &object, ".eq,x,in,2"),
        ("path", "matrix", true, &list, ";p=1;p=b%2Cc"),
        ("path", "matrix", false, &object, ";p=eq,x,in,2"),
    ] {
        let parameter = json!({ "name": "p", "in": place, "style": style, "explode": explode });
        let target = with_parameter(if place == "path" { "/{p}" } else { "/" }, parameter);
        assert_eq!(api.sent(target, json!({ "p": value })).await.target, format!("/v1/{expected}"));
    }
}

#[tokio::test]
async fn headers_and_cookies_take_inputs_but_no_line_breaks() {
    let api = Api::new();
    let header = with_parameter("/", json!({ "name": "X-Ids", "in": "header", "from": "ids" }));
    assert_eq!(api.sent(header.clone(), json!({ "ids": [1, "a b"] })).await.header("x-ids"), Some("1,a b"));
    let error = api.call(header, json!({ "ids": "a\r\nX-Other: b" })).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::InvalidInput);
    let cookie = with_parameter("/", json!({ "name": "c", "in": "cookie" }));
    assert_eq!(api.sent(cookie, json!({ "c": "a; d=e\n" })).await.header("cookie"), Some("c=a%3B%20d=e%0A"));
}

#[tokio::test]
async fn no_input_sets_or_adds_to_a_secret() {
    let api =
        Api::new().with("secretHeaders", json!(["X-Key", "Cookie"])).with("secretQuery", json!(["key"]));
    let api = api.secret("X-Key", "one").secret("Cookie", "s=two").secret("key", "three");
    for (target, input) in [
        (get("/"), json!({ "KEY": "mine" })),
        (get("/"), json!({ "key": { "a": "mine" } })),
        (with_parameter("/", json!({ "name": "p", "in": "query" })), json!({ "p": { "key": "mine" } })),
        (with_parameter("/", json!({ "name": "x-key", "in": "header" })), json!({ "x-key": "mine" })),
        (with_parameter("/", json!({ "name": "Host", "in": "header" })), json!({ "Host": "localhost" })),
        (with_parameter("/", json!({ "name": "s", "in": "cookie" })), json!({ "s": "mine" })),
    ] {
        assert_eq!(api.call(target, input).await.unwrap_err().code(), ErrorCode::InvalidInput);
    }
    assert!(api.server.requests().is_empty());
    let sent = api.sent(get("/"), json!({ "q": "&key=mine" })).await;
    assert_eq!((&*sent.target, sent.header("x-key")), ("/v1/?key=three&q=%26key%3Dmine", Some("one")));
}

#[tokio::test]
async fn an_absent_secret_is_left_out_only_if_it_is_optional() {
    let api = Api::new().with("secretHeaders", json!(["X-Key"])).with("secretQuery", json!(["key"]));
    assert_eq!(api.get().await.unwrap_err().code(), ErrorCode::Disconnected);
    let sent = api.with("authOptional", json!(true)).secret("key", "k").sent(get("/"), json!({})).await;
    assert_eq!((&*sent.target, sent.header("x-key")), ("/v1/?key=k", None));
}

#[tokio::test]
async fn a_written_action_gets_its_defaults_and_a_json_body() {
    let api = Api::new();
    let schema = json!({ "properties": { "id": { "default": 7 }, "done": { "default": false } } });
    let action =
        json!({ "name": "it", "inputSchema": schema, "target": { "method": "PUT", "path": "/n/{id}" } });
    api.call_action(action, json!({ "note": null })).await.unwrap();
    let sent = api.last();
    assert_eq!((&*sent.target, sent.header("content-type")), ("/v1/n/7", Some("application/json")));
    assert_eq!(sent.json(), json!({ "done": false, "note": null }));
}

#[tokio::test]
async fn forms_and_binary_bodies_are_sent_as_declared() {
    let api = Api::new();
    let form = post(json!({ "encoding": "form", "fields": [{ "name": "m", "style": "deepObject" }] }));
    let sent = api.sent(form, json!({ "m": { "k": "v" }, "t": ["a b", "+&"] })).await;
    assert_eq!(sent.header("content-type"), Some("application/x-www-form-urlencoded"));
    assert_eq!(sent.text(), "m%5Bk%5D=v&t=a%20b&t=%2B%26");

    let binary = post(json!({ "encoding": "binary", "from": "file" }));
    let sent = api.sent(binary.clone(), json!({ "file": "data:image/png;base64,AP8=" })).await;
    assert_eq!((sent.header("content-type"), &*sent.body), (Some("image/png"), &[0, 255][..]));
    assert_eq!(api.sent(binary.clone(), json!({ "file": "AP8=" })).await.text(), "AP8=");
    let error = api.call(binary, json!({ "file": "data:;base64,!" })).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::InvalidInput);
}

#[tokio::test]
async fn a_multipart_body_has_its_files_last_and_its_names_escaped() {
    let target = post(json!({ "encoding": "multipart", "fields": [{ "name": "f", "file": true }] }));
    let input = json!({ "f": "data:text/csv;name=a.csv;base64,YSxi", "m\"\n": { "a": 1 } });
    let sent = Api::new().sent(target, input).await;
    let boundary =
        sent.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
    assert_eq!(
        sent.text().replace(boundary, "B"),
        "--B\r\nContent-Disposition: form-data; name=\"m%22%0A\"\r\nContent-Type: application/json\r\n\r\n{\"a\":1}\r\n\
         --B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a.csv\"\r\nContent-Type: text/csv\r\n\r\na,b\r\n\
         --B--\r\n"
    );
}

#[tokio::test]
async fn a_signature_is_the_hmac_of_the_body() {
    let mut target = post(json!({ "encoding": "binary", "from": "text" }));
    target["sign"] = json!({ "secret": "KEY", "header": "X-Signature", "prefix": "sha256=" });
    let sent = Api::new()
        .secret("KEY", "Jefe")
        .sent(target, json!({ "text": "what do ya want for nothing?" }))
        .await;
    // The second test case of RFC 4231.
    let expected = "sha256=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
    assert_eq!(sent.header("x-signature"), Some(expected));
}

#[tokio::test]
async fn a_run_once_key_goes_as_the_idempotency_key() {
    let keyed = |call: &mut kitbag_ports::Call| call.key = Some("order 17".parse().unwrap());
    let mutation = json!({ "document": "mutation { pay }" });
    let graphql = Api::answering(|_| kitbag_testkit::http::Reply::json(200, r#"{"data":{}}"#)).graphql();
    for (api, target) in [(Api::new(), json!({ "method": "POST", "path": "/it" })), (graphql, mutation)] {
        assert_eq!(api.sent_as(target.clone(), keyed).await.header("idempotency-key"), Some("order 17"));
        assert_eq!(api.sent_as(target, |_| ()).await.header("idempotency-key"), None);
    }
}

#[tokio::test]
async fn the_origin_is_sent_in_headers_only_if_the_source_asks_for_it() {
    let from = |call: &mut kitbag_ports::Call| {
        (call.origin.session, call.origin.agent) = (Some("s1".to_owned()), Some("zoë\r\nX: 1".to_owned()));
    };
    let names = ["kitbag-session", "kitbag-run", "kitbag-agent"];
    let told = Api::new().with("originHeaders", json!(true)).sent_as(get("/it"), from).await;
    assert_eq!(names.map(|name| told.header(name)), [Some("s1"), None, Some("zo%C3%AB%0D%0AX: 1")]);
    let untold = Api::new().sent_as(get("/it"), from).await;
    assert_eq!(names.map(|name| untold.header(name)), [None; 3]);
}
