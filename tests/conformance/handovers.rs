//! Two connections that carry one book, without sockets. Where times stand in for ids, the venue's clock may step too.

use tickwell::capture::Kind;
use tickwell_tables::rows::{BOOKS, QUOTES};

use crate::support::binance::{SPOT, Script};
use crate::written::{coinbase, coinbase_book, connected, kraken_book, kraken_ticker, okx_book};

/// A market whose best bid has the size 1, then 2, and so on, which shows the order of its states.
struct Market {
    script: Script,
    symbol: &'static str,
    /// The local clock, in ms.
    now: i64,
    /// Coinbase's next, by connection.
    numbers: [u64; 4],
}

impl Market {
    /// Connection 1 has shown state 1, of the venue's time 1000.
    fn open(venue: &'static str) -> Self {
        let (script, symbol) = (connected(venue, ""), if venue == "kraken" { "A/B" } else { "A-B" });
        let mut market = Self { script, symbol, now: 1000, numbers: [0; 4] };
        market.subscribe(1).snapshot(1, 1000, 1);
        market
    }

    fn next(&mut self, connection: u32, time: i64) -> &mut Script {
        self.now += 1;
        (self.script.connection, self.script.offset) = (connection, self.now - time);
        self.script.at(time)
    }

    fn wait(&mut self, ms: i64) -> &mut Self {
        self.now += ms;
        self
    }

    fn subscribe(&mut self, connection: u32) -> &mut Self {
        let streams = format!("depth:{}", self.symbol);
        self.next(connection, 0).input(Kind::Subscribed, &streams);
        self
    }

    fn close(&mut self, connection: u32) -> &mut Self {
        self.next(connection, 0).close();
        self
    }

    fn book(&mut self, connection: u32, time: i64, kind: &str, state: u32) -> &mut Self {
        let (number, symbol) = (self.number(connection), self.symbol);
        let script = self.next(connection, time);
        match script.venue {
            "kraken" => {
                kraken_book(script, symbol, kind, [&[&format!("4:{state}")], &["5:1"]], &format!("51 4{state}"))
            }
            _ => coinbase_book(script, number, symbol, kind, &[("bid", 4, state), ("offer", 5, 1)]),
        }
        self
    }

    fn number(&mut self, connection: u32) -> u64 {
        self.numbers[connection as usize] += 1;
        self.numbers[connection as usize]
    }

    fn snapshot(&mut self, connection: u32, time: i64, state: u32) -> &mut Self {
        self.book(connection, time, "snapshot", state)
    }

    fn delta(&mut self, connection: u32, time: i64, state: u32) -> &mut Self {
        self.book(connection, time, "update", state)
    }

    fn ticker(&mut self, connection: u32, time: i64, state: u32) -> &mut Self {
        kraken_ticker(self.next(connection, time), state);
        self
    }

    /// A crossed book.
    fn break_book(&mut self, connection: u32, time: i64) -> &mut Self {
        let number = self.number(connection);
        let script = self.next(connection, time);
        match script.venue {
            "kraken" => kraken_book(script, "A/B", "update", [&["6:1"], &[]], ""),
            _ => coinbase_book(script, number, "A-B", "update", &[("bid", 6, 1)]),
        }
        self
    }

    /// The states that a table has shown, without repeats. An invalid row is 0.
    fn shown(&self, table: &str) -> Vec<u32> {
        let column = if table == BOOKS { "bid_size" } else { "best_bid_size" };
        let mut states: Vec<_> = self.script[table].iter().map(|row| row.num(column) as u32).collect();
        states.dedup();
        states
    }

    #[track_caller]
    fn assert_shown(&self, states: &[u32]) {
        assert_eq!([BOOKS, QUOTES].map(|table| self.shown(table)), [states; 2], "{}", self.script.venue);
    }
}

fn both() -> [Market; 2] {
    ["coinbase", "kraken"].map(Market::open)
}

#[test]
fn a_slower_replacement_has_to_catch_up_also_with_a_book_that_has_broken_since() {
    for mut market in both() {
        market.subscribe(2).delta(1, 1100, 2).delta(1, 1200, 3).break_book(1, 1300);
        market.snapshot(2, 1000, 1).delta(2, 1100, 2).delta(2, 1200, 3).assert_shown(&[1, 2, 3, 0]);
        market.delta(2, 1300, 4).assert_shown(&[1, 2, 3, 0, 4]);
    }
}

#[test]
fn a_snapshot_from_before_the_clock_was_set_back_is_not_taken_for_a_later_one() {
    for mut market in both() {
        market.subscribe(2).delta(1, 1100, 2).delta(1, 500, 3).delta(1, 600, 4);
        market.snapshot(2, 1000, 1).delta(2, 1100, 2).delta(2, 500, 3).delta(2, 600, 4).delta(2, 700, 5);
        market.assert_shown(&[1, 2, 3, 4, 5]);
    }
}

#[test]
fn a_connection_that_is_being_replaced_does_not_load_the_book_again() {
    for mut market in both() {
        market.break_book(1, 1100).subscribe(1).subscribe(2).snapshot(2, 1200, 4).delta(2, 500, 5).close(2);
        // Its answer has been held up, and is dated later than all that was shown.
        market.snapshot(1, 2000, 2).delta(1, 2100, 3).assert_shown(&[1, 0, 4, 5, 0]);
        // With no replacement in sight it serves again, once nothing that old can be on its way.
        market.wait(60_000).subscribe(1).snapshot(1, 62_100, 6).assert_shown(&[1, 0, 4, 5, 0, 6]);
    }
}

