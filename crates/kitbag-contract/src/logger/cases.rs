//! The cases of the logger suite. Each panics if the logger breaks the contract.

use std::thread;

use kitbag_ports::{Field, Level, LoggerExt, Timestamp, fields};

use super::{LogRecord, LoggerHarness};

const LEVELS: [Level; 5] = [Level::Trace, Level::Debug, Level::Info, Level::Warn, Level::Error];

/// Asserts that there is one record for each list, with exactly those fields.
#[track_caller]
fn assert_fields(harness: &impl LoggerHarness, expected: &[&[Field<'_>]]) {
    let records = harness.records();
    assert_eq!(records.len(), expected.len(), "{records:?}");
    for (record, expected) in records.iter().zip(expected) {
        assert_eq!(record.fields.len(), expected.len(), "expected {expected:?} in {record:?}");
        for (key, value) in *expected {
            assert_eq!(record.field(key), Some(&value.to_static()), "field `{key}`");
        }
    }
}

fn levels(records: &[LogRecord]) -> Vec<Level> {
    records.iter().map(|record| record.level).collect()
}

/// Each record has the level and the message that it was given.
pub async fn every_level_is_written_in_order(harness: impl LoggerHarness) {
    let logger = harness.logger(Level::Trace);
    for level in LEVELS {
        assert!(logger.enabled(level), "{level:?}");
        logger.log(level, "a {constant} message", fields![constant = "varying"]);
    }
    let records = harness.records();
    assert_eq!(levels(&records), LEVELS);
    assert!(records.iter().all(|record| record.message == "a {constant} message"), "{records:?}");
}

/// `enabled` says exactly what `log` does.
pub async fn levels_below_the_least_are_disabled(harness: impl LoggerHarness) {
    let logger = harness.logger(Level::Warn);
    for level in LEVELS {
        assert_eq!(logger.enabled(level), level >= Level::Warn, "{level:?}");
        logger.log(level, "message", &[]);
    }
    assert_eq!(levels(&harness.records()), [Level::Warn, Level::Error]);
}

/// The time is that of the record, to the second at least, and has an offset.
pub async fn a_record_has_its_time_in_rfc_3339(harness: impl LoggerHarness) {
    let logger = harness.logger(Level::Info);
    let before = Timestamp::now().as_second();
    logger.info("message", &[]);
    let time = harness.records().pop().expect("a record is written").time;
    let after = Timestamp::now().as_second();
    // The parser takes more of ISO 8601 than RFC 3339 allows.
    let shape: String = time.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
    let has_offset = ["Z", "+00:00", "-00:00"].iter().any(|offset| shape.ends_with(offset));
    assert!(shape.starts_with("0000-00-00T00:00:00") && has_offset, "`{time}` is not RFC 3339");
    let second = time.parse::<Timestamp>().expect("the time parses").as_second();
    assert!((before..=after).contains(&second), "`{time}` is not now");
}

/// Numbers stay numbers, and text that looks like one stays text.
pub async fn fields_keep_their_types(harness: impl LoggerHarness) {
    let fields =
        fields![text = "42", word = "true", empty = "", flag = true, low = i64::MIN, high = u64::MAX];
    harness.logger(Level::Info).info("message", fields);
    assert_fields(&harness, &[fields]);
}

/// A value cannot forge a field or a record.
pub async fn awkward_text_stays_one_value(harness: impl LoggerHarness) {
    let fields = fields![
        lines = "one\ntwo\r\n",
        quotes = r#"a" forged="b \ {"c":1}"#,
        controls = "\u{1b}[31m\0\u{7f}\u{9b}\u{202e}",
        unicode = "é 漢 🧰",
    ];
    harness.logger(Level::Info).info("message", fields);
    assert_fields(&harness, &[fields]);
}

/// Any key is allowed for a field, even `level`, `time` or `message`.
pub async fn fields_do_not_replace_the_level_time_or_message(harness: impl LoggerHarness) {
    let fields = fields![level = "none", time = "never", message = "other"];
    harness.logger(Level::Info).warn("message", fields);
    assert_fields(&harness, &[fields]);
    let record = harness.records().remove(0);
    assert_eq!((record.level, record.message.as_str()), (Level::Warn, "message"));
    assert_ne!(record.time, "never");
}

/// A record has the bindings of all its logger's ancestors. Where two have the same key, the nearer ancestor's wins.
pub async fn a_child_merges_and_shadows_bindings(harness: impl LoggerHarness) {
    let child = harness.logger(Level::Info).child(fields![tool = "git", attempt = 1]);
    child.child(fields![attempt = 2, action = "log"]).info("message", fields![pid = 7]);
    assert_fields(&harness, &[fields![tool = "git", attempt = 2, action = "log", pid = 7]]);
}

/// A field hides a binding with the same key, and the binding is back in the next record.
pub async fn fields_shadow_bindings_for_one_record(harness: impl LoggerHarness) {
    let child = harness.logger(Level::Info).child(fields![tool = "git"]);
    child.info("message", fields![tool = "jj"]);
    child.info("message", &[]);
    assert_fields(&harness, &[fields![tool = "jj"], fields![tool = "git"]]);
}

/// Bindings flow down only.
pub async fn a_child_leaves_its_parent_and_siblings_alone(harness: impl LoggerHarness) {
    let parent = harness.logger(Level::Info).child(fields![who = "parent"]);
    let (one, other) = (parent.child(fields![who = "one", own = 1]), parent.child(fields![extra = 2]));
    for logger in [one, other, parent] {
        logger.info("message", &[]);
    }
    let expected: [&[_]; 3] =
        [fields![who = "one", own = 1], fields![who = "parent", extra = 2], fields![who = "parent"]];
    assert_fields(&harness, &expected);
}

/// A child logger has its parent's level, and works after the parent is dropped.
pub async fn a_child_keeps_the_level_and_outlives_its_parent(harness: impl LoggerHarness) {
    let child = harness.logger(Level::Warn).child(fields![tool = "git"]);
    for level in LEVELS {
        assert_eq!(child.enabled(level), level >= Level::Warn, "{level:?}");
        child.log(level, "message", &[]);
    }
    assert_eq!(levels(&harness.records()), [Level::Warn, Level::Error]);
}

/// A logger works on any thread, and keeps each thread's order.
pub async fn records_from_many_threads_stay_whole(harness: impl LoggerHarness) {
    let logger = harness.logger(Level::Info);
    thread::scope(|scope| {
        for thread in 0..4 {
            let child = logger.child(fields![thread = thread]);
            scope.spawn(move || (0..50).for_each(|line| child.info("message", fields![line = line])));
        }
    });
    let records = harness.records();
    for thread in 0..4 {
        let own = records.iter().filter(|record| record.field("thread") == Some(&thread.into()));
        let lines: Vec<_> = own.filter_map(|record| record.field("line").cloned()).collect();
        assert_eq!(lines, (0..50).map(Into::into).collect::<Vec<_>>(), "thread {thread}");
    }
}
