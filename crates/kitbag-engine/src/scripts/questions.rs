//! People's answers to the questions of runs. An answer is left for the outermost run or session, which is woken.

use std::collections::HashMap;

use kitbag_core::{Error, ErrorCode, JsonText, Remedy, Result, RunId};
use kitbag_ports::{Record, Shelf, Timestamp, Write, wake::Job};
use serde::{Deserialize, Serialize};

use super::{
    ScriptWait,
    record::{SEALED_FOR, Stored},
};
use crate::{Toolbox, records::Records};

/// Sealed answers, keyed by `<outermost job>/<question>`.
const ANSWERS: Shelf = Shelf("questionanswers");
const MAX_ANSWER_BYTES: usize = 256 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) text: String,
    pub(super) time: Timestamp,
}

impl Toolbox {
    /// Answers the run's question that has the id `question`, or else its first open question, and gives that
    /// question's text. The run continues when it is resumed, or when a worker finds it.
    pub async fn answer_run(&self, id: &RunId, question: Option<&str>, text: &str) -> Result<String> {
        if text.trim().is_empty() || text.len() > MAX_ANSWER_BYTES {
            let hint = format!("give it in words, and in at most {MAX_ANSWER_BYTES} bytes");
            return Err(Error::new(ErrorCode::Usage, "the answer is empty or too long").with_hint(hint));
        }
        let outermost = Stored::get(self, id).await?.record.outermost();
        let run = self.script_run(id).await?;
        let not_asked = || {
            let which = question
                .map_or("an answer".to_owned(), |it| format!("an answer to `{:.40}`", it.escape_debug()));
            Error::new(ErrorCode::Usage, format!("run {id} does not wait for {which}"))
                .with_remedy(Remedy::ListRuns)
        };
        let open = run.waits.into_iter().find_map(|wait| match wait {
            ScriptWait::Answer { id, question: asked } if question.is_none_or(|it| it == id) => {
                Some((id, asked))
            }
            _ => None,
        });
        let (key, asked) =
            open.map(|(id, asked)| (format!("{outermost}/{id}"), asked)).ok_or_else(not_asked)?;
        let answer = Answer { text: text.to_owned(), time: Timestamp::now() }.encode()?;
        let value = Some(self.0.secrets.seal(SEALED_FOR, &answer).await?);
        let writes = vec![Write::Swap { shelf: ANSWERS, key, expected: None, value }, outermost.wake()?];
        if self.0.records.try_write(writes).await? { Ok(asked) } else { Err(not_asked()) }
    }
}

pub(super) async fn is_answered(records: &Records, outermost: &Job, question: &str) -> Result<bool> {
    Ok(records.get(ANSWERS, &format!("{outermost}/{question}")).await?.is_some())
}

/// The sealed answers that have been left for a job, by the ids of their questions.
async fn sealed(records: &Records, outermost: &Job) -> Result<HashMap<String, JsonText>> {
    let prefix = format!("{outermost}/");
    let all = records.under::<JsonText>(ANSWERS, &prefix).await?.into_iter();
    Ok(all.map(|(key, sealed)| (key[prefix.len()..].to_owned(), sealed)).collect())
}

pub(super) async fn answers(toolbox: &Toolbox, outermost: &Job) -> Result<HashMap<String, Answer>> {
    let mut answers = HashMap::new();
    for (id, sealed) in sealed(&toolbox.0.records, outermost).await? {
        if let Some(text) = toolbox.0.secrets.unseal(SEALED_FOR, &sealed).await? {
            answers.insert(id, Answer::decode(&text)?);
        }
    }
    Ok(answers)
}

pub(super) async fn deletions(records: &Records, job: &Job) -> Result<Vec<Write>> {
    let ids = sealed(records, job).await?.into_keys();
    Ok(ids.map(|id| Write::Set { shelf: ANSWERS, key: format!("{job}/{id}"), value: None }).collect())
}