#[test]
fn a_connection_that_subscribed_after_the_last_book_is_believed_whatever_the_clock_says() {
    for mut market in both() {
        market.close(1).subscribe(2).snapshot(2, 500, 2).delta(2, 600, 2).delta(2, 700, 3);
        market.assert_shown(&[1, 0, 2, 3]);
    }
}

#[test]
fn the_last_book_does_not_stay_valid_for_a_replacement_that_does_not_catch_up() {
    for mut market in both() {
        market.subscribe(2).delta(1, 9000, 2).snapshot(2, 500, 3).delta(2, 600, 4).assert_shown(&[1, 2]);
        market.wait(5000).delta(2, 5600, 5).assert_shown(&[1, 2, 0]);
        market.wait(4000).delta(2, 9600, 6).assert_shown(&[1, 2, 0, 6]);
    }
}

#[test]
fn a_withheld_snapshot_ends_with_its_subscription() {
    let mut market = Market::open("coinbase");
    market.subscribe(2).delta(1, 1100, 2).break_book(1, 1200).subscribe(2).snapshot(2, 1000, 1);
    let number = market.number(2);
    coinbase(market.next(2, 1250), number, "subscriptions", r#"{"subscriptions":{}}"#);
    market.delta(2, 1400, 5).assert_shown(&[1, 2, 0]);
}

#[test]
fn an_instrument_that_a_reload_brings_back_doubts_every_connection_that_had_it_before() {
    let feed = |symbol| format!("[[feed]]\nvenue = 'coinbase'\nsymbols = ['{symbol}']");
    let mut market = Market { script: connected("coinbase", &feed("A-B")), ..Market::open("coinbase") };
    market.subscribe(1).subscribe(2).script.reload(&feed("C-D")).reload(&feed("A-B"));
    market.subscribe(1).snapshot(1, 2000, 3).subscribe(2).snapshot(2, 1000, 1).delta(2, 1100, 2).assert_shown(&[3]);
}

#[test]
fn krakens_stale_snapshot_needs_a_delta_also_when_the_clock_was_set_back_since() {
    let mut market = Market::open("kraken");
    market.delta(1, 1100, 2).delta(1, 500, 3).close(1).subscribe(2).snapshot(2, 1000, 1).assert_shown(&[1, 2, 3, 0]);
}

#[test]
fn krakens_snapshot_from_seconds_ago_needs_a_delta_though_it_is_dated_after_the_last_book() {
    for (time, shown) in [(1100, &[1, 0, 3][..]), (3900, &[1, 0, 2, 3])] {
        let mut market = Market::open("kraken");
        market.close(1).wait(3000).subscribe(2).snapshot(2, time, 2).delta(2, 4000, 3).assert_shown(shown);
    }
}

#[test]
fn krakens_old_snapshot_repeats_the_last_book_only_if_no_quote_has_come_since() {
    let mut quiet = Market::open("kraken");
    quiet.close(1).wait(3000).subscribe(2).snapshot(2, 1000, 1).assert_shown(&[1, 0, 1]);
    let mut quoted = Market::open("kraken");
    quoted.ticker(1, 1002, 2).close(1).wait(3000).subscribe(2).snapshot(2, 1000, 1);
    assert_eq!([quoted.shown(BOOKS), quoted.shown(QUOTES)], [&[1, 0][..], &[1, 2, 0]]);
}

#[test]
fn krakens_quotes_come_from_one_connection_at_a_time() {
    let mut market = Market::open("kraken");
    market.subscribe(2).snapshot(2, 1000, 1).ticker(2, 1100, 2).delta(2, 1100, 2).delta(2, 500, 3);
    market.ticker(1, 1100, 2).assert_shown(&[1, 2, 3]);

    // Without a book, the old connection can only show that the quote is out of date.
    let mut market = Market::open("kraken");
    market.break_book(1, 1050).ticker(1, 1100, 2).subscribe(2).ticker(1, 1200, 3).ticker(2, 1300, 4);
    assert_eq!(market.shown(QUOTES), [1, 0, 2, 0, 4]);
}

#[test]
fn a_subscription_that_stays_silent_is_noticed_though_the_last_one_to_deliver_has_closed() {
    let mut script = connected("okx", "");
    okx_book(script.input(Kind::Subscribed, "depth:BTC-USDT"), [-1, 20], 1);
    script.connection = 2;
    script.input(Kind::Subscribed, "depth:BTC-USDT").input(Kind::Subscribed, "depth:BTC-USDT");
    script.recv(r#"{"event":"unsubscribe","arg":{"channel":"books","instId":"BTC-USDT"}}"#);
    script.connection = 1;
    assert_eq!([script.close().requests(), script.tick(12_000).requests()], [0, 1]);
}

#[test]
fn handovers_do_not_hide_a_silent_book() {
    let mut script = Script::unconnected(SPOT, "");
    script.open("depth@100ms").snapshot(100, "100:1", "101:1");
    script.at(7000).connection = 2;
    script.open("depth@100ms").connection = 1;
    assert_eq!([script.close().requests(), script.tick(12_000).requests()], [1, 2]);
}
