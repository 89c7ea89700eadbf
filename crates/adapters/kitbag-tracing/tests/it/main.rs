//! The tracing logger under its contract, and the lines that it writes.

#![allow(clippy::unwrap_used)]

#[cfg(feature = "otlp")]
mod otlp;

use std::{
    io::{self, Write},
    sync::{Arc, Mutex},
};

use kitbag_contract::{LogRecord, LoggerHarness};
use kitbag_core::ErrorCode;
use kitbag_ports::{FieldValue, Level, Logger, LoggerExt, Timestamp, fields};
use kitbag_tracing::{Format, TracingLogger};
use serde_json::Value;

kitbag_contract::logger_contract!(Output::default());

const LEVELS: [Level; 5] = [Level::Trace, Level::Debug, Level::Info, Level::Warn, Level::Error];

#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Output {
    fn open(&self, filter: &str, format: Format) -> TracingLogger {
        TracingLogger::to_writer(filter, format, self.clone()).unwrap()
    }

    fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl LoggerHarness for Output {
    fn logger(&self, least: Level) -> Arc<dyn Logger> {
        Arc::new(self.open(&format!("{least:?}"), Format::Json))
    }

    fn records(&self) -> Vec<LogRecord> {
        self.text().lines().map(record).collect()
    }
}

fn record(line: &str) -> LogRecord {
    let json: Value = serde_json::from_str(line).unwrap();
    let text = |key: &str| json[key].as_str().unwrap().to_owned();
    let level =
        LEVELS.into_iter().find(|level| format!("{level:?}").to_lowercase() == text("level")).unwrap();
    let fields = json["fields"].as_object().unwrap().iter().map(|(key, value)| {
        let value = match value {
            Value::String(text) => text.clone().into(),
            Value::Bool(flag) => (*flag).into(),
            number => FieldValue::Integer(number.to_string().parse().unwrap()),
        };
        (key.clone(), value)
    });
    LogRecord::new(level, text("time"), text("message"), fields.collect())
}

#[test]
fn text_has_the_time_the_level_the_message_and_each_key_once() {
    let output = Output::default();
    let logger = output.open("info", Format::Text).child(fields![tool = "jj", pid = 42]);
    logger.info("tool started", fields![tool = "git", note = "two \"words\"", ok = true]);
    let text = output.text();
    let (time, rest) = text.split_once(' ').unwrap();
    assert!(time.parse::<Timestamp>().is_ok());
    assert_eq!(rest, " INFO tool started tool=git pid=42 note=\"two \\\"words\\\"\" ok=true\n");
}

#[test]
fn no_control_character_is_written_raw() {
    let awkward: String = ('\0'..'\u{a0}').chain(['\u{202e}', '\u{2028}']).collect();
    for format in [Format::Text, Format::Json] {
        let output = Output::default();
        let logger = output.open("info", format);
        logger.info("from Kitbag", fields![text = awkward.as_str()]);
        tracing::dispatcher::with_default(logger.dispatch(), || tracing::info!(text = %awkward, "{awkward}"));
        let text = output.text();
        assert_eq!(text.split_terminator('\n').count(), 2);
        assert!(text.chars().all(|c| c == '\n' || (' '..='~').contains(&c)), "{text:?}");
    }
}

#[test]
fn a_filter_takes_levels_and_targets() {
    for (filter, least) in [
        ("", Some(Level::Warn)),
        ("DEBUG", Some(Level::Debug)),
        ("error, kitbag=info", Some(Level::Info)),
        ("kitbag", Some(Level::Trace)),
        ("rmcp", None),
        ("trace,kitbag=off", None),
    ] {
        let logger = Output::default().open(filter, Format::Text);
        assert_eq!(LEVELS.into_iter().find(|&level| logger.enabled(level)), least, "{filter}");
    }
}

#[test]
fn a_bad_filter_is_refused_with_the_part_that_is_wrong() {
    for (filter, message) in [
        ("warn,kitbag=loud", "`loud` in the log filter is not a level"),
        ("debgu", "`debgu` in the log filter is not a level"),
        ("kitbag=", "`` in the log filter is not a level"),
        ("kitbag[span]=info", "`kitbag[span]` in the log filter is not a target"),
    ] {
        let error = TracingLogger::stderr(filter).unwrap_err();
        assert_eq!((error.code(), error.message()), (ErrorCode::Usage, message));
        assert!(error.hint().is_some());
    }
}

#[test]
fn each_logger_keeps_to_its_own_dispatcher() {
    let (own, ambient) = (Output::default(), Output::default());
    let logger = own.open("info", Format::Json);
    let current = tracing::dispatcher::with_default(ambient.open("trace", Format::Json).dispatch(), || {
        logger.info("own", &[]);
        logger.debug("disabled", &[]);
        TracingLogger::current()
    });
    current.info("ambient", &[]);
    TracingLogger::current().error("nowhere, since no global dispatcher was set", &[]);
    let messages =
        |output: Output| output.records().into_iter().map(|record| record.message).collect::<Vec<_>>();
    assert_eq!([messages(own), messages(ambient)], [["own"], ["ambient"]]);
}
