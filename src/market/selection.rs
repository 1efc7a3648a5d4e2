//! Which instruments and days a run is about.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use jiff::civil::{Date, date};
use serde::{Deserialize, Serialize};

use super::{DAY, InstrumentName, MAX_TIME};

const EPOCH: Date = date(1970, 1, 1);

/// A UTC date, counted from the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Day(pub i32);

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Each is `venue:symbol` or a bare symbol. With none, every instrument is taken.
    pub symbols: Vec<String>,
    pub first_day: Option<Day>,
    pub last_day: Option<Day>,
}

impl Day {
    pub const FIRST: Self = Self(0);
    pub const LAST: Self = Self::of(MAX_TIME);

    pub const fn of(time: i64) -> Self {
        Self(time.div_euclid(DAY) as i32)
    }

    pub const fn start(self) -> i64 {
        self.0 as i64 * DAY
    }

    /// The start of the next.
    pub const fn end(self) -> i64 {
        self.start() + DAY
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        EPOCH.saturating_add(jiff::SignedDuration::from_nanos(self.start())).fmt(f)
    }
}

impl FromStr for Day {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let date = Date::strptime("%Y-%m-%d", text).map_err(|_| "expected a date such as 2024-10-18")?;
        let day = Self((date.duration_since(EPOCH).as_hours() / 24) as i32);
        (Self::FIRST..Self::LAST).contains(&day).then_some(day).ok_or("must be from 1970 to 2199")
    }
}

impl Selection {
    pub fn days(&self) -> RangeInclusive<Day> {
        self.first_day.unwrap_or(Day::FIRST)..=self.last_day.unwrap_or(Day::LAST)
    }

    pub fn takes(&self, name: &InstrumentName) -> bool {
        self.symbols.is_empty() || self.symbols.iter().any(|symbol| name.is_named(symbol))
    }

    /// The first of its symbols that is none of `known`.
    pub fn unknown_among<'a>(&self, known: impl Iterator<Item = &'a InstrumentName> + Clone) -> Option<&str> {
        self.symbols.iter().find(|symbol| !known.clone().any(|name| name.is_named(symbol))).map(String::as_str)
    }
}

impl InstrumentName {
    /// Whether `text` is its `venue:symbol`, or its bare symbol.
    pub fn is_named(&self, text: &str) -> bool {
        text == self.symbol || text.split_once(':') == Some((&self.venue, &self.symbol))
    }
}
