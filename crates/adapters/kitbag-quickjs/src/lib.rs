//! Runs Kitbag's scripts on QuickJS, each in a process of its own.
//!
//! That process has a pipe to its parent and nothing else: no environment variables, and on Linux no system call that
//! could reach a file, the network or another process. It is the embedding program itself, started again, so that
//! program must call [`QuickJs::in_this_program`] before anything else:
//!
//! ```
//! // At the start of `main`. In a script's process, this does not return.
//! let engine = kitbag_quickjs::QuickJs::in_this_program();
//! // Parse the arguments, start a runtime, and give `engine` to the toolbox's builder.
//! # drop(engine);
//! ```

mod engine;
mod protocol;
mod worker;

pub use engine::QuickJs;
