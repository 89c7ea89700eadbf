//! Reads the home folder, the limits and the log filter from environment variables.

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
};

use etcetera::BaseStrategy;
use kitbag::{Home, Limits, Result, ports::Logger, tracing::TracingLogger};

use crate::failure::usage;

pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub(crate) fn home() -> Result<Home> {
    let unknown = || usage("there is no folder for Kitbag's state", "set KITBAG_HOME");
    let folder = match env::var_os("KITBAG_HOME").filter(|folder| !folder.is_empty()) {
        // An agent passes `~` from its config without expanding it.
        Some(folder) => match Path::new(&folder).strip_prefix("~") {
            Ok(rest) => env::home_dir().ok_or_else(unknown)?.join(rest),
            Err(_) => PathBuf::from(folder),
        },
        None => etcetera::base_strategy::choose_native_strategy()
            .map_err(|_| unknown())?
            .data_dir()
            .join("kitbag"),
    };
    let home = Home::new(std::path::absolute(folder).map_err(|_| unknown())?);
    match env::var_os("KITBAG_STORE").filter(|url| !url.is_empty()) {
        Some(url) => home.with_store(&url.to_string_lossy()).map_err(|error| error.context("KITBAG_STORE")),
        None => Ok(home),
    }
}

pub(crate) fn limits() -> Result<Limits> {
    let mut limits = Limits::default();
    for (name, limit) in [
        ("KITBAG_MAX_DOCUMENT_BYTES", &mut limits.document_bytes),
        ("KITBAG_MAX_MESSAGE_BYTES", &mut limits.message_bytes),
        ("KITBAG_MAX_JSON_DEPTH", &mut limits.json_depth),
        ("KITBAG_MAX_INPUT_VALUES", &mut limits.input_values),
        ("KITBAG_MAX_CATALOG_ACTIONS", &mut limits.catalog_actions),
        ("KITBAG_MAX_LISTING_PAGES", &mut limits.listing_pages),
        ("KITBAG_MAX_AUDIT_ENTRIES", &mut limits.audit_entries),
        ("KITBAG_MAX_STORED_RESULT_BYTES", &mut limits.stored_result_bytes),
        ("KITBAG_MAX_STORED_ANSWER_BYTES", &mut limits.stored_answer_bytes),
        ("KITBAG_MAX_STORED_RUN_BYTES", &mut limits.stored_run_bytes),
        ("KITBAG_MAX_REVISIONS", &mut limits.revisions),
        ("KITBAG_MAX_SCRIPT_MEMORY_BYTES", &mut limits.script_memory_bytes),
        ("KITBAG_MAX_SCRIPT_MS", &mut limits.script_ms),
        ("KITBAG_MAX_SCRIPT_WAIT_MS", &mut limits.script_wait_ms),
        ("KITBAG_MAX_SCRIPT_CALLS", &mut limits.script_calls),
        ("KITBAG_MAX_SCRIPT_CALLS_AT_ONCE", &mut limits.script_calls_at_once),
        ("KITBAG_MAX_SCRIPT_JOURNAL_BYTES", &mut limits.script_journal_bytes),
        ("KITBAG_MAX_SCRIPTS_AT_ONCE", &mut limits.scripts_at_once),
    ] {
        if let Some(text) = variable(name) {
            let number = text.trim().parse().ok().filter(|&number| number > 0);
            *limit = number.ok_or_else(|| {
                usage(format!("{name} is not a whole number above 0"), "correct it, or unset it")
            })?;
        }
    }
    Ok(limits)
}

pub(crate) fn logger(default_filter: &str) -> Result<Arc<dyn Logger>> {
    let filter = variable("KITBAG_LOG").unwrap_or_else(|| default_filter.to_owned());
    Ok(Arc::new(TracingLogger::stderr(&filter).map_err(|error| error.context("KITBAG_LOG"))?))
}
