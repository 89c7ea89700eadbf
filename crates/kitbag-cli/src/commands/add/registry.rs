//! Adds a server from a registry's entry, or from a `server.json`.

use std::{
    io::{self, IsTerminal},
    path::{self, Path},
};

use kitbag::{
    EntryStatus, Error, ErrorCode, HttpUrl, Process, Result, SecretName, Source, ToolDefinition, ToolId,
    import::{
        clients::ids_for,
        registry::{Answers, ServerEntry, Wanted, Way},
    },
    ports::Credentials,
};

use crate::{commands::find, context::Context, failure::usage, output, prompt};

#[derive(clap::Args)]
#[command(next_help_heading = "Servers from a registry")]
pub(super) struct RegistryFlags {
    /// The kind of package to use, or its URL [default: the first that the entry offers and this machine can run]
    #[arg(long, value_name = "WAY", value_parser = Way::ALL.map(Way::as_str))]
    from: Option<String>,
    /// Give one of the entry's inputs. An optional secret is named alone, and then asked for
    #[arg(long, value_name = "NAME=VALUE")]
    input: Vec<String>,
}

/// The first argument of `add`.
#[derive(Clone)]
pub(super) enum Named {
    Tool(ToolId),
    /// A registry's entry or a `server.json`, which also gives the tool its id.
    Entry(String),
}

impl Named {
    pub(super) fn parse(text: &str) -> Result<Self> {
        if is_entry(text) { Ok(Self::Entry(text.to_owned())) } else { text.parse().map(Self::Tool) }
    }
}

fn is_file(text: &str) -> bool {
    text.to_lowercase().ends_with(".json") && (!is_name(text) || Path::new(text).exists())
}

