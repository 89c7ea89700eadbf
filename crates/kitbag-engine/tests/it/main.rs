//! The toolbox, through its public API, on the fakes of its ports.

#![allow(clippy::unwrap_used)]

mod apply;
mod calls;
mod connecting;
mod destinations;
mod faults;
mod history;
mod logins;
mod redaction;
mod revocation;
mod rig;
mod schemas;
mod servers;
mod system;
mod views;
