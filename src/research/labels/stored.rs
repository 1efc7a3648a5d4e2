//! One instrument's bars, as the store has them.

use anyhow::Context;
use foldhash::HashMap;
use tickwell_tables::rows::Header;
use tickwell_tables::{Kind, Row};

use super::definition::Side;
use super::numbered;
use crate::market::InstrumentName;
use crate::research::Day;
use crate::research::store::Store;

/// A bar in its last revision.
#[derive(Clone, Copy)]
pub struct FinalBar {
    /// That of its first revision, which is the one that its features have.
    pub header: Header,
    /// Its partition.
    pub day: Day,
    pub open_time: i64,
    /// Never before that of an earlier bar.
    pub close_time: i64,
    pub known_time: i64,
    pub open: f64,
    pub high: f64,
    pub low: f64,
    pub close: f64,
    /// It lacks no trades, and returns can be taken from its price.
    pub is_sound: bool,
}

pub struct StoredBars<'a> {
    pub store: &'a Store,
    table: &'a str,
    pub name: &'a InstrumentName,
    /// They are time bars.
    pub is_timed: bool,
    pub days: Vec<Day>,
}

impl<'a> StoredBars<'a> {
    pub fn new(store: &'a Store, table: &'a str, name: &'a InstrumentName, is_timed: bool) -> anyhow::Result<Self> {
        Ok(Self { store, table, name, is_timed, days: store.days(table, name)? })
    }

    pub fn read(&self, day: Day) -> anyhow::Result<Vec<FinalBar>> {
        const COLUMNS: [&str; 9] =
            ["event_time", "recv_time", "event_id", "open_time", "open", "high", "low", "close", "complete"];
        let header = Header::schema();
        let flags = header.columns.iter().filter_map(|column| match column.kind {
            Kind::Flag { mask } => Some((column.name.as_str(), mask)),
            _ => None,
        });
        let (flag_names, masks): (Vec<_>, Vec<_>) = flags.unzip();
        let columns = self.store.read(self.table, self.name, day, &[&COLUMNS[..], &flag_names].concat())?;
        let instrument = self.name.id();
        let bar = |row: usize| {
            let [event_time, recv_time, event_id, open_time, prices @ .., complete]: [u64; COLUMNS.len()] =
                std::array::from_fn(|column| columns[column][row]);
            let [event_time, recv_time, open_time] = [event_time, recv_time, open_time].map(|time| time as i64);
            let [open, high, low, close] = prices.map(f64::from_bits);
            let flags = columns[COLUMNS.len()..].iter().zip(&masks).map(|(set, mask)| set[row] as u32 * mask).sum();
            let header = Header { instrument, event_time, recv_time, event_id, flags, ..Header::default() };
            // The two are on different clocks, either of which can be ahead.
            let known_time = recv_time.max(event_time);
            let is_sound = complete != 0 && close > 0.0;
            FinalBar { header, day, open_time, close_time: event_time, known_time, open, high, low, close, is_sound }
        };
        let mut bars: Vec<_> = (0..columns[0].len()).map(bar).collect();
        if self.is_timed {
            bars.sort_by_key(|bar| bar.close_time);
            bars.dedup_by(|later, first| {
                let is_revision = later.close_time == first.close_time;
                if is_revision {
                    *first = FinalBar { header: first.header, ..*later };
                }
                is_revision
            });
        }
        for place in 1..bars.len() {
            bars[place].close_time = bars[place].close_time.max(bars[place - 1].close_time);
        }
        Ok(bars)
    }

    /// The farthest day that it takes to go back over `bars` bars before `day`.
    pub fn reach_back(&self, day: Day, bars: usize) -> anyhow::Result<Day> {
        self.reach(day, self.days.iter().copied().rev().filter(|&other| other < day), bars)
    }

    pub fn reach_ahead(&self, day: Day, bars: usize) -> anyhow::Result<Day> {
        self.reach(day, self.days.iter().copied().filter(|&other| other > day), bars)
    }

    fn reach(&self, mut day: Day, mut beyond: impl Iterator<Item = Day>, mut bars: usize) -> anyhow::Result<Day> {
        while let Some(next) = beyond.next().filter(|_| bars > 0) {
            (day, bars) = (next, bars.saturating_sub(self.read(next)?.len()));
        }
        Ok(day)
    }

    /// For each of a day's `bars`, the value that a strategy saw when it was first published.
    pub fn sides(&self, side: &Side, day: Day, bars: &[FinalBar]) -> anyhow::Result<Vec<f64>> {
        let columns = self.store.read(&side.table, self.name, day, &["event_time", "event_id", &side.column]);
        let columns = columns.with_context(|| format!("the side `{}` takes `batch --stage feature`", side.column))?;
        let keys = columns[0].iter().zip(&columns[1]).map(|(&time, &id)| (time as i64, id));
        let values: HashMap<_, _> = numbered(keys).zip(&columns[2]).collect();
        let keys = numbered(bars.iter().map(|bar| (bar.header.event_time, bar.header.event_id)));
        Ok(keys.map(|key| values.get(&key).map_or(f64::NAN, |&&bits| f64::from_bits(bits))).collect())
    }
}
