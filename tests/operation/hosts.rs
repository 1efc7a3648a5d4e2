//! What a host can do to the appliance.

use std::path::PathBuf;
use std::process::Command;

use tickwell::config::DEFAULTS;
use tickwell_tables::rows::{BOOKS, FEED_EVENTS, QUOTES, TRADES};

use crate::site::*;
use crate::support::frozen::Frozen;
use crate::support::process::{Process, eventually};
use crate::support::rows::{Published, Row, ints};
use crate::support::truth::assert_true;
use crate::support::{SECOND, assert_contains, note_skipped};

const PAIR: [&str; 2] = ["binance-usdm:BTCUSDT", "okx:BTC-USDT-SWAP"];
const TICKWELL: &str = env!("CARGO_BIN_EXE_tickwell");

/// Runs it with a tmpfs of its own at `dir`, if this machine lets anyone mount one.
fn run_with_tmpfs(site: &Site, dir: &str, size: &str) -> Option<Process> {
    std::fs::create_dir(site.scratch.path(dir)).unwrap();
    let mount = format!("mount -t tmpfs -o size={size},mode=750 tmpfs {dir}");
    site.scratch.write("run.sh", format!("{mount} && exec {TICKWELL} run"));
    let trial = Command::new("unshare").args(["-Urm", "sh", "-c", &mount]).current_dir(site.scratch.path("")).output();
    if !trial.is_ok_and(|trial| trial.status.success()) {
        note_skipped("a test on a full file system, as none can be mounted here");
        return None;
    }
    Some(site.scratch.start_program("unshare", "-Urm sh run.sh"))
}

fn has_event(rows: &Published, text: &str) -> bool {
    rows.0.get(FEED_EVENTS).is_some_and(|events| events.iter().any(|event| event.text("detail").contains(text)))
}

/// Waits for the recording to go on. The feeds must have been whole throughout.
fn recover(site: &mut Site) {
    site.wait_until("recording again", |rows| has_event(rows, "the recording goes on"));
    site.flow(&PAIR, 5);
    assert!(site.rows[BOOKS].iter().all(|row| row.is("valid")) && site.rows.events("trade_gap").is_empty());
}

/// The recording marks its gap, and is exact on both sides of it.
fn assert_exact_around_the_gap(files: &[PathBuf], live: &Published) {
    let replayed = replay(files);
    let gap = replayed.events("gap").remove(0);
    assert_contains(gap.text("detail"), &["inputs are missing from the recording"]);
    let (from, until) = (gap.int("event_id"), first_event_id(files.last().unwrap()).unwrap());
    let to = files.iter().filter_map(|file| first_event_id(file)).find(|&first| first > from).unwrap();
    let is_outside = |_: &str, row: &Row| row.int("event_id") < from || (to..until).contains(&row.int("event_id"));
    assert_equal(&select(&replayed, is_outside), &select(live, is_outside));
    let texts = files.iter().map(|file| {
        String::from_utf8(zstd::decode_all(&std::fs::read(file).unwrap()[..]).unwrap_or_default()).unwrap()
    });
    assert_contains(&texts.collect::<String>(), &[&format!("# gap: the {} inputs before this file", to - from)]);
}

#[test]
fn a_full_disk_leaves_a_marked_gap_and_stalls_nothing() {
    let mut site = Site::new(&PAIR, 5.0);
    site.configure(&format!("{}{RECORD}file_size = '32KiB'\n{DEFAULTS}", site.feeds(&PAIR, "")));
    let Some(process) = run_with_tmpfs(&site, "recordings", "8m") else { return };
    let disk = PathBuf::from(format!("/proc/{}/cwd/recordings", process.id()));
    site.adopt(process);
    site.flow(&PAIR, 5);
    std::fs::write(disk.join("filler"), vec![0; 8 << 20]).unwrap_err();
    site.wait_until("told of", |rows| has_event(rows, "No space left"));
    site.flow(&PAIR, 20);
    std::fs::remove_file(disk.join("filler")).unwrap();
    recover(&mut site);
    assert_contains(&site.process().stderr(), &["the recording has a gap"]);

    // The tmpfs ends with the process, so the files are looked at once another has begun.
    let list = || disk.read_dir().unwrap().map(|it| it.unwrap().path()).filter(|it| first_event_id(it).is_some());
    let count = list().count();
    assert!(eventually(|| list().count() > count));
    list().for_each(|file| {
        _ = std::fs::copy(&file, site.scratch.path("recordings").join(file.file_name().unwrap())).unwrap()
    });
    site.stop();
    assert_exact_around_the_gap(&site.files(), &site.rows);
}

#[test]
fn a_disk_that_hangs_leaves_a_marked_gap_and_stalls_nothing() {
    let mut site = Site::new(&PAIR, 5.0);
    site.start(&format!("{}{RECORD}buffer = '512KiB'\nfile_size = '32KiB'\n{DEFAULTS}", site.feeds(&PAIR, "")));
    site.flow(&PAIR, 5);
    let frozen = Frozen::thread(site.process(), "disk-0");
    site.wait_until("told of", |rows| has_event(rows, "the disk is too slow"));
    site.flow(&PAIR, 20);
    drop(frozen);
    recover(&mut site);
    site.stop();
    assert_exact_around_the_gap(&site.files(), &site.rows);
}

