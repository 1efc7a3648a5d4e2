//! The core of the present run of the appliance, with its local clock, and all the rows of all runs so far.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tickwell::capture::{Kind, Line};
use tickwell::config::Config;
use tickwell::market::{POLL_VENUE, Request};
use tickwell::pipeline::{Change, Core, Output, Plan};
use tickwell::poll::Watermarks;
use tickwell::recording;
use tickwell::sim::Exchange;
use tickwell::stream::{Order, Query};
use tickwell_tables::Tables;

use crate::archive::Archive;
use crate::streams::Birth;
use crate::support::SECOND;
use crate::support::replay::Sink;
use crate::support::rows::Row;
use crate::tables::SharedTables;

pub struct Inputs {
    pub config: Config,
    core: Core,
    /// The local clock, and how far ahead of the true time it is.
    pub now: i64,
    clock_error: i64,
    /// The venues have yet to get the tick that announces their instruments.
    owes_ticks: bool,
    pub restarts: Vec<Restart>,
    /// Of the streams that there are, by name.
    pub births: BTreeMap<String, Birth>,
    outlets: Outlets,
}

/// Where the core's output goes.
pub struct Outlets {
    /// Those that the cold thread has yet to hear.
    pub requests: Vec<Request>,
    pub sink: Sink,
    pub archive: Option<Archive>,
    tables_dir: PathBuf,
    /// `None` between runs.
    tables: Option<SharedTables>,
    tells: bool,
}

pub struct Restart {
    pub first_event_id: i64,
    /// The first event that the saved state lacked.
    pub unsaved_from: i64,
    /// The instruments whose series go on.
    pub resumed: Vec<u64>,
}

impl Restart {
    pub fn was_crash(&self) -> bool {
        self.unsaved_from < self.first_event_id
    }
}

/// In seconds since the opening.
pub fn time(now: i64) -> String {
    format!("{:.3}", (now - Exchange::START) as f64 / SECOND as f64)
}

impl Inputs {
    pub fn new(config: Config, tables_dir: PathBuf, true_time: i64, clock_error: i64, tells: bool) -> Self {
        let core = Core::start(Change::new(&config.plan, &config.plan, config.wanted(None)), 1);
        let (sink, archive) = (Sink::new(&config.plan), Archive::new(&config));
        let outlets = Outlets { requests: Vec::new(), sink, archive, tables_dir, tables: None, tells };
        let birth = |query: &Query| (query.name.clone(), Birth { event_id: 0, history: Vec::new() });
        let (births, now) = (config.plan.streams.all.iter().map(birth).collect(), true_time + clock_error);
        let mut inputs =
            Self { config, core, now, clock_error, owes_ticks: true, restarts: Vec::new(), births, outlets };
        inputs.begin();
        inputs
    }

    fn begin(&mut self) {
        self.core.decoder.start_at(self.now);
        self.outlets.start(&self.config, self.now);
    }

    pub fn save(&self) -> Vec<u8> {
        self.core.save().unwrap()
    }

    /// Begins the next run, as `recording::resume` does: from `saved`, and from what the tables have beyond that.
    pub fn restart(&mut self, config: Config, saved: &[u8], true_time: i64, clock_error: i64) -> Watermarks {
        let (mut old, plan) = (Core::restore(saved).unwrap(), &config.plan);
        let saved_streams: Vec<_> = old.features.streams().reports().map(|it| it.name.to_owned()).collect();
        let mut changes = [Change::new(plan, plan, config.wanted(None))];
        let (resumed, end) = (changes[0].resume(&mut old), (old.decoder.next_event_id(), old.decoder.last_recv_time()));
        self.outlets.tables = None;
        let tables = Tables::open(&self.tables_dir).unwrap();
        recording::go_past_published(&tables, &resumed.iter().map(|&id| (id, end)).collect(), &mut changes);
        let watermarks = changes[0].state.watermarks().collect();
        recording::recall_history(&tables, &mut changes);

        let (first_event_id, [change]) = (self.core.decoder.next_event_id(), changes);
        for query in plan.streams.all.iter().filter(|query| !saved_streams.contains(&query.name)) {
            let mut history = self.history_for(plan, query);
            history.retain(|row| change.wanted.iter().any(|it| it.name.id() as i64 == row.int("instrument")));
            self.births.insert(query.name.clone(), Birth { event_id: first_event_id as i64, history });
        }
        self.restarts.push(Restart { first_event_id: first_event_id as i64, unsaved_from: end.0 as i64, resumed });
        (self.core, self.now, self.clock_error) =
            (Core::start(change, first_event_id), true_time + clock_error, clock_error);
        self.follow(config);
        self.begin();
        watermarks
    }

    /// What a stream that the present plan lacks is to begin with: the rows that the log of its input has room for.
    fn history_for(&self, plan: &Plan, query: &Query) -> Vec<Row> {
        let input = &plan.tables[usize::from(query.input)];
        let has = |table| self.config.plan.table_id(table).is_some();
        if !query.settings.process_history || has(&query.name) || !has(&input.name) {
            return Vec::new();
        }
        let rows = &self.sink.published[&input.name];
        rows[rows.len().saturating_sub(input.log_rows)..].iter().filter(|row| self.is_own(row)).cloned().collect()
    }

