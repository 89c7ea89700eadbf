//! Where tools run: in the broker, on another machine, and in a workspace.

mod broker;
mod needs_node;
mod needs_sshd;
mod workspace;

use kitbag_testkit::{is_running, wait_until};

#[track_caller]
fn wait_until_gone(pids: &[u32]) {
    wait_until("the processes are gone", || !pids.iter().copied().any(is_running));
}
