//! From a forwarder's taps to a follower's shard, with the messages in hand.

use std::sync::Arc;
use std::time::Instant;

use tickwell::capture::Kind;
use tickwell::kafka::{Flight, Follower, Forwarder, Ledger, Outflow, Role};
use tickwell::recording::{Setup, Tap};
use tickwell_tables::rows::BOOKS;

use crate::inlet::{Inlet, NOW};
use crate::support::inputs::{Input, market, record, text};
use crate::support::replay::Replay;
use crate::support::{SECOND, assert_contains, config};

/// Its deltas have no ids and no checksum, so nothing but the follower can notice a loss.
const FEED: &str = "[[feed]]\nvenue = 'coinbase-exchange'\nsymbols = ['SOL-USD']\n";

fn inputs() -> Vec<Input> {
    record(&market(1, &["coinbase-exchange:SOL-USD"], 7)).0
}

struct Sender {
    forwarder: Forwarder,
    tap: Tap,
    flight: Flight,
    ledger: Arc<Ledger>,
}

impl Sender {
    fn new(ring_bytes: usize) -> Self {
        let (forwarder, mut taps) = Forwarder::new(&config(FEED), ring_bytes);
        let ledger = Arc::new(Ledger::new(Role::Forward, "", "raw"));
        Self { forwarder, tap: taps.remove(0), flight: Flight::new(ledger.clone()), ledger }
    }

    fn send(&mut self, inputs: &[Input]) -> Vec<Vec<u8>> {
        inputs.iter().for_each(|it| self.tap.input(&it.line(), tickwell::venue::index_of(&it.venue).unwrap()));
        std::iter::from_fn(|| self.forwarder.next(&self.flight).map(|message| message.value.to_vec())).collect()
    }
}

/// Ten inputs to a message.
fn forwarded(inputs: &[Input]) -> Vec<Vec<u8>> {
    let mut sender = Sender::new(16 << 20);
    inputs.chunks(10).flat_map(|some| sender.send(some)).collect()
}

fn follower() -> Inlet<Follower> {
    Inlet::new(Follower::new(&[0]))
}

/// The book was valid up to the gap, is invalid from there on, and `feed_events` says why.
#[track_caller]
fn assert_broken_off(taken: &[Input], why: &str) {
    let gap = taken.iter().position(|input| input.kind == Kind::Gap).expect("a gap");
    let [before, all] = [&taken[..gap], taken].map(|inputs| Replay::all(FEED, inputs));
    assert!(before.last(BOOKS).is("valid"));
    assert!(matches!(&all[BOOKS][before[BOOKS].len()..], [only] if !only.is("valid")));
    assert_contains(all.events("failed")[0].text("detail"), &[why]);
}

#[test]
fn a_frame_of_5_mb_crosses_in_messages_that_a_broker_takes() {
    let mut inputs = inputs();
    // Each of its characters has two bytes, and the line break makes it quoted.
    inputs[20].payload = "é".repeat(2_500_000) + "\n";
    let messages = forwarded(&inputs);
    assert!(messages.iter().all(|message| message.len() < 600_000));
    assert!(text(&follower().take(&messages)) == text(&inputs));

    let middle = messages.iter().position(|message| message.len() > 500_000).unwrap() + 1;
    let mut joiner = follower();
    assert!(text(&joiner.take(&messages[middle..])).ends_with(&text(&inputs[inputs.len() - 1..])[20..]));
    assert_eq!(joiner.stats().gaps, 0);
}

#[test]
fn repeated_messages_and_strangers_change_nothing() {
    let (inputs, mut follower) = (inputs(), follower());
    let messages = forwarded(&inputs);
    let taken = follower.take([&messages[..6], &messages[3..5], &[b"hello".to_vec()], &messages[6..]].concat());
    assert!(text(&taken) == text(&inputs));
    assert_eq!((follower.stats().repeats, follower.stats().missed), (20, 1));
    assert_contains(follower.stats().last_gap.as_str(), &["offset 8 of partition 0", "not from the forwarder"]);
}

#[test]
fn a_lost_message_makes_the_book_invalid() {
    let mut messages = forwarded(&inputs());
    messages.drain(4..6);
    assert_broken_off(&follower().take(&messages), "2 of the forwarder's messages are missing");
}

#[test]
fn so_does_a_restart_of_the_forwarder_whose_earlier_run_is_then_over() {
    let (inputs, mut follower) = (inputs(), follower());
    let (first, second) = (forwarded(&inputs[..50]), forwarded(&inputs[60..]));
    assert_broken_off(&follower.take([&first[..4], &second].concat()), "the forwarder has restarted");
    assert!(follower.take(&first[4..]).is_empty());
}

