//! Kitbag's logger on `tracing`, and with the feature `otlp`, `OtlpTraces`: its calls as OpenTelemetry spans.
//!
//! A [`TracingLogger`] sends each record as an event, with the target `kitbag`, to the dispatcher that it
//! was given. It sets no global one.
//!
//! ```
//! use kitbag_ports::{Logger, LoggerExt, fields};
//! use kitbag_tracing::{Format, TracingLogger};
//!
//! // In a program that has a subscriber of its own, take `TracingLogger::current()`.
//! let logger = TracingLogger::to_writer("info", Format::Text, std::io::stderr())?;
//! logger.child(fields![tool = "git"]).info("tool started", fields![pid = 42_u32]);
//! // 2026-01-31T09:30:00.123Z  INFO tool started tool=git pid=42
//! # Ok::<(), kitbag_core::Error>(())
//! ```

mod callsite;
mod filter;
mod format;
mod logger;
#[cfg(feature = "otlp")]
mod otlp;
mod subscriber;

pub use format::Format;
pub use logger::TracingLogger;
#[cfg(feature = "otlp")]
pub use otlp::OtlpTraces;
