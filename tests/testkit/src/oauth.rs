//! The real `oidc-provider`, an MCP server that it protects, and a browser for its pages. It needs node.
//!
//! The issuer registers clients dynamically, rotates refresh tokens, and revokes a login whose refresh token
//! is used twice. The server's `whoami` gives `{"user", "client", "scopes"}` as text, and its `publish`
//! answers 403 to a token without the scope `write`.
//!
//! | client that is registered already | authenticates with |
//! | --- | --- |
//! | `public` | `none` |
//! | `basic`, `post` | `client_secret_basic`, `client_secret_post` |
//! | `es256`, `rs256` | `private_key_jwt` |
//!
//! Each may come back to `/callback` or `/oauth/callback` on any port of 127.0.0.1. All but `public`
//! may use client credentials. A person has the verified address `NAME@example.test`, but `mallory` has Alice's, unverified.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    time::Duration,
};

use serde_json::Value;

use crate::{
    browser::{Browser, Page, send},
    peers, workspace_root,
};

/// What the issuer has been asked so far, refused requests included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    /// Requests to the token endpoint.
    pub token_requests: usize,
    /// Those that were refreshes, apart from any that [`Issuer::fail_once`] turned away unread.
    pub refreshes: usize,
    /// Dynamic registrations.
    pub registrations: usize,
}

/// The issuer and its MCP server. Both end when this is dropped.
#[derive(Debug)]
pub struct Issuer {
    child: Child,
    facts: Value,
}

impl Issuer {
    /// Starts both on free loopback ports, and waits until they listen.
    pub fn start() -> Self {
        let child = Command::new(peers::node())
            .arg(workspace_root().join("tests/peers/oauth/issuer.cjs"))
            .env("NODE_PATH", peers::node_modules())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut issuer = Self { child: child.expect("node starts"), facts: Value::Null };
        let mut line = String::new();
        let stdout = issuer.child.stdout.as_mut().expect("stdout is piped");
        BufReader::new(stdout).read_line(&mut line).expect("the issuer's output is readable");
        issuer.facts = serde_json::from_str(&line).expect("the issuer starts and says where it listens");
        issuer
    }

    /// The issuer's identifier. Its endpoints are `/auth` and `/token` under it.
    pub fn url(&self) -> &str {
        self.facts["issuer"].as_str().expect("the issuer names itself")
    }

    /// The MCP server's URL, which is also its `resource`.
    pub fn mcp_url(&self) -> &str {
        self.facts["mcp"].as_str().expect("the issuer names its server")
    }

    /// The secret or the PEM key of a client that is registered already. `public` has none.
    pub fn client_secret(&self, client: &str) -> Option<&str> {
        self.facts["secrets"][client].as_str()
    }

    /// Logs in as `alice` on a login's page and consents. The URL that it ends on is returned, not fetched.
    pub fn approve(&self, page: &str) -> String {
        self.approve_as("alice", page)
    }

    /// As [`approve`](Self::approve), for a `user` whose name is letters and digits.
    pub fn approve_as(&self, user: &str, page: &str) -> String {
        self.browse(page, Browser::of(user))
    }

    /// Refuses on a login's page. The URL that it ends on is returned, not fetched.
    pub fn deny(&self, page: &str) -> String {
        self.browse(page, Browser::default())
    }

    /// Whether the MCP server takes this access token now.
    pub fn accepts(&self, access_token: &str) -> bool {
        get(self.mcp_url(), &format!("authorization: Bearer {access_token}\r\n")).status != 401
    }

    /// What it has been asked so far.
    pub fn counts(&self) -> Counts {
        let counts = self.control("counts");
        let count = |name: &str| counts[name].as_u64().expect("a count is a number") as usize;
        Counts {
            token_requests: count("tokenRequests"),
            refreshes: count("refreshes"),
            registrations: count("registrations"),
        }
    }

    /// Sets the lifetime of later access tokens, in whole seconds. It starts as an hour.
    pub fn set_lifetime(&self, lifetime: Duration) {
        self.control(&format!("lifetime/{}", lifetime.as_secs()));
    }

    /// Ends every access token before its stated time. Logins can still be refreshed.
    pub fn expire_tokens(&self) {
        self.control("expire");
    }

    /// Revokes every access token, and every login by browser.
    pub fn revoke_all(&self) {
        self.control("revoke");
    }

    /// Answers the next token request with 503.
    pub fn fail_once(&self) {
        self.control("fail");
    }

    /// Puts a person in exactly these groups.
    pub fn set_groups(&self, user: &str, groups: &[&str]) {
        self.control(&format!("groups/{user}/{}", groups.join("/").replace(' ', "%20")));
    }

    /// Ends a person's account.
    pub fn disable(&self, user: &str) {
        self.control(&format!("disable/{user}"));
    }

    fn control(&self, command: &str) -> Value {
        let page = get(&format!("{}/control/{command}", self.url()), "");
        serde_json::from_str(&page.body).expect("the issuer answers with its counts")
    }

    fn browse(&self, page: &str, mut browser: Browser) -> String {
        let own = format!("{}/", self.url());
        assert!(page.starts_with(&own), "{page} is not a page of {own}");
        browser.follow(page, |next| next.starts_with(&own)).next()
    }
}

impl Drop for Issuer {
    fn drop(&mut self) {
        // Either fails only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Opens a loopback URL as a browser would, such as the one that [`Issuer::approve`] returns.
pub fn visit(url: &str) -> Page {
    get(url, "")
}

fn get(url: &str, headers: &str) -> Page {
    send("GET", url, headers, "")
}
