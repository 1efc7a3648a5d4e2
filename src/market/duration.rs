use jiff::{Span, SpanRelativeTo};

use super::HOUR;

const MAX_DURATION: i64 = 366 * 24 * HOUR;

/// Nanoseconds, from text such as `250ms`, `1s`, `5m` or `1h 30m`.
pub fn parse_duration(text: &str) -> Result<i64, String> {
    let duration = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let nanoseconds =
        duration.ok().map(|duration| duration.as_nanos()).filter(|ns| (0..=MAX_DURATION.into()).contains(ns));
    nanoseconds
        .map(|ns| ns as i64)
        .ok_or(format!("`{text:.40}` is not a duration such as 250ms, 1s or 5m, of up to a year"))
}
