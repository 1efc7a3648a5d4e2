use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tickwell_tables::rows::{QUOTES, TRADES};

use crate::parquet_rows::{self as parquet, Contents, assert_same};
use crate::site::*;
use crate::support::assert_contains;
use crate::support::process::eventually;
use crate::support::rows::{Row, ints};

const BITCOIN: [&str; 1] = ["binance-usdm:BTCUSDT"];
const BARS: &str = "[[bar]]\ntype = 'time'\ninterval = '1s'\n";
const TICK_BARS: &str = "[[bar]]\ntype = 'tick'\nthreshold = 5\n";
const POLL: &str = "[[poll]]\nname = 'interest'\nvenue = 'binance-usdm'\nurl = '/fapi/v1/openInterest?symbol={symbol}'\n\
    heartbeat = '200ms'\ntime = 'time'\ncolumns = { amount = 'openInterest' }\n";

fn archive(interval: &str) -> String {
    format!("[store]\narchive = true\ninterval = '{interval}'\nkeep_free = '1MiB'\n")
}

fn config(site: &Site, interval: &str) -> String {
    format!("{}{RECORD}{BARS}{}", site.feeds(&BITCOIN, ""), archive(interval))
}

fn flowing(interval: &str) -> Site {
    let mut site = Site::new(&BITCOIN, 2.0);
    site.start(&config(&site, interval));
    site.flow(&BITCOIN, 10);
    site
}

/// Without `publish_time`, and with the shards' rows about one feed in one order.
fn results(site: &Site, store: &str) -> Contents {
    let mut contents = parquet::contents(&site.scratch.path(store));
    for (partition, rows) in &mut contents {
        rows.iter_mut().for_each(|row| drop(row.remove("publish_time").unwrap()));
        if partition.contains("__HIVE") {
            rows.sort_by_key(|row| row["event_id"].to_string());
        }
    }
    contents
}

fn count(site: &Site, table: &str) -> usize {
    parquet::select(&parquet::contents(&site.scratch.path("store")), &[&format!("{table}/")]).len()
}

#[track_caller]
fn assert_equals_batch(site: &Site) {
    site.scratch.exits(0, "batch recordings --store batched");
    assert_same(&results(site, "store"), &results(site, "batched"), "the archive and batch");
}

/// The store has just the rows that a reader of the tables got.
#[track_caller]
fn assert_whole(site: &Site) {
    let stored = results(site, "store");
    for (table, rows) in &site.rows.0 {
        assert_eq!(parquet::select(&stored, &[&format!("{table}/")]).len(), rows.len(), "{table}");
    }
}

#[track_caller]
fn wait_for_status(site: &Site, condition: impl Fn(&Value) -> bool) -> Value {
    let mut status = Value::Null;
    let has_held = eventually(|| {
        let mut process = site.scratch.start("status --json");
        assert!(eventually(|| process.has_ended()));
        status = serde_json::from_str(&process.stdout()).unwrap();
        status["archive"].is_object() && condition(&status["archive"])
    });
    assert!(has_held, "{status}");
    status
}

fn gaps(site: &Site) -> Vec<String> {
    fs::read_to_string(site.scratch.path("store/archive-gaps.txt"))
        .unwrap_or_default()
        .lines()
        .map(Into::into)
        .collect()
}

/// Runs the command that a gap names, as a user would.
fn rebuild(gap: &str) {
    let arguments = gap.split_once("rebuild them with: tickwell ").unwrap().1;
    let script = format!("\"$0\" {arguments}");
    let done = Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_tickwell")]).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
}

/// Until the trades from this one on are.
fn wait_until_recorded(site: &Site, first: usize) {
    let ids = |trades: &[Row]| BTreeSet::from_iter(ints(trades, "event_id"));
    let published = ids(&site.rows[TRADES][first..]);
    assert!(eventually(|| replay(&site.files())
        .0
        .get(TRADES)
        .is_some_and(|trades| ids(trades).is_superset(&published))));
}

fn lock_store(site: &Site) -> File {
    let marker = File::open(site.scratch.path("store/.tickwell-store")).unwrap();
    marker.lock().unwrap();
    marker
}

