//! Headers, cookies and the signature.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use kitbag_core::{Error, ErrorCode, ParameterPlace, Result, Source, Style};
use kitbag_net::{HeaderValue, Request, header};
use kitbag_ports::{Call, ExposeSecret, Origin, TraceContext};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use sha2::Sha256;

use super::{
    Plan, refused, reserved,
    style::{encoded, inline, pairs},
};

/// The headers that frame or route a request, or that carry a credential.
const NEVER_FROM_INPUT: [&str; 11] = [
    "authorization",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

const NOT_IN_COOKIE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b',').add(b';').add(b'\\').add(b'%');

const NOT_IN_ORIGIN: &AsciiSet = &CONTROLS.add(b'%');

/// Adds the headers that belong to the call and not to its action. They replace any that the input has set.
pub(crate) fn with_call_headers(mut request: Request, call: &Call, source: &Source) -> Result<Request> {
    if let Some(key) = &call.key {
        request = request.with_header("idempotency-key", key.as_str())?;
    }
    if let Some(trace) = &call.trace {
        request.headers.remove(TraceContext::STATE);
        request = trace.headers().try_fold(request, |it, (name, value)| it.with_header(name, value))?;
    }
    if source.endpoint().is_some_and(|endpoint| endpoint.origin_headers) {
        let Origin { session, run, agent, .. } = &call.origin;
        for (name, value) in [("kitbag-session", session), ("kitbag-run", run), ("kitbag-agent", agent)] {
            request.headers.remove(name);
            if let Some(value) = value {
                request =
                    request.with_header(name, &utf8_percent_encode(value, NOT_IN_ORIGIN).to_string())?;
            }
        }
    }
    Ok(request)
}

impl Plan<'_> {
    pub(super) fn with_headers(&self, mut request: Request) -> Result<Request> {
        for (name, value) in &self.target.headers {
            if !self.is_secret_header(name) {
                request = request.with_header(name, value)?;
            }
        }
        for parameter in self.target.parameters.iter().filter(|it| it.place == ParameterPlace::Header) {
            let (name, input) = (&parameter.name, parameter.input());
            let Some(value) = self.given(input) else { continue };
            if self.is_secret_header(name)
                || request.headers.contains_key(name.as_str())
                || NEVER_FROM_INPUT.iter().any(|known| known.eq_ignore_ascii_case(name))
            {
                // An OpenAPI document may require a header that the definition already sets. Ignore the input, so that
                // the action can still be called.
                if self.is_imported {
                    continue;
                }
                return Err(reserved(input, &format!("the header `{name}`")));
            }
            let style = parameter.style.unwrap_or(Style::Simple);
            let text = inline(name, value, style, parameter.explode.unwrap_or(false), str::to_owned);
            if text.contains(|c: char| c.is_control() && c != '\t') {
                let message = format!("the input `{input}` holds a control character, and goes to a header");
                return Err(refused(message, "put it on one line"));
            }
            self.sent.note(input, name, &text);
            if name.eq_ignore_ascii_case("cookie") || (value.is_object() && parameter.explode == Some(true)) {
                self.sent.note_pairs(input, &text.replace(',', ";"));
            }
            request = request.with_header(name, &text)?;
        }
        let accept = HeaderValue::from_static("application/json, */*;q=0.8");
        request.headers.entry(header::ACCEPT).or_insert(accept);
        self.with_cookies(request)
    }

    fn is_secret_header(&self, name: &str) -> bool {
        let secret = self.endpoint.secret_headers.iter().map(|secret| secret.as_str());
        let login = self.credentials.access_token.as_ref().map(|_| "authorization");
        secret.chain(login).any(|known| known.eq_ignore_ascii_case(name))
    }

    fn with_cookies(&self, request: Request) -> Result<Request> {
        let mut cookies = Vec::new();
        for parameter in self.target.parameters.iter().filter(|it| it.place == ParameterPlace::Cookie) {
            let Some(value) = self.given(parameter.input()) else { continue };
            if self.is_secret_header("cookie") && request.headers.contains_key(header::COOKIE) {
                return Err(reserved(parameter.input(), "a part of the secret header `Cookie`"));
            }
            let escape = |text: &str| utf8_percent_encode(text, NOT_IN_COOKIE).to_string();
            let style = parameter.style.unwrap_or(Style::Form);
            for (name, value) in pairs(&parameter.name, value, style, parameter.explode, escape) {
                self.sent.note_encoded(parameter.input(), &name, &value);
                cookies.push(format!("{}={value}", encoded(&name)));
            }
        }
        if cookies.is_empty() {
            return Ok(request);
        }
        if let Some(fixed) = request.headers.get(header::COOKIE) {
            cookies.insert(0, String::from_utf8_lossy(fixed.as_bytes()).into_owned());
        }
        request.with_header("cookie", &cookies.join("; "))
    }

    pub(super) fn signed(&self, request: Request) -> Result<Request> {
        let Some(signature) = &self.target.sign else { return Ok(request) };
        let key = self.credentials.get(&signature.secret)?.expose_secret();
        let mut mac = Hmac::<Sha256>::new_from_slice(key.as_bytes())
            .map_err(|error| Error::new(ErrorCode::NotSent, format!("the body cannot be signed: {error}")))?;
        mac.update(request.body.as_deref().unwrap_or_default());
        let digest = mac.finalize().into_bytes();
        let digits = match signature.base64 {
            true => BASE64_STANDARD.encode(digest),
            false => base16ct::lower::encode_string(&digest),
        };
        request.with_secret_header(&signature.header, &format!("{}{digits}", signature.prefix))
    }
}
