use tickwell_tables::rows::{BOOK_CHANGES, BOOKS, INSTRUMENT_STATUS, QUOTES};

use crate::support::binance::{SPOT, Script, USDM, ladder};
use crate::support::rows::ints;

#[test]
fn a_level_from_before_a_reconnect_is_gone_after_it() {
    for venue in [SPOT, USDM] {
        let mut script = Script::new(venue, "");
        script.snapshot(100, "105:1 100:1", "106:1").reconnect().snapshot(200, "100:2", "101:1");
        assert_eq!(ints(&script[BOOKS], "valid"), [1, 0, 1]);
        assert_eq!(script.last(BOOKS).levels("bid"), [(100.0, 2.0)]);
        assert_eq!(script.requests(), 2);
    }
}

#[test]
fn the_first_delta_must_join_the_snapshot_by_its_venues_rule() {
    let cases = [
        (SPOT, [0, 98, 103], true),
        (SPOT, [0, 101, 103], true),
        (SPOT, [0, 102, 103], false),
        (USDM, [90, 98, 103], true),
        (USDM, [90, 98, 100], true),
        (USDM, [100, 130, 140], true),
        (USDM, [99, 101, 103], false),
        (USDM, [110, 130, 140], false),
    ];
    for (venue, ids, joins) in cases {
        let mut live = Script::with_book(venue, "");
        live.delta_of(ids, "100:7", "");
        let mut queued = Script::new(venue, "");
        queued.delta_of(ids, "100:7", "").snapshot(100, "100:1 99:2", "101:3");
        for script in [live, queued] {
            let bids = script[BOOKS].last().map(|row| row.levels("bid")).unwrap_or_default();
            assert_eq!(bids, if joins { vec![(100.0, 7.0), (99.0, 2.0)] } else { vec![] }, "{venue} {ids:?}");
            assert_eq!(script.requests(), if joins { 1 } else { 2 }, "{venue} {ids:?}");
        }
    }
}

#[test]
fn futures_ids_may_jump_but_each_delta_must_name_the_one_before() {
    let mut script = Script::with_book(USDM, "");
    script.delta_of([100, 110, 120], "100:5", "").delta_of([120, 500, 600], "100:6", "");
    script.delta_of([599, 601, 610], "100:7", "");
    assert_eq!(ints(&script[BOOKS], "valid"), [1, 1, 1, 0]);
    assert_eq!(script.troubles(), ["gap"]);
}

#[test]
fn old_and_repeated_deltas_change_nothing() {
    for venue in [SPOT, USDM] {
        let mut script = Script::with_book(venue, "");
        script.delta(99, "100:9", "").delta(101, "100:5", "").delta(102, "100:6", "");
        script.delta(102, "100:6", "").delta(101, "100:5", "");
        assert_eq!(ints(&script[BOOKS], "update_id"), [100, 101, 102]);
        assert!(script.troubles().is_empty());
    }
}

#[test]
fn a_gap_gives_one_invalid_row_and_the_next_comes_from_a_snapshot() {
    for venue in [SPOT, USDM] {
        let mut script = Script::with_book(venue, "");
        script.delta(102, "100:5", "").delta(103, "100:6", "").delta(104, "98:1", "");
        assert_eq!(ints(&script[BOOKS], "valid"), [1, 0]);
        assert!(
            script.last(BOOKS).nums(["bid_price", "best_ask_price", "mid_price", "vwap"]).iter().all(|it| it.is_nan())
        );
        assert_eq!(script.requests(), 2);
        script.snapshot(103, "100:6", "101:3");
        assert_eq!(script.last(BOOKS).levels("bid"), [(100.0, 6.0), (98.0, 1.0)]);
        assert_eq!(ints(&script[BOOKS], "valid"), [1, 0, 1]);
    }
}

#[test]
fn a_bid_above_an_undeleted_ask_is_invalid_in_every_table_until_resynchronised() {
    let mut script = Script::with_book(SPOT, "[book]\nincremental = true");
    let validity =
        |script: &Script| [BOOKS, QUOTES, BOOK_CHANGES, INSTRUMENT_STATUS].map(|it| script.last(it).is("valid"));
    script.delta(101, "101.5:1", "");
    assert_eq!((validity(&script), script.troubles(), script.requests()), ([false; 4], vec!["crossed"], 2));
    script.snapshot(101, "101.5:1", "102:4");
    assert_eq!(validity(&script), [true; 4]);
}

#[test]
fn a_book_that_is_crossed_only_inside_a_message_stays_valid() {
    let mut script = Script::with_book(SPOT, "");
    script.delta(101, "101:1 55:0", "101:0.000");
    assert_eq!(ints(&script[BOOKS], "valid"), [1, 1]);
    assert_eq!(script.last(BOOKS).nums(["best_bid_price", "best_ask_price"]), [101.0, 102.0]);
}

