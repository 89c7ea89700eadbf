//! One HTTP/1.1 exchange on a connection of its own, which a caller can drop to cancel.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{PATIENCE, calls::StoreFailed};

pub(crate) struct Exchange(TcpStream);

pub(crate) struct Response {
    pub(crate) session: Option<String>,
    pub(crate) messages: Vec<Value>,
}

impl Exchange {
    pub(crate) fn begin(address: &str, method: &str, headers: &[(&str, &str)], body: &str) -> Result<Self> {
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let request = format!(
            "{method} /mcp HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\ncontent-type: application/json\r\n\
             accept: application/json, text/event-stream\r\ncontent-length: {}\r\n{headers}\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        stream.write_all(request.as_bytes())?;
        Ok(Self(stream))
    }

    pub(crate) fn finish(self) -> Result<Response> {
        let (began, mut bytes) = (Instant::now(), Vec::new());
        // Read in pieces and check the time, since a stream of keep-alives would never hit the read timeout.
        let mut piece = vec![0; 64 << 10];
        while let count @ 1.. = (&self.0).read(&mut piece).context("no answer came")? {
            ensure!(began.elapsed() < PATIENCE, "no answer came");
            bytes.extend(&piece[..count]);
        }
        let text = String::from_utf8(bytes)?;
        let (head, body) = text.split_once("\r\n\r\n").context("the connection closed with no answer")?;
        let blames_store = head.starts_with("HTTP/1.1 503") && body.contains("store");
        ensure!(!blames_store, StoreFailed(body.to_owned()));
        ensure!(head.starts_with("HTTP/1.1 20"), "{head:.12}: {body:.300}");
        let header = |name: &str| head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let body = if header("transfer-encoding").is_some() { joined(body)? } else { body.to_owned() };
        let texts: Vec<&str> = match header("content-type") {
            Some("text/event-stream") => body.lines().filter_map(|line| line.strip_prefix("data:")).collect(),
            _ => vec![&body],
        };
        let messages = texts.into_iter().filter(|text| !text.trim().is_empty()).map(serde_json::from_str);
        Ok(Response {
            session: header("mcp-session-id").map(str::to_owned),
            messages: messages.collect::<Result<_, _>>()?,
        })
    }
}

fn joined(mut chunks: &str) -> Result<String> {
    let mut body = String::new();
    loop {
        let (length, rest) = chunks.split_once("\r\n").context("the body was cut short")?;
        let length = usize::from_str_radix(length, 16)?;
        if length == 0 {
            return Ok(body);
        }
        let (chunk, rest) = rest.split_at_checked(length).context("a chunk was cut short")?;
        body.push_str(chunk);
        chunks = rest.trim_start_matches("\r\n");
    }
}
