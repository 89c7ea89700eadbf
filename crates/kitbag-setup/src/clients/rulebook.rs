//! Finds the files that hold a client's rules, and says what those mean for a server that is imported.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use kitbag_core::{Error, Limits, SourceKind};
use kitbag_import::clients::{Decision, Obstacle, Rule, RuleForm, Rules, Server, read_rules};

use super::{Client, Places, policy};
use crate::files::read_if_present;

/// One file with rules.
#[derive(Clone, Debug)]
pub(super) struct RuleFile {
    pub(super) path: PathBuf,
    /// The project in which the file applies, or `None` if it applies everywhere.
    pub(super) project: Option<PathBuf>,
    /// Whether Kitbag cannot edit the file, because it is an administrator's or is read-only.
    pub(super) is_fixed: bool,
    /// The file's rules, or why they cannot be read.
    pub(super) content: Result<Rules, Error>,
}

/// A client's files of rules, from the lowest precedence to the highest.
#[derive(Clone, Debug)]
pub(super) struct Rulebook {
    pub(super) client: Client,
    pub(super) files: Vec<RuleFile>,
}

impl RuleFile {
    pub(super) fn rules(&self) -> &[Rule] {
        self.content.as_ref().map_or(&[], |content| &content.rules)
    }

    /// Whether the file applies in any place where a server of `project` runs. `None` means a server of every project.
    pub(super) fn concerns(&self, project: Option<&Path>) -> bool {
        self.project.as_deref().zip(project).is_none_or(|(own, other)| own.starts_with(other))
    }

    /// Whether the file applies in every place where a server of `project` runs.
    fn governs(&self, project: Option<&Path>) -> bool {
        self.project.is_none() || self.project.as_deref() == project
    }
}

impl Rulebook {
    /// The rules of the user, of an administrator, and of each project that is known or is in `projects`.
    pub(super) fn read(client: Client, projects: &[PathBuf], places: &Places, limits: &Limits) -> Self {
        let mut paths: Vec<_> =
            user_files(client, places).into_iter().map(|path| (path, None, false)).collect();
        for project in places.projects(client, limits).iter().chain(projects) {
            let files = project_files(client, project, places);
            paths.extend(files.into_iter().map(|path| (path, Some(project.clone()), false)));
        }
        paths.extend(managed_files(client).into_iter().map(|path| (path, None, true)));
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        for (path, project, is_managed) in paths {
            let Ok(metadata) = fs::metadata(&path) else { continue };
            if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                continue;
            }
            let parse =
                |bytes: Option<Vec<u8>>| read_rules(client, &path, &bytes.unwrap_or_default(), limits);
            let mut content = read_if_present(&path, limits).and_then(parse);
            let is_fixed = is_managed || metadata.permissions().readonly();
            // A user's policy can be copied even from a read-only file, since the copy goes to Kitbag's own policy
            // file.
            let needs_file = |rule: &&mut Rule| is_managed || !matches!(rule.form, RuleForm::Policy(_));
            let rules = content.iter_mut().flat_map(|content| &mut content.rules);
            rules.filter(|rule| is_fixed && needs_file(rule)).for_each(|rule| rule.form = RuleForm::Fixed);
            files.push(RuleFile { path, project, is_fixed, content });
        }
        Self { client, files }
    }

    /// The rules of one config that is in none of the client's places.
    pub(super) fn of_config(client: Client, name: &Path, bytes: &[u8], limits: &Limits) -> Self {
        let file =
            |rules| RuleFile { path: name.to_owned(), project: None, is_fixed: true, content: Ok(rules) };
        // A pasted piece of a config does not parse by itself, and has no settings around it.
        Self { client, files: read_rules(client, name, bytes, limits).map(file).into_iter().collect() }
    }

    /// Switches `server` off wherever the client does, and filters out the tools that the client always denies.
    pub(super) fn apply_to(&self, server: &mut Server, is_in_project_file: bool) {
        let project = server.project.clone();
        let files = || self.files.iter().filter(|file| file.concerns(project.as_deref()));
        for (file, content) in files().filter_map(|file| Some((file, file.content.as_ref().ok()?))) {
            let switches = (content.switched_off.iter()).filter(|off| {
                off.server.eq_ignore_ascii_case(&server.name)
                    && (is_in_project_file || !off.is_for_project_files)
            });
            let is_unlisted = content.only_servers.as_ref().is_some_and(|only| !only.contains(&server.name));
            let places = switches.map(|off| off.project.as_ref().or(file.project.as_ref()));
            for place in places.chain(is_unlisted.then_some(file.project.as_ref())) {
                match place {
                    Some(place) if project.is_none() => server.not_in.push(place.clone()),
                    Some(place) if project.as_ref() != Some(place) => {}
                    _ => server.enabled = false,
                }
            }
        }

        let rules: Vec<_> =
            files().flat_map(|file| file.rules().iter().map(move |rule| (file, rule))).collect();
        for (index, (file, rule)) in rules.iter().enumerate() {
            let Some(pattern) = rule.pattern_within(self.client, &server.name) else { continue };
            let undoes = |other: &Rule| {
                other.decision != Decision::Deny
                    && other.may_concern(self.client, &server.name)
                    && other.may_overlap(rule)
            };
            // A deny rule can be overridden: in OpenCode by a later rule, and in Gemini by a rule of higher priority.
            let is_undone = || match (self.client, &rule.form) {
                (Client::OpenCode, _) => rules[index + 1..].iter().any(|(_, later)| undoes(later)),
                (_, RuleForm::Policy(_)) => {
                    rules.iter().map(|(_, other)| *other).chain(&server.rules).any(undoes)
                }
                _ => false,
            };
            let is_final = (rule.decision, rule.limit) == (Decision::Deny, None)
                && file.governs(project.as_deref())
                && !is_undone();
            match (&mut server.source.kind, pattern.parse()) {
                _ if is_final && pattern == "*" => server.enabled = false,
                (SourceKind::Mcp(mcp), Ok(filter)) if is_final && !pattern.contains('?') => {
                    let is_new = !mcp.deny.contains(&filter);
                    if is_new {
                        mcp.deny.push(filter);
                    }
                }
                _ if rule.form == RuleForm::Fixed => {
                    server.obstacles.push(cannot_copy(rule, Some(&file.path)))
                }
                _ => {}
            }
        }
    }
}

