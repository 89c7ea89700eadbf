//! What the authorization server refuses.

use kitbag_testkit::wait_until;

use super::*;

#[track_caller]
fn refused(answer: &Answer, error: &str) {
    assert!(answer.status == 400 && answer.body["error"] == error, "{answer:#?}");
}

#[test]
#[ignore = "needs node"]
fn a_code_and_a_refresh_token_work_once_and_a_second_use_ends_the_sign_in() {
    let api = api();
    let team = readers(&api, &[]);
    let client = team.register();

    let code = team.code(&client, "alice", "reader");
    let tokens = team.redeem(&client, &code).ok();
    team.call(&access(&tokens), "notes_get").ok();
    refused(&team.redeem(&client, &code), "invalid_grant");
    team.call(&access(&tokens), "notes_get").fails(401, "unknown_token");

    let first = team.redeem(&client, &team.code(&client, "alice", "reader")).ok();
    let second = team.refresh(&client, &first).ok();
    assert_ne!(first["refresh_token"], second["refresh_token"]);
    team.call(&access(&second), "notes_get").ok();
    refused(&team.refresh(&client, &first), "invalid_grant");
    refused(&team.refresh(&client, &second), "invalid_grant");
    team.call(&access(&second), "notes_get").fails(401, "unknown_token");

    let sent = api.requests();
    assert!(sent.len() == 2 && sent.iter().all(|request| request.header("authorization").is_none()));
}

#[test]
#[ignore = "needs node"]
fn a_token_is_good_only_for_its_own_client_audience_and_time() {
    let api = api();
    let team = readers(&api, &["--oidc-token-lifetime", "1s"]);
    let (client, other) = (team.register(), team.register());
    let code = team.code(&client, "alice", "reader");
    let with = |more: &str| team.trade(&client, &format!("grant_type=authorization_code&code={code}{more}"));

    refused(&team.redeem(&other, &code), "invalid_grant");
    refused(&with(""), "invalid_grant");
    refused(&with(&format!("&code_verifier={CHALLENGE}")), "invalid_grant");
    refused(
        &with(&format!("&code_verifier={VERIFIER}&redirect_uri=http://127.0.0.1:9/else")),
        "invalid_grant",
    );
    refused(
        &with(&format!("&code_verifier={VERIFIER}&resource=https://other.invalid/mcp")),
        "invalid_target",
    );
    refused(&team.trade(&client, "grant_type=client_credentials"), "unsupported_grant_type");
    let tokens = team.redeem(&client, &code).ok();

    team.server.get(&access(&tokens), "/toolbox").fails(401, "unknown_token");
    team.call(&team.console("alice"), "notes_get").fails(401, "unknown_token");
    team.call(tokens["refresh_token"].as_str().unwrap(), "notes_get").fails(401, "unknown_token");
    wait_until("the token has expired", || {
        team.server.mcp(&access(&tokens), "tools/list", json!({})).status == 401
    });
    let challenge = team.call(&access(&tokens), "notes_get");
    let metadata = team.url("/.well-known/oauth-protected-resource/mcp");
    assert!(challenge.header("www-authenticate").unwrap().contains(&metadata), "{challenge:#?}");
    refused(&team.refresh(&other, &tokens), "invalid_grant");
    team.refresh(&client, &tokens).ok();
    assert!(api.requests().is_empty());

    team.call(&team.user.token("ci", &["--loadout", "reader"]), "notes_get").ok();
}

#[test]
#[ignore = "needs node"]
fn a_request_that_is_not_the_clients_own_is_shown_and_sent_nowhere() {
    let team = readers(&api(), &[]);
    let page = team.authorization(&team.register());
    for (url, why) in [
        (format!("{page}&redirect_uri=https://other.invalid/callback"), "has not registered"),
        (format!("{page}&redirect_uri=http://127.0.0.1:9/callback/more"), "has not registered"),
        (format!("{page}&resource=https://other.invalid/mcp"), "another server"),
        (page.replace("S256", "plain"), "PKCE"),
        (team.authorization("made-up"), "not registered"),
    ] {
        let shown = Browser::of("alice").send("GET", &url, "");
        assert!(shown.status == 400 && shown.body.contains(why), "{url}: {shown:#?}");
    }
    for uri in ["http://other.invalid/callback", "javascript:alert(1)", "https://a.invalid/#part"] {
        let metadata = json!({ "redirect_uris": [uri] }).to_string();
        refused(
            &Answer::read(team.server.open("", "POST /oauth/register", &[], &metadata)),
            "invalid_redirect_uri",
        );
    }
}

#[test]
#[ignore = "needs node"]
fn a_server_without_the_internet_offers_only_registration() {
    let team = readers(&api(), &["--oidc-register-only"]);
    let metadata =
        Answer::read(team.server.open("", "GET /.well-known/oauth-authorization-server", &[], "")).ok();
    assert_eq!(metadata["client_id_metadata_document_supported"], false);
    team.call(&team.agent("alice", "reader"), "notes_get").ok();
}

#[test]
#[ignore = "needs node"]
fn consent_is_asked_for_each_client_in_the_browser_that_began_and_can_be_refused() {
    let team = readers(&api(), &[]);
    let mut alice = Browser::of("alice");
    for answer in ["decision=allow&choice=local/reader", "decision=deny"] {
        let page = team.open(&mut alice, &team.authorization(&team.register()));
        assert!(page.body.contains("&lt;b&gt;Editor") && page.body.contains("127.0.0.1:9"), "{page:#?}");
        assert_eq!(team.consent(&mut Browser::of("bob"), &page, answer).status, 400);
        let returned = team.consent(&mut alice, &page, answer).next();
        assert_eq!(
            (returned.contains("error=access_denied"), parameter(&returned, "state")),
            (answer == "decision=deny", "s")
        );
    }

    let at_provider = alice.send("GET", &team.authorization(&team.register()), "").next();
    let handed_on = team.open(&mut Browser::of("bob"), &at_provider);
    assert!(handed_on.status == 400 && handed_on.body.contains("another browser"), "{handed_on:#?}");
}
