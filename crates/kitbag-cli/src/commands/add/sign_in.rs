//! Chooses one of an OpenAPI document's security schemes, and sets up the tool's secrets or OAuth login from it.

use kitbag::{AuthScheme, Endpoint, GrantType, OAuth, Result, import::openapi::SignIn};

use crate::{failure::usage, output};

/// A message names at most this many schemes, and counts the rest.
const NAMED: usize = 10;

/// Sets up `endpoint` to authenticate as the document says. OAuth flags are completed from the document; otherwise its secrets
/// are adopted, unless the user gave their own (`has_own_way`). Returns the scheme whose secrets were adopted.
pub(super) fn adopt<'a>(
    endpoint: &mut Endpoint,
    all: &'a [SignIn],
    named: Option<&str>,
    has_own_way: bool,
) -> Result<Option<&'a SignIn>> {
    match (choose(all, named, endpoint.oauth.is_some())?, &mut endpoint.oauth) {
        (Some(SignIn { oauth: Some(document), .. }), Some(flags)) => complete_login(flags, document),
        (Some(way), None) if !has_own_way => return adopt_secrets(endpoint, way).map(|()| Some(way)),
        _ => {}
    }
    Ok(None)
}

/// The scheme that the user has `named`, or else the first that suits: one with OAuth if OAuth flags were given.
fn choose<'a>(all: &'a [SignIn], named: Option<&str>, wants_login: bool) -> Result<Option<&'a SignIn>> {
    let Some(name) = named else {
        return Ok(all.iter().find(|it| if wants_login { it.oauth.is_some() } else { it.operations > 0 }));
    };
    let exact = all.iter().find(|it| it.name == name);
    match exact.or_else(|| all.iter().find(|it| it.name.eq_ignore_ascii_case(name))) {
        Some(chosen) if wants_login && chosen.oauth.is_none() => Err(usage(
            format!("the security scheme `{name}` is no OAuth login"),
            "leave out `--auth`, or the OAuth flags",
        )),
        Some(chosen) => Ok(Some(chosen)),
        None => {
            let hint = match all {
                [] => "it has none; name the header with `--secret-header`".to_owned(),
                _ => format!("it has {}", listed(all.iter())),
            };
            Err(usage(format!("the document has no security scheme `{name}`"), hint))
        }
    }
}

/// Says which scheme was chosen, if the API's operations accept others too.
pub(super) fn note_alternatives(chosen: &SignIn, all: &[SignIn]) {
    let mut others = all.iter().filter(|it| it.operations > 0 && it.name != chosen.name).peekable();
    if others.peek().is_some() {
        output::note(format_args!("It signs in with {}", described(chosen)));
        output::hint(format_args!("to choose another way, add it with `--auth NAME`: {}", listed(others)));
    }
}

fn listed<'a>(mut ways: impl Iterator<Item = &'a SignIn>) -> String {
    let mut named: Vec<_> = ways.by_ref().take(NAMED).map(described).collect();
    if let more @ 1.. = ways.count() {
        named.push(format!("and {more} more"));
    }
    named.join(", ")
}

fn described(way: &SignIn) -> String {
    let headers = way.secret_headers.iter().map(|name| match way.auth_scheme {
        Some(AuthScheme::Basic) if name.as_str() == "Authorization" => "user:password".to_owned(),
        _ => format!("header {name}"),
    });
    let query = way.secret_query.iter().map(|name| format!("query parameter {name}"));
    let parts: Vec<_> = headers.chain(query).chain(way.oauth.iter().map(|_| "OAuth".to_owned())).collect();
    format!("{} ({})", way.name.escape_debug(), parts.join(" and "))
}

/// Fills in the OAuth settings that the flags leave out, from the document's.
fn complete_login(flags: &mut OAuth, document: &OAuth) {
    if flags.scopes.is_empty() {
        flags.scopes.clone_from(&document.scopes);
    }
    if flags.authorization_url.is_some() || flags.token_url.is_some() {
        return;
    }
    if flags.grant == GrantType::AuthorizationCode {
        flags.grant = document.grant;
        flags.authorization_url.clone_from(&document.authorization_url);
    }
    flags.token_url.clone_from(&document.token_url);
    flags.issuer.clone_from(&document.issuer);
}

/// Turns a security scheme into optional secrets. An OAuth scheme becomes a bearer token that the user pastes.
fn adopt_secrets(endpoint: &mut Endpoint, way: &SignIn) -> Result<()> {
    let mut headers = way.secret_headers.clone();
    let mut scheme = way.auth_scheme;
    if way.oauth.is_some() {
        headers.push("Authorization".parse()?);
        scheme = Some(AuthScheme::Bearer);
    }
    headers.retain(|secret| !endpoint.headers.keys().any(|name| name.eq_ignore_ascii_case(secret.as_str())));
    endpoint.auth_scheme = scheme.filter(|_| !endpoint.has_own_authorization());
    endpoint.auth_optional = !headers.is_empty() || !way.secret_query.is_empty();
    endpoint.secret_headers = headers;
    endpoint.secret_query.clone_from(&way.secret_query);
    Ok(())
}
