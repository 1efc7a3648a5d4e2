//! The core of one run of the appliance, with its local clock, and all the rows of all runs so far.

use tickwell::capture::{Kind, Line};
use tickwell::config::Config;
use tickwell::market::Request;
use tickwell::pipeline::{Change, Core, Output};
use tickwell::sim::Exchange;

use crate::support::SECOND;
use crate::support::replay::Sink;
use crate::support::rows::Row;

pub struct Inputs {
    pub config: Config,
    core: Core,
    /// Those that the cold thread has yet to hear.
    pub requests: Vec<Request>,
    /// The local clock, and how far ahead of the true time it is.
    pub now: i64,
    clock_error: i64,
    /// How many of the venues get the next tick. Each needs one to announce its instruments.
    ticked: usize,
    pub restarts: Vec<Restart>,
    pub sink: Sink,
    tells: bool,
}

pub struct Restart {
    pub first_event_id: i64,
    pub was_crash: bool,
    /// The instruments whose series go on.
    pub resumed: Vec<u64>,
}

/// In seconds since the opening.
pub fn time(now: i64) -> String {
    format!("{:.3}", (now - Exchange::START) as f64 / SECOND as f64)
}

impl Inputs {
    pub fn new(config: Config, clock_error: i64, tells: bool) -> Self {
        let core = Core::start(Change::new(&config.plan, &config.plan, config.wanted(None)), 1);
        let (sink, ticked) = (Sink::new(&config.plan), config.feeds.len());
        Self { config, core, requests: Vec::new(), now: 0, clock_error, ticked, restarts: Vec::new(), sink, tells }
    }

    pub fn save(&self) -> Vec<u8> {
        self.core.save().unwrap()
    }

    /// The next run. It goes on from `saved`, and from the rows that were published after that.
    pub fn restart(&mut self, config: Config, saved: &[u8], clock_error: i64) -> Self {
        let (mut old, mut sink) = (Core::restore(saved).unwrap(), std::mem::take(&mut self.sink));
        let mut change = Change::new(&config.plan, &config.plan, config.wanted(None));
        let (resumed, unsaved_from) = (change.resume(&mut old), old.decoder.next_event_id());
        for (id, table) in (0..).zip(&config.plan.tables) {
            let rows = sink.published.0.get(&table.name).into_iter().flatten();
            let unsaved = rows.filter(|row| row.int("event_id") as u64 >= unsaved_from);
            unsaved
                .filter(|row| resumed.contains(&(row.int("instrument") as u64)))
                .for_each(|row| change.skip_past(id, row.words()));
        }
        sink.follow(&config.plan);
        let first_event_id = self.core.decoder.next_event_id();
        let mut restarts = std::mem::take(&mut self.restarts);
        restarts.push(Restart {
            first_event_id: first_event_id as i64,
            was_crash: unsaved_from < first_event_id,
            resumed,
        });
        let (core, ticked) = (Core::start(change, first_event_id), config.feeds.len());
        Self { config, core, requests: Vec::new(), now: 0, clock_error, ticked, restarts, sink, ..*self }
    }

    /// Whether this run has published it.
    pub fn is_own(&self, row: &Row) -> bool {
        self.restarts.last().is_none_or(|restart| row.int("event_id") >= restart.first_event_id)
    }

    pub fn reload(&mut self, config: Config) {
        let change = Change::new(&self.config.plan, &config.plan, config.wanted(None));
        self.tell(format_args!("reload"));
        take(self.core.reload(&self.config.plan, change, self.now), &mut self.sink, &mut self.requests, self.tells);
        // A table that is removed loses its file.
        self.sink.published.0.retain(|table, _| config.plan.table_id(table).is_some());
        self.sink.follow(&config.plan);
        (self.ticked, self.config) = (config.feeds.len(), config);
        self.tick(self.now - self.clock_error);
    }

    pub fn end(&mut self) {
        take(self.core.end(&self.config.plan), &mut self.sink, &mut self.requests, self.tells);
    }

    pub fn tick(&mut self, true_time: i64) {
        self.now = self.now.max(true_time + self.clock_error);
        for feed in 0..std::mem::replace(&mut self.ticked, 1) {
            self.give(self.config.feeds[feed].venue.traits().name, 0, Kind::Tick, "");
        }
    }

    pub fn give(&mut self, venue: &str, connection: u32, kind: Kind, payload: &str) {
        self.now += 1000;
        if kind != Kind::Tick {
            self.tell(format_args!("{venue} {connection} {} {payload:.600}", kind.name()));
        }
        let line = Line { recv_time: self.now, venue, connection, kind, payload };
        take(self.core.input(&self.config.plan, &line).unwrap(), &mut self.sink, &mut self.requests, self.tells);
    }

    fn tell(&self, what: std::fmt::Arguments) {
        if self.tells {
            println!("{} {what}", time(self.now - self.clock_error));
        }
    }
}

fn take(output: &mut Output, sink: &mut Sink, requests: &mut Vec<Request>, tells: bool) {
    if tells {
        sink.describe(output).iter().for_each(|line| println!("    {line}"));
    }
    requests.extend(&output.requests);
    sink.take(output);
}
