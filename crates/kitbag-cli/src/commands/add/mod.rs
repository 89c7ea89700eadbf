//! `kitbag add`: one tool, from flags.

mod api_flags;
mod command_flags;
mod files_flags;
mod for_console;
mod mcp_flags;
mod oauth_flags;
mod progress;
mod registry;
mod secret_flags;
mod sign_in;

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    time::Duration,
};

use kitbag::{
    Edit, Endpoint, Error, ErrorCode, HttpUrl, McpTransport, Process, Result, SecretName, Source,
    ToolDefinition, ToolId, import::clients::plain_secrets, ports::Credentials,
};

pub(super) use self::for_console::DocumentReader;
use self::{
    api_flags::ApiFlags,
    command_flags::CommandFlags,
    files_flags::FilesFlags,
    mcp_flags::McpFlags,
    oauth_flags::OAuthFlags,
    registry::{Chosen, Named, RegistryFlags},
    secret_flags::SecretFlags,
};
use super::{
    connection,
    edit::{agree, manager},
    outcome::report,
};
use crate::{
    consent::Consent,
    context::Context,
    failure::{Failure, usage},
    output, prompt,
};

const EXAMPLES: &str = "\
Examples:
  kitbag add io.github.example/weather
  kitbag add forecast ./server.json --from npm --input UNITS=metric
  kitbag add memory -- npx -y @modelcontextprotocol/server-memory
  kitbag add git -- uvx mcp-server-git --repository ./project
  kitbag add tracker https://mcp.example.com/mcp
  kitbag add docs https://mcp.example.com/mcp --secret-header Authorization
  kitbag add jq --cli --effect read --stdin '{json}' -- jq '{filter}'
  kitbag add cargo --cli --action check -- cargo check --package '{package}'
  kitbag add notes --files ./notes
  kitbag add pets --openapi https://pets.example.com/openapi.json
  kitbag add shop --graphql https://shop.example.com/graphql";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// An id for the tool, of lower-case letters, digits and `-`. Or the name of a registry entry, from which the id is derived
    #[arg(value_name = "ID", value_parser = Named::parse)]
    named: Named,
    /// The URL of an MCP server, the name of a registry entry with an optional @VERSION, or a server.json file
    #[arg(conflicts_with = "command")]
    url: Option<String>,
    /// The command that starts an MCP server. With --cli, the command that each call runs
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    /// A description of the tool, for people and models
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Set an environment variable for the program
    #[arg(long, value_name = "K=V", requires = "command")]
    env: Vec<String>,
    /// Run the program in this folder, instead of the caller's
    #[arg(long, value_name = "DIR", requires = "command")]
    cwd: Option<PathBuf>,
    /// Run the program on another machine, through your own `ssh`
    #[arg(long, value_name = "[USER@]HOST", requires = "command")]
    ssh: Option<String>,
    /// Send this HTTP header. For a secret value, use --secret-header
    #[arg(long, value_name = "K=V", conflicts_with = "command")]
    header: Vec<String>,
    #[command(flatten)]
    secrets: SecretFlags,
    /// Whose credentials calls use. With `user`, each person on a team server connects their own account
    #[arg(long, value_name = "WHOSE", value_parser = ["shared", "user"])]
    credentials: Option<String>,
    /// How long a call may go without a result or a progress report [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = mcp_flags::timeout)]
    timeout: Option<Duration>,
    /// Replace an existing tool with this id
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    mcp: McpFlags,
    #[command(flatten)]
    command_line: CommandFlags,
    #[command(flatten)]
    api: ApiFlags,
    #[command(flatten)]
    oauth: OAuthFlags,
    #[command(flatten)]
    files: FilesFlags,
    #[command(flatten)]
    registry: RegistryFlags,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let (id, chosen) = args.id_and_entry(context).await?;
    let (id, mut typed, mut offers_login) = (&id, Credentials::default(), false);
    let mut source = match (&chosen, args.api.source(&args, &context.limits).await?) {
        (Some(chosen), _) => {
            let (source, secrets) = args.registry.source(id, chosen, !args.consent.dry_run).await?;
            typed = secrets;
            match source.mcp() {
                Some(mcp) => {
                    let mut flagged = Source::from(args.mcp.source(mcp.transport.clone()));
                    flagged.registry.clone_from(&source.registry);
                    flagged
                }
                None => source,
            }
        }
        (None, Some(described)) => {
            offers_login = described.offers_login;
            described.source
        }
        (None, None) => {
            let source = args.files.source(&args)?.or(args.command_line.source(&args)?);
            source.map_or_else(|| args.mcp_source(id), Ok)?
        }
    };
    if args.credentials.as_deref() == Some("user") {
        source.credentials = kitbag::CredentialScope::User;
    }
    source.timeout = args.timeout.unwrap_or(source.timeout);
    source.max_time = source.max_time.max(source.timeout);
    if let (Ok(here), None) = (std::env::current_dir(), &chosen) {
        source.anchor(&here, &Path::is_file);
    }
    warn_of_plain_secrets(&source, None);
    let mut definition = ToolDefinition::new(id.clone(), source)
        .with_description(args.description.clone().unwrap_or_default());
    if chosen.is_some() {
        registry::show(&definition);
    }
    definition.actions.extend(args.command_line.action(&args, 0)?.map(Into::into));
    definition.check(&context.limits).map_err(|error| error.with_place(Default::default()))?;
    let toolbox = context.editable_toolbox().await?;
    let locate = |error: Error| {
        if error.place().file.is_some() { error } else { error.with_place(Default::default()) }
    };
    if let Some(edit) = args.command_line.one_more_action(&args, &definition, toolbox).await? {
        let Some(preview) = agree(edit, args.consent, locate, context).await? else { return Ok(()) };
        let added = manager(toolbox).commit(&preview, Default::default()).await;
        let name = definition.actions.iter().map(|action| action.name.as_str()).collect::<String>();
        return report(&added.map_err(locate)?, &format!("Added the action {id}.{name}"), context);
    }
    match toolbox.tool(id).await {
        // A tool that was never connected has nothing to lose.
        Ok(existing)
            if !args.replace
                && !existing.tool.awaits_capture()
                && **existing.tool.definition() != definition =>
        {
            let hint = match definition.actions.is_empty() {
                true => "choose another id, or pass `--replace`",
                false => "choose another id, pass `--action NAME` for one more action, or pass `--replace`",
            };
            return Err(
                usage(format!("there is already a tool `{id}`, with another definition"), hint).into()
            );
        }
        Err(error) if error.code() != ErrorCode::UnknownTool => return Err(error.into()),
        _ => {}
    }

    let edit = Edit::Add(definition.clone().into());
    let Some(preview) = agree(edit, args.consent, locate, context).await? else { return Ok(()) };
    if chosen.is_some() {
        args.consent
            .obtain("Add it?", "nothing was added, since an entry's command or URL needs a yes")
            .await?;
    }
    let given = args.secret_values(&definition, &toolbox.held_secrets(&definition).await?, typed).await?;
    let is_imported = definition.source.mcp().is_none() && definition.source.endpoint().is_some();
    let manager = manager(toolbox);
    let adding = manager.commit(&preview, given);
    let added = if is_imported { progress::during("importing", adding).await } else { adding.await };
    let added = added.map_err(locate)?;
    connection::report_connected(id.clone(), &added, context).await?;
    if is_imported && added.pending.is_empty() {
        let tool = toolbox.tool(id).await?;
        let lacking: Vec<_> = tool.missing.iter().map(|slot| slot.name.as_str()).collect();
        if !lacking.is_empty() {
            let names = lacking.join(" and ");
            output::hint(format_args!(
                "calls go without {names}, which the document asks for, until `kitbag connect {id}` takes the value"
            ));
        }
        if offers_login {
            output::hint(
                "to log in with OAuth in place of a token, add it again with `--replace --client-id ID`",
            );
        }
        progress::suggest_search(id, tool.tool.actions().len());
    }
    Ok(())
}

