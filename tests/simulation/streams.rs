//! The streams that a run may have, and their rows worked out afresh from those of their inputs.

use std::collections::{BTreeMap, BTreeSet};

use tickwell_tables::rows::{FEED_EVENTS, Header, QUOTES, TRADES, flags};

use crate::inputs::Inputs;
use crate::polled::{Poll, is_repeated};
use crate::scenario::BARS;
use crate::support::MS;
use crate::support::rows::Row;

#[derive(Clone, Copy, Debug)]
pub struct Stream {
    pub name: &'static str,
    pub input: Input,
    shape: Shape,
    keys: &'static str,
}

/// A table, with the columns that its streams use.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub table: &'static str,
    time: &'static str,
    value: &'static str,
    sign: &'static str,
}

/// Durations are in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    /// The rows of a positive sign.
    Filter,
    Time {
        size: i64,
        step: i64,
    },
    Session(i64),
    Count(usize),
    /// Runs of one sign.
    State,
}

const AS_THEY_COME: &str = "grace = '0s'";

pub const STREAMS: [Stream; 16] = {
    const fn of(table: &'static str, value: &'static str, sign: &'static str) -> Input {
        Input { table, time: "event_time", value, sign }
    }
    const fn stream(name: &'static str, input: Input, shape: Shape, keys: &'static str) -> Stream {
        Stream { name, input, shape, keys }
    }
    const fn every(size: i64) -> Shape {
        Shape::Time { size, step: size }
    }
    let (trades, quotes) = (of(TRADES, "size", "trade_direction"), of(QUOTES, "mid_price", "book_imbalance"));
    [
        stream("buys", trades, Shape::Filter, ""),
        stream("seconds", trades, every(1000), ""),
        stream("sliding", trades, Shape::Time { size: 1500, step: 500 }, "late = 'drop'"),
        stream("bursts", trades, Shape::Session(200), ""),
        stream("fives", trades, Shape::Count(5), AS_THEY_COME),
        stream("runs", trades, Shape::State, ""),
        stream("bid_heavy", quotes, Shape::Filter, ""),
        stream("quote_seconds", quotes, every(1000), ""),
        stream("quote_sevens", quotes, Shape::Count(7), ""),
        stream("quote_runs", quotes, Shape::State, AS_THEY_COME),
        stream("of_bars", Input { time: "open_time", ..of(BARS, "volume", "") }, every(3000), ""),
        stream("of_pages", of(Poll::Paged.name(), "x", ""), every(2000), ""),
        stream("of_standing", of(Poll::Standing.name(), "x", ""), Shape::Count(2), AS_THEY_COME),
        // Each follows the stream that it reads.
        stream("buy_seconds", of("buys", "v", ""), every(1000), ""),
        stream("buy_threes", of("buys", "v", ""), Shape::Count(3), AS_THEY_COME),
        stream("of_seconds", Input { time: "window_start", ..of("seconds", "v", "") }, every(4000), ""),
    ]
};

/// When a stream was added.
pub struct Birth {
    pub event_id: i64,
    /// The earlier rows of its input that it is to begin with.
    pub history: Vec<Row>,
}

/// A row that a stream is to take.
#[derive(Clone, Copy, Debug)]
struct Item {
    time: i64,
    value: f64,
    /// `None` for null.
    is_positive: Option<bool>,
}

/// What has been reported of one stream and instrument.
#[derive(Clone, Copy)]
struct Excuses {
    late_rows: usize,
    has_gap: bool,
}

impl Stream {
    pub fn text(&self, takes_history: bool) -> String {
        let Self { name, input: Input { table, time, value, sign }, shape, keys } = self;
        let window = match shape {
            Shape::Filter => None,
            Shape::Time { size, step } => Some(format!("TIME_WINDOW({time}, '{size}ms', '{step}ms')")),
            Shape::Session(gap) => Some(format!("SESSION_WINDOW({time}, '{gap}ms')")),
            Shape::Count(rows) => Some(format!("COUNT_WINDOW({rows})")),
            Shape::State => Some(format!("STATE_WINDOW({sign} > 0)")),
        };
        let sql = match window {
            Some(window) => format!("SELECT count(*) AS n, sum({value}) AS v FROM {table} GROUP BY symbol, {window}"),
            None => format!("SELECT {value} AS v FROM {table} WHERE {sign} > 0"),
        };
        format!("[[stream]]\nname = '{name}'\nsql = \"{sql}\"\nprocess_history = {takes_history}\n{keys}\n")
    }

