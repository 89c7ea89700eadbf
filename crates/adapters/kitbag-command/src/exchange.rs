//! Feeds one process and collects its output, in bounded memory.

use std::{pin::pin, time::Duration};

use kitbag_process::{Child, Exit, Pipes, Printed};
use tokio::{io::AsyncWriteExt, time::timeout};

/// How long to wait for stdout to close after the process tree has ended. By then only a detached process can hold it
/// open.
const LINGER: Duration = Duration::from_millis(250);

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
    let exit = {
        let mut streams = pin!(async { tokio::join!(write, read) });
        tokio::select! {
            _ = &mut streams => child.wait().await,
            exit = child.wait() => {
                let _ = timeout(LINGER, streams).await;
                exit
            }
        }
    };
    let is_own_failure = !exit.is_success() && (!was_killed || exit.code().is_some());
    Finished { failure: is_own_failure.then_some(exit), is_read_whole: !was_killed }
}
