//! The entries of an MCP registry, as a `server.json` has them, and the tool that one makes.
//!
//! An entry is a stranger's text. Its package has to be a plain name with an exact version, and only the usual program for its
//! kind of package is run, whatever `runtimeHint` says.

mod inputs;
mod source;

use std::{collections::BTreeMap, fmt};

use kitbag_core::{Error, ErrorCode, Limits, Result};
use serde::Deserialize;

pub use self::inputs::{Answers, Wanted};
use crate::{document::Document, errors::invalid};

/// One version of one server.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct ServerEntry {
    /// Such as `io.github.example/weather`.
    pub name: String,
    /// Its name for people.
    #[serde(default)]
    pub title: String,
    /// What it is for.
    #[serde(default)]
    pub description: String,
    /// Its version.
    pub version: String,
    packages: Option<Vec<Package>>,
    remotes: Option<Vec<Remote>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Package {
    registry_type: String,
    registry_base_url: Option<String>,
    identifier: String,
    version: Option<String>,
    file_sha256: Option<String>,
    transport: Transport,
    runtime_arguments: Option<Vec<Input>>,
    package_arguments: Option<Vec<Input>>,
    environment_variables: Option<Vec<Input>>,
}

#[derive(Clone, Debug, Deserialize)]
struct Transport {
    r#type: String,
}

#[derive(Clone, Debug, Deserialize)]
struct Remote {
    r#type: String,
    url: String,
    headers: Option<Vec<Input>>,
    #[serde(default)]
    variables: BTreeMap<String, Input>,
}

/// An argument, a variable, a header, or a `{name}` in one of those.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Input {
    r#type: Option<String>,
    name: Option<String>,
    value_hint: Option<String>,
    description: String,
    value: Option<String>,
    default: Option<String>,
    choices: Vec<String>,
    format: Option<String>,
    is_required: bool,
    is_secret: bool,
    is_repeated: bool,
    variables: BTreeMap<String, Input>,
}

/// A way to get a server that Kitbag can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Way {
    /// A package of npm.
    Npm,
    /// A package of PyPI.
    Pypi,
    /// A package of NuGet.
    Nuget,
    /// A container's image.
    Oci,
    /// A URL.
    Remote,
}

impl Way {
    /// All of them, in the order of preference.
    pub const ALL: [Self; 5] = [Self::Npm, Self::Pypi, Self::Nuget, Self::Oci, Self::Remote];

    /// The `registryType` of its packages, or `remote`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pypi => "pypi",
            Self::Nuget => "nuget",
            Self::Oci => "oci",
            Self::Remote => "remote",
        }
    }

    /// The program that fetches and runs its packages.
    pub fn program(self) -> Option<&'static str> {
        match self {
            Self::Npm => Some("npx"),
            Self::Pypi => Some("uvx"),
            Self::Nuget => Some("dnx"),
            Self::Oci => Some("docker"),
            Self::Remote => None,
        }
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl ServerEntry {
    /// Reads a `server.json`, which messages call `name`.
    pub fn read(name: &str, bytes: &[u8], limits: &Limits) -> Result<Self> {
        let document = Document::read(name, bytes, Some(crate::Format::Json), limits)?;
        let no_entry = |cause: &str| {
            let hint = "give a `server.json` that fits the schema of 2025-09-29 or a later one";
            invalid(format!("{name} is not a registry's entry: {cause:.200}"), hint)
        };
        // The position in serde's message would be in the rewritten text, not in the user's file.
        let entry: Self = serde_json::from_str(&document.root().to_json()?)
            .map_err(|error| no_entry(error.to_string().split(" at line ").next().unwrap_or_default()))?;
        // People copy the name into commands.
        if !entry.name.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c)) {
            return Err(no_entry("its `name` may hold only letters, digits and `._-/`"));
        }
        Ok(entry)
    }

    /// The ways to get it that Kitbag can use, best first. Bundles and packages that serve HTTP are left out.
    pub fn ways(&self) -> Vec<Way> {
        Way::ALL
            .into_iter()
            .filter(|&way| self.package(way).is_some() || (way == Way::Remote && self.remote().is_some()))
            .collect()
    }

    fn package(&self, way: Way) -> Option<&Package> {
        let mut all = self.packages.iter().flatten().filter(|_| way != Way::Remote);
        all.find(|it| it.registry_type == way.as_str() && it.transport.r#type == "stdio")
    }

    fn remote(&self) -> Option<&Remote> {
        ["streamable-http", "sse"]
            .iter()
            .find_map(|kind| self.remotes.iter().flatten().find(|it| it.r#type == *kind))
    }
}

fn unfit(message: String, hint: &str) -> Error {
    Error::new(ErrorCode::InvalidDefinition, message).with_hint(hint)
}
