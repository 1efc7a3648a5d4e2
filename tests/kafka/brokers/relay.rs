//! One appliance forwards its inputs, and another follows them.

use std::collections::HashSet;

use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use tickwell::config::DEFAULTS;
use tickwell::sim::{Fault, Server};
use tickwell_tables::Unsafe;
use tickwell_tables::rows::{BOOKS, FEED_EVENTS, INSTRUMENT_STATUS, QUOTES, TRADES};

use super::{Brokers, is_in, status, wait_for};
use crate::site::{RECORD, assert_equal, id, replay, select};
use crate::support::inputs::market;
use crate::support::live::{Live, feeds, options};
use crate::support::process::{Scratch, eventually};
use crate::support::rows::{Published, Row, ints};
use crate::support::{SECOND, assert_contains};

const FOLLOW: &str = "follow = 'raw'\ngroup = 'b'\n";

fn exchange(instruments: &[&str]) -> Server {
    Server::start(options(&market(3, instruments, 600), 1.0)).unwrap()
}

fn of_shard(rows: &Published, shard: i64) -> Published {
    select(rows, |_, row| row.int("event_id") >> 56 == shard)
}

fn wait_for_more(live: &mut Live, table: &str, count: usize) {
    let before = live.follower.catch_up()[table].len();
    live.wait_until("more rows", |rows| rows[table].len() >= before + count);
}

#[test]
fn their_tables_are_equal_through_a_huge_frame_a_reconnection_and_an_outage() {
    let (server, brokers) = (exchange(&["binance-usdm:SOLUSDT", "coinbase:SOL-USD"]), Brokers::with(&["raw"]));
    let [one, other] = [(); 2].map(|()| Scratch::new());
    let poll = "[[poll]]\nname = 'interest'\nvenue = 'binance-usdm'\nurl = '/fapi/v1/openInterest?symbol={symbol}'\n\
        heartbeat = '500ms'\ntime = 'time'\ncolumns.amount = 'openInterest'\n";
    let common =
        format!("{}{poll}[[shard]]\n[[shard]]\nfeature_core = 'any'\n{DEFAULTS}", feeds(&server, "max_lag = '60s'"));
    let keys = format!("{FOLLOW}start = 'earliest'\nmax_lag = '10m'");
    let mut follower = Live::start(&other, &format!("{common}{RECORD}{}", brokers.section(&keys)));
    let mut forwarder = Live::start(&one, &(common + &brokers.section("forward = 'raw'\nrefresh = '1h'")));
    follower.wait_until_safe();
    let bytes = || status(&other).venues.iter().map(|venue| venue.bytes).max().unwrap_or(0);
    server.inject(Fault::Huge);
    assert!(eventually(|| bytes() > 5_000_000));

    brokers.go_down();
    server.inject(Fault::Disconnect);
    wait_for(&one, is_in("failing"));
    wait_for(&other, is_in("failing"));
    wait_for_more(&mut forwarder, TRADES, 5);
    brokers.come_up();
    wait_for(&one, is_in("running"));

    let forwarded = forwarder.stop();
    assert!(eventually(|| matches!(brokers.progress("b", "raw"), [committed, end] if committed == end)));
    let followed = follower.stop();
    assert!(!forwarded["interest"].is_empty() && !forwarded.events("disconnect").is_empty());
    (0..2).for_each(|shard| of_shard(&followed, shard).assert_same_as(&of_shard(&forwarded, shard)));
    assert_equal(&replay(&[other.path("recordings")]), &followed);
}

/// What a book row says of the market.
fn book(row: &Row) -> String {
    format!("{} {} {:?}", row.int("instrument"), row.int("update_id"), row.sides())
}

