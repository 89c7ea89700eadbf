//! Sends a request, retries it where that is safe, and turns a failing status into an error.

use std::time::{Duration, Instant};

use kitbag_core::{Error, ErrorCode, Result, Tool};
use kitbag_net::{Net, Request, Response, StatusCode, Url};
use kitbag_ports::{Call, Credentials, ExposeSecret};

use crate::{
    answer::Answer,
    excerpt::without_partial_secret,
    graphql_answer::Mutation,
    pinned_redirects::PinnedRedirects,
    shown_headers::{ShownHeaders, http_target},
};

/// The pause before each further attempt, unless the server names one.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(600), Duration::from_millis(1800)];
const QUOTED_CHARACTERS: usize = 2000;

/// The settings for sending one request.
pub(crate) struct Exchange<'a> {
    pub(crate) net: &'a Net,
    pub(crate) credentials: &'a Credentials,
    /// Whether the request changes nothing, so that it may be sent again.
    pub(crate) is_repeatable: bool,
    pub(crate) deadline: Instant,
    pub(crate) max_bytes: usize,
}

/// The further settings for a request that belongs to a call.
#[derive(Default)]
struct CallTerms<'a> {
    pins: Option<PinnedRedirects<'a>>,
    /// `None` for a GraphQL action.
    headers: Option<ShownHeaders<'a>>,
    mutation: Option<Mutation<'a>>,
}

/// A failed attempt.
struct FailedAttempt {
    error: Error,
    is_transient: bool,
    retry_after: Option<Duration>,
}

impl From<Error> for FailedAttempt {
    fn from(error: Error) -> Self {
        Self { is_transient: error.code() == ErrorCode::Uncertain, error, retry_after: None }
    }
}

