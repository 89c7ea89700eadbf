//! An admin token that exists only in this process, and the links that hand it to a browser.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use kitbag_core::{Digest, Error, ErrorCode, OwnerId, Remedy, Result};
use kitbag_ports::Timestamp;
use parking_lot::Mutex;

use crate::{Role, Token, nonce::nonce, tokens::Issued};

const CODE_LIFETIME: Duration = Duration::from_secs(5 * 60);

pub(crate) struct Pass {
    owner: OwnerId,
    token: Token,
    text: String,
    /// Secrets are compared by their hashes, so that timing reveals nothing.
    hash: Digest,
    /// The hash of the newest link's code, and when the code expires.
    code: Mutex<Option<(Digest, Instant)>>,
}

impl Pass {
    pub(crate) fn new(owner: OwnerId) -> Result<Self> {
        let token =
            Token { name: "ui".parse()?, role: Role::Admin, created: Timestamp::now(), expires: None };
        let text = nonce()?;
        Ok(Self { owner, token, hash: Digest::of([&text]), text, code: Mutex::default() })
    }

    /// Returns the token if `text` matches it.
    pub(crate) fn verify(&self, text: &str) -> Option<Issued> {
        let hash = Digest::of([text]);
        (hash == self.hash).then(|| Issued { owner: self.owner.clone(), hash, token: self.token.clone() })
    }

    /// Exchanges a link's code for the token's text. A wrong code does not invalidate the right one.
    pub(crate) fn redeem(&self, code: &str, now: Instant) -> Result<&str> {
        let given = Digest::of([code]);
        let redeemed = self.code.lock().take_if(|(hash, end)| *hash == given && now < *end);
        redeemed.map(|_| self.text.as_str()).ok_or_else(|| {
            Error::new(ErrorCode::UnknownToken, "this link has been used, or has expired")
                .with_remedy(Remedy::GetConsoleLink)
        })
    }
}

/// Makes links that open the console signed in. See [`HttpServer::sign_in_links`](crate::HttpServer::sign_in_links).
pub struct SignInLinks {
    pub(crate) pass: Arc<Pass>,
    pub(crate) origin: String,
}

impl SignInLinks {
    /// Creates a link that works once, within five minutes. Any earlier link stops working.
    pub fn issue(&self) -> Result<String> {
        let code = nonce()?;
        *self.pass.code.lock() = Some((Digest::of([&code]), Instant::now() + CODE_LIFETIME));
        // Browsers do not send the fragment, so the code reaches no log.
        Ok(format!("{}/#code={code}", self.origin))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_newest_code_works_and_only_in_time() {
        let pass = Arc::new(Pass::new("local".parse().unwrap()).unwrap());
        let links = SignInLinks { pass: Arc::clone(&pass), origin: String::new() };
        let [older, newer] = [(); 2].map(|()| links.issue().unwrap().replace("/#code=", ""));
        let before = Instant::now();
        assert!(pass.redeem(&older, before).is_err());
        assert!(pass.redeem(&newer, before + CODE_LIFETIME).is_err());
        assert!(pass.verify(pass.redeem(&newer, before).unwrap()).is_some());
    }
}
