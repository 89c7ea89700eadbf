//! Where a program runs. Each kind of place turns a [`Program`] into a local process that stands for it.

mod local;
mod ssh;

use std::path::PathBuf;

use kitbag_core::{Error, ErrorCode, Result, RunOn};

use crate::{
    Program,
    start::{Start, Started},
};

pub(crate) trait Place {
    /// The file on this machine that would be started, or why it cannot be.
    fn locate(&self, program: &Program) -> Result<PathBuf>;

    /// The process to start on this machine, and the [`Relay`] to put around it.
    fn plan(&self, program: &Program) -> Result<(Start, Relay)>;
}

/// Turns the local process into one whose streams and exit are those of the program itself.
pub(crate) type Relay = Box<dyn FnOnce(Started) -> Started>;

pub(crate) fn of(run_on: Option<&RunOn>) -> Result<Box<dyn Place + '_>> {
    match run_on {
        None => Ok(Box::new(local::Local)),
        Some(RunOn::Ssh(host)) => Ok(Box::new(ssh::Ssh { host })),
        Some(_) => Err(Error::new(ErrorCode::Unsupported, "this kind of `runOn` is not known here")
            .with_hint("use a newer kitbag-process")),
    }
}