    /// By "What a stream sees" in `docs/streams.md`, and in the order in which it takes them.
    fn items(&self, rows: &[&Row]) -> Vec<Item> {
        let (Input { time, value, sign, .. }, mut items) = (self.input, Vec::new());
        let goes_by_rows = matches!(self.shape, Shape::Count(_) | Shape::State);
        for (place, row) in rows.iter().enumerate() {
            let sign = row.has(sign).then(|| row.num(sign)).filter(|sign| !sign.is_nan());
            let item = Item { time: row.int(time), value: row.num(value), is_positive: sign.map(|sign| sign > 0.0) };
            let is_left_out = match self.shape {
                _ if row.has("revision") && row.int("revision") > 0 => true,
                Shape::Filter => item.is_positive != Some(true),
                _ if row.has("valid") && !row.is("valid") => true,
                _ => (is_repeated(row) && place > 0) || (goes_by_rows && is_backfilled(row)),
            };
            items.extend((!is_left_out).then_some(item));
        }
        if self.shape != Shape::Filter && self.keys != AS_THEY_COME {
            items.sort_by_key(|item| item.time);
        }
        items
    }

    /// For when it has been flushed. An instrument counts from the last start that had no state for it.
    pub fn assert_rows_follow_from_input(&self, inputs: &Inputs, birth: &Birth) {
        let (published, subject) = (&inputs.sink.published, format!("the stream {} ", self.name));
        let is_own =
            |event: &&Row| event.int("event_id") >= birth.event_id && event.text("detail").starts_with(&subject);
        let events: Vec<_> = published[FEED_EVENTS].iter().filter(is_own).collect();
        let gaps: Vec<_> = events.iter().filter(|it| it.text("kind") == "gap").map(|it| it.int("count")).collect();
        assert!(gaps.is_empty() || self.input.table == QUOTES, "{} reports a gap in a log that has room", self.name);
        let (input, output) = (&published[self.input.table], &published[self.name]);
        let mut unexplained = 0;
        for id in BTreeSet::from_iter(input.iter().chain(output).map(|row| row.int("instrument"))) {
            let since = inputs.fresh_since(id as u64).max(birth.event_id);
            let is_of_life = |row: &&Row| row.int("instrument") == id && row.int("event_id") >= since;
            let history = birth.history.iter().filter(|row| row.int("instrument") == id && since == birth.event_id);
            let items = self.items(&Vec::from_iter(history.chain(input.iter().filter(is_of_life))));
            let late =
                events.iter().copied().filter(is_of_life).filter(|event| event.text("detail").ends_with("s late"));
            let excuses = Excuses { late_rows: late.count(), has_gap: !gaps.is_empty() };
            let skipped = self.compare(&items, &Vec::from_iter(output.iter().filter(is_of_life)), excuses);
            unexplained += skipped.saturating_sub(excuses.late_rows) as i64;
        }
        // A gap without a count is of any size.
        let is_reported = unexplained <= gaps.iter().sum() || gaps.contains(&0);
        assert!(is_reported, "{} has skipped {unexplained} rows, and reported gaps of {gaps:?}", self.name);
    }

