//! The resources that results have linked to. A client may read those that were linked for it.

use std::collections::{HashMap, VecDeque};

use kitbag_core::{JsonText, ToolId};
use kitbag_ports::ClientId;
use parking_lot::Mutex;
use serde::Deserialize;

/// The most links that are remembered for one client. The oldest are forgotten first.
const MAX_LINKS: usize = 10_000;
const MAX_URI_BYTES: usize = 4 << 10;

#[derive(Default)]
pub(crate) struct Links(Mutex<HashMap<ClientId, Linked>>);

#[derive(Default)]
struct Linked {
    tools: HashMap<String, ToolId>,
    order: VecDeque<String>,
}

impl Links {
    pub(crate) fn tool_of(&self, client: ClientId, uri: &str) -> Option<ToolId> {
        self.0.lock().get(&client)?.tools.get(uri).cloned()
    }

    /// Notes the resources that an answer of `tool` has linked for `client`.
    pub(crate) fn remember(&self, client: ClientId, tool: &ToolId, answer: &JsonText) {
        if memchr::memmem::find(answer.as_str().as_bytes(), br#""uri""#).is_none() {
            return;
        }
        let Answer { content, contents, messages } =
            serde_json::from_str(answer.as_str()).unwrap_or_default();
        let blocks =
            content.into_iter().chain(contents).chain(messages.into_iter().map(|message| message.content));
        let uris = blocks
            .filter_map(|block| block.uri.or_else(|| block.resource?.uri))
            .filter(|uri| uri.len() <= MAX_URI_BYTES);
        let mut links = self.0.lock();
        let linked = links.entry(client).or_default();
        for uri in uris {
            if linked.tools.insert(uri.clone(), tool.clone()).is_none() {
                linked.order.push_back(uri);
            }
            if linked.order.len() > MAX_LINKS
                && let Some(oldest) = linked.order.pop_front()
            {
                linked.tools.remove(&oldest);
            }
        }
    }

    pub(crate) fn forget(&self, client: ClientId) {
        self.0.lock().remove(&client);
    }
}

/// The places where a result of a call, a prompt or a read names a resource.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    content: Vec<Block>,
    contents: Vec<Block>,
    messages: Vec<Message>,
}

#[derive(Deserialize)]
struct Message {
    content: Block,
}

#[derive(Deserialize)]
struct Block {
    uri: Option<String>,
    resource: Option<Box<Block>>,
}
