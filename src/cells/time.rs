//! Times as files and replies give them: counts since the epoch, or dates.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use super::date::{self, Fault};
use super::{grouped_whole, shown};
use crate::market::{MAX_TIME, MILLISECOND, SECOND};

pub const TIME_UNITS: [(&str, i64); 4] = [("s", SECOND), ("ms", MILLISECOND), ("us", 1_000), ("ns", 1)];

/// 1980. From here on no count is a time in two units, nor also a date such as 20240102093000.
const EARLIEST_WITHOUT_UNIT: i64 = 315_532_800 * SECOND;

/// A spreadsheet shortens a count to 1.72921E+12, which is no longer the time.
const LEAST_DIGITS_WITH_EXPONENT: usize = 8;

/// What the user says about a source's times. All of it is optional.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimeStyle {
    /// Of counts since the epoch, in nanoseconds. Without it their size decides.
    pub unit: Option<i64>,
    /// For `strptime`.
    pub format: Option<String>,
    /// Of times without an offset. Without it they are UTC.
    pub zone: Option<TimeZone>,
    pub day_first: Option<bool>,
}

/// A name such as `America/New_York`, or an offset such as `-05:00`.
pub fn time_zone(name: &str) -> Result<TimeZone, String> {
    let unknown = |_| format!("{} is not a time zone such as America/New_York or -05:00", shown(name.as_bytes()));
    DateTimeParser::new().parse_time_zone(name).map_err(unknown)
}

/// Reads the times of one column or field, as nanoseconds since the epoch between 0 and [`MAX_TIME`].
#[derive(Clone)]
pub struct TimeReader {
    style: TimeStyle,
    earliest_count: i64,
    /// The last date's text before its seconds and after them, and when that minute began. Most times share them.
    before: Vec<u8>,
    after: Vec<u8>,
    minute: i64,
}

impl TimeReader {
    pub fn new(style: TimeStyle) -> Self {
        let earliest_count = match (&style.format, style.unit) {
            (Some(_), _) => MAX_TIME,
            (None, Some(_)) => 1,
            (None, None) => EARLIEST_WITHOUT_UNIT,
        };
        Self { style, earliest_count, before: Vec::new(), after: Vec::new(), minute: 0 }
    }

    /// A whole count since the epoch. `None` leaves it to [`TimeReader::read`].
    #[inline(always)]
    pub fn count(&self, count: u64) -> Option<i64> {
        let time = i64::try_from(count).ok()?.checked_mul(self.unit_of(count))?;
        (self.earliest_count..MAX_TIME).contains(&time).then_some(time)
    }

    /// A date whose day is above 12 decides how later ones such as 01/02/2024 are read.
    pub fn read(&mut self, text: &[u8]) -> Result<i64, String> {
        if !self.before.is_empty()
            && let Some(seconds) = text.strip_prefix(&*self.before).and_then(|rest| rest.strip_suffix(&*self.after))
            && let Some(nanoseconds) = date::seconds(seconds)
        {
            return Ok(self.minute + nanoseconds);
        }
        let time = match &self.style.format {
            Some(format) => self.by_format(format, text),
            None => match self.written_count(text) {
                Some(time) => Ok(time),
                None => {
                    self.spelled(text).or_else(|cause| grouped_whole(text).and_then(|it| self.count(it)).ok_or(cause))
                }
            },
        };
        time.map_err(|cause| format!("{} {cause}", shown(text)))
    }

    #[inline(always)]
    fn unit_of(&self, count: u64) -> i64 {
        self.style.unit.unwrap_or(match count {
            ..100_000_000_000 => SECOND,
            100_000_000_000..100_000_000_000_000 => MILLISECOND,
            100_000_000_000_000..100_000_000_000_000_000 => 1_000,
            _ => 1,
        })
    }

    /// `digits[.digits][e digits]`
    fn written_count(&self, text: &[u8]) -> Option<i64> {
        let text = str::from_utf8(text).ok()?;
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, ""));
        if number.len() < text.len() && whole.len() + fraction.len() < LEAST_DIGITS_WITH_EXPONENT {
            return None;
        }
        let with = |value: u128, digit: char| value.checked_mul(10)?.checked_add(digit.to_digit(10)?.into());
        let digits = whole.chars().chain(fraction.chars()).try_fold(0, with)?;
        let units = digits.checked_mul(10_u128.checked_pow(exponent.parse().ok()?)?)?;
        let scale = 10_u128.checked_pow(fraction.len() as u32)?;
        let time = units.checked_mul(self.unit_of((units / scale).try_into().ok()?) as u128)? / scale;
        i64::try_from(time).ok().filter(|time| (self.earliest_count..MAX_TIME).contains(time))
    }

    fn by_format(&self, format: &str, text: &[u8]) -> Result<i64, String> {
        let unfit = |cause| format!("does not fit `time_format`: {cause}");
        let parts = strtime::parse(format, text).map_err(unfit)?;
        in_range(parts.to_timestamp().or_else(|_| self.in_zone(parts.to_datetime().map_err(unfit)?))?, 0)
    }

    fn spelled(&mut self, text: &[u8]) -> Result<i64, String> {
        let is_count = text.iter().all(|byte| byte.is_ascii_digit() || b".Ee+".contains(byte));
        let spelled = date::read(text, &mut self.style.day_first).map_err(|fault| match fault {
            Fault::DayOrMonth => "may have the day or the month first; set `day_first` to true or false",
            Fault::NoTimeOfDay => "has no time of day; name the column that has, or set `time_format`",
            Fault::Unreadable if text.is_empty() => "is not a time",
            Fault::Unreadable if is_count && text.iter().any(|byte| b"Ee".contains(byte)) => {
                "has lost digits, as a time does in a spreadsheet; export it again as a whole number"
            }
            Fault::Unreadable if is_count => "is no date, nor a time since the epoch in a usual unit; see `time_unit`",
            Fault::Unreadable => "is not a date and time in a usual spelling; `time_format` can give another",
        })?;
        let minute = match spelled.offset {
            Some(offset) => offset.to_timestamp(spelled.minute).unwrap_or(Timestamp::MAX),
            None => self.in_zone(spelled.minute)?,
        };
        let time = in_range(minute, spelled.nanoseconds)?;
        if !spelled.seconds.is_empty() && time > spelled.nanoseconds {
            text[..spelled.seconds.start].clone_into(&mut self.before);
            text[spelled.seconds.end..].clone_into(&mut self.after);
            self.minute = time - spelled.nanoseconds;
        }
        Ok(time)
    }

    fn in_zone(&self, time: DateTime) -> Result<Timestamp, String> {
        let time = self.style.zone.as_ref().unwrap_or(&TimeZone::UTC).to_ambiguous_timestamp(time);
        if time.is_ambiguous() {
            return Err("comes twice or never in `time_zone`, as its clocks change; give it an offset".into());
        }
        Ok(time.unambiguous().unwrap_or(Timestamp::MAX))
    }
}

fn in_range(time: Timestamp, later_by: i64) -> Result<i64, String> {
    let time = i64::try_from(time.as_nanosecond() + i128::from(later_by)).ok();
    time.filter(|time| (1..MAX_TIME).contains(time)).ok_or_else(|| "is not between 1970 and 2200".into())
}
