//! The times of a schedule: a cron expression in a time zone.

use croner::parser::{CronParser, FixedTimeRule};
use jiff::tz::TimeZone;
use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::Timestamp;
use serde::{Deserialize, Serialize};

/// A cron expression, read in a time zone.
///
/// Where daylight saving skips a time of day, that is taken at the end of the gap, and where it repeats one, only the
/// first counts. An expression with `*` or `/` in its seconds, minutes or hours follows the clock, with no such care.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Timetable {
    cron: String,
    zone: String,
}

impl Timetable {
    /// `cron` has five fields, or six with seconds first. `zone` is a name such as `Europe/Berlin`, and by default this
    /// machine's.
    pub fn new(cron: &str, zone: Option<&str>) -> Result<Self> {
        let zone =
            zone.map_or_else(|| TimeZone::system().iana_name().unwrap_or("UTC").to_owned(), str::to_owned);
        let timetable = Self { cron: cron.split_whitespace().collect::<Vec<_>>().join(" "), zone };
        let never = || wrong(format!("`{}` names no time to come", timetable.cron));
        timetable.next_after(Timestamp::now())?.ok_or_else(never)?;
        Ok(timetable)
    }

    /// The expression.
    pub fn cron(&self) -> &str {
        &self.cron
    }

    /// The name of the zone.
    pub fn zone(&self) -> &str {
        &self.zone
    }

    /// The first of its times after `time`, if there is one.
    pub fn next_after(&self, time: Timestamp) -> Result<Option<Timestamp>> {
        let zone = TimeZone::get(&self.zone).map_err(|_| {
            Error::new(
                ErrorCode::Usage,
                format!("this machine knows no time zone `{:.100}`", self.zone.escape_debug()),
            )
            .with_hint("give a name such as Europe/Berlin or UTC, and check that tzdata is installed")
        })?;
        let parsed =
            CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(&self.cron);
        let cron = parsed.map_err(|cause| {
            wrong(format!("`{:.100}` is no cron expression: {cause}", self.cron.escape_debug()))
        })?;
        let second = Timestamp::from_second(time.as_second()).unwrap_or(time);
        Ok(cron
            .find_next_occurrence(&second.to_zoned_datetime(zone), false)
            .ok()
            .map(|next| next.timestamp()))
    }
}

fn wrong(message: String) -> Error {
    Error::new(ErrorCode::Usage, message)
        .with_hint("give the minute, hour, day, month and weekday, such as `0 9 * * MON-FRI`")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The next three times in Berlin, as UTC.
    fn times(cron: &str, from: &str) -> Vec<String> {
        let timetable = Timetable::new(cron, Some("Europe/Berlin")).unwrap();
        let all = std::iter::successors(from.parse().ok(), |time| timetable.next_after(*time).unwrap());
        all.skip(1).take(3).map(|time| time.to_string()[5..16].to_owned()).collect()
    }

    #[test]
    fn a_time_of_day_that_is_skipped_or_repeated_comes_once() {
        assert_eq!(
            times("30 2 * * *", "2025-03-29T00:00:00Z"),
            ["03-29T01:30", "03-30T01:00", "03-31T00:30"]
        );
        assert_eq!(
            times("30 2 * * *", "2025-10-25T00:00:00Z"),
            ["10-25T00:30", "10-26T00:30", "10-27T01:30"]
        );
        assert_eq!(
            times("30 2,14 * * *", "2025-10-26T00:00:00Z"),
            ["10-26T00:30", "10-26T13:30", "10-27T01:30"]
        );
    }

    #[test]
    fn an_hourly_one_stays_an_hour_apart_through_both_changes() {
        assert_eq!(
            times("0 * * * *", "2025-03-29T23:30:00.5Z"),
            ["03-30T00:00", "03-30T01:00", "03-30T02:00"]
        );
        assert_eq!(times("0 * * * *", "2025-10-25T23:30:00Z"), ["10-26T00:00", "10-26T01:00", "10-26T02:00"]);
    }

    #[test]
    fn what_is_no_expression_or_no_zone_or_never_comes_is_refused() {
        for (cron, zone) in [
            ("", "UTC"),
            ("9:00", "UTC"),
            ("61 * * * *", "UTC"),
            ("0 0 30 2 *", "UTC"),
            ("0 9 * * *", "Berlin"),
        ] {
            assert_eq!(Timetable::new(cron, Some(zone)).unwrap_err().code(), ErrorCode::Usage, "{cron}");
        }
    }
}
