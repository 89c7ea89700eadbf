//! One entry of a config, as a source and its secrets.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Duration,
};

use kitbag_core::{
    Endpoint, Error, ErrorCode, McpSource, McpTransport, Pattern, Process, Remedy, Result, Source,
};

use super::{
    Client, Obstacle, Server,
    lift::ExtractedSecrets,
    own::{command_line, is_enabled},
    rules, suspect,
    variables::{Hidden, Part, Scope, dotenv, is_kitbag_variable, joined},
};
use crate::{
    document::{Node, Value, shown},
    errors::invalid,
};

pub(super) const URL_KEYS: [&str; 3] = ["httpUrl", "serverUrl", "url"];
const TIMEOUTS: [&str; 4] = ["timeout", "startup_timeout_sec", "startup_timeout_ms", "tool_timeout_sec"];
/// Settings of a login, which `kitbag login` makes anew.
const LOGINS: [&str; 2] = ["oauth", "auth"];
/// Settings that decide how a client authenticates to a server, and that Kitbag has no counterpart for.
const IDENTITIES: [&str; 3] = ["authProviderType", "headersHelper", "http_headers_helper"];
/// Settings that confine a server, and that Kitbag has no counterpart for.
const CONFINEMENTS: [&str; 4] = ["sandbox", "sandboxEnabled", "environment_id", "omit_tools_from"];

/// Whether `node` says how to reach a server.
pub(super) fn is_entry(node: &Node) -> bool {
    let command = node.get("command").filter(|it| it.get("command").is_none() && it.get("url").is_none());
    command.is_some() || URL_KEYS.iter().any(|key| node.text_of(key).is_some())
}

/// Adds the entry's lists of tools to keep and to leave out to `mcp`.
pub(super) fn read_filters(node: &Node, mcp: &mut McpSource) -> Result<()> {
    for key in ["includeTools", "enabled_tools"] {
        match patterns(node, key)? {
            Some(none) if none.is_empty() => mcp.deny.push("*".parse()?),
            allowed => mcp.allow.extend(allowed.into_iter().flatten()),
        }
    }
    for key in ["excludeTools", "disabled_tools", "disabledTools"] {
        mcp.deny.extend(patterns(node, key)?.into_iter().flatten());
    }
    Ok(())
}

/// Reads one entry. Returns its server, and remarks on the settings that are not imported.
pub(super) fn read(keys: Vec<String>, node: &Node, scope: Scope<'_>) -> Result<(Server, Vec<String>)> {
    let mut reader = Reader { node, scope, extracted: ExtractedSecrets::default(), remarks: Vec::new() };
    let mut mcp = McpSource::new(reader.transport()?);
    read_filters(node, &mut mcp)?;
    let name = keys.last().map_or("", String::as_str);
    let rules = rules::of_entry(name, node, &mcp);
    let (start_timeout, timeout) = timeouts(node, scope);
    mcp.start_timeout = start_timeout.unwrap_or(mcp.start_timeout);
    if let (McpTransport::Stdio(process), true) = (&mut mcp.transport, scope.is_scoped) {
        process.cwd = process.cwd.take().or(scope.project.map(Path::to_owned));
    }
    let may_be_sse = matches!(mcp.transport, McpTransport::Http(_))
        && node.get("httpUrl").is_none()
        && node
            .text_of("type")
            .is_none_or(|stated| stated == "remote" || scope.client == Some(Client::VsCode))
        && scope.client != Some(Client::Codex);
    let mut source = Source::from(mcp);
    source.timeout = timeout.unwrap_or(source.timeout);
    source.max_time = source.max_time.max(source.timeout);
    if let Some(project) = scope.project {
        source.anchor(project, &|path| scope.around.is_file(path));
    }
    let Reader { extracted, mut remarks, .. } = reader;
    let is_set = |key: &&str| {
        node.get(key).is_some() && node.flag(key) != Some(false) && node.text_of(key) != Some("local")
    };
    let lost = LOGINS.into_iter().chain(IDENTITIES).chain(CONFINEMENTS).filter(is_set);
    remarks.extend(lost.map(|key| format!("`{key}` is not imported")));
    let obstacles = (IDENTITIES.into_iter().chain(CONFINEMENTS).filter(is_set))
        .map(|key| Obstacle::new(format!("Kitbag has nothing like its `{key}`"), CONFINEMENTS.contains(&key)))
        .collect();
    let is_faulty = |key: &&str| node.text_of(key).is_some() && duration(node, key, 1.0).is_none();
    remarks.extend(
        TIMEOUTS
            .into_iter()
            .filter(is_faulty)
            .map(|key| format!("`{key}` is not a number above 0, and is not imported")),
    );
    let secrets;
    (secrets, source.secret_from) = extracted.finish();
    let description = node.text_of("description").unwrap_or_default().to_owned();
    let name = keys.last().cloned().unwrap_or_else(|| super::id::guess_name(&source));
    let mut server = Server {
        name,
        keys,
        source,
        description,
        secrets,
        enabled: is_enabled(node),
        project: scope.project.filter(|_| scope.is_scoped).map(Path::to_owned),
        not_in: Vec::new(),
        rules,
        obstacles,
        may_be_sse,
    };
    remarks.extend(server.inherit(scope.client, scope.around)?);
    Ok((server, remarks))
}

