//! MCP sessions over HTTP, across a server's restart and behind a balancer.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use kitbag_testkit::http::{HttpServer, Received, Reply};
use serde_json::{Value, json};

use super::{credentials, user};
use crate::support::{Agent, service::*};

/// A server that knows only its newest session, and none after `restart`. Each session has a cookie.
struct Forgetful {
    server: HttpServer,
    session: Arc<AtomicUsize>,
}

impl Forgetful {
    fn start(unknown: fn(&Received) -> Reply) -> Self {
        let session = Arc::new(AtomicUsize::new(0));
        let newest = Arc::clone(&session);
        let server = HttpServer::start(move |request| {
            if request.json()["method"] == "initialize" {
                let id = format!("s{}", newest.fetch_add(1, SeqCst) + 1);
                return (mcp_reply(request).header("mcp-session-id", &id))
                    .header("set-cookie", &format!("lb-{id}=1; Path=/; HttpOnly"))
                    .header("set-cookie", "elsewhere=1; Path=/other")
                    .header("set-cookie", "expired=1; Max-Age=0");
            }
            let id = format!("s{}", newest.load(SeqCst));
            let has_cookies = request.header("cookie") == Some(&format!("own=cookie-marker; lb-{id}=1"));
            match request.header("mcp-session-id") == Some(&id) && has_cookies {
                true if request.json()["params"]["name"] == "fail" => {
                    rpc_error(request.json()["id"].take(), "Invalid session ID")
                }
                true => mcp_reply(request),
                false => unknown(request),
            }
        });
        Self { server, session }
    }

    fn restart(&self) {
        self.session.fetch_add(1, SeqCst);
    }

    fn count(&self, method: &str) -> usize {
        self.server.requests().iter().filter(|it| it.json()["method"] == method).count()
    }
}

fn rpc_error(id: Value, message: &str) -> Reply {
    Reply::json(400, json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32000, "message": message } }))
}

#[test]
fn a_call_that_is_rejected_for_its_session_goes_to_a_new_one_with_that_sessions_cookies() {
    let rejections: [fn(&Received) -> Reply; 6] = [
        |_| Reply::body(400, "text/plain", "Bad Request: No valid session ID provided"),
        |_| Reply::body(400, "text/plain", "Invalid or missing session ID"),
        |_| Reply::json(400, r#"{"error":"unknown session"}"#),
        |_| rpc_error(Value::Null, "Bad Request: Server not initialized"),
        |request| rpc_error(request.json()["id"].take(), "Session expired"),
        |_| Reply::status(404),
    ];
    for rejection in rejections {
        let (user, service) = (user(), Forgetful::start(rejection));
        user.apply(&remote_file("srv", &service.server.url("/mcp"), credentials()));
        let mut agent = Agent::serve(&user, &[]);
        agent.text("srv_echo", &json!({}));
        service.restart();
        agent.text("srv_echo", &json!({}));
        assert_eq!(service.count("tools/call"), 3);
        let requests = service.server.requests();
        let mut greetings = requests.iter().filter(|it| it.json()["method"] == "initialize");
        assert!(greetings.all(|it| it.header("cookie") == Some("own=cookie-marker")));
    }
}

#[test]
fn a_call_that_is_rejected_without_a_reason_is_not_repeated_and_the_next_has_a_new_session() {
    let (user, service) = (user(), Forgetful::start(|_| Reply::status(400)));
    user.apply(&remote_file("srv", &service.server.url("/mcp"), credentials()));
    let mut agent = Agent::serve(&user, &[]);
    agent.text("srv_echo", &json!({}));
    service.restart();
    assert!(agent.call("srv_echo", &json!({})).to_string().contains("HTTP 400"));
    agent.text("srv_echo", &json!({}));
    assert_eq!(service.count("tools/call"), 3);
}

#[test]
fn a_tools_own_complaint_about_a_session_repeats_nothing_and_keeps_the_session() {
    let (user, service) = (user(), Forgetful::start(|_| Reply::status(400)));
    user.apply(&remote_file("srv", &service.server.url("/mcp"), credentials()));
    let mut agent = Agent::serve(&user, &[]);
    agent.text("srv_echo", &json!({}));
    let greetings = service.count("initialize");
    assert!(agent.call("srv_fail", &json!({})).to_string().contains("Invalid session ID"));
    assert_eq!((service.count("tools/call"), service.count("initialize")), (2, greetings));
}
