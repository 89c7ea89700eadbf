//! A folder of one session's own, and the confinement of local tools to it.
//!
//! The agent works in `files`. Each tool has a home of its own beside that, so that the agent cannot leave a config file
//! for a tool that holds secrets.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use kitbag_core::{Digest, Error, ErrorCode, OwnerId, Result, Sandbox, SessionId, Source, SourceKind, Tool};
use kitbag_ports::Launch;

/// The folder to which a session's local tools are confined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workspace {
    session: SessionId,
    root: PathBuf,
}

impl Workspace {
    pub(crate) fn within(all: &Path, owner: &OwnerId, session: &SessionId) -> Self {
        let root = all.join(format!("{:.8}-{session}", Digest::of([owner.as_str()]).as_str()));
        Self { session: session.clone(), root }
    }

    /// The session that it was made for.
    pub fn session(&self) -> &SessionId {
        &self.session
    }

    /// Where the tools work.
    pub fn folder(&self) -> PathBuf {
        self.root.join("files")
    }

    /// Makes its folder, unless that is there.
    pub fn create(&self) -> Result<()> {
        fs::create_dir_all(self.folder()).map_err(|error| self.fault("made", &error))
    }

    /// Fails if its folder is not on this machine.
    pub fn check(&self) -> Result<()> {
        let hint = "go on with the session on the machine where it began, or make that folder anew";
        fs::metadata(self.folder()).map(drop).map_err(|error| self.fault("found", &error).with_hint(hint))
    }

    pub(crate) fn delete(&self) -> Result<()> {
        match fs::remove_dir_all(&self.root) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.fault("deleted", &error)),
            _ => Ok(()),
        }
    }

    fn fault(&self, done: &str, error: &io::Error) -> Error {
        Error::new(
            ErrorCode::Io,
            format!("the workspace {} cannot be {done}: {error}", self.folder().display()),
        )
        .with_hint("check the permissions there, and the space on the disk")
    }

    /// Whether `source` touches this machine's files.
    pub(crate) fn confines(source: &Source) -> bool {
        source.files().is_some() || source.process().is_some_and(|process| process.run_on.is_none())
    }

    /// Changes the launch of `tool` so that it can write only in this workspace, and read little else.
    pub(crate) fn confine(&self, tool: &Tool, launch: &mut Launch) -> Result<()> {
        let mut definition = (**tool.definition()).clone();
        let home = self.root.join("homes").join(tool.id().as_str());
        self.check()?;
        fs::create_dir_all(&home).map_err(|error| self.fault("made", &error))?;
        // A tool that has no sandbox keeps its network.
        let confined = |own: Option<Sandbox>, writable: &[PathBuf]| {
            let tcp = own.as_ref().is_none_or(|it| it.tcp);
            let mut sandbox = own.unwrap_or_default();
            (sandbox.tcp, sandbox.write) = (tcp, writable.to_vec());
            Some(sandbox)
        };
        let source = &mut definition.source;
        if let SourceKind::Files(files) = &mut source.kind {
            files.root = self.folder();
            files.sandbox =
                confined(files.sandbox.take(), std::slice::from_ref(&home)).filter(|_| files.shell);
        }
        // The tool's arguments may name files in its own folder, so make those paths absolute before it leaves that folder.
        let own_folder = source.process_mut().and_then(|process| process.cwd.take());
        if let Some(folder) = &own_folder {
            source.anchor(folder, &Path::is_file);
        }
        if let Some(process) = source.process_mut() {
            // A tool with secrets keeps its own folder. Secrets are bound to the folder, since the files there can
            // decide which code runs.
            process.cwd =
                own_folder.filter(|_| !tool.secret_slots().is_empty()).or_else(|| Some(self.folder()));
            process.sandbox = confined(process.sandbox.take(), &[self.folder(), home.clone()]);
        }
        let own = ["HOME", "TMPDIR"].map(|name| (name, home.to_string_lossy().into_owned()));
        let unset = ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"]
            .map(|name| (name, String::new()));
        launch.extra_env.extend(own.into_iter().chain(unset).map(|(name, value)| (name.to_owned(), value)));
        launch.tool = Tool::new(definition, tool.capture().cloned())?.into();
        launch.workspace = Some(self.root.clone());
        Ok(())
    }
}
