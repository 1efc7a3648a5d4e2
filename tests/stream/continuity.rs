//! The core through pauses, saves, reloads and restarts.

use std::collections::BTreeMap;

use tickwell::capture::Kind;
use tickwell::pipeline::Core;
use tickwell::stream::Order;
use tickwell_tables::rows::{Header, TRADES};

use crate::run::{FEED, Run, SECONDS};
use crate::support::binance::{Script, USDM};
use crate::support::inputs::{Input, mixed_market, record};
use crate::support::replay::Replay;
use crate::support::rows::{Published, nums};
use crate::support::stages::assert_every_layout_gives;
use crate::support::{assert_contains, config};
use crate::{stream, sums, told, trade, warmed_up};

pub const EVERY_KIND: &str = include_str!("every_kind.toml");

fn names() -> Vec<String> {
    config(EVERY_KIND).plan.streams.all.iter().map(|query| query.name.clone()).collect()
}

fn order(beside: &Input, payload: String) -> Input {
    Input { kind: Kind::Stream, payload, ..beside.clone() }
}

/// By stream and instrument, each row without what says when it was published.
fn contents(rows: &Published) -> BTreeMap<(String, i64), Vec<Vec<u64>>> {
    let mut contents = BTreeMap::<_, Vec<_>>::new();
    for name in names() {
        assert!(rows[&name].len() > 1, "{name} has too few rows");
        for row in &rows[&name] {
            let head = [row.int("event_time") as u64, Header::of(row.words()).complete.into()];
            let words = [&head, &row.words()[Header::WORDS..]].concat();
            contents.entry((name.clone(), row.int("instrument"))).or_default().push(words);
        }
    }
    contents
}

#[test]
fn a_pause_changes_only_when_rows_come_whatever_the_threads() {
    let (inputs, _) = record(&mixed_market(12));
    let expected = contents(&Replay::all(EVERY_KIND, &inputs));
    for (round, paused) in [names(), vec!["seconds".into(), "large".into()], vec!["longer".into()]].iter().enumerate() {
        let mut inputs = inputs.clone();
        for (place, verb) in [(inputs.len() * 3 / 4, "resume"), (inputs.len() / 4, "pause")] {
            paused.iter().for_each(|name| inputs.insert(place, order(&inputs[place], format!("{verb} {name}"))));
        }
        let rows = Replay::all(EVERY_KIND, &inputs);
        assert!(contents(&rows) == expected, "{paused:?}");
        if round == 0 {
            assert_every_layout_gives(EVERY_KIND, &inputs, &rows);
        }
    }
}

#[test]
fn a_saved_core_goes_on_bit_for_bit_even_while_catching_up() {
    let (mut inputs, _) = record(&mixed_market(8));
    let resumed_at = inputs.len() / 2;
    for (place, verb) in [(resumed_at, "resume"), (50, "pause")] {
        inputs.insert(place, order(&inputs[place], format!("{verb} wide")));
    }
    let mut replay = Replay::new(EVERY_KIND);
    for (place, input) in inputs.iter().enumerate() {
        if place % 400 == 0 || place == resumed_at + 2 {
            replay.core = Core::restore(&replay.core.save().unwrap()).unwrap();
        }
        replay.feed(input);
    }
    replay.end().assert_same_as(&Replay::all(EVERY_KIND, &inputs));
}

#[test]
fn catching_up_takes_a_slice_with_each_message_and_reports_what_was_not_retained() {
    let config = stream("s", "SELECT size FROM cdm_trade_enriched", "") + "[tables]\nrows = 512";
    let mut script = Script::new(USDM, &config);
    script.trade("100:1", true).input(Kind::Stream, "pause s");
    (2..=600).for_each(|size| _ = script.trade(&format!("100:{size}"), true));
    assert_eq!(script["s"].len(), 1);
    assert_eq!(script.input(Kind::Stream, "resume s")["s"].len(), 1 + 256);
    assert_eq!(script.trade("100:601", true)["s"].len(), 1 + 256 + 9);
    assert_eq!(nums(&script.tick(20)["s"], "size"), [1].into_iter().chain(89..=601).map(f64::from).collect::<Vec<_>>());
    let [gap] = &script.events("gap")[..] else { panic!() };
    assert_eq!(gap.int("count"), 87);
    assert_contains(gap.text("detail"), &["the stream s has missed 87 rows"]);
}

#[test]
fn the_windows_around_missed_rows_are_incomplete() {
    let mut script = warmed_up(&(sums(SECONDS, "") + "[tables]\nrows = 64"));
    trade(&mut script, &[(100, 100, 1)]);
    script.input(Kind::Stream, "pause s");
    trade(&mut script, &(2..100).map(|step| (step * 100, step * 100, 1)).collect::<Vec<_>>());
    script.input(Kind::Stream, "resume s").tick(20_000);
    assert!(told(&script["s"]).starts_with("0..1000=1? 3000..4000=4? 4000..5000=10 "), "{}", told(&script["s"]));
}