#[test]
fn so_do_inputs_that_the_forwarder_had_no_room_for() {
    let (inputs, mut sender) = (inputs(), Sender::new(1 << 20));
    let large = Input { payload: "x".repeat(1 << 20), ..inputs[40].clone() };
    let messages = [&inputs[..40], &[large.clone(), large], &inputs[41..]].map(|some| sender.send(some)).concat();
    assert_broken_off(&follower().take(&messages), "2 inputs were left out");
    sender.flight.report(Instant::now(), true);
    assert_contains(sender.ledger.stats().last_gap.as_str(), &["missed 2 inputs of shard 0", "`buffer` was full"]);
}

#[test]
fn so_does_a_reload_that_removes_the_instrument_where_it_is_forwarded() {
    let (inputs, mut sender) = (inputs(), Sender::new(1 << 20));
    let (mut messages, next) = (sender.send(&inputs[..40]), config(&FEED.replace("SOL", "ETH")));
    sender.tap.reload(inputs[40].recv_time, (Setup::of(&next, 0), next.plan.clone()));
    messages.extend(sender.send(&[]));
    let rows = Replay::all(FEED, &follower().take(&messages));
    assert!(matches!(&rows[BOOKS][..], [.., before, last] if before.is("valid") && !last.is("valid")));
}

#[test]
fn one_who_joins_late_gets_the_list_of_instruments_once() {
    let mut inputs = inputs();
    let listings = Input { kind: Kind::Listings, payload: "{}".into(), ..inputs[0].clone() };
    let later =
        |seconds| Input { recv_time: listings.recv_time + seconds * SECOND, kind: Kind::Tick, ..listings.clone() };
    inputs.extend([later(20), later(30)]);
    inputs.insert(0, listings);
    let count = |taken: Vec<Input>| taken.iter().filter(|input| input.kind == Kind::Listings).count();
    let messages = forwarded(&inputs);
    assert_eq!([0, 3].map(|first| count(follower().take(&messages[first..]))), [1, 1]);
}

#[test]
fn what_the_run_before_has_published_is_left_out() {
    let inputs = inputs();
    let first_new = (50..).find(|&place| inputs[place].recv_time > inputs[place - 1].recv_time).unwrap();
    let mut follower = Inlet::new(Follower::new(&[inputs[first_new - 1].recv_time]));
    assert!(text(&follower.take(forwarded(&inputs))) == text(&inputs[first_new..]));
    assert_eq!(follower.stats().repeats, first_new as u64);
}

#[test]
fn the_lines_of_a_capture_need_no_forwarder_and_are_taken_once() {
    let (inputs, mut follower) = (inputs(), follower());
    let capture = text(&inputs);
    let lines: Vec<_> = capture.lines().collect();
    assert!(text(&follower.take([&lines[..40], &lines[30..]].concat())) == capture);
    assert_eq!((follower.stats().repeats, follower.stats().gaps), (10, 0));
}

#[test]
fn a_bad_line_among_them_makes_the_book_invalid() {
    let inputs = inputs();
    let (capture, time) = (text(&inputs), inputs[45].recv_time);
    for (bad, why) in [
        (b"hello".to_vec(), "five tab-separated fields"),
        (b"\xff".to_vec(), "not UTF-8"),
        (format!("{time}\tnyse\t1\trecv\t{{}}").into(), "unknown venue `nyse`"),
        (format!("{time}\tpoll\t1\trecv\t{{}}").into(), "unknown venue `poll`"),
        (format!("{}\tokx\t0\ttick\t", NOW + 61 * SECOND).into(), "over a minute ahead"),
        (format!("{}\tokx\t0\ttick\t", time - 60 * SECOND).into(), "older than the one before"),
        (vec![b'1'; 80 << 20], "longer than 80 MiB"),
    ] {
        let mut lines: Vec<_> = capture.lines().map(Vec::from).collect();
        lines[45] = bad;
        assert_broken_off(&follower().take(lines), why);
    }
}

#[test]
fn a_line_that_never_ends_is_given_up_at_the_limit() {
    let (mut follower, part) = (follower(), "1".repeat(1 << 20));
    let message = |number| format!("#forwarded 0 1 {number} {}\n{part}", if number == 0 { "line" } else { "rest" });
    follower.take((0..90).map(message));
    assert_contains(follower.stats().last_gap.as_str(), &["offset 79", "longer than 80 MiB"]);
    assert_eq!(follower.take(["#forwarded 0 1 90 rest\n1\n5\tokx\t0\ttick\t\n"]).len(), 1);
}

#[test]
fn a_shard_that_the_follower_lacks_is_named() {
    let mut follower = follower();
    assert!(follower.take(["#forwarded 1 1 0 line\n5\tokx\t0\ttick\t\n"]).is_empty());
    assert_contains(follower.stats().last_gap.as_str(), &["of shard 1; give both appliances the same shards"]);
}
