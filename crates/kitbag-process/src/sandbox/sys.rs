//! The system calls that put a process in its sandbox.

#![allow(unsafe_code, reason = "running code before `exec` has no safe form")]

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
    ptr,
};

use seccompiler::BpfProgram;

use crate::start::BeforeExec;

const LANDLOCK_CREATE_RULESET_VERSION: libc::c_uint = 1;
const CAPABILITY_VERSION_3: u32 = 0x2008_0522;

pub(super) fn landlock_version() -> io::Result<i32> {
    let flags = LANDLOCK_CREATE_RULESET_VERSION;
    // SAFETY: with this flag the call reads no memory and opens nothing.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0_usize, flags) };
    checked(version).map(|()| version as i32)
}

pub(super) fn confine(ruleset: OwnedFd, filter: BpfProgram) -> BeforeExec {
    let enter = move || {
        // This also sets `no_new_privs`, which Landlock demands and which keeps capabilities dropped.
        seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error())?;
        drop_capabilities()?;
        // SAFETY: the call takes no pointers, and the closure owns the descriptor.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })
    };
    // SAFETY: the closure makes system calls only.
    unsafe { BeforeExec::new(enter) }
}

/// Root's capabilities bypass Landlock. For example, they allow reading other processes' environments in `/proc`.
fn drop_capabilities() -> io::Result<()> {
    let (mut header, sets) = ([CAPABILITY_VERSION_3, 0], [0_u32; 6]);
    // SAFETY: the arrays have the layouts of the header and of the two sets that this version takes.
    checked(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()) })
}

fn checked(result: libc::c_long) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