impl Exchange<'_> {
    /// Sends a request that belongs to no call. A status other than 2xx is an error.
    pub(crate) async fn run(&self, request: Request) -> Result<Answer> {
        self.run_on(request, &CallTerms::default()).await
    }

    /// Sends a call's request. Redirects are checked against its pins, and the answer keeps the headers that its action
    /// shows.
    pub(crate) async fn run_call(&self, request: Request, call: &Call, tool: &Tool) -> Result<Answer> {
        let http = http_target(&call.action);
        let pins = PinnedRedirects::of(&request.url, call, http);
        let request =
            pins.iter().flat_map(PinnedRedirects::query_names).fold(request, Request::with_kept_query);
        let headers = http.map(|http| ShownHeaders::new(tool, http));
        let mutation = Mutation::of(tool.definition(), &call.action);
        self.run_on(request, &CallTerms { pins, headers, mutation }).await
    }

    async fn run_on(&self, request: Request, terms: &CallTerms<'_>) -> Result<Answer> {
        // An action's own path can hold any of the tool's secrets.
        let secrets = self.credentials.secrets.values().map(ExposeSecret::expose_secret);
        let request = secrets.fold(request, Request::with_secret);
        let request = if self.is_repeatable { request.repeatable() } else { request };
        let mut pauses = PAUSES.into_iter();
        loop {
            let FailedAttempt { error, is_transient, retry_after } =
                match self.attempt(request.clone(), terms).await {
                    Ok(answer) => return Ok(answer),
                    Err(failed) => failed,
                };
            let left = self.deadline.saturating_duration_since(Instant::now());
            match pauses.next().map(|usual| retry_after.unwrap_or(usual)) {
                Some(pause) if self.is_repeatable && is_transient && pause < left => {
                    tokio::time::sleep(pause).await
                }
                _ if self.is_repeatable && error.code() == ErrorCode::Uncertain => {
                    return Err(error.with_hint("it changes nothing, so it is safe to try again later"));
                }
                _ => return Err(error),
            }
        }
    }

    async fn attempt(&self, request: Request, terms: &CallTerms<'_>) -> Result<Answer, FailedAttempt> {
        let admit = |url: &Url| terms.pins.as_ref().map_or(Ok(()), |pins| pins.admit(url));
        let response = self.net.follow_if(request, admit).await?;
        let status = response.status();
        // After a 303 the request has run, even if its result cannot be fetched.
        let is_accepted = status == StatusCode::SEE_OTHER && response.referral().is_some();
        if status.is_success()
            || (terms.headers.is_some() && (is_accepted || status == StatusCode::NOT_MODIFIED))
        {
            let notes = terms.headers.as_ref().map(|headers| headers.notes(&response)).unwrap_or_default();
            return Ok(Answer::read(response, self.max_bytes).await?.with_notes(notes));
        }
        let response = response.refuse_redirect()?;
        let retry_after = response.retry_after();
        let error =
            response.unauthorized().unwrap_or_else(|| self.status_error(&response, retry_after, terms));
        let quoted_bytes = QUOTED_CHARACTERS * char::MAX.len_utf8();
        let most = if terms.mutation.is_some() { self.max_bytes.max(quoted_bytes) } else { quoted_bytes };
        let answer = match (Answer::read(response, most).await.ok(), &terms.mutation) {
            // A GraphQL server may fail the status over one forbidden field, though the mutation ran. Treat that as an
            // answer: after a 401 error the call would be sent again.
            (Some(answer), Some(mutation)) if mutation.has_run(&answer) => return Ok(answer),
            (answer, _) => answer,
        };
        let error = match answer.and_then(|answer| self.quote(&answer)) {
            Some(quote) => Error::new(error.code(), format!("{}: {quote}", error.message()))
                .with_hint_of(&error)
                .with_challenge(error.challenge().cloned()),
            None => error,
        };
        let error = error.with_http_status(status.as_u16());
        Err(FailedAttempt { error, is_transient: matches!(status.as_u16(), 429 | 502..=504), retry_after })
    }

    fn status_error(
        &self,
        response: &Response,
        retry_after: Option<Duration>,
        terms: &CallTerms<'_>,
    ) -> Error {
        let (origin, status) = (response.url().origin().ascii_serialization(), response.status());
        let mut message = format!("{origin} answered with HTTP {status}");
        let declared = terms.headers.as_ref().map(|it| it.declared(response.headers())).unwrap_or_default();
        if !declared.is_empty() {
            message = format!("{message} ({})", declared.join("; "));
        }
        let error = Error::new(ErrorCode::HttpStatus, message);
        if matches!(status.as_u16(), 403 | 404) && response.has_left_origin() {
            return error.with_hint(
                "the tool's server redirected there, and no credential goes to another origin; if the API has \
                 moved, change the tool's URL",
            );
        }
        error.with_hint(self.advice(status, retry_after))
    }

    fn advice(&self, status: StatusCode, retry_after: Option<Duration>) -> String {
        let when = retry_after.map(|wait| format!("in {} s", wait.as_millis().div_ceil(1000)));
        match (status.as_u16(), when) {
            (500.., when) if !self.is_repeatable => {
                format!(
                    "it may have run: check its effect before you try again {}",
                    when.as_deref().unwrap_or("later")
                )
            }
            (_, Some(when)) => format!("the server asks you to try again {when}"),
            (408 | 429 | 500.., None) => "try again later".to_owned(),
            (403, None) => "check that the tool's credentials allow this".to_owned(),
            (404 | 410, None) => "check the ids in the input, and the tool's URL".to_owned(),
            _ => "correct the input as the answer says".to_owned(),
        }
    }

    /// The start of the body, if there is one and it is text.
    fn quote(&self, answer: &Answer) -> Option<String> {
        let text = answer.text();
        let text = Some(text.trim()).filter(|text| !text.is_empty() && !text.contains('\0'))?;
        let end = text.char_indices().nth(QUOTED_CHARACTERS).map(|(at, _)| at);
        Some(match end.or(answer.is_cut.then_some(text.len())) {
            Some(end) => format!("{}…", without_partial_secret(&text[..end], self.credentials)),
            None => text.to_owned(),
        })
    }
}
