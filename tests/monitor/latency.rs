use std::fs;
use std::time::Duration;

use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};
use serde_json::{Value, json};
use tickwell::market::{Envelope, MessageKind, SECOND};
use tickwell::report::latency::{Arrival, Recorder, Report, Sample, Selection};
use tickwell::venue;

use crate::appliance::HOSTILE;
use crate::support::assert_contains;
use crate::support::binance::{BUY, Script, USDM};
use crate::support::inputs::text;
use crate::support::process::Scratch;

/// 2026-01-01T00:00:00Z
const START: i64 = 1_767_225_600 * SECOND;
const ONE_SECOND: Duration = Duration::from_secs(1);

/// It takes a half of `total` to decode, and a quarter in each later stage.
fn sample(venue: &str, kind: MessageKind, event_id: u64, total: u32, lag: i64, kernel_wait: Option<u32>) -> Sample {
    let venue = venue::index_of(venue).unwrap();
    let envelope = Envelope { event_id, recv_time: START, send_time: Some(START - lag), connection: 1, venue, kind };
    let arrival = Arrival::new(&envelope, kernel_wait);
    Sample { event_id, recv_time: START, arrival, after: [total / 2, total / 4 * 3, total] }
}

fn quote(event_id: u64, total: u32) -> Sample {
    sample("okx", MessageKind::Quote, event_id, total, 2_000_000, None)
}

/// One second with quotes of 1 to 1,000 µs on okx, and three trades on kraken.
fn with_one_second() -> Scratch {
    let scratch = Scratch::new();
    let mut recorder = Recorder::new(&scratch.path(""), START).unwrap();
    (1..=1000).for_each(|number| recorder.record(&quote(number, number as u32 * 1000)));
    for (event_id, lag, wait) in [(u64::MAX, 5, 9_000_000), (2, -5, 0), (3, i64::MAX / 2, 0)] {
        recorder.record(&sample("kraken", MessageKind::Trade, event_id, 100, lag, Some(wait)));
    }
    recorder.record(&Sample { arrival: Arrival::NONE, ..quote(0, u32::MAX) });
    recorder.save(ONE_SECOND, 4).unwrap();
    scratch
}

fn json_of(scratch: &Scratch, args: &str) -> Value {
    serde_json::from_str(&scratch.exits(0, &format!("latency --json --tables . {args}")).stdout()).unwrap()
}

fn stage<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["stages"].as_array().unwrap().iter().find(|it| it["stage"] == name).unwrap_or(&Value::Null)
}

#[track_caller]
fn assert_within_a_percent(value: f64, expected: f64) {
    assert!((value / expected - 1.0).abs() < 0.01, "{value} for {expected}");
}

#[test]
fn percentiles_are_those_of_the_samples() {
    let report = json_of(&with_one_second(), "--venue okx");
    for (name, share) in [("total", 1.0), ("decode", 0.5), ("state", 0.25), ("features", 0.25)] {
        assert_eq!(stage(&report, name)["count"], 1000);
        for (figure, total) in [("p50_ns", 500e3), ("p90_ns", 900e3), ("p99_ns", 990e3), ("max_ns", 1000e3)] {
            assert_within_a_percent(stage(&report, name)[figure].as_f64().unwrap(), total * share);
        }
    }
    assert_within_a_percent(stage(&report, "lag")["p50_ns"].as_f64().unwrap(), 2e6);
    assert!(stage(&report, "kernel").is_null());
    assert_eq!(
        json!([report["from"], report["to"]]),
        json!(["2026-01-01T00:00:00.000000000Z", "2026-01-01T00:00:01.000000000Z"])
    );
}

#[test]
fn the_slowest_are_ranked_with_their_wait_in_the_kernel_and_what_is_missing_is_said() {
    let scratch = with_one_second();
    let report = json_of(&scratch, "");
    let ids: Vec<_> = report["slowest"].as_array().unwrap().iter().map(|it| it["event_id"].as_str().unwrap()).collect();
    assert_eq!(ids, ["18446744073709551615", "1000", "999", "998", "997", "996", "2", "3"]);
    assert_eq!(json!([report["unsampled"], report["early"], report["slowest"][6]["lag_ns"]]), json!([4, 1, -5]));
    let table = scratch.exits(0, "latency --tables . --kind trade").stdout();
    assert_contains(
        &table,
        &["kraken  trade    kernel", "9.00 ms", "4 messages came too fast", "1 messages arrived before"],
    );
    assert!(!table.contains("okx"));
    assert_contains(&scratch.exits(0, "latency --tables . --venue coinbase").stdout(), &["No such message"]);
    assert_contains(&scratch.exits(2, "latency --tables . --venue okex").stderr(), &["okx"]);
}

#[test]
fn recent_intervals_hold_each_message_once_and_old_ones_are_dropped() {
    let (scratch, seconds) = (Scratch::new(), 4000 + 127);
    let mut recorder = Recorder::new(&scratch.path(""), START).unwrap();
    for second in 0..seconds {
        // The earlier, the slower.
        recorder.record(&quote(second, (seconds - second) as u32 * 1000));
        recorder.save(ONE_SECOND, 0).unwrap();
    }
    // Each begins with the interval that holds its first second: of 1 s, 10 s or 2 minutes.
    for (last, first_second, points) in [(5, 4122, 5), (90, 4037, 90), (300, 3820, 31), (3000, 1080, 26), (9999, 0, 35)]
    {
        let report = json_of(&scratch, &format!("--last {last}s"));
        assert_eq!(stage(&report, "total")["count"], seconds - first_second, "{last}");
        assert_eq!(report["slowest"][0]["event_id"], first_second.to_string());
        assert_eq!((report["timeline"].as_array().unwrap().len(), &report["missing_ns"]), (points, &json!(0)));
    }
    for name in ["latency.1s.hlog", "latency.1s.old.hlog", "latency.10s.hlog", "latency.10s.old.hlog"] {
        assert!(scratch.read(name).matches("#interval").count() <= 90);
    }
    drop(Recorder::new(&scratch.path(""), START + 1).unwrap());
    assert_eq!(json_of(&scratch, "--last 1h")["histograms"], json!([]));
}

