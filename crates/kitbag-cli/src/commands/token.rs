//! `kitbag token`: access tokens for the team server.

use std::time::Duration;

use kitbag::{
    Result,
    ports::ExposeSecret,
    server::{Token, TokenName, Tokens},
};
use serde_json::json;

use super::{edit::manager, grant::RoleArgs, log};
use crate::{
    context::Context,
    failure::{Failure, parsed, usage},
    output, table,
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Create a token and print it. It cannot be shown again
    Create(CreateArgs),
    /// List the tokens, without their values
    List,
    /// Revoke a token. Running servers refuse it at once
    Revoke {
        /// The token's name
        #[arg(value_parser = parsed::<TokenName>)]
        name: TokenName,
    },
}

#[derive(clap::Args)]
pub(crate) struct CreateArgs {
    /// A name for the token, used in the audit log and by `token revoke`
    #[arg(value_parser = parsed::<TokenName>)]
    name: TokenName,
    #[command(flatten)]
    role: RoleArgs,
    /// Make the token expire after this long, such as 12h or 30d
    #[arg(long, value_name = "TIME", value_parser = lifetime)]
    expires: Option<Duration>,
}

fn lifetime(text: &str) -> Result<Duration> {
    let lifetime = log::duration(text).filter(|lifetime| !lifetime.is_zero());
    lifetime.ok_or_else(|| usage(format!("`{text}` is not a length of time"), "write it as 12h or 30d"))
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<(), Failure> {
    if context.file.is_some() {
        return Err(usage(
            "a toolbox file has no tokens",
            "leave `--file` out, and bring it in with `apply`",
        )
        .into());
    }
    let tokens = Tokens::managed_by(manager(context.own_toolbox().await?));
    match command {
        Command::Create(args) => create(args, &tokens, context).await,
        Command::List => list(&tokens.list().await?, context),
        Command::Revoke { name } => {
            tokens.revoke(&name).await?;
            output::note(format_args!("Revoked {name}"));
            Ok(())
        }
    }
}

async fn create(args: CreateArgs, tokens: &Tokens, context: &Context) -> Result<(), Failure> {
    let CreateArgs { name, role, expires } = args;
    let role =
        role.get().ok_or_else(|| usage("the token has no role", "add `--loadout NAME` or `--admin`"))?;
    let token = tokens.create(&name, role, expires).await?;
    match context.json {
        true => output::json(&json!({ "token": token.expose_secret() }))?,
        false => output::data(token.expose_secret())?,
    }
    output::note(format_args!("Created {name}. Keep it now: it cannot be shown again"));
    Ok(())
}

fn list(tokens: &[Token], context: &Context) -> Result<(), Failure> {
    if context.json {
        return output::json(&json!({ "tokens": tokens }));
    }
    if tokens.is_empty() {
        output::note("There is no token.");
        output::hint(format_args!("make one with `{}`", context.command_line("token create NAME --admin")));
        return Ok(());
    }
    let cells = |token: &Token| {
        let remark = if token.has_expired() { " (expired)" } else { "" };
        let expires = token.expires.map_or_else(|| "never".to_owned(), |time| format!("{time:.0}{remark}"));
        [token.name.to_string(), token.role.to_string(), format!("{:.0}", token.created), expires]
    };
    table::print(["name", "role", "created", "expires"], tokens.iter().map(cells))
}
