//! A `subscriptions/listen` of a modern server, opened again whenever the server ends it.

use std::{sync::Arc, time::Duration};

use kitbag_core::{Error, ErrorCode, JsonText, ObjectWriter, Result};
use kitbag_ports::ToolEvent;
use kitbag_wire::code;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, task::JoinSet};

use super::ask::Context;
use crate::{
    backoff::Backoff,
    exchange::{Exchange, Failure, Pending},
    link::Origin,
    router::Listener,
};

/// What a subscription asks for, or is granted.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Filter {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tools_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) prompts_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) resources_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) resource_subscriptions: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Acknowledgement {
    notifications: Filter,
}

/// Dropping it ends the subscription.
pub(super) struct Subscription {
    _task: JoinSet<()>,
}

/// What is needed to open a subscription, and to open it again.
pub(super) struct Listen {
    exchange: Arc<Exchange>,
    params: JsonText,
    acknowledgements: watch::Sender<Option<JsonText>>,
}

impl Listen {
    pub(super) fn new(exchange: &Arc<Exchange>, context: &Context, filter: &Filter) -> Self {
        let params =
            ObjectWriter::default().with("notifications", filter).with("_meta", &context.unattended());
        Self {
            exchange: Arc::clone(exchange),
            params: params.finish(),
            acknowledgements: watch::Sender::new(None),
        }
    }

    /// Subscribes to changes of the lists, without waiting for the server.
    pub(super) fn for_lists(self) -> Result<Subscription> {
        let pending = self.send(None)?;
        Ok(self.keep(pending, Some(ToolEvent::Changed)))
    }

    /// Subscribes to one resource. Returns `None` if the server's acknowledgement leaves the resource out.
    pub(super) async fn for_resource(self, origin: Origin<'_>) -> Result<Option<Subscription>> {
        let mut acknowledgements = self.acknowledgements.subscribe();
        let mut pending = self.send(Some(origin))?;
        tokio::select! {
            biased;
            _ = acknowledgements.changed() => {}
            outcome = pending.wait() => {
                outcome?;
                let ended = Error::new(ErrorCode::Upstream, "the server ended the subscription at once");
                return Err(ended.with_hint("try again"));
            }
        }
        let granted = (acknowledgements.borrow().as_ref())
            .and_then(|params| serde_json::from_str::<Acknowledgement>(params.as_str()).ok())
            .and_then(|it| it.notifications.resource_subscriptions);
        Ok(granted.is_some_and(|uris| !uris.is_empty()).then(|| self.keep(pending, None)))
    }

    fn send(&self, origin: Option<Origin<'_>>) -> Result<Pending> {
        let listener = Listener::Subscription(self.acknowledgements.clone());
        self.exchange.request("subscriptions/listen", listener, origin, |_| &self.params)
    }

    fn keep(self, pending: Pending, after_gap: Option<ToolEvent>) -> Subscription {
        let mut task = JoinSet::new();
        task.spawn(self.run(pending, after_gap));
        Subscription { _task: task }
    }

    /// Reopens the subscription whenever it ends. `after_gap` is reported at the next acknowledgement, since changes
    /// may have been missed.
    async fn run(self, mut pending: Pending, after_gap: Option<ToolEvent>) {
        let (mut backoff, mut had_gap) = (Backoff::new(), false);
        let mut acknowledgements = self.acknowledgements.subscribe();
        loop {
            let outcome = tokio::select! {
                biased;
                _ = acknowledgements.changed(), if had_gap => {
                    had_gap = false;
                    if let Some(event) = &after_gap {
                        self.exchange.router.report(event.clone());
                    }
                    continue;
                }
                outcome = pending.wait() => outcome,
            };
            if matches!(outcome, Err(Failure::Refused(it)) if matches!(it.code, code::METHOD_NOT_FOUND | code::INVALID_PARAMS))
            {
                return;
            }
            backoff.reset_if_stable();
            backoff.wait(Duration::ZERO).await;
            acknowledgements.mark_unchanged();
            had_gap = true;
            let Ok(next) = self.send(None) else { return };
            pending = next;
        }
    }
}
