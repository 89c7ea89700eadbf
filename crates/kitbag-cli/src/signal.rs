//! What Ctrl-C and `SIGTERM` do to a command.

use std::cell::Cell;

use kitbag::ports::model::Cancellation;

use crate::failure::Failure;

/// How a command winds itself down.
pub(crate) enum OnSignal {
    /// Its work is cut short, and the exit status names the signal.
    Cancel(Cancellation),
    /// A signal is its ordinary end, as a server's is.
    Stop(Cancellation),
}

/// Runs `command` to its end or until a signal. A second signal does not wait for it to wind down.
pub(crate) async fn guard(
    mut command: impl Future<Output = Result<(), Failure>> + Unpin,
    on_signal: &Cell<Option<OnSignal>>,
) -> Result<(), Failure> {
    let interrupted = tokio::select! {
        biased;
        signal = interruption() => Err(Failure::Signal(signal)),
        outcome = &mut command => return outcome,
    };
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
            return tokio::select! { _ = interrupt.recv() => 2, _ = terminate.recv() => 15 };
        }
    }
    match tokio::signal::ctrl_c().await {
        Ok(()) => 2,
        Err(_) => std::future::pending().await,
    }
}
