//! What a worker is sent, as lines of JSON. It answers with one line for each of the port's events.

use std::sync::Arc;

use kitbag_core::JsonText;
use kitbag_ports::script::{Delivery, Fault};
use serde::{Deserialize, Serialize};

/// The only argument of a program that is started as a worker.
pub(crate) const WORKER_ARGUMENT: &str = "--kitbag-script-worker";

/// The first line.
#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    pub(crate) code: Arc<str>,
    pub(crate) input: JsonText,
    /// In milliseconds since 1970.
    pub(crate) time: i64,
    pub(crate) seed: u32,
    pub(crate) memory_bytes: usize,
    /// The errors that the script fails with when it passes each limit.
    pub(crate) out_of_memory: Fault,
    pub(crate) out_of_time: Fault,
}

/// Each later line.
#[derive(Serialize, Deserialize)]
pub(crate) struct Advance {
    pub(crate) delivery: Option<Delivery>,
    pub(crate) millis_left: u64,
}
