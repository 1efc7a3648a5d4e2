//! `tickwell run` against a simulated exchange on loopback, and a reader of all its tables.

use std::path::Path;
use std::sync::Arc;

use tickwell::sim::{Options, ServedFeed, Server, Source, Synthetic};
use tickwell_tables::{Poll, Reader, Start, Tables};

use super::process::{Process, Scratch, eventually};
use super::rows::{Published, Row};

/// A market that opens when its client has subscribed, so that the client sees every trade.
pub fn options(market: &Synthetic, speed: f64) -> Options {
    Options { speed, wait_for_subscribers: true, ..Options::new(Source::Synthetic(market.clone())) }
}

/// The `[[feed]]` sections for `server`, each with the further keys in `extra`.
pub fn feeds(server: &Server, extra: &str) -> String {
    let sections = server.feeds().into_iter().map(|feed| {
        let ServedFeed { venue, symbols, ws_url: ws, rest_url: rest, .. } = feed;
        format!("[[feed]]\nvenue = '{venue}'\nsymbols = {symbols:?}\nws_url = '{ws}'\nrest_url = '{rest}'\n{extra}\n")
    });
    sections.collect()
}

/// Keeps every row of a folder of tables, but for the monitoring ones. Missing one fails the test.
pub struct Follower {
    pub tables: Tables,
    readers: Vec<(String, Reader)>,
    pub published: Published,
}

impl Follower {
    pub fn open(dir: &Path) -> Self {
        let tables = Tables::open(dir).unwrap();
        let reader = |name: String| (name.clone(), tables.reader(&name, Start::Oldest).unwrap());
        let is_market_data = |name: &String| !tickwell::monitor::rows::TABLES.contains(&name.as_str());
        let readers = tables.names().unwrap().into_iter().filter(is_market_data).map(reader).collect();
        let mut follower = Self { tables, readers, published: Published::default() };
        follower.catch_up();
        follower
    }

    pub fn catch_up(&mut self) -> &Published {
        for (name, reader) in &mut self.readers {
            let (schema, rows) = (Arc::new(reader.schema().clone()), self.published.0.entry(name.clone()).or_default());
            loop {
                match reader.poll().unwrap() {
                    Poll::Row(words) => rows.push(Row::new(&schema, words)),
                    Poll::Empty => break,
                    other => panic!("{name}: {other:?}"),
                }
            }
        }
        &self.published
    }
}

/// A running appliance, whose tables are in the scratch folder's `tables`.
pub struct Live {
    pub process: Process,
    pub follower: Follower,
}

impl Live {
    pub fn start(scratch: &Scratch, config: &str) -> Self {
        scratch.write("tickwell.toml", config);
        for key in ["ws_url", "rest_url"] {
            let on_loopback = config.lines().filter(|line| line.starts_with(key) && line.contains("://127.0.0.1:"));
            assert_eq!(on_loopback.count(), config.matches("[[feed]]").count(), "a test must not leave the machine");
        }
        let mut process = scratch.start("run --tables tables");
        process.wait_for_log("publishing");
        Self { process, follower: Follower::open(&scratch.path("tables")) }
    }

    /// Takes single fills from `server`, and trusts its certificate. `rest` follows the feeds.
    pub fn of_fills(scratch: &Scratch, server: &Server, rest: &str) -> Self {
        let trust =
            server.ca_pem().map_or(String::new(), |pem| format!("ca_file = {:?}", scratch.write("ca.pem", pem)));
        Self::start(scratch, &(feeds(server, &format!("trades = 'fills'\n{trust}")) + rest))
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Published) -> bool) {
        let _ = eventually(|| condition(self.follower.catch_up()) || self.process.has_ended());
        assert!(condition(&self.follower.published), "never {what}:\n{}", self.process.stderr());
    }

    #[track_caller]
    pub fn wait_until_safe(&mut self) {
        let tables = &self.follower.tables;
        let is_safe =
            |instrument: &tickwell_tables::rows::Instrument| tables.safe_to_act(instrument.header.instrument).is_ok();
        let all_safe = || tables.instruments().is_ok_and(|all| !all.is_empty() && all.iter().all(is_safe));
        assert!(eventually(all_safe), "never safe to act:\n{}", self.process.stderr());
    }

    /// Ends it with SIGTERM, and gives all that it published.
    #[track_caller]
    pub fn stop(mut self) -> Published {
        self.process.terminate();
        self.follower.catch_up();
        self.follower.published
    }
}
