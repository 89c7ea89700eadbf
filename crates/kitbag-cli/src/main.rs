//! The `kitbag` command: arguments in, text out.

mod allocator;
mod cli;
mod commands;
mod consent;
mod context;
mod failure;
mod help;
mod output;
mod prompt;
mod remedies;
mod settings;
mod signal;
mod table;

use std::process::ExitCode;

use clap::FromArgMatches;
use kitbag::{Error, ErrorCode, Remedy};

use crate::{
    cli::{Cli, Command},
    context::Context,
    failure::Failure,
};

fn main() -> ExitCode {
    allocator::tune();
    Remedy::set_renderer(remedies::as_command);
    let program = || failure::guarding_panics(start);
    // Windows gives the main thread 1 MiB of stack. The limits on nesting assume the 8 MiB of other systems.
    if cfg!(windows)
        && let Ok(thread) = std::thread::Builder::new().stack_size(8 << 20).spawn(program)
    {
        return thread.join().unwrap_or(ExitCode::FAILURE);
    }
    program()
}

fn start() -> ExitCode {
    let cli = match help::command().try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) => return failure::of_usage(&error),
    };
    // One thread: a gateway waits on its tools, and each hand-over between threads adds to every call.
    let outcome = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let outcome = runtime.block_on(run(cli));
            // A read of stdin that is still blocked must not keep the process alive.
            runtime.shutdown_background();
            outcome
        }
        Err(error) => Err(Error::new(ErrorCode::Io, format!("the runtime cannot start: {error}")).into()),
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

async fn run(cli: Cli) -> Result<(), Failure> {
    let context = Context::new(cli.file, cli.owner, cli.json)?;
    let makes_calls = matches!(
        cli.command,
        Command::Call(_) | Command::Serve(_) | Command::Ui(_) | Command::Run(_) | Command::Session(_)
    );
    context.traces.is_wanted.set(makes_calls);
    let outcome = signal::guard(Box::pin(cli.command.run(&context)), &context.on_signal).await;
    context.close().await;
    outcome.map_err(|failure| match failure {
        Failure::Error(error) => context.addressed(error).into(),
        other => other,
    })
}
