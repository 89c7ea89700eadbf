//! The servers of a broker: which one a client gets, and when each is stopped.

use std::sync::Arc;

use kitbag_core::Result;
use kitbag_ports::{Retired, ToolDriver};
use parking_lot::Mutex;
use tokio::sync::{Notify, RwLock};

use super::{relay::ClientLink, server::Server};
use crate::protocol::{BrokerStatus, Identity, Join, ServerStatus};

pub(super) struct Servers {
    driver: Arc<dyn ToolDriver>,
    all: Mutex<Vec<Arc<Server>>>,
    /// Each stop in progress holds a read lock, so a write lock can be taken only when all have finished.
    stopping: Arc<RwLock<()>>,
    pub(super) told_to_stop: Notify,
}

impl Servers {
    pub(super) fn new(driver: Arc<dyn ToolDriver>) -> Arc<Self> {
        Arc::new(Self {
            driver,
            all: Mutex::default(),
            stopping: Arc::default(),
            told_to_stop: Notify::new(),
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.lock().is_empty()
    }

    /// Adds `client` to the server that it asks for, and starts that server if it is not running.
    pub(super) fn join(&self, join: Join, client: &Arc<ClientLink>) -> Result<Arc<Server>> {
        let Identity { tool, shared_as, .. } = &join.identity;
        self.retire(&[Retired {
            owner: shared_as.owner.clone(),
            tool: tool.clone(),
            before: Some(shared_as.generation),
        }]);
        let mut all = self.all.lock();
        if let Some(server) = all.iter().find(|it| it.identity == join.identity && it.takes_clients()) {
            server.add(client, &join);
            return Ok(server.clone());
        }
        let server = Server::start(&self.driver, join, client)?;
        all.push(server.clone());
        Ok(server)
    }

    pub(super) fn retire(&self, retired: &[Retired]) {
        let rule_for = |server: &Server| {
            let Identity { tool, shared_as, .. } = &server.identity;
            let is_older = |it: &Retired| it.before.is_none_or(|before| shared_as.generation < before);
            retired.iter().find(|it| it.tool == *tool && it.owner == shared_as.owner && is_older(it))
        };
        self.stop_where(|server| {
            rule_for(server).is_some_and(|rule| {
                server.retire();
                rule.before.is_none() || server.is_unwanted()
            })
        });
    }

    pub(super) fn stop_unwanted(&self) {
        self.stop_where(Server::is_unwanted);
    }

    pub(super) async fn stop_all(&self) {
        self.stop_where(|_| true);
        self.settled().await;
    }

    /// Waits until every server that was told to stop is gone.
    pub(super) async fn settled(&self) {
        while self.stopping.try_write().is_err() {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    }

    fn stop_where(&self, is_done: impl Fn(&Server) -> bool) {
        for server in self.all.lock().extract_if(.., |server| is_done(server)) {
            let under_way = self.stopping.clone().try_read_owned();
            tokio::spawn(async move {
                server.stop().await;
                drop(under_way);
            });
        }
    }

    pub(super) fn status(&self) -> BrokerStatus {
        let all: Vec<_> = self.all.lock().iter().filter(|it| !it.has_ended()).cloned().collect();
        let status = |server: &Arc<Server>| {
            let Identity { tool, shared_as, program, .. } = &server.identity;
            let first = all
                .iter()
                .map(|it| &it.identity)
                .find(|it| (&it.tool, &it.shared_as.owner) == (tool, &shared_as.owner));
            ServerStatus {
                owner: shared_as.owner.clone(),
                tool: tool.clone(),
                pid: server.ready().and_then(|running| running.process_id()),
                folder: program.process().and_then(|process| process.cwd.clone()),
                clients: server.clients().iter().filter_map(|client| client.process).collect(),
                differs_in: first.map(|first| differences(first, &server.identity)).unwrap_or_default(),
            }
        };
        let (pid, version) = (Some(std::process::id()), Some(env!("CARGO_PKG_VERSION").to_owned()));
        BrokerStatus { pid, version, servers: all.iter().map(status).collect() }
    }
}

fn differences(one: &Identity, other: &Identity) -> Vec<String> {
    let folder = |it: &Identity| it.program.process().map(|process| process.cwd.clone());
    let mut names: Vec<_> = one.variables.keys().chain(other.variables.keys()).cloned().collect();
    names.retain(|name| one.variables.get(name) != other.variables.get(name));
    names.sort();
    names.dedup();
    if one.roots != other.roots {
        names.insert(0, "roots".to_owned());
    }
    if folder(one) != folder(other) {
        names.insert(0, "folder".to_owned());
    }
    if names.is_empty() && one != other {
        names.push("settings".to_owned());
    }
    names
}
