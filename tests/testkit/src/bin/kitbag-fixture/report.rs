//! `args`, `env`, `cwd` and `cat`: report what this process was given.

use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::Result;

pub(crate) fn args(args: &[&str]) -> Result {
    println!("{}", serde_json::to_string(args)?);
    Ok(())
}

pub(crate) fn env() -> Result {
    let variables: BTreeMap<String, String> = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
        .collect();
    println!("{}", serde_json::to_string(&variables)?);
    Ok(())
}

pub(crate) fn cwd() -> Result {
    println!("{}", std::env::current_dir()?.display());
    Ok(())
}

pub(crate) fn stdin() -> Result {
    io::copy(&mut io::stdin(), &mut io::stdout())?;
    Ok(io::stdout().flush()?)
}
