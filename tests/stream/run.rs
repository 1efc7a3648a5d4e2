//! A core that takes a script's inputs piece by piece, with reloads and restarts between.

use tickwell::config::Config;
use tickwell::pipeline::{Change, Core};
use tickwell::recording::go_past_published;
use tickwell_tables::Tables;
use tickwell_tables::write::Folder;

use crate::support::binance::Script;
use crate::support::config;
use crate::support::process::Scratch;
use crate::support::replay::Sink;
use crate::support::rows::Row;
use crate::{told, warmed_up};

pub const FEED: &str = "[[feed]]\nvenue = 'binance-usdm'\nsymbols = ['BTCUSDT']\ntrades = 'fills'\n";
pub const SECONDS: &str = "TIME_WINDOW(event_time, '1s')";

pub struct Run {
    pub script: Script,
    config: Config,
    pub core: Core,
    pub sink: Sink,
}

impl Run {
    pub fn new(streams: &str) -> Self {
        let config = config(&format!("{FEED}{streams}"));
        let core = Core::start(Change::new(&config.plan, &config.plan, config.wanted(None)), 1);
        Self { script: warmed_up(""), sink: Sink::new(&config.plan), config, core }
    }

    pub fn play(&mut self, write: impl FnOnce(&mut Script)) -> String {
        write(&mut self.script);
        for input in self.script.inputs.drain(..) {
            self.sink.take(self.core.input(&self.config.plan, &input.line()).unwrap());
        }
        told(&self.sink.published["s"])
    }

    pub fn reload(&mut self, text: &str) {
        let (new, now) = (config(text), self.core.decoder.last_recv_time());
        let change = Change::new(&self.config.plan, &new.plan, new.wanted(None));
        self.sink.take(self.core.reload(&self.config.plan, change, now));
        self.sink.follow(&new.plan);
        self.config = new;
    }

    pub fn restart(&mut self) {
        self.sink.take(self.core.end(&self.config.plan));
        let mut change = Change::new(&self.config.plan, &self.config.plan, self.config.wanted(None));
        change.resume(&mut Core::restore(&self.core.save().unwrap()).unwrap());
        self.core = Core::start(change, 1 << 30);
        self.script.open("trade");
    }

    /// For the next start.
    pub fn configure(&mut self, streams: &str) {
        self.config = config(&format!("{FEED}{streams}"));
    }

    /// As if it were killed after `unrecorded`. The logs of `tables` give its last 63 rows.
    pub fn kill_after(&mut self, tables: &[&str], unrecorded: impl FnOnce(&mut Script)) {
        self.kill_and(tables, unrecorded, |_| {});
    }

    pub fn kill_and(&mut self, tables: &[&str], unrecorded: impl FnOnce(&mut Script), between: impl FnOnce(&mut Self)) {
        let saved = self.core.save().unwrap();
        self.play(unrecorded);
        between(self);
        let rows: Vec<_> = tables.iter().map(|&table| self.sink.published[table].to_vec()).collect();
        self.restart_after_kill(&saved, &Vec::from_iter(tables.iter().copied().zip(rows.iter().map(Vec::as_slice))));
    }

    /// Begins a run from `saved`, and from tables that have the `unrecorded` rows and have had a run before.
    pub fn restart_after_kill(&mut self, saved: &[u8], unrecorded: &[(&str, &[Row])]) {
        let (scratch, plan) = (Scratch::new(), &self.config.plan);
        let folder = Folder::claim(&scratch.path("tables")).unwrap();
        let _shard = folder.shard(0).unwrap();
        for (name, rows) in [unrecorded, unrecorded].concat() {
            let schema = &plan.tables[usize::from(plan.table_id(name).unwrap())].schema;
            let mut table = folder.table(name, 0, schema, 64, 1).unwrap();
            rows.iter().for_each(|row| table.publish(row.words(), Some(0)));
        }
        folder.remove_stale().unwrap();
        let (mut old, mut change) =
            (Core::restore(saved).unwrap(), [Change::new(plan, plan, self.config.wanted(None))]);
        let end = (old.decoder.next_event_id(), old.decoder.last_recv_time());
        let ends = change[0].resume(&mut old).into_iter().map(|id| (id, end)).collect();
        go_past_published(&Tables::open(scratch.path("tables")).unwrap(), &ends, &mut change);
        let [change] = change;
        self.core = Core::start(change, 1 << 30);
        self.script.open("trade");
    }
}
