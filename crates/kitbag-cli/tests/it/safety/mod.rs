//! Nothing runs unasked or unrecorded, and no command loses a secret or lifts a protection.

mod approvals;
mod leftovers;
mod lifting;
mod rates;
mod recording;
mod resources;
mod retired_secrets;

use serde_json::Value;

use crate::support::User;

/// The records of the calls that fit `action`, oldest first.
fn records(user: &User, action: &str) -> Vec<Value> {
    let log = user.json(&["log", "-n", "1000000", "--action", action]);
    log["records"].as_array().unwrap().clone()
}
