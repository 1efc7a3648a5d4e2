use std::collections::HashMap;

use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use tickwell_tables::Start;
use tickwell_tables::rows::{QUOTES, TRADES};

use super::{Brokers, is_in, status, wait_for};
use crate::site::{Site, feature};
use crate::support::assert_contains;
use crate::support::process::eventually;
use crate::support::rows::Row;

const PAIR: [&str; 2] = ["binance-usdm:BTCUSDT", "binance-usdm:SOLUSDT"];

/// The topic has `rows` and no others, each instrument's in order and under its key.
#[track_caller]
fn assert_holds(brokers: &Brokers, topic: &str, rows: &[Row], column: &str) {
    let (mut sent, mut published) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for (key, value) in brokers.read(topic) {
        let event_id: i64 = value["event_id"].as_str().unwrap().parse().unwrap();
        sent.entry(crate::site::id(&key) as i64)
            .or_default()
            .push((event_id, value[column].as_f64().map(|it| it as f32)));
    }
    // `serde_json` reads a number to within its last bit.
    for row in rows {
        let number = Some(row.num(column) as f32).filter(|it| !it.is_nan());
        published.entry(row.int("instrument")).or_default().push((row.int("event_id"), number));
    }
    assert!(!rows.is_empty() && sent == published, "{topic} differs from its table");
}

#[test]
fn each_row_arrives_once_through_an_outage_a_lost_answer_and_reloads() {
    let (brokers, mut site) = (Brokers::with(&["trades", "features", "counts"]), Site::new(&PAIR, 1.0));
    let features = format!("{TRADES}_features");
    let sinks = format!("sinks.{TRADES} = 'trades'\nsinks.{features} = 'features'\n");
    let first = site.feeds(&PAIR, "") + "[[shard]]\n[[shard]]\n" + &feature("twice", TRADES, "2 * price");
    site.start(&(first.clone() + &brokers.section(&sinks)));
    site.flow(&PAIR, 2);
    brokers.0.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR__TRANSPORT; 2]);
    site.flow(&PAIR, 2);

    brokers.go_down();
    wait_for(&site.scratch, is_in("failing"));
    assert_contains(&site.scratch.exits(1, "status").stdout(), &["Kafka sink", "the brokers do not confirm"]);
    let stream = format!("[[stream]]\nname = 'big'\nsql = 'SELECT price FROM {TRADES}'\n");
    let second = first + &feature("half", TRADES, "price / 2") + &stream;
    site.reload(&(second.clone() + &brokers.section(&(sinks.clone() + "sinks.big = 'counts'"))));
    site.flow(&PAIR, 2);
    site.reload(&(second.replace(&stream, "") + &brokers.section(&sinks)));
    brokers.come_up();
    wait_for(&site.scratch, is_in("running"));
    site.stop();

    assert_holds(&brokers, "trades", &site.rows[TRADES], "price");
    assert_holds(&brokers, "features", &site.rows[&features], "twice");
    assert!(brokers.read("features").iter().any(|(_, row)| row["half"].is_number()));
    assert!(status(&site.scratch).kafka.iter().all(|it| (it.gaps, it.pending) == (0, 0)));
    assert_holds(&brokers, "counts", &site.rows["big"], "price");
}

/// Those that the log names, as in `_sequence 3-7, 9`.
fn reported(log: &str) -> Vec<u64> {
    let ranges = log.lines().filter_map(|line| line.split_once("; _sequence ")).flat_map(|it| it.1.split(", "));
    let ends = ranges.map(|range| range.split_once('-').unwrap_or((range, range)));
    ends.flat_map(|(first, last)| first.parse::<u64>().unwrap()..=last.parse().unwrap()).collect()
}

#[test]
fn the_rows_that_are_reported_are_exactly_those_that_are_missing() {
    let (brokers, site) = (Brokers::with(&["quotes"]), Site::new(&PAIR[..1], 8.0));
    let kafka = brokers.section(&format!("buffer = '1MiB'\nsinks.{QUOTES} = 'quotes'"));
    site.configure(&format!("{}{kafka}[tables.{QUOTES}]\nrows = 512\n", site.feeds(&PAIR[..1], "")));
    let mut process = site.scratch.start("run");
    process.wait_for_log("publishing");
    let quotes = site.tables().reader(QUOTES, Start::Newest).unwrap();
    let publish = |rows: u64| {
        let before = quotes.rows_written();
        assert!(eventually(|| quotes.rows_written() > before + rows));
    };
    wait_for(&site.scratch, |it| it.messages > 0);
    brokers.0.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE]);
    process.wait_for_log("Message size too large");

    // The queue has room for 4,096 messages at most.
    brokers.go_down();
    publish(4096 + 512);
    brokers.come_up();
    process.wait_for_log("the table's log ran ahead");
    wait_for(&site.scratch, |it| it.state.as_str() == "running" && it.missed > 0);
    assert_contains(&site.scratch.exits(1, "status").stdout(), &["a gap was found", "rows of shard 0, received from"]);

    // What is on the wire when a broker goes may or may not have been kept, so here it refuses all.
    brokers.0.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS; 10_000]);
    wait_for(&site.scratch, is_in("failing"));
    process.terminate();
    assert_contains(&process.stderr(), &["not confirmed before the stop"]);

    let sent: Vec<_> = brokers.read("quotes").iter().map(|(_, row)| row["_sequence"].as_u64().unwrap()).collect();
    let (missed, stats) = (reported(&process.stderr()), status(&site.scratch).kafka[0]);
    assert_eq!([stats.messages, stats.missed, stats.pending], [sent.len() as u64, missed.len() as u64, 0]);
    let mut all = [sent, missed].concat();
    all.sort_unstable();
    assert!(all.into_iter().eq(0..quotes.rows_written()));
}

#[test]
fn the_run_after_a_kill_says_from_when_rows_may_be_missing() {
    let (brokers, mut site) = (Brokers::with(&["quotes"]), Site::new(&PAIR[1..], 1.0));
    let config = site.feeds(&PAIR[1..], "") + &brokers.section(&format!("sinks.{QUOTES} = 'quotes'"));
    site.start(&config);
    wait_for(&site.scratch, |it| it.messages > 0);
    site.kill();
    site.start(&config);
    assert_contains(&site.process().stderr(), &["the run before was killed, so what it received from 20"]);
    site.stop();
    site.start(&config);
    assert!(!site.process().stderr().contains("killed"));
}
