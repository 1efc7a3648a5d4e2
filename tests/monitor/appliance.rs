//! Appliances to look at: a real one, and one whose tables a test writes by hand.

use bytemuck::Zeroable;
use serde_json::Value;
use tickwell::monitor::{FeedReport, Monitor, Status, Watcher};
use tickwell::sim::Server;
use tickwell_tables::rows::{self, FeedEvent, Header, Instrument, InstrumentStatus, Quote, instrument_id};
use tickwell_tables::write::{Folder, ShardWriter, TableWriter};
use tickwell_tables::{Row, Text, WriterState};

use crate::support::config;
use crate::support::inputs::market;
use crate::support::live::options;
use crate::support::process::{Scratch, eventually};

/// What a terminal, a page or a metric's label would each take for something else.
pub const HOSTILE: &str = "a\"b\\c\nd\x1b[2J<i>";

pub fn bitcoin() -> Server {
    Server::start(options(&market(4, &["binance-usdm:BTCUSDT"], 36_000), 1.0)).unwrap()
}

/// The first output of `status --json` that meets `condition`.
#[track_caller]
pub fn status_when(scratch: &Scratch, condition: impl Fn(&Value) -> bool) -> Value {
    let mut status = Value::Null;
    let came = eventually(|| {
        let mut process = scratch.start("status --json --tables tables");
        assert!(eventually(|| process.has_ended()));
        status = serde_json::from_str(&process.stdout()).unwrap_or_default();
        process.exits(if status["healthy"] == true { 0 } else { 1 });
        condition(&status)
    });
    assert!(came, "{status:#}");
    status
}

/// Its venue is okx, and its tables are in the scratch folder's `tables`.
pub struct Staged {
    pub monitor: Monitor,
    pub scratch: Scratch,
    shard: ShardWriter,
    instruments: TableWriter,
    statuses: TableWriter,
    slots: u32,
}

impl Staged {
    pub fn new() -> Self {
        let scratch = Scratch::new();
        let folder = Folder::claim(&scratch.path("tables")).unwrap();
        let table = |name, schema| folder.table(name, 0, &schema, 64, 16).unwrap();
        let instruments = table(rows::INSTRUMENTS, Instrument::schema());
        let statuses = table(rows::INSTRUMENT_STATUS, InstrumentStatus::schema());
        table(rows::QUOTES, Quote::schema());
        table(rows::FEED_EVENTS, FeedEvent::schema());
        let (shard, monitor) = (folder.shard(0).unwrap(), Monitor::new(&folder, &scratch.path("tables"), 1).unwrap());
        folder.remove_stale().unwrap();
        Self { monitor, scratch, shard, instruments, statuses, slots: 0 }
    }

    /// `header` says whether its book is valid, and whether it is lagging.
    pub fn add(&mut self, symbol: &str, state: &str, header: Header) {
        let header = Header { instrument: instrument_id("okx", symbol), ..header };
        let (venue, symbol, trading) = (Text::new("okx"), Text::new(symbol), (state == "trading").into());
        let listing = Instrument { header, venue, symbol, state: Text::new(state), ..Zeroable::zeroed() };
        self.instruments.publish(bytemuck::cast_slice(&[listing]), Some(self.slots));
        self.statuses.publish(bytemuck::cast_slice(&[InstrumentStatus { header, trading }]), Some(self.slots));
        self.slots += 1;
    }

    /// Each has a name and one symbol, and is paused or not.
    pub fn set_feeds(&mut self, feeds: &[(&str, &str, bool)]) {
        let configs: Vec<_> =
            feeds.iter().map(|feed| config(&format!("[[feed]]\nvenue = 'okx'\nsymbols = ['{}']", feed.1))).collect();
        let reports =
            feeds.iter().zip(&configs).map(|(&(name, _, paused), it)| FeedReport { name, feed: &it.feeds[0], paused });
        self.monitor.report_feeds(reports);
    }

    /// Keeps it alive until `condition` holds.
    #[track_caller]
    pub fn run_until(&mut self, mut condition: impl FnMut() -> bool) {
        assert!(eventually(|| {
            self.monitor.visit();
            self.shard.beat();
            condition()
        }));
    }

    /// As of the next round.
    pub fn status(&mut self) -> Status {
        let mut watcher = Watcher::open(&self.scratch.path("tables")).unwrap();
        let mut status = watcher.status().unwrap();
        let before = status.shards[0].monotonic_time;
        self.run_until(|| {
            status = watcher.status().unwrap();
            status.shards[0].monotonic_time != before && status.writer == WriterState::Alive
        });
        status
    }
}

pub fn valid() -> Header {
    Header { valid: 1, ..Header::default() }
}