#[test]
fn a_recorder_that_gets_no_time_leaves_a_gap_and_gets_its_books_back_without_breaking_the_live_ones() {
    let mut site = Site::new(&PAIR, 5.0);
    let config = format!("{}{RECORD}buffer = '512KiB'\n", site.feeds(&PAIR, ""));
    site.start(&config);
    site.flow(&PAIR, 5);
    let frozen = Frozen::thread(site.process(), "shadow-0");
    site.wait_until("told of", |rows| has_event(rows, "faster than they can be recorded"));
    site.reload(&(config + &feature("doubled", TRADES, "2 * size")));
    site.flow(&PAIR, 5);
    drop(frozen);
    recover(&mut site);
    let has_books_again = |rows: &Published| {
        let Some(gap) = rows.events("gap").first().map(|gap| gap.int("event_id")) else { return false };
        let is_valid =
            |name, row: &Row| row.int("instrument") as u64 == id(name) && row.int("event_id") > gap && row.is("valid");
        PAIR.iter().all(|name| rows[BOOKS].iter().any(|row| is_valid(name, row)))
    };
    assert!(eventually(|| has_books_again(&replay(&site.files()))));
    assert!(site.catch_up()[BOOKS].iter().all(|row| row.is("valid")));
    site.stop();

    let replayed = replay(&site.files());
    site.truths().iter().for_each(|truth| assert_true(&replayed, truth));
    let last_event = |rows: &Published| rows.last("cdm_trade_enriched_features").int("event_id");
    assert_eq!(last_event(&replayed), last_event(&site.rows));
}

#[test]
fn too_small_a_tmpfs_fails_the_start_or_the_reload_and_nothing_else() {
    let site = Site::new(&PAIR[..1], 1.0);
    site.configure(&site.feeds(&PAIR[..1], ""));
    let Some(mut refused) = run_with_tmpfs(&site, "tables", "4m") else { return };
    refused.exits(1);
    assert_contains(&refused.stderr(), &["cannot reserve memory for", "No space left"]);

    std::fs::remove_dir(site.scratch.path("tables")).unwrap();
    let mut process = run_with_tmpfs(&site, "tables", "48m").unwrap();
    process.wait_for_log("publishing");
    let tables = format!("--tables /proc/{}/cwd/tables", process.id());
    site.configure(&(site.feeds(&PAIR[..1], "") + "[book]\nincremental = true\n"));
    assert_contains(&site.scratch.exits(1, &format!("reload {tables}")).stderr(), &["No space left"]);
    site.scratch.exits(0, &format!("tail {QUOTES} -n 3 {tables}"));
    process.terminate();
}

/// Adds the seconds in the file `step` to the system clock of a process that preloads it.
const STEPPED_CLOCK: &str = r#"
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    char text[16] = {0};
    int file = clock == CLOCK_REALTIME ? open("step", O_RDONLY) : -1;
    if (file >= 0) {
        time->tv_sec += read(file, text, sizeof text - 1) > 0 ? atol(text) : 0;
        close(file);
    }
    return result;
}
"#;

#[test]
fn steps_of_the_system_clock_disturb_neither_a_run_nor_a_restart() {
    let mut site = Site::new(&PAIR, 1.0);
    site.scratch.write("clock.c", STEPPED_CLOCK);
    site.scratch.start_program("cc", "-shared -fPIC -o clock.so clock.c").exits(0);
    let bars = "[[bar]]\ntype = 'time'\ninterval = '100ms'\nfill = true\n";
    site.configure(&format!("{}{RECORD}{bars}", site.feeds(&PAIR, "")));
    let run = format!("LD_PRELOAD=./clock.so {TICKWELL} run");
    site.adopt(site.scratch.start_program("env", &run));
    site.flow(&PAIR, 3);
    for step in ["3600", "-7200"] {
        site.scratch.write("step", step);
        site.flow(&PAIR, 3);
    }
    let times = ints(&site.rows[QUOTES], "recv_time");
    assert!(times.is_sorted() && times[times.len() - 1] - times[0] < 600 * SECOND);
    assert_eq!(site.rows.troubles(), [""; 0]);

    for step in ["-7200", "7200"] {
        site.stop();
        site.scratch.write("step", step);
        site.adopt(site.scratch.start_program("env", &run));
        site.flow(&PAIR, 3);
        assert_contains(&site.process().stderr(), &["2 of 2 instruments resume"]);
        let shift = (site.rows.last(QUOTES).int("recv_time") - times[0]) / SECOND - step.parse::<i64>().unwrap();
        assert!((0..600).contains(&shift), "the clock has not stepped");
    }
    assert!(ints(&site.rows[QUOTES], "event_id").is_sorted() && site.rows.events("late").is_empty());
    let last_trade = site.rows.last(TRADES).int("event_time");
    assert!(site.rows["cdm_time_bars"].iter().all(|bar| bar.int("open_time") < last_trade + 60 * SECOND));
    site.stop();
    assert_equal(&replay(&site.files()), &site.rows);
}
