//! Runs a program on this machine.

use std::path::{Path, PathBuf};

use kitbag_core::{Error, ErrorCode, Result};

use super::{Place, Relay};
use crate::{
    Program, code,
    environment::Environment,
    lookup::Lookup,
    sandbox::{Confinement, PrivatePaths},
    script,
    start::Start,
};

pub(super) struct Local;

impl Place for Local {
    fn locate(&self, program: &Program) -> Result<PathBuf> {
        let file = find(program, &program.add_own_variables(program.inherited()))?;
        confinement(program, &file).map(|_| file)
    }

    fn plan(&self, program: &Program) -> Result<(Start, Relay)> {
        let environment = program.add_secrets(program.add_own_variables(program.inherited()))?;
        let file = find(program, &environment)?;
        let mut start = Start { cwd: program.process.cwd.clone(), args: program.args()?, ..Start::default() };
        if let Some(confinement) = confinement(program, &file)? {
            confinement.impose(&mut start);
        }
        (start.file, start.env) = (file, environment.into_variables().collect());
        Ok((start, Box::new(|started| started)))
    }
}

fn find(Program { process, .. }: &Program, environment: &Environment) -> Result<PathBuf> {
    let cwd = process.cwd.as_deref();
    if let Some(cwd) = cwd.filter(|cwd| !cwd.is_dir()) {
        let fault = if cwd.exists() { "is not a folder" } else { "does not exist" };
        let message = format!("the working folder `{}` {fault}", cwd.display());
        return Err(Error::new(ErrorCode::StartFailed, message).with_hint("create it, or correct `cwd`"));
    }
    let lookup = Lookup::new(environment, cwd.unwrap_or(Path::new("")));
    let file = lookup.find(&process.command)?;
    if cfg!(unix) {
        script::check_interpreter(&file, &lookup)?;
    }
    Ok(file)
}

fn confinement(program: &Program, file: &Path) -> Result<Option<Confinement>> {
    let Some(mut sandbox) = program.process.sandbox.clone() else { return Ok(None) };
    for path in sandbox.read.iter_mut().chain(&mut sandbox.write) {
        *path = expand_home(path, program)?;
    }
    if program.workspace.is_some() {
        sandbox.read.extend(code::of(file, &program.process));
    }
    let private = PrivatePaths { paths: &program.private_paths, except: program.workspace.as_deref() };
    Confinement::prepare(&sandbox, file, private).map(Some)
}

/// Replaces a leading `~` with the home folder of the process that the program is started for.
fn expand_home(path: &Path, program: &Program) -> Result<PathBuf> {
    let Ok(rest) = path.strip_prefix("~") else { return Ok(path.to_owned()) };
    let Some(home) = program.variable("HOME").map(PathBuf::from).or_else(std::env::home_dir) else {
        let message =
            format!("the sandbox's path `{}` starts with `~`, and this user has no home", path.display());
        return Err(Error::new(ErrorCode::StartFailed, message).with_hint("write the path in full"));
    };
    Ok(home.join(rest))
}
