//! Issuers that depart from the letter of the standards, as widely used ones do.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    net::TcpStream,
};

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

use crate::support::{User, service::*};

/// An MCP server and its issuer on one origin. The server gives the issuer's path as `named`, and the issuer's metadata as `own`.
/// The metadata says nothing of PKCE. Calls with the first token are refused, and `refreshed` answers a refresh.
fn service(named: &'static str, own: &'static str, refreshed: fn() -> Reply) -> HttpServer {
    HttpServer::start(move |request| {
        let origin = format!("http://{}", request.header("host").unwrap());
        let url = |path: &str| format!("{origin}{path}");
        match request.path() {
            "/.well-known/oauth-protected-resource/mcp" => {
                Reply::json(200, json!({ "resource": url("/mcp"), "authorization_servers": [url(named)] }))
            }
            path if path == format!("{}/.well-known/openid-configuration", named.trim_end_matches('/')) => {
                let metadata = json!({
                    "issuer": url(own), "authorization_endpoint": url("/authorize"), "token_endpoint": url("/token"),
                    "scopes_supported": ["openid", "email"],
                });
                Reply::json(200, metadata)
            }
            "/token" if request.text().contains("grant_type=refresh_token") => refreshed(),
            "/token" => Reply::json(
                200,
                json!({ "access_token": "first", "refresh_token": "renewal", "expires_in": 20 }),
            ),
            "/mcp"
                if request.header("authorization") == Some("Bearer first")
                    && request.json()["method"] == "tools/call" =>
            {
                Reply::status(401)
            }
            "/mcp" if request.header("authorization").is_some() => mcp_reply(request),
            "/mcp" => Reply::status(401),
            _ => Reply::status(404),
        }
    })
}

fn fresh() -> Reply {
    Reply::json(200, json!({ "access_token": "second", "expires_in": 3600 }))
}

/// Starts a login, and gives the parameters of its page.
fn begin(user: &User, server: &HttpServer, mut oauth: Value) -> (Running, BTreeMap<String, String>) {
    oauth["clientId"] = "app".into();
    user.apply(&remote_file("notes", &server.url("/mcp"), json!({ "oauth": oauth })));
    let mut login = Running::start(user, &["login", "notes"]);
    let page = kitbag::net::parse_url(&login.page()).unwrap();
    (login, page.query_pairs().into_owned().collect())
}

/// Finishes the login by requesting the redirect URI, as a browser does.
fn finish(login: Running, page: &BTreeMap<String, String>) {
    let back = kitbag::net::parse_url(&page["redirect_uri"]).unwrap();
    let mut browser = TcpStream::connect(("127.0.0.1", back.port().unwrap())).unwrap();
    write!(browser, "GET {}?code=c&state={} HTTP/1.1\r\n\r\n", back.path(), page["state"]).unwrap();
    browser.read_to_end(&mut Vec::new()).unwrap();
    login.end().ok();
}

#[test]
fn an_issuer_is_taken_with_a_last_slash_or_for_a_tenant_and_always_gets_s256() {
    for (named, own) in [
        ("/", ""),
        ("", "/"),
        ("/pool", "/pool/"),
        ("/common/v2.0", "/{tenantid}/v2.0"),
        ("/contoso.example/v2.0", "/9188040d-6c67/v2.0"),
    ] {
        let (user, server) = (User::new(), service(named, own, fresh));
        let (login, page) = begin(&user, &server, json!({}));
        assert_eq!(page["code_challenge_method"], "S256");
        finish(login, &page);
        user.ok(&["call", "notes.echo"]);
    }
}

#[test]
fn an_issuer_without_the_offline_scope_is_asked_for_a_refresh_token_by_parameters() {
    let (user, server) = (User::new(), service("", "", fresh));
    let (_, page) = begin(&user, &server, json!({}));
    assert_eq!([&page["access_type"], &page["prompt"]], ["offline", "consent"]);
    let own = json!({ "audience": "a b", "prompt": "login", "access_type": "" });
    let (_, page) = begin(&user, &server, json!({ "authorizationParams": own }));
    assert_eq!([&page["audience"], &page["prompt"]], ["a b", "login"]);
    assert!(!page.contains_key("access_type"));

    let oauth = json!({ "oauth": { "authorizationParams": { "code_challenge_method": "plain" } } });
    let file = user.write("plain.json", remote_file("notes", &server.url("/mcp"), oauth).to_string());
    user.run(&["apply", &file]).fails(2, "is set by Kitbag");
}

#[test]
fn a_redirect_uri_without_a_port_gets_a_free_one() {
    for host in ["127.0.0.1", "localhost"] {
        let (user, server) = (User::new(), service("", "", fresh));
        let (login, page) = begin(&user, &server, json!({ "redirectUri": format!("http://{host}/back") }));
        let back = &page["redirect_uri"];
        assert!(back.starts_with(&format!("http://{host}:")) && back.ends_with("/back"), "{back}");
        finish(login, &page);
    }
}

#[test]
fn a_refresh_that_fails_names_the_login_command_and_a_dead_one_is_not_tried_again() {
    let refusals: [(fn() -> Reply, bool); 3] = [
        (|| Reply::json(200, r#"{"error":"bad_refresh_token"}"#), true),
        (
            || Reply::json(400, r#"{"error":"invalid_request","error_description":"The token was revoked"}"#),
            true,
        ),
        (|| Reply::body(400, "text/plain", "no"), false),
    ];
    for (refusal, is_dead) in refusals {
        let (user, server) = (User::new(), service("", "", refusal));
        let (login, page) = begin(&user, &server, json!({}));
        finish(login, &page);
        let [first, second] = [(); 2].map(|()| {
            let ran = user.run(&["call", "notes.echo"]);
            assert!(
                ran.stderr.contains("kitbag login notes") && ran.stderr.contains("try again") != is_dead,
                "{ran:?}"
            );
            server.requests().iter().filter(|it| it.path() == "/token").count()
        });
        assert_eq!(first == second, is_dead);
    }
}
