//! Turns security schemes into the secrets or the login of a tool.

use indexmap::{IndexMap, IndexSet};
use kitbag_core::{AuthScheme, GrantType, HttpUrl, Location, OAuth, SecretName};
use url::Url;

use super::{
    Suggestion,
    operation::Operation,
    sources::{At, Sources},
};

/// A scheme that Kitbag can satisfy.
enum Credential {
    Header(SecretName),
    Query(SecretName),
    Authorization(Option<AuthScheme>),
    Login(Box<OAuth>),
}

impl Credential {
    /// Among alternatives that open as many operations, the one that is least work to set up wins.
    fn effort(&self) -> usize {
        match self {
            Self::Authorization(Some(AuthScheme::Bearer)) | Self::Header(_) => 1,
            Self::Authorization(_) | Self::Query(_) => 2,
            Self::Login(_) => 3,
        }
    }
}

/// Schemes that are needed together.
#[derive(Default)]
struct Alternative<'a> {
    operations: usize,
    scopes: IndexSet<&'a str>,
}

/// Picks the one alternative that the most operations accept.
pub(super) fn suggest(sources: &Sources, operations: &[Operation<'_>], suggestion: &mut Suggestion) {
    let root = sources.root();
    let declared = root.get("components").and_then(|components| components.get("securitySchemes"));
    let declared =
        declared.or(root.get("securityDefinitions")).and_then(|schemes| sources.resolve(schemes).ok());
    let base = suggestion.base_url.as_ref().or(match sources.location() {
        Location::Url(url) => Some(url),
        Location::File(_) => None,
    });
    let known: IndexMap<_, _> = declared
        .into_iter()
        .flat_map(At::members)
        .filter_map(|(name, scheme)| Some((name, credential(sources.resolve(scheme).ok()?, base)?)))
        .collect();

    let mut alternatives = IndexMap::<Vec<&str>, Alternative<'_>>::new();
    for operation in operations {
        let owner = if operation.at.get("security").is_some() { operation.at } else { root };
        let mut counted = Vec::new();
        for requirement in owner.items("security") {
            let mut names: Vec<_> = requirement.members().map(|(name, _)| name).collect();
            names.sort_unstable();
            if names.is_empty()
                || !names.iter().all(|name| known.contains_key(name))
                || counted.contains(&names)
            {
                continue;
            }
            let alternative = alternatives.entry(names.clone()).or_default();
            alternative.operations += 1;
            let scopes = names.iter().flat_map(|name| requirement.items(name));
            alternative.scopes.extend(scopes.filter_map(|scope| scope.node.as_text()));
            counted.push(names);
        }
    }
    let best = alternatives.iter().min_by_key(|(names, alternative)| {
        (
            std::cmp::Reverse(alternative.operations),
            names.iter().map(|name| known[name].effort()).sum::<usize>(),
        )
    });
    let Some((names, alternative)) = best else { return };
    let mut has_authorization = false;
    for name in names {
        match &known[name] {
            Credential::Header(name) | Credential::Query(name)
                if suggestion.secret_headers.contains(name) || suggestion.secret_query.contains(name) => {}
            Credential::Header(name) => suggestion.secret_headers.push(name.clone()),
            Credential::Query(name) => suggestion.secret_query.push(name.clone()),
            _ if std::mem::replace(&mut has_authorization, true) => {}
            Credential::Authorization(scheme) => {
                suggestion.secret_headers.extend("Authorization".parse().ok());
                suggestion.auth_scheme = *scheme;
            }
            Credential::Login(oauth) => {
                let mut oauth = (**oauth).clone();
                oauth.scopes = alternative.scopes.iter().map(|scope| (*scope).to_owned()).collect();
                suggestion.oauth = Some(oauth);
            }
        }
    }
}

fn credential(scheme: At<'_>, base: Option<&HttpUrl>) -> Option<Credential> {
    let lower = |key| scheme.node.text_of(key).unwrap_or_default().to_lowercase();
    let bearer = Credential::Authorization(Some(AuthScheme::Bearer));
    match (&*lower("type"), &*lower("scheme"), &*lower("in")) {
        ("basic", ..) | ("http", "basic", _) => Some(Credential::Authorization(Some(AuthScheme::Basic))),
        ("http", "bearer", _) => Some(bearer),
        ("http", ..) => Some(Credential::Authorization(None)),
        ("apikey", _, "header") if lower("name") == "authorization" => Some(Credential::Authorization(None)),
        ("apikey", _, "header") => {
            let name =
                scheme.node.text_of("name").filter(|name| super::parameters::is_settable_header(name))?;
            name.parse().ok().map(Credential::Header)
        }
        ("apikey", _, "query") => scheme.node.text_of("name")?.parse().ok().map(Credential::Query),
        ("apikey", _, "cookie") => "Cookie".parse().ok().map(Credential::Header),
        // The flows that Kitbag does not run still end in a token that the user can paste.
        ("oauth2" | "openidconnect", ..) => {
            Some(login(scheme, base).map_or(bearer, |oauth| Credential::Login(oauth.into())))
        }
        _ => None,
    }
}

fn login(scheme: At<'_>, base: Option<&HttpUrl>) -> Option<OAuth> {
    let endpoint = |url: &str| {
        let base = base.and_then(|base| Url::parse(&format!("{}/", base.as_str())).ok());
        let url = Url::options().base_url(base.as_ref()).parse(url).ok()?;
        url.as_str().parse().ok().filter(HttpUrl::is_confidential)
    };
    let mut oauth = OAuth::default();
    if let Some(url) = scheme.node.text_of("openIdConnectUrl") {
        let url: HttpUrl = endpoint(url)?;
        oauth.issuer = Some(url.as_str().strip_suffix("/.well-known/openid-configuration")?.parse().ok()?);
        return Some(oauth);
    }
    let flow = |name, in_swagger| {
        let own = scheme.get("flows").and_then(|flows| flows.get(name));
        own.or((scheme.node.text_of("flow") == Some(in_swagger)).then_some(scheme))
    };
    if let Some(flow) = flow("authorizationCode", "accessCode") {
        oauth.authorization_url = Some(endpoint(flow.node.text_of("authorizationUrl")?)?);
        oauth.token_url = Some(endpoint(flow.node.text_of("tokenUrl")?)?);
    } else {
        oauth.grant = GrantType::ClientCredentials;
        oauth.token_url =
            Some(endpoint(flow("clientCredentials", "application")?.node.text_of("tokenUrl")?)?);
    }
    Some(oauth)
}
