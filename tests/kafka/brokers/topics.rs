//! Polls of topics.

use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use tickwell_tables::rows::{QUOTES, TRADES};

use super::{Brokers, is_in, status, wait_for};
use crate::json::{QUOTE_KEYS, TRADE_KEYS, message, poll};
use crate::site::{RECORD, assert_equal, replay};
use crate::support::assert_contains;
use crate::support::live::Live;
use crate::support::process::{Scratch, eventually};
use crate::support::rows::{Published, ints};

/// Two to a second.
fn trades(ids: std::ops::Range<i64>) -> Vec<String> {
    ids.map(|id| message(id, id / 2, 5.0)).collect()
}

fn has_trade(id: i64) -> impl Fn(&Published) -> bool {
    move |rows| rows[TRADES].last().is_some_and(|row| row.int("trade_id") == id)
}

#[test]
fn each_trade_is_published_once_over_a_kill_and_a_stop_with_or_without_a_recording() {
    for record in ["", RECORD] {
        let (brokers, scratch) = (Brokers::with(&["in"]), Scratch::new());
        let config = poll(TRADE_KEYS) + record + &brokers.section("group = 'g'");
        brokers.write("in", &trades(1..3));
        let mut live = Live::start(&scratch, &config);
        assert!(eventually(|| brokers.progress("g.desk", "in") == [2, 2]), "it starts at the end");
        let refusals = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 10_000];
        brokers.0.request_errors(RDKafkaApiKey::OffsetCommit, &refusals);
        brokers.write("in", &trades(3..11));
        live.wait_until("loaded", has_trade(10));
        live.process.kill();
        let mut ids = ints(&live.follower.published[TRADES], "trade_id");

        brokers.0.clear_request_errors(RDKafkaApiKey::OffsetCommit);
        for (new, repeats) in [(11..15, 8), (15..20, 0)] {
            let (mut live, last) = (Live::start(&scratch, &config), new.end - 1);
            brokers.write("in", &trades(new));
            live.wait_until("loaded", has_trade(last));
            ids.extend(ints(&live.stop()[TRADES], "trade_id"));
            assert_eq!((brokers.progress("g.desk", "in"), status(&scratch).kafka[0].repeats), ([last; 2], repeats));
        }
        assert_eq!(ids, Vec::from_iter(3..20));
    }
}

#[test]
fn a_quote_is_invalid_in_a_pause_or_an_outage_and_all_of_it_replays() {
    let (brokers, scratch) = (Brokers::with(&[]), Scratch::new());
    let mut live = Live::start(&scratch, &(poll(QUOTE_KEYS) + RECORD + &brokers.section("group = 'g'")));
    live.process.wait_for_log("Unknown topic");
    let has_quotes = |count: usize| move |rows: &Published| rows[QUOTES].len() == count;
    brokers.write("in", &[message(0, 1, 5.0)]);
    live.wait_until("quoted from a topic that is new", has_quotes(1));
    assert!(eventually(|| status(&scratch).problems().is_empty()), "{}", status(&scratch).text());

    scratch.exits(0, "pause desk --tables tables");
    live.wait_until("withdrawn", has_quotes(2));
    brokers.write("in", &[message(0, 2, 6.0)]);
    wait_for(&scratch, is_in("paused"));
    assert_eq!(live.follower.catch_up()[QUOTES].len(), 2);
    scratch.exits(0, "resume desk --tables tables");
    live.wait_until("quoted", has_quotes(3));

    brokers.go_down();
    live.wait_until("withdrawn", has_quotes(4));
    brokers.come_up();
    brokers.write("in", &[message(0, 3, 7.0)]);
    live.wait_until("quoted", has_quotes(5));
    wait_for(&scratch, is_in("running"));
    let rows = live.stop();
    assert_eq!(rows[QUOTES].iter().map(|row| row.is("valid")).collect::<Vec<_>>(), [true, false, true, false, true]);
    assert_equal(&replay(&[scratch.path("recordings")]), &rows);
}

#[test]
fn messages_that_have_expired_unread_are_counted() {
    let (brokers, scratch) = (Brokers::with(&["in"]), Scratch::new());
    let config = poll(TRADE_KEYS) + &brokers.section("group = 'g'\nstart = 'earliest'");
    brokers.write("in", &trades(1..3));
    let mut live = Live::start(&scratch, &config);
    live.wait_until("loaded", has_trade(2));
    live.stop();
    // The mock keeps 5 MiB of a partition, which is five of these.
    brokers.write("in", &trades(3..11).into_iter().map(|it| it + &" ".repeat(900_000)).collect::<Vec<_>>());
    let mut live = Live::start(&scratch, &config);
    live.wait_until("loaded", has_trade(10));
    let rows = live.stop();
    assert_eq!((ints(&rows[TRADES], "trade_id"), status(&scratch).kafka[0].missed), (Vec::from_iter(6..11), 3));
    assert_contains(rows.events("gap")[0].text("detail"), &["partition 0 has offsets 5 to 10, and no longer 2"]);
    assert_eq!(rows.events("trade_gap").len(), 1);
}

#[test]
fn a_log_that_was_cut_short_is_reported_and_not_read_again() {
    let (brokers, scratch) = (Brokers::with(&["in"]), Scratch::new());
    brokers.write("in", &trades(1..3));
    brokers.commit("g.desk", "in", 100);
    let mut live = Live::start(&scratch, &(poll(TRADE_KEYS) + &brokers.section("group = 'g'")));
    live.process.wait_for_log("has offsets 0 to 2, and no longer 100");
    brokers.write("in", &trades(3..5));
    live.wait_until("loaded", has_trade(4));
    assert_eq!(ints(&live.stop()[TRADES], "trade_id"), [3, 4]);
}

#[test]
fn a_pause_withdraws_a_quote_that_came_while_the_topic_had_an_error() {
    let (brokers, scratch) = (Brokers::with(&["in"]), Scratch::new());
    let mut live = Live::start(&scratch, &(poll(QUOTE_KEYS) + &brokers.section("group = 'g'\nstart = 'earliest'")));
    let ends_with = |is_valid| move |rows: &Published| rows[QUOTES].last().is_some_and(|it| it.is("valid") == is_valid);
    let write = brokers.writer("in");
    write(&[message(0, 1, 5.0)]);
    live.wait_until("quoted", ends_with(true));
    brokers.0.topic_error("in", RDKafkaRespErr::RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE).unwrap();
    live.wait_until("withdrawn", ends_with(false));
    write(&[message(0, 2, 6.0)]);
    live.wait_until("quoted again", ends_with(true));
    scratch.exits(0, "pause desk --tables tables");
    live.wait_until("withdrawn again", ends_with(false));
}
