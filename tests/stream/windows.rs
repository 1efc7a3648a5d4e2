//! When each kind of window closes, and what late and lost rows do to it.

use crate::support::binance::{BUY, SELL, Script, USDM, time};
use crate::support::rows::Row;
use crate::support::{assert_contains, assert_near};
use crate::{stream, sums, told, trade, warmed_up};

const SECONDS: &str = "TIME_WINDOW(event_time, '1s')";
const SESSIONS: &str = "SESSION_WINDOW(event_time, '1s')";

#[test]
fn the_aggregates_of_a_window() {
    let sql = "SELECT count(*), count(ret), sum(size), avg(price), min(price), max(price), first(price), last(price), \
        stddev(price), skew(price), wavg(price, size), count(*) FILTER (WHERE trade_direction = 1) AS buys, first(ret), \
        sum(size) FILTER (WHERE price > 50) AS none, max(event_time), max(price) - min(price) AS range \
        FROM cdm_trade_enriched GROUP BY symbol, TIME_WINDOW(event_time, '1s')";
    let mut script = Script::new(USDM, &stream("s", sql, ""));
    script.at(500).trade("1:1", BUY).trade_from(400, "3:1", SELL).trade("10:2", BUY).trade_from(450, "2:4", BUY);
    let row = &script.end()["s"][0];
    assert_eq!(["count", "count_ret", "buys"].map(|name| row.int(name)), [4, 3, 3]);
    let plain = ["sum_size", "avg_price", "min_price", "max_price", "first_price", "last_price", "wavg_price", "range"];
    assert_eq!(row.nums(plain), [8., 4., 1., 10., 3., 10., 4., 9.]);
    assert_near(row.num("stddev_price"), (50_f64 / 3.).sqrt());
    assert_near(row.num("skew_price"), 45. / 12.5_f64.powf(1.5));
    assert_eq!((row.num("first_ret"), row.int("max_event_time")), (2.0, time(500)));
    assert!(row.num("none").is_nan());
}

