//! Sends each call to its action, and keeps track of those that run.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use kitbag_core::{Capture, Error, ErrorCode, FilesSource, Limits, Result, Source, ToolResult, Warning};
use kitbag_ports::{Call, Discovery, Launch, RunningTool, ToolDriver, TraceContext, async_trait};
use kitbag_process::{Children, Program};
use tokio::sync::watch;

use crate::{
    actions::{self, Work},
    folder::Folder,
    job::{Job, blocking},
    page::text_budget,
    shell,
};

/// Runs the actions of `files` tools.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FilesDriver;

impl FilesDriver {
    /// The driver. It has no settings.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl ToolDriver for FilesDriver {
    fn handles(&self, source: &Source) -> bool {
        source.files().is_some()
    }

    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>> {
        let source = &launch.tool.definition().source;
        let Some(files) = source.files() else {
            let message = format!("the files driver cannot run a `{}` source", source.type_name());
            return Err(Error::new(ErrorCode::Unsupported, message).with_hint("add a driver for that type"));
        };
        let root = expand(&files.root)?;
        Ok(Arc::new(FilesTool {
            shell: (Program::new(&shell::process(files, &root)).with_env(launch.extra_env))
                .with_private_paths(&launch.private_paths)
                .with_workspace(launch.workspace.clone())
                .with_search_path(launch.search_path.as_deref()),
            source: files.clone(),
            root,
            // A workspace is itself inside a private path, and holds no private file.
            private: if launch.workspace.is_some() { Vec::new() } else { launch.private_paths },
            limits: launch.limits,
            max_output_bytes: source.max_output_bytes,
            is_stopped: watch::Sender::new(false),
            children: Children::default(),
        }))
    }
}

fn expand(root: &Path) -> Result<PathBuf> {
    let Ok(rest) = root.strip_prefix("~") else { return Ok(root.to_owned()) };
    std::env::home_dir().map(|home| home.join(rest)).ok_or_else(|| {
        Error::new(ErrorCode::StartFailed, "`root` starts with `~`, and this user has no home folder")
            .with_hint("write the whole path")
    })
}

struct FilesTool {
    source: FilesSource,
    root: PathBuf,
    private: Vec<PathBuf>,
    shell: Program,
    limits: Limits,
    max_output_bytes: usize,
    /// Tells calls in flight of a stop, also those that start no process.
    is_stopped: watch::Sender<bool>,
    children: Children,
}

impl FilesTool {
    /// Opens the root anew for each piece of work, since people delete a folder and make it again.
    async fn in_folder<T: Send + 'static>(&self, work: impl FnOnce(&Job) -> T + Send + 'static) -> Result<T> {
        let (root, private) = (self.root.clone(), self.private.clone());
        let (limits, max_output_bytes) = (self.limits, self.max_output_bytes);
        blocking(move |cancellation| {
            Ok(work(&Job { folder: Folder::open(&root, &private)?, cancellation, limits, max_output_bytes }))
        })
        .await
    }

    async fn run(&self, work: Work, call: Call) -> Result<ToolResult> {
        let Work::Files(run) = work else { return self.run_shell(call).await };
        let input = call.input;
        self.in_folder(move |job| run(job, input).unwrap_or_else(|error| ToolResult::from_error(&error)))
            .await
    }

    async fn run_shell(&self, Call { input, trace, output_so_far, .. }: Call) -> Result<ToolResult> {
        let program = self.shell.clone().with_args([shell::command_line(input)?]);
        let program = program.with_env(trace.iter().flat_map(TraceContext::variables));
        // Fail here, with the usual error, if the root is missing or private.
        self.in_folder(|_| ()).await?;
        let (child, pipes) = self.children.spawn(&program)?;
        Ok(shell::finish(&child, pipes, text_budget(self.max_output_bytes), &output_so_far).await)
    }
}

#[async_trait]
impl RunningTool for FilesTool {
    async fn discover(&self) -> Result<Discovery> {
        let shell = self.source.shell.then(|| self.shell.clone());
        let fault = self.in_folder(move |_| shell?.locate().err()).await?;
        let warning = fault.map(Warning::from);
        let actions = actions::of(&self.source).map(|(description, _)| description.definition());
        let mut capture = Capture::new(actions.collect::<Result<Vec<_>>>()?);
        // The description names no path, so that a capture is the same on every machine.
        capture.description = match self.source.read_only {
            true => "Reads and searches the files of one folder",
            false => "Reads, searches and changes the files of one folder",
        }
        .to_owned();
        Ok(Discovery::new(Some(capture), warning.into_iter().collect()))
    }

    async fn call(&self, call: Call) -> Result<ToolResult> {
        self.children.check_running()?;
        // Look the action up in the source, since the capture can come from a lock file and list other actions.
        let name = call.action.id().name();
        let Some((_, work)) = actions::of(&self.source).find(|(description, _)| description.name == name)
        else {
            return Err(Error::new(ErrorCode::NotSent, format!("this folder's tool has no action `{name}`"))
                .with_hint("check `readOnly` and `shell` in its source"));
        };
        let mut is_stopped = self.is_stopped.subscribe();
        tokio::select! {
            biased;
            _ = is_stopped.wait_for(|is_stopped| *is_stopped) => {
                Err(Error::new(ErrorCode::Uncertain, "the tool was stopped during the call")
                    .with_hint("check what the call changed before repeating it"))
            }
            outcome = self.run(work, call) => {
                outcome.map(|result| result.bounded(self.max_output_bytes))
            }
        }
    }

    fn is_running(&self) -> bool {
        !self.children.is_stopped()
    }

    async fn stop(&self) {
        self.is_stopped.send_replace(true);
        self.children.stop().await;
    }
}
