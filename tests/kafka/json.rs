//! Trades and quotes in JSON, from messages in hand to rows.

use tickwell::kafka::{Inflow, Polled};
use tickwell::market::{Mark, Watermark};
use tickwell::poll::Watermarks;
use tickwell_tables::rows::{QUOTES, TRADES, instrument_id};

use crate::inlet::{Inlet, NOW};
use crate::support::inputs::Input;
use crate::support::replay::Replay;
use crate::support::rows::{Published, nums};
use crate::support::{SECOND, assert_contains, config};

const START: i64 = 1_700_000_000;
pub const TRADE_KEYS: &str = "into = 'trades'\ncolumns = { id = 'id', price = 'p', size = 'q' }\n";
pub const QUOTE_KEYS: &str = "into = 'quotes'\ncolumns = { bid = 'q', ask = 'p' }\n";

pub fn poll(keys: &str) -> String {
    format!(
        "[[poll]]\nname = 'desk'\nvenue = 'otc'\nsymbols = ['A', 'B']\ntopic = 'in'\nsymbol = 's'\ntime = 't'\n{keys}"
    )
}

/// Of the symbol A, with the size 1.
pub fn message(id: impl ToString, second: i64, price: f64) -> String {
    format!(r#"{{"s":"A","id":{},"t":{},"p":{price},"q":1}}"#, id.to_string(), START + second)
}

struct Desk {
    inlet: Inlet<Polled>,
    replay: Replay,
}

impl Desk {
    fn new(keys: &str, watermarks: &Watermarks) -> Self {
        let bars = "[[bar]]\ntype = 'time'\ninterval = '10s'\nname = 'bars'\n";
        let text = poll(keys) + bars + "[kafka]\nbrokers = ['a:1']\ngroup = 'g'\n";
        Self { inlet: Inlet::new(Polled::new(config(&text).polls.remove(0), watermarks)), replay: Replay::new(&text) }
    }

    fn take(&mut self, messages: &[String]) -> &mut Self {
        self.inlet.take(messages).into_iter().for_each(|it| self.replay.feed(&Input { recv_time: NOW, ..it }));
        self
    }

    /// With the repeats and the missed messages.
    fn end(self) -> (Published, [u64; 2]) {
        (self.replay.end(), [self.inlet.stats().repeats, self.inlet.stats().missed])
    }
}

fn run(keys: &str, messages: &[String]) -> (Published, [u64; 2]) {
    let mut desk = Desk::new(keys, &Watermarks::new());
    desk.take(messages);
    desk.end()
}

/// The last revision of each bar.
fn complete(rows: &Published) -> Vec<bool> {
    let bars = rows["bars"].iter().map(|bar| (bar.int("open_time"), bar.is("complete")));
    bars.collect::<std::collections::BTreeMap<_, _>>().into_values().collect()
}

#[test]
fn a_trade_with_an_id_is_taken_once_and_two_without_stay_two() {
    let [one, two, nameless] = [message(1, 0, 5.0), message("\"x-2\"", 1, 6.0), message("null", 2, 7.0)];
    let other = one.replace("\"A\"", "\"Z\"");
    let list = format!("[{},{two}]", message(3, 3, 8.0));
    let (rows, counts) =
        run(TRADE_KEYS, &[&one, &one, &two, &other, &nameless, &nameless, &one, &list].map(String::clone));
    assert_eq!((nums(&rows[TRADES], "price"), counts), (vec![5.0, 6.0, 7.0, 7.0, 8.0], [3, 0]));
    assert_eq!(rows[TRADES][0].int("event_time"), START * SECOND);
}

#[test]
fn a_new_run_goes_on_from_the_watermark() {
    let watermark = Watermark { time: Some((START + 5) * SECOND), marks: vec![Mark::of_trade(2, 6.0, 1.0)] };
    let mut desk = Desk::new(TRADE_KEYS, &[((TRADES.to_owned(), instrument_id("otc", "A")), watermark)].into());
    desk.take(&[message(1, 4, 5.0), message(2, 5, 6.0), message(3, 5, 7.0), message(4, 6, 8.0)]);
    let (rows, counts) = desk.end();
    assert_eq!((nums(&rows[TRADES], "price"), counts), (vec![7.0, 8.0], [2, 0]));
}

/// A trade in each of five bars, with `odd` after the second. The first and the last bar are never complete.
fn around(odd: &[String]) -> (Published, [u64; 2]) {
    let trades = [5, 15, 25, 35, 45].map(|second| message(second, second, 5.0));
    run(TRADE_KEYS, &[&trades[..2], odd, &trades[2..]].concat())
}

#[test]
fn a_bad_message_is_reported_and_the_bars_that_it_could_be_in_are_not_complete() {
    assert_eq!(complete(&around(&[String::new()]).0), [false, true, true, true, false]);
    for (bad, why) in [
        ("{\"s\":".to_owned(), "offset 2 of partition 0 is refused"),
        (message(9, 16, -1.0), "`p`"),
        (message(9, NOW / SECOND - START + 61, 1.0), "over a minute ahead"),
        ("[".repeat(100_000), "refused"),
        (" ".repeat((32 << 20) + 1), "larger than 32 MiB"),
    ] {
        let (rows, counts) = around(&[bad]);
        assert_contains(rows.events("refused")[0].text("detail"), &["desk", why]);
        assert_eq!((complete(&rows), rows[TRADES].len(), counts), (vec![false, false, false, true, false], 5, [0, 1]));
    }
}

#[test]
fn so_is_a_trade_that_comes_after_a_later_one() {
    let (rows, counts) = around(&[message(9, 12, 9.0)]);
    assert_eq!((rows.events("late").len(), rows[TRADES].len(), counts), (1, 5, [0, 1]));
    assert_eq!(complete(&rows), [false, false, true, true, false]);
}

#[test]
fn a_quote_can_go_back_within_one_time_and_is_invalid_while_the_topic_is_not_read() {
    let mut desk = Desk::new(QUOTE_KEYS, &Watermarks::new());
    desk.take(&[5.0, 6.0, 5.0, 5.0].map(|ask| message(0, 1, ask))).inlet.flow.interrupt("it is paused");
    desk.take(&[message(0, 2, 5.0), message(0, 1, 6.0)]);
    let (rows, counts) = desk.end();
    let asks: Vec<_> = rows[QUOTES].iter().map(|row| row.is("valid").then(|| row.num("best_ask_price"))).collect();
    assert_eq!((asks, counts), (vec![Some(5.0), Some(6.0), Some(5.0), None, Some(5.0)], [2, 0]));
}

#[test]
fn after_a_restart_too_a_quote_can_go_back_within_one_time() {
    let marks = vec![Mark::of_quote([1.0, f64::NAN, 5.0, f64::NAN])];
    let watermark = Watermark { time: Some((START + 1) * SECOND), marks };
    let watermarks = [((QUOTES.to_owned(), instrument_id("otc", "A")), watermark)].into();
    for (asks, expected, repeats) in [([5.0, 7.0], vec![7.0], 1), ([7.0, 5.0], vec![7.0, 5.0], 0)] {
        let mut desk = Desk::new(QUOTE_KEYS, &watermarks);
        desk.take(&asks.map(|ask| message(0, 1, ask)));
        let (rows, counts) = desk.end();
        assert_eq!((nums(&rows[QUOTES], "best_ask_price"), counts), (expected, [repeats, 0]));
    }
}
