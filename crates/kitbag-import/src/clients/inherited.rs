//! What a server inherits from its client without its entry saying so: variables, roots and timeouts.

use std::time::Duration;

use kitbag_core::{McpSource, McpTransport, Process, Result, SecretName, SourceKind};

use super::{
    Client, Server, Surroundings, suspect,
    variables::{is_kitbag_variable, is_name, is_name_character},
};

/// Variables that common programs read to find a display, a daemon, an account or a runtime. None holds a secret.
#[rustfmt::skip]
const WELL_KNOWN: &[&str] = &[
    "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK",
    "KUBECONFIG", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY", "CONTAINER_HOST",
    "AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT", "CLOUDSDK_CONFIG", "AZURE_CONFIG_DIR", "GH_HOST", "GH_CONFIG_DIR",
    "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "NODE_PATH", "JAVA_HOME", "GEM_HOME", "GEM_PATH", "DOTNET_ROOT",
    "LD_LIBRARY_PATH", "PLAYWRIGHT_BROWSERS_PATH",
];

impl Client {
    /// Whether this client passes its whole environment, or nearly all of it, to its servers.
    #[doc(hidden)]
    pub fn shares_environment(self) -> bool {
        !matches!(self, Self::Codex | Self::ClaudeDesktop)
    }

    fn gives_roots(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Gemini | Self::OpenCode | Self::VsCode | Self::Cursor)
    }

    /// This client's default timeout for a call, if that is longer than Kitbag's.
    pub(super) fn default_timeout(self) -> Option<Duration> {
        match self {
            Self::ClaudeCode | Self::VsCode => Some(Duration::from_secs(3600)),
            Self::Gemini => Some(Duration::from_secs(600)),
            Self::Codex => Some(Duration::from_secs(300)),
            _ => None,
        }
    }
}

impl Server {
    /// Passes the variable `name` to the server's program: as a secret if `value` looks like one, and otherwise as a
    /// plain variable.
    ///
    /// Nothing changes if the server has no program, or if the program has that variable already.
    pub fn pass_on(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let SourceKind::Mcp(McpSource { transport: McpTransport::Stdio(process), .. }) =
            &mut self.source.kind
        else {
            return Ok(());
        };
        if process.gets(name) {
            return Ok(());
        }
        match value.filter(|value| suspect::is_secret(name, value)) {
            None => process.pass_env.push(name.to_owned()),
            Some(value) => {
                let secret: SecretName = name.parse()?;
                process.secret_env.push(secret.clone());
                self.source.secret_from.insert(secret.clone(), name.to_owned());
                self.secrets.insert(secret, value.into());
            }
        }
        Ok(())
    }

    /// Adds what the server inherited from `client`, or would from most clients. Returns remarks for the user.
    pub(super) fn inherit(
        &mut self,
        client: Option<Client>,
        around: &dyn Surroundings,
    ) -> Result<Vec<String>> {
        let is_program = self.source.process().is_some();
        if let SourceKind::Mcp(mcp) = &mut self.source.kind {
            mcp.roots = client.map_or(is_program, Client::gives_roots);
        }
        let shares = client.is_none_or(Client::shares_environment);
        let Some(process) = self.source.process().filter(|_| shares).cloned() else { return Ok(Vec::new()) };
        let can_pass = |name: &&str| is_name(name) && !is_kitbag_variable(name);
        let mut remarks = Vec::new();
        for name in container_variables(&process).filter(can_pass).filter(|name| !process.gets(name)) {
            self.pass_on(name, around.variable(name))?;
            if around.variable(name).is_none() {
                remarks.push(format!("`{name}` is not set here, and is passed on wherever it is"));
            }
        }
        for name in referenced_variables(&process).chain(WELL_KNOWN.iter().copied()).filter(can_pass) {
            if let Some(value) = around.variable(name) {
                self.pass_on(name, Some(value))?;
            }
        }
        if client == Some(Client::ClaudeCode) {
            self.pass_on("CLAUDE_PROJECT_DIR", None)?;
        }
        Ok(remarks)
    }
}

/// The names in `docker run -e NAME`, which takes the value from its own environment.
fn container_variables(process: &Process) -> impl Iterator<Item = &str> {
    let all = [&process.command].into_iter().chain(&process.args).flat_map(|arg| arg.split_whitespace());
    let is_engine =
        |word: &str| ["docker", "podman", "nerdctl", "finch"].iter().any(|name| word.contains(name));
    let mut previous = "";
    all.skip_while(move |word| !is_engine(word)).filter_map(move |word| {
        let flag = std::mem::replace(&mut previous, word);
        let is_short =
            flag.strip_prefix('-').is_some_and(|flags| flags.trim_start_matches(['i', 't', 'd']) == "e");
        if is_short || flag == "--env" {
            return Some(word);
        }
        word.strip_prefix("--env=")
            .or_else(|| word.strip_prefix("-e").filter(|name| !name.contains(char::is_lowercase)))
    })
}

/// The `$NAME` references that are left in the arguments, for a shell or a bridge to expand.
fn referenced_variables(process: &Process) -> impl Iterator<Item = &str> {
    let references = process.args.iter().flat_map(|arg| arg.split('$').skip(1));
    references.filter_map(|rest| rest.trim_start_matches('{').split(|c| !is_name_character(c)).next())
}
