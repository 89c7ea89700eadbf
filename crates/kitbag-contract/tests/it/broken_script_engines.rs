//! Script engines with one flaw each, and the cases that catch them.

use std::time::Duration;

use kitbag_contract::{FakeScriptEngine, async_trait};
use kitbag_core::{ErrorCode, JsonText, Result};
use kitbag_ports::{
    Timestamp,
    script::{Delivery, Event, RunningScript, Script, ScriptEngine},
};

catches! { script, Broken;
    catches_an_engine_that_reads_the_real_clock: RealClock => the_clock_and_random_numbers_depend_on_the_script_alone, breaks;
    catches_an_engine_that_ignores_the_seed: OneSeed => the_clock_and_random_numbers_depend_on_the_script_alone, breaks;
    catches_an_engine_that_rounds: Rounds => large_integers_keep_every_digit, breaks;
    catches_an_engine_that_loses_codes: LosesCodes => a_failed_request_can_be_caught, breaks;
    catches_an_engine_that_loses_lines: LosesLines => a_failure_that_is_not_caught_keeps_its_code_and_its_line, breaks;
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    RealClock,
    OneSeed,
    Rounds,
    LosesCodes,
    LosesLines,
}

struct Broken(Flaw);

struct Running(Flaw, Box<dyn RunningScript>);

#[async_trait]
impl ScriptEngine for Broken {
    async fn start(&self, mut script: Script) -> Result<Box<dyn RunningScript>> {
        match self.0 {
            Flaw::RealClock => script.time = Timestamp::now(),
            Flaw::OneSeed => script.seed = 0,
            _ => {}
        }
        Ok(Box::new(Running(self.0, FakeScriptEngine::for_the_suite().start(script).await?)))
    }
}

#[async_trait]
impl RunningScript for Running {
    async fn advance(&mut self, mut delivery: Option<Delivery>, time_left: Duration) -> Result<()> {
        match (self.0, delivery.as_mut().map(|it| &mut it.outcome)) {
            (Flaw::Rounds, Some(Ok(value))) => {
                *value = JsonText::parse(value.as_str().replace("993", "992"))?
            }
            (Flaw::LosesCodes, Some(Err(fault))) => fault.code = ErrorCode::ScriptError,
            _ => {}
        }
        self.1.advance(delivery, time_left).await
    }

    async fn next_event(&mut self) -> Result<Event> {
        Ok(match self.1.next_event().await? {
            Event::Failed(fault) if self.0 == Flaw::LosesLines => Event::Failed(fault.at(None)),
            event => event,
        })
    }
}
