//! Turns each call into a process, and keeps track of those that run.

use std::{path::PathBuf, sync::Arc};

use kitbag_core::{
    CliSource, Effect, Error, ErrorCode, InputMode, Limits, Result, SecretName, Source, SourceKind, Target,
    ToolResult, Warning,
};
use kitbag_ports::{
    Call, Discovery, ExposeSecret, Launch, RunningTool, ToolDriver, TraceContext, async_trait,
};
use kitbag_process::{Children, Exit, Printed, Program};
use serde_json::Value;

use crate::{
    arguments,
    exchange::{Overflow, exchange},
    options,
    output::{self, Output},
    paths::Paths,
    stdin,
};

const CHECK_ITS_EFFECT: &str = "check what the call changed before repeating it";

/// Runs the actions of `cli` tools.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CommandDriver;

impl CommandDriver {
    /// The driver. It has no settings.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl ToolDriver for CommandDriver {
    fn handles(&self, source: &Source) -> bool {
        matches!(source.kind, SourceKind::Cli(_))
    }

    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>> {
        let source = &launch.tool.definition().source;
        let SourceKind::Cli(cli) = &source.kind else {
            let message = format!("the command driver cannot run a `{}` source", source.type_name());
            return Err(Error::new(ErrorCode::Unsupported, message).with_hint("add a driver for that type"));
        };
        Ok(Arc::new(CommandTool {
            program: (Program::new(&cli.process).with_env(launch.extra_env))
                .with_private_paths(&launch.private_paths)
                .with_workspace(launch.workspace.clone())
                .with_search_path(launch.search_path.as_deref()),
            source: cli.clone(),
            // A workspace is itself inside a private path, and its sandbox already keeps the rest out of reach.
            private: if launch.workspace.is_some() { Vec::new() } else { launch.private_paths },
            max_output_bytes: source.max_output_bytes,
            limits: launch.limits,
            children: Children::default(),
        }))
    }
}

struct CommandTool {
    source: CliSource,
    program: Program,
    private: Vec<PathBuf>,
    max_output_bytes: usize,
    limits: Limits,
    children: Children,
}

impl CommandTool {
    /// Checks the call's paths. For a program on another machine, returns the paths that must be checked there.
    async fn check_paths(&self, paths: Paths) -> Result<Vec<String>> {
        if paths.is_empty() || self.source.process.run_on.is_some() {
            return paths.below(self.source.process.cwd.as_deref());
        }
        let folder = self.source.process.cwd.clone().unwrap_or_else(|| ".".into());
        let private = self.private.clone();
        tokio::task::spawn_blocking(move || paths.check(&folder, &private).map(|()| Vec::new()))
            .await
            .map_err(|error| {
                Error::new(ErrorCode::NotSent, format!("the paths could not be checked: {error}"))
                    .with_hint("call it again")
            })?
    }
}

#[async_trait]
impl RunningTool for CommandTool {
    async fn discover(&self) -> Result<Discovery> {
        let warning = self.program.locate().err().map(Warning::from);
        Ok(Discovery::new(None, warning.into_iter().collect()))
    }

    async fn call(&self, call: Call) -> Result<ToolResult> {
        let Call { action, input, pins, credentials, trace, output_so_far, .. } = call;
        let secret = |name: &SecretName| Ok(credentials.get(name)?.expose_secret().to_owned());
        let schema = action.input_schema().to_value(&self.limits)?;
        let input = input.with_defaults(&schema);
        let (template, stdin, success_codes) = match &action.definition().target {
            Some(Target::Command(target)) => {
                (&target.args[..], target.stdin.as_ref(), &target.success_codes[..])
            }
            _ => Default::default(),
        };
        let process = &self.source.process;
        let line = arguments::fill(&process.args, template, &input, &schema, &secret)?;
        // Check the pins again, since a default can set a pinned name too.
        pins.check(&input)?;
        options::check_pins(&line, &pins)?;
        let paths = Paths::of(process, &schema, &input, &line.args);
        let args: Vec<_> = line.args.into_iter().map(|arg| arg.text).collect();
        let remote_paths = self.check_paths(paths).await?;
        let stdin = match (stdin, self.source.input_mode) {
            (Some(template), _) => stdin::fill(template, &input, &pins, &secret)?,
            (None, InputMode::JsonStdin) => format!("{}\n", Value::from(input)),
            _ => String::new(),
        };
        let output = Output {
            command: &self.source.process.command,
            max_bytes: self.max_output_bytes,
            limits: &self.limits,
        };
        let secrets = credentials.secrets.values().map(|secret| secret.expose_secret().to_owned());
        let stdout = Arc::new(Printed::new(self.max_output_bytes, secrets));
        // Ending a program halfway is safe only if it changes nothing.
        let overflow = if action.effect() == Effect::Read { Overflow::Kill } else { Overflow::Discard };

        let program = self.program.clone().with_env(trace.iter().flat_map(TraceContext::variables));
        let (child, pipes) = self
            .children
            .spawn(&program.with_secrets(secret)?.with_args(args).with_linkless_paths(remote_paths))?;
        // Weak, so that dropping this future still ends the process.
        let (running, printed) = (Arc::downgrade(&child), stdout.clone());
        output_so_far.provide(move || {
            running.upgrade().map(|child| output::so_far(&child, &printed)).unwrap_or_default()
        });
        let mut finished = exchange(&child, pipes, stdin.as_bytes(), &stdout, overflow).await;
        finished.failure.take_if(|exit| exit.code().is_some_and(|code| success_codes.contains(&code)));
        if !self.is_running() {
            return Err(Error::new(ErrorCode::Uncertain, "the tool was stopped during the call")
                .with_hint(CHECK_ITS_EFFECT));
        }
        let (code, hint) = match finished.failure {
            Some(Exit::NeverStarted) => (
                ErrorCode::StartFailed,
                "check that `ssh` reaches that machine without a prompt, and that the program and its folder are there",
            ),
            Some(Exit::Lost) => (ErrorCode::Uncertain, CHECK_ITS_EFFECT),
            _ => return Ok(output.result(&finished, &child, &stdout)),
        };
        let what =
            format!("`{}` {}\n{}", process.command, child.wait().await, output::so_far(&child, &stdout));
        Err(Error::new(code, what.trim_end()).with_hint(hint))
    }

    fn is_running(&self) -> bool {
        !self.children.is_stopped()
    }

    async fn stop(&self) {
        self.children.stop().await;
    }
}
