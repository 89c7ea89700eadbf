//! Puts a Landlock ruleset and a seccomp filter together.

use std::{io, os::fd::OwnedFd, path::Path};

use kitbag_core::{Result, Sandbox};
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetError, Scope,
};
use seccompiler::BpfProgram;

use super::{PrivatePaths, files, filter, sys, unenforceable};
use crate::start::Start;

/// The oldest Landlock ABI that is accepted. Before it, a process could truncate any file of its user.
const OLDEST_ABI: i32 = 3;
/// The newest Landlock ABI that is used. Later ones add rights for sockets, which the seccomp filter covers on every
/// kernel.
const NEWEST_ABI: i32 = 6;

/// The limits of one process, ready to be imposed.
pub(crate) struct Confinement {
    ruleset: OwnedFd,
    filter: BpfProgram,
}

impl Confinement {
    /// The limits for the executable `program`, which must reach none of the `private` paths.
    pub(crate) fn prepare(sandbox: &Sandbox, program: &Path, private: PrivatePaths<'_>) -> Result<Self> {
        let abi = usable_abi(sys::landlock_version())?;
        let mut ruleset = deny_all(abi, sandbox).map_err(unenforceable)?;
        files::allow(&mut ruleset, abi, sandbox, program, private)?;
        let ruleset = Option::from(ruleset).ok_or_else(|| unenforceable("the kernel made no ruleset"))?;
        Ok(Self { ruleset, filter: filter::build(sandbox).map_err(unenforceable)? })
    }

    /// Makes the process enter the limits before its program starts, or fail to start.
    pub(crate) fn impose(self, start: &mut Start) {
        start.before_exec.push(sys::confine(self.ruleset, self.filter));
    }
}

fn usable_abi(version: io::Result<i32>) -> Result<ABI> {
    let why = match version {
        Ok(version @ OLDEST_ABI..) => return Ok(ABI::from(version.min(NEWEST_ABI))),
        Ok(version) => format!("this kernel has version {version} of Landlock, and {OLDEST_ABI} is needed"),
        Err(error) => match error.raw_os_error() {
            Some(libc::ENOSYS) => "this kernel has no Landlock, or a container hides it".to_owned(),
            Some(libc::EOPNOTSUPP) => "Landlock is not in this kernel's `lsm=` boot setting".to_owned(),
            _ => format!("Landlock cannot be used here: {error}"),
        },
    };
    Err(unenforceable(why))
}

fn deny_all(abi: ABI, sandbox: &Sandbox) -> Result<RulesetCreated, RulesetError> {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let mut ruleset = strict.handle_access(AccessFs::from_all(abi))?;
    if !sandbox.tcp && abi >= ABI::V4 {
        ruleset = ruleset.handle_access(AccessNet::BindTcp | AccessNet::ConnectTcp)?;
    }
    if abi >= ABI::V6 {
        ruleset = ruleset.scope(Scope::AbstractUnixSocket | Scope::Signal)?;
    }
    ruleset.create()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_landlock_that_cannot_stop_truncation_is_refused() {
        let error = usable_abi(Ok(2)).unwrap_err();
        assert!(error.to_string().contains("version 2 of Landlock, and 3 is needed"), "{error}");
        assert_eq!(usable_abi(Ok(3)).unwrap(), ABI::V3);
        assert_eq!(usable_abi(Ok(99)).unwrap(), ABI::V6);
    }
}
