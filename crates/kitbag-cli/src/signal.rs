//! What Ctrl-C, Ctrl-Z, `SIGTERM` and `SIGHUP` do to a command.

use std::cell::Cell;

use kitbag::ports::model::Cancellation;

use crate::failure::Failure;

/// How a command shuts down on a signal.
pub(crate) enum OnSignal {
    /// The command's work is cancelled, and the exit status names the signal.
    Cancel(Cancellation),
    /// A signal is the command's normal way to end, as for a server.
    Stop(Cancellation),
}

/// Runs `command` until it ends or a signal arrives. A second signal ends it without waiting for a graceful shutdown.
pub(crate) async fn guard(
    mut command: impl Future<Output = Result<(), Failure>> + Unpin,
    on_signal: &Cell<Option<OnSignal>>,
) -> Result<(), Failure> {
    #[cfg(unix)]
    stop_only_between_writes();
    let interrupted = tokio::select! {
        biased;
        signal = interruption() => Err(Failure::Signal(signal)),
        outcome = &mut command => return outcome,
    };
    kitbag::hurry_writes();
    let (cancellation, is_ordinary) = match on_signal.take() {
        None => return interrupted,
        Some(OnSignal::Cancel(cancellation)) => (cancellation, false),
        Some(OnSignal::Stop(cancellation)) => (cancellation, true),
    };
    cancellation.cancel();
    tokio::select! {
        _ = interruption() => interrupted,
        outcome = command => if is_ordinary { outcome } else { interrupted },
    }
}

/// Waits for a signal to stop, and gives its number.
async fn interruption() -> u8 {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        if let (Ok(mut interrupt), Ok(mut terminate)) =
            (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
        {
            let mut hang_up =
                (!is_ignored(libc::SIGHUP)).then(|| signal(SignalKind::hangup()).ok()).flatten();
            return tokio::select! {
                _ = interrupt.recv() => 2,
                _ = terminate.recv() => 15,
                Some(()) = async { hang_up.as_mut()?.recv().await } => 1,
            };
        }
    }
    match tokio::signal::ctrl_c().await {
        Ok(()) => 2,
        Err(_) => std::future::pending().await,
    }
}

/// Delays Ctrl-Z until any write to the store has ended. A process that is suspended during a write blocks all others.
#[cfg(unix)]
#[allow(unsafe_code, reason = "only the C library can stop a process")]
fn stop_only_between_writes() {
    use tokio::signal::unix::{SignalKind, signal};
    let listening = (!is_ignored(libc::SIGTSTP)).then(|| signal(SignalKind::from_raw(libc::SIGTSTP)));
    let Some(Ok(mut stops)) = listening else { return };
    tokio::spawn(async move {
        while stops.recv().await.is_some() {
            // SAFETY: `raise` takes only an integer, and returns when the process is continued.
            let stop = || _ = unsafe { libc::raise(libc::SIGSTOP) };
            _ = tokio::task::spawn_blocking(move || kitbag::between_writes(stop)).await;
        }
    });
}

/// Whether the process was started with `signal` ignored, as `nohup` does with `SIGHUP`. Listening would undo that.
#[cfg(unix)]
#[allow(unsafe_code, reason = "only the C library can say how a signal is handled")]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only writes the current one there.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
