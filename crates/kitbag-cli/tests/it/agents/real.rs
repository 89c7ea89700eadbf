//! How each agent is set up and run, in a scratch home with a keychain of its own.

use std::{fs, path::PathBuf, process::Command};

use kitbag_testkit::{TestKeychain, peers};
use serde_json::{Value, json};

use super::model::{Heard, Model, Script};
use crate::support::{KITBAG, Ran, User, text};

/// Seconds after which an agent counts as hung.
const PATIENCE: &str = "240";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Make {
    ClaudeCode,
    Codex,
    Gemini,
    Opencode,
}

/// One person's machine, with one agent on it.
pub(super) struct Machine {
    pub(super) make: Make,
    pub(super) user: User,
    keychain: TestKeychain,
    model: Model,
}

impl Make {
    /// The agent's name in `kitbag install`.
    pub(super) fn name(self) -> &'static str {
        ["claude-code", "codex", "gemini", "opencode"][self as usize]
    }

    /// The name that the agent gives as an MCP client, which the audit log records.
    pub(super) fn who(self) -> &'static str {
        ["mcp:claude-code", "mcp:codex-mcp-client", "mcp:gemini-cli-mcp-client", "mcp:opencode"]
            [self as usize]
    }

    /// The packages are installed without their scripts, so a native program is taken from its platform's package.
    fn program(self) -> Vec<PathBuf> {
        let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        match self {
            Self::ClaudeCode => {
                vec![peers::agent_file(&format!("@anthropic-ai/claude-code-linux-{arch}/claude"))]
            }
            Self::Codex => vec![peers::node(), peers::agent_file("@openai/codex/bin/codex.js")],
            Self::Gemini => vec![peers::node(), peers::agent_file("@google/gemini-cli/bundle/gemini.js")],
            Self::Opencode => vec![peers::agent_file(&format!("opencode-linux-{arch}/bin/opencode"))],
        }
    }
}

impl Machine {
    pub(super) fn with(make: Make) -> Self {
        let machine =
            Self { make, user: User::new(), keychain: TestKeychain::start(), model: Model::start() };
        let base_url = machine.model.url() + "/v1";
        match make {
            Make::ClaudeCode => {}
            Make::Codex => machine.append(
                ".codex/config.toml",
                &format!(
                    "model = 'gpt-5.4'\nmodel_provider = 'scripted'\ncheck_for_update_on_startup = false\n\
                     analytics.enabled = false\n[model_providers.scripted]\nname = 'scripted'\n\
                     base_url = '{base_url}'\nenv_key = 'MODEL_KEY'\nwire_api = 'responses'\n"
                ),
            ),
            Make::Gemini => machine.edit(".gemini/settings.json", |settings| {
                *settings = json!({
                    "security": { "auth": { "selectedType": "gemini-api-key" } },
                    "telemetry": { "enabled": false },
                    "privacy": { "usageStatisticsEnabled": false },
                    "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
                });
            }),
            Make::Opencode => machine.edit(".config/opencode/opencode.json", |config| {
                let options = json!({ "baseURL": base_url, "apiKey": "made-up" });
                let provider =
                    json!({ "npm": "@ai-sdk/openai-compatible", "options": options, "models": { "m": {} } });
                *config = json!({ "model": "scripted/m", "provider": { "scripted": provider } });
            }),
        }
        machine
    }

    /// Runs the agent's own `mcp add`, in its default scope.
    pub(super) fn add_server(&self, name: &str, variable: &str, command: &[&str]) {
        let flags: &[&str] = match self.make {
            Make::Gemini => &["-e", variable, name, command[0], "--"],
            _ => &[name, "--env", variable, "--", command[0]],
        };
        self.agent(&[&["mcp", "add"], flags, &command[1..]].concat());
    }

