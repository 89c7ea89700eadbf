//! An issuer's error responses, made safe to show.

use serde::Deserialize;

/// How much of an issuer's text is shown, in characters.
const MAX_SHOWN_CHARS: usize = 300;
/// Text that shares this many bytes in a row with a secret is taken to quote it.
const QUOTE_BYTES: usize = 8;
/// The errors after which a login cannot be refreshed: the standard's, and then GitHub's.
const DEAD_GRANT: [&str; 6] = [
    "access_denied",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "bad_refresh_token",
    "incorrect_client_credentials",
];
/// Words with which other errors describe a token that no longer works.
const DEAD_WORDS: [&str; 7] =
    ["already", "expired", "incorrect", "invalid", "not found", "revoked", "unknown"];

/// An OAuth error response.
#[derive(Debug, Deserialize)]
pub(crate) struct Refusal {
    pub(crate) error: String,
    pub(crate) error_description: Option<String>,
}

impl Refusal {
    /// The error and its description. Either is left out whole if it quotes even part of a secret.
    pub(crate) fn text(&self, secrets: &[String]) -> String {
        let safe = |text: &str| {
            let line = one_line(text);
            let quotes = |secret: &String| text.contains(secret) || shares_a_run(&line, secret);
            (!secrets.iter().filter(|secret| !secret.is_empty()).any(quotes)).then_some(line)
        };
        let error =
            if DEAD_GRANT.contains(&&*self.error) { Some(self.error.clone()) } else { safe(&self.error) };
        let error = error.unwrap_or_else(|| "an error that quotes a secret".to_owned());
        match self.error_description.as_deref().and_then(safe).filter(|text| !text.is_empty()) {
            Some(description) => format!("{error} ({description})"),
            None => error,
        }
    }

    /// Whether the same refresh can never work again.
    pub(crate) fn ends_the_grant(&self) -> bool {
        // Issuers also use error codes of their own for this, such as `invalid_refresh_token` and `token_revoked`.
        let words = format!("{} {}", self.error, self.error_description.as_deref().unwrap_or_default());
        let words = words.to_lowercase().replace("invalid_request", "");
        let has_any = |known: &[&str]| known.iter().any(|word| words.contains(word));
        DEAD_GRANT.contains(&&*self.error) || (has_any(&["token", "grant"]) && has_any(&DEAD_WORDS))
    }

    pub(crate) fn is_transient(&self) -> bool {
        matches!(&*self.error, "server_error" | "temporarily_unavailable" | "slow_down")
    }

    pub(crate) fn hint(&self) -> &'static str {
        match &*self.error {
            "invalid_client" | "unauthorized_client" | "incorrect_client_credentials" => {
                "log in again; if the client is your own, check its id, its secret and `oauth.clientAuth`"
            }
            "invalid_scope" => "set `oauth.scopes` to scopes that the issuer knows, and log in again",
            "invalid_target" => "set `oauth.resource` to one that the issuer knows, and log in again",
            _ if self.is_transient() => "try again later",
            _ => "log in again",
        }
    }
}

/// The start of an untrusted text, with control characters replaced so that it cannot affect a terminal.
pub(crate) fn one_line(text: &str) -> String {
    text.chars().take(MAX_SHOWN_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

fn shares_a_run(line: &str, secret: &str) -> bool {
    let runs: std::collections::HashSet<_> = line.as_bytes().windows(QUOTE_BYTES).collect();
    secret.as_bytes().windows(QUOTE_BYTES).any(|run| runs.contains(run))
}
