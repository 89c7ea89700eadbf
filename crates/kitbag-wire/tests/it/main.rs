//! Framing, envelopes and the outbox.

#![allow(clippy::unwrap_used)]

mod frame;
mod message;
mod outbox;
