//! The memory that one large input takes.

use anyhow::Result;
use serde_json::json;

use crate::{
    actions,
    options::Options,
    report::{Row, Target, Unit},
    team::{SINK, Team},
    usage::Usage,
};

const BYTES: usize = 10_000_000;

pub(super) fn input(options: &Options) -> Result<Vec<Row>> {
    let (team, era) = (Team::new(options, None)?, options.eras[0]);
    team.give("local", &[Team::upstream(era)?])?;
    let token = team.token("local", "bench")?;
    // With its comma, each string takes 50 bytes and each record 200.
    let strings: Vec<_> = (0..BYTES / 50).map(|number| format!("{number:047}")).collect();
    let records: Vec<_> =
        (0..BYTES / 200).map(|id| json!({ "id": 100_000 + id, "text": "x".repeat(176) })).collect();
    let inputs = [
        ("one text", json!({ "items": actions::text(BYTES) }).to_string(), None),
        ("200,000 strings", json!({ "items": strings }).to_string(), None),
        ("50,000 objects", json!({ "items": records[1..] }).to_string(), None),
        (
            "numbers, which are refused",
            format!(r#"{{"items":[{}1]}}"#, "1,".repeat(BYTES / 2)),
            Some("more values"),
        ),
    ];
    let row = |(title, arguments, refusal): (&str, String, Option<&str>)| {
        // Each row gets a new server, since a process's peak memory cannot be reset.
        let peak = team.start().and_then(|server| {
            let mut client = server.connect(era, &token)?.keyed()?;
            match refusal {
                Some(mark) => client.provoke(SINK, &arguments, mark)?,
                None => drop(client.call(SINK, &arguments, "")?),
            }
            Ok(Usage::of(server.process.id())?.peak_bytes as f64)
        });
        Row::alone(format!("peak memory for 10 MB of {title}"), Unit::Bytes, peak)
            .target(Target::Under(10.0 * BYTES as f64))
    };
    Ok(inputs.map(row).into())
}
