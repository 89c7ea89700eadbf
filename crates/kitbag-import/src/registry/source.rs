//! Makes a tool's source of an entry: the command with its version pinned, or the URL.

use kitbag_core::{Endpoint, McpSource, McpTransport, Process, Result, Source};

use super::{
    Answers, Input, Package, Remote, ServerEntry, Wanted, Way,
    inputs::{Filler, Value},
    unfit,
};

const ASK_MAKERS: &str = "tell the server's makers, or give its command or URL yourself";
/// The hosts that the programs use by default, so that no flag need name them.
const USUAL_REGISTRIES: [&str; 4] = ["registry.npmjs.org", "pypi.org", "api.nuget.org", "docker.io"];

impl ServerEntry {
    /// The inputs that a user can give for this way. [`Self::source`] needs an answer for each required one that is not a secret.
    pub fn inputs(&self, way: Way) -> Result<Vec<Wanted>> {
        let none = Answers::new();
        let mut filler = Filler::new(&none);
        self.transport(way, &mut filler)?;
        Ok(filler.wanted)
    }

    /// The source for this way. Its secrets are only named in it.
    pub fn source(&self, way: Way, answers: &Answers) -> Result<Source> {
        let mut filler = Filler::new(answers);
        let transport = self.transport(way, &mut filler)?;
        let lacking =
            filler.wanted.iter().find(|it| it.is_needed && !it.is_secret && !answers.contains_key(&it.name));
        match (transport, lacking) {
            (Some(transport), None) => Ok(McpSource::new(transport).into()),
            _ => Err(unfit(
                format!("the entry needs the input `{}`", lacking.map_or("url", |it| &it.name)),
                "give it a value",
            )),
        }
    }

    fn transport(&self, way: Way, filler: &mut Filler<'_>) -> Result<Option<McpTransport>> {
        match (way.program().zip(self.package(way)), self.remote().filter(|_| way == Way::Remote)) {
            (Some((program, package)), _) => {
                Ok(Some(McpTransport::Stdio(process(program, way, package, &self.version, filler)?)))
            }
            (None, Some(remote)) => endpoint(remote, filler),
            (None, None) => Err(unfit(
                format!("`{}` is not offered as `{way}`", self.name),
                "choose one of the ways that it has",
            )),
        }
    }
}

