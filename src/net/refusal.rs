//! What an HTTP refusal says, and for how long to stay away.

use tungstenite::http::{HeaderMap, StatusCode};

use crate::feed::Failure;
use crate::market::SECOND;
use crate::venue::Venue;

/// What status 418 costs at Binance, at the least.
const SHORTEST_BAN: i64 = 120 * SECOND;

/// `throttled` is for a refusal that says so in its body.
pub fn refusal(status: StatusCode, headers: &HeaderMap, text: &str, throttled: bool, venue: &dyn Venue) -> Failure {
    let retry_after = retry_after(status, headers, throttled, Some(venue));
    let wait = retry_after.map_or(String::new(), |wait| format!(", waiting {} s", wait / SECOND));
    Failure { reason: format!("HTTP {status}{wait} {text:.80}"), retry_after }
}

/// For how long a server that has refused a request wants no other.
pub fn retry_after(status: StatusCode, headers: &HeaderMap, throttled: bool, venue: Option<&dyn Venue>) -> Option<i64> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| jiff::fmt::rfc2822::parse(header(name)?).ok().map(|time| time.timestamp());
    // By the server's own clock, if it tells that.
    let until_date = || Some(date("retry-after")?.duration_since(date("date").unwrap_or_else(jiff::Timestamp::now)));
    let asked = header("retry-after").and_then(|seconds| seconds.parse::<u32>().ok());
    let asked = asked.or_else(|| until_date()?.as_secs().try_into().ok());
    let assumed = match status.as_u16() {
        418 => Some(SHORTEST_BAN),
        403 => venue.and_then(|venue| venue.traits().forbidden_for),
        // By then the venue has forgotten what we have spent.
        code => (code == 429 || throttled).then(|| venue.map_or(0, |it| it.traits().requests.per).max(5 * SECOND)),
    };
    asked.map(|seconds| i64::from(seconds) * SECOND).or(assumed)
}
