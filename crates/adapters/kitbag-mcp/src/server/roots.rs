//! Holds a call back until a legacy server has the roots that it asked for.

use std::{sync::Arc, time::Duration};

use kitbag_core::ObjectWriter;
use kitbag_ports::{Caller, QuestionKind, RunningTool};
use tokio::time::{sleep, timeout};

use super::Server;
use crate::router::Stage;

/// The server is assumed to have processed an answer that is older than this.
const RECENT: Duration = Duration::from_secs(2);
/// How long a server gets to act on an answer that it has read, for example to look at each folder. MCP has no message
/// by which it could say that it is done.
const GRACE: Duration = Duration::from_millis(100);

impl Server {
    pub(super) async fn await_roots(&self, caller: &Arc<dyn Caller>) {
        let roots = &self.connection.exchange().router.roots;
        let mut stage = roots.wait().await;
        // A restarted server may have asked when no call was in flight, so have it ask again. Skip this for a shared
        // server, which must not keep one client's roots.
        if stage == Stage::Unanswered && !self.is_shared && caller.abilities().answers(QuestionKind::Roots) {
            roots.ask_through(caller);
            self.roots_changed();
            stage = roots.wait().await;
        }
        let Stage::Answered(time) = stage else { return };
        if time.elapsed() < RECENT {
            // Any reply shows that the server has read what was sent before.
            if let Ok(ping) = self.send("ping", ObjectWriter::default()) {
                let _ = timeout(RECENT, ping.without_cancelling().reply()).await;
            }
            sleep(GRACE).await;
        }
        roots.settle(stage);
    }
}
