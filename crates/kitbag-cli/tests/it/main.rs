//! The built binary, used as people and their agents use it.

#![allow(clippy::unwrap_used)]
#![allow(clippy::disallowed_methods, reason = "these tests start the product")]

mod agent;
#[cfg(target_os = "linux")]
mod agents;
mod apis;
mod apis_real;
mod approvals;
mod audit;
mod backups;
mod budgets;
mod calls;
mod catalog;
mod conformance;
mod console;
mod damage;
mod doctor;
mod documents;
mod editing;
mod errors;
mod extensions;
mod file_tools;
mod files;
#[cfg(unix)]
mod flows;
#[cfg(target_os = "linux")]
mod formats;
mod going_on;
mod habits;
mod importing;
mod inputs;
mod installing;
mod limits;
mod logins;
mod managing;
mod manual;
mod models;
mod needs_node_python;
#[cfg(unix)]
mod needs_postgres;
mod network;
mod observing;
#[cfg(target_os = "linux")]
mod places;
#[cfg(unix)]
mod printing;
#[cfg(unix)]
mod processes;
mod projects;
mod registry;
mod run_once;
mod safety;
mod sandbox;
mod scripts;
mod searching;
mod secrets;
mod serving;
mod serving_gate;
mod serving_http;
#[cfg(target_os = "linux")]
mod stopping;
mod supervision;
mod support;
mod team;
mod wrapping;
