//! Tools with `credentials: user`: which secrets each person supplies, and which the tool itself still needs.

use super::{GrantType, SecretKind, SecretSlot, Sharing, SourceKind, ToolDefinition};
use crate::{Error, Result};

impl ToolDefinition {
    /// The secrets that each person gives for their own account. An OAuth client's secret is not among them, since it
    /// belongs to the tool.
    pub fn account_slots(&self) -> Vec<SecretSlot> {
        let mut slots = self.secret_slots();
        slots.retain(|slot| self.source.is_personal() && slot.kind != SecretKind::ClientSecret);
        slots
    }

    /// Whether each person logs in to their own account by OAuth.
    pub fn account_needs_login(&self) -> bool {
        let offers_login = |endpoint: &super::Endpoint| {
            endpoint.oauth.is_some() || (self.source.mcp().is_some() && self.account_slots().is_empty())
        };
        self.source.is_personal() && self.source.endpoint().is_some_and(offers_login)
    }

    /// Whether the tool can be connected without credentials of its own. That is so if each person brings an account
    /// and the actions can be listed without contacting the source.
    #[doc(hidden)]
    pub fn needs_no_own_account(&self) -> bool {
        let is_asked = match &self.source.kind {
            SourceKind::Mcp(_) => true,
            SourceKind::Graphql(graphql) => graphql.schema.is_none() && self.is_discovered(),
            _ => false,
        };
        self.source.is_personal() && !is_asked
    }

    /// The secrets that the tool itself is connected with.
    pub fn own_slots(&self) -> Vec<SecretSlot> {
        let mut slots = self.secret_slots();
        slots.retain(|slot| !self.needs_no_own_account() || slot.kind == SecretKind::ClientSecret);
        slots
    }

    /// Refuses whatever would let one person's calls run as somebody else.
    pub(super) fn check_accounts(&self) -> Result<()> {
        if !self.source.is_personal() {
            return Ok(());
        }
        let (slots, endpoint, mcp) = (self.account_slots(), self.source.endpoint(), self.source.mcp());
        let oauth = endpoint.and_then(|endpoint| endpoint.oauth.as_ref());
        let (fault, hint) = if slots.iter().any(|slot| self.source.secret_from.contains_key(&slot.name)) {
            ("`secretFrom` gives everybody the same secret", "take it out of `secretFrom`")
        } else if oauth.is_some_and(|oauth| oauth.grant == GrantType::ClientCredentials) {
            ("the grant `client_credentials` logs in as a service", "take `oauth.grant` out")
        } else if endpoint
            .is_some_and(|it| it.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")))
        {
            ("`headers` gives everybody the same `Authorization`", "list that in `secretHeaders` instead")
        } else if mcp.is_some_and(|mcp| mcp.sharing == Sharing::Shared) {
            ("a server that is `shared` has one account", "take `sharing` out")
        } else if mcp.is_some_and(|mcp| mcp.follow) {
            ("`follow` would take what one person is offered for everybody", "take `follow` out")
        } else if slots.is_empty() && !self.account_needs_login() {
            ("it has no secret and no login", "add `secretHeaders`, `secretQuery`, `secretEnv` or `oauth`")
        } else {
            return Ok(());
        };
        Err(Error::definition(format!("each person is to use their own account, but {fault}"), hint)
            .under("credentials"))
    }
}