/// Only where nothing is computed do rows go straight to their pane.
#[test]
fn plain_columns_give_the_bits_that_expressions_do() {
    let values = "sum(size#) AS a, avg(ret#) AS b, sum(price#) AS c, sum(notional#) AS d, max(price#) AS e, min(ret#) AS f, \
        first(size#) AS g, last(ret#) AS h, stddev(price#) AS i, wavg(price#, size#) AS j, count(*) AS k, \
        count(*) FILTER (WHERE trade_direction# = 1) AS l, count(*) FILTER (WHERE ret# < 0) AS m";
    for (condition, window) in [("", SECONDS), ("WHERE size# > 2", "TIME_WINDOW(event_time, '3s', '2s')")] {
        let sql = format!("SELECT {values} FROM cdm_trade_enriched {condition} GROUP BY symbol, {window}");
        let streams = [("first", ""), ("computed", " * 1"), ("third", "")];
        let config = streams.map(|(name, more)| stream(name, &sql.replace('#', more), "")).concat();
        let (mut script, mut random) = (Script::new(USDM, &config), fastrand::Rng::with_seed(1));
        for now in (0..20_000).step_by(13) {
            script.next_trade_id += u64::from(random.u8(..) == 0);
            let (early_by, fill) =
                ([0, 0, 0, 20, 900][random.usize(..5)], format!("9.{}:{}.1", random.u8(..), random.u8(..9)));
            script.at(now).trade_from(now - early_by, &fill, random.bool());
        }
        let script = script.end();
        let [first, computed, third] = streams.map(|(name, _)| {
            let cells = |row: &Row| {
                let counts = ["window_start", "recv_time", "revision", "k", "l", "m"].map(|name| row.int(name));
                (
                    counts,
                    row.is("complete"),
                    row.nums(["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]).map(f64::to_bits),
                )
            };
            script[name].iter().map(cells).collect::<Vec<_>>()
        });
        assert!(computed.len() > 20 && first == computed && third == computed, "{sql}");
    }
}

#[test]
fn a_time_window_waits_out_its_grace_and_closes_in_silence() {
    let mut script = warmed_up(&sums(SECONDS, ""));
    trade(&mut script, &[(100, 100, 1), (1100, 1100, 2), (1200, 900, 4)]);
    assert_eq!(told(&script.tick(1249)["s"]), "");
    assert_eq!(told(&script.tick(1250)["s"]), "0..1000=5");
    assert_eq!(script.core.next_deadline(), time(2250));
    assert_eq!(told(&script.tick(9000)["s"]), "0..1000=5 1000..2000=2");
}

#[test]
fn it_also_waits_for_as_long_as_the_venue_batches_trades() {
    let mut script = Script::unconnected(USDM, &(sums(SECONDS, "") + "[[bar]]\ntype = 'time'\ninterval = '1s'"));
    script.open("aggTrade").at(500).aggregate("100:1", BUY);
    (1200..1600).step_by(10).for_each(|now| _ = script.tick(now));
    assert_eq!(script["s"][0].int("recv_time"), script["cdm_time_bars"][0].int("recv_time"));
    assert!(script["s"][0].int("recv_time") > time(1250));
}

#[test]
fn the_first_and_the_flushed_window_are_incomplete() {
    let mut script = Script::new(USDM, &sums(SECONDS, ""));
    trade(&mut script, &[(100, 100, 1), (1100, 1100, 2), (2500, 2500, 4)]);
    assert_eq!(told(&script.end()["s"]), "0..1000=1? 1000..2000=2 2000..3000=4?");
}

#[test]
fn a_late_row_revises_each_closed_window_that_has_it_until_lateness() {
    let mut script = warmed_up(&sums("TIME_WINDOW(event_time, '2s', '1s')", "lateness = '3s'"));
    trade(&mut script, &[(1500, 1500, 1), (2300, 2300, 2), (2400, 1900, 4)]);
    script.tick(4300);
    trade(&mut script, &[(4400, 1100, 8), (5500, 1200, 16), (9000, 1300, 32)]);
    let first = "0..2000=1 0..2000=5r1 1000..3000=7 2000..4000=2";
    assert_eq!(told(&script["s"]), format!("{first} 0..2000=13r2 1000..3000=15r1 1000..3000=31r2"));
    assert_eq!(script.events("late").len(), 2);
    assert_contains(script.events("late")[1].text("detail"), &["the stream s", "6.000 s late"]);
}

#[test]
fn or_is_dropped() {
    for (window, expected) in [(SECONDS, "0..1000=1"), (SESSIONS, "500..500=1")] {
        let mut script = warmed_up(&sums(window, "late = 'drop'"));
        trade(&mut script, &[(500, 500, 1)]);
        trade(script.tick(2000), &[(2100, 600, 2)]);
        assert_eq!((told(&script.tick(9000)["s"]).as_str(), script.troubles()), (expected, vec!["late"]));
    }
}

#[test]
fn a_window_that_comes_to_fail_having_is_retracted() {
    let mut script = warmed_up(&sums(&format!("{SECONDS} HAVING v BETWEEN 2 AND 3 OR count(*) = 4"), ""));
    trade(&mut script, &[(100, 100, 1)]);
    trade(script.tick(2000), &[(2100, 200, 1), (2200, 300, 5), (2300, 400, 1)]);
    assert_eq!(told(&script["s"]), "0..1000=2 0..1000=xr1 0..1000=8r2");
}

#[test]
fn a_session_ends_after_more_than_its_gap() {
    let mut script = warmed_up(&sums(SESSIONS, ""));
    trade(&mut script, &[(0, 0, 1), (1000, 1000, 2), (2001, 2001, 4)]);
    assert_eq!(told(&script.tick(3250)["s"]), "0..1000=3");
    assert_eq!(told(&script.tick(3251)["s"]), "0..1000=3 2001..2001=4");
    assert_eq!(script.last("s").int("event_time"), time(3001));
}

#[test]
fn a_late_row_revises_moves_or_joins_sessions() {
    let mut script = warmed_up(&sums(SESSIONS, ""));
    trade(&mut script, &[(1000, 1000, 1), (1200, 1200, 1), (3000, 3000, 2)]);
    trade(script.tick(5000), &[(5100, 1100, 4), (5200, 2100, 8), (5300, 500, 16)]);
    let (first, joined) = ("1000..1200=2 3000..3000=2 1000..1200=6r1", "3000..3000=xr1 1000..1200=xr2 1000..3000=16r3");
    assert_eq!(told(&script["s"]), format!("{first} {joined} 1000..3000=xr4 500..3000=32r5"));
}

#[test]
fn lost_trades_make_their_windows_incomplete_even_once_published() {
    let mut script = warmed_up(&sums(SECONDS, ""));
    trade(&mut script, &[(100, 100, 1), (1100, 1100, 2)]);
    script.tick(3000).next_trade_id += 1;
    trade(&mut script, &[(3100, 3100, 4), (4100, 4100, 8)]);
    assert_eq!(told(&script.tick(6000)["s"]), "0..1000=1 1000..2000=2 1000..2000=2r1? 3000..4000=4? 4000..5000=8");
}

#[test]
fn a_backfilled_trade_revises_time_windows_and_no_others() {
    let counts = sums("COUNT_WINDOW(1)", "").replace("'s'", "'counts'");
    let mut script = Script::unconnected(USDM, &(sums(SECONDS, "") + &counts));
    script.open("aggTrade").at(100).aggregate("100:1", BUY).next_trade_id += 1;
    script.at(1100).aggregate("100:2", BUY).tick(3000);
    let missing = format!(r#"[{{"a":2,"p":"100","q":"4","T":{},"m":false}}]"#, time(900) / 1_000_000);
    script.response("aggTrades?symbol=BTCUSDT&fromId=2&limit=1000", &missing).tick(4000);
    assert_eq!(told(&script["s"]), "0..1000=1? 1000..2000=2? 0..1000=5r1?");
    assert_eq!(told(&script["counts"]), "100..100=1? 1100..1100=2?");
}

#[test]
fn an_invalid_quote_is_not_counted_and_makes_its_windows_incomplete() {
    let sql = format!("SELECT count(*) AS v FROM cdm_quotes GROUP BY symbol, {SECONDS}");
    let mut script = Script::new(USDM, &stream("s", &sql, ""));
    for (id, now) in [(1, -500), (2, 100), (3, 1500)] {
        script.at(now).quote(id, &format!("100:{id}"), "101:1");
    }
    script.at(1600).reconnect().at(2100).quote(4, "100:4", "101:1").at(3100).quote(5, "100:5", "101:1");
    assert_eq!(told(&script.tick(5000)["s"]), "-1000..0=1? 0..1000=1 1000..2000=1? 2000..3000=1? 3000..4000=1");
}

#[test]
fn count_windows_take_rows_in_the_order_of_their_times_and_report_those_too_late_for_it() {
    let mut script = Script::new(USDM, &sums("COUNT_WINDOW(3, 2)", ""));
    trade(&mut script, &[(10, 10, 1), (30, 30, 2), (40, 40, 4), (50, 20, 8), (60, 60, 16)]);
    assert_eq!(told(&script.tick(279)["s"]), "");
    assert_eq!(told(&script.tick(310)["s"]), "10..30=11 30..60=22");
    trade(&mut script, &[(400, 50, 32), (500, 500, 64)]);
    assert_eq!(script.troubles(), ["late"]);
    assert_eq!(told(&script.end()["s"]), "10..30=11 30..60=22 60..500=80?");
}

#[test]
fn without_grace_a_row_closes_its_window_at_once() {
    let mut script = Script::new(USDM, &sums("COUNT_WINDOW(2)", "grace = '0s'"));
    trade(&mut script, &[(20, 20, 1), (30, 10, 2)]);
    assert_eq!(told(&script["s"]), "10..20=3");
}

#[test]
fn max_delay_forces_windows_out_and_loses_no_row() {
    let cases = [
        ("COUNT_WINDOW(3)", "100..200=3? 2000..2200=28"),
        ("STATE_WINDOW(size < 16)", "100..200=3? 2000..2100=12? 2200..2200=16?"),
        ("EVENT_WINDOW(size = 2, size = 8)", "200..200=2? 2000..2100=12?"),
    ];
    for (window, expected) in cases {
        let mut script = warmed_up(&sums(window, "max_delay = '1s'"));
        trade(&mut script, &[(100, 100, 1), (200, 200, 2)]);
        assert_eq!(told(&script.tick(1349)["s"]), "");
        assert_eq!(told(&script.tick(1450)["s"]), expected.split(' ').next().unwrap());
        trade(&mut script, &[(2000, 2000, 4), (2100, 2100, 8), (2200, 2200, 16)]);
        assert_eq!(told(&script.tick(9000)["s"]), expected);
    }
}

#[test]
fn a_state_can_be_selected_and_null_is_one() {
    let state = "nullif(sign(size - 2), 0)";
    let sql = format!("SELECT {state} AS v FROM cdm_trade_enriched GROUP BY symbol, STATE_WINDOW({state})");
    let mut script = warmed_up(&stream("s", &sql, ""));
    trade(&mut script, &[(1, 1, 1), (2, 2, 1), (3, 3, 2), (4, 4, 2), (5, 5, 3)]);
    assert_eq!(told(&script.end()["s"]), "1..2=-1 3..4=NaN 5..5=1?");
}

#[test]
fn an_event_window_can_be_one_row_and_leaves_out_those_between() {
    let mut script = warmed_up(&sums("EVENT_WINDOW(size IN (2, 3), size IN (3, 4))", ""));
    trade(&mut script, &[(1, 1, 4), (2, 2, 2), (3, 3, 2), (4, 4, 4), (5, 5, 1), (6, 6, 3), (7, 7, 1)]);
    assert_eq!(told(&script.end()["s"]), "2..4=8 6..6=3");
}
