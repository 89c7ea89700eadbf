//! What passes between a caller and a server beside a call's result.

mod clients;
mod in_process;
mod offerings;
mod puppet;
mod questions;
mod real;
mod switches;
mod tasks;
