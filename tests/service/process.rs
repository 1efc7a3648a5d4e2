//! Locked memory, and panics.

use std::fs::{self, File};
use std::process::Command;

use tickwell::config::Config;
use tickwell::runtime::Appliance;
use tickwell::service::{exit_on_panic, may_lock_without_limit};
use tickwell_tables::WriterState;

use crate::support::{assert_contains, note_skipped};
use crate::{Site, TICKWELL, has_tools};

#[test]
fn memory_is_locked_as_configured() {
    if !may_lock_without_limit().unwrap() {
        return note_skipped("locking memory, as this user's limit does not allow it");
    }
    // The kernel's flags for a mapping that is locked, and for one that is so only on fault.
    for (lock, expected) in [("off", [false, false]), ("on-fault", [true, true]), ("all", [true, false])] {
        let site = Site::new(&format!("[memory]\nlock = '{lock}'\n"));
        let mut process = site.run("env");
        process.wait_for_log("publishing");
        let maps = fs::read_to_string(format!("/proc/{}/smaps", process.id())).unwrap();
        for mapping in ["[heap]", "cdm_quotes"] {
            let flags = maps.split_once(mapping).unwrap().1.lines().find(|it| it.starts_with("VmFlags")).unwrap();
            assert_eq!([" lo ", " lf "].map(|flag| flags.contains(flag)), expected, "{lock}, {mapping}: {flags}");
        }
    }
}

#[test]
fn locking_under_a_limit_is_refused_at_the_start() {
    if !has_tools(&["prlimit", "setpriv"]) {
        return;
    }
    let site = Site::new("[memory]\nlock = 'on-fault'\n");
    let as_any_user = if rustix::process::geteuid().is_root() { "setpriv --bounding-set -ipc_lock" } else { "" };
    let mut process = site.run(&format!("prlimit --memlock=65536 {as_any_user}"));
    process.exits(1);
    assert_contains(&process.stderr(), &["LimitMEMLOCK=infinity"]);
}

#[test]
#[ignore = "the child process of the next test"]
fn appliance_with_a_thread_that_panics() {
    let Ok(config) = Config::load("tickwell.toml".as_ref()) else { return };
    exit_on_panic();
    let appliance = Appliance::start(&config, "tables".as_ref()).unwrap();
    std::thread::spawn(|| panic!("a thread that nobody joins"));
    appliance.run(&false.into()).unwrap();
}

#[test]
fn a_panic_on_any_thread_ends_the_process_and_leaves_the_tables_dead() {
    let site = Site::new("");
    let args = "--ignored --nocapture appliance_with_a_thread_that_panics";
    let mut process = site.scratch.start_program(std::env::current_exe().unwrap(), args);
    process.exits(1);
    assert_contains(&process.stderr(), &["a thread that nobody joins"]);
    assert_eq!(site.tables().writer(), WriterState::Dead);
}

#[test]
fn the_binary_ends_that_way_too() {
    // `eprintln!` panics if it cannot write, and Rust's own status for a panic is 101.
    let mut command = Command::new(TICKWELL);
    command.args(["validate", "--config", "/dev/null/none"]).stderr(File::create("/dev/full").unwrap());
    assert_eq!(command.status().unwrap().code(), Some(1));
}
