//! Reads the documents that describe a tool, from files and from the network.

use std::{collections::HashSet, fs::File, io::Read, time::Duration};

use kitbag_core::{Endpoint, Error, ErrorCode, HttpUrl, Limits, Location, Remedy, Result, Warning};
use kitbag_import::openapi::OpenApi;
use kitbag_net::{Method, Net, Request, parse_url};
use kitbag_ports::Credentials;

use crate::request::authorized;

/// Reads documents within the limits in force.
pub(crate) struct Reader<'a> {
    pub(crate) net: &'a Net,
    pub(crate) limits: Limits,
    /// The tool's endpoint and credentials. The credentials are sent only to the endpoint's origin.
    pub(crate) tool: Option<(&'a Endpoint, &'a Credentials)>,
}

impl Reader<'_> {
    pub(crate) async fn bytes(&self, location: &Location) -> Result<Vec<u8>> {
        match location {
            Location::File(path) => {
                let (path, limits) = (path.clone(), self.limits);
                off_thread(move || read_file(&path, &limits)).await
            }
            Location::Url(url) => self.fetch(url).await.map_err(|error| match error.code() {
                ErrorCode::TooLarge => self.limits.document_too_large("the document"),
                ErrorCode::Uncertain => error.with_hint("try again").context("cannot fetch the document"),
                _ => error.context("cannot fetch the document"),
            }),
        }
    }

    async fn fetch(&self, url: &HttpUrl) -> Result<Vec<u8>> {
        let limit = self.limits.document_bytes;
        if let Some((endpoint, credentials)) = self.tool.filter(|(own, _)| own.url.origin() == url.origin()) {
            let mut endpoint = endpoint.clone();
            endpoint.url = url.clone();
            return self.net.get(authorized(Method::GET, &endpoint, credentials)?, limit).await;
        }
        self.net.get(Request::get(parse_url(url.as_str())?), limit).await
    }

    /// Reads an OpenAPI document and the documents that it refers to. Each one that was not read gets a warning.
    pub(crate) async fn openapi(
        &self,
        main: &Location,
        remote_refs: bool,
    ) -> Result<(OpenApi, Vec<Warning>)> {
        let (bytes, name, limits) = (self.bytes(main).await?, main.as_str().to_owned(), self.limits);
        let mut api = off_thread(move || OpenApi::read(&name, &bytes, &limits)).await?;
        let (mut tried, mut warnings) = (HashSet::new(), Vec::new());
        loop {
            let mut wanted = api.missing();
            wanted.retain(|location| tried.insert(location.as_str().to_owned()));
            if wanted.is_empty() {
                return Ok((api, warnings));
            }
            for location in wanted {
                if !remote_refs && !is_same_source(main, &location) {
                    let advice = Remedy::AllowRemoteRefs;
                    warnings.push(Warning::new(format!("{location} was not fetched; {advice}")));
                    continue;
                }
                let outcome = match self.bytes(&location).await {
                    Err(error) => Err(error),
                    Ok(bytes) => {
                        let location = location.clone();
                        let (outcome, extended) =
                            off_thread(move || Ok((api.supply(&location, &bytes), api))).await?;
                        api = extended;
                        outcome
                    }
                };
                match outcome {
                    Err(error) if error.code() == ErrorCode::LimitExceeded => return Err(error),
                    Err(error) => warnings.push(Warning::new(format!("{location} was left out: {error}"))),
                    Ok(()) => {}
                }
            }
        }
    }
}

fn is_same_source(main: &Location, other: &Location) -> bool {
    match (main, other) {
        (Location::File(_), Location::File(_)) => true,
        (Location::Url(main), Location::Url(other)) => main.origin() == other.origin(),
        _ => false,
    }
}

fn read_file(path: &str, limits: &Limits) -> Result<Vec<u8>> {
    let unreadable =
        |cause: String, hint| Error::new(ErrorCode::InvalidFile, format!("{path} {cause}")).with_hint(hint);
    let failed = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::NotFound => unreadable("does not exist".to_owned(), "check the path"),
        _ => unreadable(format!("cannot be read: {error}"), "check its permissions"),
    };
    // A pipe could block for ever, and would have nothing left for a refresh.
    if !std::fs::metadata(path).map_err(failed)?.is_file() {
        return Err(unreadable(
            "is not a regular file".to_owned(),
            "save the document to a file, and name that",
        ));
    }
    let (mut bytes, most) = (Vec::new(), (limits.document_bytes as u64).saturating_add(1));
    File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)).map_err(failed)?;
    if bytes.len() > limits.document_bytes {
        return Err(limits.document_too_large(path));
    }
    Ok(bytes)
}

/// Runs work that would hold up other calls: reading a file, or parsing a large document.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| {
        Err(Error::new(ErrorCode::Io, format!("the import broke off: {error}"))
            .with_hint("report this, with the document"))
    })
}

pub(crate) async fn within<T>(time: Duration, reading: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(time, reading).await.unwrap_or_else(|_| {
        let message = format!("the tool's description was not read within {} ms", time.as_millis());
        Err(Error::new(ErrorCode::Timeout, message)
            .with_hint("save it to a file, or raise the source's `timeoutMs`"))
    })
}
