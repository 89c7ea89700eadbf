//! `kitbag call` of a trivial command, against running that command.

use anyhow::Result;
use serde_json::json;

use crate::{
    field::{Field, Samples},
    options::Options,
    protocol::{Era, Transport},
    report::{Row, Target, Unit},
    stage::{
        Contender::{Direct, Kitbag},
        Scene, Stage,
    },
    timed::Run,
};

pub(super) fn call(options: &Options) -> Result<Vec<Row>> {
    let stage = Stage::empty(options, Kitbag, Scene::new(Era::Legacy, Transport::Stdio).with(0, 0))?;
    let action = json!({ "name": "hello", "description": "Greets", "target": { "args": ["hello"] } });
    let tool = json!({ "id": "echo", "source": { "type": "cli", "command": "echo" }, "actions": [action] });
    stage.apply(&json!({ "tools": [tool] }))?;

    let mut field = Field::new([Direct, Kitbag], |who| Ok((who, Samples::default())));
    field.rounds(options.rounds() * 4, |(who, samples)| {
        let run = match who {
            Kitbag => stage.kitbag(&["call", "echo.hello"]),
            _ => Run::of("echo", &["hello"], stage.home()),
        };
        samples.0.push(run?.printed("hello")?.time);
        Ok(())
    });
    let figures = field.figures(|(_, samples)| samples.percentile(50));
    Ok(vec![
        Row::new("`kitbag call` of `echo`, p50".into(), Unit::Seconds, figures)
            .target(Target::Over(0.020, Direct)),
    ])
}
