//! Where clients keep their configs.

use std::{
    collections::{BTreeMap, HashSet},
    fmt, fs,
    path::{Path, PathBuf},
};

use kitbag_core::Limits;
use kitbag_import::clients::known_projects;

use super::Client;
use crate::files::{read_if_present, real};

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

    /// The names of the variables that have a value.
    pub(crate) fn variable_names(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().filter(|(_, value)| !value.is_empty()).map(|(name, _)| name.as_str())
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

    /// The folder of `client`'s settings.
    pub fn settings_folder(&self, client: Client) -> PathBuf {
        let xdg = || self.folder("XDG_CONFIG_HOME", ".config");
        match client {
            Client::ClaudeDesktop => self.packaged_claude().unwrap_or_else(|| self.config().join("Claude")),
            Client::ClaudeCode => self.folder("CLAUDE_CONFIG_DIR", ".claude"),
            Client::Cursor => self.home.join(".cursor"),
            Client::VsCode => self.config().join("Code/User"),
            Client::Codex => self.folder("CODEX_HOME", ".codex"),
            Client::Gemini => self.folder("GEMINI_CLI_HOME", "").join(".gemini"),
            Client::Windsurf => self.home.join(".codeium/windsurf"),
            Client::Zed if cfg!(windows) => self.config().join("Zed"),
            Client::Zed => xdg().join("zed"),
            Client::OpenCode => xdg().join("opencode"),
            _ => unreachable!("{client} has no place here, though both crates are of one version"),
        }
    }

    /// Windows gives a packaged app a private copy of `%APPDATA%`, which hides the real one.
    fn packaged_claude(&self) -> Option<PathBuf> {
        let packages =
            fs::read_dir(Path::new(self.variable("LOCALAPPDATA")?).join("Packages")).ok()?.flatten();
        let claude = packages.filter(|package| package.file_name().to_string_lossy().starts_with("Claude_"));
        claude.map(|package| package.path().join("LocalCache/Roaming/Claude")).find(|folder| folder.is_dir())
    }

    /// The config that `client` reads in every project, and that gets Kitbag's entry. It need not exist.
    pub fn user_file(&self, client: Client) -> PathBuf {
        let folder = self.settings_folder(client);
        match client {
            Client::ClaudeDesktop => folder.join("claude_desktop_config.json"),
            Client::ClaudeCode => self.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
            Client::Codex => folder.join("config.toml"),
            Client::Gemini | Client::Zed => folder.join("settings.json"),
            Client::Windsurf if self.devin_file().parent().is_some_and(Path::is_dir) => self.devin_file(),
            Client::Windsurf => folder.join("mcp_config.json"),
            Client::OpenCode if folder.join("opencode.jsonc").exists() => folder.join("opencode.jsonc"),
            Client::OpenCode => folder.join("opencode.json"),
            _ => folder.join("mcp.json"),
        }
    }

    /// The config of Windsurf's newer agent.
    fn devin_file(&self) -> PathBuf {
        let folder = if cfg!(windows) { self.config() } else { self.folder("XDG_CONFIG_HOME", ".config") };
        folder.join("devin/mcp_config.json")
    }

    /// All of `client`'s user configs that exist. Where two disagree, the later one wins.
    pub fn user_files(&self, client: Client) -> Vec<PathBuf> {
        let folder = self.settings_folder(client);
        let mut files = match client {
            Client::Windsurf => vec![folder.join("mcp_config.json"), self.devin_file()],
            Client::OpenCode => {
                ["config.json", "opencode.json", "opencode.jsonc"].map(|name| folder.join(name)).into()
            }
            _ => vec![self.user_file(client)],
        };
        if client == Client::OpenCode {
            files.extend(self.variable("OPENCODE_CONFIG").map(|file| self.working.join(file)));
            let more = self.variable("OPENCODE_CONFIG_DIR").map(|folder| self.working.join(folder));
            files.extend(
                more.iter()
                    .flat_map(|folder| ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name))),
            );
        }
        let mut seen = HashSet::new();
        files.retain(|file| file.exists() && seen.insert(real(file)));
        files
    }

    /// The configs that `client` reads only in `project`. They need not exist.
    pub fn project_files(&self, client: Client, project: &Path) -> Vec<PathBuf> {
        let names: &[&str] = match client {
            Client::ClaudeCode => &[".mcp.json"],
            Client::Cursor => &[".cursor/mcp.json"],
            Client::VsCode => &[".vscode/mcp.json"],
            Client::Codex => &[".codex/config.toml"],
            Client::Gemini => &[".gemini/settings.json"],
            Client::Zed => &[".zed/settings.json"],
            Client::OpenCode => {
                &["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"]
            }
            _ => &[],
        };
        // In the home folder, such a file can be the user's own.
        let own = real(&self.user_file(client));
        names.iter().map(|name| project.join(name)).filter(|file| real(file) != own).collect()
    }

    /// The folders that count as the project of an agent that is started in the working folder.
    pub(crate) fn projects_here(&self) -> Vec<PathBuf> {
        projects_around(&self.working)
    }

    /// The current project's folders, and the projects that `client` remembers and that still exist.
    pub fn projects(&self, client: Client, limits: &Limits) -> Vec<PathBuf> {
        let list = match client {
            Client::ClaudeCode | Client::Codex => Some(self.user_file(client)),
            Client::Gemini => Some(self.settings_folder(client).join("projects.json")),
            _ => None,
        };
        let bytes = list.and_then(|list| read_if_present(&list, limits).ok()?).unwrap_or_default();
        let mut projects = self.projects_here();
        projects.extend(
            known_projects(&bytes, limits).iter().filter(|folder| folder.is_dir()).map(|folder| real(folder)),
        );
        projects.sort();
        projects.dedup();
        projects
    }
}

/// The folders that count as the project of an agent in `folder`: that folder and its ancestors, up to the top of its
/// repository. A linked worktree also belongs to the repository that it was made from.
pub fn projects_around(folder: &Path) -> Vec<PathBuf> {
    let mut projects = Vec::new();
    for folder in real(folder).ancestors() {
        projects.push(folder.to_owned());
        let git = folder.join(".git");
        if git.exists() {
            let link = git.is_file().then(|| fs::read_to_string(git).ok()).flatten().unwrap_or_default();
            let main = link.strip_prefix("gitdir: ").and_then(|link| link.split_once("/.git/worktrees/"));
            projects.extend(main.map(|(main, _)| real(&folder.join(main))));
            break;
        }
    }
    projects
}

// Written by hand, since the environment holds secrets.
impl fmt::Debug for Places {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Places")
            .field("home", &self.home)
            .field("working", &self.working)
            .finish_non_exhaustive()
    }
}
