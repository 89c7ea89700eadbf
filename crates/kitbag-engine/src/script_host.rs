//! What scripts run on: the engine, and a limit on how many it runs at once.

use std::{sync::Arc, time::Duration};

use kitbag_core::{Error, ErrorCode, Limits, Result, ScriptTarget, Target, ToolDefinition};
use kitbag_ports::script::{Event, RunningScript, Script, ScriptEngine};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How deeply scripts may nest, counting the outermost.
pub(crate) const MAX_DEPTH: usize = 5;
/// How deeply sessions may nest: an agent, its sub-agent, and that one's sub-agent.
pub(crate) const MAX_AGENT_DEPTH: usize = 3;
/// How long an engine may take to start a script and parse it.
const START_DEADLINE: Duration = Duration::from_secs(30);

pub(crate) struct ScriptHost {
    engine: Option<Arc<dyn ScriptEngine>>,
    /// One semaphore for each depth, so that a script never waits for a permit that its callers hold.
    places: [Arc<Semaphore>; MAX_DEPTH],
}

/// A script that has parsed, and has not begun.
pub(crate) struct ReadyScript {
    pub(crate) script: Box<dyn RunningScript>,
    _place: OwnedSemaphorePermit,
}

impl ScriptHost {
    pub(crate) fn new(engine: Option<Arc<dyn ScriptEngine>>, limits: &Limits) -> Self {
        let places = || Arc::new(Semaphore::new(limits.scripts_at_once.clamp(1, Semaphore::MAX_PERMITS)));
        Self { engine, places: std::array::from_fn(|_| places()) }
    }

    pub(crate) fn engine(&self) -> Result<&Arc<dyn ScriptEngine>> {
        self.engine.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::Unsupported, "this toolbox cannot run scripts")
                .with_hint("build it with a script engine")
        })
    }

    /// Waits for a permit, and starts `script`. The inner error is the script's own fault.
    pub(crate) async fn start(
        &self,
        script: Script,
        depth: usize,
    ) -> Result<Result<ReadyScript, kitbag_ports::script::Fault>> {
        let engine = self.engine()?;
        let Some(places) = self.places.get(depth) else {
            let message = format!("scripts call each other more deeply than the limit of {MAX_DEPTH}");
            return Ok(Err(Error::new(ErrorCode::LimitExceeded, message).with_hint("use a loop").into()));
        };
        let failed = |cause: &str| {
            Error::new(ErrorCode::Io, format!("the script engine {cause}")).with_hint("try again")
        };
        let place = places.clone().acquire_owned().await.map_err(|_| failed("is closed"))?;
        let starting = async {
            let mut script = engine.start(script).await?;
            match script.next_event().await? {
                Event::Idle => Ok(Ok(ReadyScript { script, _place: place })),
                Event::Failed(fault) => Ok(Err(fault)),
                _ => {
                    Ok(Err(Error::new(ErrorCode::ScriptError, "the script is not the body of one function")
                        .with_hint("check its braces")
                        .into()))
                }
            }
        };
        tokio::time::timeout(START_DEADLINE, starting).await.map_err(|_| failed("did not start in time"))?
    }

    pub(crate) async fn check_syntax(&self, code: &Arc<str>, limits: &Limits) -> Result<()> {
        let mut script = Script::new(code.clone());
        script.limits = *limits;
        Ok(self.start(script, 0).await?.map(drop)?)
    }

    /// Refuses a saved script that does not parse. A script that `before` has unchanged is not checked again. The
    /// error's place is relative to the definition.
    pub(crate) async fn check(
        &self,
        definition: &ToolDefinition,
        before: Option<&ToolDefinition>,
        limits: &Limits,
    ) -> Result<()> {
        for (index, action) in definition.actions.iter().enumerate() {
            let checked = match &action.target {
                Some(Target::Script(ScriptTarget::File(_))) => Err(Error::new(
                    ErrorCode::InvalidDefinition,
                    "a script's `file` is read only from a toolbox file",
                )
                .with_hint("give its text as `code`")),
                Some(Target::Script(ScriptTarget::Code(code)))
                    if before.is_none_or(|it| !it.actions.contains(action)) =>
                {
                    self.check_syntax(code, limits).await.map_err(|error| match error.code() {
                        ErrorCode::ScriptError => error
                            .with_code(ErrorCode::InvalidDefinition)
                            .context(format_args!("the script of `{}`", action.name)),
                        _ => error,
                    })
                }
                _ => Ok(()),
            };
            checked.map_err(|error| error.under("target").under(index).under("actions"))?;
        }
        Ok(())
    }
}