/// The obstacle that `rule` cannot be copied for the names that tools have through Kitbag.
pub(super) fn cannot_copy(rule: &Rule, file: Option<&Path>) -> Obstacle {
    let reason = format!("{} cannot be carried over", rule_label(rule, file));
    Obstacle::new(reason, rule.decision != Decision::Allow)
}

/// How messages refer to a rule of `file`, or with `None` to a rule in a server's entry.
pub(super) fn rule_label(rule: &Rule, file: Option<&Path>) -> String {
    file.map_or_else(|| rule.label.clone(), |file| format!("{} in {}", rule.label, file.display()))
}

fn user_files(client: Client, places: &Places) -> Vec<PathBuf> {
    let (mut files, folder) = (places.user_files(client), places.settings_folder(client));
    match client {
        Client::ClaudeCode => files.extend(claude_files(&folder, &["settings.json"])),
        Client::Gemini => {
            files.push(folder.join("mcp-server-enablement.json"));
            let policies = files_under(&folder.join("policies"), "toml", 0);
            files.extend(policies.into_iter().filter(|file| *file != policy::file(places)));
        }
        Client::OpenCode => files.extend(opencode_agents(&folder)),
        Client::Cursor => files.extend(["permissions.json", "cli-config.json"].map(|name| folder.join(name))),
        _ => {}
    }
    files
}

fn project_files(client: Client, project: &Path, places: &Places) -> Vec<PathBuf> {
    let configs = places.project_files(client, project);
    match client {
        Client::ClaudeCode => {
            claude_files(&project.join(".claude"), &["settings.json", "settings.local.json"])
        }
        Client::OpenCode => [configs, opencode_agents(&project.join(".opencode"))].concat(),
        Client::Cursor => {
            ["permissions.json", "cli.json"].map(|name| project.join(".cursor").join(name)).into()
        }
        Client::Codex | Client::Gemini | Client::Zed => configs,
        _ => Vec::new(),
    }
}

fn managed_files(client: Client) -> Vec<PathBuf> {
    let folder = |unix: &str, macos: &str, windows: &str| match std::env::consts::OS {
        "macos" => Path::new("/Library/Application Support").join(macos),
        "windows" => PathBuf::from(windows),
        _ => Path::new("/etc").join(unix),
    };
    match client {
        Client::ClaudeCode => {
            let folder = folder("claude-code", "ClaudeCode", r"C:\Program Files\ClaudeCode");
            let more = files_under(&folder.join("managed-settings.d"), "json", 0);
            [vec![folder.join("managed-settings.json")], more].concat()
        }
        Client::Gemini => {
            let folder = folder("gemini-cli", "GeminiCli", r"C:\ProgramData\gemini-cli");
            [vec![folder.join("settings.json")], files_under(&folder.join("policies"), "toml", 0)].concat()
        }
        Client::OpenCode => {
            let folder = folder("opencode", "opencode", r"C:\ProgramData\opencode");
            ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name)).into()
        }
        _ => Vec::new(),
    }
}

fn claude_files(folder: &Path, settings: &[&str]) -> Vec<PathBuf> {
    let markdown = ["agents", "commands", "skills"]
        .into_iter()
        .flat_map(|name| files_under(&folder.join(name), "md", 1));
    settings.iter().map(|name| folder.join(name)).chain(markdown).collect()
}

fn opencode_agents(folder: &Path) -> Vec<PathBuf> {
    ["agent", "agents"].into_iter().flat_map(|name| files_under(&folder.join(name), "md", 1)).collect()
}

/// The files with `extension` in `folder` and down to `depth` folders below it, sorted by path.
fn files_under(folder: &Path, extension: &str, depth: usize) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.is_file() && path.extension().is_some_and(|own| own == extension) {
            files.push(path);
        } else if depth > 0 {
            files.extend(files_under(&path, extension, depth - 1));
        }
    }
    files.sort();
    files
}
