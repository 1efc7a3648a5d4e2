//! The polls and the core on one thread, with a clock that the test moves.

use std::fs::File;
use std::ops::Deref;
use std::time::{Duration, SystemTime};

use tickwell::capture::{Kind, Line};
use tickwell::config::Config;
use tickwell::feed::Budget;
use tickwell::net::Client;
use tickwell::pipeline::{Change, Core};
use tickwell::poll::{Input, Load, Report, Schedule};

use crate::support::SECOND;
use crate::support::process::Scratch;
use crate::support::replay::Sink;
use crate::support::rows::{Published, Row, ints};

/// When a rig starts, in seconds since the epoch. Its sources have times before that.
pub const START: i64 = 1_800_000_000;

pub struct Rig {
    pub scratch: Scratch,
    config: Config,
    core: Core,
    sink: Sink,
    pub schedule: Schedule,
    pub budget: Option<Budget>,
    /// Since the start.
    pub now: i64,
}

/// A poll of the file `source` for `lab:A` and `lab:B`, with the further `keys`.
pub fn of_file(keys: &str) -> String {
    format!("[[poll]]\nname = 'p'\nvenue = 'lab'\nsymbols = ['A', 'B']\nfile = 'source'\nheartbeat = '1s'\n{keys}\n")
}

impl Rig {
    pub fn new(text: &str) -> Self {
        let scratch = Scratch::new();
        let config = Config::parse(text, &scratch.path("tickwell.toml")).unwrap_or_else(|error| panic!("{error}"));
        let core = Core::start(Change::new(&config.plan, &config.plan, config.wanted(None)), 1);
        let (sink, schedule) = (Sink::new(&config.plan), Schedule::new(Default::default(), 1));
        let mut rig = Self { scratch, config, core, sink, schedule, budget: None, now: 0 };
        rig.schedule.change(&rig.config.polls, rig.time());
        rig.tick();
        rig
    }

    fn time(&self) -> i64 {
        START * SECOND + self.now
    }

    pub fn tick(&mut self) {
        self.give(vec![Input { shard: 0, kind: Kind::Tick, payload: String::new() }]);
    }

    pub fn give(&mut self, inputs: Vec<Input>) {
        for Input { kind, payload, .. } in inputs {
            let line = Line { recv_time: self.time(), venue: "poll", connection: 0, kind, payload: &payload };
            self.sink.take(self.core.input(&self.config.plan, &line).unwrap());
        }
    }

    /// As after a clean stop, from the saved state.
    pub fn restart(&mut self) {
        self.sink.take(self.core.end(&self.config.plan));
        self.resume(&self.save(), &[]);
    }

    pub fn save(&self) -> Vec<u8> {
        self.core.save().unwrap()
    }

    /// As after a kill. The rows of `p` that were published after the state was `saved` are `unrecorded`.
    pub fn resume(&mut self, saved: &[u8], unrecorded: &[Row]) {
        let plan = &self.config.plan;
        let mut change = Change::new(plan, plan, self.config.wanted(None));
        change.resume(&mut Core::restore(saved).unwrap());
        unrecorded.iter().for_each(|row| change.skip_polled(plan.table_id("p").unwrap(), row.words()));
        self.schedule = Schedule::new(change.state.watermarks().collect(), 1);
        self.core = Core::start(change, self.core.decoder.next_event_id());
        self.schedule.change(&self.config.polls, self.time());
        self.tick();
    }

    pub fn reload(&mut self, text: &str) {
        let new = Config::parse(text, &self.scratch.path("tickwell.toml")).unwrap_or_else(|error| panic!("{error}"));
        let withdrawals = self.schedule.change(&new.polls, self.time());
        self.give(withdrawals);
        let (change, time) = (Change::new(&self.config.plan, &new.plan, new.wanted(None)), self.time());
        self.sink.take(self.core.reload(&self.config.plan, change, time));
        self.sink.follow(&new.plan);
        self.config = new;
        self.tick();
    }

    pub fn start_loads(&mut self) -> Vec<Load> {
        let budget = self.budget.clone();
        self.schedule.loads(self.now, self.time(), &|_, _| budget.clone())
    }

    pub fn finish(&mut self, load: Load) {
        let client = load.poll.source.endpoint().map(|_| Client::new(&[], None).unwrap());
        let (result, budget) = (load.run(client.as_ref()), self.budget.clone());
        let news = self.schedule.finished(&load.poll, result, self.now, &|_, _| budget.clone());
        self.give(news);
    }

    /// Says whether there was a piece.
    pub fn deliver_one(&mut self) -> bool {
        let inputs = self.schedule.inputs(self.now, self.time(), |_| true);
        let has_any = !inputs.is_empty();
        self.give(inputs);
        has_any
    }

    /// Lets time pass, and then does all that is due.
    pub fn after(&mut self, span: i64) -> &mut Self {
        self.now += span;
        self.tick();
        loop {
            while self.deliver_one() {}
            let loads = self.start_loads();
            if loads.is_empty() {
                return self;
            }
            loads.into_iter().for_each(|load| self.finish(load));
        }
    }

    /// Replaces the file `source`, as if long ago.
    pub fn write(&self, content: impl AsRef<[u8]>) {
        self.write_to("source", content);
    }

    pub fn write_to(&self, name: &str, content: impl AsRef<[u8]>) {
        let file = File::options().write(true).open(self.scratch.write(name, content)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    }

    /// The same, and then it waits out any back-off.
    pub fn load(&mut self, content: impl AsRef<[u8]>) -> &mut Self {
        self.write(content);
        self.after(60 * SECOND)
    }

    pub fn report(&self) -> Report {
        self.schedule.reports().next().unwrap()
    }

    /// Each row's `event_time`, in seconds from the start.
    pub fn seconds(&self, table: &str) -> Vec<i64> {
        ints(&self[table], "event_time").into_iter().map(|time| time / SECOND - START).collect()
    }
}

impl Deref for Rig {
    type Target = Published;

    fn deref(&self) -> &Published {
        &self.sink.published
    }
}

/// CSV of `header` and `rows`. Each row begins with a symbol, and then its time in seconds from the start.
pub fn csv(header: &str, rows: &[(&str, i64, &str)]) -> String {
    let lines = rows.iter().map(|(symbol, time, rest)| format!("{symbol},{},{rest}\n", START + time));
    format!("sym,t,{header}\n{}", lines.collect::<String>())
}

pub const CSV: &str = "format = 'csv'\nsymbol = 'sym'\ntime = 't'\n";