/// How long the client waits for the server to start, and for a call. Clients differ in what `timeout` means.
fn timeouts(node: &Node, scope: Scope<'_>) -> (Option<Duration>, Option<Duration>) {
    let start = duration(node, "startup_timeout_sec", 1.0).or(duration(node, "startup_timeout_ms", 0.001));
    let default_timeout = scope.client.and_then(Client::default_timeout);
    match scope.client {
        Some(Client::OpenCode) => {
            let for_all = scope.root.get("mcp");
            let startup = |node: &Node| duration(node.get("timeout")?, "startup", 0.001);
            let older = || duration(scope.root.get("experimental")?, "mcp_timeout", 0.001);
            let start = duration(node, "timeout", 0.001).or(startup(node)).or(for_all.and_then(startup));
            (start, call_timeout(node).or(for_all.and_then(call_timeout)).or_else(older))
        }
        // Claude Code ignores a `timeout` of less than a second.
        Some(Client::ClaudeCode) => {
            (start, call_timeout(node).filter(|time| time.as_secs() > 0).or(default_timeout))
        }
        Some(Client::Zed) => {
            (start, zed_timeout(node).or(duration(scope.root, "context_server_timeout", 1.0)))
        }
        Some(Client::Gemini) => (start, call_timeout(node).or(default_timeout)),
        _ => (start, duration(node, "tool_timeout_sec", 1.0).or(default_timeout)),
    }
}

/// The timeout of a call, as an entry for Codex, Gemini, Claude Code or OpenCode states it.
pub(super) fn call_timeout(node: &Node) -> Option<Duration> {
    let nested = || duration(node.get("timeout")?, "execution", 0.001);
    duration(node, "tool_timeout_sec", 1.0).or(duration(node, "timeout", 0.001)).or_else(nested)
}

/// The timeout of a call in an entry for Zed, which counts in seconds.
pub(super) fn zed_timeout(node: &Node) -> Option<Duration> {
    duration(node, "timeout", 1.0)
}

/// The names in Codex's `env_vars`, each a string or a table.
pub(super) fn listed_variables(node: &Node) -> impl Iterator<Item = &str> {
    let items = node.get("env_vars").map(Node::list_items).unwrap_or_default();
    items.iter().filter_map(|item| item.as_text().or(item.text_of("name")))
}

struct Reader<'a> {
    node: &'a Node,
    scope: Scope<'a>,
    extracted: ExtractedSecrets,
    remarks: Vec<String>,
}

