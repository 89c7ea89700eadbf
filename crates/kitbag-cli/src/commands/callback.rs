//! Listens on loopback for the browser's redirect after an OAuth login (RFC 8252).

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use kitbag::{Error, ErrorCode, Result};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

const MAX_REQUEST_BYTES: u64 = 64 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Callback {
    redirect_uri: String,
    /// `None` if the registered redirect URI is not on loopback. The user then has to paste the URL.
    listener: Option<TcpListener>,
    /// Browsers open connections ahead of time and leave them idle, so each connection is read in its own task.
    reading: JoinSet<Option<(String, Browser)>>,
}

/// A browser that waits for its page.
pub(super) struct Browser(TcpStream);

impl Callback {
    /// Listens at the address that the client is registered with. If that names no port, any free one will do.
    pub(super) async fn listen(registered: Option<&str>) -> Result<Self> {
        let registered = registered.unwrap_or("http://127.0.0.1/callback");
        let Some((host, address, rest)) = loopback(registered) else {
            return Ok(Self { redirect_uri: registered.to_owned(), listener: None, reading: JoinSet::new() });
        };
        let failed = |error| {
            Error::new(
                ErrorCode::Io,
                format!("the address for the browser to come back to cannot be opened: {error}"),
            )
            .with_hint("end whatever uses the port of `redirectUri`, and try again")
        };
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let redirect_uri = format!("http://{host}:{}{rest}", listener.local_addr().map_err(failed)?.port());
        Ok(Self { redirect_uri, listener: Some(listener), reading: JoinSet::new() })
    }

    pub(super) fn redirect_uri(&self) -> &str {
        &self.redirect_uri
    }

    /// Waits for the next request that has a query, and returns its URL.
    pub(super) async fn next(&mut self) -> (String, Browser) {
        let Some(listener) = &self.listener else { return std::future::pending().await };
        let origin = self.redirect_uri.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => drop(self.reading.spawn(async { tokio::time::timeout(REQUEST_TIMEOUT, read(stream)).await.ok()? })),
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                },
                Some(read) = self.reading.join_next() => if let Ok(Some((target, browser))) = read {
                    return (format!("{origin}{target}"), browser);
                },
            }
        }
    }
}

/// Splits a loopback URL into its host as written, the address to listen at, and the text after the port.
fn loopback(uri: &str) -> Option<(&str, SocketAddr, &str)> {
    let uri = uri.strip_prefix("http://")?;
    let (authority, rest) = uri.split_at(uri.find(['/', '?']).unwrap_or(uri.len()));
    let with_port = authority.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = with_port.unwrap_or((authority, 0));
    let ip: IpAddr = host.replace("localhost", "127.0.0.1").trim_matches(['[', ']']).parse().ok()?;
    ip.is_loopback().then_some((host, SocketAddr::new(ip, port), rest))
}

async fn read(mut stream: TcpStream) -> Option<(String, Browser)> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let first = lines.next_line().await.ok()??;
    // Closing with the headers unread would reset the connection before the page is shown.
    while !lines.next_line().await.ok()??.is_empty() {}
    match first.strip_prefix("GET ").and_then(|rest| rest.split(' ').next()) {
        Some(target) if target.starts_with('/') && target.contains('?') => {
            Some((target.to_owned(), Browser(stream)))
        }
        _ => {
            Browser(stream).send("404 Not Found", "There is nothing here.").await;
            None
        }
    }
}

impl Browser {
    pub(super) async fn answer(self, is_logged_in: bool) {
        match is_logged_in {
            true => self.send("200 OK", "You are logged in. You can close this page.").await,
            false => self.send("400 Bad Request", "The login did not work. The terminal says why.").await,
        }
    }

    async fn send(mut self, status: &str, text: &'static str) {
        let page = format!(
            "<!doctype html><meta charset=utf-8><meta name=color-scheme content=\"light dark\"><title>Kitbag</title>\
             <p style=\"font:1.2rem system-ui;margin:20vh 2rem;text-align:center\">{text}</p>"
        );
        let head = "Content-Type: text/html\r\nCache-Control: no-store\r\nReferrer-Policy: no-referrer\r\nConnection: close";
        let response = format!("HTTP/1.1 {status}\r\n{head}\r\nContent-Length: {}\r\n\r\n{page}", page.len());
        let _ = self.0.write_all(response.as_bytes()).await;
    }
}
