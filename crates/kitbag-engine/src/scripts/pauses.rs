//! The sleeps and the questions that a script has open. They need no task: each is due at a time, or once it is answered.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use kitbag_core::{JsonText, RunId};
use kitbag_ports::{
    Timestamp,
    script::{Delivery, Operation, Request},
    wake::Job,
};
use serde::Deserialize;

use super::{ScriptWait, questions::Answer};

const LONGEST_SLEEP: Duration = Duration::from_secs(366 * 24 * 3600);
const MAX_QUESTION_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Pauses {
    /// The open sleeps and questions, keyed by the number of their request.
    open: BTreeMap<u32, ScriptWait>,
    pub(super) answers: HashMap<String, Answer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    ms: u64,
    question: String,
}

impl Pauses {
    /// Adds a request that `run` made at `time`, if it is a sleep or a question.
    pub(super) fn add(&mut self, run: &RunId, number: u32, request: &Request, time: Timestamp) {
        let arguments = || serde_json::from_str::<Arguments>(request.input.as_str()).unwrap_or_default();
        let wait = match request.operation {
            Operation::Sleep => {
                let length = Duration::from_millis(arguments().ms).min(LONGEST_SLEEP);
                ScriptWait::Timer { until: time.checked_add(length).unwrap_or(time) }
            }
            Operation::Ask => {
                let mut question = arguments().question;
                question.truncate(question.floor_char_boundary(MAX_QUESTION_BYTES));
                ScriptWait::Answer { id: Job::Run(run.clone()).question_id(&number.to_string()), question }
            }
            _ => return,
        };
        self.open.insert(number, wait);
    }

    pub(super) fn remove(&mut self, number: u32) {
        self.open.remove(&number);
    }

    pub(super) fn has(&self, number: u32) -> bool {
        self.open.contains_key(&number)
    }

    pub(super) fn waits(&self) -> impl Iterator<Item = &ScriptWait> {
        self.open.values()
    }

    /// The delivery for the sleep or question that came due first, if any has. It sets the script's clock.
    pub(super) fn due(&self) -> Option<Delivery> {
        let now = Timestamp::now();
        let due = self.open.iter().filter_map(|(&number, wait)| match wait {
            ScriptWait::Timer { until } => (*until <= now).then_some((*until, number, None)),
            ScriptWait::Answer { id, .. } => {
                self.answers.get(id).map(|it| (it.time, number, Some(&*it.text)))
            }
            _ => None,
        });
        let (_, number, text) = due.min()?;
        let mut delivery = Delivery::new(number, Ok(JsonText::from_value(&text.into())));
        delivery.time = Some(now);
        Some(delivery)
    }

    /// How long it is until the first sleep ends.
    pub(super) fn time_to_next(&self) -> Option<Duration> {
        ScriptWait::first_due(self.waits())
            .map(|until| Timestamp::now().duration_until(until).try_into().unwrap_or_default())
    }
}
