use tickwell_tables::rows::{INSTRUMENT_STATUS, QUOTES, TRADES};

use crate::support::binance::{BUY, SPOT, Script, time};
use crate::support::rows::ints;

#[test]
fn an_untimed_quote_gets_the_receive_time_and_then_the_venue_clock() {
    let mut script = Script::unconnected(SPOT, "");
    script.offset = 5000;
    script.quote(1, "100:1", "101:1").at(10).trade("100:1", BUY).offset = 5030;
    script.at(20).trade("100:1", BUY).quote(2, "100:2", "101:1").at(600_000).quote(3, "100:3", "101:1");
    // The least delay seen is taken for none, and holds through ten minutes of silence.
    assert_eq!(ints(&script[QUOTES], "event_time"), [5000, 50, 600_030].map(time));
    assert_eq!(ints(&script[QUOTES], "time_estimated"), [1; 3]);
    assert_eq!(ints(&script[TRADES], "time_estimated"), [0; 2]);
}

#[test]
fn the_venue_clock_forgets_an_offset_after_ten_seconds_and_never_runs_backwards() {
    let mut script = Script::new(SPOT, "");
    script.trade("100:1", BUY).offset = 1000;
    for step in 1..=120 {
        script.at(step * 100).trade("100:1", BUY).quote(step as u64, &format!("100:{step}"), "101:1");
    }
    let times = ints(&script[QUOTES], "event_time");
    assert!(times.is_sorted());
    assert_eq!([times[49], times[119]], [time(6000), time(12_000)]);
}

#[test]
fn a_lasting_backlog_stays_visible_until_it_clears() {
    let mut script = Script::with_book(SPOT, "");
    script.trade("100:1", BUY).offset = 2000;
    script.trade("100:1", BUY).offset = 2001;
    for second in 1..=600 {
        script.at(second * 1000).trade("100:1", BUY);
    }
    let lagging = ints(&script[TRADES], "lagging");
    assert_eq!((&lagging[..2], &lagging[2..]), (&[0, 0][..], &[1; 600][..]));
    assert!(script.last(INSTRUMENT_STATUS).is("lagging"));
    assert_eq!(script.troubles(), ["stale"]);
    script.at(603_000).offset = 0;
    script.trade("100:1", BUY);
    assert!(!script.last(TRADES).is("lagging") && !script.last(INSTRUMENT_STATUS).is("lagging"));
}

#[test]
fn max_lag_is_a_setting_of_the_feed() {
    let mut script = Script::new(SPOT, "[[feed]]\nvenue = 'binance-spot'\nsymbols = ['BTCUSDT']\nmax_lag = '100ms'");
    script.trade("100:1", BUY).offset = 101;
    assert!(script.trade("100:1", BUY).last(TRADES).is("lagging"));
}

#[test]
fn one_send_time_in_the_far_future_is_refused_and_moves_no_clock() {
    let mut script = Script::new(SPOT, "");
    script.trade("100:1", BUY).at(86_400_000).offset = -86_400_000;
    script.trade("100:1", BUY).at(10).offset = 0;
    script.quote(1, "100:1", "101:1").trade("100:1", BUY);
    assert_eq!(script.last(QUOTES).int("event_time"), time(10));
    assert_eq!(script.troubles(), ["refused", "trade_gap"]);
}

#[test]
fn one_send_time_minutes_ahead_does_not_make_the_whole_feed_lag() {
    let mut script = Script::with_book(SPOT, "[[bar]]\ntype = 'time'\ninterval = '1s'");
    script.trade("100:1", BUY).at(600_000).offset = -600_000;
    script.delta(101, "100:2", "").at(10).offset = 0;
    script.trade("100:1", BUY).tick(1250);
    assert_eq!(ints(&script["cdm_time_bars"], "trade_count"), [2]);
    assert!(script.troubles().is_empty(), "{:?}", script.troubles());
}

#[test]
fn a_leap_that_the_next_message_confirms_is_followed() {
    let mut script = Script::new(SPOT, "");
    script.offset = 30_000;
    script.trade("100:1", BUY).at(31_000).offset = 0;
    script.trade("100:1", BUY).trade("100:1", BUY).quote(1, "100:1", "101:1");
    assert_eq!((script[TRADES].len(), script.last(QUOTES).int("event_time")), (3, time(31_000)));
}
