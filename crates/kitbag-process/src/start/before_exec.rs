//! Code that a new process runs before its program replaces it.

#![allow(unsafe_code, reason = "running code before `exec` has no safe form")]

use std::{io, os::unix::process::CommandExt, process::Command};

/// One step of a new process, such as entering a sandbox. If it fails, the program is not started.
pub(crate) struct BeforeExec(pub(super) Box<dyn Fn() -> io::Result<()> + Send + Sync>);

impl BeforeExec {
    /// # Safety
    ///
    /// The new process has a copy of our memory, or shares it with our other threads. So `step` may only make
    /// system calls and use its own stack: it must not allocate, take a lock or panic.
    pub(crate) unsafe fn new(step: impl Fn() -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self(Box::new(step))
    }

    pub(crate) fn add_to(self, command: &mut Command) {
        // SAFETY: `new` demands all that `pre_exec` does.
        unsafe { command.pre_exec(self.0) };
    }
}
