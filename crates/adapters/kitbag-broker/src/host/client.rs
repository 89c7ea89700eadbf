//! Serves one connection. When that ends, so do its requests and its subscriptions.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use kitbag_core::{Era, Error, ErrorCode, Input, JsonText, Result};
use kitbag_ports::{Call, Caller, ClientId, Operation, Request, TraceContext};
use kitbag_wire::{Outbox, aside};
use parking_lot::Mutex;
use tokio::{task::AbortHandle, time::timeout};

use super::{
    relay::{ClientLink, FixedRoots, RemoteCaller},
    server::Server,
    servers::Servers,
};
use crate::{
    protocol::{self, Asker, Inbox, Listing, ToBroker, ToClient, Work},
    socket::Peer,
};

/// How long a server has to answer the unsubscribe that is sent for a client that has left.
const UNSUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(10);

struct Client {
    line: Arc<ClientLink>,
    servers: Arc<Servers>,
    server: Option<Arc<Server>>,
    requests: Arc<Mutex<HashMap<u64, InFlight>>>,
}

struct InFlight {
    task: AbortHandle,
    /// The request's party: its id in the client's process, and its id in the broker.
    party: Option<(ClientId, ClientId)>,
}

pub(super) async fn serve(peer: Peer, servers: Arc<Servers>) {
    let ((outbox, pump), mut inbox) = (Outbox::new(peer.writer), Inbox::new(peer.reader));
    let mut client = Client {
        line: Arc::new(ClientLink::new(peer.process, outbox)),
        servers,
        server: None,
        requests: Arc::default(),
    };
    let reading = async {
        while let Some(message) = inbox.next().await {
            match message {
                ToBroker::Request { id, work } => client.begin(id, work),
                ToBroker::Cancel { id } => {
                    if let Some(request) = client.requests.lock().remove(&id) {
                        request.task.abort();
                    }
                }
                ToBroker::Answer { question, outcome } => client.line.take_answer(question, outcome),
                ToBroker::Ping => client.line.send(&ToClient::Pong),
            }
        }
    };
    tokio::select! { () = reading => {}, _ = pump => {} }
    client.leave();
}

impl Client {
    fn begin(&mut self, id: u64, work: Work) {
        let party = match &work {
            Work::Call { asker, .. } | Work::Operate { asker, .. } => {
                asker.party.map(|theirs| (theirs, self.party_of(theirs)))
            }
            _ => None,
        };
        let own_party = party.map_or_else(ClientId::unique, |(_, own)| own);
        let doing = self.plan(id, work, own_party).unwrap_or_else(|error| async { Err(error) }.boxed());
        let (line, server, requests) = (self.line.clone(), self.server.clone(), self.requests.clone());
        let (in_use, mut in_flight) =
            (server.as_ref().map(|server| server.begin_use()), self.requests.lock());
        let task = tokio::spawn(async move {
            let (outcome, _in_use) = (doing.await.map_err(Into::into), in_use);
            requests.lock().remove(&id);
            let has_ended = server.is_some_and(|server| server.has_ended());
            line.send(&ToClient::Reply { id, outcome, has_ended });
        });
        in_flight.insert(id, InFlight { task: task.abort_handle(), party });
    }

    /// The broker's id for a party of the client. A party matters only while it has calls in flight, so it is not
    /// remembered for longer.
    fn party_of(&self, theirs: ClientId) -> ClientId {
        let known =
            self.requests.lock().values().find_map(|it| it.party.filter(|(other, _)| *other == theirs));
        known.map_or_else(ClientId::unique, |(_, own)| own)
    }

    fn plan(&mut self, id: u64, work: Work, party: ClientId) -> Result<BoxFuture<'static, Result<JsonText>>> {
        let (servers, line) = (self.servers.clone(), self.line.clone());
        let joined = self
            .server
            .clone()
            .ok_or_else(|| Error::new(ErrorCode::NotSent, "the client has joined no server"));
        Ok(match work {
            Work::Greet => async { protocol::json(&()) }.boxed(),
            Work::Status => async move { protocol::json(&servers.status()) }.boxed(),
            Work::Retire(retired) => {
                servers.retire(&retired);
                async move {
                    servers.settled().await;
                    protocol::json(&servers.status())
                }
                .boxed()
            }
            Work::Stop => {
                let before = servers.status();
                servers.told_to_stop.notify_one();
                async move {
                    servers.stop_all().await;
                    protocol::json(&before)
                }
                .boxed()
            }
            Work::Join(join) => {
                let server = self.server.insert(servers.join(*join, &line)?).clone();
                async move { protocol::json(&server.started().await?.process_id()) }.boxed()
            }
            Work::Discover => discover(joined?).boxed(),
            Work::Call { action, input, asker } => {
                let server = joined?;
                let caller = caller_for(&server, line, (id, party), &asker);
                async move {
                    let (action, limits) = (server.action(&action)?, server.limits);
                    let input = aside(input.as_str().len(), move || Input::parse(&input, &limits)).await?;
                    let mut call = Call::new(action, input);
                    (call.caller, call.trace, call.meta) = (caller, trace_of(&asker), asker.meta);
                    Ok(server.started().await?.call(call).await?.as_json().clone())
                }
                .boxed()
            }
            Work::Operate { operation, asker } => {
                let (server, mut request) = (joined?, Request::new(operation));
                request.caller = caller_for(&server, line.clone(), (id, party), &asker);
                (request.trace, request.meta) = (trace_of(&asker), asker.meta);
                operate(server, line, request).boxed()
            }
        })
    }

    fn leave(self) {
        self.requests.lock().drain().for_each(|(_, request)| request.task.abort());
        self.line.hang_up();
        let Some(server) = self.server else { return };
        server.remove(&self.line);
        for uri in self.line.subscriptions.lock().clone() {
            let ending =
                operate(server.clone(), self.line.clone(), Request::new(Operation::Unsubscribe(uri)));
            tokio::spawn(timeout(UNSUBSCRIBE_TIMEOUT, ending));
        }
        self.servers.stop_unwanted();
    }
}

fn caller_for(
    server: &Server,
    line: Arc<ClientLink>,
    (id, party): (u64, ClientId),
    asker: &Asker,
) -> Arc<dyn Caller> {
    // A legacy server gets its roots outside any call. If its calls could be asked for roots too, they would have to
    // take turns.
    let roots =
        server.identity.roots.as_deref().filter(|_| server.era != Some(Era::Legacy)).map(FixedRoots::new);
    Arc::new(RemoteCaller { line, id, party, abilities: asker.abilities.clone(), roots })
}

fn trace_of(asker: &Asker) -> Option<TraceContext> {
    asker.trace.as_ref().and_then(|(parent, state)| TraceContext::parse(parent, state.as_deref()))
}

async fn discover(server: Arc<Server>) -> Result<JsonText> {
    let found = server.started().await?.discover().await?;
    protocol::json(&Listing {
        capture: found.capture,
        warnings: found.warnings.iter().map(ToString::to_string).collect(),
    })
}

/// Runs a request other than a call. An unsubscribe reaches the server only once no client is subscribed to the
/// resource.
async fn operate(server: Arc<Server>, line: Arc<ClientLink>, request: Request) -> Result<JsonText> {
    match &request.operation {
        Operation::Subscribe(uri) => drop(line.subscriptions.lock().insert(uri.clone())),
        Operation::Unsubscribe(uri) => {
            line.subscriptions.lock().remove(uri);
            if server.clients().iter().any(|other| other.subscriptions.lock().contains(uri)) {
                return protocol::json(&serde_json::Map::new());
            }
        }
        _ => {}
    }
    server.started().await?.request(request).await
}
