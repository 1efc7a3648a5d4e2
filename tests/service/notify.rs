//! The test plays systemd, on a real datagram socket.

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use tickwell_tables::WriterState;

use crate::Site;
use crate::support::assert_contains;
use crate::support::frozen::Frozen;
use crate::support::process::{Process, eventually};

const WATCHDOG: Duration = Duration::from_millis(200);

const SPLIT_SHARDS: &str = "[[shard]]\n[[shard]]\nstate_core = 'any'\nfeature_core = 'any'\n";

struct Manager(UnixDatagram);

impl Manager {
    fn start(site: &Site) -> (Self, Process) {
        let socket = UnixDatagram::bind(site.scratch.path("notify")).unwrap();
        (Self(socket), site.run(&format!("env NOTIFY_SOCKET=notify WATCHDOG_USEC={}", WATCHDOG.as_micros())))
    }

    fn next_within(&self, time: Duration) -> Option<String> {
        let mut message = [0; 4096];
        self.0.set_read_timeout(Some(time)).unwrap();
        let length = self.0.recv(&mut message).ok()?;
        Some(String::from_utf8(message[..length].to_vec()).unwrap())
    }

    /// All messages up to the first with this line.
    #[track_caller]
    fn until(&self, line: &str) -> String {
        let mut heard = String::new();
        let has_come = eventually(|| {
            heard += &self.next_within(WATCHDOG).unwrap_or_default();
            heard.lines().any(|it| it == line)
        });
        assert!(has_come, "no {line} in:\n{heard}");
        heard
    }
}

#[test]
fn it_is_ready_once_the_tables_can_be_read_and_says_when_it_stops() {
    let site = Site::new("");
    let (manager, mut process) = Manager::start(&site);
    assert_contains(&manager.until("READY=1"), &["STATUS=publishing 2 instruments"]);
    assert!(site.tables().names().unwrap().iter().any(|name| name == "cdm_quotes"));
    manager.until("WATCHDOG=1");
    std::thread::scope(|scope| {
        scope.spawn(|| manager.until("STOPPING=1"));
        process.terminate();
    });
}

#[test]
fn a_reload_is_announced_with_its_time_and_ends_in_ready_even_if_rejected() {
    let site = Site::new("");
    let (manager, _process) = Manager::start(&site);
    manager.until("READY=1");
    let now_us = || Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap().as_micros();
    let one_symbol = site.scratch.read("tickwell.toml").replace(r#", "ETHUSDT""#, "");
    for (config, status) in [(one_symbol.as_str(), 0), ("nonsense", 2)] {
        site.scratch.write("tickwell.toml", config);
        let before = now_us();
        let mut reload = site.scratch.start("reload --tables tables");
        let heard = manager.until("READY=1");
        reload.exits(status);
        let announced = heard.split_once("RELOADING=1\nMONOTONIC_USEC=").unwrap().1.lines().next().unwrap();
        assert!((before..now_us()).contains(&announced.parse().unwrap()));
        assert_contains(&heard, &["STATUS=publishing 1 instrument"]);
    }
}

#[test]
fn a_start_that_fails_is_never_ready() {
    let site = Site::new("[[shard]]\nfeed_core = 1023\n");
    let (manager, mut process) = Manager::start(&site);
    process.exits(1);
    assert_eq!(manager.next_within(WATCHDOG), None);
}

#[test]
fn any_stage_of_any_shard_that_hangs_leaves_the_watchdog_unfed() {
    let site = Site::new(SPLIT_SHARDS);
    let (manager, mut process) = Manager::start(&site);
    manager.until("READY=1");
    for stage in ["feed-0", "state-1", "features-1"] {
        manager.until("WATCHDOG=1");
        let _frozen = Frozen::thread(&process, stage);
        assert!(eventually(|| manager.next_within(WATCHDOG).is_none() && site.tables().writer() == WriterState::Hung));
        assert_eq!(manager.next_within(3 * WATCHDOG), None, "{stage}");
    }
    manager.until("WATCHDOG=1");
    process.wait_for_log("the watchdog goes unfed");
}

#[test]
fn so_does_a_cold_thread_that_hangs() {
    let site = Site::new("");
    let (manager, mut process) = Manager::start(&site);
    manager.until("WATCHDOG=1");
    let _frozen = Frozen::thread(&process, "tickwell");
    process.wait_for_log("the watchdog goes unfed");
    assert!(eventually(|| manager.next_within(3 * WATCHDOG).is_none()));
}