/// Warns of each variable or header that looks like a secret and is in plain text, unless it was already so `before`.
pub(super) fn warn_of_plain_secrets(source: &Source, before: Option<&Source>) {
    let known = before.map(plain_secrets).unwrap_or_default();
    for name in plain_secrets(source).into_iter().filter(|name| !known.contains(name)) {
        output::warning(format_args!("`{name}` looks like a secret, and is stored in plain text"));
        output::hint(match before {
            None => "`--secret-env` or `--secret-header` puts a value in the vault",
            Some(_) => "unset it and add its name to `secretEnv` or `secretHeaders`, to keep it in the vault",
        });
    }
}

impl Args {
    async fn id_and_entry(&self, context: &Context) -> Result<(ToolId, Option<Chosen>)> {
        let (id, entry) = match (&self.named, self.url.as_deref()) {
            (Named::Tool(id), url) => (Some(id.clone()), url.filter(|it| registry::is_entry(it))),
            (Named::Entry(entry), None) => (None, Some(entry.as_str())),
            (Named::Entry(_), Some(_)) => {
                return Err(usage("the entry comes before another argument", "use `kitbag add ID ENTRY`"));
            }
        };
        let has_own_source = !self.command.is_empty() || self.api.is_given() || self.files.is_given();
        let has_own_settings =
            !self.header.is_empty() || !self.secrets.in_order.is_empty() || self.oauth.settings().is_some();
        match (id, entry) {
            (_, Some(_)) if has_own_source || has_own_settings => Err(usage(
                "an entry says itself how its server is reached, and with which secrets",
                "give its inputs with `--input`, and change the tool afterwards with `kitbag set`",
            )),
            (id, Some(entry)) => {
                let chosen = Chosen::read(entry, context).await?;
                Ok((id.map_or_else(|| chosen.id(), Ok)?, Some(chosen)))
            }
            (Some(id), None) if !self.registry.are_given() => Ok((id, None)),
            _ => {
                Err(usage("`--from` and `--input` are for a registry's entry", "name one, or leave them out"))
            }
        }
    }