    /// Panics at a row that is wrong or doubled, and gives how many items were skipped at the least.
    fn compare(&self, items: &[Item], rows: &[&Row], excuses: Excuses) -> usize {
        match self.shape {
            Shape::Filter => {
                let mut rest = items.iter();
                for row in rows {
                    let is_its = |item: &Item| item.time == row.int("event_time") && is_near(item.value, row.num("v"));
                    assert!(rest.any(is_its), "{} has a row that is false, doubled or out of turn: {row:?}", self.name);
                }
                items.len() - rows.len()
            }
            Shape::Time { size, step } => self.compare_times(items, &self.finals(rows), size * MS, step * MS, excuses),
            Shape::Session(gap) => {
                let finals: Vec<_> = self.finals(rows).into_values().collect();
                for pair in finals.windows(2) {
                    let are_apart = pair[1].int("window_start") - pair[0].int("window_end") > gap * MS;
                    assert!(are_apart, "{} has one session as two: {pair:#?}", self.name);
                }
                self.compare_runs(items, &finals, excuses, |run, next, row| {
                    let [start, end] = ["window_start", "window_end"].map(|name| row.int(name));
                    (run[0].time, run[run.len() - 1].time) == (start, end)
                        && run.windows(2).all(|pair| pair[1].time - pair[0].time <= gap * MS)
                        && next.is_none_or(|next| next.time - end > gap * MS)
                })
            }
            Shape::Count(size) => self.compare_runs(items, rows, excuses, |run, _, row| {
                run.len() == size || (run.len() < size && !row.is("complete"))
            }),
            Shape::State => self.compare_runs(items, rows, excuses, |run, next, row| {
                let is_alike = |item: &Item| item.is_positive == run[0].is_positive;
                run.iter().all(is_alike) && !(row.is("complete") && next.is_some_and(is_alike))
            }),
        }
    }

    /// By start, the last revision of each window that stands.
    fn finals<'a>(&self, rows: &[&'a Row]) -> BTreeMap<i64, &'a Row> {
        let mut last = BTreeMap::new();
        for &row in rows {
            let before = last.insert(row.int("window_start"), row);
            let is_later = before.is_none_or(|before| before.int("revision") < row.int("revision"));
            assert!(is_later, "{} has a revision twice:\n{before:?}\n{row:?}", self.name);
        }
        last.retain(|_, row| !row.is("retracted"));
        last
    }

    fn compare_times(
        &self,
        items: &[Item],
        finals: &BTreeMap<i64, &Row>,
        size: i64,
        step: i64,
        excuses: Excuses,
    ) -> usize {
        let (mut windows, mut skipped) = (BTreeMap::<_, Vec<_>>::new(), 0);
        for &item in items {
            (0..size / step).for_each(|back| windows.entry((item.time / step - back) * step).or_default().push(item));
        }
        for (start, row) in finals {
            let (within, count) = (windows.remove(start).unwrap_or_default(), row.int("n") as usize);
            let is_short = count < within.len() && (excuses.late_rows > 0 || !row.is("complete"));
            assert!(is_short || is_summary_of(row, &within), "{}: {row:?} is not of {within:?}", self.name);
            skipped += within.len() - count;
        }
        (skipped + windows.values().map(Vec::len).sum::<usize>()).div_ceil((size / step) as usize)
    }

    /// For windows that each have the items that follow those of the one before. Once some have been reported lost, only
    /// their number can be told.
    fn compare_runs(
        &self,
        items: &[Item],
        rows: &[&Row],
        excuses: Excuses,
        is_window: impl Fn(&[Item], Option<&Item>, &Row) -> bool,
    ) -> usize {
        let mut rest = items;
        for row in rows {
            let Some((run, later)) = rest.split_at_checked(row.int("n") as usize) else {
                panic!("{} has more rows than its input, from {row:?}", self.name)
            };
            let is_right = is_summary_of(row, run) && is_window(run, later.first(), row);
            assert!(is_right || excuses.has_gap || excuses.late_rows > 0, "{}: {row:?} is not of {run:?}", self.name);
            rest = later;
        }
        rest.len()
    }
}

/// A stream without a window hands the flag on, but not its column.
fn is_backfilled(row: &Row) -> bool {
    Header::of(row.words()).has(flags::BACKFILLED)
}

fn is_summary_of(row: &Row, items: &[Item]) -> bool {
    let sum = items.iter().map(|item| item.value).filter(|value| !value.is_nan()).reduce(|a, b| a + b);
    row.int("n") as usize == items.len() && is_near(sum.unwrap_or(f64::NAN), row.num("v"))
}

fn is_near(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-12 * a.abs() || (a.is_nan() && b.is_nan())
}
