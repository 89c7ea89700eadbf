//! Reports the progress of an API import, and suggests search for a large API.

use std::time::{Duration, Instant};

use kitbag::{ToolId, import::openapi::Suggestion};

use crate::output;

/// More actions than this crowd a model's context.
const MANY: usize = 50;
const FIRST_REPORT_AFTER: Duration = Duration::from_secs(2);

pub(super) fn announce(Suggestion { operations, title, .. }: &Suggestion) {
    if *operations > MANY {
        let title = if title.is_empty() { "an API" } else { title };
        output::note(format_args!("Importing {title}, which has {operations} operations"));
    }
}

/// Runs `work`, and says at growing intervals that it is still `doing`.
pub(super) async fn during<T>(doing: &str, work: impl Future<Output = T>) -> T {
    let (mut work, started) = (std::pin::pin!(work), Instant::now());
    loop {
        match tokio::time::timeout(started.elapsed().max(FIRST_REPORT_AFTER), &mut work).await {
            Ok(done) => return done,
            Err(_) => output::note(format_args!("Still {doing}, after {} s", started.elapsed().as_secs())),
        }
    }
}

pub(super) fn suggest_search(id: &ToolId, actions: usize) {
    if actions > MANY {
        output::hint(format_args!(
            "that is too many to show a model at once: in a loadout, make them searchable with \
             `kitbag loadout set NAME {id} --search {id}`"
        ));
        output::hint(
            "with `--scripts` there too, an agent can join many calls in a script, and read only what it needs",
        );
    }
}
