//! The flags that connect an HTTP API or a GraphQL endpoint.

use kitbag::{
    ApiSource, ErrorCode, GraphqlSource, HttpMethod, HttpUrl, Limits, Location, Pattern, Result, Source,
    import::openapi::Suggestion,
    net::{Net, NetConfig, parse_url},
};

use super::{Args, progress, sign_in};
use crate::{
    failure::{parsed, usage},
    output,
};

const FOR_MCP: [&str; 4] = ["url", "command", "env", "cwd"];
// clap waives `requires` when the required flag conflicts with one that is given.
const NOT_OPENAPI: [&str; 3] = ["url", "command", "graphql"];
const NOT_GRAPHQL: [&str; 3] = ["url", "command", "openapi"];

#[derive(clap::Args)]
#[command(next_help_heading = "HTTP APIs and GraphQL")]
pub(super) struct ApiFlags {
    /// Import an HTTP API from its OpenAPI or Swagger document
    #[arg(long, value_name = "FILE|URL", conflicts_with_all = FOR_MCP)]
    openapi: Option<String>,
    /// Send calls to this URL, instead of the server that the document names
    #[arg(long, value_name = "URL", requires = "openapi")]
    #[arg(conflicts_with_all = NOT_OPENAPI)]
    base_url: Option<String>,
    /// Allow operations whose own server is on this origin to call it, with the tool's secrets
    #[arg(long, value_name = "URL", value_parser = parsed::<HttpUrl>, requires = "openapi")]
    #[arg(conflicts_with_all = NOT_OPENAPI)]
    other_origin: Vec<HttpUrl>,
    /// Authenticate with this security scheme from the document
    #[arg(long, value_name = "NAME", requires = "openapi")]
    #[arg(conflicts_with_all = NOT_OPENAPI, conflicts_with_all = ["secret-header", "secret-query"])]
    auth: Option<String>,
    /// Import only the operations with a tag that matches this pattern
    #[arg(long, value_name = "PATTERN", value_parser = parsed::<Pattern>, requires = "openapi")]
    #[arg(conflicts_with_all = NOT_OPENAPI)]
    tag: Vec<Pattern>,
    /// Import only the operations whose path matches this pattern
    #[arg(long, value_name = "PATTERN", value_parser = parsed::<Pattern>, requires = "openapi")]
    #[arg(conflicts_with_all = NOT_OPENAPI)]
    path: Vec<Pattern>,
    /// Import only the operations with this HTTP method
    #[arg(long, value_name = "METHOD", value_parser = method, requires = "openapi")]
    #[arg(conflicts_with_all = NOT_OPENAPI)]
    method: Vec<HttpMethod>,
    /// Treat a response that does not match its schema as an error
    #[arg(long, requires = "openapi")]
    #[arg(conflicts_with_all = NOT_OPENAPI)]
    check_output: bool,
    /// Follow the document's references to other hosts
    #[arg(long, requires = "openapi")]
    #[arg(conflicts_with_all = NOT_OPENAPI)]
    remote_refs: bool,
    /// Import a GraphQL endpoint
    #[arg(long, value_name = "URL", conflicts_with = "openapi", conflicts_with_all = FOR_MCP)]
    graphql: Option<String>,
    /// Read the GraphQL schema from this file, instead of introspecting the endpoint
    #[arg(long, value_name = "FILE", requires = "graphql", conflicts_with_all = NOT_GRAPHQL)]
    schema: Option<String>,
    /// Create an action for each GraphQL operation in this file, instead of one for each field
    #[arg(long, value_name = "FILE", requires = "graphql", conflicts_with_all = NOT_GRAPHQL)]
    operations: Option<String>,
}

fn method(name: &str) -> Result<HttpMethod, String> {
    HttpMethod::named(name).ok_or_else(|| {
        format!("use one of {}", HttpMethod::ALL.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(", "))
    })
}

/// A source that was built from the flags and the API's document.
pub(super) struct ImportedSource {
    pub(super) source: Source,
    /// The document offers an OAuth login, which is not used because no client id was given.
    pub(super) offers_login: bool,
}

impl ApiFlags {
    pub(super) fn is_given(&self) -> bool {
        self.openapi.is_some() || self.graphql.is_some()
    }

    /// The source that these flags describe, if they describe one.
    pub(super) async fn source(&self, args: &Args, limits: &Limits) -> Result<Option<ImportedSource>> {
        if let Some(location) = &self.openapi {
            return self.api(location.parse()?, args, limits).await.map(Some);
        }
        let Some(url) = &self.graphql else { return Ok(None) };
        let mut source = GraphqlSource::new(args.endpoint(url.parse()?)?);
        source.schema = self.schema.as_deref().map(str::parse).transpose()?;
        source.operations = self.operations.as_deref().map(str::parse).transpose()?;
        Ok(Some(ImportedSource { source: source.into(), offers_login: false }))
    }

    async fn api(&self, location: Location, args: &Args, limits: &Limits) -> Result<ImportedSource> {
        let given: Option<HttpUrl> = self.base_url.as_deref().map(str::parse).transpose()?;
        let signs_in = !args.secrets.in_order.is_empty() || args.oauth.settings().is_some();
        let net = Net::new(NetConfig::from_env()?);
        let suggestion = match progress::during(
            "reading the document",
            kitbag::api::inspect(&location, &net, limits),
        )
        .await
        {
            Err(error) if is_locked(&error) && given.is_some() && (signs_in || !args.header.is_empty()) => {
                None
            }
            Err(error) if error.code() == ErrorCode::Unauthorized => {
                let hint = "save it to a file; or, if it is on the API's own host, give `--base-url` and `--secret-header`";
                return Err(error.with_hint(hint));
            }
            suggestion => Some(suggestion?),
        };
        if let (Some(url), Some(Suggestion { base_path, .. })) = (&given, &suggestion)
            && !parse_url(url.as_str())?.path().trim_end_matches('/').ends_with(base_path.as_str())
        {
            output::warning(format_args!(
                "the document's paths are under `{base_path}`, and `--base-url`, which is used as given, does not end in that"
            ));
        }
        let suggestion = suggestion.unwrap_or_default();
        let url = given.or_else(|| suggestion.base_url.clone()).ok_or_else(|| {
            let hint = format!("add `--base-url https://HOST{}`", suggestion.base_path);
            usage("the document does not say where the API is", hint)
        })?;
        progress::announce(&suggestion);

        let mut endpoint = args.endpoint(url)?;
        let ways = &suggestion.sign_ins;
        let has_login = ways.iter().any(|way| way.oauth.is_some() && way.operations > 0);
        let offers_login = has_login && !signs_in && self.auth.is_none() && !endpoint.has_own_authorization();
        let chosen = sign_in::adopt(&mut endpoint, ways, self.auth.as_deref(), signs_in)?;
        if let Some(way) = chosen
            && self.auth.is_none()
        {
            sign_in::note_alternatives(way, ways);
        }
        let mut source = ApiSource::new(endpoint);
        source.other_origins.clone_from(&self.other_origin);
        source.openapi = Some(location);
        let import = &mut source.import;
        (import.tags, import.paths, import.methods) =
            (self.tag.clone(), self.path.clone(), self.method.clone());
        (import.check_output, import.remote_refs) = (self.check_output, self.remote_refs);
        Ok(ImportedSource { source: source.into(), offers_login })
    }
}

/// Whether fetching the document may succeed with the tool's credentials. Some hosts answer 403 or 404 without them.
fn is_locked(error: &kitbag::Error) -> bool {
    matches!(error.code(), ErrorCode::Unauthorized | ErrorCode::HttpStatus)
}