/// A reversed domain, a slash and a name.
fn is_name(text: &str) -> bool {
    let is_domain = |it: &str| {
        it.contains('.')
            && it
                .split('.')
                .all(|part| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
    };
    text.split_once('/').is_some_and(|(domain, name)| is_domain(domain) && !name.contains('/'))
}

pub(super) fn is_entry(text: &str) -> bool {
    !text.contains("://") && (is_file(text) || is_name(text))
}

/// An entry that has been read.
pub(super) struct Chosen {
    pub(super) entry: ServerEntry,
    url: Option<HttpUrl>,
}

impl Chosen {
    pub(super) async fn read(text: &str, context: &Context) -> Result<Self> {
        if is_file(text) {
            let bytes = kitbag::read_document(Path::new(text), &context.limits)?;
            return Ok(Self { entry: ServerEntry::read(text, &bytes, &context.limits)?, url: None });
        }
        let (name, version) =
            text.split_once('@').map_or((text, None), |(name, version)| (name, Some(version)));
        let listed =
            find::registry(context)?.entry(name, version).await.map_err(|error| match error.code() {
                ErrorCode::UnknownTool => error.with_hint("see `kitbag find WORDS` for the names"),
                _ => error,
            })?;
        match find::status_notice(&listed) {
            Some(notice) if listed.status == EntryStatus::Deleted => {
                return Err(Error::new(ErrorCode::Forbidden, notice).with_hint("choose another server"));
            }
            Some(notice) => output::warning(notice),
            None => {}
        }
        Ok(Self { entry: listed.entry, url: Some(listed.url) })
    }

    /// The tool's default id: the entry's name without `mcp` and `server`, or its publisher's if nothing else is left.
    pub(super) fn id(&self) -> Result<ToolId> {
        let (maker, own) = self.entry.name.split_once('/').unwrap_or(("", &self.entry.name));
        let words: Vec<_> = own
            .split(['-', '_', '.'])
            .filter(|word| !["mcp", "server"].contains(&&*word.to_lowercase()))
            .collect();
        let name = if words.is_empty() {
            maker.rsplit('.').next().unwrap_or_default().to_owned()
        } else {
            words.join("-")
        };
        ids_for(&name).next().ok_or_else(|| usage("the entry's name makes no id", "give an id before it"))
    }
}

impl RegistryFlags {
    pub(super) fn are_given(&self) -> bool {
        self.from.is_some() || !self.input.is_empty()
    }

    /// The source, and the optional secrets that a person has typed for it.
    pub(super) async fn source(
        &self,
        id: &ToolId,
        Chosen { entry, url }: &Chosen,
        asks: bool,
    ) -> Result<(Source, Credentials)> {
        let way = self.way(entry)?;
        let (wanted, mut given) = (entry.inputs(way)?, Credentials::default());
        let mut answers = self.answers(&wanted)?;
        output::note(format_args!("{} {}: {}", entry.name, entry.version, entry.description));
        let (asks, mut left_out) = (asks && io::stdin().is_terminal(), Vec::new());
        for Wanted { name, description, is_needed, is_secret, .. } in &wanted {
            let about = if description.is_empty() { String::new() } else { format!(" ({description})") };
            match (answers.contains_key(name), is_needed, is_secret) {
                (true, ..) => {}
                (false, true, true) => output::note(format_args!("It needs the secret {name}{about}")),
                (false, true, false) if asks => {
                    output::note(format_args!("{name}{about}:"));
                    let line = prompt::next_line().await;
                    answers.extend(
                        line.filter(|it| !it.trim().is_empty())
                            .map(|it| (name.clone(), vec![it.trim().to_owned()])),
                    );
                }
                (false, true, false) => {
                    return Err(usage(
                        format!("the entry needs the input `{name}`{about}"),
                        format!("add `--input {name}=VALUE`"),
                    ));
                }
                (false, false, true) if asks => {
                    let value =
                        prompt::hidden(&output::printable(&format!("{name} for {id}{about} (optional): ")))
                            .await?;
                    if !value.is_empty() {
                        given = given.with(name.parse::<SecretName>()?, value);
                        answers.insert(name.clone(), Vec::new());
                    }
                }
                (false, false, _) => left_out.push(name.as_str()),
            }
        }
        if !left_out.is_empty() {
            output::hint(format_args!("`--input` also takes {}", left_out.join(", ")));
        }
        // The tool will later start in other folders, where a relative path would mean something else.
        for input in wanted.iter().filter(|it| it.is_path) {
            for value in answers.get_mut(&input.name).into_iter().flatten() {
                if let Ok(absolute) = path::absolute(&*value) {
                    *value = absolute.display().to_string();
                }
            }
        }
        let mut source = entry.source(way, &answers)?;
        source.registry.clone_from(url);
        Ok((source, given))
    }

    fn way(&self, entry: &ServerEntry) -> Result<Way> {
        let ways = entry.ways();
        let can_run = |way: &&Way| {
            way.program()
                .is_none_or(|program| kitbag::locate_program(&Process::new(program, [""; 0]), None).is_ok())
        };
        let chosen = match &self.from {
            Some(name) => ways.iter().find(|way| way.as_str() == name),
            None => ways.iter().find(can_run).or(ways.first()),
        };
        chosen.copied().ok_or_else(|| match &ways[..] {
            [] => usage(
                format!(
                    "`{}` is offered only in ways that Kitbag cannot start, such as a bundle",
                    entry.name
                ),
                "install it by its own instructions, and add its command or URL",
            ),
            _ => usage(
                format!("`{}` is not offered that way", entry.name),
                format!("use `--from {}`", ways.iter().map(|it| it.as_str()).collect::<Vec<_>>().join("|")),
            ),
        })
    }

    fn answers(&self, wanted: &[Wanted]) -> Result<Answers> {
        let mut answers = Answers::new();
        for pair in &self.input {
            let (name, value) =
                pair.split_once('=').map_or((pair.as_str(), None), |(name, value)| (name, Some(value)));
            let names = || wanted.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
            let input = wanted.iter().find(|it| it.name == name);
            let input = input.ok_or_else(|| {
                usage(
                    format!("the entry has no input `{name}`"),
                    if wanted.is_empty() {
                        "leave `--input` out".to_owned()
                    } else {
                        format!("it has {}", names())
                    },
                )
            })?;
            match (input.is_secret, value) {
                (true, Some(_)) => {
                    return Err(usage(
                        format!("`{name}` is a secret, which does not belong on a command line"),
                        format!("write `--input {name}`, and give its value when asked or on stdin"),
                    ));
                }
                (false, None) => {
                    return Err(usage(
                        format!("`--input {name}` has no value"),
                        format!("write `--input {name}=VALUE`"),
                    ));
                }
                _ => answers.entry(name.to_owned()).or_default().extend(value.map(str::to_owned)),
            }
        }
        Ok(answers)
    }
}

/// Shows the command or the URL in full, so that the user can judge a stranger's entry before agreeing to it.
pub(super) fn show(definition: &ToolDefinition) {
    let quoted =
        |word: &String| match word.contains(|c: char| c.is_whitespace() || c == '"') || word.is_empty() {
            true => format!("{word:?}"),
            false => word.clone(),
        };
    if let Some(process) = definition.source.process() {
        let variables = process.env.iter().map(|(name, value)| format!("{}={}", quoted(name), quoted(value)));
        let words: Vec<_> =
            variables.chain([&process.command].into_iter().chain(&process.args).map(quoted)).collect();
        output::note(format_args!("`{}` would run on this machine:\n  {}", definition.id, words.join(" ")));
    }
    if let Some(endpoint) = definition.source.endpoint() {
        let headers: String =
            endpoint.headers.iter().map(|(name, value)| format!("\n  {name}: {value}")).collect();
        output::note(format_args!(
            "`{}` would send its calls and secrets to:\n  {}{headers}",
            definition.id, endpoint.url
        ));
    }
}
