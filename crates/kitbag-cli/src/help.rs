//! The help: commands in groups, first steps first, and an example for each.

#[cfg(test)]
mod reference;

use std::fmt::Write;

use clap::{Command, CommandFactory};

use crate::cli::Cli;

const GROUPS: &[(&str, &[&str])] = &[
    ("First steps", &["import", "find", "add", "install", "doctor"]),
    ("Use tools", &["list", "search", "show", "call", "script", "result", "serve"]),
    ("The built-in agent and background runs", &["run", "session", "schedule", "worker"]),
    ("Control and audit access", &["loadout", "explain", "approve", "log", "token", "grant", "person", "ui"]),
    (
        "Manage tools",
        &[
            "status",
            "broker",
            "set",
            "rename",
            "connect",
            "login",
            "disconnect",
            "disable",
            "enable",
            "restart",
            "refresh",
            "remove",
        ],
    ),
    ("Files and revisions", &["apply", "export", "trust", "lock", "history", "rollback"]),
    (
        "This installation",
        &["model", "backup", "restore", "store", "vault", "uninstall", "completions", "schema"],
    ),
];

/// The arguments of examples, for each command whose own help has none.
const EXAMPLES: &[(&str, &[&str])] = &[
    ("apply", &["tools.yaml"]),
    ("backup", &["kitbag.backup", "kitbag.backup < passphrase.txt"]),
    ("connect", &["github", "github --again"]),
    ("disable", &["github"]),
    ("disconnect", &["github"]),
    ("enable", &["github"]),
    ("export", &["--format yaml > tools.yaml"]),
    ("history", &["-n 5"]),
    ("list", &["", "--loadout review --json"]),
    ("loadout", &["set review git memory --read-only", "show review"]),
    ("loadout list", &["--json"]),
    ("loadout remove", &["review"]),
    ("loadout show", &["review"]),
    ("login", &["tracker", "tracker --no-browser"]),
    ("model", &["add claude --anthropic --model claude-sonnet-5-6", "pull"]),
    ("model check", &["", "local"]),
    ("model default", &["local"]),
    ("model list", &["--json"]),
    ("model remove", &["local"]),
    ("refresh", &["memory", "memory --accept"]),
    ("remove", &["memory"]),
    ("restart", &["memory"]),
    ("restore", &["kitbag.backup", "kitbag.backup --dry-run"]),
    ("rollback", &["12"]),
    ("schedule", &["add nudge '0 9 * * MON-FRI' flows.nudge", "list"]),
    ("schedule add", &["nudge '0 9 * * MON-FRI' flows.nudge days=3 --loadout support --zone Europe/Berlin"]),
    ("schedule list", &["--json"]),
    ("schedule remove", &["nudge"]),
    ("worker", &[""]),
    ("broker", &["stop"]),
    ("broker serve", &[""]),
    ("broker stop", &[""]),
    ("script", &["run overdue.js day=2030-01-31", "resume last"]),
    ("script cancel", &["last"]),
    ("script list", &["-n 5"]),
    ("script resume", &["last", "last --answer yes"]),
    (
        "script run",
        &[
            "overdue.js day=2030-01-31 --loadout support",
            "refunds.js orders:='[17, 18]' --key march",
            "- < overdue.js",
        ],
    ),
    ("script show", &["last --json"]),
    ("serve", &["--loadout review", "--http 8080", "--http 127.0.0.1:8080 --no-auth"]),
    ("session", &["list", "resume last"]),
    ("session cancel", &["last"]),
    ("session list", &["-n 5"]),
    ("session remove", &["19b56"]),
    ("session resume", &["last --max-steps 10", "last --answer main", "--abandoned"]),
    ("session show", &["last"]),
    ("show", &["git", "git.log"]),
    ("status", &["--json"]),
    ("store", &["status"]),
    ("store check", &["--json"]),
    ("store copy", &["postgres://kitbag@localhost/kitbag"]),
    ("store recover", &[""]),
    ("store status", &["--json"]),
    ("token", &["create ci --loadout review --expires 30d", "list"]),
    ("token create", &["ci --loadout review --expires 30d", "alice --admin --owner acme"]),
    ("token list", &["--json"]),
    ("token revoke", &["ci"]),
    ("grant", &["add group:engineering --loadout review", "list"]),
    ("grant add", &["group:engineering --loadout review", "user:ada@example.com --admin"]),
    ("grant list", &["--json"]),
    ("grant remove", &["group:engineering --loadout review", "user:ada@example.com"]),
    ("person", &["list", "remove ada@example.com"]),
    ("person list", &["--json"]),
    ("person remove", &["ada@example.com"]),
    ("person restore", &["ada@example.com"]),
    ("vault", &["status", "init --key-file ~/.kitbag.key"]),
    ("vault init", &["--key-file ~/.kitbag.key", "--keychain"]),
    ("vault keygen", &["> ~/.kitbag.key"]),
    ("vault rotate", &[""]),
    ("vault status", &[""]),
];

