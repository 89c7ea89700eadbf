//! Imports a tool's actions from its OpenAPI document or its GraphQL schema.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use kitbag_core::{
    ApiSource, Capture, Error, ErrorCode, GraphqlSource, GraphqlTarget, Input, Limits, Location, Remedy,
    Result, SourceKind, Target, ToolDefinition, Warning,
};
use kitbag_import::{
    graphql::{BASIC_INTROSPECTION_QUERY, INTROSPECTION_QUERY, Schema},
    openapi::Suggestion,
};
use kitbag_net::{Net, parse_url};
use kitbag_ports::{Discovery, Launch};

use crate::{
    documents::{Reader, off_thread, within},
    exchange::Exchange,
    request,
};

const INSPECTION_TIME: Duration = Duration::from_secs(60);
/// How many warnings of one kind are spelled out.
const SHOWN_WARNINGS: usize = 10;

/// What an OpenAPI document says about reaching its API: the base URL, and how to sign in.
///
/// The document is read without credentials, and no reference to another origin is followed.
pub async fn inspect(location: &Location, net: &Net, limits: &Limits) -> Result<Suggestion> {
    let reader = Reader { net, limits: *limits, tool: None };
    let (api, _) = within(INSPECTION_TIME, reader.openapi(location, false)).await?;
    off_thread(move || Ok(api.suggestion())).await
}

pub(crate) async fn discover(net: &Net, launch: &Launch) -> Result<Discovery> {
    let definition = launch.tool.definition();
    let tool = definition.source.endpoint().map(|endpoint| (endpoint, &*launch.credentials));
    let reader = Reader { net, limits: launch.limits, tool };
    match &definition.source.kind {
        SourceKind::Api(source @ ApiSource { openapi: Some(location), .. }) => {
            openapi(&reader, launch, source, location).await
        }
        SourceKind::Graphql(source) if definition.is_discovered() => graphql(&reader, launch, source).await,
        _ => Ok(Discovery::default()),
    }
}

async fn openapi(
    reader: &Reader<'_>,
    launch: &Launch,
    source: &ApiSource,
    location: &Location,
) -> Result<Discovery> {
    let reading = reader.openapi(location, source.import.remote_refs);
    let (api, unread) = within(launch.tool.definition().source.timeout, reading).await?;
    let (options, secrets) = (source.import.clone(), launch.tool.secret_slots().to_vec());
    let imported = off_thread(move || api.import(&options, &secrets)).await;
    let imported = imported.map_err(|error| match unread.first() {
        Some(likely_cause) if error.code() == ErrorCode::InvalidFile => {
            error.with_hint(likely_cause.to_string())
        }
        _ => error,
    })?;
    let skips = imported.skipped.iter().map(|it| (&*it.operation, &*it.reason));
    let held = held_elsewhere(launch.tool.definition(), source, &imported.capture)?;
    let warnings = [
        first_few(unread, "documents were not read"),
        first_few(imported.warnings, "warnings"),
        skipped(skips),
        held,
    ];
    Ok(Discovery::new(Some(imported.capture), warnings.concat()))
}

/// A warning for each origin that serves some of the actions, and that the tool does not name.
fn held_elsewhere(tool: &ToolDefinition, source: &ApiSource, capture: &Capture) -> Result<Vec<Warning>> {
    let base = parse_url(&source.endpoint.url.origin())?;
    let mut held = BTreeMap::<String, Vec<&str>>::new();
    for action in &capture.actions {
        if let Some(Target::Http(target)) = &action.target
            && !target.servers.is_empty()
            && let Err(refusal) = request::server::choose(tool, &base, &target.servers)
            && let Some(Remedy::AllowOrigin { origin, .. }) = refusal.remedy()
        {
            held.entry(origin.clone()).or_default().push(action.name.as_str());
        }
    }
    let warnings = held.into_iter().map(|(origin, names)| {
        let which = match names.len() {
            1 => format!("`{}` is", names[0]),
            count => format!("`{}` and {} more are", names[0], count - 1),
        };
        let remedy = Remedy::AllowOrigin { tool: tool.id.clone(), origin: origin.clone() };
        Warning::new(format!("{which} served at {origin}, and held; {remedy}"))
    });
    Ok(first_few(warnings.collect(), "origins serve actions that are held"))
}

