//! The workspace's own crates, as cargo describes them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::programs::{self, cargo};

#[derive(Deserialize)]
pub(crate) struct Workspace {
    pub(crate) target_directory: PathBuf,
    packages: Vec<Member>,
}

#[derive(Deserialize)]
pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) features: BTreeMap<String, Vec<String>>,
    /// The registries that the crate may be published to. `None` allows any.
    publish: Option<Vec<String>>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
}

impl Member {
    pub(crate) fn is_library(&self) -> bool {
        self.targets.iter().any(|target| target.kind == ["lib"])
    }
}

impl Workspace {
    pub(crate) fn read() -> Result<Self> {
        let metadata = programs::read(&mut cargo("metadata --no-deps --format-version 1"))?;
        serde_json::from_str(&metadata).context("cannot read cargo's metadata")
    }

    /// The crates that are meant for others.
    pub(crate) fn published(&self) -> impl Iterator<Item = &Member> {
        self.packages.iter().filter(|member| member.publish.as_ref().is_none_or(|to| !to.is_empty()))
    }

    pub(crate) fn member(&self, name: &str) -> Result<&Member> {
        self.packages.iter().find(|member| member.name == name).with_context(|| format!("no crate {name}"))
    }
}