#[test]
fn the_archive_of_two_shards_equals_batch_over_the_recording_across_reloads_and_a_restart() {
    let all = ["binance-usdm:BTCUSDT", "binance-usdm:ETHUSDT", "kraken:BTC/USD"];
    let mut site = Site::new(&all, 1.0);
    let common = format!("[[shard]]\n[[shard]]\n{RECORD}{BARS}{}", archive("1s"));
    let first = site.feeds(&all[..2], "") + &common + &feature("high", TRADES, "rolling_max(price, 5)");
    // Another instrument, new tables, and other columns in two.
    let second = site.feeds(&all, "") + &common + TICK_BARS + &feature("low", TRADES, "rolling_min(price, 5)");
    let second = second + POLL + "[book]\nlevels = 3\n";
    site.start(&first);
    site.flow(&all[..2], 10);
    site.reload(&second);
    site.flow(&all, 10);
    site.reload(&first);
    site.reload(&second);
    site.flow(&all, 5);
    site.stop();
    site.start(&second);
    site.flow(&all, 10);
    site.wait_until("polled", |rows| !rows["interest"].is_empty());
    site.stop();

    let shards: BTreeSet<_> = site.rows[TRADES].iter().map(|it| it.int("event_id") >> 56).collect();
    assert_eq!(shards.len(), 2);
    assert!(count(&site, "cdm_tick_bars") > 0 && gaps(&site).is_empty());
    assert_whole(&site);
    assert_equals_batch(&site);
    // Each stage finds that the archived rows of the other fit its own.
    for stage in ["feature", "state"] {
        site.scratch.exits(0, &format!("batch recordings --stage {stage}"));
        assert_same(&results(&site, "store"), &results(&site, "batched"), stage);
    }
}

#[test]
fn a_killed_runs_rows_are_reported_at_the_next_start_and_rebuilt_while_that_runs() {
    let mut site = flowing("1h");
    let (recorded, first_time) = (site.rows[TRADES].len(), site.rows[TRADES][0].int("recv_time"));
    wait_until_recorded(&site, 0);
    site.kill();
    let before_restart = site.rows[TRADES].len();
    site.start(&config(&site, "1h"));
    site.flow(&BITCOIN, 10);
    wait_until_recorded(&site, before_restart);

    let [gap] = &gaps(&site)[..] else { panic!("{:?}", gaps(&site)) };
    let from: jiff::Timestamp = gap.split(' ').nth(5).unwrap().parse().unwrap();
    assert!(from.as_nanosecond() <= first_time.into(), "{gap}");
    assert_contains(&site.process().stderr(), &[gap]);
    wait_for_status(&site, |archive| archive["gaps"] == 1);
    assert_contains(&site.scratch.exits(1, "status").stdout(), &["the archive: a gap was found", gap]);
    assert_eq!(count(&site, TRADES), 0);

    // This also stores rows that the appliance has yet to commit.
    rebuild(gap);
    assert!(count(&site, TRADES) >= recorded + 10);
    site.flow(&BITCOIN, 10);
    site.stop();
    assert_equals_batch(&site);
    site.start(&config(&site, "1h"));
    site.stop();
    assert_eq!(gaps(&site).len(), 1);
}

#[test]
fn rows_that_ran_out_of_the_log_while_the_disk_failed_are_counted_and_rebuilt() {
    let site = Site::new(&BITCOIN, 2.0);
    site.configure(&(config(&site, "200ms") + "[tables.cdm_quotes]\nrows = 64\n"));
    let mut process = site.scratch.start("run");
    process.wait_for_log("publishing");
    wait_for_status(&site, |archive| archive["rows"].as_u64() > Some(0));

    // No draft can be begun in a store whose folder of drafts is a file.
    let drafts = site.scratch.path("store/.drafts");
    // A commit that fails halfway counts rows as missed that it has stored.
    let between_commits = lock_store(&site);
    assert!(eventually(|| fs::remove_dir_all(&drafts).is_ok() && fs::write(&drafts, "").is_ok()));
    drop(between_commits);
    let status = wait_for_status(&site, |archive| archive["error"].as_str().unwrap().contains("cannot open the store"));
    assert_eq!(status["healthy"], false);
    let quotes = site.tables().reader(QUOTES, tickwell_tables::Start::Newest).unwrap();
    let written = quotes.rows_written();
    assert!(eventually(|| quotes.rows_written() > written + 100));
    fs::remove_file(&drafts).unwrap();
    process.wait_for_log("the log of cdm_quotes ran ahead");
    wait_for_status(&site, |archive| archive["error"] == "");
    process.terminate();

    let archive = wait_for_status(&site, |_| true)["archive"].clone();
    let stored = results(&site, "store").values().map(Vec::len).sum::<usize>();
    assert_eq!(archive["rows"], stored, "{}", process.stderr());
    gaps(&site).iter().for_each(|gap| rebuild(gap));
    assert_equals_batch(&site);
    assert_eq!(archive["rows_missed"], results(&site, "store").values().map(Vec::len).sum::<usize>() - stored);
    assert_eq!(count(&site, QUOTES) as u64, quotes.rows_written());
}