/// `None` if the URL lacks an input.
fn endpoint(remote: &Remote, filler: &mut Filler<'_>) -> Result<Option<McpTransport>> {
    let (path, query) = remote.url.split_once('?').unwrap_or((&remote.url, ""));
    let (mut template, mut secret_query) = (path.to_owned(), Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let secret = pair.split_once('=').and_then(|(name, value)| {
            let variable = remote.variables.get(value.strip_prefix('{')?.strip_suffix('}')?)?;
            variable.is_secret.then(|| Input { name: Some(name.to_owned()), ..variable.clone() })
        });
        match secret {
            Some(input) => {
                secret_query.extend(filler.values(&input)?.into_iter().filter_map(Value::into_secret))
            }
            None => template.extend([if template.contains('?') { "&" } else { "?" }, pair]),
        }
    }
    let url = Input {
        value: Some(template),
        variables: remote.variables.clone(),
        is_required: true,
        ..Input::default()
    };
    let url = filler.values(&url)?.pop();
    let headers = pairs(remote.headers.as_deref(), filler)?;
    let Some(url) = url else { return Ok(None) };
    let mut endpoint = Endpoint::new(url.into_text().parse()?);
    endpoint.secret_query = secret_query;
    for (name, value) in headers {
        match value {
            Value::Secret(secret) => endpoint.secret_headers.push(secret),
            Value::Text(text) => drop(endpoint.headers.insert(name, text)),
        }
    }
    Ok(Some(if remote.r#type == "sse" { McpTransport::Sse(endpoint) } else { McpTransport::Http(endpoint) }))
}

/// The headers or environment variables that have a value, with their names.
///
/// Neither can hold a placeholder, so one with a secret in it is a secret as a whole: the user types `Bearer {token}` with its prefix.
fn pairs(inputs: Option<&[Input]>, filler: &mut Filler<'_>) -> Result<Vec<(String, Value)>> {
    let mut pairs = Vec::new();
    for input in inputs.into_iter().flatten() {
        let mut input = input.clone();
        // A fixed value is public already, even if the entry calls it a secret.
        let is_fixed = input.value.as_deref().is_some_and(|value| !value.contains('{'));
        if !is_fixed && (input.is_secret || input.variables.values().any(|it| it.is_secret)) {
            input.is_secret = true;
            input.is_required |= input.variables.values().any(|it| it.is_required);
            if let Some(template) = input.value.take() {
                input.description = format!("{template} {}", input.description).trim().to_owned();
            }
        }
        pairs.extend(filler.values(&input)?.pop().map(|value| (input.name.unwrap_or_default(), value)));
    }
    Ok(pairs)
}

fn process(
    program: &str,
    way: Way,
    package: &Package,
    entry_version: &str,
    filler: &mut Filler<'_>,
) -> Result<Process> {
    // The schema obliges a client to check the hash before it runs the package, and `program` does the download.
    if package.file_sha256.is_some() {
        return Err(unfit(
            format!("the entry has a `fileSha256` for its package, which `{program}` cannot check"),
            ASK_MAKERS,
        ));
    }
    let mut process = Process::new(program, [""; 0]);
    let mut passed = Vec::new();
    for (name, value) in pairs(package.environment_variables.as_deref(), filler)? {
        match value {
            Value::Secret(secret) => process.secret_env.push(secret),
            Value::Text(text) => drop(process.env.insert(name.clone(), text)),
        }
        passed.extend(["-e".to_owned(), name]);
    }
    let registry =
        package.registry_base_url.as_deref().filter(|url| !USUAL_REGISTRIES.contains(&host_of(url)));
    let (opening, registry_flag): (&[&str], _) = match way {
        Way::Npm => (&["-y"], "--registry"),
        Way::Pypi => (&[], "--default-index"),
        Way::Nuget => (&["--yes"], "--source"),
        _ => (&["run", "-i", "--rm"], ""),
    };
    process.args.extend(opening.iter().map(|&word| word.to_owned()));
    if way == Way::Oci {
        process.args.extend(passed);
    } else if let Some(url) = registry {
        process.args.extend([registry_flag.to_owned(), url.to_owned()]);
    }
    let runtime = words(package.runtime_arguments.as_deref(), filler)?;
    // Many entries repeat the program's own first words.
    process.args.extend(runtime.into_iter().skip_while(|word| opening.contains(&word.as_str())));
    process.args.push(pinned(way, package, entry_version, registry)?);
    let own = words(package.package_arguments.as_deref(), filler)?;
    if way == Way::Nuget && !own.is_empty() {
        process.args.push("--".to_owned());
    }
    process.args.extend(own);
    Ok(process)
}

fn host_of(url: &str) -> &str {
    url.trim_start_matches("https://").split('/').next().unwrap_or_default()
}

fn words(arguments: Option<&[Input]>, filler: &mut Filler<'_>) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for argument in arguments.into_iter().flatten() {
        let flag = argument.name.clone().filter(|_| argument.r#type.as_deref() == Some("named"));
        for value in filler.values(argument)?.into_iter().map(Value::into_text) {
            let is_switch = flag.is_some() && argument.format.as_deref() == Some("boolean");
            match value.as_str() {
                "false" if is_switch => {}
                "true" if is_switch => words.extend(flag.clone()),
                "" => words.extend(flag.clone()),
                _ => words.extend(flag.clone().into_iter().chain([value])),
            }
        }
    }
    Ok(words)
}

/// The package with its exact version, as its program takes it.
fn pinned(way: Way, package: &Package, entry_version: &str, registry: Option<&str>) -> Result<String> {
    let name = &package.identifier;
    let is_plain = |text: &str, marks: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    let is_name = match (way, name.strip_prefix('@').and_then(|scoped| scoped.split_once('/'))) {
        (Way::Npm, Some((scope, rest))) => is_plain(scope, "._-") && is_plain(rest, "._-"),
        (Way::Oci, _) => is_plain(name, "._-/:@"),
        _ => is_plain(name, "._-"),
    };
    if !is_name {
        return Err(unfit(format!("`{}` is not the name of a package", name.escape_debug()), ASK_MAKERS));
    }
    let tagged = name.rsplit('/').next().and_then(|last| last.rsplit_once(':')).filter(|_| way == Way::Oci);
    let version = tagged.map(|(_, tag)| tag).or(package.version.as_deref()).unwrap_or(entry_version);
    let is_range = version == "latest" || version.split('.').any(|part| part.eq_ignore_ascii_case("x"));
    let is_tag =
        way != Way::Oci && !version.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
    if is_range || is_tag || !is_plain(version, "._+-") {
        return Err(unfit(
            format!(
                "the entry has `{}` for the version of `{name}`, which is not one version",
                version.escape_debug()
            ),
            ASK_MAKERS,
        ));
    }
    Ok(match (way, tagged) {
        (Way::Oci, Some(_)) => name.clone(),
        (Way::Oci, None) => format!(
            "{}{name}:{version}",
            registry.map(|url| format!("{}/", host_of(url))).unwrap_or_default()
        ),
        _ => format!("{name}@{version}"),
    })
}
