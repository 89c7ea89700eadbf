//! The reference of commands, from their help.

use clap::{Arg, ArgAction, Command};

use super::{prose, table};
use crate::help::{GROUPS, command};

const OPENING: &str = "\
# Commands

`kitbag COMMAND --help` has the same text. [Concepts](../concepts.md#the-command-line) has the exit statuses, and
[limits and variables](limits.md) the environment.
";

pub(super) fn page() -> String {
    let mut root = command();
    root.build();
    let index = GROUPS.iter().map(|(title, names)| {
        let links: Vec<_> = names.iter().map(|name| format!("[`{name}`](#kitbag-{name})")).collect();
        vec![(*title).to_owned(), links.join(", ")]
    });
    let globals = root.get_arguments().filter(|arg| arg.is_global_set()).map(row);
    let mut page = OPENING.to_owned() + &table(&["group", "commands"], index);
    page += &table(&["Global options", "meaning"], globals);
    for name in GROUPS.iter().flat_map(|(_, names)| names.iter()) {
        page += &section(root.find_subcommand(name).unwrap(), "kitbag", "##");
    }
    page
}

/// A command, followed by those under it.
fn section(command: &Command, parents: &str, level: &str) -> String {
    let path = format!("{parents} {}", command.get_name());
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let mut text = format!("\n{level} {path}\n\n{}\n", sentence(&about));
    if command.has_subcommands() {
        for inner in command.get_subcommands().filter(|inner| inner.get_name() != "help") {
            text += &section(inner, &path, &format!("{level}#"));
        }
        return text;
    }
    let mut block = command.clone().render_usage().to_string();
    if let Some(notes) = command.get_after_help() {
        block += &format!("\n\n{notes}");
    }
    text += &format!("\n```text\n{block}\n```\n");

    let mut groups: Vec<(&str, Vec<_>)> = Vec::new();
    let is_own = |arg: &&Arg| !arg.is_global_set() && !arg.is_hide_set() && arg.get_id() != "help";
    for arg in command.get_positionals().chain(options(command)).filter(is_own) {
        let heading = arg.get_help_heading().unwrap_or("Arguments and options");
        match groups.iter_mut().find(|(title, _)| *title == heading) {
            Some((_, rows)) => rows.push(row(arg)),
            None => groups.push((heading, vec![row(arg)])),
        }
    }
    text.extend(groups.into_iter().map(|(heading, rows)| table(&[heading, "meaning"], rows)));
    text
}

fn options(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| !arg.is_positional())
}

fn row(arg: &Arg) -> Vec<String> {
    let short = arg.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let help = arg.get_long_help().or(arg.get_help()).unwrap_or_else(|| panic!("{arg} has no help"));
    let mut meaning = match help.to_string().split_once(" [default: ") {
        Some((help, default)) => {
            format!("{} Default: {}", sentence(help), sentence(default.trim_end_matches(']')))
        }
        None => sentence(&help.to_string()),
    };
    if arg.get_action().takes_values() {
        let choices: Vec<_> =
            arg.get_possible_values().iter().map(|choice| format!("`{}`", choice.get_name())).collect();
        if !choices.is_empty() {
            meaning += &format!(" One of {}.", choices.join(", "));
        }
        if let [default] = arg.get_default_values() {
            meaning += &format!(" Default: {}.", default.display());
        }
    }
    if matches!(arg.get_action(), ArgAction::Append) && !arg.is_positional() {
        meaning += " Can be repeated.";
    }
    vec![format!("{short}`{arg}`"), meaning]
}

/// Help has no full stop at its end.
fn sentence(help: &str) -> String {
    prose(help.trim_end_matches('.')) + "."
}
