//! The variables that a server had from its client's environment, and does not get from Kitbag.

use kitbag_core::ToolId;

use super::{Found, ImportPlan, Intent, Places};

/// The prefixes of variables that only shells, terminals, desktops and agents read.
#[rustfmt::skip]
const NOT_FOR_SERVERS: &[&str] = &[
    "KITBAG_", "_", "PWD", "OLDPWD", "SHLVL", "HOSTNAME", "MAIL", "PS1", "HIST", "BASH", "ZSH", "LESS", "PAGER", "EDITOR", "VISUAL",
    "BROWSER", "MANPATH", "INFOPATH", "LS_COLORS", "LSCOLORS", "COLOR", "NO_COLOR", "COLUMNS", "LINES", "TERM", "TMUX", "VTE_",
    "ITERM_", "WT_", "WINDOWID", "SSH_", "XDG_", "XPC_", "GNOME_", "GTK", "QT_", "DESKTOP_", "SESSION_MANAGER", "VSCODE_",
    "CLAUDE_", "CODEX_", "GEMINI_CLI_", "OPENCODE_",
];

impl ImportPlan {
    /// The variables of `places` that some program of this import had from its client, and will not have,
    /// each with the first such tool.
    ///
    /// `configs` are those that the plan was made of.
    pub fn withheld<'a>(&'a self, configs: &[Found], places: &'a Places) -> Vec<(&'a str, &'a ToolId)> {
        let shared = |&(config, _): &(usize, usize)| {
            configs[config].config.client.is_none_or(|it| it.shares_environment())
        };
        let programs: Vec<_> = (self.tools.iter())
            .filter(|planned| {
                !matches!(planned.intent, Intent::Keep(_)) && planned.entries.iter().any(shared)
            })
            .filter_map(|planned| Some((&planned.definition.id, planned.definition.source.process()?)))
            .collect();
        let is_for_servers = |name: &&str| !NOT_FOR_SERVERS.iter().any(|start| name.starts_with(start));
        let names = places.variable_names().filter(is_for_servers);
        names
            .filter_map(|name| Some((name, programs.iter().find(|(_, program)| !program.gets(name))?.0)))
            .collect()
    }
}
