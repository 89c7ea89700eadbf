//! The driver over streamable HTTP.

mod contract;
mod faults;
mod protocol;
mod real;
mod scripted;