#[test]
fn a_window_of_a_missed_row_is_incomplete_though_earlier_rows_were_kept() {
    let mut script = warmed_up(&(sums(SECONDS, "") + "[tables]\nrows = 64"));
    script.input(Kind::Stream, "pause s");
    trade(&mut script, &[(2050, 2050, 1000)]);
    trade(&mut script, &(0..64).map(|step| (2100 + step * 50, 500 + step * 50, 1)).collect::<Vec<_>>());
    script.input(Kind::Stream, "resume s").tick(20_000);
    assert_eq!(told(&script["s"]), "0..1000=10? 1000..2000=20? 2000..3000=20? 3000..4000=14");
}

#[test]
fn a_missed_row_makes_its_window_incomplete_though_that_was_published() {
    let mut script = warmed_up(&(sums(SECONDS, "") + "[tables]\nrows = 64"));
    trade(&mut script, &[(100, 100, 1), (1500, 1500, 1)]);
    script.input(Kind::Stream, "pause s");
    trade(&mut script, &[(1600, 200, 1000)]);
    trade(&mut script, &[(1700, 1700, 1); 64]);
    script.input(Kind::Stream, "resume s").tick(20_000);
    assert_eq!(told(&script["s"]), "0..1000=1 0..1000=1r1? 1000..2000=65?");
}

#[test]
fn the_times_of_missed_rows_outlast_a_restart_and_a_change_of_the_query() {
    let text = |having: &str| sums(&format!("{SECONDS} {having}"), "") + "[tables]\nrows = 64";
    let paused = || {
        let mut run = Run::new(&text(""));
        run.play(|script| trade(script.input(Kind::Stream, "pause s"), &[(2050, 2050, 1000)]));
        run.play(|script| trade(script, &[(2100, 500, 1); 64]));
        run
    };
    let later =
        |script: &mut Script| trade(script, &[(2200, 600, 1), (2300, 2300, 2), (3100, 3100, 4), (5000, 5000, 8)]);
    let mut restarted = paused();
    restarted.restart();
    restarted.play(|script| _ = script.tick(2150));
    assert_eq!(restarted.play(later), "0..1000=65? 2000..3000=2? 3000..4000=4");
    let mut changed = paused();
    changed.reload(&format!("{FEED}{}", text("HAVING v > 0")));
    changed.play(|script| _ = script.input(Kind::Stream, "resume s"));
    assert_eq!(changed.play(later), "0..1000=1? 2000..3000=2? 3000..4000=4");
}

#[test]
fn missed_rows_count_against_an_instrument_whose_venue_is_heard_from_later() {
    let mut run =
        Run::new(&(sums(SECONDS, "") + "[[feed]]\nvenue = 'okx'\nsymbols = ['BTC-USDT']\n[tables]\nrows = 64"));
    run.play(|script| _ = script.input(Kind::Stream, "pause s"));
    run.play(|script| trade(script, &Vec::from_iter((1..=100).map(|step| (step * 20, step * 20, 1)))));
    run.restart();
    let other = Input { venue: "okx".into(), kind: Kind::Tick, payload: String::new(), ..run.script.inputs[0].clone() };
    run.script.inputs.insert(0, other);
    let windows = run.play(|script| trade(script.tick(2100), &[(9000, 9000, 1)]));
    assert!(windows.starts_with("0..1000=13? "), "{windows}");
}

#[test]
fn one_input_holds_all_new_streams_before_it_brings_them_rows() {
    let copy = |name| stream(name, "SELECT volume FROM cdm_time_bars", "");
    let text = copy("a") + &copy("b") + "[[bar]]\ntype = 'time'\ninterval = '1s'";
    let hold = Order::hold(&Vec::from_iter(&config(&text).plan.streams.all)).unwrap();
    let mut script = Script::new(USDM, &text);
    trade(&mut script, &[(100, 100, 1)]);
    script.at(2000).input(Kind::Stream, &hold);
    assert_eq!(["cdm_time_bars", "a", "b"].map(|table| script[table].len()), [1, 0, 0]);
    assert_eq!(script.input(Kind::Stream, "release b")["b"].len(), 1);
}

#[test]
fn a_reload_keeps_the_windows_of_the_same_query_and_flushes_those_of_another() {
    let mut run = Run::new(&sums(SECONDS, ""));
    run.play(|script| trade(script, &[(100, 100, 1)]));
    let other = stream("other", "SELECT price FROM cdm_trade_enriched", "");
    run.reload(&format!("{FEED}{other}{}", sums(&format!("\n{SECONDS} -- as before"), "grace = '100ms'")));
    assert_eq!(run.play(|script| trade(script, &[(200, 200, 2), (1100, 1100, 4)])), "0..1000=3");
    run.reload(&format!("{FEED}{}", sums(&format!("{SECONDS} HAVING v > 0"), "")));
    let rows = run.play(|script| trade(script, &[(1200, 1200, 8), (2100, 2100, 16), (4000, 4000, 1)]));
    assert_eq!(rows, "0..1000=3 1000..2000=4? 1000..2000=8r1? 2000..3000=16");
    assert_eq!(run.sink.published["other"].len(), 2);
}

