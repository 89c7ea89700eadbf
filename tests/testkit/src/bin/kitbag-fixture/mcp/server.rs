//! Routes requests, by the rules of each era.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::json;

use super::options::{Era, Options};
use super::wire::{self, INVALID_PARAMS, METHOD_NOT_FOUND, Object, Reply};
use super::{listing, tools};

const MODERN: &str = "2026-07-28";
/// Newest first.
const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const UNSUPPORTED_PROTOCOL_VERSION: i32 = -32022;

const IDENTITY: &str = r#"{"name":"kitbag-fixture","version":"1.0.0"}"#;
const CAPABILITIES: &str = r#""capabilities":{"tools":{"listChanged":true}}"#;
pub(super) const UNCACHED: &str = r#""ttlMs":0,"cacheScope":"private""#;

pub(super) struct Server {
    pub(super) options: Options,
    initialized: AtomicBool,
    /// The request ids of the open `subscriptions/listen` that want tool changes.
    listeners: Mutex<Vec<String>>,
}

impl Server {
    pub(super) fn new(options: Options) -> Self {
        Self { options, initialized: AtomicBool::new(false), listeners: Mutex::default() }
    }

    pub(super) fn receive(self: &Arc<Self>, message: &Object) {
        let Some(method) = message.string("method") else { return };
        let params = message.object("params");
        let Some(id) = message.raw("id").map(str::to_owned) else {
            // A cancelled call still answers: a late reply is a fault that clients must survive.
            if method == "notifications/cancelled" {
                self.listeners().retain(|id| Some(id.as_str()) != params.raw("requestId"));
            }
            return;
        };
        let by_era = match self.options.era {
            Era::Modern => self.modern(&id, &method, &params),
            Era::Legacy | Era::SilentLegacy => self.legacy(&method, &params),
        };
        match (by_era, method.as_str()) {
            (Some(reply), _) => self.reply(&id, reply),
            (None, "tools/list") => self.reply(&id, listing::page(&self.options, &params)),
            (None, "tools/call") => {
                let server = Arc::clone(self);
                std::thread::spawn(move || server.reply(&id, tools::call(&server, &params)));
            }
            (None, _) => self.reply(&id, Reply::error(METHOD_NOT_FOUND, "method not found")),
        }
    }

    pub(super) fn announce_change(&self) {
        const METHOD: &str = "notifications/tools/list_changed";
        if self.options.era != Era::Modern {
            return wire::notify(METHOD, "{}");
        }
        for id in self.listeners().iter() {
            wire::notify(METHOD, &format!("{{{}}}", subscription(id)));
        }
    }

    /// The reply, if the legacy lifecycle decides it.
    fn legacy(&self, method: &str, params: &Object) -> Option<Reply> {
        match method {
            "server/discover" if self.options.era == Era::SilentLegacy => Some(Reply::Silence),
            "initialize" => {
                self.initialized.store(true, Ordering::Relaxed);
                let wanted = params.string("protocolVersion");
                let version = wanted.as_deref().filter(|it| LEGACY.contains(it)).unwrap_or(LEGACY[0]);
                Some(Reply::Members(format!(
                    r#""protocolVersion":"{version}",{CAPABILITIES},"serverInfo":{IDENTITY}"#
                )))
            }
            "ping" => Some(Reply::Members(String::new())),
            "tools/list" | "tools/call" if !self.initialized.load(Ordering::Relaxed) => {
                Some(Reply::error(INVALID_PARAMS, "initialize must come first"))
            }
            _ => None,
        }
    }

    /// The reply, if the modern lifecycle decides it.
    fn modern(&self, id: &str, method: &str, params: &Object) -> Option<Reply> {
        if method == "initialize" {
            return Some(unsupported(params.string("protocolVersion")));
        }
        match params.object("_meta").string("io.modelcontextprotocol/protocolVersion") {
            None => return Some(Reply::error(INVALID_PARAMS, "_meta lacks the protocol version")),
            Some(version) if version != MODERN => return Some(unsupported(Some(version))),
            Some(_) => {}
        }
        match method {
            "server/discover" => {
                let meta = format!(r#""_meta":{{"io.modelcontextprotocol/serverInfo":{IDENTITY}}}"#);
                Some(Reply::Members(format!(
                    r#""supportedVersions":["{MODERN}"],{CAPABILITIES},{UNCACHED},{meta}"#
                )))
            }
            "subscriptions/listen" => {
                let mut accepted = json!({});
                if params.object("notifications").raw("toolsListChanged") == Some("true") {
                    accepted = json!({ "toolsListChanged": true });
                    self.listeners().push(id.to_owned());
                }
                let params = format!(r#"{{{},"notifications":{accepted}}}"#, subscription(id));
                wire::notify("notifications/subscriptions/acknowledged", &params);
                Some(Reply::Silence)
            }
            _ => None,
        }
    }

    fn reply(&self, id: &str, reply: Reply) {
        let outcome = match reply {
            Reply::Members(members) if self.options.era == Era::Modern => {
                format!(r#""result":{{"resultType":"complete",{members}}}"#)
            }
            Reply::Members(members) => format!(r#""result":{{{members}}}"#),
            Reply::Verbatim(result) => format!(r#""result":{result}"#),
            Reply::Error(error) => format!(r#""error":{error}"#),
            Reply::Silence => return,
        };
        let noise = if self.options.banner { wire::BANNER } else { b"" };
        wire::send(noise, &format!(r#""id":{id},{outcome}"#));
    }

    fn listeners(&self) -> MutexGuard<'_, Vec<String>> {
        self.listeners.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn subscription(id: &str) -> String {
    format!(r#""_meta":{{"io.modelcontextprotocol/subscriptionId":{id}}}"#)
}

fn unsupported(requested: Option<String>) -> Reply {
    Reply::Error(json!({
        "code": UNSUPPORTED_PROTOCOL_VERSION,
        "message": "unsupported protocol version",
        "data": { "requested": requested, "supported": [MODERN] },
    }))
}