impl Reader<'_> {
    fn transport(&mut self) -> Result<McpTransport> {
        let node = self.node;
        let stated = node.text_of("type").or(node.text_of("transport")).map(str::to_ascii_lowercase);
        let url = URL_KEYS.into_iter().find_map(|key| Some((key, node.text_of(key)?)));
        let is_remote =
            stated.as_deref().is_some_and(|it| it.contains("http") || it == "sse" || it == "remote");
        let Some((key, url)) = url.filter(|_| is_remote || command_line(node).iter().all(|it| it.is_empty()))
        else {
            return self.process().map(McpTransport::Stdio);
        };
        let endpoint = self.endpoint(url).map_err(|error| error.under(key))?;
        let is_sse = match stated.as_deref() {
            Some("sse") => true,
            Some(stated) if stated.contains("http") => false,
            // These clients try both transports, and by custom the path says which one answers.
            _ => {
                key != "httpUrl"
                    && url.split('?').next().unwrap_or(url).trim_end_matches('/').ends_with("/sse")
            }
        };
        Ok(if is_sse { McpTransport::Sse(endpoint) } else { McpTransport::Http(endpoint) })
    }

    fn process(&mut self) -> Result<Process> {
        let (node, scope) = (self.node, self.scope);
        let nested = node.get("command").filter(|command| command.get("path").is_some()).unwrap_or(node);
        texts(nested, "args")?;
        let mut words = command_line(node);
        // Cursor takes a whole command line as `command`.
        if let [line] = words[..]
            && line.split_once(' ').is_some_and(|(first, _)| !first.contains(['/', '\\', '$']))
            && !line.contains(['"', '\''])
        {
            words = line.split_whitespace().collect();
        }
        let Some((command, args)) = words.split_first() else {
            return Err(Error::new(ErrorCode::InvalidFile, "it has neither a `command` nor a `url`")
                .with_remedy(Remedy::AddTool));
        };
        let command = self.path(command).map_err(|error| error.under("command"))?;
        if command.contains(' ') && !suspect::spans(&command).is_empty() {
            return Err(invalid("`command` holds a secret", "move the program's arguments to `args`"));
        }
        let mut process = Process::new(command, [""; 0]);
        if let Some(cwd) = node.text_of("cwd") {
            let cwd = self.path(cwd).map_err(|error| error.under("cwd"))?;
            process.cwd = (!cwd.is_empty() && Path::new(&cwd) != Path::new(".")).then(|| cwd.into());
        }

        let mut env = BTreeMap::new();
        if let Some(file) = node.text_of("envFile") {
            let file = self.path(file).map_err(|error| error.under("envFile"))?;
            let text = scope.file(&file).ok_or_else(|| {
                invalid(format!("its `envFile`, {}, cannot be read", shown(&file)), "check the path")
            })?;
            env.extend(
                dotenv(&text).map(|(name, value)| (name.to_owned(), vec![Part::Text(value.to_owned())])),
            );
        }
        if let Some(list) = node.get("env_vars").filter(|it| !matches!(it.value, Value::List(_))) {
            return Err(mismatch("env_vars", list, "a list").under("env_vars"));
        }
        let mut passed = BTreeSet::new();
        for name in listed_variables(node).filter(|name| !is_kitbag_variable(name)) {
            match scope.variable(name, None) {
                Part::Hidden(hidden) if hidden.value.is_some() || suspect::is_secret_name(name) => {
                    env.insert(name.to_owned(), vec![Part::Hidden(hidden)]);
                }
                _ => drop(passed.insert(name)),
            }
        }
        for (name, value) in [table(nested, "env")?, table(node, "environment")?].concat() {
            let parts = scope.expand(value);
            // A variable that only refers to itself, as in `NAME: ${NAME}`, is passed on at each start instead of being
            // stored.
            let is_filled =
                matches!(&parts[..], [Part::Text(text)] if text != value && !suspect::is_secret(name, text));
            if is_filled && is_reference_to(name, value) {
                passed.insert(name);
            } else {
                passed.remove(name);
            }
            env.insert(name.to_owned(), parts);
        }
        for (name, parts) in &env {
            self.extracted.variable(&mut process, name, parts).map_err(|error| error.under("env"))?;
        }
        process.pass_env.extend(passed.into_iter().map(str::to_owned));
        let (mut previous, scope) = ("", Scope { arguments_of: Some(nested), ..scope });
        for arg in args {
            process.args.push(self.extracted.argument(previous, scope.expand(arg))?);
            previous = arg;
        }
        Ok(process)
    }

    fn endpoint(&mut self, url: &str) -> Result<Endpoint> {
        let (node, scope) = (self.node, self.scope);
        let mut endpoint = self.extracted.url(&scope.expand(url))?;
        let mut headers = BTreeMap::new();
        for (name, value) in [table(node, "headers")?, table(node, "http_headers")?].concat() {
            headers.insert(name, scope.expand(value));
        }
        for (name, variable) in table(node, "env_http_headers")? {
            headers.extend(self.passed_on(variable).map(|part| (name, vec![part])));
        }
        let token = node.text_of("bearer_token").map(|token| vec![Part::Text(format!("Bearer {token}"))]);
        let from = |variable| match scope.variable(variable, None) {
            Part::Text(value) => {
                Part::Hidden(Hidden { name: variable.into(), value: Some(value), is_variable: true })
            }
            hidden => hidden,
        };
        let variable =
            node.text_of("bearer_token_env_var").map(|it| vec![Part::Text("Bearer ".into()), from(it)]);
        headers.extend(variable.or(token).map(|parts| ("Authorization", parts)));
        if endpoint.has_own_authorization()
            && headers.keys().any(|it| it.eq_ignore_ascii_case("authorization"))
        {
            return Err(invalid("it has both a user in its URL and an `Authorization` header", "keep one"));
        }
        for (name, parts) in &headers {
            self.extracted.header(&mut endpoint, name, parts)?;
        }
        Ok(endpoint)
    }

    /// A variable that the client passes on if it is set. An unset variable is dropped, unless its name suggests a
    /// secret, which the tool then waits for.
    fn passed_on(&mut self, variable: &str) -> Option<Part> {
        let part = self.scope.variable(variable, None);
        if matches!(part, Part::Hidden(Hidden { value: None, .. })) && !suspect::is_secret_name(variable) {
            self.remarks.push(format!("`{}` is not set, and is not imported", shown(variable)));
            return None;
        }
        Some(part)
    }

    fn path(&self, text: &str) -> Result<String> {
        let parts = self.scope.expand(text);
        if parts.iter().any(|part| matches!(part, Part::Hidden(Hidden { value: Some(_), .. }))) {
            return Err(invalid("a secret stands in a path", "write the path out"));
        }
        Ok(self.scope.at_home(&joined(&parts).map_err(unset)?).to_string_lossy().into_owned())
    }
}