#[test]
fn a_stream_starts_afresh_only_if_a_feature_that_it_uses_changes() {
    let text = |used: &str, unused: &str| {
        let feature =
            |name, formula| format!("[[feature]]\nname = '{name}'\ninput = '{TRADES}'\nformula = '{formula}'\n");
        let sql = format!("SELECT sum(f) AS v FROM {TRADES}_features GROUP BY symbol, {SECONDS}");
        feature("g", unused) + &feature("f", used) + &stream("s", &sql, "")
    };
    let mut run = Run::new(&text("size", "price"));
    run.play(|script| trade(script, &[(100, 100, 1)]));
    run.reload(&format!("{FEED}{}", text("size", "price * 2")));
    assert_eq!(run.play(|script| trade(script, &[(200, 200, 2)])), "");
    run.reload(&format!("{FEED}{}", text("size * 2", "price * 2")));
    assert_eq!(run.play(|_| {}), "0..1000=3?");
}

#[test]
fn an_instrument_that_is_removed_is_flushed_and_revises_that_window_if_it_comes_back() {
    let mut run = Run::new(&sums(SECONDS, ""));
    run.play(|script| trade(script, &[(100, 100, 1)]));
    run.reload(&(FEED.replace("BTC", "ETH") + &sums(SECONDS, "")));
    assert_eq!(run.play(|script| _ = script.tick(200)), "0..1000=1?");
    run.reload(&format!("{FEED}{}", sums(SECONDS, "")));
    assert_eq!(
        run.play(|script| trade(script.open("trade"), &[(300, 300, 2), (2000, 2000, 1)])),
        "0..1000=1? 0..1000=3r1?"
    );
}

#[test]
fn a_restart_goes_on_with_the_open_window_and_with_what_waited_in_a_pause() {
    let mut run = Run::new(&sums(SECONDS, ""));
    run.play(|script| trade(script, &[(100, 100, 1)]));
    run.restart();
    assert_eq!(run.play(|script| trade(script, &[(300, 300, 2), (1300, 1300, 4)])), "0..1000=1? 0..1000=3r1?");
    run.play(|script| trade(script.input(Kind::Stream, "pause s"), &[(1400, 1400, 8), (2500, 2500, 16)]));
    run.restart();
    let rows = run.play(|script| trade(script, &[(5000, 5000, 1)]));
    assert_eq!(rows, "0..1000=1? 0..1000=3r1? 1000..2000=12 2000..3000=16?");
}

#[test]
fn waiting_rows_outlast_a_feature_that_the_stream_does_not_use() {
    let feature = |name, formula| format!("[[feature]]\nname = '{name}'\ninput = '{TRADES}'\nformula = '{formula}'\n");
    let sql = format!("SELECT sum(f) AS v FROM {TRADES}_features GROUP BY symbol, {SECONDS}");
    let text = feature("f", "size") + &stream("s", &sql, "");
    let mut run = Run::new(&text);
    run.play(|script| trade(script.input(Kind::Stream, "pause s"), &[(100, 100, 1)]));
    run.reload(&format!("{FEED}{}{text}", feature("before", "price")));
    run.play(|script| trade(script, &[(200, 200, 2)]));
    assert_eq!(run.play(|script| _ = script.input(Kind::Stream, "resume s").tick(2000)), "0..1000=3");
    assert!(run.sink.published.events("gap").is_empty());
}

#[test]
fn a_removal_leaves_no_trade_to_vouch_for_the_window_of_the_last() {
    let mut run = Run::new(&sums(SECONDS, ""));
    run.play(|script| trade(script, &[(100, 100, 1), (1100, 1100, 2)]));
    run.play(|script| _ = script.tick(3000));
    run.reload(&(FEED.replace("BTC", "ETH") + &sums(SECONDS, "")));
    assert_eq!(run.play(|_| {}), "0..1000=1 1000..2000=2 1000..2000=2r1?");
}

#[test]
fn a_clean_stop_cuts_a_count_window() {
    let mut run = Run::new(&sums("COUNT_WINDOW(3)", "grace = '0s'"));
    run.play(|script| trade(script, &[(100, 100, 1)]));
    run.restart();
    let rows = run.play(|script| trade(script, &[(200, 200, 2), (300, 300, 4), (400, 400, 8)]));
    assert_eq!(rows, "-100000..100=1001? 200..400=14?");
}
