//! Waits for something that only polling can observe.

use std::time::{Duration, Instant};

/// Far beyond what a loaded machine needs, so reaching it means that the condition will never hold.
const DEADLINE: Duration = Duration::from_secs(60);
const INTERVAL: Duration = Duration::from_millis(10);

/// Blocks until `condition` holds, and panics with `what` if it never does.
///
/// This blocks the thread. In an async test whose runtime must keep working, call it in
/// `spawn_blocking`.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "gave up after {DEADLINE:?} of waiting until {what}");
        std::thread::sleep(INTERVAL);
    }
}
