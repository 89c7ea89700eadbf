//! Where clients keep their configs.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use super::Client;

/// A user's folders and environment. Nothing in this module reads them from the process.
#[derive(Clone)]
pub struct Places {
    home: PathBuf,
    working: PathBuf,
    variables: BTreeMap<String, String>,
}

impl Places {
    /// The places of a user with this home folder, working folder and environment.
    pub fn new(
        home: impl Into<PathBuf>,
        working: impl Into<PathBuf>,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        Self { home: home.into(), working: working.into(), variables: variables.into_iter().collect() }
    }

    /// The user's home folder.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The working folder.
    pub fn working(&self) -> &Path {
        &self.working
    }

    /// The value of a variable, unless it is unset or empty.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn folder(&self, variable: &str, under_home: &str) -> PathBuf {
        let stated = self.variable(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
        stated.unwrap_or_else(|| self.home.join(under_home))
    }

    /// The platform's folder for the settings of desktop apps.
    pub fn config(&self) -> PathBuf {
        if cfg!(windows) {
            self.folder("APPDATA", "AppData/Roaming")
        } else if cfg!(target_os = "macos") {
            self.home.join("Library/Application Support")
        } else {
            self.folder("XDG_CONFIG_HOME", ".config")
        }
    }

    /// The config that `client` reads in every project. It need not exist.
    pub fn user_file(&self, client: Client) -> PathBuf {
        match client {
            Client::ClaudeDesktop => self.config().join("Claude/claude_desktop_config.json"),
            Client::ClaudeCode => self.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
            Client::Cursor => self.home.join(".cursor/mcp.json"),
            Client::VsCode => self.config().join("Code/User/mcp.json"),
            Client::Codex => self.folder("CODEX_HOME", ".codex").join("config.toml"),
            Client::Gemini => self.home.join(".gemini/settings.json"),
            Client::Windsurf => self.home.join(".codeium/windsurf/mcp_config.json"),
            Client::Zed if cfg!(windows) => self.config().join("Zed/settings.json"),
            Client::Zed => self.folder("XDG_CONFIG_HOME", ".config").join("zed/settings.json"),
            Client::OpenCode => opencode_file(&self.folder("XDG_CONFIG_HOME", ".config").join("opencode")),
            _ => unreachable!("{client} has no place here, though both crates are of one version"),
        }
    }

    /// The config that `client` reads in the working folder, if it has such a thing. It need not exist.
    pub fn project_file(&self, client: Client) -> Option<PathBuf> {
        let name = match client {
            Client::ClaudeCode => ".mcp.json",
            Client::Cursor => ".cursor/mcp.json",
            Client::VsCode => ".vscode/mcp.json",
            Client::Codex => ".codex/config.toml",
            Client::Gemini => ".gemini/settings.json",
            Client::Zed => ".zed/settings.json",
            Client::OpenCode => return Some(opencode_file(&self.working)),
            _ => return None,
        };
        Some(self.working.join(name))
    }
}

fn opencode_file(folder: &Path) -> PathBuf {
    Some(folder.join("opencode.jsonc"))
        .filter(|it| it.exists())
        .unwrap_or_else(|| folder.join("opencode.json"))
}

// The environment holds secrets.
impl fmt::Debug for Places {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Places")
            .field("home", &self.home)
            .field("working", &self.working)
            .finish_non_exhaustive()
    }
}
