//! What a run makes of the rows that a killed one had published beyond its recording.

use tickwell_tables::rows::TRADES;

use crate::run::{Run, SECONDS};
use crate::support::assert_contains;
use crate::support::binance::Script;
use crate::support::rows::nums;
use crate::{stream, sums, told, trade};

#[test]
fn after_a_kill_a_windows_last_revision_has_all_its_rows_and_no_gap_is_made_up() {
    let mut run = Run::new(&sums(SECONDS, ""));
    run.play(|script| trade(script, &[(100, 100, 1), (1300, 1300, 8)]));
    let saved = run.core.save().unwrap();
    run.play(|script| trade(script, &[(1400, 200, 2), (1500, 300, 4)]));
    // As if the two had come in one message, and so had made one revision.
    let [trades, windows] = [TRADES, "s"].map(|table| run.sink.published[table].to_vec());
    run.restart_after_kill(&saved, &[(TRADES, &trades[trades.len() - 2..]), ("s", &windows[windows.len() - 1..])]);
    let rows = run.play(|script| trade(script, &[(5000, 5000, 1)]));
    let last = rows.split(' ').rfind(|row| row.starts_with("0..1000=")).unwrap();
    assert!(last.starts_with("0..1000=7r"), "{rows}");
    assert!(run.sink.published.events("gap").is_empty());
}

/// A trade of size 1 every 10 ms.
fn steadily(script: &mut Script, steps: std::ops::Range<i64>) {
    trade(script, &Vec::from_iter(steps.map(|step| (step * 10, step * 10, 1))));
}

#[test]
fn a_stream_of_a_stream_takes_the_windows_as_they_were_first_published() {
    let sql = "SELECT sum(v) AS v FROM s GROUP BY symbol, TIME_WINDOW(window_start, '4s')";
    let mut run = Run::new(&(sums(SECONDS, "") + &stream("over", sql, "")));
    // The clock closes the first window before its second trade comes. Taken again, that trade is in time.
    run.kill_after(&[TRADES, "s", "over"], |script| {
        trade(script, &[(100, 100, 1)]);
        trade(script.tick(1500), &[(1600, 200, 2), (1700, 1700, 4)]);
    });
    let windows = run.play(|script| trade(script, &[(9000, 9000, 8)]));
    assert_eq!(windows, "0..1000=1 0..1000=3r1 1000..2000=4?");
    assert_eq!(told(&run.sink.published["over"]), "0..4000=5?");
}

#[test]
fn no_row_is_in_two_count_windows_though_the_log_of_the_input_was_overrun() {
    let mut run = Run::new(&sums("COUNT_WINDOW(30)", "grace = '0s'"));
    run.kill_after(&[TRADES, "s"], |script| steadily(script, 1..101));
    // Trades 38 to 100 are taken again, and would be cut after 66 and 96.
    assert_eq!(
        run.play(|script| steadily(script, 101..160)),
        "-100000..290=1029 300..590=30 600..890=30 970..1260=30? 1270..1560=30"
    );
    assert_contains(run.sink.published.events("gap").last().unwrap().text("detail"), &["shares rows"]);
}

#[test]
fn no_row_comes_twice_though_the_streams_own_log_was_overrun() {
    let mut run = Run::new(&sums("TIME_WINDOW(event_time, '500ms', '10ms')", ""));
    run.kill_after(&[TRADES, "s"], |script| trade(script, &[(100, 100, 1), (1000, 1000, 2), (3000, 3000, 4)]));
    run.play(|script| trade(script, &[(9000, 9000, 8)]));
    let expected = [1000.0, 1.0, 2.0, 4.0].map(|sum| [sum; 50]).concat();
    assert_eq!(nums(&run.sink.published["s"], "v"), expected);
    assert_eq!(run.sink.published.events("gap").len(), 1);
}

#[test]
fn a_session_is_not_published_again_with_another_start() {
    let mut run = Run::new(&sums("SESSION_WINDOW(event_time, '100ms')", ""));
    run.kill_after(&[TRADES, "s"], |script| {
        steadily(script, 1..101);
        script.tick(2000);
    });
    let sessions = run.play(|script| trade(script.tick(2100), &[(3000, 3000, 2), (9000, 9000, 4)]));
    assert_eq!(sessions, "10..1000=100 3000..3000=2?");
}

#[test]
fn sliding_count_windows_go_on_from_the_last_that_was_published() {
    let mut run = Run::new(&sums("COUNT_WINDOW(40, 10)", "grace = '0s'"));
    run.kill_after(&[TRADES, "s"], |script| steadily(script, 1..101));
    let windows = run.play(|script| steadily(script, 101..120));
    assert!(windows.ends_with("600..990=40 670..1060=40? 770..1160=40?"), "{windows}");
}

#[test]
fn no_row_counts_under_both_the_killed_query_and_a_new_one() {
    let text = |value: &str| {
        stream("copy", &format!("SELECT {value} AS size FROM {TRADES}"), "")
            + &sums(SECONDS, "").replace(TRADES, "copy")
    };
    let mut run = Run::new(&text("size * 1"));
    run.kill_and(&[TRADES, "copy", "s"], |script| steadily(script, 1..3), |run| run.configure(&text("size * 100")));
    assert_eq!(run.play(|script| trade(script, &[(500, 500, 3), (9000, 9000, 4)])), "0..1000=300?");
    assert_eq!(nums(&run.sink.published["copy"], "size"), [1000.0, 1.0, 1.0, 300.0, 400.0]);
    assert_eq!(run.sink.published.events("gap").len(), 2);
}
