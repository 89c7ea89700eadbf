//! The rules that stand outside the servers' entries: in settings, policies and the front matter of agents.

use std::path::{Path, PathBuf};

use kitbag_core::{Limits, Result};

use super::{Decision, Rule, RuleForm, RuleLimit, Subject};
use crate::{
    Format,
    clients::{
        Client, entry,
        own::{is_enabled, read_document, sections},
    },
    decode_text,
    document::{Node, shown},
};

/// What one of a client's files says about servers and their tools.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Rules {
    /// The file's rules, in the order in which the client evaluates them.
    pub rules: Vec<Rule>,
    /// The servers that it keeps from starting.
    pub switched_off: Vec<SwitchedOff>,
    /// The only servers that may start, if it limits them.
    pub only_servers: Option<Vec<String>>,
}

/// A server that a file keeps from starting.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SwitchedOff {
    /// The name of its entry.
    pub server: String,
    /// The project in which it is off, where the file names one.
    pub project: Option<PathBuf>,
    /// Whether this applies only to servers that are defined in a project's own file.
    pub is_for_project_files: bool,
}

/// Reads the rules in `bytes`. The name in `path` says what kind of file it is.
pub fn read_rules(client: Client, path: &Path, bytes: &[u8], limits: &Limits) -> Result<Rules> {
    let (mut found, name) = (Rules::default(), path.display().to_string());
    let format = match path.extension().and_then(|extension| extension.to_str()) {
        Some("md") => {
            found.front_matter(client, &decode_text(bytes).map_err(|error| error.context(&name))?);
            return Ok(found);
        }
        Some("toml") => Format::Toml,
        _ => client.format(),
    };
    let Some(document) = read_document(&name, bytes, Some(format), limits)? else { return Ok(found) };
    let root = document.root();
    match client {
        Client::ClaudeCode => found.claude_code(root),
        Client::Gemini if format == Format::Toml => found.policies(root)?,
        Client::Gemini if path.ends_with("mcp-server-enablement.json") => {
            let off = root.object_members().filter(|(_, state)| !is_enabled(state));
            off.for_each(|(server, _)| found.switch_off(server));
        }
        Client::Gemini => found.gemini(root),
        Client::OpenCode => found.opencode(root)?,
        Client::Cursor => found.cursor(root),
        Client::Zed => found.zed(root),
        _ => {}
    }
    if matches!(client, Client::Codex | Client::OpenCode) {
        found.overlays(client, root);
    }
    Ok(found)
}

fn texts<'a>(root: &'a Node, keys: &[&str]) -> impl Iterator<Item = &'a str> + use<'a> {
    root.at(keys).map(Node::list_items).unwrap_or_default().iter().filter_map(Node::as_text)
}

fn members<'a>(root: &'a Node, keys: &[&str]) -> impl Iterator<Item = (&'a str, &'a Node)> + use<'a> {
    root.at(keys).into_iter().flat_map(Node::object_members)
}

fn owned(keys: &[&str]) -> Vec<String> {
    keys.iter().map(|&key| key.to_owned()).collect()
}

fn quoted(text: &str) -> String {
    format!("`{}`", shown(text))
}

fn decision(word: Option<&str>) -> Decision {
    match word {
        Some("allow" | "true") => Decision::Allow,
        Some("deny" | "false") => Decision::Deny,
        _ => Decision::Ask,
    }
}

/// To Claude Code, a server's name alone stands for all of its tools.
fn claude_subject(name: &str) -> Subject {
    let is_server =
        name.strip_prefix("mcp__").is_some_and(|rest| !rest.contains("__") && !rest.ends_with('*'));
    Subject::Listed(if is_server { format!("{name}__*") } else { name.to_owned() })
}

impl Rules {
    fn fixed(&mut self, label: String, decision: Decision, subject: Subject) {
        self.rules.push(Rule::new(label, decision, RuleForm::Fixed, subject));
    }

    /// Adds a rule that binds only one agent or profile, so other agents may still do what it denies.
    fn for_an_agent(&mut self, label: String, decision: Decision, subject: Subject) {
        self.rules
            .push(Rule::new(label, decision, RuleForm::Fixed, subject).limited(Some(RuleLimit::Agents)));
    }

    fn switch_off(&mut self, server: &str) {
        self.switched_off.push(SwitchedOff {
            server: server.to_owned(),
            project: None,
            is_for_project_files: false,
        });
    }

    /// Adds a rule for each item of the list at `keys`: a tool's name, perhaps followed by a condition in parentheses.
    fn list(&mut self, root: &Node, keys: &[&str], decision: Decision, subject: impl Fn(&str) -> Subject) {
        for text in texts(root, keys) {
            let (name, condition) = text.split_at(text.find('(').unwrap_or(text.len()));
            let limit = (!condition.is_empty()).then_some(RuleLimit::Arguments);
            let form = RuleForm::Item { keys: owned(keys), condition: condition.to_owned() };
            self.rules.push(Rule::new(quoted(text), decision, form, subject(name)).limited(limit));
        }
    }

