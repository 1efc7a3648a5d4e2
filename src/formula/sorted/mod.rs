//! Windows that keep their values in order.

mod multiset;
mod ranks;

use serde::{Deserialize, Serialize};

use super::history::{History, MAX_TIMED_ROWS, Store, Summary, Window};
use super::math::{self, finite};
use super::steps::Tracker;
use multiset::Multiset;
pub use ranks::MAX_RANKED_ROWS;
use ranks::RankedPairs;

#[derive(Clone, Copy, Debug)]
pub enum Statistic {
    Quantile(f64),
    Rank,
    Entropy,
    RankCorrelation,
}

/// The values of a history's rows, from one row on. That row moves either way, as a read may be ahead of the next row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sorted {
    start: u64,
    values: Values,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Values {
    Single(Multiset),
    /// With the sum of [`weight`] over the distinct values.
    Weighed(Multiset, i64),
    Pairs(RankedPairs),
}

/// Weights are whole multiples of the inverse of this, so that taking one away undoes adding it exactly.
const WEIGHT_SCALE: f64 = (1_u64 << 38) as f64;

/// count × ln count
fn weight(count: u32) -> i64 {
    if count < 2 { 0 } else { (f64::from(count) * math::log(count.into()) * WEIGHT_SCALE) as i64 }
}

impl Sorted {
    pub fn reserve(&mut self, rows: usize) {
        match &mut self.values {
            Values::Single(set) | Values::Weighed(set, _) => set.reserve(rows),
            Values::Pairs(pairs) => pairs.reserve(rows),
        }
    }

    pub fn bytes_a_row(&self) -> usize {
        if let Values::Pairs(_) = self.values { RankedPairs::BYTES_A_ROW } else { Multiset::BYTES_A_VALUE }
    }

    fn move_start(&mut self, history: &History, start: u64) {
        (self.start..start).for_each(|row| self.change(history, row, false));
        (start..self.start).for_each(|row| self.change(history, row, true));
        self.start = start;
    }

    fn change(&mut self, history: &History, row: u64, add: bool) {
        let numbers = history.numbers(row);
        match &mut self.values {
            Values::Single(set) => _ = set.change(numbers[0], add),
            Values::Weighed(set, weights) => {
                let before = set.change(numbers[0], add);
                *weights += weight(if add { before + 1 } else { before - 1 }) - weight(before);
            }
            Values::Pairs(pairs) => pairs.change([numbers[0], numbers[1]], row, add),
        }
    }
}

pub struct SortedWindow {
    pub window: Window,
    pub statistic: Statistic,
}

fn parts(store: &mut Store) -> (&mut History, &mut Sorted) {
    let Summary::Sorted(sorted) = &mut store.summary else { unreachable!("the store of another tracker") };
    (&mut store.history, sorted)
}

impl<const I: usize> Tracker<I, 1> for SortedWindow {
    fn new_store(&self) -> Store {
        let (values, most_rows) = match self.statistic {
            Statistic::Quantile(_) | Statistic::Rank => (Values::Single(Multiset::default()), MAX_TIMED_ROWS),
            Statistic::Entropy => (Values::Weighed(Multiset::default(), 0), MAX_TIMED_ROWS),
            Statistic::RankCorrelation => (Values::Pairs(RankedPairs::default()), MAX_RANKED_ROWS),
        };
        Store {
            history: History::new(self.window, I, most_rows),
            summary: Summary::Sorted(Sorted { start: 0, values }),
        }
    }

    fn advance(&self, store: &mut Store, row: [f64; I], now: i64) {
        let (history, sorted) = parts(store);
        history.arrive(now);
        let (start, is_null) = (history.start(now), row.iter().any(|value| value.is_nan()));
        history.first = if is_null { start } else { history.make_room(start) };
        sorted.move_start(history, history.first);
        if !is_null {
            // Adding 0 makes the two zeros one value.
            history.push(now, &row.map(|value| value + 0.0));
            sorted.change(history, history.end - 1, true);
        }
    }

    fn results(&self, store: &mut Store, row: [f64; I], now: i64) -> [f64; 1] {
        let (history, sorted) = parts(store);
        let start = history.start(now);
        if !history.is_whole(now) || start == history.end {
            return [f64::NAN];
        }
        sorted.move_start(history, start);
        let count = (history.end - start) as u32;
        [finite(match (&mut sorted.values, self.statistic) {
            (Values::Single(set), Statistic::Quantile(share)) => set.quantile(share),
            (Values::Single(set), _) => set.mean_rank(row[0]) / f64::from(count),
            (Values::Weighed(_, weights), _) => (weight(count) - *weights) as f64 / WEIGHT_SCALE / f64::from(count),
            (Values::Pairs(pairs), _) => pairs.correlation(start),
        })]
    }
}