/// The command line, with its help.
pub(crate) fn command() -> Command {
    let command = Cli::command();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}{}{{options}}{{after-help}}",
        grouped(&command),
        heading(&command, "Options"),
    );
    command.help_template(template).mut_subcommands(|command| with_examples(command, ""))
}

fn heading(command: &Command, title: &str) -> String {
    let style = command.get_styles().get_header();
    format!("{style}{title}:{style:#}\n")
}

fn grouped(command: &Command) -> String {
    let is_grouped = |name: &&str| GROUPS.iter().any(|(_, names)| names.contains(name));
    let others: Vec<_> =
        command.get_subcommands().map(Command::get_name).filter(|name| !is_grouped(name)).collect();
    let (style, mut text) = (command.get_styles().get_literal(), String::new());
    for (title, names) in GROUPS.iter().copied().chain((!others.is_empty()).then_some(("More", &others[..])))
    {
        text.push_str(&heading(command, title));
        for entry in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = entry.get_about().map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(text, "  {style}{:<12}{style:#} {about}", entry.get_name());
        }
        text.push('\n');
    }
    text
}

fn with_examples(command: Command, parents: &str) -> Command {
    let path = format!("{parents}{}", command.get_name());
    let command = command.mut_subcommands(|inner| with_examples(inner, &format!("{path} ")));
    let own = command.get_after_help().map(|text| format!("{text}\n\n")).unwrap_or_default();
    let Some((_, examples)) = EXAMPLES.iter().find(|(name, _)| *name == path && !own.contains("Example"))
    else {
        return command;
    };
    let lines =
        examples.iter().map(|arguments| format!("\n  kitbag {path} {arguments}").trim_end().to_owned());
    let title = if examples.len() == 1 { "Example" } else { "Examples" };
    command.after_help(format!("{own}{title}:{}", lines.collect::<String>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words of the `kitbag` command in a line of shell.
    fn words(line: &str) -> Vec<String> {
        let (mut words, mut quote) = (vec![String::new()], None);
        for c in line[line.find("kitbag").unwrap()..].chars() {
            match (c, quote) {
                ('\'' | '"', None) => quote = Some(c),
                (_, Some(open)) if c == open => quote = None,
                ('>' | '<' | '|' | '&' | '#', None) => break,
                (' ', None) => words.push(String::new()),
                _ => words.last_mut().unwrap().push(c),
            }
        }
        words.retain(|word| !word.is_empty());
        words
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        let (mut waiting, mut faults) = (vec![command()], Vec::new());
        while let Some(next) = waiting.pop() {
            let help = next.get_after_help().map(ToString::to_string).unwrap_or_default().replace("\\\n", "");
            let is_example = |line: &&str| line.starts_with("  ") && line.contains(" kitbag ");
            let examples: Vec<_> = help.lines().filter(is_example).collect();
            if examples.is_empty() {
                faults.push(format!("`{}` has no example", next.get_name()));
            }
            for example in
                examples.iter().flat_map(|line| line.split("&&")).filter(|it| it.contains(" kitbag "))
            {
                let parsed = command().try_get_matches_from(words(example));
                faults.extend(parsed.err().map(|error| format!("{example}: {error}")));
            }
            waiting.extend(next.get_subcommands().cloned());
        }
        assert!(faults.is_empty(), "{faults:#?}");
    }

    #[test]
    fn every_command_is_in_one_group() {
        let command = command();
        let mut commands: Vec<_> = command.get_subcommands().map(Command::get_name).collect();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        commands.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(commands, grouped);
    }
}
