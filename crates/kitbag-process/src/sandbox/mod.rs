//! Confines a process to its [`Sandbox`](kitbag_core::Sandbox), or says why that cannot be done.
//!
//! Everything that can be refused is checked before the fork, since after it a failure can be reported only as an
//! errno.

#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod filter;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod streams;
#[cfg(target_os = "linux")]
mod sys;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use kitbag_core::{Error, ErrorCode};
#[cfg(target_os = "linux")]
pub(crate) use linux::Confinement;
#[cfg(not(target_os = "linux"))]
pub(crate) use unsupported::Confinement;

/// The paths that no sandbox can grant.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "there is no sandbox"))]
pub(crate) struct PrivatePaths<'a> {
    pub(crate) paths: &'a [PathBuf],
    /// A folder under `paths` that a sandbox can grant all the same.
    pub(crate) except: Option<&'a Path>,
}

/// Confines this process for good: it keeps its standard streams, but can open no file or socket, start no program and
/// send no signal. On a system that cannot enforce that, this fails and changes nothing.
pub fn confine_to_standard_streams() -> std::io::Result<()> {
    #[cfg(target_os = "linux")]
    return streams::confine();
    #[cfg(not(target_os = "linux"))]
    Err(std::io::ErrorKind::Unsupported.into())
}

fn unenforceable(why: impl Display) -> Error {
    Error::new(ErrorCode::StartFailed, format!("the sandbox cannot be enforced: {why}")).with_hint(
        "run the tool on Linux 6.2 or newer with Landlock on, or remove `sandbox` to run it unconfined",
    )
}