    /// Adds a rule for each hook. These cannot be copied, since a hook's script reads the tool's name, which changes.
    fn hooks(&mut self, root: &Node) {
        for (event, hooks) in members(root, &["hooks"]) {
            let can_refuse = ["PreToolUse", "PermissionRequest", "BeforeTool"].contains(&event);
            let decision = if can_refuse { Decision::Ask } else { Decision::Allow };
            for matcher in hooks.list_items().iter().filter_map(|hook| hook.text_of("matcher")) {
                // What follows the first group or class of a regular expression may be anything.
                for choice in matcher.split('|').map(|choice| choice.trim_matches(['^', '$', '(', ')', ' ']))
                {
                    let plain = choice.split(['(', '[', '\\']).next().unwrap_or_default();
                    let pattern = plain.replace(".*", "*").replace(".+", "*");
                    let label = format!("the {event} hook for {}", quoted(matcher));
                    self.fixed(
                        label,
                        decision,
                        Subject::Listed(format!("{}*", pattern.trim_end_matches('*'))),
                    );
                }
            }
        }
    }

    fn claude_code(&mut self, root: &Node) {
        for (key, decision) in [("allow", Decision::Allow), ("ask", Decision::Ask), ("deny", Decision::Deny)]
        {
            self.list(root, &["permissions", key], decision, claude_subject);
        }
        self.hooks(root);
        let names = |list: &Node| -> Vec<_> {
            list.list_items()
                .iter()
                .filter_map(|item| item.text_of("serverName"))
                .map(str::to_owned)
                .collect()
        };
        root.get("deniedMcpServers").into_iter().flat_map(names).for_each(|server| self.switch_off(&server));
        self.only_servers = root.get("allowedMcpServers").map(names);
        let projects = members(root, &["projects"]).map(|(folder, node)| (Some(PathBuf::from(folder)), node));
        for (project, node) in [(None, root)].into_iter().chain(projects) {
            for (key, is_for_project_files) in
                [("disabledMcpServers", false), ("disabledMcpjsonServers", true)]
            {
                self.switched_off.extend(texts(node, &[key]).map(|server| SwitchedOff {
                    server: server.to_owned(),
                    project: project.clone(),
                    is_for_project_files,
                }));
            }
        }
    }

    fn gemini(&mut self, root: &Node) {
        let listed = |name: &str| Subject::Listed(name.to_owned());
        self.list(root, &["tools", "core"], Decision::Allow, listed);
        self.list(root, &["tools", "allowed"], Decision::Allow, listed);
        self.list(root, &["tools", "confirmationRequired"], Decision::Ask, listed);
        self.list(root, &["tools", "exclude"], Decision::Deny, |name| match name.starts_with("mcp_") {
            true => listed(name),
            false => Subject::Named { server: None, pattern: name.to_owned() },
        });
        self.hooks(root);
        texts(root, &["mcp", "excluded"]).for_each(|server| self.switch_off(server));
        let only: Vec<_> = texts(root, &["mcp", "allowed"]).map(str::to_owned).collect();
        self.only_servers = (!only.is_empty() && !only.iter().any(|name| name == "*")).then_some(only);
    }

    fn policies(&mut self, root: &Node) -> Result<()> {
        for policy in root.get("rule").map(Node::list_items).unwrap_or_default() {
            let has = |keys: &[&str]| keys.iter().any(|key| policy.get(key).is_some());
            let limit = if has(&["argsPattern", "toolAnnotations"]) {
                Some(RuleLimit::Arguments)
            } else if has(&["modes", "subagent", "interactive"]) {
                Some(RuleLimit::Agents)
            } else {
                None
            };
            let decision = decision(policy.text_of("decision"));
            for tool in policy.text_of("toolName").into_iter().chain(texts(policy, &["toolName"])) {
                let (label, subject) = match policy.text_of("mcpName") {
                    None => (quoted(tool), Subject::Listed(tool.to_owned())),
                    Some(server) => (
                        format!("{} of {}", quoted(tool), quoted(server)),
                        Subject::Named {
                            server: (server != "*").then(|| server.to_owned()),
                            pattern: tool.to_owned(),
                        },
                    ),
                };
                self.rules.push(
                    Rule::new(label, decision, RuleForm::Policy(policy.to_json()?), subject).limited(limit),
                );
            }
        }
        Ok(())
    }