#[test]
fn an_interval_that_could_not_be_saved_is_reported_and_still_counts_in_the_total() {
    let scratch = Scratch::new();
    let (mut recorder, path, aside) =
        (Recorder::new(&scratch.path(""), START).unwrap(), scratch.path("latency.1s.hlog"), scratch.path("aside"));
    let mut second = || (recorder.record(&quote(1, 1000)), recorder.save(ONE_SECOND, 0)).1;
    (0..2).for_each(|_| second().unwrap());
    fs::rename(&path, &aside).and_then(|()| fs::create_dir(&path)).unwrap();
    assert_contains(&second().unwrap_err().to_string(), &["cannot write", "latency.1s.hlog"]);
    fs::remove_dir(&path).and_then(|()| fs::rename(&aside, &path)).unwrap();
    second().unwrap();
    assert_eq!(stage(&json_of(&scratch, ""), "total")["count"], 4);
    assert_contains(&scratch.exits(0, "latency --tables . --last 3s").stdout(), &["1.00 s of this period are missing"]);
}

#[test]
fn a_half_written_interval_is_left_out_and_damage_is_an_error() {
    let scratch = with_one_second();
    let (whole, selection) = (scratch.read("latency.1s.hlog"), Selection::default());
    scratch.write("latency.1s.hlog", whole.clone() + &whole[..whole.len() - 9]);
    assert_eq!(Report::load(&scratch.path(""), &selection).unwrap().timeline.len(), 1);
    let damages =
        [whole.replace("HISTF", "HISTG"), whole.replace("kraken", "../x"), whole.replace('{', ""), String::new()];
    for damaged in damages {
        scratch.write("latency.hlog", damaged);
        assert_contains(&scratch.exits(1, "latency --tables .").stderr(), &["damaged"]);
    }
}

#[test]
fn the_files_are_in_hdrhistograms_formats() {
    let scratch = with_one_second();
    let log = scratch.read("latency.1s.hlog");
    let Some(Ok(LogEntry::Interval(first))) = IntervalLogIterator::new(log.as_bytes()).next() else { panic!("{log}") };
    assert_eq!((first.tag().unwrap().as_str(), first.duration()), ("okx.quote.lag", ONE_SECOND));

    scratch.exits(0, "latency --tables . --hgrm plots");
    assert_eq!(fs::read_dir(scratch.path("plots")).unwrap().count(), 5 + 6 + 6);
    let hgrm = scratch.read("plots/okx.quote.total.hgrm");
    assert!(hgrm.starts_with("       Value     Percentile TotalCount 1/(1-Percentile)\n\n"));
    assert_contains(&hgrm, &["Total count    =         1000]", "SubBuckets     =          256]\n"]);
    let lines = hgrm.lines().skip(2).filter(|line| !line.starts_with('#'));
    let rows: Vec<Vec<f64>> =
        lines.map(|line| line.split_whitespace().map(|it| it.parse().unwrap()).collect()).collect();
    // The nth fastest took n µs.
    rows.iter().for_each(|row| assert_within_a_percent(row[0], row[2]));
    assert_eq!(rows.iter().find(|row| row[1] == 0.5).unwrap()[3], 2.0);
    assert_eq!(rows.last().unwrap()[1..], [1.0, 1000.0]);
}

#[test]
fn the_page_is_self_contained_and_keeps_text_as_text() {
    let scratch = with_one_second();
    scratch.exits(0, "latency --tables . --html page.html");
    let page = scratch.read("page.html");
    assert_contains(&page, &["p99 over time", "<td>18446744073709551615</td>", "tickwell frame EVENT_ID"]);
    assert_eq!(page.matches("<svg").count(), 4);
    assert!(["<script", "src=", "href=", "url(", "NaN", "inf"].iter().all(|it| !page.contains(it)));
    let page = Report::since_start(&scratch.path("")).unwrap().html(HOSTILE);
    assert!(page.contains("&lt;i&gt;") && !page.contains("<i>"));
}

#[test]
fn the_slowest_messages_carry_the_event_id_of_their_rows_and_their_lag_behind_the_venue() {
    let (scratch, mut script) = (Scratch::new(), Script::with_book(USDM, ""));
    script.offset = 7;
    scratch.write("day.cap", text(&script.trade("101:1", BUY).inputs));
    scratch.exits(0, "replay day.cap --tables . --speed max");
    let row: Value =
        serde_json::from_str(&scratch.exits(0, "tail cdm_trade_enriched --format json --tables .").stdout()).unwrap();
    let slow = &json_of(&scratch, "--kind trade")["slowest"][0];
    assert_eq!(
        json!([slow["event_id"], slow["recv_time"], slow["lag_ns"]]),
        json!([row["event_id"], row["recv_time"], 7_000_000])
    );
}
