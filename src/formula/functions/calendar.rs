//! Functions of a time column, in UTC. They read whole nanoseconds, so no row falls on the wrong side of a boundary.

use jiff::tz::Offset;

use super::{Call, Function, derived, native};
use crate::formula::lower::Value;
use crate::formula::{Checked, columns};
use crate::market::{DAY, HOUR, timestamp};

pub const FUNCTIONS: &[Function] = &[
    derived("session_phase(time)", "session_phase(time, 0, 24)"),
    native("session_phase(time, open_hour, close_hour)", session_phase),
    native("month_end_days(time)", |call| of_time(call, "", days_to_month_end)),
    native("seconds(duration)", seconds),
];

fn of_time(call: &mut Call, settings: &str, function: impl Fn(i64) -> f64 + Send + Sync + 'static) -> Checked<Value> {
    let time = &call.arguments[0];
    let column = time.time_column().ok_or_else(|| time.fault("expected a time column, such as `event_time`"))?.clone();
    let label = format!("{}({}{settings})", call.name, column.name);
    Ok(Value::Number(call.graph.read(&label, move |row| columns::time(&column, row).map_or(f64::NAN, &function))))
}

fn session_phase(call: &mut Call) -> Checked<Value> {
    let mut time_of_day =
        |index| call.constant(index, "an hour", 0.0..=24.0).map(|hour| (hour * HOUR as f64).round() as i64);
    let (open, close) = (time_of_day(1)?, time_of_day(2)?);
    // A session that does not close after it opens runs into the next day.
    let length = (close - open - 1).rem_euclid(DAY) + 1;
    of_time(call, &format!(", {open}, {length}"), move |time| {
        let elapsed = (time % DAY - open).rem_euclid(DAY);
        if elapsed < length { elapsed as f64 / length as f64 } else { f64::NAN }
    })
}

fn days_to_month_end(time: i64) -> f64 {
    let date = Offset::UTC.to_datetime(timestamp(time)).date();
    f64::from(date.days_in_month() - date.day())
}

fn seconds(call: &mut Call) -> Checked<Value> {
    match call.arguments[0].value {
        Value::Duration(span) => Ok(Value::Number(call.graph.constant(span as f64 / 1e9))),
        _ => Err(call.arguments[0].fault("expected a duration, such as \"5s\"")),
    }
}
