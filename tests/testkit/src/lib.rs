//! Real peers, a faulty fixture and small helpers for Kitbag's own tests.
//!
//! ```
//! let repository = kitbag_testkit::GitRepository::new();
//! assert_eq!(repository.git(&["log", "-1", "--format=%s"]), "Add a greeting");
//! ```
//!
//! # Tests that need another program
//!
//! A test that needs more than Rust and git sits in a module whose name says what it needs:
//! `needs_node`, `needs_python`, `needs_node_python`. It is also marked `#[ignore]`, so plain
//! `cargo test` shows it as ignored and never as passed. `cargo xtask ci` runs each such module whose
//! programs are present, and lists the others as not run.
//!
//! ```no_run
//! mod needs_node {
//!     #[test]
//!     #[ignore = "needs node"]
//!     fn the_memory_server_is_installed() {
//!         let server = kitbag_testkit::peers::node_server("server-memory");
//!         assert!(server.program.is_file());
//!     }
//! }
//! ```
//!
//! To run one by hand: `cargo xtask peers`, then `cargo test -p CRATE -- --ignored needs_node::`.
//!
//! # Faults
//!
//! Real [`peers`] show that Kitbag works. For what they will not do on request, such as dying
//! mid-call, there is [`fixture()`].

#![allow(clippy::disallowed_methods, reason = "tests start programs without going through the product")]

pub mod browser;
mod fixture;
mod git;
#[cfg(unix)]
mod gitea;
pub mod http;
#[cfg(unix)]
mod keychain;
pub mod oauth;
pub mod peers;
#[cfg(unix)]
mod postgres;
mod process;
#[cfg(unix)]
mod sshd;
mod wait;

use std::path::Path;

pub use fixture::fixture;
pub use git::GitRepository;
#[cfg(unix)]
pub use gitea::TestGitea;
#[cfg(unix)]
pub use keychain::TestKeychain;
#[cfg(unix)]
pub use postgres::{Pooler, TestPostgres};
pub use process::{is_running, read_pids};
#[cfg(unix)]
pub use sshd::TestSshd;
pub use wait::wait_until;

/// A certificate for 127.0.0.1 of X.509 version 1, as older `openssl x509 -req` makes them, and its key.
pub const VERSION_1_PEM: &str = include_str!("version-1.pem");

/// The folder that holds the workspace's `Cargo.toml`.
pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in tests/testkit")
}

/// A loopback address whose port was free a moment ago, for a server that cannot pick one itself.
#[cfg(unix)]
fn free_address() -> std::net::SocketAddr {
    let listener = std::net::TcpListener::bind("127.0.0.1:0");
    listener.and_then(|listener| listener.local_addr()).expect("a loopback port is free")
}