#[test]
fn one_who_joins_late_or_loses_a_stretch_has_no_book_until_it_has_the_right_one() {
    let instruments = ["binance-usdm:SOLUSDT", "okx:SOL-USDT-SWAP", "coinbase-exchange:SOL-USD"];
    let (server, brokers, [one, other]) =
        (exchange(&instruments), Brokers::with(&["raw"]), [(); 2].map(|()| Scratch::new()));
    let common = feeds(&server, "max_lag = '60s'");
    let mut forwarder = Live::start(&one, &(common.clone() + &brokers.section("forward = 'raw'\nrefresh = '4s'")));
    forwarder.wait_until_safe();
    wait_for(&one, |it| it.messages > 0);
    let mut follower = Live::start(&other, &(common + &brokers.section(FOLLOW)));
    let is_safe = |live: &Live| instruments.iter().all(|name| live.follower.tables.safe_to_act(id(name)).is_ok());
    assert!(eventually(|| is_safe(&follower)), "{}", follower.process.stderr());

    brokers.0.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE]);
    follower.process.wait_for_log("of the forwarder's messages are missing");
    forwarder.process.wait_for_log("inputs of shard 0");
    let is_gap = |row: &&Row| row.text("kind") == "gap" && row.text("detail").contains("inputs are missing");
    follower.wait_until("told", |rows| rows[FEED_EVENTS].iter().any(|row| is_gap(&row)));
    let rows = &follower.follower.published;
    let gap = rows[FEED_EVENTS].iter().find(is_gap).unwrap().int("event_id");
    assert_eq!(rows[BOOKS].iter().filter(|row| row.int("event_id") == gap && !row.is("valid")).count(), 3);
    assert!(eventually(|| is_safe(&follower)), "{}", follower.process.stderr());
    wait_for_more(&mut follower, BOOKS, 30);

    // Nothing tells the follower of this.
    forwarder.process.kill();
    assert!(eventually(|| follower.follower.tables.safe_to_act(id(instruments[0])) == Err(Unsafe::Lagging)));
    assert_contains(&other.exits(2, "pause okx --tables tables").stderr(), &["pause it where it is forwarded"]);
    let followed = follower.stop();
    assert!(followed.last(INSTRUMENT_STATUS).is("lagging"));
    // A snapshot that the forwarder had no use for gives the follower a row of its own, and no other rows differ.
    let known: HashSet<_> = forwarder.follower.catch_up()[BOOKS].iter().map(book).collect();
    let loads: HashSet<_> = ints(&followed.events("resync"), "event_id").into_iter().collect();
    for row in followed[BOOKS].iter().filter(|row| row.is("valid") && !loads.contains(&row.int("event_id"))) {
        assert!(known.contains(&book(row)), "{row:?}");
    }
}

#[test]
fn a_follower_that_is_killed_before_it_can_commit_publishes_nothing_twice() {
    let (server, brokers) = (exchange(&["binance-usdm:BTCUSDT"]), Brokers::with(&["raw"]));
    let ([one, other], common) = ([(); 2].map(|()| Scratch::new()), feeds(&server, "max_lag = '60s'"));
    let config = common.clone() + &brokers.section(&format!("{FOLLOW}start = 'earliest'"));
    let refusals = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 10_000];
    brokers.0.request_errors(RDKafkaApiKey::OffsetCommit, &refusals);
    let forwarder = Live::start(&one, &(common + &brokers.section("forward = 'raw'")));
    let mut first = Live::start(&other, &config);
    wait_for_more(&mut first, TRADES, 20);
    first.process.wait_for_log("offsets cannot be committed");
    first.process.kill();
    let before = first.follower.catch_up().0.clone();

    let mut second = Live::start(&other, &config);
    wait_for_more(&mut second, TRADES, 20);
    wait_for(&other, |it| it.repeats > 20);
    brokers.0.clear_request_errors(RDKafkaApiKey::OffsetCommit);
    let (after, forwarded) = (second.stop(), forwarder.stop());
    assert!(before[QUOTES].last().unwrap().int("recv_time") < after[QUOTES][0].int("recv_time"));
    let trades = [ints(&before[TRADES], "trade_id"), ints(&after[TRADES], "trade_id")].concat();
    assert!(trades.is_sorted_by(|a, b| a < b));
    assert_eq!(trades[0], forwarded[TRADES][0].int("trade_id"));
}

#[test]
fn a_backlog_is_lagging_and_replays_by_its_own_times() {
    let (server, brokers) = (exchange(&["binance-usdm:BTCUSDT"]), Brokers::with(&["raw"]));
    let [one, other] = [(); 2].map(|()| Scratch::new());
    one.write("quotes.csv", "time,bid,ask\n2024-10-18T09:10:00Z,4,5\n");
    let poll = "[[poll]]\nname = 'desk'\nvenue = 'otc'\nsymbols = ['A']\nfile = 'quotes.csv'\nheartbeat = '1s'\n\
        time = 'time'\ninto = 'quotes'\ncolumns = { bid = 'bid', ask = 'ask' }\n";
    let common = feeds(&server, "max_lag = '60s'") + poll;
    let has_both = |rows: &Published| rows[TRADES].len() > 5 && !rows.of("otc", "A")[QUOTES].is_empty();
    let mut forwarder = Live::start(&one, &(common.clone() + &brokers.section("forward = 'raw'")));
    forwarder.wait_until("loaded", has_both);
    let forwarded = forwarder.stop();
    let (fifth_trade, quote) =
        (forwarded[TRADES][4].int("recv_time"), forwarded.of("otc", "A")[QUOTES][0].int("recv_time"));
    assert!(eventually(|| tickwell::os::system_time() > quote + SECOND / 5));

    let keys = format!("{FOLLOW}start = 'earliest'\nmax_lag = '100ms'");
    let mut follower = Live::start(&other, &(common + RECORD + &brokers.section(&keys)));
    follower.wait_until("loaded", has_both);
    let followed = follower.stop();
    assert!(followed.of("otc", "A")[QUOTES][0].is("lagging"));
    let to = jiff::Timestamp::from_nanosecond((fifth_trade + 1).into()).unwrap();
    other.exits(0, &format!("replay recordings --to {to} --format csv --out out"));
    assert!(other.read("out/cdm_trade_enriched.csv").lines().count() > 5);
}