    /// Denies one tool of the server that was added last, as the agent's manual says to.
    pub(super) fn deny(&self, server: &str, tool: &str) {
        match self.make {
            Make::ClaudeCode => self.edit(".claude/settings.json", |settings| {
                settings["permissions"]["deny"] = json!([format!("mcp__{server}__{tool}")]);
            }),
            Make::Codex => {
                let (path, table) =
                    (self.user.path(".codex/config.toml"), format!("[mcp_servers.{server}]\n"));
                let config = fs::read_to_string(&path).unwrap();
                assert!(config.contains(&table), "{config}");
                fs::write(path, config.replace(&table, &format!("{table}disabled_tools = ['{tool}']\n")))
                    .unwrap();
            }
            Make::Gemini => self.edit("work/.gemini/settings.json", |settings| {
                settings["mcpServers"][server]["excludeTools"] = json!([tool]);
            }),
            Make::Opencode => self.edit(".config/opencode/opencode.json", |config| {
                config["permission"][format!("{server}_{tool}")] = "deny".into();
            }),
        }
    }

    /// Gives the agent one task to do unattended. The agent's own settings let the tools in `allowed` run without asking.
    pub(super) fn work(&self, allowed: &[&str], script: Script) -> Heard {
        let setting =
            |tool| ["-c".to_owned(), format!("mcp_servers.kitbag.tools.{tool}.approval_mode='approve'")];
        let settings: Vec<_> = allowed.iter().flat_map(setting).collect();
        let flags = match self.make {
            Make::ClaudeCode => vec!["--allowedTools", "mcp__kitbag"],
            Make::Codex => settings.iter().map(String::as_str).collect(),
            Make::Gemini => vec!["--approval-mode", "yolo"],
            Make::Opencode => Vec::new(),
        };
        self.work_with(&flags, script)
    }

    pub(super) fn work_with(&self, flags: &[&str], script: Script) -> Heard {
        let task: &[&str] = match self.make {
            Make::ClaudeCode => &["-p", "go"],
            Make::Codex => &["exec", "--skip-git-repo-check", "go"],
            Make::Gemini => &["-m", "gemini-2.5-pro", "-p", "go"],
            Make::Opencode => &["run", "--pure", "go"],
        };
        self.model.during(script, || self.agent(&[task, flags].concat()))
    }

    pub(super) fn kitbag(&self, args: &[&str], stdin: &str) -> Ran {
        let mut command = self.command(KITBAG);
        command.args(args);
        Ran::of(command, stdin)
    }

    pub(super) fn kitbag_json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.kitbag(&[&["--json"], args].concat(), "").ok()).unwrap()
    }

    fn agent(&self, args: &[&str]) {
        let (mut command, url) = (self.command("timeout"), self.model.url());
        command.arg(PATIENCE).args(self.make.program()).args(args);
        let on = |names: &str| names.split(' ').map(|name| (name.to_owned(), "1")).collect::<Vec<_>>();
        match self.make {
            Make::ClaudeCode => command
                .envs([
                    ("ANTHROPIC_BASE_URL", &*url),
                    ("ANTHROPIC_API_KEY", "made-up"),
                    ("ENABLE_TOOL_SEARCH", "false"),
                ])
                .envs(on("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_AUTOUPDATER")),
            Make::Codex => command.env("MODEL_KEY", "made-up"),
            Make::Gemini => command
                .envs([("GOOGLE_GEMINI_BASE_URL", &*url), ("GEMINI_API_KEY", "made-up")])
                .env("GEMINI_CLI_TRUST_WORKSPACE", "true"),
            Make::Opencode => command.envs(
                on("AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD SHARE")
                    .into_iter()
                    .map(|(name, on)| (format!("OPENCODE_DISABLE_{name}"), on)),
            ),
        };
        Ran::of(command, "").ok();
    }

    /// A command whose environment has only the scratch home and its keychain.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.user.path("work")).env_clear().envs(self.keychain.env());
        command.env("PATH", format!("{}:/usr/bin:/bin", text(peers::node().parent().unwrap())));
        command.env("HOME", self.user.path("")).env("USER", "ada").env("TMPDIR", self.user.path("work"));
        command
    }

    fn append(&self, file: &str, text: &str) {
        let path = self.user.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, fs::read_to_string(&path).unwrap_or_default() + text).unwrap();
    }

    fn edit(&self, file: &str, change: impl FnOnce(&mut Value)) {
        self.append(file, "");
        let path = self.user.path(file);
        let mut settings = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap_or_default();
        change(&mut settings);
        fs::write(path, format!("{settings:#}")).unwrap();
    }
}