/// Whether `text` is one reference to the variable `name`, in any client's spelling.
fn is_reference_to(name: &str, text: &str) -> bool {
    let text = text.strip_prefix('$').unwrap_or(text);
    let inside = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text);
    let inside = inside.strip_prefix("env:").unwrap_or(inside);
    !inside.contains('}') && inside.split(":-").next() == Some(name) && !is_kitbag_variable(name)
}

pub(super) fn unset(name: &str) -> Error {
    invalid(format!("`{}` has no value", shown(name)), "set it or write the value out, and import again")
}

pub(super) fn mismatch(key: &str, found: &Node, wanted: &str) -> Error {
    let message = format!("`{}` is {}, where {wanted} belongs", shown(key), found.value.kind());
    invalid(message, "correct the config, and import again")
}

/// A list of scalars, if `key` is there.
fn texts<'a>(node: &'a Node, key: &str) -> Result<Option<Vec<&'a str>>> {
    let Some(list) = node.get(key).filter(|it| !matches!(it.value, Value::Null)) else { return Ok(None) };
    let Value::List(items) = &list.value else { return Err(mismatch(key, list, "a list").under(key)) };
    let text = |(index, item): (usize, &'a Node)| {
        item.as_text().ok_or_else(|| mismatch(&format!("{key}[{index}]"), item, "a string").under(key))
    };
    items.iter().enumerate().map(text).collect::<Result<_>>().map(Some)
}

/// An object of scalars. A null unsets.
fn table<'a>(node: &'a Node, key: &str) -> Result<Vec<(&'a str, &'a str)>> {
    let Some(table) = node.get(key) else { return Ok(Vec::new()) };
    if !matches!(table.value, Value::Object(_) | Value::Null) {
        return Err(mismatch(key, table, "an object").under(key));
    }
    let members = table.object_members().filter(|(_, value)| !matches!(value.value, Value::Null));
    members
        .map(|(name, value)| {
            Ok((name, value.as_text().ok_or_else(|| mismatch(name, value, "a string").under(key))?))
        })
        .collect()
}

fn patterns(node: &Node, key: &str) -> Result<Option<Vec<Pattern>>> {
    // Gemini takes `name(arguments)` for `name`.
    let pattern = |name: &str| name.split('(').next().unwrap_or(name).parse();
    texts(node, key)?.map(|names| names.into_iter().map(pattern).collect()).transpose()
}

fn duration(node: &Node, key: &str, seconds: f64) -> Option<Duration> {
    const YEAR: f64 = 365.0 * 24.0 * 3600.0 * 1000.0;
    let millis = (node.text_of(key)?.parse::<f64>().ok()? * seconds * 1000.0).round();
    (millis >= 1.0).then(|| Duration::from_millis(millis.min(YEAR) as u64))
}
