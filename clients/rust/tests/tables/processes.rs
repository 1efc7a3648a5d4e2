//! Writers and readers in processes of their own. Each child is this binary again, running the test that started it.

use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{self, ChildStderr, Command, Stdio};
use std::{env, fs, thread};

use tempfile::tempdir;
use tickwell_tables::write::Folder;
use tickwell_tables::{Error, Poll, Reader, Start, Tables, WriterState};

use crate::support::*;

const DIR_VARIABLE: &str = "TICKWELL_TEST_CHILD_DIR";

/// Small, so that readers are often overtaken in the middle of a row.
const LOG_ROWS: usize = 16;

struct Child {
    process: process::Child,
    reports: Lines<BufReader<ChildStderr>>,
}

impl Child {
    /// In a child, runs `role` and exits. In the test itself, does nothing.
    fn plays(role: impl FnOnce(&Path)) {
        if let Some(dir) = env::var_os(DIR_VARIABLE) {
            role(&PathBuf::from(dir));
            process::exit(0);
        }
    }

    /// Returns once the child has reported that it is ready.
    fn start(dir: &Path) -> Self {
        let mut process = Command::new(env::current_exe().unwrap())
            .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
            .env(DIR_VARIABLE, dir)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut child = Self { reports: BufReader::new(process.stderr.take().unwrap()).lines(), process };
        assert_eq!(child.reports.next().unwrap().unwrap(), "ready");
        child
    }

    fn signal(&self, signal: &str) {
        let kill = format!("kill -{signal} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    fn is_stopped(&self) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap();
        threads.flatten().all(|task| fs::read_to_string(task.path().join("status")).unwrap().contains("State:\tT"))
    }

    /// The rows that a child in the role of [`count_rows`] read and missed.
    fn tally(mut self) -> (u64, u64) {
        let report = self.reports.by_ref().map(Result::unwrap).collect::<Vec<_>>().join("\n");
        assert!(self.process.wait().unwrap().success(), "{report}");
        let (read, missed) = report.split_once(' ').unwrap();
        (read.parse().unwrap(), missed.parse().unwrap())
    }
}

/// Sends SIGKILL.
impl Drop for Child {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// Checks that each row is whole and is the one that the counts so far call for.
#[derive(Default)]
struct Tally {
    read: u64,
    missed: u64,
}

impl Tally {
    fn poll(&mut self, reader: &mut Reader) -> Poll<u64> {
        let found = poll(reader);
        match found {
            Poll::Row(number) => {
                assert_eq!(number, self.total());
                self.read += 1;
            }
            Poll::Missed(count) => self.missed += count,
            Poll::Empty | Poll::Restarted => {}
        }
        found
    }

    fn total(&self) -> u64 {
        self.read + self.missed
    }
}

/// Follows the log and the latest row until the writer has gone, and reports the tally.
fn count_rows(dir: &Path) {
    let (tables, mut reader) = (Tables::open(dir).unwrap(), reader(dir, Start::Newest));
    eprintln!("ready");
    let (mut tally, mut newest) = (Tally::default(), None);
    loop {
        let is_last_round = tables.writer() == WriterState::Dead;
        for _ in 0..10_000 {
            tally.poll(&mut reader);
            match reader.last_known(INSTRUMENT) {
                Err(Error::Contended { .. }) => {}
                found => {
                    let number = found.unwrap().map(number_of);
                    assert!(number >= newest, "the latest row stepped back");
                    newest = number;
                }
            }
        }
        if is_last_round {
            return eprintln!("{} {}", tally.read, tally.missed);
        }
    }
}

#[test]
fn rows_read_and_rows_missed_add_up_to_rows_written() {
    const ROWS: u64 = 10_000_000;
    Child::plays(count_rows);
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, LOG_ROWS);
    let readers = [Child::start(dir.path()), Child::start(dir.path())];
    server.publish(0, 0..ROWS);
    drop(server);
    for (read, missed) in readers.map(Child::tally) {
        assert_eq!(read + missed, ROWS);
        assert!(read >= LOG_ROWS as u64 / 2);
    }
}

#[test]
fn a_stopped_reader_holds_up_nothing_and_learns_what_it_missed() {
    Child::plays(count_rows);
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, LOG_ROWS);
    let reader = Child::start(dir.path());
    reader.signal("STOP");
    wait_until(|| reader.is_stopped());
    server.publish(0, 0..1000);
    drop(server);
    reader.signal("CONT");
    assert_eq!(reader.tally(), (16, 984));
}

#[test]
fn a_killed_writer_is_seen_dead_and_its_successor_is_followed() {
    Child::plays(|dir| {
        let test = std::os::unix::process::parent_id();
        let mut server = Server::start(dir, 1, LOG_ROWS);
        eprintln!("ready");
        // Ends by itself only if the test was killed.
        for batch in (0..).take_while(|_| std::os::unix::process::parent_id() == test) {
            server.publish(0, batch * 1000..(batch + 1) * 1000);
        }
    });
    let dir = tempdir().unwrap();
    drop(Server::start(dir.path(), 1, LOG_ROWS));
    let (tables, mut reader) = (Tables::open(dir.path()).unwrap(), reader(dir.path(), Start::Newest));

    // Several times, so that some kills land in the middle of a row.
    for _ in 0..10 {
        let writer = Child::start(dir.path());
        assert!(matches!(Folder::claim(dir.path()), Err(Error::InUse { .. })));
        assert_eq!(poll(&mut reader), Poll::Restarted);
        wait_until(|| tables.writer() == WriterState::Alive && matches!(reader.latest(INSTRUMENT), Ok(Some(_))));
        let mut tally = Tally::default();
        tally.poll(&mut reader);

        drop(writer);
        assert_eq!(tables.writer(), WriterState::Dead);
        wait_until(|| matches!(reader.latest(INSTRUMENT), Err(Error::WriterDead { .. })));
        while tally.poll(&mut reader) != Poll::Empty {}
        assert_eq!(tally.total(), reader.rows_written());
        let last_known = number_of(reader.last_known(INSTRUMENT).unwrap().unwrap());
        assert!((1..=2).contains(&(tally.total() - last_known)), "only the last row may be in the log alone");
    }

    // A killed writer marks nothing as closed, so only the run tells its rows from the successor's.
    let folder = Folder::claim(dir.path()).unwrap();
    let _shard = folder.shard(0).unwrap();
    assert_fails(reader.latest(INSTRUMENT), "its writer is dead");
}
