//! Tunes the allocator, so that a long-running server releases the memory of its large messages.

/// glibc gives each thread an arena, and an arena keeps the memory that is freed in it. Large messages pass through whichever
/// helper thread is free, so we cap the number of arenas to make those threads share them.
///
/// A multi-threaded server has an arena for each of its `workers`, and would keep that much more memory. So we also fix the
/// size from which blocks go straight back to the system. Otherwise glibc raises it after the first large block.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "the C library has no other way to set this in a running process")]
pub(crate) fn tune(workers: Option<usize>) {
    // SAFETY: `mallopt` takes only two integers, and no other thread has started.
    let set = |option, value| unsafe { libc::mallopt(option, value) };
    set(libc::M_ARENA_MAX, libc::c_int::try_from(workers.unwrap_or(1) + 1).unwrap_or(2));
    if workers.is_some() {
        set(libc::M_MMAP_THRESHOLD, 1 << 20);
        set(libc::M_TRIM_THRESHOLD, 2 << 20);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn tune(_: Option<usize>) {}
