//! `kitbag model pull`: downloads an embedding model, and turns on search by meaning.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use kitbag::{
    Home, IndexProgress,
    models::{Downloaded, Hub},
    net::{Net, NetConfig},
};
use serde_json::json;

use crate::{context::Context, failure::Failure, output};

/// Progress is printed at most this often.
const INTERVAL: Duration = Duration::from_secs(2);
const MEGABYTE: u64 = 1_000_000;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kitbag model pull
  kitbag model pull ./models/all-MiniLM-L6-v2

Downloads honour HF_ENDPOINT, HF_HOME, HF_HUB_CACHE, HF_TOKEN and HF_HUB_OFFLINE.")]
pub(crate) struct Args {
    /// A model on Hugging Face, or a folder that holds one [default: the model in use, or else
    /// sentence-transformers/all-MiniLM-L6-v2]
    #[arg(value_name = "NAME|FOLDER")]
    model: Option<PathBuf>,
    /// Turn off search by meaning, and search by keywords only
    #[arg(long, conflicts_with = "model")]
    off: bool,
}

pub(super) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let home = &context.home;
    if args.off {
        home.unset_search_model()?;
        output::note("Search goes by words alone");
        return if context.json { output::json(&json!({ "folder": null })) } else { Ok(()) };
    }
    let toolbox = context.toolbox().await?;
    let in_use = match (&args.model, home.search_model()) {
        (None, Ok(Some(folder))) => match home.set_search_model(&folder).await {
            Ok(()) => Some(folder),
            Err(error) => {
                output::warning(error);
                None
            }
        },
        _ => None,
    };
    let folder = match in_use {
        Some(folder) => folder,
        None => choose(args.model, home).await?,
    };
    let actions = toolbox.index(indexing()).await?;
    output::note(format_args!(
        "Indexed {}. Search goes by meaning and by words",
        output::count(actions, "action")
    ));
    if context.json { output::json(&json!({ "folder": folder, "actions": actions })) } else { Ok(()) }
}

async fn choose(model: Option<PathBuf>, home: &Home) -> kitbag::Result<PathBuf> {
    let folder = match model {
        Some(folder) if folder.exists() => std::path::absolute(&folder).unwrap_or(folder),
        Some(name) => download(&name.to_string_lossy()).await?,
        None => download(Home::DEFAULT_SEARCH_MODEL).await?,
    };
    home.set_search_model(&folder).await?;
    Ok(folder)
}

async fn download(name: &str) -> kitbag::Result<PathBuf> {
    let mut told = None::<Instant>;
    let progress = move |Downloaded { file, bytes, total, .. }| {
        match told {
            None => output::note(format_args!("Downloading {name}")),
            Some(told) if told.elapsed() < INTERVAL => return,
            Some(_) => {
                let total = total.map(|total| format!(" of {}", total / MEGABYTE)).unwrap_or_default();
                output::note(format_args!("  {file}: {}{total} MB", bytes / MEGABYTE));
            }
        }
        told = Some(Instant::now());
    };
    Hub::from_env(Net::new(NetConfig::from_env()?))?.pull(name, progress).await
}

/// A callback that prints the progress of indexing.
pub(in crate::commands) fn indexing() -> impl FnMut(IndexProgress) + Send {
    let mut told = Instant::now();
    move |IndexProgress { done, total, .. }| {
        match done {
            _ if done == total => return,
            0 => output::note(format_args!("Indexing {}", output::count(total, "new action"))),
            _ if told.elapsed() < INTERVAL => return,
            _ => output::note(format_args!("  {done} of {total}")),
        }
        told = Instant::now();
    }
}
