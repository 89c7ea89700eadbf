//! An identity provider in memory, whose codes and renewals are each good for one use.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{Arc, Mutex},
};

use kitbag_core::{Error, ErrorCode, PersonId, Result};
use kitbag_ports::{ExposeSecret, Identity, IdentityProvider, SecretString, SignInStart, async_trait};

use super::IdentityHarness;
use crate::run::lock;

/// An [`IdentityProvider`] for tests, and its own [`IdentityHarness`]. Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct FakeIdentityProvider(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    issued: u64,
    /// The person of each code and renewal that has not been used.
    unused: HashMap<String, String>,
    groups: HashMap<String, BTreeSet<String>>,
    disabled: HashSet<String>,
}

impl State {
    fn next_text(&mut self) -> String {
        self.issued += 1;
        format!("fake-{}", self.issued)
    }

    fn issue(&mut self, name: &str) -> String {
        let text = self.next_text();
        self.unused.insert(text.clone(), name.to_owned());
        text
    }

    fn redeem(&mut self, text: &str) -> Result<(Identity, SecretString)> {
        let name = self.unused.remove(text).filter(|name| !self.disabled.contains(name));
        let name = name.ok_or_else(|| {
            Error::new(ErrorCode::Unauthorized, "the provider refuses").with_hint("sign in again")
        })?;
        let mut identity = Identity::new(PersonId::of("fake", &name));
        identity.verified_email = Some(format!("{name}@example.test"));
        identity.groups = self.groups.get(&name).cloned().unwrap_or_default();
        Ok((identity, self.issue(&name).into()))
    }
}

#[async_trait]
impl IdentityProvider for FakeIdentityProvider {
    async fn begin(&self, redirect_uri: &str) -> Result<SignInStart> {
        let state = lock(&self.0).next_text();
        Ok(SignInStart::new(
            format!("https://provider.test/?then={redirect_uri}?state={state}"),
            state.clone(),
            state.into(),
        ))
    }

    async fn finish(
        &self,
        pending: &SecretString,
        redirected_to: &SecretString,
    ) -> Result<(Identity, Option<SecretString>)> {
        let (_, code) = redirected_to
            .expose_secret()
            .split_once(&format!("?state={}&code=", pending.expose_secret()))
            .ok_or_else(|| {
                Error::new(ErrorCode::InvalidInput, "the redirect is not of this sign-in")
                    .with_hint("sign in again")
            })?;
        lock(&self.0).redeem(code).map(|(identity, renewal)| (identity, Some(renewal)))
    }

    async fn recheck(&self, renewal: &mut SecretString) -> Result<Identity> {
        let (identity, next) = lock(&self.0).redeem(renewal.expose_secret())?;
        *renewal = next;
        Ok(identity)
    }
}

impl IdentityHarness for FakeIdentityProvider {
    fn open(&self) -> Arc<dyn IdentityProvider> {
        Arc::new(self.clone())
    }

    fn visit(&self, page: &str, name: Option<&str>) -> String {
        let (_, back) = page.split_once("?then=").expect("the page is this provider's");
        format!("{back}&code={}", name.map(|name| lock(&self.0).issue(name)).unwrap_or_default())
    }

    fn set_groups(&self, name: &str, groups: &[&str]) {
        lock(&self.0).groups.insert(name.to_owned(), groups.iter().map(|&group| group.to_owned()).collect());
    }

    fn disable(&self, name: &str) {
        lock(&self.0).disabled.insert(name.to_owned());
    }
}
