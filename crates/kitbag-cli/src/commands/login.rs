//! `kitbag login`: an OAuth login. The browser is redirected to loopback, or the user pastes the URL that it ended on.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use kitbag::{Error, ErrorCode, HttpUrl, LoginStep, Outcome, Result, ToolId, Toolbox};
use tokio::sync::mpsc;

use super::{callback::Callback, edit::manager, outcome::report};
use crate::{
    context::Context,
    failure::{Failure, parsed},
    output, prompt,
};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(15 * 60);

#[derive(clap::Args)]
#[command(
    after_help = "Over SSH, open the login URL on your own machine. The browser ends on an address that does not \
                  load: paste that address into the terminal."
)]
pub(crate) struct Args {
    /// The tool's id
    #[arg(value_parser = parsed::<ToolId>)]
    pub(super) id: ToolId,
    /// Also request this scope
    #[arg(long, value_name = "SCOPE")]
    pub(super) scope: Vec<String>,
    /// Print the login URL without opening a browser
    #[arg(long)]
    pub(super) no_browser: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let id = &args.id;
    let toolbox = context.toolbox_for(id).await?;
    let tool = toolbox.tool(id).await?;
    let endpoint = tool.tool.definition().source.endpoint();
    let needed: Vec<_> = tool.missing.iter().filter(|slot| !slot.optional).cloned().collect();
    if endpoint.is_some() && !needed.is_empty() {
        let connected = manager(toolbox).connect(id, prompt::slots(id, &needed).await?).await?;
        if connected.pending.is_empty() {
            return report(&connected, &format!("Connected {id}"), context);
        }
    }

    let registered = endpoint.and_then(|endpoint| endpoint.oauth.as_ref()?.redirect_uri.as_ref());
    let callback = Callback::listen(registered.map(HttpUrl::as_str)).await?;
    let scopes = args.scope.iter().flat_map(|scopes| scopes.split_whitespace()).map(str::to_owned).collect();
    let outcome = match manager(toolbox).begin_login(id, callback.redirect_uri(), scopes).await? {
        LoginStep::Done(outcome) => outcome,
        LoginStep::Browser(url) => {
            output::note(format_args!("Open this page to log in:\n\n  {url}\n"));
            let has_person = io::stderr().is_terminal() && std::env::var_os("SSH_CONNECTION").is_none();
            if !args.no_browser && (has_person || std::env::var_os("BROWSER").is_some()) {
                kitbag::open_browser(&url);
            }
            output::note(
                "Waiting for the browser. If it runs on another machine, paste the address that it ends on.",
            );
            let late = |_| {
                Error::new(ErrorCode::Timeout, "the login was not finished within 15 minutes")
                    .with_hint(format!("run `kitbag login {id}` again"))
            };
            tokio::time::timeout(LOGIN_TIMEOUT, finish(toolbox, id, callback)).await.map_err(late)??
        }
        _ => {
            let error =
                Error::new(ErrorCode::Usage, format!("`{id}` has a kind of login that is not supported"));
            return Err(error.with_hint("upgrade Kitbag").into());
        }
    };
    let actions = output::count(toolbox.tool(id).await?.tool.actions().len(), "action");
    report(&outcome, &format!("Logged in to {id}, with {actions}"), context)
}

/// Takes redirects from the listener and from stdin, until one belongs to this login.
async fn finish(toolbox: &Toolbox, id: &ToolId, mut callback: Callback) -> Result<Outcome> {
    let (sender, mut pasted) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        while let Ok(Some(line)) = prompt::line() {
            if !line.trim().is_empty() && sender.send(line).is_err() {
                break;
            }
        }
    });
    loop {
        let (url, browser) = tokio::select! {
            Some(line) = pasted.recv() => (line.trim().to_owned(), None),
            (url, browser) = callback.next() => (url, Some(browser)),
        };
        let outcome = manager(toolbox).finish_login(id, &url.into()).await;
        // Any web page can make a browser send a request here, so a stray request must not end the login.
        let may_retry = browser.is_some() || io::stdin().is_terminal();
        if let Some(browser) = browser {
            browser.answer(outcome.is_ok()).await;
        }
        match outcome {
            Err(error) if error.code() == ErrorCode::InvalidInput && may_retry => output::warning(error),
            outcome => return outcome,
        }
    }
}
