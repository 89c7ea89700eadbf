//! What Kitbag needs from the client that starts it: variables, and time for a call.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use kitbag_core::{Catalog, Loadout, McpSource, Process, Source};
use serde_json::json;

use super::{
    Client, OwnEntry, Places,
    copies::{Addition, keys_in},
};

/// Settings that hold no secret, and without which Kitbag would trust or reach other hosts.
const NETWORK: [&str; 2] = ["KITBAG_CA_FILE", "KITBAG_NET_DENY"];
/// Variables for the keychain and for proxies. The first two are how the Linux keychain is reached.
#[rustfmt::skip]
const KEYCHAIN_AND_PROXIES: [&str; 10] = [
    "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR",
    "HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "all_proxy", "no_proxy",
];

/// Gemini strips a variable whose name contains one of these words. The last four are listed because Gemini also strips
/// a value that contains a password, as theirs may.
#[rustfmt::skip]
const GEMINI_STRIPS: [&str; 21] = [
    "TOKEN", "SECRET", "PASSW", "KEY", "AUTH", "CRED", "PRIVATE", "CERT", "CLIENT_ID", "TENANT_ID", "PROJECT", "ACCOUNT",
    "DEFAULT_REGION", "DB_URI", "DATABASE_URL", "CONNECTION_STRING", "WEBHOOK_URL",
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "KITBAG_STORE",
];

/// The variables and the time that Kitbag needs in order to serve some tools.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The variables that tools read.
    of_tools: BTreeSet<String>,
    /// The variables in `of_tools` that hold secrets.
    secret: BTreeSet<String>,
    /// The variables in `of_tools` that have no stored value to fall back on.
    without_fallback: BTreeSet<String>,
    /// The variables that Kitbag itself reads or hands to every program, and that are set.
    own: BTreeSet<String>,
    /// The values of the variables in [`NETWORK`].
    network: BTreeMap<String, String>,
    /// The longest that a call may go without progress.
    timeout: Duration,
    /// The longest that a call may take, with the start of its server.
    max_time: Duration,
}

impl Needs {
    /// The needs of the tools that `loadout` grants, or of the whole `catalog`, in the environment of `places`.
    pub fn new(catalog: &Catalog, loadout: Option<&Loadout>, places: &Places) -> Self {
        // Tools that are added later get the defaults.
        let usual = Source::from(McpSource::new(kitbag_core::McpTransport::Stdio(Process::new("", [""; 0]))));
        let mut needs = Self::default();
        needs.allow_time_for(&usual);
        for tool in
            catalog.tools().filter(|tool| loadout.is_none_or(|loadout| loadout.may_grant_in(tool.id())))
        {
            let source = &tool.definition().source;
            needs.allow_time_for(source);
            let stored = catalog.connections().get(tool.id()).map(|connection| &connection.secrets);
            for (secret, variable) in &source.secret_from {
                needs.of_tools.insert(variable.clone());
                needs.secret.insert(variable.clone());
                if !stored.is_some_and(|it| it.contains(secret)) {
                    needs.without_fallback.insert(variable.clone());
                }
            }
            let Some(process) = source.process() else { continue };
            let of_ssh = Process::SSH_VARIABLES.into_iter().filter(|_| process.run_on.is_some());
            needs.of_tools.extend(of_ssh.filter(|name| places.variable(name).is_some()).map(str::to_owned));
            for name in process.pass_env.iter().filter(|name| *name != "CLAUDE_PROJECT_DIR") {
                needs.of_tools.insert(name.clone());
                if places.variable(name).is_some() && !process.env.contains_key(name) {
                    needs.without_fallback.insert(name.clone());
                }
            }
        }
        let is_own = |name: &&str| {
            let is_setting = name.starts_with("KITBAG_") || name.starts_with("OTEL_");
            (is_setting && !OwnEntry::VARIABLES.contains(name) && *name != "KITBAG_LOG")
                || (*name == "PGPASSWORD" && places.variable("KITBAG_STORE").is_some())
                || KEYCHAIN_AND_PROXIES.contains(name)
                || (name.starts_with("XDG_") && Process::inherits(name))
                || *name == "SSL_CERT_FILE"
        };
        needs.own = places.variable_names().filter(is_own).map(str::to_owned).collect();
        let value = |name: &str| Some((name.to_owned(), places.variable(name)?.to_owned()));
        needs.network = NETWORK.into_iter().filter_map(value).collect();
        needs
    }

