//! The PostgreSQL store: its URLs, and then on a real server.

#![allow(clippy::unwrap_used)]

#[cfg(unix)]
mod needs_postgres;
mod urls;
