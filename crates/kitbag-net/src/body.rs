//! A response body, decompressed as it is read, so that the reader's size limit also bounds the work and the memory.

use std::{io, pin::Pin};

use async_compression::tokio::bufread::{BrotliDecoder, DeflateDecoder, GzipDecoder, ZlibDecoder};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use http::{HeaderMap, HeaderValue, Method, header};
use kitbag_core::{Error, ErrorCode, Result};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead};
use tokio_util::io::{ReaderStream, StreamReader};
use url::Url;

use crate::{
    Request,
    failure::{explain, origin},
};

const CHUNK_BYTES: usize = 64 << 10;
/// Other words in `Content-Encoding`, such as `identity` or a misplaced `utf-8`, leave the body as it is.
const CODINGS: [&str; 7] = ["gzip", "x-gzip", "deflate", "br", "zstd", "compress", "x-compress"];

type Decoder = Pin<Box<dyn AsyncRead + Send + Sync>>;

pub(crate) enum Body {
    Plain(reqwest::Response),
    Decoded(Pin<Box<dyn Stream<Item = io::Result<Bytes>> + Send + Sync>>),
}

/// Adds `Accept-Encoding`, except where compression would change a HEAD's length, the offsets of a range, or when
/// events arrive.
pub(crate) fn ask_for_compression(request: &mut Request) {
    let accept = request.headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let takes_events = accept.is_some_and(|accept| accept.contains("text/event-stream"));
    if request.method != Method::HEAD && !request.headers.contains_key(header::RANGE) && !takes_events {
        request
            .headers
            .entry(header::ACCEPT_ENCODING)
            .or_insert(HeaderValue::from_static("gzip, deflate, br"));
    }
}

impl Body {
    pub(crate) fn new(response: reqwest::Response, headers: &HeaderMap) -> Self {
        let values = headers.get_all(header::CONTENT_ENCODING).iter().filter_map(|it| it.to_str().ok());
        let words = values.flat_map(|value| value.split(',')).map(|word| word.trim().to_ascii_lowercase());
        let coding = words.filter(|word| CODINGS.contains(&word.as_str())).collect::<Vec<_>>().join(", ");
        if coding.is_empty() {
            return Self::Plain(response);
        }
        let chunks = stream::try_unfold(response, async |mut response| {
            let chunk = response.chunk().await.map_err(io::Error::other)?;
            io::Result::Ok(chunk.map(|chunk| (chunk, response)))
        });
        let decoder = stream::once(decoder(coding, Box::pin(StreamReader::new(chunks))));
        Self::Decoded(Box::pin(
            decoder.map_ok(|it| ReaderStream::with_capacity(it, CHUNK_BYTES)).try_flatten(),
        ))
    }

    /// The body's length, if that is known before it is read.
    pub(crate) fn length(&self) -> Option<u64> {
        match self {
            Self::Plain(response) => response.content_length(),
            Self::Decoded(_) => None,
        }
    }

    pub(crate) async fn chunk(&mut self, url: &Url) -> Result<Option<Bytes>> {
        match self {
            Self::Plain(response) => response.chunk().await.map_err(|error| explain(error, url, false)),
            Self::Decoded(chunks) => {
                // A few bytes can decompress to a great many, so yield to keep other calls from waiting on this one.
                tokio::task::yield_now().await;
                chunks.try_next().await.map_err(|error| match error.downcast::<reqwest::Error>() {
                    Ok(error) => explain(error, url, false),
                    Err(error) => undecodable(&error, url),
                })
            }
        }
    }
}

async fn decoder(
    coding: String,
    mut coded: impl AsyncBufRead + Unpin + Send + Sync + 'static,
) -> io::Result<Decoder> {
    // A response to a HEAD, a 204 or a 304 can name a coding and have no body.
    let Some(&first) = coded.fill_buf().await?.first() else { return Ok(Box::pin(coded)) };
    Ok(match coding.as_str() {
        "gzip" | "x-gzip" => {
            let mut gzip = GzipDecoder::new(coded);
            gzip.multiple_members(true);
            Box::pin(gzip)
        }
        // Servers send `deflate` both with and without the zlib header (RFC 9110, 8.4.1.2).
        "deflate" if first & 0x0f == 8 => Box::pin(ZlibDecoder::new(coded)),
        "deflate" => Box::pin(DeflateDecoder::new(coded)),
        // The large-window variant is no part of HTTP, and would have the decoder allocate up to 1 GiB.
        "br" if first != 0x11 => Box::pin(BrotliDecoder::new(coded)),
        _ => return Err(io::Error::other(format!("Kitbag does not read this `Content-Encoding: {coding}`"))),
    })
}

fn undecodable(error: &io::Error, url: &Url) -> Error {
    Error::new(ErrorCode::Upstream, format!("the answer of {} cannot be decompressed: {error}", origin(url)))
        .with_hint("it may have run, so check its effect; the header `Accept-Encoding: identity` asks for plain answers")
}
