//! References to variables, files and prompts, in each client's spelling.

use std::path::{Path, PathBuf};

use super::{Client, Origin, Surroundings, own::environment, suspect};
use crate::{decode_text, document::Node};

/// A piece of a text, after its references are filled in.
#[derive(Clone)]
pub(super) enum Part {
    Text(String),
    Hidden(Hidden),
}

/// What a reference stands for, if that is a secret or is not known.
#[derive(Clone)]
pub(super) struct Hidden {
    pub(super) name: String,
    pub(super) value: Option<String>,
    /// Whether `name` is that of an environment variable.
    pub(super) is_variable: bool,
}

/// The parts joined into one text, or else the name of the first reference that has no value.
pub(super) fn joined(parts: &[Part]) -> Result<String, &str> {
    parts
        .iter()
        .map(|part| match part {
            Part::Text(text) => Ok(text.as_str()),
            Part::Hidden(Hidden { name, value, .. }) => value.as_deref().ok_or(name.as_str()),
        })
        .collect()
}

/// The context in which one config's references are expanded.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    /// With no known client, the brace syntax of every client is recognised.
    pub(super) client: Option<Client>,
    pub(super) origin: &'a Origin,
    pub(super) project: Option<&'a Path>,
    /// Whether the config's servers belong to that project alone, and run there.
    pub(super) is_scoped: bool,
    /// The entry whose arguments are being read. References to variables that it sets are left for its program to
    /// expand.
    pub(super) arguments_of: Option<&'a Node>,
    pub(super) root: &'a Node,
    pub(super) inputs: &'a [Node],
    pub(super) around: &'a dyn Surroundings,
}

