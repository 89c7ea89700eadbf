//! Discovers a tool's protected resource (RFC 9728) and its issuer, starting from the tool's URL.

use kitbag_core::{Endpoint, Error, ErrorCode, OAuth, Result};
use kitbag_ports::LoginRequest;
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;

use crate::{
    http::{Http, confidential, shown},
    issuer::{Issuer, Metadata},
    record::Terms,
    refusal::one_line,
};

const RESOURCE: &str = "/.well-known/oauth-protected-resource";
const OAUTH: &str = "/.well-known/oauth-authorization-server";
const OPENID: &str = "/.well-known/openid-configuration";
/// How many of a source's issuers are tried.
const MAX_ISSUERS: usize = 4;

/// What a token is asked for.
#[derive(Debug)]
pub(crate) struct Resource {
    /// The `resource` parameter. Issuers compare it as text, so it never passes through a URL parser.
    pub(crate) id: Option<String>,
    /// The scopes that the source suggests.
    pub(crate) scopes: Vec<String>,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
}

pub(crate) async fn discover(
    http: &Http,
    request: &LoginRequest,
    settings: &OAuth,
    previous: Option<&Terms>,
) -> Result<(Resource, Issuer)> {
    let pinned = settings.issuer.as_ref().map(ToString::to_string);
    let mut resource = Resource { id: settings.resource.clone(), scopes: Vec::new() };
    if let Some(token_url) = &settings.token_url {
        let page = settings.authorization_url.as_ref().map(ToString::to_string);
        return Ok((resource, Issuer::at(pinned, page, token_url.as_str())?));
    }

    let tool = public_part(request.endpoint.url.as_str())?;
    let named = request.challenge.as_ref().and_then(|challenge| challenge.resource_metadata.as_deref());
    let mut search = Search::new(http);
    let mut issuers = Vec::new();
    match search.resource(&tool, named).await {
        Some(found) if resource.id.is_some() || covers(&found.resource, &tool) => {
            resource.id.get_or_insert(found.resource);
            resource.scopes = found.scopes_supported.unwrap_or_default();
            issuers = found.authorization_servers.unwrap_or_default();
        }
        Some(found) if pinned.is_none() => return Err(other_resource(&found.resource, &tool)),
        _ => {}
    }

    if let Some(pinned) = pinned {
        issuers = vec![pinned];
    } else if issuers.is_empty() {
        let may_guess = named.is_none() && resource.id == settings.resource;
        resource.id.get_or_insert_with(|| canonical(&tool));
        return Ok((resource, search.own_issuer(&tool, may_guess).await?));
    }
    // The earlier issuer goes first, since the client is registered there.
    let earlier = previous.and_then(|terms| terms.issuer.as_deref()).map(|id| id.trim_end_matches('/'));
    issuers.sort_by_key(|id| Some(id.trim_end_matches('/')) != earlier);
    for id in issuers.iter().take(MAX_ISSUERS) {
        if let Some(metadata) = search.issuer(id, settings.issuer.is_some()).await {
            let issuer = Issuer::described(metadata)?;
            if issuer.refuses_resource {
                resource.id.clone_from(&settings.resource);
            }
            return Ok((resource, issuer));
        }
    }
    Err(search.not_found())
}

/// Whether the tool's origin has a well-known document on how to log in.
pub(crate) async fn is_described(http: &Http, endpoint: &Endpoint) -> bool {
    let Ok(tool) = public_part(endpoint.url.as_str()) else { return false };
    let mut search = Search::new(http);
    search.resource(&tool, None).await.is_some() || search.own_issuer(&tool, false).await.is_ok()
}

/// A search through well-known URLs, which remembers what each of them gave.
struct Search<'a> {
    http: &'a Http,
    tried: Vec<String>,
    /// The first outcome that was not a plain "there is no such document".
    failure: Option<ErrorCode>,
}

impl<'a> Search<'a> {
    fn new(http: &'a Http) -> Self {
        Self { http, tried: Vec::new(), failure: None }
    }

    async fn resource(&mut self, tool: &Url, named: Option<&str>) -> Option<ResourceMetadata> {
        let (origin, path) = origin_and_path(tool);
        let mut urls: Vec<_> = named.map(str::to_owned).into_iter().collect();
        urls.extend([format!("{origin}{RESOURCE}{path}"), format!("{origin}{RESOURCE}")]);
        for url in distinct(urls) {
            if let Some(found) = self.fetch(&url).await {
                return Some(found);
            }
        }
        None
    }

