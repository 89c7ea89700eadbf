//! Tells a client of changed lists and updated resources.

use std::{collections::HashSet, sync::Arc};

use futures_util::{
    StreamExt,
    future::join_all,
    stream::{select_all, unfold},
};
use kitbag_core::{Era, JsonText, ObjectWriter};
use kitbag_ports::{Abilities, Caller, Channel, ClientId, Question, ToolLog, async_trait};
use kitbag_wire::{Id, RpcError, code, encode, meta};
use serde::{Deserialize, Serialize};

use super::{Outlet, Session, listing::List, offerings::failure};
use crate::task::Task;

/// The most resources that one legacy session, or one `subscriptions/listen`, can follow.
const MAX_SUBSCRIPTIONS: usize = 1024;
const UPDATED: &str = "notifications/resources/updated";

/// Tells a legacy client of each change to a list, until `outlet` is closed.
pub(crate) fn announce_changes(
    session: &Session,
    outlet: Arc<dyn Outlet>,
) -> impl Future<Output = ()> + use<> {
    let mut changes = session.changes();
    async move {
        loop {
            for method in changes.next(&List::ALL, Era::Legacy).await {
                if !outlet.deliver(encode::notification(method, empty())) {
                    return;
                }
            }
        }
    }
}

/// Answers a legacy `resources/subscribe`.
pub(super) async fn subscribe(session: &Session, who: &Arc<str>, uri: String) -> Result<JsonText, RpcError> {
    let link = Arc::clone(session.link());
    let subscription = session.live().subscribe(&uri, Subscriber::of(session, who, Some(link.clone()))).await;
    let mut subscription = subscription.map_err(|error| failure(&error, Some(&uri), Era::Legacy))?;
    let mut subscriptions = session.subscriptions.lock();
    if subscriptions.len() >= MAX_SUBSCRIPTIONS && !subscriptions.contains_key(&uri) {
        return Err(too_many());
    }
    let relay = Task::spawn(async move {
        while let Some(uri) = subscription.next().await {
            link.notify(encode::notification(UPDATED, ObjectWriter::default().with("uri", &uri).finish()));
        }
    });
    subscriptions.insert(uri, relay);
    Ok(empty())
}

/// Answers a legacy `resources/unsubscribe`.
pub(super) fn unsubscribe(session: &Session, uri: &str) -> JsonText {
    session.subscriptions.lock().remove(uri);
    empty()
}

/// The notifications that a modern client asks for. The acknowledgement returns the part that was accepted.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Filter {
    #[serde(skip_serializing_if = "Option::is_none")]
    tools_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resources_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompts_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_subscriptions: Option<Vec<String>>,
}

impl Filter {
    fn wants(&self, list: List) -> bool {
        let wanted = match list {
            List::Tools => self.tools_list_changed,
            List::Resources | List::Templates => self.resources_list_changed,
            List::Prompts => self.prompts_list_changed,
        };
        wanted == Some(true)
    }
}

/// The [`Caller`] of a resource subscription. Only a legacy client has a `link`, by which it can be reached outside a request.
struct Subscriber {
    client: ClientId,
    who: Arc<str>,
    link: Option<Arc<dyn Caller>>,
}

impl Subscriber {
    fn of(session: &Session, who: &Arc<str>, link: Option<Arc<dyn Caller>>) -> Arc<Self> {
        Arc::new(Self { client: session.client(), who: session.audit_name(who), link })
    }
}

#[async_trait]
impl Caller for Subscriber {
    fn client(&self) -> ClientId {
        self.client
    }

    fn who(&self) -> Arc<str> {
        Arc::clone(&self.who)
    }

    fn channel(&self) -> Channel {
        Channel::Mcp
    }

    fn abilities(&self) -> Abilities {
        self.link.as_ref().map(|link| link.abilities()).unwrap_or_default()
    }

    fn standing(&self) -> Option<Arc<dyn Caller>> {
        self.link.as_ref()?.standing()
    }

    fn log(&self, line: ToolLog) {
        if let Some(link) = &self.link {
            link.log(line);
        }
    }

    async fn ask(&self, question: Question) -> kitbag_core::Result<JsonText> {
        self.link.as_ref().ok_or_else(|| question.unanswerable())?.ask(question).await
    }
}

/// Serves `subscriptions/listen`, whose answer comes only when the session ends. A resource that cannot be subscribed to is
/// left out of the acknowledgement.
pub(super) async fn listen(
    session: &Session,
    who: &Arc<str>,
    id: &Id,
    mut filter: Filter,
    outlet: &dyn Outlet,
) -> Result<JsonText, RpcError> {
    let mut changes = session.changes();
    let mut subscriptions = Vec::new();
    if let Some(uris) = &mut filter.resource_subscriptions {
        if uris.len() > MAX_SUBSCRIPTIONS {
            return Err(too_many());
        }
        let mut seen = HashSet::new();
        uris.retain(|uri| seen.insert(uri.clone()));
        let caller: Arc<dyn Caller> = Subscriber::of(session, who, None);
        let made = join_all(uris.iter().map(|uri| session.live().subscribe(uri, Arc::clone(&caller)))).await;
        let accepted = std::mem::take(uris).into_iter().zip(made);
        (*uris, subscriptions) = accepted.filter_map(|(uri, made)| Some((uri, made.ok()?))).unzip();
    }
    let mut updates = select_all(subscriptions.into_iter().map(|subscription| {
        Box::pin(unfold(subscription, |mut own| async move { Some((own.next().await?, own)) }))
    }));

    let tag = ObjectWriter::default().with(meta::SUBSCRIPTION_ID, id).finish();
    let tagged = || ObjectWriter::default().with("_meta", &tag);
    let acknowledgement = tagged().with("notifications", &filter).finish();
    outlet.deliver(encode::notification("notifications/subscriptions/acknowledged", acknowledgement));
    let lists: Vec<_> = List::ALL.into_iter().filter(|&list| filter.wants(list)).collect();
    loop {
        tokio::select! {
            () = session.ended() => return Ok(tagged().with("resultType", "complete").finish()),
            methods = changes.next(&lists, Era::Modern) => {
                for method in methods {
                    outlet.notify(encode::notification(method, tagged().finish()));
                }
            }
            Some(uri) = updates.next() => {
                outlet.notify(encode::notification(UPDATED, tagged().with("uri", &uri).finish()));
            }
        }
    }
}

fn too_many() -> RpcError {
    let message =
        format!("that is more than the limit of {MAX_SUBSCRIPTIONS} subscriptions\nhint: follow fewer");
    RpcError::new(code::INVALID_PARAMS, message)
}

fn empty() -> JsonText {
    ObjectWriter::default().finish()
}
