//! Takes the secrets out of a server's environment, headers, URL and arguments, and leaves their names.

use std::collections::BTreeMap;

use kitbag_core::{AuthScheme, Endpoint, Process, Result, SecretName, fill_secrets};
use percent_encoding::percent_decode_str;
use secrecy::SecretString;

use super::{
    suspect,
    variables::{Hidden, Part, joined},
};

/// The secrets of one server.
#[derive(Default)]
pub(super) struct ExtractedSecrets {
    /// `None` means that the user has to be asked for the value.
    values: BTreeMap<SecretName, Option<String>>,
    variables: BTreeMap<SecretName, String>,
    /// The last suffix used for each base name, for when several secrets want the same name.
    counts: BTreeMap<String, usize>,
}

impl ExtractedSecrets {
    /// The known values, and the variables that secrets are read from.
    pub(super) fn finish(self) -> (BTreeMap<SecretName, SecretString>, BTreeMap<SecretName, String>) {
        let known = self.values.into_iter().filter_map(|(name, value)| Some((name, value?.into())));
        (known.collect(), self.variables)
    }

    fn keep(&mut self, name: &SecretName, parts: &[Part]) {
        if let [Part::Hidden(Hidden { name: variable, is_variable: true, .. })] = parts {
            self.variables.insert(name.clone(), variable.clone());
        }
        self.values.insert(name.clone(), joined(parts).ok().filter(|value| !value.is_empty()));
    }

    /// Stores a secret under an unused name derived from `wanted`, and returns its `{secret:NAME}` placeholder.
    fn placeholder(&mut self, wanted: &str, part: Part) -> Result<String> {
        let letter = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
        let base: String = wanted.chars().take(64).map(letter).collect();
        let base = Some(base.trim_matches('_')).filter(|base| !base.is_empty()).unwrap_or("SECRET");
        let count = self.counts.entry(base.to_owned()).or_default();
        let name: SecretName = loop {
            *count += 1;
            let name = if *count == 1 { base.to_owned() } else { format!("{base}_{count}") };
            if !self.values.contains_key(name.as_str()) {
                break name.parse()?;
            }
        };
        self.keep(&name, &[part]);
        Ok(format!("{{secret:{name}}}"))
    }

    /// If a named value is a secret, stores it and adds its name to `names`. Otherwise returns the value.
    fn keep_if_secret(
        &mut self,
        name: &str,
        parts: &[Part],
        names: &mut Vec<SecretName>,
    ) -> Result<Option<String>> {
        match parts {
            [] => return Ok(Some(String::new())),
            [Part::Text(text)] if !suspect::is_secret(name, text) => return Ok(Some(text.clone())),
            _ => {}
        }
        let name = name.parse()?;
        self.keep(&name, parts);
        names.push(name);
        Ok(None)
    }

    pub(super) fn variable(&mut self, process: &mut Process, name: &str, parts: &[Part]) -> Result<()> {
        let plain = self.keep_if_secret(name, parts, &mut process.secret_env)?;
        process.env.extend(plain.map(|value| (name.to_owned(), value)));
        Ok(())
    }

    pub(super) fn header(&mut self, endpoint: &mut Endpoint, name: &str, mut parts: &[Part]) -> Result<()> {
        // Only the bare token is the secret, since that is what the variable holds or the user would enter.
        if let [Part::Text(scheme), Part::Hidden(_)] = parts
            && scheme.eq_ignore_ascii_case("bearer ")
            && name.eq_ignore_ascii_case("authorization")
        {
            (endpoint.auth_scheme, parts) = (Some(AuthScheme::Bearer), &parts[1..]);
        }
        let plain = self.keep_if_secret(name, parts, &mut endpoint.secret_headers)?;
        endpoint.headers.extend(plain.map(|value| (name.to_owned(), value)));
        Ok(())
    }

    pub(super) fn argument(&mut self, previous: &str, parts: Vec<Part>) -> Result<String> {
        if let [Part::Text(text)] = &parts[..]
            && suspect::follows_secret_flag(previous, text)
        {
            return self.placeholder(previous, Part::Text(text.clone()));
        }
        let mut argument = String::new();
        for part in parts {
            match part {
                Part::Hidden(hidden) => {
                    argument += &self.placeholder(&hidden.name.clone(), Part::Hidden(hidden))?
                }
                Part::Text(text) => {
                    let mut at = 0;
                    for (span, name) in suspect::spans(&text) {
                        argument += &text[at..span.start];
                        at = span.end;
                        argument += &self.placeholder(name, Part::Text(text[span].to_owned()))?;
                    }
                    argument += &text[at..];
                }
            }
        }
        Ok(argument)
    }

    pub(super) fn url(&mut self, parts: &[Part]) -> Result<Endpoint> {
        // A reference can span several parts of the URL, so references are expanded before it is split. One without a
        // value is replaced by a marker.
        let (mut url, mut marks) = (String::new(), Marks::default());
        parts.iter().for_each(|part| url += &marks.written(part));
        let url = url.trim().split('#').next().unwrap_or_default();
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        fill_secrets(host, |mark| Err(super::entry::unset(marks.name(mark))))?;

        let mut clean = format!("{scheme}://{host}");
        for step in path.split('/').skip(1) {
            let kept = match marks.read(step) {
                Part::Hidden(hidden) => self.placeholder(&hidden.name.clone(), Part::Hidden(hidden))?,
                part if suspect::is_secret_step(step) => self.placeholder("token", part)?,
                Part::Text(_) => step.to_owned(),
            };
            clean.extend(["/", &kept]);
        }
        let (mut secret_query, mut separator) = (Vec::new(), "?");
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            if self.keep_if_secret(&decoded(name), &[marks.read(value)], &mut secret_query)?.is_some() {
                clean.extend([std::mem::replace(&mut separator, "&"), pair]);
            }
        }
        let mut endpoint = Endpoint::new(clean.parse()?);
        endpoint.secret_query = secret_query;
        if !user.is_empty() {
            let (name, colon) = ("Authorization".parse()?, if user.contains(':') { "" } else { ":" });
            self.keep(&name, &[marks.read(&format!("{user}{colon}"))]);
            (endpoint.auth_scheme, endpoint.secret_headers) = (Some(AuthScheme::Basic), vec![name]);
        }
        Ok(endpoint)
    }
}

/// The references in a URL, keyed by the text that replaced each: its value or a marker.
#[derive(Default)]
struct Marks(BTreeMap<String, Hidden>);

impl Marks {
    fn written(&mut self, part: &Part) -> String {
        match part {
            Part::Text(text) => text.clone(),
            Part::Hidden(hidden) => {
                let mark = hidden.value.clone().unwrap_or_else(|| format!("{{secret:{}}}", self.0.len()));
                self.0.insert(mark.clone(), hidden.clone());
                mark
            }
        }
    }

    fn name(&self, mark: &SecretName) -> &str {
        self.0.get(&format!("{{secret:{mark}}}")).map_or("", |hidden| &hidden.name)
    }

    /// What one piece of the URL stands for.
    fn read(&self, piece: &str) -> Part {
        if let Some(hidden) = self.0.get(piece) {
            return Part::Hidden(hidden.clone());
        }
        match self.0.iter().find(|(mark, _)| piece.contains(*mark)) {
            Some((_, Hidden { name, .. })) => {
                let value = (!piece.contains("{secret:")).then(|| decoded(piece));
                Part::Hidden(Hidden { name: name.clone(), value, is_variable: false })
            }
            None => Part::Text(decoded(piece)),
        }
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
