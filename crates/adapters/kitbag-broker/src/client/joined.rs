//! A server in the broker, as a running tool of this process.

use std::sync::Arc;

use kitbag_core::{JsonText, Result, ToolResult, Warning};
use kitbag_ports::{Call, Caller, Discovery, Request, RunningTool, TraceContext, async_trait};

use super::Connection;
use crate::protocol::{self, Asker, Listing, Work};

pub(super) struct Joined {
    connection: Connection,
    process: Option<u32>,
}

impl Joined {
    pub(super) fn new(connection: Connection, process: Option<u32>) -> Self {
        connection.report_from_now_on();
        Self { connection, process }
    }
}

fn asker(caller: &Arc<dyn Caller>, meta: Option<JsonText>, trace: Option<TraceContext>) -> Box<Asker> {
    let trace = trace.map(|it| (it.traceparent().to_owned(), it.tracestate().map(str::to_owned)));
    Box::new(Asker {
        party: caller.is_sole().then(|| caller.client()),
        abilities: caller.abilities(),
        meta,
        trace,
    })
}

#[async_trait]
impl RunningTool for Joined {
    async fn discover(&self) -> Result<Discovery> {
        let Listing { capture, warnings } =
            protocol::from_json(&self.connection.request(Work::Discover, None).await?)?;
        Ok(Discovery::new(capture, warnings.into_iter().map(Warning::new).collect()))
    }

    async fn call(&self, Call { action, input, meta, caller, trace, .. }: Call) -> Result<ToolResult> {
        let (action, asker) = (action.id().name().to_owned(), asker(&caller, meta, trace));
        let work = Work::Call { action, input: input.to_json(), asker };
        ToolResult::from_json(self.connection.request(work, Some(caller)).await?)
    }

    async fn request(&self, Request { operation, meta, caller, trace, .. }: Request) -> Result<JsonText> {
        self.connection
            .request(Work::Operate { operation, asker: asker(&caller, meta, trace) }, Some(caller))
            .await
    }

    /// Leaves this server, so that the next call joins the one for the new roots.
    fn roots_changed(&self) {
        self.connection.leave_after_calls();
    }

    fn process_id(&self) -> Option<u32> {
        self.process
    }

    fn is_running(&self) -> bool {
        self.connection.takes_calls()
    }

    async fn stop(&self) {
        self.connection.close();
    }
}