    fn allow_time_for(&mut self, source: &Source) {
        let start = source.mcp().map(|mcp| mcp.start_timeout).unwrap_or_default();
        self.timeout = self.timeout.max(source.timeout.min(source.max_time));
        self.max_time = self.max_time.max(source.max_time + start);
    }

    /// The variables that are needed now and that `client` would keep from `own`.
    pub fn stripped_by(&self, client: Client, own: &OwnEntry) -> Vec<&str> {
        let needed: Vec<_> = match client {
            Client::Codex => self.of_tools.union(&self.own).filter(|name| *name != "SSL_CERT_FILE").collect(),
            Client::Gemini => {
                let is_suspect = |name: &&String| {
                    self.secret.contains(*name)
                        || GEMINI_STRIPS.iter().any(|word| name.to_uppercase().contains(word))
                };
                self.of_tools.union(&self.own).filter(is_suspect).collect()
            }
            Client::ClaudeDesktop => self.without_fallback.iter().chain(self.network.keys()).collect(),
            _ => Vec::new(),
        };
        let is_stripped = |name: &&String| !own.variables.contains(*name) && !own.passed.contains(name);
        needed.into_iter().filter(is_stripped).map(String::as_str).collect()
    }

    /// The longest timeout of any tool, if `client` would give up on a call sooner with the entry `own`.
    pub fn cut_short_by(&self, client: Client, own: &OwnEntry) -> Option<Duration> {
        let usual = match client {
            Client::Codex | Client::OpenCode | Client::Zed => Duration::from_secs(60),
            Client::Gemini => Duration::from_secs(600),
            Client::ClaudeCode => Duration::MAX,
            _ => return None,
        };
        (own.timeout.unwrap_or(usual) < self.timeout).then_some(self.timeout)
    }

    /// The settings to add to the entry `own` so that it meets these needs.
    pub(super) fn additions(&self, client: Client, own: &OwnEntry) -> Vec<Addition> {
        // A team server needs nothing of the client, and Codex refuses a config in which a URL has `env_vars`.
        if own.url.is_some() {
            return Vec::new();
        }
        let member = |keys: &[&str], value: serde_json::Value| Addition::Member {
            keys: keys_in(own, keys),
            value: value.to_string(),
            after: None,
        };
        let stripped = self.stripped_by(client, own).into_iter();
        let mut additions: Vec<_> = match client {
            // Codex skips a listed variable that is not set, so it is safe to list those that may be set later.
            Client::Codex => (KEYCHAIN_AND_PROXIES.into_iter().chain(NETWORK).chain(stripped))
                .filter(|name| !own.passed.iter().any(|passed| passed == name))
                .map(|name| Addition::Item { keys: keys_in(own, &["env_vars"]), text: name.to_owned() })
                .collect(),
            Client::Gemini => {
                stripped.map(|name| member(&["env", name], json!(format!("${{{name}:-}}")))).collect()
            }
            _ => stripped
                .filter_map(|name| Some(member(&["env", name], json!(self.network.get(name)?))))
                .collect(),
        };
        let millis = u64::try_from(self.max_time.as_millis()).unwrap_or(u64::MAX).min(i32::MAX as u64);
        let is_unstated = own.timeout.is_none() && millis > 0 && client != Client::ClaudeCode;
        if is_unstated || self.cut_short_by(client, own).is_some() {
            additions.extend(match client {
                Client::Codex => Some(member(&["tool_timeout_sec"], json!(millis.div_ceil(1000)))),
                Client::Zed => Some(member(&["timeout"], json!(millis.div_ceil(1000)))),
                Client::OpenCode if own.keys.len() > 2 => {
                    Some(member(&["timeout"], json!({ "catalog": millis, "execution": millis })))
                }
                Client::OpenCode | Client::Gemini | Client::ClaudeCode => {
                    Some(member(&["timeout"], json!(millis)))
                }
                _ => None,
            });
        }
        additions
    }
}
