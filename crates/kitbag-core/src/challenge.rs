//! What a source asks for when it refuses a request's credentials.

/// The `Bearer` challenge of a `WWW-Authenticate` header (RFC 6750, RFC 9728).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Challenge {
    /// Why the token was refused, such as `invalid_token` or `insufficient_scope`.
    pub error: Option<String>,
    /// The scopes that the request needs.
    pub scopes: Vec<String>,
    /// Where the source describes how to log in.
    pub resource_metadata: Option<String>,
}

impl Challenge {
    /// Finds the `Bearer` challenge in the value of a `WWW-Authenticate` header. Join repeated headers with commas first.
    pub fn parse(header: &str) -> Option<Self> {
        let mut challenge = None;
        let mut rest = header;
        loop {
            rest = rest.trim_start_matches([' ', '\t', ',']);
            let (word, after) = rest.split_at(rest.find([' ', '\t', ',', '=']).unwrap_or(rest.len()));
            let Some(after) = after.trim_start().strip_prefix('=') else {
                // A word without a value names the next scheme.
                if challenge.is_some() || word.is_empty() {
                    return challenge;
                }
                challenge = word.eq_ignore_ascii_case("bearer").then(Self::default);
                rest = after;
                continue;
            };
            let (value, after) = value(after.trim_start());
            match (&mut challenge, word.to_ascii_lowercase().as_str()) {
                (Some(challenge), "error") => challenge.error = Some(value),
                (Some(challenge), "scope") => {
                    challenge.scopes = value.split_whitespace().map(str::to_owned).collect()
                }
                (Some(challenge), "resource_metadata") => challenge.resource_metadata = Some(value),
                _ => {}
            }
            rest = after;
        }
    }

    /// Whether the token is valid but lacks a scope, in which case refreshing it would not help.
    pub fn wants_more_scope(&self) -> bool {
        self.error.as_deref() == Some("insufficient_scope")
    }
}

/// A bare or quoted value, and the text after it.
fn value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find([',', ' ']).unwrap_or(text.len()));
        return (value.to_owned(), rest);
    };
    let mut value = String::new();
    let mut chars = quoted.chars();
    while let Some(c) = chars.next().filter(|&c| c != '"') {
        value.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    (value, chars.as_str())
}
