//! The manual says what is so: its links lead somewhere, and its first pages run as they are written.

mod links;
#[cfg(unix)]
mod transcript;
#[cfg(unix)]
mod walkthrough;
