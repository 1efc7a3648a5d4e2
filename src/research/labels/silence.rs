//! Silences within bars that close on a threshold. Such a bar stays open across a hole in the data, and its row does
//! not show one, so the times of the stored trades are asked.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use tickwell_tables::rows::{QUOTES, TRADES};

use crate::market::InstrumentName;
use crate::research::Day;
use crate::research::store::Store;

pub struct Silences<'a> {
    store: &'a Store,
    name: &'a InstrumentName,
    /// What the bars are made of. It is looked for when it is first needed.
    table: Option<&'static str>,
    /// By day: the first and last times of each stretch of trading, in order.
    stretches: BTreeMap<Day, Vec<(i64, i64)>>,
}

impl<'a> Silences<'a> {
    pub fn new(store: &'a Store, name: &'a InstrumentName) -> Self {
        Self { store, name, table: None, stretches: BTreeMap::new() }
    }

    /// The longest time without a stored trade between `from` and `to`, or 0 if none is above `tolerated`, which must be
    /// the same in every call.
    pub fn longest(&mut self, from: i64, to: i64, tolerated: i64) -> anyhow::Result<i64> {
        if to - from <= tolerated {
            return Ok(0);
        }
        self.stretches.retain(|&day, _| day >= Day::of(from));
        let (mut longest, mut last) = (0, from);
        for day in Day::of(from).0..=Day::of(to).0 {
            let stretches = self.stretches_of(Day(day), tolerated)?;
            let later = &stretches[stretches.partition_point(|stretch| stretch.1 < from)..];
            for &(start, end) in later.iter().take_while(|stretch| stretch.0 <= to) {
                (longest, last) = (longest.max(start - last), end);
            }
        }
        Ok(Some(longest.max(to - last)).filter(|&silence| silence > tolerated).unwrap_or(0))
    }

    fn stretches_of(&mut self, day: Day, tolerated: i64) -> anyhow::Result<&[(i64, i64)]> {
        let table = match self.table {
            Some(table) => table,
            // Without trades, bars are made of mid prices.
            None => *self.table.insert(if self.store.days(TRADES, self.name)?.is_empty() { QUOTES } else { TRADES }),
        };
        Ok(match self.stretches.entry(day) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let mut times = self.store.read(table, self.name, day, &["event_time"])?.swap_remove(0);
                times.sort_unstable();
                let runs = times.chunk_by(|time, next| (next - time) as i64 <= tolerated);
                place.insert(runs.map(|run| (run[0] as i64, run[run.len() - 1] as i64)).collect())
            }
        })
    }
}
