//! A server on loopback, and a client that opens a connection for each request.

use std::net::SocketAddr;

use axum::{
    body::{Body, BodyDataStream},
    http::{HeaderMap, Request},
};
use futures_util::StreamExt;
use hyper_util::rt::TokioIo;
use kitbag_server::{HttpLimits, HttpServer};
use kitbag_wire::meta;
use serde_json::{Value, json};
use tokio::{net::TcpStream, sync::oneshot, task::JoinHandle};

use crate::{peer::hello, world::World};

pub(super) struct Site {
    pub(super) address: SocketAddr,
    pub(super) stop: Option<oneshot::Sender<()>>,
    pub(super) serving: JoinHandle<()>,
}

pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    body: BodyDataStream,
    unread: String,
}

pub(super) fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

impl Site {
    pub(super) async fn of(world: &World, limits: HttpLimits) -> Self {
        let server = HttpServer::without_auth(world.live().await, ([127, 0, 0, 1], 0).into()).await.unwrap();
        let (address, (stop, stopped)) = (server.address(), oneshot::channel());
        let serving =
            tokio::spawn(server.with_limits(limits).serve(async { stopped.await.unwrap_or_default() }));
        Self { address, stop: Some(stop), serving }
    }

    /// A later header replaces an earlier one.
    pub(super) async fn send(&self, method: &str, headers: &[(&'static str, &str)], body: &Value) -> Reply {
        let socket = TokioIo::new(TcpStream::connect(self.address).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await.unwrap();
        tokio::spawn(connection);
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut request = Request::builder().method(method).uri("/mcp").body(body).unwrap();
        let usual = [
            ("host", "localhost"),
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
        ];
        for (name, value) in usual.iter().chain(headers) {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        let (head, body) = sender.send_request(request).await.unwrap().into_parts();
        let body = Body::new(body).into_data_stream();
        Reply { status: head.status.as_u16(), headers: head.headers, body, unread: String::new() }
    }

    pub(super) async fn modern(
        &self,
        method: &str,
        mut params: Value,
        headers: &[(&'static str, &str)],
    ) -> Reply {
        params["_meta"][meta::PROTOCOL_VERSION] = json!("2026-07-28");
        params["_meta"][meta::CLIENT_CAPABILITIES] = json!({});
        let name = params["name"].as_str().unwrap_or_default().to_owned();
        let own = [("mcp-protocol-version", "2026-07-28"), ("mcp-method", method), ("mcp-name", &name)];
        self.send("POST", &[&own, headers].concat(), &request(method, params)).await
    }

    pub(super) async fn handshake(&self) -> Reply {
        let mut hello = hello("2025-11-25");
        hello["capabilities"] = json!({ "elicitation": {} });
        self.send("POST", &[], &request("initialize", hello)).await
    }

    pub(super) async fn session(&self) -> String {
        self.handshake().await.headers["mcp-session-id"].to_str().unwrap().to_owned()
    }

    pub(super) async fn legacy(&self, method: &str, session: &str, body: &Value) -> Reply {
        self.send(method, &[("mcp-session-id", session)], body).await
    }
}

impl Reply {
    /// The next message, of a plain body or of a stream.
    pub(super) async fn next(&mut self) -> Option<Value> {
        loop {
            match self.unread.split_once('\n') {
                Some((line, rest)) => {
                    let message = serde_json::from_str(line.trim_start_matches("data: ")).ok();
                    self.unread = rest.to_owned();
                    if message.is_some() {
                        return message;
                    }
                }
                None => self.unread += std::str::from_utf8(&self.body.next().await?.unwrap()).unwrap(),
            }
        }
    }

    pub(super) async fn error(mut self) -> (u16, i64) {
        (self.status, self.next().await.unwrap()["error"]["code"].as_i64().unwrap())
    }
}
