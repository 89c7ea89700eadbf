//! Feeds one process and collects its output, in bounded memory.

use kitbag_process::{Child, Exit, Pipes, Printed};
use tokio::io::AsyncWriteExt;

/// What happens when a program writes more than is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Overflow {
    /// The program runs to its end, and the middle of its output is thrown away.
    Discard,
    /// The program is killed.
    Kill,
}

/// How a process ended.
pub(crate) struct Finished {
    /// The exit, if the process failed for any reason other than our killing it.
    pub(crate) failure: Option<Exit>,
    /// Whether its stdout was read to the end.
    pub(crate) is_read_whole: bool,
}

/// Writes `input`, reads stdout into `printed`, and returns when the process has ended.
pub(crate) async fn exchange(
    child: &Child,
    Pipes { mut stdin, mut stdout, .. }: Pipes,
    input: &[u8],
    printed: &Printed,
    overflow: Overflow,
) -> Finished {
    let mut was_killed = false;
    let write = async move {
        // A program may end, or close its input, without reading it.
        let _ = stdin.write_all(input).await;
    };
    let read = async {
        if overflow == Overflow::Kill && !printed.read_start(&mut stdout).await && child.exit().is_none() {
            was_killed = true;
            child.kill().await;
        } else {
            printed.read_all(&mut stdout).await;
        }
    };
    let exit = child.wait_with(async { tokio::join!(write, read) }).await;
    let is_own_failure = !exit.is_success() && (!was_killed || exit.code().is_some());
    Finished { failure: is_own_failure.then_some(exit), is_read_whole: !was_killed }
}
