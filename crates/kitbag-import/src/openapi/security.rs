//! Turns security schemes into the secrets or the login of a tool.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use kitbag_core::{AuthScheme, GrantType, HttpUrl, Location, OAuth, SecretName};
use url::Url;

use super::{
    operation::Operation,
    sources::{At, Sources},
};

/// One way to sign in to an API: a security scheme, or several that are needed together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SignIn {
    /// The document's name for the scheme. Several are joined by `+`.
    pub name: String,
    /// How many operations accept it.
    pub operations: usize,
    /// Headers that carry a key or a token.
    pub secret_headers: Vec<SecretName>,
    /// Query parameters that carry a key.
    pub secret_query: Vec<SecretName>,
    /// The scheme to put before the secret in the `Authorization` header.
    pub auth_scheme: Option<AuthScheme>,
    /// The login, without a client id.
    pub oauth: Option<OAuth>,
}

/// A scheme that Kitbag can satisfy.
enum Credential {
    Header(SecretName),
    Query(SecretName),
    Authorization(Option<AuthScheme>),
    Login(Box<OAuth>),
}

/// How likely a scheme is to be the one that a user has a token for. The first is the likeliest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Token,
    KeyInHeader,
    Password,
    /// A URL ends up in logs, and a cookie expires.
    KeyInQueryOrCookie,
    Login,
    Deprecated,
    /// Documents also list headers such as `Sudo` or `X-Tenant` as keys, which sign nobody in.
    NoKey,
}

impl Rank {
    fn of(scheme: At<'_>, credential: &Credential) -> Self {
        let description = scheme.node.text_of("description").unwrap_or_default().to_lowercase();
        let is_key = |name: &SecretName| {
            let name = name.as_str().to_lowercase();
            let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
            has(&["key", "token", "auth", "secret", "cookie", "jwt"])
                && !has(&["otp", "sudo", "csrf", "xsrf"])
        };
        match credential {
            Credential::Header(name) | Credential::Query(name) if !is_key(name) => Self::NoKey,
            _ if scheme.node.flag("deprecated") == Some(true) || description.contains("deprecated") => {
                Self::Deprecated
            }
            Credential::Authorization(Some(AuthScheme::Basic)) => Self::Password,
            // A scheme such as Digest, whose header the user would have to work out.
            Credential::Authorization(None) if scheme.get("scheme").is_some() => Self::Login,
            // A flow that Kitbag does not run, whose token the user would have to fetch again and again.
            Credential::Authorization(_) if scheme.get("flows").or(scheme.get("flow")).is_some() => {
                Self::Login
            }
            Credential::Authorization(_) => Self::Token,
            Credential::Header(name) if name.as_str() != "Cookie" => Self::KeyInHeader,
            Credential::Header(_) | Credential::Query(_) => Self::KeyInQueryOrCookie,
            Credential::Login(_) => Self::Login,
        }
    }
}

/// What operations ask of one set of schemes.
#[derive(Default)]
struct Demand<'a> {
    operations: usize,
    scopes: IndexSet<&'a str>,
}

/// Every way to sign in: first those that the most operations accept, and among them the likeliest.
pub(super) fn sign_ins(
    sources: &Sources,
    operations: &[Operation<'_>],
    base: Option<&HttpUrl>,
) -> Vec<SignIn> {
    let root = sources.root();
    let declared = root.get("components").and_then(|components| components.get("securitySchemes"));
    let declared =
        declared.or(root.get("securityDefinitions")).and_then(|schemes| sources.resolve(schemes).ok());
    let base = base.or(match sources.location() {
        Location::Url(url) => Some(url),
        Location::File(_) => None,
    });
    let known = declared.into_iter().flat_map(At::members).filter_map(|(name, scheme)| {
        let scheme = sources.resolve(scheme).ok()?;
        let credential = credential(name, scheme, base)?;
        Some((name, (Rank::of(scheme, &credential), credential)))
    });
    let known: IndexMap<_, _> = known.collect();

    let mut demands = IndexMap::<Vec<&str>, Demand<'_>>::new();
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
            let demand = demands.entry(names.clone()).or_default();
            demand.operations += 1;
            let scopes = names.iter().flat_map(|name| requirement.items(name));
            demand.scopes.extend(scopes.filter_map(|scope| scope.node.as_text()));
            counted.push(names);
        }
    }
    // A scheme that no operation names can still be chosen.
    for name in known.keys() {
        demands.entry(vec![*name]).or_default();
    }
    demands.sort_by_cached_key(|names, demand| {
        let ranks = || names.iter().map(|name| known[name].0);
        // An id that accompanies a key does not lower the pair's rank.
        let rank = ranks().filter(|rank| *rank != Rank::NoKey).max().unwrap_or(Rank::NoKey);
        (Reverse(demand.operations), rank == Rank::NoKey, names.len(), rank)
    });
    let sign_ins = demands.iter().map(|(names, demand)| {
        let mut sign_in =
            SignIn { name: names.join("+"), operations: demand.operations, ..SignIn::default() };
        names.iter().for_each(|name| sign_in.add(&known[name].1, demand));
        sign_in
    });
    sign_ins.collect()
}

impl SignIn {
    fn add(&mut self, credential: &Credential, demand: &Demand<'_>) {
        let has_authorization =
            self.oauth.is_some() || self.secret_headers.iter().any(|name| name.as_str() == "Authorization");
        match credential {
            Credential::Header(name) | Credential::Query(name)
                if self.secret_headers.contains(name) || self.secret_query.contains(name) => {}
            Credential::Header(name) => self.secret_headers.push(name.clone()),
            Credential::Query(name) => self.secret_query.push(name.clone()),
            _ if has_authorization => {}
            Credential::Authorization(scheme) => {
                self.secret_headers.extend("Authorization".parse().ok());
                self.auth_scheme = *scheme;
            }
            Credential::Login(oauth) => {
                let mut oauth = (**oauth).clone();
                oauth.scopes = demand.scopes.iter().map(|scope| (*scope).to_owned()).collect();
                self.oauth = Some(oauth);
            }
        }
    }
}

/// The word that goes before a key in `Authorization`. Swagger has no field for it, so documents say it in prose.
fn prefix(name: &str, description: &str) -> Option<AuthScheme> {
    let has = |words: &[&str]| words.iter().any(|word| description.contains(word));
    let quotes_token = has(&["\"token\"", "\"token \"", "'token'", "`token`"])
        && has(&["prefix", "prepend", "preced", "followed by"]);
    if has(&["without", "no prefix", "not include", "not add", "not use"]) {
        None
    } else if has(&["bearer"]) {
        Some(AuthScheme::Bearer)
    } else if quotes_token || has(&["token <", "token {"]) {
        Some(AuthScheme::Token)
    } else {
        name.to_lowercase().contains("bearer").then_some(AuthScheme::Bearer)
    }
}

fn credential(name: &str, scheme: At<'_>, base: Option<&HttpUrl>) -> Option<Credential> {
    let lower = |key| scheme.node.text_of(key).unwrap_or_default().to_lowercase();
    let bearer = Credential::Authorization(Some(AuthScheme::Bearer));
    match (&*lower("type"), &*lower("scheme"), &*lower("in")) {
        ("basic", ..) | ("http", "basic", _) => Some(Credential::Authorization(Some(AuthScheme::Basic))),
        ("http", "bearer", _) => Some(bearer),
        ("http", ..) => Some(Credential::Authorization(None)),
        ("apikey", _, "header") if lower("name") == "authorization" => {
            Some(Credential::Authorization(prefix(name, &lower("description"))))
        }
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
