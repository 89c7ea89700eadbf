//! The limits that keep one input from taking the whole process.

use crate::{Error, ErrorCode, Remedy};

/// Sizes past which Kitbag refuses at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes of a toolbox file or an imported document.
    pub document_bytes: usize,
    /// Bytes of one protocol message.
    pub message_bytes: usize,
    /// Nesting of JSON that has to be parsed. Values past [`Self::MAX_JSON_DEPTH`] count as that.
    pub json_depth: usize,
    /// Values in one call's input, at any depth. The name of a member counts as one.
    pub input_values: usize,
    /// Actions in one catalog.
    pub catalog_actions: usize,
    /// Pages of one listing.
    pub listing_pages: usize,
    /// Records that the audit log keeps. Past it, the oldest are deleted. The number is saved in the store and
    /// applies to every process. The default of 0 keeps the saved number, which starts at 100,000.
    pub audit_entries: usize,
    /// Bytes of the results that are kept behind handles. Past it, the oldest are deleted.
    pub stored_result_bytes: usize,
    /// Bytes of the answers that are kept for run-once keys. Past it the oldest are deleted, and their keys stay.
    pub stored_answer_bytes: usize,
    /// Bytes that unfinished runs keep in the store. Past half of this limit no new run begins, and past all of it no
    /// run goes on.
    pub stored_run_bytes: usize,
    /// The least number of a catalog's revisions that are kept. An older one is kept too while an unfinished run has
    /// it pinned.
    pub revisions: usize,
    /// Bytes of memory that one script may hold.
    pub script_memory_bytes: usize,
    /// Milliseconds for which one script may compute. Waiting for its calls does not count.
    pub script_ms: usize,
    /// Milliseconds for which a client over MCP or REST is kept waiting for a saved script. After that the client is
    /// told of the run, which goes on.
    pub script_wait_ms: usize,
    /// Calls of one run, with those of the saved scripts that it calls.
    pub script_calls: usize,
    /// Calls that one run has in flight. Further ones wait for their turn.
    pub script_calls_at_once: usize,
    /// Bytes of one run's code, and of the inputs and results of its calls.
    pub script_journal_bytes: usize,
    /// Scripts that one process runs at once for one owner. Further ones wait for their turn.
    pub scripts_at_once: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            document_bytes: 64 << 20,
            message_bytes: 16 << 20,
            json_depth: 128,
            input_values: 250_000,
            catalog_actions: 100_000,
            listing_pages: 1_000,
            audit_entries: 0,
            stored_result_bytes: 128 << 20,
            stored_answer_bytes: 64 << 20,
            stored_run_bytes: 1 << 30,
            revisions: 10_000,
            script_memory_bytes: 64 << 20,
            script_ms: 30_000,
            script_wait_ms: 30_000,
            script_calls: 1_000,
            script_calls_at_once: 8,
            script_journal_bytes: 64 << 20,
            scripts_at_once: 16,
        }
    }
}

impl Limits {
    /// The deepest nesting that can be allowed: parsing and validating recurse, and the stack is finite.
    pub const MAX_JSON_DEPTH: usize = 512;

    /// The refusal of `what` for passing [`Self::document_bytes`].
    pub fn document_too_large(&self, what: &str) -> Error {
        exceeded(
            format!("{what} is larger than the limit of {} bytes", self.document_bytes),
            "DOCUMENT_BYTES",
        )
    }

    /// The refusal of `what` for passing [`Self::message_bytes`].
    pub fn message_too_large(&self, what: &str) -> Error {
        exceeded(format!("{what} is larger than the limit of {} bytes", self.message_bytes), "MESSAGE_BYTES")
    }

    /// The refusal of `what` for passing [`Self::json_depth`].
    #[doc(hidden)]
    pub fn too_deep(&self, what: &str) -> Error {
        exceeded(format!("{what} is nested deeper than the limit of {}", self.depth()), "JSON_DEPTH")
    }

    /// The refusal of `what` for passing [`Self::input_values`].
    pub fn too_many_values(&self, what: &str) -> Error {
        exceeded(format!("{what} has more values than the limit of {}", self.input_values), "INPUT_VALUES")
    }

    /// The refusal of a catalog of `count` actions.
    pub fn too_many_actions(&self, count: usize) -> Error {
        let message =
            format!("the catalog would have {count} actions, past the limit of {}", self.catalog_actions);
        exceeded(message, "CATALOG_ACTIONS")
    }

    /// The refusal of `what` for passing [`Self::listing_pages`].
    pub fn too_many_pages(&self, what: &str) -> Error {
        exceeded(format!("{what} has more pages than the limit of {}", self.listing_pages), "LISTING_PAGES")
    }

    /// The failure of a script that passes [`Self::script_memory_bytes`].
    pub fn script_out_of_memory(&self) -> Error {
        let message =
            format!("the script needs more memory than the limit of {} bytes", self.script_memory_bytes);
        exceeded(message, "SCRIPT_MEMORY_BYTES")
    }

    /// The failure of a script that passes [`Self::script_ms`].
    pub fn script_out_of_time(&self) -> Error {
        exceeded(
            format!("the script computes for longer than the limit of {} ms", self.script_ms),
            "SCRIPT_MS",
        )
    }

    /// The failure of a script that passes [`Self::script_calls`].
    pub fn too_many_script_calls(&self) -> Error {
        exceeded(
            format!("the script makes more calls than the limit of {}", self.script_calls),
            "SCRIPT_CALLS",
        )
    }

    /// The failure of a script that passes [`Self::script_journal_bytes`].
    pub fn script_journal_too_large(&self) -> Error {
        let most = self.script_journal_bytes;
        let message =
            format!("the script's inputs and results are larger than its journal's limit of {most} bytes");
        exceeded(message, "SCRIPT_JOURNAL_BYTES")
    }

    /// The refusal of a run, or of its next step, when `used` bytes of [`Self::stored_run_bytes`] are taken.
    #[doc(hidden)]
    pub fn no_room_for_runs(&self, consequence: &str, used: u64) -> Error {
        let most = self.stored_run_bytes;
        let message =
            format!("{consequence}: unfinished runs take {used} of the {most} bytes that they may store");
        Error::new(ErrorCode::LimitExceeded, message).with_remedy_in(Remedy::ListRuns, |step| {
            format!("{step} and cancel those that are not needed, or raise KITBAG_MAX_STORED_RUN_BYTES")
        })
    }

    /// The nesting limit in force: [`Self::json_depth`], capped at [`Self::MAX_JSON_DEPTH`].
    pub fn depth(&self) -> usize {
        self.json_depth.min(Self::MAX_JSON_DEPTH)
    }
}

fn exceeded(message: String, setting: &str) -> Error {
    Error::new(ErrorCode::LimitExceeded, message)
        .with_hint(format!("make it smaller, or raise KITBAG_MAX_{setting}"))
}