#[test]
fn a_locked_store_costs_no_row_and_holds_up_no_reload_or_restart() {
    let mut site = flowing("200ms");
    let lock = lock_store(&site);
    site.reload(&(config(&site, "200ms") + TICK_BARS));
    wait_for_status(&site, |archive| archive["error"].as_str().unwrap().contains("locked"));
    site.flow(&BITCOIN, 10);
    drop(lock);
    wait_for_status(&site, |archive| archive["error"] == "");
    site.stop();
    assert_whole(&site);

    let lock = lock_store(&site);
    site.start(&config(&site, "200ms"));
    site.flow(&BITCOIN, 10);
    site.stop();
    assert_contains(&site.process().stderr(), &["did not answer before the stop; rebuild them with"]);
    drop(lock);
    site.start(&config(&site, "200ms"));
    site.stop();
    assert_eq!(gaps(&site).len(), 1);
}

#[test]
fn a_disk_that_is_nearly_full_is_left_alone_and_the_run_is_reported_missing() {
    let mut site = Site::new(&BITCOIN, 2.0);
    site.start(&config(&site, "200ms").replace("1MiB", "1EiB").replace(RECORD, ""));
    site.flow(&BITCOIN, 5);
    wait_for_status(&site, |archive| archive["error"].as_str().unwrap().contains("keep_free"));
    site.stop();
    assert!(results(&site, "store").is_empty());
    assert_contains(&gaps(&site).concat(), &["failing at the stop", "no recording"]);
}

#[test]
fn what_the_store_cannot_take_is_refused_at_the_start_and_on_reload() {
    let both = ["binance-usdm:BTCUSDT", "binance-usdm:ETHUSDT"];
    let mut site = Site::new(&both, 2.0);
    let [aggregated, fills] = ["", "name = 'fills'\ntrades = 'fills'\n"].map(|keys| site.feeds(&both[..1], keys));
    let other = site.feeds(&both[1..], "name = 'other'\n") + &archive("1h");
    let refused = |site: &Site, status, command, config: String, reason| {
        site.configure(&config);
        assert_contains(&site.scratch.exits(status, command).stderr(), &[reason]);
    };
    site.start(&(aggregated + &other));
    site.flow(&both, 3);
    site.reload(&other);
    refused(&site, 2, "reload", fills.clone() + &other, "has been archived from aggregated trades");
    refused(&site, 2, "reload", other.clone() + "dir = 'elsewhere'\n", "[store] takes a restart");
    refused(&site, 2, "reload", other.clone() + "tables = ['cdm_quotes']\n", "[store] takes a restart");
    refused(&site, 2, "reload", other.clone() + &feature("date", TRADES, "price"), "another name");
    site.configure(&other);
    site.stop();

    refused(&site, 2, "run", fills.clone() + &other, "set `trades` in its [[feed]]");
    refused(&site, 1, "run", other.clone() + "dir = 'tickwell.toml'\n", "cannot open the store");
    site.start(&other);
    refused(&site, 2, "reload", fills + &other, "from aggregated trades in the store");
}

#[test]
fn the_files_of_a_day_that_is_over_are_joined_and_only_the_tables_asked_for_are_kept() {
    let mut site = Site::new(&BITCOIN, 2.0);
    let config = config(&site, "100ms") + "tables = ['cdm_lob_l2', 'cdm_trade_enriched']\n";
    let files = |site: &Site, pattern: &str| -> Vec<PathBuf> {
        glob::glob(site.scratch.path(&format!("store/{pattern}")).to_str().unwrap()).unwrap().flatten().collect()
    };
    site.start(&config);
    site.flow(&BITCOIN, 10);
    assert!(eventually(|| files(&site, "cdm_lob_l2/**/*.parquet").len() > 3));
    site.reload(&(config.clone() + "[book]\nlevels = 3\n"));
    let before_reload = files(&site, "cdm_lob_l2/**/*.parquet").len();
    assert!(eventually(|| files(&site, "cdm_lob_l2/**/*.parquet").len() > before_reload + 3));
    site.stop();
    assert_eq!(files(&site, "*/venue=*").len(), 2);

    for file in files(&site, "*/*/*/date=*/*") {
        let past = file.parent().unwrap().with_file_name("date=2020-01-01");
        fs::create_dir_all(&past).and_then(|()| fs::rename(&file, past.join(file.file_name().unwrap()))).unwrap();
    }
    let mut expected = results(&site, "store");
    site.start(&config);
    // The books' lists differ in length, but their columns are alike.
    assert!(eventually(|| files(&site, "*/*/*/date=2020-01-01/*").len() == 2));
    site.stop();
    let mut joined = results(&site, "store");
    [&mut expected, &mut joined].into_iter().for_each(|it| it.retain(|partition, _| partition.contains("2020-01-01")));
    assert_same(&joined, &expected, "after compaction");
}
