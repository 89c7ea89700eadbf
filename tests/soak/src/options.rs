//! The command line.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};

const USAGE: &str =
    "cargo xtask soak [--minutes N] [--seed S] [--store file|small-disk|postgres] [--kitbag PATH]";

/// Where the processes keep their state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Store {
    File,
    /// The same on a file system of its own, which can be filled.
    SmallDisk,
    Postgres,
}

pub(crate) struct Options {
    pub(crate) store: Store,
    pub(crate) length: Duration,
    pub(crate) seed: u64,
    pub(crate) kitbag: PathBuf,
    pub(crate) fixture: PathBuf,
}

impl Options {
    /// Unless told otherwise, Kitbag and the fixture are the programs beside this one.
    pub(crate) fn parse(mut args: impl Iterator<Item = String>) -> Result<Self> {
        let own = std::env::current_exe()?;
        let mut options = Self {
            store: Store::File,
            length: Duration::from_secs(600),
            seed: std::process::id().into(),
            kitbag: own.with_file_name("kitbag"),
            fixture: own.with_file_name("kitbag-fixture"),
        };
        while let Some(flag) = args.next() {
            let Some(value) = args.next() else { bail!("cannot understand `{flag}`\n\n{USAGE}") };
            let wrong = || format!("`{value}` will not do for {flag}");
            match flag.as_str() {
                "--minutes" => {
                    let minutes: f64 = value.parse().with_context(wrong)?;
                    options.length = Duration::try_from_secs_f64(minutes * 60.0).with_context(wrong)?;
                }
                "--store" => {
                    options.store = match value.as_str() {
                        "file" => Store::File,
                        "small-disk" => Store::SmallDisk,
                        "postgres" => Store::Postgres,
                        _ => bail!("{}\n\n{USAGE}", wrong()),
                    }
                }
                "--seed" => options.seed = value.parse().with_context(wrong)?,
                "--kitbag" => options.kitbag = std::fs::canonicalize(&value).with_context(wrong)?,
                _ => bail!("cannot understand `{flag}`\n\n{USAGE}"),
            }
        }
        Ok(options)
    }
}
