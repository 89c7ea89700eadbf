//! The real servers and clients that `cargo xtask peers` installs under `target/peers`.
//!
//! Every path is absolute. Every function panics, and says what to run, if its peer is absent.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::workspace_root;

/// A program and its arguments, as a tool definition takes them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommandLine {
    /// The program to start.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
}

impl CommandLine {
    /// Appends an argument.
    #[must_use]
    pub fn arg(mut self, arg: impl AsRef<Path>) -> Self {
        self.args.push(text(arg.as_ref()));
        self
    }

    /// The program followed by its arguments.
    pub fn argv(&self) -> Vec<String> {
        [text(&self.program)].into_iter().chain(self.args.iter().cloned()).collect()
    }

    /// A command that runs this line.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args);
        command
    }
}

/// Node 22 or newer, which need not be the `node` on `PATH`.
pub fn node() -> PathBuf {
    let record = std::fs::read_to_string(installed("node-path")).expect("node's path is readable");
    present(PathBuf::from(record))
}

/// The folder of the embedding model all-MiniLM-L6-v2.
pub fn embedder() -> PathBuf {
    installed("models/sentence-transformers/all-MiniLM-L6-v2")
}

/// The folder of the cross-encoder ms-marco-MiniLM-L6-v2.
pub fn reranker() -> PathBuf {
    installed("models/cross-encoder/ms-marco-MiniLM-L6-v2")
}

/// The folder with the npm packages of `tests/peers/package.json`. It suits `NODE_PATH`.
pub fn node_modules() -> PathBuf {
    installed("npm/node_modules")
}

/// A file among the packages of `tests/peers/agents/package.json`.
pub fn agent_file(path: &str) -> PathBuf {
    installed(&format!("agents/node_modules/{path}"))
}

/// The script that a package runs as its program. `package` is a full name, or a name in the
/// `@modelcontextprotocol` scope: `server-everything`, `server-filesystem`, `server-memory`,
/// `conformance`.
pub fn node_script(package: &str) -> PathBuf {
    let scoped = node_modules().join("@modelcontextprotocol").join(package);
    let folder = if scoped.exists() { scoped } else { node_modules().join(package) };
    let manifest = std::fs::read(present(folder.join("package.json"))).expect("package.json is readable");
    let manifest: Value = serde_json::from_slice(&manifest).expect("package.json is JSON");
    let script = match &manifest["bin"] {
        Value::Object(programs) => programs.values().next().and_then(Value::as_str),
        single => single.as_str(),
    };
    present(folder.join(script.unwrap_or_else(|| panic!("{package} has no program"))))
}

/// Runs a package's [`node_script`] on [`node`], with the [`loopback_preload`].
pub fn node_server(package: &str) -> CommandLine {
    CommandLine { program: node(), args: Vec::new() }
        .arg("--require")
        .arg(loopback_preload())
        .arg(node_script(package))
}

/// A script for Node's `--require` that makes every TCP server listen on loopback only.
pub fn loopback_preload() -> PathBuf {
    workspace_root().join("tests/peers/loopback.cjs")
}

/// The Python that has the packages of `tests/peers/requirements.txt`.
pub fn python() -> PathBuf {
    python_program("python")
}

/// A program of those packages: `mcp-server-git`, `mcp-server-time`.
pub fn python_program(name: &str) -> PathBuf {
    installed(&if cfg!(windows) { format!("venv/Scripts/{name}.exe") } else { format!("venv/bin/{name}") })
}

/// Runs a [`python_program`].
pub fn python_server(name: &str) -> CommandLine {
    CommandLine { program: python_program(name), args: Vec::new() }
}

/// The folder with Gitea's program, and the git that it runs.
pub fn gitea_programs() -> PathBuf {
    installed("gitea/bin")
}

fn installed(path: &str) -> PathBuf {
    present(workspace_root().join("target/peers").join(path))
}

fn present(path: PathBuf) -> PathBuf {
    assert!(path.exists(), "{} is missing: run `cargo xtask peers`", path.display());
    path
}

fn text(path: &Path) -> String {
    path.to_str().expect("test paths are UTF-8").to_owned()
}
