//! The agent and its meter, on a scripted model and the real gate.

#![allow(clippy::unwrap_used)]

mod meter;
mod own_tools;
mod rig;
mod steps;
mod waits;
mod workers;
