//! `kitbag vault`: the key that secrets are encrypted with.

use std::path::PathBuf;

use kitbag::{
    ports::ExposeSecret,
    vault::{ExplicitKey, VaultKey},
};
use serde_json::json;

use crate::{
    context::Context,
    failure::{Failure, usage},
    output, prompt,
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show where the key is kept, and check that it decrypts every secret
    Status,
    /// Generate and print a new key, for use in KITBAG_VAULT_KEY
    Keygen,
    /// Choose where the key is kept, and move existing secrets to that key
    Init(InitArgs),
    /// Re-encrypt every secret with a new key
    Rotate {
        /// Read the new key from stdin, to replace the one in KITBAG_VAULT_KEY
        #[arg(long)]
        stdin: bool,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct InitArgs {
    /// Keep the key in this file, which is created if it is missing. Store it apart from Kitbag's home and its backups
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// Keep the key in the OS keychain, which is the default place
    #[arg(long)]
    keychain: bool,
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<(), Failure> {
    let home = &context.home;
    match command {
        Command::Status => {
            let health = home.vault().check().await?;
            health.problem.map_or(Ok(()), Err)?;
            if context.json {
                return output::json(&json!({ "key": home.key_place(), "entries": health.entries }));
            }
            output::data(&format!("key:     {}\nentries: {}", home.key_place(), health.entries))?;
        }
        Command::Keygen => {
            let key = VaultKey::generate()?.to_hex();
            if context.json {
                output::json(&json!({ "key": key.expose_secret() }))?
            } else {
                output::data(key.expose_secret())?
            }
        }
        Command::Init(InitArgs { key_file, .. }) => {
            // Opening the toolbox creates the home folder.
            context.toolbox().await?;
            let place = home.keep_key_in(key_file.as_deref()).await?;
            output::note(format_args!("The vault's key is kept in {place}"));
            if home.key_place() != place {
                output::warning("KITBAG_VAULT_KEY and KITBAG_VAULT_KEY_FILE come before it; unset them");
            }
        }
        Command::Rotate { stdin: false } => {
            let rotated = home.vault().rotate().await.map_err(|error| match error.code() {
                kitbag::ErrorCode::Unsupported => error.with_hint(
                    "make a key with `kitbag vault keygen`, and pipe it to `kitbag vault rotate --stdin`",
                ),
                _ => error,
            })?;
            output::note(format_args!("Encrypted {} with a new key", output::count(rotated, "secret")));
        }
        Command::Rotate { stdin: true } => {
            let line = prompt::hidden("The new key: ").await?;
            let key: VaultKey = line.trim().parse()?;
            if home.key_place() != "KITBAG_VAULT_KEY" {
                return Err(usage(
                    format!("the key is kept in {}", home.key_place()),
                    "run `kitbag vault rotate` alone",
                )
                .into());
            }
            home.vault().rekey(ExplicitKey::new(key)).await?;
            output::note("Encrypted every secret with the new key. Set KITBAG_VAULT_KEY to it.");
        }
    }
    Ok(())
}
