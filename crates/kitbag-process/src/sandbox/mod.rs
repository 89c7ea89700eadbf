//! Confines a process to its [`Sandbox`](kitbag_core::Sandbox), or says why that cannot be done.
//!
//! All that can be refused is worked out before the process is made, where an error can still be a sentence.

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

/// What no sandbox can list.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "there is no sandbox"))]
pub(crate) struct Hidden<'a> {
    pub(crate) paths: &'a [PathBuf],
    /// A folder among them that it can.
    pub(crate) except: Option<&'a Path>,
}

/// From now on this process can open no file or socket, start no program and signal nobody. It keeps its standard
/// streams. It fails, and changes nothing, on a system that cannot enforce that.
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
