//! Keeps a server that runs for days from holding on to the memory of its large messages.

/// glibc gives each thread an arena, and each arena keeps what it has freed. Large messages pass through
/// whichever helper thread is free, so those threads have to share their arenas.
///
/// A server with `workers` has an arena for each, and so would keep that much more. It gives each large block
/// back to the system at once, which glibc otherwise stops doing after the first.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "the C library has no other way to set this in a running process")]
pub(crate) fn tune(workers: Option<usize>) {
    // SAFETY: it takes two numbers, and no other thread has started.
    let set = |option, value| unsafe { libc::mallopt(option, value) };
    set(libc::M_ARENA_MAX, libc::c_int::try_from(workers.unwrap_or(1) + 1).unwrap_or(2));
    if workers.is_some() {
        set(libc::M_MMAP_THRESHOLD, 1 << 20);
        set(libc::M_TRIM_THRESHOLD, 2 << 20);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn tune(_: Option<usize>) {}
