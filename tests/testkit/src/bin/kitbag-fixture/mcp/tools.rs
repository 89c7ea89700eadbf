//! `tools/call`: what each tool does.

use std::time::Duration;

use serde_json::json;

use super::server::Server;
use super::wire::{self, INVALID_PARAMS, Object, Reply};
use super::{CRASH, listing};

const SERVER_ERROR: i32 = -32000;

pub(super) fn call(server: &Server, params: &Object) -> Reply {
    let name = params.string("name").unwrap_or_default();
    if name == "change" {
        server.announce_change();
        return text(&name);
    }
    if server.options.tools.is_none() {
        return default_tool(&name, params)
            .unwrap_or_else(|| Reply::error(INVALID_PARAMS, format!("bad arguments for {name}")));
    }
    let listed = listing::tools(&server.options).unwrap_or_default();
    if listed.iter().any(|tool| Object::parse(tool).string("name").as_ref() == Some(&name)) {
        text(&name)
    } else {
        unknown(&name)
    }
}

/// `None` if a required argument is missing.
fn default_tool(name: &str, params: &Object) -> Option<Reply> {
    let arguments = params.object("arguments");
    Some(match name {
        "echo" => Reply::Members(content(arguments.raw("text")?)),
        "arguments" => {
            let raw = params.raw("arguments").unwrap_or("{}");
            Reply::Members(format!(r#"{},"structuredContent":{raw}"#, content(json!(raw))))
        }
        "raw" => Reply::Verbatim(arguments.string("result")?),
        "pid" => text(&std::process::id().to_string()),
        "env" => match std::env::var(arguments.string("name")?) {
            Ok(value) => text(&value),
            Err(_) => Reply::Members(format!(r#"{},"isError":true"#, content(json!("not set")))),
        },
        "die" => std::process::exit(CRASH),
        "hang" => Reply::Silence,
        "progress" => progress(&arguments, params.object("_meta").raw("progressToken")),
        "fail" => Reply::error(SERVER_ERROR, "the fixture failed on request"),
        "big" => Reply::Members(content(format!("\"{}\"", "x".repeat(arguments.count("bytes")?)))),
        _ => unknown(name),
    })
}

fn progress(arguments: &Object, token: Option<&str>) -> Reply {
    let steps = arguments.count("steps").unwrap_or(3);
    let interval = Duration::from_millis(arguments.count("intervalMs").unwrap_or(0) as u64);
    for step in 1..=steps {
        std::thread::sleep(interval);
        if let Some(token) = token {
            let params = format!(
                r#"{{"progressToken":{token},"progress":{step},"total":{steps},"message":"step {step}"}}"#
            );
            wire::notify("notifications/progress", &params);
        }
    }
    text("done")
}

fn unknown(name: &str) -> Reply {
    Reply::error(INVALID_PARAMS, format!("unknown tool {name}"))
}

fn text(text: &str) -> Reply {
    Reply::Members(content(json!(text)))
}

/// `literal` is a JSON string, quotes included.
fn content(literal: impl std::fmt::Display) -> String {
    format!(r#""content":[{{"type":"text","text":{literal}}}]"#)
}
