//! The file tools, on real folders.

#![allow(clippy::unwrap_used)]

mod changing;
#[cfg(unix)]
mod confinement;
#[cfg(unix)]
mod contract;
mod reading;
mod searching;
#[cfg(unix)]
mod shell;
mod tool;
