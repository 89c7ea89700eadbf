//! Reads a person's identity from a provider's claims. Providers differ in the claims' names and types, so each is read
//! separately.

use kitbag_core::{PersonId, Result};
use kitbag_ports::Identity;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::id_token::refused;

/// The claims that mark an email address as verified: the standard one, and Entra's, which says that the address's
/// domain belongs to the person's own tenant.
const VERIFIED: [&str; 2] = ["email_verified", "xms_edov"];
/// The usual claim, Entra's application roles, and the domain of a Google Workspace.
const GROUPS: [&str; 3] = ["groups", "roles", "hd"];

#[derive(Default, Deserialize)]
pub(super) struct Claims(Map<String, Value>);

impl Claims {
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    /// The values of a claim that is a string or a list of strings.
    pub(super) fn texts(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        let values = self.0.get(name).map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        values.into_iter().flatten().filter_map(Value::as_str)
    }

    pub(super) fn subject(&self) -> Result<&str> {
        self.text("sub").filter(|subject| !subject.is_empty()).ok_or_else(|| refused("names nobody"))
    }

    pub(super) fn is_complete(&self, groups_claim: Option<&str>) -> bool {
        ["email", groups_claim.unwrap_or("groups")].iter().all(|name| self.0.contains_key(*name))
    }

    /// Adds the missing claims from `more`, which must be about the same person.
    pub(super) fn add(&mut self, subject: &str, mut more: Self) -> Result<()> {
        if more.subject()? != subject {
            return Err(refused("is of another person than the provider's other answer"));
        }
        // A claim that an address is verified counts only for the address that came with it.
        if self.text("email").is_some_and(|own| more.text("email") != Some(own)) {
            more.0.retain(|name, _| !VERIFIED.contains(&name.as_str()));
        } else if self.text("email").is_none() {
            self.0.retain(|name, _| !VERIFIED.contains(&name.as_str()));
        }
        more.0.append(&mut self.0);
        *self = more;
        Ok(())
    }

    pub(super) fn identity(&self, issuer: &str, subject: &str, groups_claim: Option<&str>) -> Identity {
        // Google and Cognito can send this boolean as a string.
        let is_true = |value: &Value| *value == true || *value == "true";
        let is_verified = VERIFIED.iter().find_map(|name| self.0.get(*name)).is_some_and(is_true);
        let mut identity = Identity::new(PersonId::of(issuer, subject));
        identity.verified_email = self.text("email").filter(|_| is_verified).map(str::to_owned);
        identity.username = ["preferred_username", "email", "name"]
            .iter()
            .find_map(|name| self.text(name))
            .map(str::to_owned);
        let names = groups_claim.map_or_else(|| GROUPS.to_vec(), |name| vec![name]);
        identity.groups = names.into_iter().flat_map(|name| self.texts(name)).map(str::to_owned).collect();
        identity.has_unlisted_groups =
            self.0.get("_claim_names").is_some_and(|it| it.get("groups").is_some());
        identity
    }
}
