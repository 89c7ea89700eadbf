//! Which of a document's security schemes gets the user's token.

use serde_json::{Value, json};

use super::{add, document};
use crate::support::{
    User,
    service::{empty_api, last_request},
};

fn key(place: &str, name: &str) -> Value {
    json!({ "type": "apiKey", "in": place, "name": name })
}

/// A document whose one operation accepts each of `schemes`, which are named `s0`, `s1` and so on.
fn accepting(url: &str, schemes: &[Value]) -> Value {
    let mut document = document(url, json!({ "/me": { "get": { "operationId": "me" } } }));
    let named = || schemes.iter().enumerate().map(|(n, scheme)| (format!("s{n}"), scheme.clone()));
    document["components"]["securitySchemes"] = named().collect();
    document["security"] = named().map(|(name, _)| json!({ name: [] })).collect();
    document
}

/// The headers, or the query, in which the service then gets the token `sesame`.
fn carriers(schemes: &[Value], flags: &[&str]) -> Vec<String> {
    let (user, server) = (User::new(), empty_api());
    add(&user, &accepting(&server.url(""), schemes), flags);
    user.feed(&["connect", "t"], "sesame\n").ok();
    user.ok(&["call", "t.me"]);
    let sent = last_request(&server);
    let headers = sent.headers.iter().map(|(name, value)| format!("{name}: {value}"));
    headers.chain([sent.target.clone()]).filter(|it| it.contains("sesame")).collect()
}

#[test]
fn among_equal_schemes_the_token_goes_where_a_token_belongs() {
    let (basic, bearer) = (json!({ "type": "basic" }), json!({ "type": "http", "scheme": "bearer" }));
    let mut old = key("header", "X-Old-Key");
    old["deprecated"] = json!(true);
    for (schemes, expected) in [
        (vec![basic.clone(), key("header", "Sudo"), key("header", "Authorization")], "authorization: sesame"),
        (vec![key("header", "X-Auth-User"), bearer], "authorization: Bearer sesame"),
        (
            vec![key("header", "X-Tenant"), key("header", "X-OTP-Token"), key("header", "X-Api-Key")],
            "x-api-key: sesame",
        ),
        (vec![key("header", "X-Act-As"), key("query", "api_key")], "/me?api_key=sesame"),
        (vec![old, basic, key("query", "key"), key("header", "Private-Token")], "private-token: sesame"),
        (vec![key("header", "X-Only")], "x-only: sesame"),
    ] {
        assert_eq!(carriers(&schemes, &[]), [expected]);
    }
}

#[test]
fn a_prefix_that_the_document_describes_is_added() {
    for (description, expected) in [
        ("Keys must be prepended with \"token\" and a space.", "Token sesame"),
        ("Send `Bearer <key>`.", "Bearer sesame"),
        ("Your key, without Bearer.", "sesame"),
        ("Your API token.", "sesame"),
    ] {
        let mut scheme = key("header", "Authorization");
        scheme["description"] = json!(description);
        assert_eq!(carriers(&[scheme], &[]), [format!("authorization: {expected}")]);
    }
}

#[test]
fn a_tie_is_shown_and_can_be_chosen() {
    let schemes = [key("query", "key"), key("header", "Authorization")];
    let (user, server) = (User::new(), empty_api());
    let said = add(&user, &accepting(&server.url(""), &schemes), &[]).stderr;
    assert!(said.contains("signs in with s1 (header Authorization)"), "{said}");
    assert!(said.contains("`--auth NAME`: s0 (query parameter key)"), "{said}");
    user.run(&["add", "u", "--openapi", "api.json", "--auth", "s9"])
        .fails(2, "it has s1 (header Authorization), s0");
    assert_eq!(carriers(&schemes, &["--auth", "s0"]), ["/me?key=sesame"]);
}

#[test]
fn a_client_id_takes_the_login_even_where_a_key_comes_first() {
    let (user, server) = (User::new(), empty_api());
    let flow = json!({ "authorizationUrl": server.url("/authorize"), "tokenUrl": server.url("/token"), "scopes": {} });
    let schemes =
        [key("header", "X-Key"), json!({ "type": "oauth2", "flows": { "authorizationCode": flow } })];
    add(&user, &accepting(&server.url(""), &schemes), &["--client-id", "mine"]);
    assert!(user.ok(&["export"]).contains(&server.url("/authorize")));
}
