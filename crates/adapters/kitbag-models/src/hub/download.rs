//! The requests to a hub.

use std::{path::Path, time::Duration};

use kitbag_core::{Error, ErrorCode, Remedy, Result};
use kitbag_net::{Method, Request, Response, StatusCode};
use kitbag_ports::ExposeSecret;
use sha2::{Digest, Sha256};

use super::{
    Downloaded, Hub, Progress,
    cache::{self, Commit, PartialFile},
};
use crate::local::CONFIG;

const REDIRECTS: usize = 5;
/// How long the hub may send nothing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// Several times the largest BERT.
const MAX_FILE_BYTES: u64 = 4 << 30;

fn pull_again(step: &Remedy) -> String {
    format!("{step} again; the files that are whole are kept")
}

/// The final response to a request, with the commit and digest that the hub stated before any redirect.
struct Answer {
    response: Response,
    commit: Option<Commit>,
    sha256: Option<String>,
}

impl Hub {
    pub(super) async fn newest_commit(&self, name: &str) -> Result<Commit> {
        self.ask(Method::HEAD, name, "main", CONFIG).await?.commit.ok_or_else(|| {
            Error::new(ErrorCode::Upstream, format!("{} names no commit of `{name}`", self.origin()))
                .with_hint("check that HF_ENDPOINT is a Hugging Face hub, or a mirror of one")
        })
    }

    pub(super) async fn download(
        &self,
        name: &str,
        commit: &Commit,
        file: &'static str,
        path: &Path,
        progress: Progress<'_>,
    ) -> Result<()> {
        let Answer { mut response, sha256, .. } = self.ask(Method::GET, name, commit.as_str(), file).await?;
        let total = response.header("content-length").and_then(|length| length.parse().ok());
        let (mut partial, mut hasher, mut bytes) = (PartialFile::create(path)?, Sha256::new(), 0);
        let broke_off = |error: Error| {
            error
                .context(format!("the download of {file} broke off"))
                .with_remedy_in(Remedy::PullModel, pull_again)
        };
        while let Some(chunk) = self.with_idle_timeout(response.chunk()).await.map_err(broke_off)? {
            bytes += chunk.len() as u64;
            if bytes.max(total.unwrap_or(0)) > MAX_FILE_BYTES {
                return Err(Error::new(
                    ErrorCode::TooLarge,
                    format!("{file} of `{name}` is larger than 4 GiB"),
                )
                .with_hint("choose a smaller model"));
            }
            hasher.update(&chunk);
            partial.write(&chunk)?;
            progress(Downloaded { file, bytes, total });
        }
        let digest = base16ct::lower::encode_string(&hasher.finalize());
        if sha256.is_some_and(|stated| !stated.eq_ignore_ascii_case(&digest))
            || !cache::is_whole(&partial.path, file)
        {
            return Err(Error::new(ErrorCode::Upstream, format!("{file} of `{name}` arrived damaged"))
                .with_remedy_in(Remedy::PullModel, pull_again));
        }
        partial.keep()
    }

    /// Requests a file. It follows redirects itself, since large files are on another origin, which must not get the
    /// token.
    async fn ask(&self, method: Method, name: &str, revision: &str, file: &str) -> Result<Answer> {
        let mut url = self.endpoint.clone();
        url.set_path(&format!("{}/{name}/resolve/{revision}/{file}", url.path().trim_end_matches('/')));
        let (mut commit, mut sha256, mut is_hub, mut left) = (None, None, true, REDIRECTS);
        loop {
            let mut request = Request::new(method.clone(), url.clone());
            is_hub &= url.origin() == self.endpoint.origin();
            if let Some(token) = self.token.as_ref().filter(|_| is_hub) {
                request = request
                    .with_secret_header("Authorization", &format!("Bearer {}", token.expose_secret()))?;
            }
            let response = self.with_idle_timeout(self.net.send(request)).await?;
            commit = commit.or_else(|| Commit::parse(response.header("x-repo-commit")?));
            // Another origin's `ETag` need not be the file's digest.
            let is_file = is_hub && response.status().is_success();
            let tag =
                response.header("x-linked-etag").or_else(|| response.header("etag").filter(|_| is_file));
            let tag = tag.map(|tag| tag.trim_matches('"')).filter(|tag| cache::is_hex(tag, 64));
            sha256 = sha256.or(tag.map(str::to_owned));
            match response.redirect().filter(|to| left > 0 && ["https", url.scheme()].contains(&to.scheme()))
            {
                Some(target) => (url, left) = (target, left - 1),
                None if response.status().is_success() => return Ok(Answer { response, commit, sha256 }),
                None => return Err(self.refusal(response.refuse_redirect()?.status(), name, file)),
            }
        }
    }

    /// The body is not quoted, since it could repeat the token.
    fn refusal(&self, status: StatusCode, name: &str, file: &str) -> Error {
        let (code, hint) = match status.as_u16() {
            401 | 403 => {
                (ErrorCode::Unauthorized, "check the name; a private or gated model needs a valid HF_TOKEN")
            }
            404 => (ErrorCode::UnknownModel, "check the name, and that the model has this file"),
            _ => (ErrorCode::HttpStatus, "try again later"),
        };
        Error::new(
            code,
            format!("{} does not give {file} of `{name}` (HTTP {})", self.origin(), status.as_u16()),
        )
        .with_hint(hint)
    }

    async fn with_idle_timeout<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout(IDLE_TIMEOUT, step).await.unwrap_or_else(|_| {
            let message = format!("{} sent nothing for {} s", self.origin(), IDLE_TIMEOUT.as_secs());
            Err(Error::new(ErrorCode::Timeout, message).with_remedy_in(Remedy::PullModel, pull_again))
        })
    }

    fn origin(&self) -> String {
        self.endpoint.origin().ascii_serialization()
    }
}
