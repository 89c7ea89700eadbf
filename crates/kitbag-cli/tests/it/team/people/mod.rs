//! People who sign in, with the real `oidc-provider` as their team's provider.

mod needs_node;
#[cfg(unix)]
mod needs_node_gitea;
mod needs_node_python_postgres;

use kitbag_testkit::{
    browser::{Browser, Page},
    oauth::Issuer,
};

use super::*;

/// The example of RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
pub(crate) const CALLBACK: &str = "http://127.0.0.1:9/callback";

/// A server whose provider has Alice and Bob in the group `eng`.
pub(crate) struct Team {
    pub(crate) server: Server,
    pub(crate) issuer: Issuer,
    pub(crate) user: User,
}

/// Starts a server that signs people in with `issuer`.
fn serve(user: &User, issuer: &Issuer, flags: &[&str]) -> Server {
    let own = ["serve", "--http", "0", PRIVATE, "--oidc-issuer", issuer.url(), "--oidc-client-id", "basic"];
    let mut command = user.command(&[&own, flags].concat());
    command.env("KITBAG_OIDC_CLIENT_SECRET", issuer.client_secret("basic").unwrap());
    Server::spawn(command)
}

/// The value of a parameter in a URL's query or fragment, still encoded.
#[track_caller]
fn parameter<'a>(url: &'a str, name: &str) -> &'a str {
    url.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).expect(url)
}

/// The text that a model would read in an answer to `tools/call`.
fn said(answer: &Answer) -> String {
    answer.body["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer:#?}")).to_owned()
}

impl Team {
    pub(crate) fn start(user: User, flags: &[&str]) -> Self {
        Self::with(Issuer::start(), user, flags)
    }

    fn with(issuer: Issuer, user: User, flags: &[&str]) -> Self {
        for person in ["alice", "bob"] {
            issuer.set_groups(person, &["eng"]);
        }
        Self { server: serve(&user, &issuer, flags), issuer, user }
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.server.address)
    }

    fn grant(&self, to: &str, role: &[&str]) {
        self.user.ok(&[&["grant", "add", to], role].concat());
    }

    /// Registers a client, and gives its id.
    pub(crate) fn register(&self) -> String {
        let metadata = json!({ "client_name": "<b>Editor</b>", "redirect_uris": [CALLBACK] }).to_string();
        let answer = Answer::read(self.server.open("", "POST /oauth/register", &[], &metadata));
        answer.ok()["client_id"].as_str().unwrap().to_owned()
    }

    /// The page that a client sends its person to.
    pub(crate) fn authorization(&self, client: &str) -> String {
        self.url(&format!("/oauth/authorize?response_type=code&client_id={client}&code_challenge={CHALLENGE}&code_challenge_method=S256&state=s"))
    }

    /// Goes through the provider, and stops before the client's own address.
    fn open(&self, browser: &mut Browser, page: &str) -> Page {
        browser.follow(page, |next| !next.starts_with(CALLBACK) && !next.starts_with(&self.url("/callback")))
    }

    fn consent(&self, browser: &mut Browser, page: &Page, answer: &str) -> Page {
        browser.send("POST", &self.url("/oauth/consent"), &format!("{answer}{}", page.hidden_fields()))
    }

    /// The code that `client` gets when `person` allows it `loadout`.
    #[track_caller]
    fn code(&self, client: &str, person: &str, loadout: &str) -> String {
        let mut browser = Browser::of(person);
        let page = self.open(&mut browser, &self.authorization(client));
        let returned =
            self.consent(&mut browser, &page, &format!("decision=allow&choice=local/{loadout}")).next();
        parameter(&returned, "code").to_owned()
    }

    fn trade(&self, client: &str, form: &str) -> Answer {
        let headers = [("content-type", "application/x-www-form-urlencoded")];
        Answer::read(self.server.open(
            "",
            "POST /oauth/token",
            &headers,
            &format!("client_id={client}&{form}"),
        ))
    }

    fn redeem(&self, client: &str, code: &str) -> Answer {
        self.trade(client, &format!("grant_type=authorization_code&code={code}&code_verifier={VERIFIER}"))
    }

    fn refresh(&self, client: &str, tokens: &Value) -> Answer {
        self.trade(
            client,
            &format!("grant_type=refresh_token&refresh_token={}", tokens["refresh_token"].as_str().unwrap()),
        )
    }

    /// The access token of an agent of `person`.
    #[track_caller]
    fn agent(&self, person: &str, loadout: &str) -> String {
        let client = self.register();
        access(&self.redeem(&client, &self.code(&client, person, loadout)).ok())
    }

    /// The token that the console holds for `person`.
    #[track_caller]
    fn console(&self, person: &str) -> String {
        let returned = self.open(&mut Browser::of(person), &self.authorization("console")).next();
        access(&self.redeem("console", parameter(&returned, "code")).ok())
    }

    fn call(&self, token: &str, name: &str) -> Answer {
        self.server.mcp(token, "tools/call", json!({ "name": name, "arguments": {} }))
    }

    /// Gives `tool` the header `X-Key` of a person's own account.
    #[track_caller]
    fn paste(&self, console: &str, tool: &str, key: &str) {
        self.server
            .send(
                console,
                "PUT /toolbox/accounts",
                json!({ "id": tool, "credentials": { "headers": { "X-Key": key } } }),
            )
            .ok();
    }

    /// Connects a person's own account by OAuth. `approve` visits the service's page, and returns the URL that it redirects to.
    #[track_caller]
    fn log_in(&self, console: &str, tool: &str, approve: impl Fn(&str) -> String) {
        let begun = self.server.send(console, "POST /toolbox/accounts/authorize", json!({ "id": tool })).ok();
        let url = approve(begun["authorizationUrl"].as_str().unwrap());
        self.server.send(console, "POST /toolbox/accounts/callback", json!({ "id": tool, "url": url })).ok();
    }
}

fn access(tokens: &Value) -> String {
    tokens["access_token"].as_str().unwrap().to_owned()
}

/// Gives `user` the tool `notes`, which takes each person's own `X-Key`, and grants it to `eng` as the loadout `work`.
pub(crate) fn personal_notes(user: User, api: &HttpServer) -> User {
    let mut tool = notes(&api.url(""));
    (tool["source"]["secretHeaders"], tool["source"]["credentials"]) = (json!(["X-Key"]), json!("user"));
    user.apply(&json!({ "tools": [tool], "loadouts": { "work": { "toolIds": ["notes"] } } }));
    user.ok(&["grant", "add", "group:eng", "--loadout", "work"]);
    user
}
