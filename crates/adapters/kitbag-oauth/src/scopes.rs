//! Which scopes a login asks for.

use std::collections::HashSet;

use kitbag_core::{GrantType, OAuth};
use kitbag_ports::LoginRequest;

use crate::{discovery::Resource, issuer::Issuer, record::Terms};

/// The scope that asks for a refresh token. It belongs to the issuer, and not to the source.
pub(crate) const OFFLINE: &str = "offline_access";

pub(crate) fn select(
    request: &LoginRequest,
    settings: &OAuth,
    resource: &Resource,
    issuer: &Issuer,
    previous: Option<&Terms>,
) -> Vec<String> {
    let challenged = request.challenge.as_ref().filter(|challenge| !challenge.scopes.is_empty());
    let suggested = match challenged {
        Some(challenge) if settings.scopes.is_empty() || challenge.wants_more_scope() => {
            &challenge.scopes[..]
        }
        None if settings.scopes.is_empty() => &resource.scopes,
        _ => &[],
    };
    let earlier = previous.into_iter().flat_map(|terms| &terms.scopes);
    let earlier = earlier.chain(request.previous.iter().flat_map(|grant| &grant.scopes));
    let inherited = earlier.chain(suggested).filter(|scope| *scope != OFFLINE);
    let mut scopes: Vec<&str> =
        settings.scopes.iter().chain(inherited).chain(&request.extra_scopes).map(String::as_str).collect();

    // Never ask for `offline_access` alone, since that would replace the issuer's default scopes.
    if settings.grant == GrantType::AuthorizationCode && !scopes.is_empty() && issuer.scopes.includes(OFFLINE)
    {
        scopes.push(OFFLINE);
    }
    let mut seen = HashSet::new();
    scopes.into_iter().filter(|scope| seen.insert(*scope)).map(str::to_owned).collect()
}

/// The scopes of a `scope` member. Some issuers put commas between them.
pub(crate) fn split(text: &str) -> Vec<String> {
    text.split([' ', ',']).filter(|scope| !scope.is_empty()).map(str::to_owned).collect()
}
