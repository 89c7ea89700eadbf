//! Runs one case under a deadline, and turns a list of cases into tests.

use std::{
    fmt,
    str::FromStr,
    sync::{
        Mutex, MutexGuard, PoisonError,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

/// How long one case may take, its harness included.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Why a case failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// An assertion failed or the adapter panicked, with this message.
    Broken(String),
    /// It had not ended after this long.
    Hung(Duration),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Broken(message) => write!(f, "the adapter breaks the contract: {message}"),
            Self::Hung(deadline) => write!(f, "the case had not ended after {deadline:?}"),
        }
    }
}

impl std::error::Error for Failure {}

/// Runs one case on a runtime with one thread, as the `kitbag` binary has.
///
/// Another thread watches the deadline, so it also catches an adapter that blocks the runtime.
pub fn run_case<F: Future<Output = ()>>(
    deadline: Duration,
    case: impl FnOnce() -> F + Send + 'static,
) -> Result<(), Failure> {
    let (alive, ended) = mpsc::channel::<()>();
    let worker = thread::spawn(move || {
        let _alive = alive;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("a runtime starts").block_on(async { case().await });
    });
    if ended.recv_timeout(deadline) == Err(RecvTimeoutError::Timeout) {
        return Err(Failure::Hung(deadline));
    }
    worker.join().map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Failure::Broken(text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic").to_owned())
    })
}

/// Makes the module `$module`, with a test for each case of `$port`.
#[doc(hidden)]
#[macro_export]
macro_rules! __suite {
    ($port:ident, $default:ident, [$($case:ident)*], #[$attribute:meta] $module:ident: $harness:expr $(,)?) => {
        mod $module {
            #[allow(unused_imports, reason = "the harness may be named by its whole path")]
            use super::*;
            $(
                #[test]
                #[$attribute]
                fn $case() {
                    let case = || async { $crate::$port::cases::$case($harness).await };
                    if let ::core::result::Result::Err(failure) = $crate::run_case($crate::DEADLINE, case) {
                        ::core::panic!("{failure}");
                    }
                }
            )*
        }
    };
    ($port:ident, $default:ident, $cases:tt, $module:ident: $harness:expr $(,)?) => {
        $crate::__suite!($port, $default, $cases, #[cfg(test)] $module: $harness);
    };
    ($port:ident, $default:ident, $cases:tt, $harness:expr $(,)?) => {
        $crate::__suite!($port, $default, $cases, $default: $harness);
    };
}

/// Polls until `holds` is true, for things that happen outside this process and so send no event.
pub(crate) async fn until(mut holds: impl AsyncFnMut() -> bool) {
    while !holds().await {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Locks a fake's state. One failed assertion must not hide behind a poisoned lock.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The code of the error in `outcome`, or `None` if it succeeded.
pub(crate) fn code<T>(outcome: kitbag_core::Result<T>) -> Option<kitbag_core::ErrorCode> {
    outcome.err().map(|error| error.code())
}

/// Parses an id that a test spells out.
#[track_caller]
pub(crate) fn id<T: FromStr<Err = kitbag_core::Error>>(text: &str) -> T {
    match text.parse() {
        Ok(id) => id,
        Err(error) => panic!("{error}"),
    }
}
