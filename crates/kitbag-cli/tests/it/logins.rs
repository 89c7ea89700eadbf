//! OAuth against a scripted issuer, for the faults that a real one does not have.

mod issuers;
mod needs_node;

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

use crate::support::{service::*, *};

/// An issuer without metadata and its MCP server. Access tokens are `access-1`, `access-2` and so on.
struct Scripted {
    server: HttpServer,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    issued: AtomicUsize,
    /// Tokens up to this number are refused.
    ended: AtomicUsize,
    /// While a test holds this lock, the token endpoint issues tokens but delays its response.
    answering: Mutex<()>,
}

impl Scripted {
    /// `more(n)` returns the extra fields of the response that carries token number `n`.
    fn start(more: fn(usize) -> Value) -> Self {
        let state = Arc::new(State::default());
        let shared = state.clone();
        let server = HttpServer::start(move |request| {
            if request.path() == "/token" {
                let number = shared.issued.fetch_add(1, SeqCst) + 1;
                drop(shared.answering.lock());
                let mut answer = more(number);
                (answer["access_token"], answer["token_type"]) =
                    (format!("access-{number}").into(), "Bearer".into());
                return Reply::json(200, answer);
            }
            let token = request
                .header("authorization")
                .and_then(|it| it.strip_prefix("Bearer access-")?.parse().ok());
            match token > Some(shared.ended.load(SeqCst)) {
                _ if request.path() != "/mcp" => Reply::status(404),
                true => mcp_reply(request),
                false => Reply::status(401),
            }
        });
        Self { server, state }
    }

    fn log_in(&self, user: &User) -> Ran {
        let [mcp, page, token] = ["/mcp", "/authorize", "/token"].map(|path| self.server.url(path));
        let oauth = json!({ "clientId": "app", "authorizationUrl": page, "tokenUrl": token });
        user.apply(&remote_file("notes", &mcp, json!({ "oauth": oauth })));
        Running::start(user, &["login", "notes"]).log_in_with("the-code")
    }

    fn end_tokens(&self) {
        self.state.ended.store(self.state.issued.load(SeqCst), SeqCst);
    }

    /// The refresh tokens that were presented, in order.
    fn presented(&self) -> Vec<String> {
        let bodies = self.server.requests().into_iter().map(|request| request.text());
        bodies
            .filter_map(|body| Some(body.split_once("refresh_token=")?.1.split('&').next()?.to_owned()))
            .collect()
    }
}

fn rotating(number: usize) -> Value {
    json!({ "expires_in": 3600, "refresh_token": format!("renewal-{number}") })
}

#[test]
fn a_refresh_that_gives_no_expiry_and_no_refresh_token_keeps_the_old_one() {
    let (user, issuer) = (User::new(), Scripted::start(|n| if n == 1 { rotating(n) } else { json!({}) }));
    issuer.log_in(&user).ok();
    for _ in 0..2 {
        issuer.end_tokens();
        user.ok(&["call", "notes.echo"]);
        user.ok(&["call", "notes.echo"]);
    }
    assert_eq!(issuer.presented(), ["renewal-1", "renewal-1"]);
}

#[test]
fn a_source_that_refuses_every_token_gets_one_refresh() {
    let (user, issuer) = (User::new(), Scripted::start(rotating));
    issuer.log_in(&user).ok();
    issuer.state.ended.store(usize::MAX, SeqCst);
    user.run(&["call", "notes.echo"]).fails(1, "kitbag login notes");
    assert_eq!(issuer.presented(), ["renewal-1"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_during_a_refresh_keeps_the_rotated_token() {
    let (user, issuer) = (User::new(), Scripted::start(rotating));
    issuer.log_in(&user).ok();
    issuer.end_tokens();

    let held = issuer.state.answering.lock().unwrap();
    let call = Running::start(&user, &["call", "notes.echo"]);
    kitbag_testkit::wait_until("the token is rotated", || issuer.state.issued.load(SeqCst) == 2);
    call.interrupt();
    drop(held);
    assert_eq!(call.end().status, 130);

    user.ok(&["call", "notes.echo"]);
    issuer.end_tokens();
    user.ok(&["call", "notes.echo"]);
    assert_eq!(issuer.presented(), ["renewal-1", "renewal-2"]);
}

#[test]
fn tokens_are_in_no_output_and_no_file() {
    let (user, issuer) = (User::new().with_env("KITBAG_LOG", Some("trace")), Scripted::start(rotating));
    let login = issuer.log_in(&user);
    issuer.end_tokens();
    let printed =
        format!("{:?}", [login, user.run(&["call", "notes.echo"]), user.run(&["call", "notes.fail"])]);
    assert!(printed.contains("Bearer [redacted]"), "{printed}");
    for secret in ["access-1", "access-2", "renewal-1", "renewal-2", "the-code"] {
        assert!(!printed.contains(secret), "{printed}");
        assert_in_no_file(&user.path("home"), secret);
    }
}

#[test]
fn logins_honour_the_proxy_and_the_address_policy() {
    let (proxy, issuer) = (HttpServer::start(|_| Reply::status(502)), Scripted::start(rotating));
    let mut user = User::new().with_env("no_proxy", None).with_env("NO_PROXY", None);
    for name in ["http_proxy", "https_proxy"] {
        user = user.with_env(name, Some(&proxy.url("")));
    }
    issuer.log_in(&user).ok();
    assert!(proxy.requests().is_empty(), "loopback is never proxied");

    let service = |id, token_url: &str| {
        let oauth = json!({ "grant": "client_credentials", "clientId": "app", "tokenUrl": token_url });
        user.apply(&remote_file(id, &issuer.server.url("/mcp"), json!({ "oauth": oauth })));
    };
    service("far", "https://issuer.invalid/token");
    service("near", &issuer.server.url("/token"));
    user.feed(&["connect", "far"], "a secret").fails(1, "issuer.invalid");
    assert_eq!(proxy.requests()[0].target, "issuer.invalid:443");

    let user = user.with_env("KITBAG_NET_DENY", Some("loopback"));
    assert_ne!(user.feed(&["connect", "near"], "a secret").status, 0);
    assert_eq!(issuer.state.issued.load(SeqCst), 1);
    user.with_env("KITBAG_NET_DENY", None).feed(&["connect", "near"], "a secret").ok();
}

#[test]
fn a_renamed_tool_keeps_its_login_and_can_refresh_it() {
    let (user, issuer) = (User::new(), Scripted::start(rotating));
    issuer.log_in(&user).ok();
    user.ok(&["rename", "notes", "memo"]);
    issuer.end_tokens();
    user.ok(&["call", "memo.echo"]);
    assert_eq!(issuer.presented(), ["renewal-1"]);
}
