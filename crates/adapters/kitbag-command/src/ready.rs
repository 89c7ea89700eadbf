//! Recognises the tools of the ready-made toolbox files `git.toml` and `rg.toml`.
//!
//! Homes and projects can hold copies of these files whose path inputs lack `"format": "path"`. Unless those inputs are
//! checked all the same, a loadout that is meant to read one folder could read any file through them.

use kitbag_core::Process;

const GIT_ARGS: [&str; 6] =
    ["--no-pager", "--no-optional-locks", "-c", "color.ui=never", "-c", "core.quotePath=false"];
const RG_ARGS: [&str; 3] = ["--no-config", "--color=never", "--sort=path"];

/// Whether `process` is one of those two tools, and reads `input` as a path whatever its schema says.
pub(crate) fn takes_path(process: &Process, input: &str) -> bool {
    let has = |args: &[&str]| args.iter().all(|arg| process.args.iter().any(|own| own == arg));
    match input {
        "paths" => has(&GIT_ARGS) || has(&RG_ARGS),
        // Outside a repository, `git diff` reads a revision as a file to compare.
        "path" | "revision" => has(&GIT_ARGS),
        _ => false,
    }
}
