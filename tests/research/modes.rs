//! What a run replaces, what it leaves, and what it refuses.

use std::os::unix::fs::MetadataExt;

use crate::stored::{assert_same, contents, number, select};
use crate::support::assert_contains;
use crate::support::process::eventually;
use crate::tapes::{DATES, FIRST_MS, Site, Trade, agg_trades, of_day, tape};

fn inodes(site: &Site, date: &str) -> Vec<u64> {
    let files = glob::glob(&format!("{}/*/*/*/date={date}/*", site.0.path("store").display())).unwrap();
    files.map(|path| path.unwrap().metadata().unwrap().ino()).collect()
}

fn file_of_day_1(site: &Site, trades: &[Trade]) {
    site.0.write(&format!("1/AAAUSDT-aggTrades-{}.csv", DATES[1]), agg_trades(trades));
}

#[test]
fn a_corrected_day_replaces_that_day_alone_and_says_that_later_ones_are_outdated() {
    let site = Site::binance();
    site.batches("store", &["0 1 2"]);
    let before = [inodes(&site, DATES[0]), inodes(&site, DATES[2])];
    file_of_day_1(&site, &of_day(&tape(1), 1).into_iter().map(|trade| Trade { size: 50, ..trade }).collect::<Vec<_>>());
    assert_contains(&site.batch(0, "store", "0 1 2 @1"), &["later rows of binance-usdm:AAAUSDT that", DATES[1]]);
    assert_eq!([inodes(&site, DATES[0]), inodes(&site, DATES[2])], before);
    assert!(!site.batch(0, "store", "0 1 2 @2").contains("warning"));
    assert_same(&site.batches("store", &[]), &site.batches("whole", &["0 1 2"]), "corrected");
}

#[test]
fn a_file_that_has_become_shorter_leaves_no_old_rows() {
    let site = Site::binance();
    site.batches("store", &["0 1"]);
    file_of_day_1(&site, &of_day(&tape(1), 1)[..9]);
    assert_same(&site.batches("store", &["1"]), &site.batches("whole", &["0 1"]), "shorter");
}

#[test]
fn days_and_tables_that_the_input_lacks_are_left_alone() {
    let site = Site::binance();
    site.0.write("quotes.csv", format!("time,symbol,bid,ask\n{},AAAUSDT,99,101\n", FIRST_MS + 40_000_000));
    let whole = site.batches("store", &["0 1 2 quotes.csv"]);
    let after = site.batches("store", &["0 2 --afresh"]);
    for parts in [["cdm_quotes/", DATES[0]], ["cdm_trade_enriched/", DATES[1]]] {
        assert!(!select(&whole, &parts).is_empty() && select(&after, &parts) == select(&whole, &parts), "{parts:?}");
    }
}

#[test]
fn append_keeps_what_is_there_and_overwrite_keeps_only_other_instruments() {
    let site = Site::binance();
    let whole = site.batches("store", &["0 1 2"]);
    file_of_day_1(&site, &of_day(&tape(1), 1).into_iter().map(|trade| Trade { size: 50, ..trade }).collect::<Vec<_>>());
    let appended = site.batches("store", &["0 1 2 --write-mode append"]);
    assert_eq!(select(&appended, &["cdm_trade_enriched/"]), select(&whole, &["cdm_trade_enriched/"]));
    let overwritten = site.batches("store", &["1 --symbols AAAUSDT --write-mode overwrite"]);
    let trades = select(&overwritten, &["cdm_trade_enriched/", "AAAUSDT"]);
    assert!(trades.len() == of_day(&tape(1), 1).len() && trades.iter().all(|trade| number(trade, "size") == 50.0));
    assert_eq!(select(&overwritten, &["BBBUSDT"]), select(&whole, &["BBBUSDT"]));
}

#[test]
fn fills_and_aggregated_trades_are_never_one_series() {
    let site = Site::binance();
    let fills = format!("AAAUSDT-trades-{}.csv", DATES[2]);
    site.0.write(&fills, format!("id,price,qty,quote_qty,time,is_buyer_maker\n7,100,1,100,{},true\n", tape(1)[131].ms));
    let before = site.batches("store", &["0 1"]);
    assert_contains(&site.batch(1, "other", &format!("0 {fills}")), &[&fills, "never mixes"]);
    assert_contains(&site.batch(1, "store", &fills), &["from aggregated trades", "from single fills", "overwrite"]);
    assert_same(&site.batches("store", &[]), &before, "refused");
    let overwritten = site.batches("store", &[&format!("{fills} --write-mode overwrite")]);
    assert_eq!(select(&overwritten, &["cdm_trade_enriched/", "AAAUSDT"]).len(), 1);
}

