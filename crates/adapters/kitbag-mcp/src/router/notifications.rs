//! Handles a server's notifications.

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, JsonText};
use kitbag_ports::{Caller, LoggerExt, Progress, ToolEvent, ToolLog, fields};
use kitbag_wire::meta;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Audience, Listener, Reply, Router, own_id};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProgressParams<'a> {
    #[serde(borrow)]
    progress_token: &'a RawValue,
    progress: f64,
    total: Option<f64>,
    message: Option<String>,
}

#[derive(Deserialize)]
struct Updated {
    uri: String,
}

impl Router {
    pub(super) fn notification(&self, method: &str, params: Option<&RawValue>, owner: Option<u64>) {
        match (method.strip_prefix("notifications/").unwrap_or_default(), params.map(JsonText::from)) {
            ("progress", Some(params)) => self.progress(&params),
            ("message", Some(params)) => self.log(&params, owner),
            ("cancelled", Some(params)) => self.cancelled(&params),
            ("subscriptions/acknowledged", Some(params)) => self.acknowledged(params, owner),
            ("resources/updated", Some(params)) => {
                if let Ok(Updated { uri }) = serde_json::from_str(params.as_str()) {
                    self.report(ToolEvent::ResourceUpdated(uri));
                }
            }
            ("tools/list_changed" | "prompts/list_changed" | "resources/list_changed", _) => {
                self.report(ToolEvent::Changed);
            }
            _ => {}
        }
    }

    /// Reports an event, unless the connection has ended.
    pub(crate) fn report(&self, event: ToolEvent) {
        if self.ended().is_none() {
            self.events.report(event);
        }
    }

    fn progress(&self, params: &JsonText) {
        let Ok(params) = serde_json::from_str::<ProgressParams<'_>>(params.as_str()) else { return };
        let caller = own_id(params.progress_token)
            .and_then(|id| Some(Arc::clone(self.lock().waiters.get(&id)?.listener.caller()?.0)));
        if let Some(caller) = caller {
            caller.progress(Progress::new(params.progress, params.total, params.message));
        }
    }

    fn log(&self, params: &JsonText, owner: Option<u64>) {
        let Ok(line) = serde_json::from_str::<ToolLog>(params.as_str()) else { return };
        let wants =
            |caller: &Arc<dyn Caller>| caller.abilities().log_level.is_some_and(|it| it <= line.level);
        let caller = match self.audience(owner) {
            Audience::Calls(calls) => calls.into_iter().map(|(_, caller)| caller).rfind(wants),
            Audience::Unknown => self.standing.clone().filter(wants),
        };
        match caller {
            Some(caller) => caller.log(line),
            None => self.logger.debug("an MCP server logged", fields![data = self.quote(line.data.as_str())]),
        }
    }

    /// With `notifications/cancelled`, a legacy server withdraws a question, and a modern server ends a subscription.
    fn cancelled(&self, params: &JsonText) {
        let Some(&id) = params.members().get("requestId") else { return };
        let mut state = self.lock();
        state.questions.remove(&id.into());
        let waiter = own_id(id).and_then(|id| state.waiters.get(&id));
        let is_subscription = waiter.is_some_and(|it| matches!(it.listener, Listener::Subscription(_)));
        drop(state);
        if is_subscription {
            let ended = Error::new(ErrorCode::Upstream, "the server ended the subscription");
            self.settle(id, || Reply::Unusable(ended.with_hint("subscribe again")));
        }
    }

    fn acknowledged(&self, params: JsonText, owner: Option<u64>) {
        let id = owner.or_else(|| {
            let meta = JsonText::from(*params.members().get("_meta")?);
            own_id(meta.members().get(meta::SUBSCRIPTION_ID)?)
        });
        let state = self.lock();
        if let Some(waiter) = id.and_then(|id| state.waiters.get(&id))
            && let Listener::Subscription(acknowledgements) = &waiter.listener
        {
            acknowledgements.send_replace(Some(params));
        }
    }
}