    fn follow(&mut self, config: Config) {
        // A table that is removed loses its file.
        self.outlets.sink.published.0.retain(|table, _| config.plan.table_id(table).is_some());
        self.births.retain(|table, _| config.plan.table_id(table).is_some());
        self.outlets.sink.follow(&config.plan);
        (self.owes_ticks, self.config) = (true, config);
    }

    /// Whether this run has published it.
    pub fn is_own(&self, row: &Row) -> bool {
        self.restarts.last().is_none_or(|restart| row.int("event_id") >= restart.first_event_id)
    }

    /// The first event of the last run that had no state for the instrument.
    pub fn fresh_since(&self, id: u64) -> i64 {
        self.restarts.iter().rfind(|restart| !restart.resumed.contains(&id)).map_or(0, |it| it.first_event_id)
    }

    pub fn restarts_between(&self, before: &Row, after: &Row) -> impl Iterator<Item = &Restart> {
        let events = before.int("event_id") + 1..=after.int("event_id");
        self.restarts.iter().filter(move |restart| events.contains(&restart.first_event_id))
    }

    pub fn reload(&mut self, config: Config) {
        let (old, plan, now) = (self.config.plan.clone(), config.plan.clone(), self.now);
        self.tell(format_args!("reload"));
        self.outlets.archive.iter_mut().for_each(|archive| archive.archiver(now).intake.announce(&config));
        self.outlets.take(&old, self.core.reload(&old, Change::new(&old, &plan, config.wanted(None)), now));
        self.outlets.tables.as_mut().unwrap().follow(&plan);
        self.outlets.archive.iter_mut().for_each(|archive| archive.archiver(now).intake.follow(&config));

        let mut histories = Vec::new();
        for query in plan.streams.all.iter().filter(|query| old.table_id(&query.name).is_none()) {
            let birth =
                Birth { event_id: self.core.decoder.next_event_id() as i64, history: self.history_for(&plan, query) };
            self.births.insert(query.name.clone(), birth);
            if query.settings.process_history {
                histories.push((query, recording::history(&Tables::open(&self.tables_dir).unwrap(), &plan, query)));
            }
        }
        self.follow(config);
        Order::hold(&Vec::from_iter(histories.iter().map(|it| it.0))).iter().for_each(|order| self.order(order));
        self.tick(now - self.clock_error);
        for (query, rows) in histories {
            self.order(&Order::History(query.layout, rows).payload(&query.name));
            self.order(&Order::Release.payload(&query.name));
        }
    }

    /// A clean stop.
    pub fn end(&mut self) {
        self.outlets.take(&self.config.plan, self.core.end(&self.config.plan));
        self.outlets.archive.iter_mut().for_each(|archive| archive.stop(self.now));
    }

    pub fn tick(&mut self, true_time: i64) {
        self.now = self.now.max(true_time + self.clock_error);
        self.give(self.venue(0), 0, Kind::Tick, "");
        if std::mem::take(&mut self.owes_ticks) {
            (1..self.config.feeds.len()).for_each(|feed| self.give(self.venue(feed), 0, Kind::Tick, ""));
            if !self.config.plan.rules.polls.unfed.is_empty() {
                self.give(POLL_VENUE, 0, Kind::Tick, "");
            }
        }
    }

    fn venue(&self, feed: usize) -> &'static str {
        self.config.feeds[feed].venue.traits().name
    }

    pub fn order(&mut self, payload: &str) {
        self.give(self.venue(0), 0, Kind::Stream, payload);
    }

    pub fn give(&mut self, venue: &str, connection: u32, kind: Kind, payload: &str) {
        self.now += 1000;
        if kind != Kind::Tick {
            self.tell(format_args!("{venue} {connection} {} {payload:.600}", kind.name()));
        }
        let line = Line { recv_time: self.now, venue, connection, kind, payload };
        self.outlets.take(&self.config.plan, self.core.input(&self.config.plan, &line).unwrap());
    }

    fn tell(&self, what: std::fmt::Arguments) {
        if self.tells {
            println!("{} {what}", time(self.now - self.clock_error));
        }
    }
}

impl std::ops::Deref for Inputs {
    type Target = Outlets;

    fn deref(&self) -> &Outlets {
        &self.outlets
    }
}

impl std::ops::DerefMut for Inputs {
    fn deref_mut(&mut self) -> &mut Outlets {
        &mut self.outlets
    }
}

impl Outlets {
    fn start(&mut self, config: &Config, time: i64) {
        self.requests.clear();
        self.archive.iter_mut().for_each(|archive| archive.start(config, &self.tables_dir, time));
        self.tables = Some(SharedTables::start(&self.tables_dir, &config.plan, self.archive.is_some()));
        self.archive.iter_mut().for_each(|archive| archive.archiver(time).intake.follow(config));
    }

    fn take(&mut self, plan: &Plan, output: &mut Output) {
        if self.tells {
            self.sink.describe(output).iter().for_each(|line| println!("    {line}"));
        }
        self.requests.extend(&output.requests);
        self.tables.as_mut().unwrap().publish(output);
        self.archive.iter_mut().for_each(|archive| archive.note(plan, output));
        self.sink.take(output);
    }
}
