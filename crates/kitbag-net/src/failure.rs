//! Turns a transport failure into an error whose code says whether the request may have been sent.

use std::{error::Error as StdError, io, iter::successors};

use kitbag_core::{Error, ErrorCode};
use url::Url;

pub(crate) const MAY_HAVE_RUN: &str = "it may have run: check its effect before you try again";
pub(crate) const USE_THE_TARGET: &str = "if you trust that address, use it as the URL";

/// The only part of a URL that an error may show, since the path and the query can hold secrets.
pub(crate) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub(crate) fn explain(error: reqwest::Error, url: &Url, is_proxied: bool) -> Error {
    let (error, origin) = (error.without_url(), origin(url));
    if let Some(refusal) = causes(&error).find_map(|cause| cause.downcast_ref::<Error>()) {
        return refusal.clone().context(format_args!("cannot reach {origin}"));
    }
    let mut cause = causes(&error).last().map(ToString::to_string).unwrap_or_default();
    if error.is_connect() || error.is_builder() {
        let tls = causes(&error).find_map(|cause| cause.downcast_ref::<rustls::Error>());
        let hint = match tls {
            // rustls has no variant for this case. It only wraps webpki's error, so match on the text.
            Some(rustls::Error::InvalidCertificate(_)) if cause.contains("UnsupportedCertVersion") => {
                cause = "its certificate is of X.509 version 1, which cannot be checked".to_owned();
                "have the certificate issued again as version 3, with a subjectAltName"
            }
            Some(rustls::Error::InvalidCertificate(_)) => {
                "if a private CA signed its certificate, set `KITBAG_CA_FILE` to that CA's PEM file"
            }
            Some(_) => "check that the server speaks HTTPS on this port",
            None if is_proxied => "check the proxy in `HTTPS_PROXY` or `HTTP_PROXY`, and `NO_PROXY`",
            None if error.is_dns() => "check the host's name and this machine's network",
            None => "check the URL, and that the server is running; nothing was sent",
        };
        let way = if is_proxied { " through the proxy" } else { "" };
        return Error::new(ErrorCode::NotSent, format!("cannot reach {origin}{way}: {cause}"))
            .with_hint(hint);
    }
    match error.is_timeout() {
        true => Error::new(ErrorCode::Timeout, format!("{origin} did not answer in time")),
        false => Error::new(ErrorCode::Uncertain, format!("the answer of {origin} was lost: {cause}")),
    }
    .with_hint(MAY_HAVE_RUN)
}

/// The error and its chain of causes. `io::Error` needs its own case, since its `source` skips the error that it wraps.
fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as &(dyn StdError + 'static)),
        None => error.source(),
    })
}
