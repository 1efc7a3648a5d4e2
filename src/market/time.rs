//! Times and durations.

use jiff::{Span, SpanRelativeTo, Timestamp};

/// Durations are nanoseconds, and times are nanoseconds since the epoch.
pub const MILLISECOND: i64 = 1_000_000;
pub const SECOND: i64 = 1_000 * MILLISECOND;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The year 2200. Later times would leave no room for sums in 64 bits.
pub const MAX_TIME: i64 = 7_258_118_400 * SECOND;

/// How far a venue's time may run ahead of the venue's other times before it is taken for garbage.
pub const MAX_TIME_LEAD: i64 = HOUR;

const MAX_DURATION: i64 = 366 * 24 * HOUR;

/// For showing a time, or for its place in the calendar.
#[inline]
pub fn timestamp(time: i64) -> Timestamp {
    Timestamp::from_nanosecond(time.into()).expect("64 bits of nanoseconds are in range")
}

/// Nanoseconds, from text such as `250ms`, `1s`, `5m` or `1h 30m`.
pub fn parse_duration(text: &str) -> Result<i64, String> {
    let duration = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let nanoseconds =
        duration.ok().map(|duration| duration.as_nanos()).filter(|ns| (0..=MAX_DURATION.into()).contains(ns));
    nanoseconds
        .map(|ns| ns as i64)
        .ok_or(format!("`{text:.40}` is not a duration such as 250ms, 1s or 5m, of up to a year"))
}