#[test]
fn an_acknowledgement_between_snapshot_and_delta_is_harmless() {
    let mut script = Script::with_book(SPOT, "");
    script.recv(r#"{"result":null,"id":1}"#).delta(101, "100:5", "");
    let rows = script.end();
    assert_eq!(ints(&rows[BOOKS], "valid"), [1, 1]);
    assert!(rows.troubles().is_empty() && rows.events("skipped").is_empty());
}

#[test]
fn a_late_or_repeated_snapshot_does_not_take_the_book_back() {
    for venue in [SPOT, USDM] {
        let mut script = Script::with_book(venue, "");
        script.snapshot(100, "100:1 99:2", "101:3 102:4").delta(101, "100:5", "");
        script.snapshot(100, "100:1 99:2", "101:3 102:4").delta(102, "99:6", "");
        assert_eq!(ints(&script[BOOKS], "update_id"), [100, 101, 102]);
        assert_eq!(script.last(BOOKS).levels("bid"), [(100.0, 5.0), (99.0, 6.0)]);
    }
}

#[test]
fn a_snapshot_that_arrives_after_its_connection_died_is_not_loaded() {
    let mut script = Script::new(SPOT, "");
    script.close().snapshot(100, "100:1", "101:1");
    assert!(script[BOOKS].is_empty());
}

#[test]
fn snapshots_that_are_always_too_old_cost_bounded_memory() {
    let mut script = Script::new(SPOT, "[[feed]]\nvenue = 'binance-spot'\nsymbols = ['BTCUSDT']\nstale_after = '1h'");
    let sizes = [1, 2].map(|round| {
        for id in round * 2000..(round + 1) * 2000 {
            script.at(id as i64 * 100).delta(id, "100:1 99:1", "101:1");
        }
        script.snapshot(5, "100:1", "101:1").core.save().unwrap().len()
    });
    assert!(sizes[1] <= sizes[0] + sizes[0] / 20, "{sizes:?}");
    assert!(script[BOOKS].is_empty());
    assert_eq!((script.troubles(), script.requests()), (vec!["stale", "stale"], 3));
}

/// Two levels are published, of a snapshot that was cut off at ten: bids from 100 down to 91.
fn cut_off_book() -> Script {
    let mut script = Script::new(USDM, "[book]\nlevels = 2");
    script.depth_limit = 10;
    script.snapshot(100, &ladder((91..=100).rev()), &ladder(101..=110));
    script
}

#[test]
fn a_snapshot_is_renewed_before_the_market_reaches_its_edge_and_without_interruption() {
    let (mut script, mut best) = (cut_off_book(), 100);
    while script.requests() == 1 {
        script.delta(201 - u64::from(best), &format!("{best}:0"), "");
        best -= 1;
    }
    assert!(best > 92, "asked only at {best}");
    let id = 200 - u64::from(best);
    script.delta(id + 1, &format!("{best}:5"), "").snapshot(id, &ladder((best - 9..=best).rev()), &ladder(101..=110));
    assert_eq!(script.last(BOOKS).levels("bid")[0], (best.into(), 5.0));
    script.delta(id + 2, &ladder(91..=best).replace(":1", ":0"), "");
    assert_eq!(script.last(BOOKS).levels("bid"), [(90.0, 1.0), (89.0, 1.0)]);
    assert!(script[BOOKS].iter().all(|row| row.is("valid") && row.is("complete")));
}

#[test]
fn rows_that_reach_past_the_edge_of_the_snapshot_are_incomplete() {
    let mut script = cut_off_book();
    script.delta(101, &(ladder(93..=100).replace(":1", ":0") + "50:1"), "");
    script.delta(102, "92:0", "").delta(103, "91:0", "");
    assert_eq!(ints(&script[BOOKS], "complete"), [1, 1, 0, 0]);
    assert_eq!(ints(&script[QUOTES], "complete"), [1, 1, 1, 0]);
    script.snapshot(103, "80:1 50:1", "101:1");
    assert!(script.last(BOOKS).is("complete") && script.last(QUOTES).is("complete"));
}

#[test]
fn a_tick_cut_in_mid_stream_keeps_the_orders_on_the_old_grid() {
    let mut script = Script::with_book(SPOT, "");
    script.delta(101, "100.005:0.00000001 99.000:0", "100.00500001:2");
    let expected = [vec![(100.005, 1e-8), (100.0, 1.0)], vec![(100.00500001, 2.0), (101.0, 3.0), (102.0, 4.0)]];
    assert_eq!(script.last(BOOKS).sides(), expected);
    assert_eq!(script.last(BOOKS).num("spread"), 1e-8);
    assert_eq!(script.last("instruments").int("price_decimals"), 8);
}

#[test]
fn fifty_thousand_distant_levels_leave_the_top_alone() {
    let mut script = Script::with_book(SPOT, "[book]\nlevels = 2");
    script.delta(101, "", &ladder(1000..51_000)).delta(102, "", "101:0");
    assert_eq!(ints(&script[BOOKS], "update_id"), [100, 102]);
    assert_eq!(script.last(BOOKS).levels("ask"), [(102.0, 4.0), (1000.0, 1.0)]);
}
