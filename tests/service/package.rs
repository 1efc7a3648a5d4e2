use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use tickwell::config::{Config, MemoryLock};

use crate::support::process::{Scratch, eventually};
use crate::support::{assert_contains, note_skipped};
use crate::{Site, TICKWELL, has_tools, output_of};

const UNIT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/systemd/tickwell.service");

const RECORD: &str = "[record]\ndir = 'recordings'\n[store]\narchive = true\n";

fn analyze(args: &[&str]) -> String {
    output_of(Command::new("systemd-analyze").args(args))
}

fn settings(key: &str) -> Vec<String> {
    let unit = fs::read_to_string(UNIT).unwrap();
    unit.lines().filter_map(|line| Some(line.strip_prefix(key)?.strip_prefix('=')?.to_owned())).collect()
}

#[test]
fn systemd_finds_nothing_wrong_with_the_unit_and_little_exposed() {
    if !has_tools(&["systemd-analyze"]) {
        return;
    }
    // It checks that the commands exist.
    let (scratch, text) = (Scratch::new(), fs::read_to_string(UNIT).unwrap().replace("/usr/bin/tickwell", TICKWELL));
    assert_eq!(analyze(&["verify", "--man=no", scratch.write("tickwell.service", text).to_str().unwrap()]), "");
    analyze(&["security", "--offline=true", "--threshold=24", UNIT]);
}

fn system_calls(name: &str) -> Vec<String> {
    if !name.starts_with('@') {
        return vec![name.to_owned()];
    }
    let group = analyze(&["syscall-filter", name]);
    group
        .lines()
        .filter_map(|line| line.strip_prefix("    "))
        .filter(|it| !it.starts_with('#'))
        .flat_map(system_calls)
        .collect()
}

#[test]
fn the_unit_allows_every_system_call_of_a_pinned_run_on_io_uring_that_records_archives_and_reloads() {
    if !has_tools(&["systemd-analyze", "strace"]) {
        return;
    }
    let mut allowed = BTreeSet::new();
    for line in settings("SystemCallFilter") {
        let calls: BTreeSet<_> = line.trim_start_matches('~').split(' ').flat_map(system_calls).collect();
        allowed = if line.starts_with('~') { &allowed - &calls } else { &allowed | &calls };
    }
    let core = tickwell::runtime::allowed_cores()[0];
    let site = Site::new(&format!("[[shard]]\nfeed_core = {core}\nspin = false\nbackend = 'io-uring'\n{RECORD}"));
    // As a grandchild, strace leaves the appliance as the process that the test signals.
    let mut process = site.run("strace --daemonize --follow-forks --output=calls");
    process.wait_for_log("publishing");
    let tables = site.tables();
    assert!(eventually(|| tables.find("BTCUSDT").is_ok_and(|id| tables.safe_to_act(id).is_ok())));
    site.scratch.exits(0, "reload --tables tables");
    process.terminate();

    let trace = site.scratch.read("calls");
    let calls = trace.lines().filter_map(|line| Some(line.split_whitespace().nth(1)?.split_once('(')?.0.to_owned()));
    let calls: BTreeSet<_> = calls.filter(|call| !call.starts_with('?')).collect();
    assert!(calls.contains("io_uring_setup") && calls.contains("sched_setaffinity"), "{calls:?}");
    assert_eq!(&calls - &allowed, BTreeSet::new());
}

#[test]
fn the_package_installs_into_an_empty_root() {
    if !has_tools(&["dpkg-shlibdeps", "systemd-sysusers"]) {
        return;
    }
    if !rustix::process::geteuid().is_root() {
        return note_skipped("installing the package, which only root can");
    }
    let scratch = Scratch::new();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/build-deb");
    let built = output_of(Command::new(script).arg(scratch.path("out")).arg(TICKWELL));
    let (package, root) = (built.lines().next().unwrap(), scratch.path("root"));
    let depends = output_of(Command::new("dpkg-deb").args(["--field", package, "Depends"]));
    assert_contains(&depends, &["libc6 (>="]);
    assert_eq!(depends.contains("libssl"), cfg!(feature = "kafka"), "{depends}");
    fs::create_dir_all(root.join("var/lib/dpkg")).unwrap();
    let dpkg = |args: [&str; 2]| {
        let options = ["--force-script-chrootless", "--force-depends", "--log=/dev/null"];
        output_of(Command::new("dpkg").arg(format!("--root={}", root.display())).args(options).args(args))
    };
    dpkg(["--install", package]);

    let id = |file: &str, name: &str| -> u32 {
        let entries = fs::read_to_string(root.join(file)).unwrap();
        entries.lines().find_map(|it| it.strip_prefix(&format!("{name}:x:"))?.split(':').next()?.parse().ok()).unwrap()
    };
    let access = |path: &str| root.join(path).metadata().map(|it| (it.uid(), it.gid(), it.mode() & 0o7777)).unwrap();
    let (user, readers) = (id("etc/passwd", &settings("User")[0]), id("etc/group", &settings("Group")[0]));
    assert_eq!(access(&tickwell_tables::DEFAULT_DIR[1..]), (user, readers, 0o750));
    assert_eq!(access("etc/tickwell"), (0, id("etc/group", "tickwell"), 0o750));
    assert_eq!(fs::read(root.join("usr/lib/systemd/system/tickwell.service")).unwrap(), fs::read(UNIT).unwrap());

    let config_file = root.join("etc/tickwell/tickwell.toml");
    output_of(Command::new(root.join("usr/bin/tickwell")).args(["validate", "--strict", "--config"]).arg(&config_file));
    let config = Config::load(&config_file).unwrap();
    assert_eq!((config.memory_lock, config.tables_dir), (MemoryLock::OnFault, None));
    assert_eq!(config.record.unwrap().dir, Path::new("/var/lib").join(&settings("StateDirectory")[0]));
    assert!(config.archive.is_some());
    assert_eq!(settings("ReadWritePaths"), [format!("-{}", config.store.dir.display())]);
    assert_eq!(access(&config.store.dir.to_str().unwrap()[1..]), (user, readers, 0o2750));
    let page = output_of(Command::new("zcat").arg(root.join("usr/share/man/man1/tickwell-doctor.1.gz")));
    assert_contains(&page, &[".TH", r"\-\-cores"]);
    assert_eq!(complete(&root.join("usr/share/bash-completion/completions/tickwell"), "doc"), "doctor\n");

    dpkg(["--remove", "tickwell"]);
    assert!(config_file.exists() && !root.join("usr/bin/tickwell").exists());
}

/// What bash offers for `tickwell WORD`.
fn complete(script: &Path, word: &str) -> String {
    let press_tab =
        r#". "$0"; COMP_WORDS=(tickwell "$1") COMP_CWORD=1; _tickwell tickwell "$1" tickwell; echo "${COMPREPLY[@]}""#;
    output_of(Command::new("bash").args(["-c", press_tab]).arg(script).arg(word))
}
