//! Hands an admitted call to its running tool.

use std::sync::Arc;

use kitbag_core::{Connection, ErrorCode, Input, JsonText, Result, ToolResult, Visible};
use kitbag_ports::{Call, Caller, RunningTool};

use super::{admit::admit, deadline::Deadline, request::Name};
use crate::{secrets::Resolved, supervisor::Lease, view::Prepared};

/// A call that may run.
pub(super) struct Admitted<'a> {
    pub(super) view: &'a Prepared,
    pub(super) entry: &'a Visible,
    pub(super) name: &'a Name,
    pub(super) connection: &'a Connection,
    pub(super) input: Input,
    pub(super) caller: Arc<dyn Caller>,
    pub(super) meta: Option<JsonText>,
}

impl Admitted<'_> {
    pub(super) async fn run(&self, secrets: &Resolved) -> Result<ToolResult> {
        let (_lease, running) = self.start(secrets).await?;
        match self.send(&*running, secrets).await {
            // The server had ended just before. The call provably did not run, so a new server gets it.
            Err(error) if error.code() == ErrorCode::NotSent && !running.is_running() => {
                let (_lease, running) = self.start(secrets).await?;
                self.send(&*running, secrets).await
            }
            outcome => outcome,
        }
    }

    async fn start(&self, secrets: &Resolved) -> Result<(Lease, Arc<dyn RunningTool>)> {
        let (toolbox, tool) = (&self.view.toolbox, &self.entry.tool);
        let search_path = self.connection.search_path.as_ref();
        let launch = || toolbox.launch(tool, &secrets.credentials, search_path, self.caller.abilities());
        let lease = toolbox.0.supervisor.lease(
            toolbox,
            tool,
            &secrets.credentials,
            self.connection.generation,
            self.caller.client(),
            launch,
        )?;
        if let Some(running) = lease.ready() {
            return Ok((lease, running));
        }
        // A start can take many seconds, in which the grant can be taken away.
        let started = lease.started().await;
        admit(self.view, &*toolbox.manifest().await?, self.entry, self.name)?;
        Ok((lease, started?))
    }

    async fn send(&self, running: &dyn RunningTool, secrets: &Resolved) -> Result<ToolResult> {
        let source = &self.entry.tool.definition().source;
        let deadline = Deadline::start(source, secrets.redactor.caller(self.caller.clone()));
        let mut call = Call::new(self.entry.action.clone(), self.input.clone());
        call.meta.clone_from(&self.meta);
        call.credentials = secrets.credentials.clone();
        call.deadline = deadline.next().into_std();
        call.caller = deadline.clone();
        tokio::select! {
            biased;
            outcome = running.call(call) => outcome,
            error = deadline.passed(self.entry.action.id()) => Err(error),
        }
    }
}
