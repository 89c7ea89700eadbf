//! The `kitbag` command: arguments in, text out.

mod allocator;
mod cli;
mod commands;
mod consent;
mod context;
mod failure;
mod help;
mod output;
mod own_program;
mod prompt;
mod remedies;
mod settings;
mod signal;
mod table;

use std::{io, process::ExitCode, sync::LazyLock};

use clap::FromArgMatches;
use kitbag::{Error, ErrorCode, QuickJs, Remedy};
use tokio::runtime::{Builder, Runtime};

use crate::{
    cli::{Cli, Command},
    context::Context,
    failure::Failure,
};

/// What the limits on nesting assume of each thread.
const STACK_BYTES: usize = 8 << 20;

static SCRIPT_ENGINE: LazyLock<QuickJs> = LazyLock::new(QuickJs::in_this_program);

fn main() -> ExitCode {
    // The process of a script goes no further than this.
    LazyLock::force(&SCRIPT_ENGINE);
    Remedy::set_renderer(remedies::as_command);
    let program = || failure::guarding_panics(start);
    // Windows gives the main thread only 1 MiB of stack.
    if cfg!(windows)
        && let Ok(thread) = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(program)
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
    kitbag::raise_open_files_limit();
    let outcome = match runtime_for(&cli.command) {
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

/// The team server has a thread for each core. Everything else has one thread, since it serves one owner and
/// mostly waits on tools, and each hand-over between threads adds to every call.
fn runtime_for(command: &Command) -> io::Result<Runtime> {
    let (mut builder, workers) = match command {
        Command::Serve(args) if args.serves_a_team() => {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let mut builder = Builder::new_multi_thread();
            builder.worker_threads(cores);
            (builder, Some(cores))
        }
        _ => (Builder::new_current_thread(), None),
    };
    allocator::tune(workers);
    builder.thread_stack_size(STACK_BYTES).enable_all().build()
}

async fn run(cli: Cli) -> Result<(), Failure> {
    let context = Context::new(cli.file, cli.owner, cli.json)?;
    if let Err(error) = own_program::follow_upgrade(context.home.path()) {
        output::warning(format_args!("agents go on starting an earlier Kitbag, since {error}"));
    }
    let makes_calls = matches!(
        cli.command,
        Command::Call(_)
            | Command::Serve(_)
            | Command::Ui(_)
            | Command::Run(_)
            | Command::Session(_)
            | Command::Script(_)
            | Command::Worker
    );
    context.traces.is_wanted.set(makes_calls);
    let outcome = signal::guard(Box::pin(cli.command.run(&context)), &context.on_signal).await;
    context.close().await;
    outcome.map_err(|failure| match failure {
        Failure::Error(error) => context.adjust_hint(error).into(),
        other => other,
    })
}
