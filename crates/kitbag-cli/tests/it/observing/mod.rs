//! Traces and metrics.

mod collector;
mod passing_on;
mod spans;
mod team;

const PARENT: &str = "00-0123456789abcdef0123456789abcdef-00000000000000a7-01";
const STATE: &str = "shop=7, other=x";