#[test]
fn wrong_input_and_wrong_calls_are_named_and_change_nothing() {
    let site = Site::binance();
    let before = site.batches("store", &["0 1"]);
    site.0.write("AAAUSDT-aggTrades-2024-10.csv", agg_trades(&tape(1)));
    assert_contains(
        &site.batch(1, "store", "1 AAAUSDT-aggTrades-2024-10.csv"),
        &["both have trades of", "2024-10-18.csv"],
    );
    site.0.write(
        &format!("2/BBBUSDT-aggTrades-{}.csv", DATES[2]),
        agg_trades(&of_day(&tape(2), 2)) + "9,oops,1,9,9,1729382399999,true\n",
    );
    assert_contains(&site.batch(1, "store", "0 1 2"), &["BBBUSDT-aggTrades-2024-10-19.csv", "oops"]);
    assert_contains(&site.batch(2, "store", "0 --symbols AAAUSD"), &["no instrument `AAAUSD`", "binance-usdm:AAAUSDT"]);
    assert_contains(&site.batch(2, "store", "0 @2"), &["no data", "range of dates"]);
    assert_contains(&site.batch(2, "store", "1 @0"), &["no data", "range of dates"]);
    assert_contains(&site.batch(2, "store", "0 --start-date 2024-10-19 --end-date 2024-10-17"), &["is after"]);
    assert_contains(&site.batch(2, "store", ""), &["there is no input"]);
    assert_same(&site.batches("store", &[]), &before, "refused");
    site.0.write("store/.tickwell-store", "2\n");
    assert_contains(&site.batch(1, "store", "0"), &["later release"]);
}

#[test]
fn a_killed_run_leaves_the_old_rows_and_the_next_clears_up() {
    let site = Site::binance();
    let before = site.batches("store", &["0 1"]);
    let many =
        (0..300_000).map(|id| Trade { id: id as u64 + 1, ms: FIRST_MS + id * 100, cents: 100, size: 1, sold: false });
    site.0.write("AAAUSDT-aggTrades-2024-10.csv", agg_trades(&many.collect::<Vec<_>>()));
    let drafts =
        |pattern| glob::glob(&format!("{}/.drafts/{pattern}", site.0.path("store").display())).unwrap().count();
    let mut run = site.0.start("batch --venue binance-usdm AAAUSDT-aggTrades-2024-10.csv");
    assert!(eventually(|| drafts("*/*.draft") > 0));
    run.kill();
    assert_same(&contents(&site.0.path("store")), &before, "killed");
    assert_same(&site.batches("store", &["1"]), &before, "the next run");
    assert_eq!(drafts("*"), 0);
}

#[test]
fn runs_at_the_same_time_give_what_one_does() {
    let site = Site::binance();
    std::thread::scope(|scope| {
        for args in ["0 1 2", "0 1 2 @1", "0 1 2", "0 1 2 --symbols AAAUSDT", "0 1 2 @0"] {
            scope.spawn(|| site.batch(0, "store", args));
        }
    });
    assert_same(&site.batches("store", &[]), &site.batches("whole", &["0 1 2"]), "together");
}

#[test]
fn only_the_tables_asked_for_are_kept_and_they_are_the_same() {
    let site = Site::binance();
    let whole = site.batches("whole", &["0 1 2"]);
    let bars = &crate::tapes::CONFIG[..crate::tapes::CONFIG.find("[[feature]]").unwrap()];
    for tables in [r#""cdm_time_bars", "cdm_volume_bars""#, r#""cdm_time_bars""#] {
        let bars =
            if tables.contains("volume") { bars } else { &bars[..bars.find("[[bar]]\ntype = \"volume").unwrap()] };
        site.0.write("tickwell.toml", format!("{bars}[store]\ntables = [{tables}]"));
        let mut expected = whole.clone();
        expected.retain(|partition, _| tables.contains(&format!("\"{}\"", partition.split('/').next().unwrap())));
        assert_same(&site.batches(&tables.len().to_string(), &["0 1", "2"]), &expected, tables);
    }
}

#[test]
fn bars_of_a_busy_tape_are_the_same_with_and_without_its_trades() {
    let (site, mut random, mut ms) = (Site::empty(), fastrand::Rng::with_seed(1), FIRST_MS);
    let trade = |id: u64| {
        ms += [0, 0, 0, 1, 250, 749, 1100][random.usize(..7)];
        // Finer prices begin in mid-bar, and some trades are lost.
        let cents = random.i64(90..110) * if id < 777 { 100 } else { 101 };
        // Now and then a notional is more than 64 bits hold.
        let (cents, size) = if id % 300 < 3 { (cents << 24, u32::MAX >> 4) } else { (cents, random.u32(..9)) };
        Trade { id: id + id / 50, ms, cents, size, sold: random.bool() }
    };
    site.0.write("AAAUSDT-aggTrades-2024-10.csv", agg_trades(&(1..2000).map(trade).collect::<Vec<_>>()));
    // Time bars alone are summed a run of trades at a time.
    let others = ["type = 'cusum'\ntarget = 9", "type = 'time'\ninterval = '700ms'\nfill = true\ngrace = '1ms'"];
    for (place, other) in others.iter().enumerate() {
        let bars = format!("[[bar]]\ntype = 'time'\ninterval = '1s'\n[[bar]]\nname = 'others'\n{other}\n");
        site.0.write("tickwell.toml", &bars);
        let mut whole = site.batches(&format!("whole{place}"), &["AAAUSDT-aggTrades-2024-10.csv"]);
        whole.retain(|partition, _| !partition.contains("trade") && !partition.contains("status"));
        let tables = r#"["cdm_time_bars", "others", "instruments", "feed_events"]"#;
        site.0.write("tickwell.toml", format!("{bars}[store]\ntables = {tables}"));
        assert!(whole.len() == 4 && select(&whole, &["others"]).len() > 100);
        assert_same(&site.batches(&format!("bars{place}"), &["AAAUSDT-aggTrades-2024-10.csv"]), &whole, other);
    }
}

