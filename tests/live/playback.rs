use std::collections::BTreeMap;
use std::path::Path;

use tickwell_tables::rows::{BOOKS, TRADES};

use crate::support::inputs::{BINANCE_CAPTURES, mixed_market, read, record, shared, text};
use crate::support::live::Live;
use crate::support::process::Scratch;
use crate::support::replay::Replay;
use crate::support::rows::{Published, Row};

/// Long enough for a whole capture, as the test reads them only at its end.
const LONG_LOGS: &str = "[tables]\ncdm_quotes.rows = 131072\ncdm_trade_enriched.rows = 65536\ncdm_lob_l2.rows = 32768";

fn trades(rows: &Published) -> Vec<([i64; 3], [f64; 2])> {
    let trade =
        |row: &Row| (["trade_id", "event_time", "trade_direction"].map(|it| row.int(it)), row.nums(["price", "size"]));
    rows[TRADES].iter().map(trade).collect()
}

/// The live book begins with whichever snapshot the race gives it, and from there must be the replayed one.
fn assert_run_equals_replay(capture: &Path, speed: u32) {
    let (scratch, replayed) = (Scratch::new(), Replay::all("", &read(capture)));
    let name = capture.file_name().unwrap().to_str().unwrap();
    std::os::unix::fs::symlink(capture, scratch.path(name)).unwrap();
    let mut sim = scratch.start(&format!("sim {name} --listen 127.0.0.1:0 --tls ca.pem --speed {speed}"));
    sim.wait_for_log("serving wss://");
    let mut live = Live::start(&scratch, &(sim.stdout() + LONG_LOGS));
    sim.wait_for_log("the capture has ended");

    for (venue, symbol) in replayed.instruments() {
        let expected = replayed.of(venue, symbol);
        live.wait_until("at the end", |rows| {
            let own = rows.of(venue, symbol);
            own[TRADES].len() >= expected[TRADES].len()
                && own[BOOKS].last().map(Row::sides) == Some(expected.last(BOOKS).sides())
        });
        let own = live.follower.published.of(venue, symbol);
        assert!(trades(&own) == trades(&expected), "the trades of {symbol} differ");
        let books: BTreeMap<_, _> = expected[BOOKS].iter().map(|row| (row.int("update_id"), row)).collect();
        // Replay applies the deltas from before its snapshot's answer at once, so it has no rows for those.
        let first = expected[BOOKS][0].int("update_id");
        for row in own[BOOKS].iter().filter(|row| row.int("update_id") >= first) {
            assert_eq!(row.sides(), books.range(..=row.int("update_id")).next_back().unwrap().1.sides(), "{row:?}");
        }
    }
    sim.terminate();
}

#[test]
fn a_synthetic_capture_served_over_tls_gives_the_trades_and_books_of_its_replay() {
    let scratch = Scratch::new();
    assert_run_equals_replay(&scratch.write("market.cap", text(&record(&mixed_market(10)).0)), 10);
}

#[test]
fn real_captures_served_over_tls_give_the_trades_and_books_of_their_replay() {
    for (name, speed) in BINANCE_CAPTURES.into_iter().zip([30, 300, 150]) {
        shared(name).iter().for_each(|path| assert_run_equals_replay(path, speed));
    }
}
