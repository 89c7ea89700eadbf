//! The flags of `kitbag add` that describe a folder for the built-in file tools.

use std::path::PathBuf;

use kitbag::{FilesSource, Result, Source};

use super::Args;
use crate::failure::usage;

// clap waives `requires` when the required flag conflicts with one that is given, so each flag lists these conflicts too.
const FOR_OTHERS: [&str; 16] = [
    "url",
    "command",
    "env",
    "cwd",
    "header",
    "mcp",
    "openapi",
    "base_url",
    "tag",
    "path",
    "method",
    "check_output",
    "remote_refs",
    "graphql",
    "schema",
    "operations",
];

#[derive(clap::Args)]
#[command(next_help_heading = "Files")]
pub(super) struct FilesFlags {
    /// Add built-in actions that read, search and change the files in this folder
    #[arg(long, value_name = "FOLDER", conflicts_with_all = FOR_OTHERS)]
    files: Option<PathBuf>,
    /// Leave out the `write` and `edit` actions
    #[arg(long, requires = "files", conflicts_with_all = FOR_OTHERS)]
    read_only: bool,
    /// Add a `shell` action. Its commands are not confined to the folder
    #[arg(long, requires = "files", conflicts_with_all = FOR_OTHERS)]
    shell: bool,
}

impl FilesFlags {
    pub(super) fn is_given(&self) -> bool {
        self.files.is_some()
    }

    /// The source that these flags describe, if they describe one.
    pub(super) fn source(&self, args: &Args) -> Result<Option<Source>> {
        let Some(root) = &self.files else { return Ok(None) };
        let secrets = [&args.secrets.env, &args.secrets.headers, &args.secrets.query];
        if args.oauth.settings().is_some() || secrets.iter().any(|names| !names.is_empty()) {
            return Err(usage("a folder has no secrets and no login", "leave those flags out"));
        }
        let mut source = FilesSource::new(root);
        (source.read_only, source.shell) = (self.read_only, self.shell);
        Ok(Some(source.into()))
    }
}