    fn opencode(&mut self, root: &Node) -> Result<()> {
        let sections = ["agent", "agents", "mode"].into_iter();
        let agents = sections.flat_map(|key| members(root, &[key]).map(move |(name, _)| vec![key, name]));
        for scope in [Vec::new()].into_iter().chain(agents) {
            let limit = (!scope.is_empty()).then_some(RuleLimit::Agents);
            let under = |key| [&scope[..], &[key]].concat();
            let mut add = |name: &str, word, form| {
                self.rules.push(
                    Rule::new(quoted(name), decision(word), form, Subject::Listed(name.into()))
                        .limited(limit),
                );
            };
            for keys in [under("tools"), under("permission")] {
                for (name, value) in members(root, &keys) {
                    // An object holds patterns for a call's arguments, of which only `*` applies to a server's tool.
                    let word = value.as_text().or(value.text_of("*"));
                    add(
                        name,
                        word,
                        RuleForm::Member {
                            keys: owned(&keys),
                            key: name.to_owned(),
                            value: value.to_json()?,
                        },
                    );
                }
            }
            for rule in root.at(&under("permissions")).map(Node::list_items).unwrap_or_default() {
                if let Some(name) = rule.text_of("action") {
                    add(name, rule.text_of("effect"), RuleForm::Fixed);
                }
            }
        }
        Ok(())
    }

    /// An entry without a command or a URL changes the entry of that name in another file.
    fn overlays(&mut self, client: Client, root: &Node) {
        let entries = sections(client, root).into_iter().flat_map(|(_, entries)| entries);
        for (server, overlay) in entries.filter(|(_, node)| !entry::is_entry(node)) {
            if !is_enabled(overlay) {
                self.switch_off(server);
            }
            // The client rejects even an overlay that only switches a server on or off, once that server's entry is
            // gone.
            let is_switch = overlay.object_members().all(|(key, _)| key == "enabled" || key == "disabled");
            let decision = if is_switch { Decision::Allow } else { Decision::Ask };
            if client == Client::Codex || !is_switch {
                let subject = Subject::Named { server: Some(server.to_owned()), pattern: "*".to_owned() };
                self.fixed(format!("the settings for {}", quoted(server)), decision, subject);
            }
        }
    }

    fn cursor(&mut self, root: &Node) {
        let lists: [(&[&str], _); 3] = [
            (&["mcpAllowlist"], Decision::Allow),
            (&["permissions", "allow"], Decision::Allow),
            (&["permissions", "deny"], Decision::Deny),
        ];
        for (keys, decision) in lists {
            for text in texts(root, keys) {
                let name = text.strip_prefix("Mcp(").and_then(|rest| rest.strip_suffix(')')).unwrap_or(text);
                self.fixed(quoted(text), decision, Subject::Listed(name.to_owned()));
            }
        }
    }

    fn zed(&mut self, root: &Node) {
        for (key, settings) in members(root, &["agent", "tool_permissions", "tools"]) {
            let Some(name) = key.strip_prefix("mcp:") else { continue };
            self.fixed(quoted(key), decision(settings.text_of("default")), Subject::Listed(name.to_owned()));
        }
        for (profile, settings) in members(root, &["agent", "profiles"]) {
            for (server, choices) in members(settings, &["context_servers"]) {
                for (tool, choice) in members(choices, &["tools"]) {
                    let subject =
                        Subject::Named { server: Some(server.to_owned()), pattern: tool.to_owned() };
                    let label = format!("the profile {}", quoted(profile));
                    self.for_an_agent(label, decision(choice.as_text()), subject);
                }
            }
        }
    }

    /// Adds the rules in the front matter of an agent's, a skill's or a command's Markdown file.
    ///
    /// The front matter is read line by line, since clients accept some that is not valid YAML.
    fn front_matter(&mut self, client: Client, text: &str) {
        let mut lines = text.split(['\n', '\r']).map(str::trim_end);
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_-*?".contains(c);
        let (mut key, has_head) = ("", lines.next() == Some("---"));
        for line in lines.take_while(|line| has_head && *line != "---") {
            let (name, value) = line.split_once(':').unwrap_or(("", line));
            if line.starts_with(char::is_alphabetic) {
                key = name;
            }
            let lower = key.to_lowercase();
            if client == Client::OpenCode && ["tools", "permission"].contains(&key) && name != key {
                let [name, value] = [name, value].map(|word| word.trim_matches(|c| !is_name(c)));
                self.for_an_agent(quoted(name), decision(Some(value)), Subject::Listed(name.into()));
            } else if client == Client::ClaudeCode && (lower.ends_with("tools") || key == "hooks") {
                let is_limit = lower.starts_with("disallowed") || key == "hooks";
                for name in value.split(|c| !is_name(c)).filter(|word| word.starts_with("mcp__")) {
                    let decision = if is_limit { Decision::Deny } else { Decision::Allow };
                    self.for_an_agent(quoted(name), decision, claude_subject(name.trim_end_matches("__")));
                }
            }
        }
    }
}
