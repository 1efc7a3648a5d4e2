//! The soak's streams, and what they should give, worked out from the trades as those go by.

use std::collections::BTreeMap;

use tickwell_tables::rows::TRADES;

use crate::support::SECOND;
use crate::support::rows::Published;

pub const CONFIG: &str = r#"
[[stream]]
name = "buys"
sql = "SELECT trade_id FROM cdm_trade_enriched WHERE trade_direction = 1"

[[stream]]
name = "seconds"
sql = "SELECT count(*) AS n, sum(size) AS v FROM cdm_trade_enriched GROUP BY symbol, TIME_WINDOW(event_time, '1s')"

[[stream]]
name = "hundreds"
sql = "SELECT count(*) AS n, sum(size) AS v FROM cdm_trade_enriched GROUP BY symbol, COUNT_WINDOW(100)"
grace = "0s"
"#;

/// A count of trades, and the sum of their sizes.
type Window = (i64, f64);

#[derive(Default)]
struct Results {
    buys: Vec<i64>,
    /// By start.
    seconds: BTreeMap<i64, Window>,
    hundreds: Vec<Window>,
}

#[derive(Default)]
pub struct Streams {
    /// By instrument.
    expected: BTreeMap<i64, Results>,
    found: BTreeMap<i64, Results>,
    /// By instrument and start, the last of `seconds`.
    revisions: BTreeMap<(i64, i64), i64>,
    reported_late: i64,
}

impl Streams {
    pub fn take(&mut self, rows: &Published) {
        for trade in &rows[TRADES] {
            let Results { buys, seconds, hundreds } = self.expected.entry(trade.int("instrument")).or_default();
            let add = |window: &mut Window| *window = (window.0 + 1, window.1 + trade.num("size"));
            buys.extend((trade.num("trade_direction") == 1.0).then(|| trade.int("trade_id")));
            add(seconds.entry(trade.int("event_time") / SECOND * SECOND).or_default());
            if !trade.is("backfilled") {
                hundreds.extend(hundreds.last().is_none_or(|last| last.0 == 100).then_some((0, 0.0)));
                add(hundreds.last_mut().unwrap());
            }
        }
        for row in &rows["buys"] {
            self.found.entry(row.int("instrument")).or_default().buys.push(row.int("trade_id"));
        }
        for row in &rows["seconds"] {
            let (id, start, revision) = (row.int("instrument"), row.int("window_start"), row.int("revision"));
            assert!(self.revisions.insert((id, start), revision) < Some(revision), "a revision came twice: {row:?}");
            self.found.entry(id).or_default().seconds.insert(start, (row.int("n"), row.num("v")));
        }
        for row in &rows["hundreds"] {
            self.found.entry(row.int("instrument")).or_default().hundreds.push((row.int("n"), row.num("v")));
        }
        let late = rows.events("late").into_iter().filter(|it| it.text("detail").starts_with("the stream seconds "));
        self.reported_late += late.count() as i64;
    }

    /// For after the stop, which flushes them.
    pub fn assert_whole(&self) {
        let is_same = |a: &Window, b: &Window| a.0 == b.0 && (a.1 - b.1).abs() <= 1e-9 * a.1;
        let (mut left_out, mut windows) = (0, 0);
        for (id, expected) in &self.expected {
            let found = &self.found[id];
            assert!(found.buys == expected.buys, "`buys` has other trades than its input");
            assert_eq!(found.hundreds.len(), expected.hundreds.len());
            for (found, expected) in found.hundreds.iter().zip(&expected.hundreds) {
                assert!(is_same(found, expected), "`hundreds` has {found:?} for {expected:?}");
            }
            assert!(found.seconds.keys().all(|start| expected.seconds.contains_key(start)));
            for (start, expected) in &expected.seconds {
                let found = found.seconds.get(start).copied().unwrap_or_default();
                assert!(is_same(&found, expected) || found.0 < expected.0, "`seconds` has {found:?} for {expected:?}");
                left_out += expected.0 - found.0;
            }
            windows += found.seconds.len() + found.hundreds.len();
        }
        println!("{windows} windows of streams, which left out {left_out} trades as late");
        assert_eq!(left_out, self.reported_late);
    }
}