impl Scope<'_> {
    pub(super) fn expand(&self, text: &str) -> Vec<Part> {
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some(next) = rest.chars().next() {
            let literal = || (Part::Text(next.into()), &rest[next.len_utf8()..]);
            let (part, after) = self.reference(rest, rest.len() == text.len()).unwrap_or_else(literal);
            match (parts.last_mut(), part) {
                (Some(Part::Text(last)), Part::Text(more)) => last.push_str(&more),
                (_, part) => parts.push(part),
            }
            rest = after;
        }
        parts
    }

    /// The reference that `text` starts with, and what follows it.
    fn reference<'t>(&self, text: &'t str, is_first: bool) -> Option<(Part, &'t str)> {
        use Client::{ClaudeCode, Cursor, Gemini, OpenCode, VsCode, Windsurf};
        let speaks = |clients: &[Client]| self.client.is_none_or(|client| clients.contains(&client));
        if self.client == Some(Gemini) && !text.starts_with("${") {
            let rest = text.strip_prefix('$')?;
            let (name, after) = rest.split_at(rest.find(|c| !is_name_character(c)).unwrap_or(rest.len()));
            // A password may hold a dollar sign.
            let is_meant = self.around.variable(name).is_some()
                || (is_first && after.is_empty())
                || !name.contains(char::is_lowercase);
            return (is_name(name) && is_meant && !self.is_left_alone(name))
                .then(|| (self.variable(name, None), after));
        }
        let opening = if self.client == Some(OpenCode) { "{" } else { "${" };
        let rest = text.strip_prefix(opening)?;
        let end = rest.find(['{', '}']).filter(|&end| rest[end..].starts_with('}'))?;
        let (inside, after) = (&rest[..end], &rest[end + 1..]);
        let path = |path: &Path| Part::Text(path.to_string_lossy().into_owned());
        let is_editor = speaks(&[Cursor, VsCode]);
        let part = match (inside, inside.split_once(':')) {
            (_, Some(("env", name))) if speaks(&[Cursor, VsCode, Windsurf, OpenCode]) => {
                self.variable(name, None)
            }
            (_, Some(("file", file))) if speaks(&[Windsurf, OpenCode]) => {
                let value = self.file(file).map(|text| text.trim().to_owned());
                let name = file.rsplit(['/', '\\']).next().unwrap_or(file).to_owned();
                Part::Hidden(Hidden { name, value: value.filter(|it| !it.is_empty()), is_variable: false })
            }
            (_, Some(("input", id))) if is_editor => self.input(id),
            ("userHome", _) if is_editor => path(self.around.home().components().as_path()),
            // In a user's config the workspace is wherever the agent works, which is also where Kitbag runs a process.
            ("workspaceFolder" | "workspaceRoot", _) if is_editor => {
                path(self.project.unwrap_or(Path::new(".")))
            }
            ("workspaceFolderBasename", _) if is_editor => {
                path(self.project.unwrap_or(self.around.working()).file_name()?.as_ref())
            }
            ("pathSeparator" | "/", _) if is_editor => Part::Text(std::path::MAIN_SEPARATOR.into()),
            ("CLAUDE_PLUGIN_ROOT", _) if speaks(&[ClaudeCode]) => {
                let folder = self.origin.project.as_deref()?;
                path(folder.parent().filter(|_| folder.ends_with(".claude-plugin")).unwrap_or(folder))
            }
            (_, split)
                if speaks(&[ClaudeCode])
                    && split.map_or(inside, |(name, _)| name) == "CLAUDE_PROJECT_DIR" =>
            {
                path(self.project.filter(|_| self.is_scoped).unwrap_or(Path::new(".")))
            }
            _ if speaks(&[ClaudeCode, Gemini]) => {
                let (name, default) = inside.split_once(":-").map_or((inside, None), |(a, b)| (a, Some(b)));
                let is_filled = is_name(name) && (default.is_some() || !self.is_left_alone(name));
                is_filled.then(|| self.variable(name, default))?
            }
            _ => return None,
        };
        Some((part, after))
    }

    /// Clients leave a reference to an unset variable as it is. In arguments that is often what was meant: the
    /// entry sets the variable for a bridge to fill in, or it is a shell script's own.
    fn is_left_alone(&self, name: &str) -> bool {
        let Some(entry) = self.arguments_of.filter(|_| self.around.variable(name).is_none()) else {
            return false;
        };
        environment(entry).any(|(own, _)| own == name) || !name.contains(char::is_uppercase)
    }

    pub(super) fn variable(&self, name: &str, default: Option<&str>) -> Part {
        // No tool may be handed the vault's key.
        let is_variable = is_name(name) && !is_kitbag_variable(name);
        match is_variable.then(|| self.around.variable(name)).flatten().or(default) {
            Some(value) if !suspect::is_secret(name, value) => Part::Text(value.to_owned()),
            value => {
                Part::Hidden(Hidden { name: name.to_owned(), value: value.map(str::to_owned), is_variable })
            }
        }
    }

    fn input(&self, id: &str) -> Part {
        let input = self.inputs.iter().find(|input| input.text_of("id") == Some(id));
        match input.filter(|it| it.flag("password") != Some(true)).and_then(|it| it.text_of("default")) {
            Some(default) => Part::Text(default.to_owned()),
            None => Part::Hidden(Hidden { name: id.to_owned(), value: None, is_variable: false }),
        }
    }

    /// `path`, with the home folder in place of a leading `~`.
    pub(super) fn at_home(&self, path: &str) -> PathBuf {
        Path::new(path).strip_prefix("~").map_or_else(|_| path.into(), |rest| self.around.home().join(rest))
    }

    /// The text of a file that the config names.
    pub(super) fn file(&self, path: &str) -> Option<String> {
        let beside = self.origin.folder.as_deref().filter(|_| self.client == Some(Client::OpenCode));
        let base = beside.or(self.project).unwrap_or(self.around.working());
        Some(decode_text(&self.around.read(&base.join(self.at_home(path)))?).ok()?.into_owned())
    }
}

/// Whether a variable is one of Kitbag's own settings, which no tool is given.
pub(super) fn is_kitbag_variable(name: &str) -> bool {
    name.to_uppercase().starts_with("KITBAG_")
}

pub(super) fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_character)
}

/// The variables of a `.env` file.
pub(super) fn dotenv(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        let (name, value) = (name.trim(), value.trim());
        let quoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.split_once(quote));
        let value = quoted.or_else(|| value.split_once(" #")).map_or(value, |(value, _)| value.trim_end());
        is_name(name).then_some((name, value))
    })
}
