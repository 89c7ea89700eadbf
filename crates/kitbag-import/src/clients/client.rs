//! The agents whose config files Kitbag knows.

use std::{fmt, str::FromStr};

use kitbag_core::{Error, ErrorCode, Result, nearest};

use crate::{Format, document::shown};

/// An agent that keeps MCP servers in a config file of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Client {
    /// Claude Desktop.
    ClaudeDesktop,
    /// Claude Code.
    ClaudeCode,
    /// Cursor.
    Cursor,
    /// Visual Studio Code.
    VsCode,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
    /// Windsurf.
    Windsurf,
    /// Zed.
    Zed,
    /// OpenCode.
    OpenCode,
}

impl Client {
    /// Every client.
    pub const ALL: &'static [Self] = &[
        Self::ClaudeDesktop,
        Self::ClaudeCode,
        Self::Cursor,
        Self::VsCode,
        Self::Codex,
        Self::Gemini,
        Self::Windsurf,
        Self::Zed,
        Self::OpenCode,
    ];

    /// Its name on the command line.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "claude-desktop",
            Self::ClaudeCode => "claude-code",
            Self::Cursor => "cursor",
            Self::VsCode => "vscode",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Windsurf => "windsurf",
            Self::Zed => "zed",
            Self::OpenCode => "opencode",
        }
    }

    /// The format of its config.
    pub fn format(self) -> Format {
        if self == Self::Codex { Format::Toml } else { Format::Json }
    }

    /// The key under which its config lists servers.
    pub fn section(self) -> &'static str {
        match self {
            Self::VsCode => "servers",
            Self::Codex => "mcp_servers",
            Self::Zed => "context_servers",
            Self::OpenCode => "mcp",
            _ => "mcpServers",
        }
    }

    /// The name by which this client's rules refer to the `tool` of the entry `server`.
    pub fn listed_name(self, server: &str, tool: &str) -> String {
        let legal = |text: &str, also: &str| -> String {
            text.chars()
                .map(|c| if c.is_ascii_alphanumeric() || also.contains(c) { c } else { '_' })
                .collect()
        };
        match self {
            Self::ClaudeCode => format!("mcp__{}__{}", legal(server, "-"), legal(tool, "-")),
            Self::Gemini => {
                legal(&format!("mcp_{}_{tool}", server.strip_prefix("mcp_").unwrap_or(server)), "-.:")
            }
            Self::OpenCode => legal(&format!("{server}_{tool}"), "-"),
            _ => format!("{server}:{tool}"),
        }
    }

    /// The key of an entry that lists the tools to leave out, if it has one.
    #[doc(hidden)]
    pub fn filter_key(self) -> Option<&'static str> {
        match self {
            Self::Codex => Some("disabled_tools"),
            Self::Gemini => Some("excludeTools"),
            Self::Windsurf => Some("disabledTools"),
            _ => None,
        }
    }

    /// Whether it is usually started from a desktop, and so lacks the variables of a shell.
    pub fn is_desktop_app(self) -> bool {
        !matches!(self, Self::ClaudeCode | Self::Codex | Self::Gemini | Self::OpenCode)
    }

    /// The most tools that it shows a model, over all its servers, where it is known to have a limit.
    pub fn max_tools(self) -> Option<usize> {
        match self {
            Self::Windsurf => Some(100),
            Self::VsCode => Some(128),
            _ => None,
        }
    }

    /// The longest name that this client accepts for a tool of the entry `kitbag`, not counting the prefix that the
    /// client adds.
    pub fn max_name_length(self) -> usize {
        let (whole, prefix) = match self {
            Self::ClaudeCode | Self::Codex => (64, "mcp__kitbag__"),
            Self::Cursor => (60, "kitbag_"),
            Self::VsCode => (64, "mcp_kitbag_"),
            Self::Gemini => (63, "mcp_kitbag_"),
            Self::OpenCode => (64, "kitbag_"),
            Self::ClaudeDesktop | Self::Windsurf | Self::Zed => (64, ""),
        };
        whole - prefix.len()
    }

    /// Whether it searches tools itself, so that `direct` suits it better than `search`.
    pub fn searches_tools(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Codex)
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Client {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|client| client.as_str().eq_ignore_ascii_case(text)).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|client| client.as_str()).collect();
            let hint = match nearest(text, names.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("use one of {}", names.join(", ")),
            };
            Error::new(ErrorCode::Usage, format!("there is no client `{}`", shown(text))).with_hint(hint)
        })
    }
}