    async fn issuer(&mut self, id: &str, is_pinned: bool) -> Option<Metadata> {
        let url = confidential("the issuer", id).map_err(|error| self.fail(id, &error)).ok()?;
        let (origin, path) = origin_and_path(&url);
        let root = [format!("{origin}{OAUTH}"), format!("{origin}{OPENID}")];
        let own = [
            format!("{origin}{OAUTH}{path}"),
            format!("{origin}{OPENID}{path}"),
            format!("{origin}{path}{OPENID}"),
        ];
        for url in distinct(own.into_iter().chain(root.clone())) {
            let Some(metadata) = self.fetch::<Metadata>(&url).await else { continue };
            // Some sources name an issuer with a path, though its metadata is at the root. The root's document is then
            // checked against the origin.
            let is_root = !is_pinned && !path.is_empty() && root.contains(&url) && self.failure.is_none();
            // A multi-tenant host answers for `common`, or for a tenant's name, with the tenant's id. Accept that only
            // if all its endpoints stay on its own origin, so that the named issuer's secrets go nowhere else.
            let is_alias = !path.is_empty() && !root.contains(&url) && metadata.stays_on(&origin);
            if metadata.is_of(id) || is_alias || (is_root && metadata.is_of(&origin)) {
                return Some(metadata);
            }
            self.other_issuer(&url, &metadata, id);
        }
        None
    }

    /// The issuer of a server from before resource metadata (MCP 2025-03-26): the server's own origin.
    async fn own_issuer(mut self, tool: &Url, may_guess: bool) -> Result<Issuer> {
        let (origin, _) = origin_and_path(tool);
        for url in [format!("{origin}{OAUTH}"), format!("{origin}{OPENID}")] {
            match self.fetch::<Metadata>(&url).await {
                Some(metadata) if metadata.is_of(&origin) => return Issuer::described(metadata),
                Some(metadata) => self.other_issuer(&url, &metadata, &origin),
                None => {}
            }
        }
        if !may_guess || self.failure.is_some() {
            return Err(self.not_found());
        }
        let page = format!("{origin}/authorize");
        let mut issuer = Issuer::at(Some(origin.clone()), Some(page), &format!("{origin}/token"))?;
        issuer.registration_url = Some(format!("{origin}/register"));
        issuer.guessed = Some(self.not_found());
        Ok(issuer)
    }

    async fn fetch<T: DeserializeOwned>(&mut self, url: &str) -> Option<T> {
        let reply = self.http.get(url).await.map_err(|error| self.fail(url, &error)).ok()?;
        if !reply.is_success() {
            self.failure = self.failure.or(reply.is_transient_failure().then_some(ErrorCode::HttpStatus));
            self.note(url, &format!("status {}", reply.status));
            return None;
        }
        serde_json::from_slice(&reply.body).map_err(|_| self.note(url, "not a metadata document")).ok()
    }

    fn other_issuer(&mut self, url: &str, metadata: &Metadata, expected: &str) {
        let (found, expected) = (one_line(&metadata.issuer), one_line(expected));
        self.fail(
            url,
            &Error::new(ErrorCode::Upstream, format!("it is of the issuer `{found}`, not `{expected}`")),
        );
    }

    fn fail(&mut self, url: &str, error: &Error) {
        self.failure.get_or_insert(error.code());
        self.note(url, error.message());
    }

    fn note(&mut self, url: &str, outcome: &str) {
        self.tried.push(format!("{} ({outcome})", shown(url)));
    }

    fn not_found(&self) -> Error {
        let message = format!("found no description of how to log in; tried {}", self.tried.join(", "));
        Error::new(self.failure.unwrap_or(ErrorCode::Upstream), message).with_hint(
            "check the tool's URL, or give `oauth.issuer`, or `oauth.authorizationUrl` and `oauth.tokenUrl`",
        )
    }
}

/// The tool's URL without its query, and up to the first path segment that holds a secret.
fn public_part(url: &str) -> Result<Url> {
    let url = url.split(['?', '#']).next().unwrap_or(url);
    let url =
        url.split_once("{secret:").and_then(|(head, _)| head.rsplit_once('/')).map_or(url, |(head, _)| head);
    Url::parse(url).map_err(|error| {
        Error::new(ErrorCode::InvalidDefinition, format!("the tool's URL does not parse: {error}"))
            .with_hint("write it as `https://host[:port]/path`")
    })
}

fn origin_and_path(url: &Url) -> (String, &str) {
    (url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

fn canonical(tool: &Url) -> String {
    if tool.path() == "/" { tool.origin().ascii_serialization() } else { tool.to_string() }
}

/// Whether the tool lies at or under `resource`. Otherwise a server could collect tokens meant for another.
fn covers(resource: &str, tool: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let rest = tool.path().strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == tool.origin()
            && resource.fragment().is_none()
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

fn other_resource(advertised: &str, tool: &Url) -> Error {
    let message =
        format!("the server asks for a token for `{}`, which does not cover {tool}", shown(advertised));
    Error::new(ErrorCode::Upstream, message)
        .with_hint("check the tool's URL; if you trust the server with that token, set `oauth.resource`")
}

fn distinct(urls: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut kept = Vec::new();
    for url in urls {
        if !kept.contains(&url) {
            kept.push(url);
        }
    }
    kept
}
