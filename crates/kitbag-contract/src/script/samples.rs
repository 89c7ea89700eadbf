//! The scripts of the suite, and what the fake does for each.

use futures_util::future::{Either, select};
use kitbag_core::JsonText;
use kitbag_ports::script::Operation;
use serde_json::{Value, json};

use super::FakeScriptEngine;

pub(super) const ECHO: &str = "console.log('began'); return input";
pub(super) const UNFINISHED: &str = "const a = 1;\nreturn a +;";
pub(super) const RACE: &str = "const both = [tools.call('a.first', {}), tools.call('a.second', {})];\n\
                               return await Promise.race(both)";
pub(super) const CATCH: &str = "try { await tools.call('a.first', {}) } catch (error) { return error.code }";
pub(super) const RELAY: &str = "const got = await tools.call('a.first', {});\n\
                                return await tools.call('a.second', got)";
pub(super) const NAP: &str = "await sleep(5);\nreturn [await ask('Why?'), Date.now()]";
pub(super) const DICE: &str = "return [Date.now(), Math.random()]";

fn call(action: &str) -> Operation {
    Operation::Call(format!("a.{action}"))
}

fn json(value: &Value) -> JsonText {
    JsonText::from_value(value)
}

impl FakeScriptEngine {
    /// A fake that knows the scripts of [`script_engine_contract!`](crate::script_engine_contract).
    pub fn for_the_suite() -> Self {
        Self::default()
            .with(ECHO, |it| async move {
                it.log("began");
                Ok(it.script().input.clone())
            })
            .with(RACE, |it| async move {
                let [first, second] =
                    ["first", "second"].map(|name| it.request(call(name), json(&json!({})), 1));
                let (Either::Left((winner, _)) | Either::Right((winner, _))) = select(first, second).await;
                winner
            })
            .with(CATCH, |it| async move {
                it.request(call("first"), json(&json!({})), 1)
                    .await
                    .or_else(|fault| Ok(json(&json!(fault.code))))
            })
            .with(RELAY, |it| async move {
                let got = it.request(call("first"), json(&json!({})), 1).await?;
                it.request(call("second"), got, 2).await
            })
            .with(NAP, |it| async move {
                it.request(Operation::Sleep, json(&json!({ "ms": 5 })), 1).await?;
                let answer = it.request(Operation::Ask, json(&json!({ "question": "Why?" })), 2).await?;
                Ok(json(&json!([answer, it.now().as_millisecond()])))
            })
            .with(DICE, |it| async move {
                Ok(json(&json!([
                    it.script().time.as_millisecond(),
                    1.0 / (f64::from(it.script().seed) + 2.0)
                ])))
            })
    }
}