async fn graphql(reader: &Reader<'_>, launch: &Launch, source: &GraphqlSource) -> Result<Discovery> {
    let named =
        async |location: &Location| Result::<_>::Ok((location.to_string(), reader.bytes(location).await?));
    let reading = async {
        let schema = match &source.schema {
            Some(location) => {
                let ((name, bytes), limits) = (named(location).await?, reader.limits);
                off_thread(move || Schema::read(&name, &bytes, &limits)).await?
            }
            None => match introspect(reader.net, launch, source, INTROSPECTION_QUERY).await {
                // A server that does not support deprecated inputs rejects the whole query, so try a simpler one.
                Err(error) if matches!(error.code(), ErrorCode::HttpStatus | ErrorCode::Upstream) => {
                    introspect(reader.net, launch, source, BASIC_INTROSPECTION_QUERY).await?
                }
                schema => schema?,
            },
        };
        match &source.operations {
            Some(location) => Ok((schema, Some(named(location).await?))),
            None => Ok((schema, None)),
        }
    };
    let (schema, operations) = within(launch.tool.definition().source.timeout, reading).await?;
    let imported = off_thread(move || {
        operations.map_or_else(|| schema.import(), |(name, bytes)| schema.import_operations(&name, &bytes))
    });
    let imported = imported.await?;
    let skips = imported.skipped.iter().map(|it| (&*it.operation, &*it.reason));
    Ok(Discovery::new(
        Some(imported.capture),
        [first_few(imported.warnings, "warnings"), skipped(skips)].concat(),
    ))
}

fn suggest_a_file(error: Error) -> Error {
    error.with_remedy_in(Remedy::GiveSchemaFile, |step| {
        format!("check the URL and its credentials; if introspection is off, {step}")
    })
}

async fn introspect(net: &Net, launch: &Launch, source: &GraphqlSource, query: &str) -> Result<Schema> {
    let (credentials, query) = (&*launch.credentials, GraphqlTarget::new(query));
    let request = request::graphql(&source.endpoint, &query, &Input::default(), credentials)?;
    let deadline = Instant::now() + launch.tool.definition().source.timeout.min(INSPECTION_TIME);
    let exchange =
        Exchange { net, credentials, is_repeatable: true, deadline, max_bytes: launch.limits.document_bytes };
    let answer = exchange.run(request).await.map_err(|error| match error.code() {
        ErrorCode::HttpStatus => suggest_a_file(error),
        _ => error,
    })?;
    if answer.is_cut {
        return Err(launch.limits.document_too_large("the schema"));
    }
    let (name, bytes, limits) = (source.endpoint.url.origin(), answer.body, launch.limits);
    off_thread(move || Schema::read(&name, &bytes, &limits)).await.map_err(|error| match error.code() {
        ErrorCode::InvalidFile => suggest_a_file(error.with_code(ErrorCode::Upstream)),
        _ => error,
    })
}

fn skipped<'a>(skips: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<Warning> {
    let warnings =
        skips.map(|(operation, reason)| Warning::new(format!("`{operation}` was skipped: {reason}")));
    first_few(warnings.collect(), "operations were skipped")
}

/// Keeps the first few warnings, and replaces the others with their count.
fn first_few(mut warnings: Vec<Warning>, rest: &str) -> Vec<Warning> {
    if warnings.len() > SHOWN_WARNINGS + 1 {
        let more = warnings.split_off(SHOWN_WARNINGS).len();
        warnings.push(Warning::new(format!("{more} more {rest}")));
    }
    warnings
}
