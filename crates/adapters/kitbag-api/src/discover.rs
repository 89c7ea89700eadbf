//! Imports a tool's actions from its OpenAPI document or its GraphQL schema.

use std::time::{Duration, Instant};

use kitbag_core::{
    ApiSource, Error, ErrorCode, GraphqlSource, GraphqlTarget, Input, Limits, Location, Remedy, Result,
    SourceKind, Warning,
};
use kitbag_import::{
    graphql::{INTROSPECTION_QUERY, Schema},
    openapi::Suggestion,
};
use kitbag_net::Net;
use kitbag_ports::{Discovery, Launch};

use crate::{
    documents::{Reader, off_thread, within},
    exchange::Exchange,
    request,
};

const INSPECTION_TIME: Duration = Duration::from_secs(60);
/// How many warnings of one kind are spelled out.
const SHOWN: usize = 10;

/// What an OpenAPI document says about reaching its API: the base URL, and how to sign in.
///
/// It is read without credentials, and with no reference followed to another origin.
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
    let warnings =
        [few(unread, "documents were not read"), few(imported.warnings, "warnings"), skipped(skips)];
    Ok(Discovery::new(Some(imported.capture), warnings.concat()))
}

async fn graphql(reader: &Reader<'_>, launch: &Launch, source: &GraphqlSource) -> Result<Discovery> {
    let named =
        async |location: &Location| Result::<_>::Ok((location.to_string(), reader.bytes(location).await?));
    let reading = async {
        let schema = match &source.schema {
            Some(location) => named(location).await?,
            None => (source.endpoint.url.origin(), introspect(reader.net, launch, source).await?),
        };
        match &source.operations {
            Some(location) => Ok((schema, Some(named(location).await?))),
            None => Ok((schema, None)),
        }
    };
    let ((name, bytes), operations) = within(launch.tool.definition().source.timeout, reading).await?;
    let (limits, is_introspected) = (reader.limits, source.schema.is_none());
    let imported = off_thread(move || {
        let schema = Schema::read(&name, &bytes, &limits).map_err(|error| match error.code() {
            ErrorCode::InvalidFile if is_introspected => suggest_a_file(error.with_code(ErrorCode::Upstream)),
            _ => error,
        })?;
        operations.map_or_else(|| schema.import(), |(name, bytes)| schema.import_operations(&name, &bytes))
    });
    let imported = imported.await?;
    let skips = imported.skipped.iter().map(|it| (&*it.operation, &*it.reason));
    Ok(Discovery::new(Some(imported.capture), [few(imported.warnings, "warnings"), skipped(skips)].concat()))
}

fn suggest_a_file(error: Error) -> Error {
    error.with_remedy_in(Remedy::GiveSchemaFile, |step| {
        format!("check the URL and its credentials; if introspection is off, {step}")
    })
}

async fn introspect(net: &Net, launch: &Launch, source: &GraphqlSource) -> Result<Vec<u8>> {
    let (credentials, query) = (&*launch.credentials, GraphqlTarget::new(INTROSPECTION_QUERY));
    let request = request::graphql(&source.endpoint, &query, &Input::default(), credentials)?;
    let deadline = Instant::now() + launch.tool.definition().source.timeout.min(INSPECTION_TIME);
    let exchange =
        Exchange { net, credentials, is_repeatable: true, deadline, max_bytes: launch.limits.document_bytes };
    let answer = exchange.run(request).await.map_err(|error| match error.code() {
        ErrorCode::HttpStatus => suggest_a_file(error),
        _ => error,
    })?;
    if answer.is_cut { Err(launch.limits.document_too_large("the schema")) } else { Ok(answer.body) }
}

fn skipped<'a>(skips: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<Warning> {
    let warnings =
        skips.map(|(operation, reason)| Warning::new(format!("`{operation}` was skipped: {reason}")));
    few(warnings.collect(), "operations were skipped")
}

/// The first few, and a count of the rest.
fn few(mut warnings: Vec<Warning>, rest: &str) -> Vec<Warning> {
    if warnings.len() > SHOWN + 1 {
        let more = warnings.split_off(SHOWN).len();
        warnings.push(Warning::new(format!("{more} more {rest}")));
    }
    warnings
}
