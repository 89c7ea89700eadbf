//! Keeps a server that runs for days from holding a large message's memory once for each thread.

/// glibc gives each thread an arena, and each arena keeps what it has freed. Large messages pass through
/// whichever helper thread is free, so those threads have to share their arenas.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "the C library has no other way to set this in a running process")]
pub(crate) fn tune() {
    // SAFETY: it takes two numbers, and no other thread has started.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 2) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn tune() {}