/// Files of AAAUSDT's second day: `am` and `pm`, and `noon` and `eve` for the latter.
fn cut_up() -> Site {
    let (site, day) = (Site::binance(), of_day(&tape(1), 1));
    for (name, trades) in [("am", &day[..20]), ("pm", &day[20..]), ("noon", &day[20..30]), ("eve", &day[30..])] {
        site.0.write(&format!("AAAUSDT-aggTrades-{name}.csv"), agg_trades(trades));
    }
    site
}

#[test]
fn a_run_that_lacks_a_file_of_its_time_is_refused_and_costs_no_rows() {
    let site = cut_up();
    let [am, pm, noon, eve] = ["am", "pm", "noon", "eve"].map(|name| format!("AAAUSDT-aggTrades-{name}.csv"));
    let cases = [
        (vec![format!("0 {am} {pm}")], pm.clone(), &*am),
        (vec![am.clone(), format!("{noon} {eve}")], format!("{eve} --write-mode append"), &noon),
        (vec!["0 1 2".into()], "0 2".into(), "aggTrades-2024-10-18.csv"),
        (vec!["1".into()], pm.clone(), "aggTrades-2024-10-18.csv"),
    ];
    for (number, (runs, refused, lacking)) in cases.iter().enumerate() {
        let store = format!("store-{number}");
        let before = site.batches(&store, &runs.iter().map(String::as_str).collect::<Vec<_>>());
        assert_contains(&site.batch(1, &store, refused), &[lacking, "which this run lacks", "--afresh"]);
        assert_same(&site.batches(&store, &[]), &before, refused);
    }
    let whole = site.batches("whole", &["1"]);
    assert_contains(&site.batch(0, "whole", &am), &["later rows"]);
    assert_same(&site.batches("whole", &[]), &whole, "the morning alone");
}

#[test]
fn append_replaces_only_what_was_flushed() {
    let site = cut_up();
    let before = site.batches("store", &["AAAUSDT-aggTrades-am.csv", "AAAUSDT-aggTrades-pm.csv"]);
    let larger: Vec<_> = of_day(&tape(1), 1)[20..].iter().map(|&trade| Trade { size: 50, ..trade }).collect();
    site.0.write("AAAUSDT-aggTrades-pm.csv", agg_trades(&larger));
    let after = site.batches("store", &["AAAUSDT-aggTrades-pm.csv --write-mode append"]);
    assert_eq!(select(&after, &["cdm_trade_enriched/"]), select(&before, &["cdm_trade_enriched/"]));
}

#[test]
fn a_series_goes_on_after_an_edit_that_changes_no_row_and_never_restarts_unasked() {
    let (site, config) = (Site::binance(), crate::tapes::CONFIG);
    site.batches("store", &["0"]);
    site.0.write("tickwell.toml", format!("# A comment\n{}[record]\ndir = \"x\"", config.replace(" = ", "=")));
    assert_same(&site.batches("store", &["1"]), &site.batches("whole", &["0 1"]), "edited");
    site.0.write("tickwell.toml", config.replace("30)", "31)"));
    assert_contains(&site.batch(1, "store", "2"), &["cannot go on from its stored rows of 2024-10-18", "--afresh"]);
    assert_contains(&site.batch(0, "store", "0 1 2 @2"), &["before this range were computed under another"]);
}

#[test]
fn features_are_not_computed_without_the_instruments_that_they_read() {
    let site = Site::binance();
    let feature = "[[feature]]\nname = \"gap\"\ninput = \"cdm_time_bars\"\nformula = 'close - of(\"binance-usdm:BBBUSDT\", close)'";
    site.0.write("tickwell.toml", format!("{}{feature}", crate::tapes::CONFIG));
    let whole = site.batches("store", &["0"]);
    assert_same(&site.batches("store", &["0 --symbols AAAUSDT"]), &whole, "one of the two");
    assert_contains(&site.batch(1, "store", "0/AAAUSDT-aggTrades-2024-10-17.csv"), &["read binance-usdm:BBBUSDT"]);
}

#[test]
fn files_without_ids_that_share_a_moment_are_refused() {
    let site = Site::empty();
    for (name, seconds) in [("one.csv", [1, 2]), ("two.csv", [2, 3])] {
        let rows = seconds.map(|second| format!("2024-10-18T10:00:0{second}Z,X,1,1\n"));
        site.0.write(name, format!("time,symbol,price,size\n{}", rows.concat()));
    }
    assert_contains(&site.batch(1, "store", "one.csv two.csv"), &["both have trades of", "10:00:02"]);
}
