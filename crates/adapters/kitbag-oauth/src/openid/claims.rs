//! What a provider's claims say of a person. Providers differ in their names and types, so each is read by itself.

use kitbag_core::{PersonId, Result};
use kitbag_ports::Identity;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::id_token::refused;

/// The standard's, and Entra's word that the address's domain belongs to the person's own tenant.
const VERIFIED: [&str; 2] = ["email_verified", "xms_edov"];
/// The usual claim, Entra's application roles, and the domain of a Google Workspace.
const GROUPS: [&str; 3] = ["groups", "roles", "hd"];

#[derive(Default, Deserialize)]
pub(super) struct Claims(Map<String, Value>);

impl Claims {
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    /// The texts of a claim that is one, or a list of them.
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

    /// Takes what it lacks from `more`, which has to be of the same person.
    pub(super) fn add(&mut self, subject: &str, mut more: Self) -> Result<()> {
        if more.subject()? != subject {
            return Err(refused("is of another person than the provider's other answer"));
        }
        // A word on an address holds only for the address beside it.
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
        // Google and Cognito have written this as text.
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