    /// Asks for the tool's secrets, except for the ones in `typed`, which the user has already entered.
    async fn secret_values(
        &self,
        definition: &ToolDefinition,
        held: &BTreeSet<SecretName>,
        typed: Credentials,
    ) -> Result<Credentials> {
        let (optional, required): (Vec<_>, Vec<_>) =
            definition.own_slots().into_iter().partition(|slot| slot.optional);
        let mut names: Vec<_> = required
            .into_iter()
            .map(|slot| slot.name)
            .filter(|name| !typed.secrets.contains_key(name))
            .collect();
        names
            .sort_by_key(|name| self.secrets.in_order.iter().position(|it| it == name).unwrap_or(usize::MAX));
        let mut given = prompt::secrets(&definition.id, names, held).await?;
        given.secrets.extend(typed.secrets);
        // Optional secrets come from the API's document. A shell script cannot know them, so we ask only at a terminal.
        if io::stdin().is_terminal() {
            given.secrets.extend(prompt::slots(&definition.id, &optional).await?.secrets);
        }
        Ok(given)
    }

    fn mcp_source(&self, id: &ToolId) -> Result<Source> {
        let transport = match (&self.url, self.command.split_first()) {
            (Some(url), _) if url.contains("://") => McpTransport::Http(self.endpoint(url.parse()?)?),
            (Some(_), _) => {
                let hint = format!("put `--` before a command, as in `kitbag add {id} -- COMMAND ARG…`");
                return Err(usage("the argument after the id is not a URL", hint));
            }
            (None, Some((command, args))) => McpTransport::Stdio(self.process(command, args)?),
            (None, None) => {
                let hint = format!(
                    "use `kitbag add {id} -- COMMAND ARG…` or `kitbag add {id} URL`, or see `kitbag find {id}`"
                );
                return Err(usage("there is nothing to connect", hint));
            }
        };
        Ok(self.mcp.source(transport).into())
    }

    fn process(&self, command: &str, args: &[String]) -> Result<Process> {
        if self.oauth.settings().is_some()
            || !self.secrets.headers.is_empty()
            || !self.secrets.query.is_empty()
        {
            return Err(usage("a command has no headers, no query and no login", "use `--secret-env NAME`"));
        }
        let mut process = Process::new(command, args);
        process.env = self.env.iter().map(|pair| split_pair(pair, "--env", &['='])).collect::<Result<_>>()?;
        process.cwd.clone_from(&self.cwd);
        process.run_on = self.ssh.clone().map(kitbag::RunOn::Ssh);
        process.secret_env.clone_from(&self.secrets.env);
        Ok(process)
    }

    fn endpoint(&self, url: HttpUrl) -> Result<Endpoint> {
        if !self.secrets.env.is_empty() {
            return Err(usage(
                "a URL has no environment",
                "use `--secret-header NAME` or `--secret-query NAME`",
            ));
        }
        let mut endpoint = Endpoint::new(url);
        let trimmed = |(name, value): (String, String)| (name, value.trim().to_owned());
        endpoint.headers = self
            .header
            .iter()
            .map(|pair| split_pair(pair, "--header", &['=', ':']).map(trimmed))
            .collect::<Result<_>>()?;
        endpoint.secret_headers.clone_from(&self.secrets.headers);
        endpoint.secret_query.clone_from(&self.secrets.query);
        endpoint.oauth = self.oauth.settings();
        Ok(endpoint)
    }
}

fn split_pair(pair: &str, flag: &str, separators: &[char]) -> Result<(String, String)> {
    let (name, value) = pair
        .split_once(separators)
        .ok_or_else(|| usage(format!("`{flag}` has no `=`"), format!("write `{flag} NAME=VALUE`")))?;
    Ok((name.to_owned(), value.to_owned()))
}
