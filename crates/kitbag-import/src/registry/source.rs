//! Makes a tool's source of an entry: the command with its version pinned, or the URL.

use kitbag_core::{Endpoint, McpSource, McpTransport, Process, Result, Source};

use super::{
    Answers, Input, Package, Remote, ServerEntry, Wanted, Way,
    inputs::{Filler, Value},
    unfit,
};

const ASK_MAKERS: &str = "tell the server's makers, or give its command or URL yourself";
/// Where each program looks by itself.
const USUAL_REGISTRIES: [&str; 4] = ["registry.npmjs.org", "pypi.org", "api.nuget.org", "docker.io"];

impl ServerEntry {
    /// What a user can give for this way. [`Self::source`] needs an answer for each that is needed and no secret.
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

fn endpoint(remote: &Remote, filler: &mut Filler<'_>) -> Result<Option<McpTransport>> {
    let url = filler.fill(&remote.url, &remote.variables, true, false)?;
    let mut headers = Vec::new();
    for header in remote.headers.iter().flatten() {
        let name = header.name.clone().unwrap_or_default();
        // Only a whole header can be a secret, so the user gives `Bearer {token}` with its prefix.
        let is_secret = header.is_secret || header.variables.values().any(|it| it.is_secret);
        let whole = Input {
            value: None,
            is_secret,
            is_required: header.is_required || header.variables.values().any(|it| it.is_required),
            description: [header.value.as_deref().unwrap_or_default(), &header.description]
                .join(" ")
                .trim()
                .to_owned(),
            ..header.clone()
        };
        headers
            .extend(filler.values(if is_secret { &whole } else { header })?.pop().map(|value| (name, value)));
    }
    let Some(url) = url else { return Ok(None) };
    let mut endpoint = Endpoint::new(url.parse()?);
    for (name, value) in headers {
        match value {
            Value::Secret(secret) => endpoint.secret_headers.push(secret),
            Value::Text(text) => drop(endpoint.headers.insert(name, text)),
        }
    }
    Ok(Some(if remote.r#type == "sse" { McpTransport::Sse(endpoint) } else { McpTransport::Http(endpoint) }))
}

fn process(
    program: &str,
    way: Way,
    package: &Package,
    entry_version: &str,
    filler: &mut Filler<'_>,
) -> Result<Process> {
    let mut process = Process::new(program, [""; 0]);
    let mut passed = Vec::new();
    for variable in package.environment_variables.iter().flatten() {
        let name = variable.name.clone().unwrap_or_default();
        // A variable takes no placeholder, so one with a secret in it is a secret as a whole.
        let has_secret = variable.variables.values().any(|it| it.is_secret)
            || (variable.is_secret && !variable.variables.is_empty());
        let whole = Input {
            value: None,
            is_secret: true,
            is_required: variable.is_required || variable.variables.values().any(|it| it.is_required),
            ..variable.clone()
        };
        match filler.values(if has_secret { &whole } else { variable })?.pop() {
            Some(Value::Secret(secret)) => process.secret_env.push(secret),
            Some(Value::Text(text)) => drop(process.env.insert(name.clone(), text)),
            None => continue,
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
    match way {
        Way::Oci => process.args.extend(passed),
        _ => process
            .args
            .extend(registry.into_iter().flat_map(|url| [registry_flag.to_owned(), url.to_owned()])),
    }
    let runtime = words(package.runtime_arguments.as_deref(), filler)?;
    // Many entries repeat the program's own first words.
    process.args.extend(runtime.into_iter().skip_while(|word| opening.contains(&word.as_str())));
    process.args.push(pinned(way, package, entry_version, registry)?);
    let own = words(package.package_arguments.as_deref(), filler)?;
    process
        .args
        .extend((way == Way::Nuget && !own.is_empty()).then(|| "--".to_owned()).into_iter().chain(own));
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
