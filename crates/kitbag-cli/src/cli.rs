//! The commands, and which module runs each.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::{
    commands::{
        self, add, apply, call, connection, list, loadout, login, refresh, revisions, search, serve, show,
        status, vault,
    },
    context::Context,
    failure::Failure,
};

const EXAMPLES: &str = "\
Examples:
  kitbag import
  kitbag add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  kitbag loadout set reader files --read-only
  kitbag install cursor --loadout reader
  kitbag doctor

`kitbag COMMAND --help` has each command's flags and examples.";

/// Keep your AI agents' tools in one catalog, and control what each agent may call
#[derive(Parser)]
#[command(name = "kitbag", version, after_help = EXAMPLES, max_term_width = 100)]
pub(crate) struct Cli {
    /// Use only the tools in this toolbox file, instead of your own catalog
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    pub(crate) file: Option<PathBuf>,
    /// Work on this tenant of the team server, instead of your own catalog
    #[arg(long, global = true, value_name = "NAME", help_heading = "Global options")]
    #[arg(value_parser = kitbag::server::tenant)]
    pub(crate) owner: Option<kitbag::OwnerId>,
    /// Print data as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    pub(crate) json: bool,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Add a tool: an MCP server, HTTP API, GraphQL endpoint, command line or folder
    Add(Box<add::Args>),
    /// Search the registry of MCP servers
    Find(commands::find::Args),
    /// Add or update the tools and loadouts in a toolbox file, as one revision
    Apply(apply::Args),
    /// List the actions that an agent would see
    List(list::ViewArgs),
    /// Show a tool or an action
    Show(show::Args),
    /// Find actions by what they do
    Search(search::Args),
    /// Call an action
    Call(call::Args),
    /// Run JavaScript that combines tool calls, and list, resume or cancel its runs
    #[command(subcommand)]
    Script(commands::script::Command),
    /// Call actions on a cron schedule
    #[command(subcommand)]
    Schedule(commands::schedule::Command),
    /// Run scripts, sessions and schedules as they come due. A team server does this too
    Worker,
    /// Manage the background process that runs shared MCP servers. `status` shows it
    #[command(subcommand)]
    Broker(commands::broker::Command),
    /// Manage loadouts: named sets of tools and limits that you give to an agent
    #[command(subcommand)]
    Loadout(loadout::Command),
    /// Serve tools to an agent over MCP, or run the team server
    Serve(Box<serve::Args>),
    /// Show the state of each tool
    Status,
    /// Enter a tool's missing secrets, and enable it
    Connect(connection::ConnectArgs),
    /// Log in to a tool's service with OAuth
    Login(login::Args),
    /// Delete a tool's secrets, but keep its definition
    Disconnect(connection::Args),
    /// Turn a tool off, but keep its secrets
    Disable(connection::Args),
    /// Turn a disabled tool back on
    Enable(connection::Args),
    /// Restart a tool's server in every running Kitbag process
    Restart(connection::Args),
    /// Show, or accept, changes in the actions that a tool's server or API offers
    Refresh(refresh::Args),
    /// Change a tool's settings
    Set(commands::set::Args),
    /// Change a tool's id
    Rename(commands::rename::Args),
    /// Delete a tool and its secrets
    Remove(connection::Args),
    /// List the catalog's revisions
    History(revisions::HistoryArgs),
    /// Go back to the tools and loadouts of an earlier revision
    Rollback(revisions::RollbackArgs),
    /// Print the catalog as a toolbox file, without secrets
    Export(revisions::ExportArgs),
    /// List the calls that wait for an approval, or approve one
    Approve(commands::approve::Args),
    /// Create, list and revoke access tokens for the team server
    #[command(subcommand)]
    Token(commands::token::Command),
    /// Control who may sign in to the team server, and with which loadout
    #[command(subcommand)]
    Grant(commands::grant::GrantCommand),
    /// List the people who have signed in to the team server, or remove one
    #[command(subcommand)]
    Person(commands::grant::PersonCommand),
    /// Open the web console in your browser
    Ui(commands::ui::Args),
    /// Show the audit log
    Log(commands::log::Args),
    /// Read a stored result that was too large for its loadout's result budget
    Result(commands::result::Args),
    /// Import the MCP servers from your agents' config files
    Import(commands::import::Args),
    /// Add Kitbag to an agent's config
    Install(commands::install::Args),
    /// Remove Kitbag from an agent's config
    Uninstall(commands::uninstall::Args),
    /// Review this project's kitbag.toml, and allow its tools to run
    Trust(commands::trust::Args),
    /// Write or check this project's kitbag.lock
    Lock(commands::lock::Args),
    /// Check your setup, and suggest a fix for each problem
    Doctor(commands::doctor::Args),
    /// Explain which rule grants, hides or blocks an action
    Explain(commands::explain::Args),
    /// Print completions for a shell
    Completions(commands::completions::Args),
    /// Print the JSON Schema of a toolbox file, for editors
    Schema(commands::schema::Args),
    /// Manage the models for the built-in agent and for search by meaning
    #[command(subcommand)]
    Model(commands::model::Command),
    /// Give the built-in agent a task
    Run(commands::run::Args),
    /// List, show, resume and cancel the built-in agent's sessions
    #[command(subcommand)]
    Session(commands::session::Command),
    /// Save all state and secrets to a file, encrypted with a passphrase
    Backup(commands::backup::BackupArgs),
    /// Restore all state and secrets from a backup
    Restore(commands::backup::RestoreArgs),
    /// Check or recover the state store, or copy it to PostgreSQL
    #[command(subcommand)]
    Store(commands::store::Command),
    /// Manage the key that secrets are encrypted with
    #[command(subcommand)]
    Vault(vault::Command),
}

