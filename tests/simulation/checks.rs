//! What must hold of the rows, beyond what the tests over sockets ask.

use std::collections::{BTreeMap, BTreeSet};

use tickwell::sim::{Synthetic, TrueFunding, Truth};
use tickwell_tables::rows::{
    BOOKS, FUNDING, INSTRUMENT_STATUS, INSTRUMENTS, Instrument, QUOTES, TRADES, instrument_id,
};

use crate::inputs::{Inputs, Restart};
use crate::scenario::BARS;
use crate::source::{LAB, QUOTED};
use crate::support::SECOND;
use crate::support::rows::{Published, Row};
use crate::support::truth::{assert_tops_are_true, assert_trades_are_true, series, shows_last_top};

/// The instruments that have yet to show a new valid book, and a new live trade.
pub struct Flow([(usize, BTreeSet<i64>); 2]);

impl Flow {
    pub fn since(rows: &Published, market: &Synthetic) -> Self {
        let ids = || market.markets.iter().map(|(venue, symbol)| instrument_id(venue, symbol) as i64).collect();
        Self([BOOKS, TRADES].map(|table| (rows[table].len(), ids())))
    }

    pub fn has_resumed(&mut self, rows: &Published) -> bool {
        for ((seen, awaited), (table, flag, wanted)) in
            self.0.iter_mut().zip([(BOOKS, "valid", true), (TRADES, "backfilled", false)])
        {
            for row in rows[table][*seen..].iter().filter(|row| row.is(flag) == wanted) {
                awaited.remove(&row.int("instrument"));
            }
            *seen = rows[table].len();
        }
        self.0.iter().all(|(_, awaited)| awaited.is_empty())
    }
}

/// Every instrument shows the last book and quote, and is safe to act on.
pub fn has_caught_up(rows: &Published, truths: &[Truth]) -> bool {
    truths.iter().all(|truth| {
        let status = rows.of_instrument(INSTRUMENT_STATUS, &truth.venue, &truth.symbol).next_back().unwrap();
        shows_last_top(rows, truth) && status.is("valid") && status.is("trading")
    })
}

/// For when the last connection has gone.
pub fn assert_nothing_is_valid(inputs: &Inputs) {
    let polled = instrument_id(LAB, QUOTED) as i64;
    for table in [BOOKS, QUOTES, FUNDING, INSTRUMENT_STATUS] {
        let rows = inputs.sink.published.0.get(table).into_iter().flatten();
        let rows = rows.filter(|row| inputs.is_own(row) && row.int("instrument") != polled);
        let latest: BTreeMap<_, _> = rows.map(|row| (row.int("instrument"), row)).collect();
        let valid = latest.values().find(|row| row.is("valid"));
        assert!(valid.is_none(), "{table} is valid without a connection: {valid:?}");
    }
}

/// A trade that was zeroed in the stream is none, unless it was missed there and the venue's history has given it.
pub fn never_fetched(rows: &Published, zeroed: &[u64]) -> Vec<u64> {
    zeroed.iter().copied().filter(|&id| rows[TRADES].iter().all(|row| row.int("trade_id") as u64 != id)).collect()
}

/// The rows between each two of these event ids.
fn parts<'a>(rows: &'a [Row], starts: &[i64]) -> Vec<&'a [Row]> {
    let place = |&start: &i64| rows.partition_point(|row| row.int("event_id") < start);
    let mut places: Vec<_> = starts.iter().map(place).chain([0, rows.len()]).collect();
    places.sort_unstable();
    places.windows(2).map(|pair| &rows[pair[0]..pair[1]]).collect()
}

pub fn assert_rows_are_true(inputs: &Inputs, truth: &Truth) {
    let (own, id) = (inputs.sink.published.of(&truth.venue, &truth.symbol), instrument_id(&truth.venue, &truth.symbol));
    // All starts afresh after a reload has removed the instrument, and after a restart that had no state for it.
    let starts = |is_break: fn(&Restart) -> bool| -> Vec<i64> {
        let removed = own[INSTRUMENTS].iter().filter(|row| row.text("state") == Instrument::REMOVED);
        let restarts = inputs.restarts.iter().filter(|it| is_break(it) || !it.resumed.contains(&id));
        removed.map(|row| row.int("event_id") + 1).chain(restarts.map(|it| it.first_event_id)).collect()
    };
    // Books start afresh in every run.
    for table in [BOOKS, QUOTES] {
        parts(&own[table], &starts(|_| true)).into_iter().for_each(|rows| assert_tops_are_true(rows, table, truth));
    }
    let (gaps, series_starts) = (own.events("trade_gap"), starts(|_| false));
    for (trades, gaps) in parts(&own[TRADES], &series_starts).into_iter().zip(parts(&gaps, &series_starts)) {
        assert_trades_are_true(trades, gaps, truth);
    }
    // The bars of a run that was killed cannot be revised.
    assert_complete_bars_are_true(&own, &starts(|restart| restart.was_crash()), truth);
    for row in own.0.get(FUNDING).into_iter().flatten().filter(|row| row.is("valid")) {
        let values: [fn(&TrueFunding) -> f64; 3] = [|it| it.mark_price, |it| it.index_price, |it| it.funding_rate];
        for (shown, value) in row.nums(["mark_price", "index_price", "funding_rate"]).into_iter().zip(values) {
            assert!(shown.is_nan() || truth.funding.iter().any(|it| value(it) == shown), "false funding: {row:?}");
        }
    }
}

/// A bar whose last revision says that it is complete has every trade of its second. Only the next trade can show that
/// one is missing, so it is excused if the close or one of `starts` comes first.
fn assert_complete_bars_are_true(own: &Published, starts: &[i64], truth: &Truth) {
    let trades = series(truth, &own[TRADES][0]);
    let times = if own[TRADES][0].is("aggregated") { &truth.aggregate_times } else { &truth.trade_times };
    let latest: BTreeMap<_, &Row> = own[BARS].iter().map(|bar| (bar.int("open_time"), bar)).collect();
    for (start, bar) in latest.into_iter().filter(|entry| entry.1.is("complete")) {
        let inside: Vec<_> =
            trades.iter().filter(|trade| (start..start + SECOND).contains(&times[&trade.id])).collect();
        let volume: f64 = inside.iter().map(|trade| trade.size).sum();
        let is_true = bar.int("trade_count") == inside.len() as i64 && (bar.num("volume") / volume - 1.0).abs() < 1e-9;
        let is_excused = || {
            let is_next = |trade: &&Row| trade.int("event_time") >= start + SECOND && !trade.is("backfilled");
            let next = own[TRADES].iter().find(is_next).map(|trade| trade.int("event_id"));
            next.is_none_or(|next| starts.iter().any(|start| (bar.int("event_id") + 1..=next).contains(start)))
        };
        assert!(is_true || is_excused(), "{}: {bar:?} is not of {inside:?}", truth.symbol);
    }
}
