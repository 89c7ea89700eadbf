//! The tightest sandbox: a process that can only compute, and use the streams that it has.

use std::{env::consts::ARCH, io};

use libc::c_long;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    libc::SYS_read, libc::SYS_write, libc::SYS_writev,
    libc::SYS_brk, libc::SYS_mmap, libc::SYS_mremap, libc::SYS_munmap, libc::SYS_mprotect, libc::SYS_madvise,
    libc::SYS_futex, libc::SYS_sched_yield, libc::SYS_clock_gettime, libc::SYS_gettimeofday, libc::SYS_getrandom,
    libc::SYS_rt_sigprocmask, libc::SYS_rt_sigreturn, libc::SYS_sigaltstack, libc::SYS_restart_syscall,
    libc::SYS_exit, libc::SYS_exit_group,
];

pub(super) fn confine() -> io::Result<()> {
    let build = || {
        let allowed = ALLOWED.iter().map(|&call| (call, Vec::new())).collect();
        let refuse = SeccompAction::Errno(libc::EACCES.unsigned_abs());
        BpfProgram::try_from(SeccompFilter::new(allowed, refuse, SeccompAction::Allow, ARCH.try_into()?)?)
    };
    seccompiler::apply_filter_all_threads(&build().map_err(io::Error::other)?).map_err(io::Error::other)
}