impl Command {
    pub(crate) async fn run(self, context: &Context) -> Result<(), Failure> {
        match self {
            Self::Find(args) => commands::find::run(args, context).await,
            Self::Add(args) => add::run(*args, context).await,
            Self::Apply(args) => apply::run(args, context).await,
            Self::List(args) => list::run(args, context).await,
            Self::Show(args) => show::run(args, context).await,
            Self::Search(args) => search::run(args, context).await,
            Self::Call(args) => call::run(args, context).await,
            Self::Script(command) => commands::script::run(command, context).await,
            Self::Schedule(command) => commands::schedule::run(command, context).await,
            Self::Broker(command) => commands::broker::run(command, context).await,
            Self::Worker => commands::worker::run(context).await,
            Self::Loadout(command) => loadout::run(command, context).await,
            Self::Serve(args) => serve::run(*args, context).await,
            Self::Status => status::run(context).await,
            Self::Connect(args) => connection::connect(args, context).await,
            Self::Login(args) => login::run(args, context).await,
            Self::Approve(args) => commands::approve::run(args, context).await,
            Self::Token(command) => commands::token::run(command, context).await,
            Self::Grant(command) => commands::grant::grant(command, context).await,
            Self::Person(command) => commands::grant::person(command, context).await,
            Self::Ui(args) => commands::ui::run(args, context).await,
            Self::Log(args) => commands::log::run(args, context).await,
            Self::Result(args) => commands::result::run(args, context).await,
            Self::Import(args) => commands::import::run(args, context).await,
            Self::Install(args) => commands::install::run(args, context).await,
            Self::Uninstall(args) => commands::uninstall::run(args, context).await,
            Self::Trust(args) => commands::trust::run(args, context).await,
            Self::Lock(args) => commands::lock::run(args, context).await,
            Self::Doctor(args) => commands::doctor::run(args, context).await,
            Self::Explain(args) => commands::explain::run(args, context).await,
            Self::Completions(args) => commands::completions::run(&args),
            Self::Schema(args) => commands::schema::run(&args),
            Self::Model(command) => commands::model::run(command, context).await,
            Self::Run(args) => commands::run::run(args, context).await,
            Self::Session(command) => commands::session::run(command, context).await,
            Self::Backup(args) => commands::backup::backup(args, context).await,
            Self::Restore(args) => commands::backup::restore(args, context).await,
            Self::Store(command) => commands::store::run(command, context).await,
            Self::Vault(command) => vault::run(command, context).await,
            Self::Disconnect(args) => connection::disconnect(args, context).await,
            Self::Disable(args) => connection::disable(args, context).await,
            Self::Enable(args) => connection::enable(args, context).await,
            Self::Restart(args) => connection::restart(args, context).await,
            Self::Refresh(args) => refresh::run(args, context).await,
            Self::Set(args) => commands::set::run(args, context).await,
            Self::Rename(args) => commands::rename::run(args, context).await,
            Self::Remove(args) => connection::remove(args, context).await,
            Self::History(args) => revisions::history(args, context).await,
            Self::Rollback(args) => revisions::rollback(args, context).await,
            Self::Export(args) => revisions::export(args, context).await,
        }
    }
}
