//! `kitbag log`: the audit log, filtered and followed.

use std::time::{Duration, Instant};

use jiff::{Span, SpanRelativeTo, Timestamp, civil::DateTime, tz::TimeZone};
use kitbag::{
    AuditQuery, AuditRecord, CallOutcome, ErrorCode, LoadoutName, Pattern, Result, ToolId, Toolbox,
};
use serde_json::json;

use super::edit::manager;
use crate::{
    context::Context,
    failure::{Failure, parsed, usage},
    output, table,
};

const DEFAULT_RECORDS: usize = 50;
const BATCH: usize = 500;
const POLL: Duration = Duration::from_millis(250);
/// How long `--follow` waits for a store that has failed, as during a restart of PostgreSQL.
const OUTAGE: Duration = Duration::from_secs(60);

const EXAMPLES: &str = "\
Examples:
  kitbag log --outcome refused --since 2h
  kitbag log --action 'git.*' --loadout review -n 10
  kitbag log --follow --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Show only the newest N records [default: 50, or all with --since]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Keep printing new records from any process. With --json, prints one object per line
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
struct Filter {
    /// Only calls of this action, or of actions that match a pattern with *
    #[arg(long, value_name = "PATTERN", value_parser = parsed::<Pattern>)]
    action: Option<Pattern>,
    /// Only calls of this tool
    #[arg(long, value_name = "ID", value_parser = parsed::<ToolId>)]
    tool: Option<ToolId>,
    /// Only calls made under this loadout
    #[arg(long, short, value_name = "NAME", value_parser = parsed::<LoadoutName>)]
    loadout: Option<LoadoutName>,
    /// Only calls made by this run of a script
    #[arg(long, value_name = "RUN", value_parser = parsed::<kitbag::RunId>)]
    run: Option<kitbag::RunId>,
    /// Only calls with this outcome: ok, error, refused, failed or cancelled. Separate several with commas
    #[arg(long, value_delimiter = ',', value_parser = outcome)]
    outcome: Vec<CallOutcome>,
    /// Only calls by this caller, such as cli:alice or token:ci, or by a kind of caller, such as cli. Accepts patterns with *
    #[arg(long, value_name = "PATTERN", value_parser = parsed::<Pattern>)]
    who: Option<Pattern>,
    /// Only calls since this long ago (15m, 2h, 7d), or since a date or time in UTC (2026-03-01T09:00)
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
}

impl From<Filter> for AuditQuery {
    fn from(filter: Filter) -> Self {
        let mut query = Self::default();
        (query.action, query.tool, query.who, query.run) =
            (filter.action, filter.tool, filter.who, filter.run);
        (query.loadout, query.outcomes, query.since) = (filter.loadout, filter.outcome, filter.since);
        query
    }
}

fn outcome(text: &str) -> Result<CallOutcome> {
    serde_json::from_value(text.into()).map_err(|_| {
        usage(format!("`{text}` is not an outcome"), "use ok, error, refused, failed or cancelled")
    })
}

/// A length of time such as `90s`, `15min` or `7d`.
pub(super) fn duration(text: &str) -> Option<Duration> {
    text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

fn moment(text: &str) -> Result<Timestamp> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let ago = || Timestamp::now().checked_sub(duration(text)?).ok();
    text.parse().ok().or_else(in_utc).or_else(ago).ok_or_else(|| {
        usage(
            format!("`{text}` is neither a time nor a length of time"),
            "write it as 2h, 7d or 2026-03-01T09:00",
        )
    })
}

pub(crate) async fn run(Args { limit, follow, filter }: Args, context: &Context) -> Result<(), Failure> {
    let toolbox = context.toolbox().await?;
    let limit = limit.unwrap_or(if filter.since.is_some() { usize::MAX } else { DEFAULT_RECORDS });
    let mut last = toolbox.audit_before(None, 1).await?.first().map_or(0, |record| record.number);
    let query = AuditQuery::from(filter);
    let mut records = manager(toolbox).audit(&query, Some(last + 1), limit).await?;
    records.reverse();
    if !follow {
        return print(&records, last, context);
    }
    records.iter().try_for_each(|record| print_line(record, context))?;
    loop {
        let batch = records_after(toolbox, last).await?;
        batch.iter().filter(|it| query.matches(it)).try_for_each(|record| print_line(record, context))?;
        match batch.last() {
            Some(record) => last = record.number,
            None => tokio::time::sleep(POLL).await,
        }
    }
}

/// The next batch for `--follow`. A passing failure of the store is only a warning, and loses no record.
async fn records_after(toolbox: &Toolbox, last: u64) -> Result<Vec<AuditRecord>> {
    let (began, mut has_warned) = (Instant::now(), false);
    loop {
        match toolbox.audit_after(last, BATCH).await {
            Err(error) if error.code() == ErrorCode::Store && began.elapsed() < OUTAGE => {
                if !std::mem::replace(&mut has_warned, true) {
                    output::warning(format_args!("{error}; trying again for up to a minute"));
                }
                tokio::time::sleep(POLL).await;
            }
            outcome => return outcome,
        }
    }
}

fn print(records: &[AuditRecord], last: u64, context: &Context) -> Result<(), Failure> {
    if context.json {
        return output::json(&json!({ "records": records }));
    }
    if records.is_empty() {
        output::note(if last == 0 { "No call has been recorded yet." } else { "No record fits." });
        return Ok(());
    }
    table::print(["time", "who", "loadout", "action", "ms", "outcome"], records.iter().map(cells))
}

fn print_line(record: &AuditRecord, context: &Context) -> Result<(), Failure> {
    output::data(&if context.json { json!(record).to_string() } else { cells(record).join("  ") })
}

fn cells(record: &AuditRecord) -> [String; 6] {
    // A caller chooses its own name and the action that it asks for, and must not forge a line with them.
    let one_line = |text: &str| output::printable(text).replace('\n', "\\n");
    let is_telling =
        |code: &ErrorCode| *code != ErrorCode::ToolError && code.as_str() != record.outcome.as_str();
    let remarks = [
        record.code.filter(is_telling).map(|code| code.to_string()),
        record.status.map(|status| status.to_string()),
        record.replayed.then(|| "replayed".to_owned()),
        record.approved_by.as_deref().map(|who| format!("approved by {}", one_line(who))),
        record.count.map(|count| format!("{count} times")),
    ];
    let remarks: Vec<_> = remarks.into_iter().flatten().collect();
    let remarks = if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join(", ")) };
    [
        format!("{:.0}", record.time),
        one_line(&record.who),
        record.loadout.as_ref().map_or_else(|| "-".to_owned(), ToString::to_string),
        one_line(&record.action),
        format!("{:.1}", record.duration_ms),
        format!("{}{remarks}", record.outcome.as_str()),
    ]
}
