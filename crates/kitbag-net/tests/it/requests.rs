//! What is sent, how often, and what a failure says.

use std::{
    io::{Read, Write},
    time::Duration,
};

use kitbag_core::{Endpoint, ErrorCode};
use kitbag_net::{Method, Net, Request};
use kitbag_testkit::http::{HttpServer, Reply};

use crate::get;

#[tokio::test]
async fn secrets_go_where_the_endpoint_puts_them_and_stay_text() {
    let server = HttpServer::start(|_| Reply::status(200));
    let mut endpoint = Endpoint::new(server.url("/bot{secret:T}/x?v=1").parse().unwrap());
    endpoint.headers.insert("X-Plain".into(), "yes".into());
    endpoint.secret_headers.push("X-Key".parse().unwrap());
    endpoint.secret_query.push("key".parse().unwrap());
    let request = Request::to_endpoint(Method::GET, &endpoint, |_| Ok("s3:/?&= t"), Some("token")).unwrap();
    assert!(!format!("{request:?} {:?}", request.headers).contains("s3"));
    Net::default().send(request).await.unwrap();
    let sent = &server.requests()[0];
    assert_eq!(sent.target, "/bots3:%2F%3F%26%3D%20t/x?v=1&key=s3%3A%2F%3F%26%3D%20t");
    let headers = ["x-plain", "x-key", "authorization"].map(|name| sent.header(name).unwrap());
    assert_eq!(headers, ["yes", "s3:/?&= t", "Bearer token"]);
    assert!(sent.header("user-agent").unwrap().starts_with("kitbag/"));
    let error = Request::to_endpoint(Method::GET, &endpoint, |_| Ok("s3\r\nA: b"), None).unwrap_err();
    assert!(error.message().contains("X-Key") && !error.message().contains("s3"));
}

#[tokio::test]
async fn a_post_that_is_lost_on_a_reused_connection_is_not_sent_again() {
    let server =
        HttpServer::start(|it| if it.method == "POST" { Reply::hang_up() } else { Reply::status(204) });
    let (net, mut request) = (Net::default(), get(&server.url("/hidden?key=hidden")));
    net.send(request.clone()).await.unwrap();
    tokio::task::yield_now().await;
    request.method = Method::POST;
    let error = net.send(request.with_body("text/plain", "once")).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::Uncertain);
    assert!(!format!("{error:?}").contains("hidden"));
    assert_eq!(server.requests().iter().map(|it| it.connection).collect::<Vec<_>>(), [0, 0]);
}

#[tokio::test]
async fn a_refused_connection_is_not_sent_and_a_stalled_answer_is_a_timeout() {
    let error = Net::default().send(get("http://127.0.0.1:0/hidden")).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::NotSent);
    assert!(!format!("{error:?}").contains("hidden"));
    let server = HttpServer::start(|_| Reply::stream("text/plain", |stream| stream.read(&mut [0]).map(drop)));
    let request = get(&server.url("/")).with_timeout(Duration::from_millis(50));
    assert_eq!(Net::default().get(request, 9).await.unwrap_err().code(), ErrorCode::Timeout);
}

#[tokio::test]
async fn an_endless_body_is_refused_or_cut() {
    let server = HttpServer::start(|_| {
        Reply::stream("text/plain", |stream| {
            loop {
                stream.write_all(&[b'x'; 999])?
            }
        })
    });
    let (net, request) = (Net::default(), get(&server.url("/")));
    assert_eq!(net.get(request.clone(), 5000).await.unwrap_err().code(), ErrorCode::TooLarge);
    assert_eq!(net.send(request).await.unwrap().cut(3).await.unwrap(), (b"xxx".to_vec(), true));
}

#[tokio::test]
async fn a_challenge_is_found_among_several_headers() {
    let server = HttpServer::start(|request| match request.path() {
        "/401" => Reply::status(401)
            .header("www-authenticate", "Basic realm=a")
            .header("www-authenticate", "Bearer scope=b"),
        _ => Reply::body(403, "text/plain", "not yours"),
    });
    let error = Net::default().get(get(&server.url("/401")), 9).await.unwrap_err();
    assert_eq!(
        (error.code(), &error.challenge().unwrap().scopes[..]),
        (ErrorCode::Unauthorized, &["b".to_owned()][..])
    );
    let error = Net::default().get(get(&server.url("/403")), 9).await.unwrap_err();
    assert!(error.code() == ErrorCode::HttpStatus && error.message().ends_with("403 Forbidden: not yours"));
}

#[tokio::test]
async fn retry_after_is_read_as_seconds_or_as_a_date() {
    for (value, millis) in [
        ("7", Some(7000)),
        ("1.5", Some(1500)),
        ("Sun, 06 Nov 1994 08:49:37 GMT", Some(0)),
        ("Sunday, 06-Nov-94 08:49:37 GMT", Some(0)),
        ("-1", None),
        ("soon", None),
    ] {
        let server = HttpServer::start(move |_| Reply::status(429).header("retry-after", value));
        let response = Net::default().send(get(&server.url("/"))).await.unwrap();
        assert_eq!(response.retry_after(), millis.map(Duration::from_millis), "{value}");
    }
}
