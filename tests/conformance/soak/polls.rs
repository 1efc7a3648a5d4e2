//! The soak's poll, of a server whose rows follow from the time of day, and whose replies are at times bad.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use crate::poll_server::{Server, ok, response};
use crate::support::MS;
use crate::support::rows::Published;

const ROW_EVERY: i64 = 20 * MS;
const PAGE_ROWS: usize = 50;

pub struct Polls {
    server: Server,
    /// The time of row 0, and the time after which there is none.
    first: i64,
    last: Arc<AtomicI64>,
    rows: i64,
    failures: usize,
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64
}

impl Polls {
    pub fn start() -> Self {
        let (first, last, requests) = (now(), Arc::new(AtomicI64::new(i64::MAX)), AtomicU64::new(0));
        let end = last.clone();
        let server = Server::new(move |target| {
            let since: i64 = target.rsplit_once('=').unwrap().1.parse().unwrap();
            let numbers = (since - first).max(0) / ROW_EVERY..=(now().min(end.load(Relaxed)) - first) / ROW_EVERY;
            let rows = numbers.take(PAGE_ROWS).map(|number| format!("{},{number}\n", first + number * ROW_EVERY));
            let body = format!("t,x\n{}", rows.collect::<String>());
            match requests.fetch_add(1, Relaxed) % 100 {
                20 => response("503 Service Unavailable", ""),
                40 => ok(&format!("{body}{},oops\n", now())),
                60 => ok(&(body + "00"))[..].strip_suffix("\n00").unwrap().to_owned(),
                80 => {
                    // Longer than the poll's `timeout`.
                    std::thread::sleep(Duration::from_millis(1500));
                    ok(&body)
                }
                _ => ok(&body),
            }
        });
        Self { server, first, last, rows: 0, failures: 0 }
    }

    pub fn config(&self) -> String {
        let source = format!("url = '{}/rows.csv?since={{since_ns}}'\npage_rows = {PAGE_ROWS}", self.server.url);
        let keys = "heartbeat = '100ms'\ntimeout = '1s'\ntime = 't'\ncolumns.x = 'x'";
        format!("[[poll]]\nname = 'polled'\nvenue = 'lab'\nsymbols = ['A']\n{source}\n{keys}\n")
    }

    pub fn take(&mut self, rows: &Published) {
        for row in &rows["polled"] {
            let expected = (self.first + self.rows * ROW_EVERY, self.rows as f64);
            assert_eq!((row.int("event_time"), row.num("x")), expected, "a polled row is false, doubled or skipped");
            self.rows += 1;
        }
        let faults = ["failed", "refused"].into_iter().flat_map(|kind| rows.events(kind));
        self.failures += faults.filter(|event| event.text("venue") == "poll").count();
    }

    /// The server gets no more rows.
    pub fn close(&self) {
        self.last.store(now(), Relaxed);
    }

    /// For after the close. The server may have sent a row while that was under way.
    pub fn has_all(&self) -> bool {
        self.rows > (self.last.load(Relaxed) - self.first) / ROW_EVERY
    }

    pub fn assert_whole(&self) {
        println!("{} rows polled, through {} bad replies", self.rows, self.failures);
        assert!(self.has_all() && self.failures > 0);
    }
}
