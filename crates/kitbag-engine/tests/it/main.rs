//! The toolbox, through its public API, on the fakes of its ports.

#![allow(clippy::unwrap_used)]

mod apply;
mod approvals;
mod audit;
mod calls;
mod connecting;
mod destinations;
mod drift;
mod faults;
mod history;
mod keys;
mod logins;
mod observers;
mod offerings;
mod own_tools;
mod policies;
mod reach;
mod recovery;
mod redaction;
mod results;
mod revocation;
mod rig;
mod schemas;
mod semantic;
mod servers;
mod system;
mod untrusted;
mod views;
mod wrapped_callers;
