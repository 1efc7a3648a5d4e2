//! The cold thread: it stands between the shards, the supervisors, the monitoring and the operator.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::event_log::EventLog;
use super::feed_thread::{Command, ShardHandle, join};
use super::polls::{Finished, Polls, Sources};
use super::venues::{Outcome, VenueFeeds, Venues};
use crate::archive::Archiver;
use crate::capture::Kind;
use crate::config::{Config, Subject};
use crate::kafka::{Batch, Kafka};
use crate::market::{POLL_VENUE, Request};
use crate::monitor::Monitor;
use crate::poll::Watermarks;
use crate::recording::{News, Recorder};
use crate::service::release_free_memory;
use crate::stream;

/// Hot threads wake nobody, so their rings are looked at this often.
const VISIT_EVERY: Duration = Duration::from_millis(5);

/// A shard gets no more of a poll's rows while it has this many commands to work off.
const BUSY_AT: usize = 16;

/// Seldom, as unmapping pages interrupts the hot threads' cores too.
const RELEASE_MEMORY_EVERY: Duration = Duration::from_secs(30);

/// What other threads have for this one.
pub enum Order {
    Finish(Outcome),
    Loaded(Finished),
    Consumed(Batch),
    Switch(Switch, Reply),
    Stream { shard: usize, payload: String },
    SetPaused { subject: Subject, name: String, is_paused: bool, reply: Reply },
}

pub type Reply = mpsc::Sender<anyhow::Result<()>>;

/// A reload that has been prepared.
pub struct Switch {
    /// By shard.
    pub commands: Vec<Command>,
    pub venues: Vec<VenueFeeds>,
    pub polls: Sources,
    pub metrics: Option<SocketAddr>,
}

pub struct Control {
    venues: Venues,
    polls: Polls,
    shards: Vec<ShardHandle>,
    /// By shard, if there is a recording.
    recorders: Vec<Recorder>,
    pub archiver: Option<Archiver>,
    pub kafka: Option<Arc<Kafka>>,
    /// When the venues were last asked for their books, for those who follow this appliance.
    books_renewed: Instant,
    /// By shard: commands that its ring had no room for.
    unsent: Vec<VecDeque<Command>>,
    pub orders: (mpsc::Sender<Order>, mpsc::Receiver<Order>),
    /// It waits for the requests that are under way.
    switch: Option<(Switch, Reply)>,
    monitor: Monitor,
    events: EventLog,
    started: Instant,
    /// Set on each round, as without this thread nothing would be reconnected.
    pub pulse: Arc<AtomicBool>,
}

impl Control {
    pub fn new(
        config: &Config,
        shards: Vec<ShardHandle>,
        recorders: Vec<Recorder>,
        archiver: Option<Archiver>,
        watermarks: Watermarks,
        mut monitor: Monitor,
        tables_dir: &Path,
    ) -> anyhow::Result<Self> {
        let orders = mpsc::channel();
        let mut venues = Venues::new(orders.0.clone());
        venues.change(VenueFeeds::changed(&[], config.dialled_feeds())?, 0);
        monitor.report_feeds(venues.feeds());
        let mut polls = Polls::new(watermarks, orders.0.clone());
        polls.change(Sources::new(&config.scheduled_polls())?);
        monitor.report_polls(polls.reports());
        let (unsent, events) = (shards.iter().map(|_| VecDeque::new()).collect(), EventLog::open(tables_dir)?);
        Ok(Self {
            venues,
            polls,
            shards,
            recorders,
            archiver,
            kafka: None,
            books_renewed: Instant::now(),
            unsent,
            orders,
            switch: None,
            monitor,
            events,
            started: Instant::now(),
            pulse: Arc::default(),
        })
    }

    /// Calls `stopping` before it drains the stages.
    pub fn run(mut self, stop: &AtomicBool, stopping: impl FnOnce()) -> anyhow::Result<()> {
        let has_died =
            |shard: &ShardHandle| shard.outlets.threads.iter().chain([&shard.thread]).any(|it| it.is_finished());
        let mut released = Instant::now();
        while !stop.load(Ordering::Relaxed) && !self.shards.iter().any(has_died) {
            self.pulse.store(true, Ordering::Relaxed);
            self.listen_to_shards();
            self.listen_to_recorders();
            let commands = self.venues.act(self.now());
            self.send(commands);
            self.attend_to_polls();
            self.attend_to_kafka();
            self.switch_if_ready();
            self.monitor.archive = self.archiver.as_ref().map(Archiver::stats);
            self.monitor.visit();
            self.events.follow();
            if released.elapsed() >= RELEASE_MEMORY_EVERY {
                release_free_memory();
                released = Instant::now();
            }
            if let Ok(order) = self.orders.1.recv_timeout(VISIT_EVERY) {
                self.obey(order);
            }
        }
        stop.store(true, Ordering::Relaxed);
        stopping();
        if let Some(kafka) = self.kafka.clone() {
            kafka.stop_consuming(|| match self.orders.1.recv_timeout(VISIT_EVERY) {
                Ok(order @ Order::Consumed(_)) => self.obey(order),
                _ => self.send([]),
            });
        }
        self.shut_down()
    }

    fn now(&self) -> i64 {
        self.started.elapsed().as_nanos() as i64
    }

    fn send(&mut self, commands: impl IntoIterator<Item = (usize, Command)>) {
        commands.into_iter().for_each(|(shard, command)| self.unsent[shard].push_back(command));
        for (shard, unsent) in self.shards.iter_mut().zip(&mut self.unsent) {
            while let Some(command) = unsent.pop_front_if(|_| !shard.commands.is_full()) {
                let _ = shard.commands.push(command);
            }
        }
    }

    fn attend_to_polls(&mut self) {
        let has_room = |shard: usize| {
            let ring = &self.shards[shard].commands;
            ring.buffer().capacity() - ring.slots() < BUSY_AT
        };
        let commands = self.polls.act(self.now(), &self.venues, has_room);
        self.send(commands);
        self.monitor.report_polls(self.polls.reports());
    }

    fn attend_to_kafka(&mut self) {
        let (Some(kafka), now) = (&self.kafka, self.now()) else { return };
        self.monitor.kafka = kafka.stats();
        if kafka.needs_books(self.books_renewed.elapsed()) {
            self.books_renewed = Instant::now();
            self.venues.supervisors().for_each(|supervisor| supervisor.renew_books(now));
        }
    }

    fn listen_to_shards(&mut self) {
        let now = self.now();
        for (index, shard) in self.shards.iter_mut().enumerate() {
            while let Ok(number) = shard.closed.pop() {
                self.venues.supervisors().for_each(|supervisor| supervisor.closed(number, now));
            }
            while let Ok(request) = shard.outlets.requests.pop() {
                self.venues.supervisors().for_each(|supervisor| supervisor.request(request, now));
            }
            self.monitor.take(index, &mut shard.outlets.samples, &shard.outlets.meters);
        }
    }

    fn listen_to_recorders(&mut self) {
        let (now, mut notes) = (self.now(), Vec::new());
        for (shard, recorder) in self.recorders.iter_mut().enumerate() {
            self.monitor.report_recorder(shard, Some(recorder.report()));
            // A recording that has lost its books gets them again in ways that do not break the live ones.
            if recorder.needs_books() {
                self.venues.supervisors().for_each(|supervisor| supervisor.refresh(shard, now));
            }
            for request in recorder.requests.try_iter().filter(|request| matches!(request, Request::Snapshot(_))) {
                let over_rest = self.venues.supervisors().filter(|it| !it.venue().traits().snapshots_in_stream);
                over_rest.for_each(|supervisor| supervisor.request(request, now));
            }
            let (kind, payload) = match recorder.news() {
                Some(News::Failing(why)) => (Kind::Failed, format!("the recording has a gap: {why}")),
                Some(News::Recovered { missing_inputs }) => {
                    (Kind::Note, format!("the recording goes on, without {missing_inputs} inputs"))
                }
                None => continue,
            };
            let venue = self.venues.feeds().find(|it| it.feed.shard == shard).map(|it| it.feed.venue.traits().name);
            notes.push((shard, Command::Input { venue: venue.unwrap_or(POLL_VENUE), connection: 0, kind, payload }));
        }
        self.send(notes);
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Finish(outcome) => {
                let attach = self.venues.finish(outcome, self.now());
                self.send(attach);
            }
            Order::Loaded(finished) => {
                let news = self.polls.finish(finished, self.now(), &self.venues);
                self.send(news);
            }
            Order::Consumed(batch) => self.send([(batch.shard, Command::Consumed(batch))]),
            Order::Switch(switch, reply) => match self.monitor.serve_metrics(switch.metrics) {
                Ok(()) => self.switch = Some((switch, reply)),
                refusal => _ = reply.send(refusal),
            },
            Order::Stream { shard, payload } => self.send([(shard, Command::Stream(payload))]),
            Order::SetPaused { subject, name, is_paused, reply } => {
                match subject {
                    Subject::Feed => self.set_feed_paused(&name, is_paused),
                    Subject::Poll => {
                        self.kafka.iter().for_each(|kafka| kafka.set_paused(&name, is_paused));
                        let news = self.polls.set_paused(&name, is_paused);
                        self.send(news);
                        self.monitor.report_polls(self.polls.reports());
                    }
                    Subject::Stream => {
                        let payload =
                            if is_paused { stream::Order::Pause } else { stream::Order::Resume }.payload(&name);
                        self.send((0..self.shards.len()).map(|shard| (shard, Command::Stream(payload.clone()))));
                    }
                }
                let _ = reply.send(Ok(()));
            }
        }
    }

    fn switch_if_ready(&mut self) {
        if let Some((switch, reply)) = self.switch.take_if(|(switch, _)| self.venues.hold(&switch.venues)) {
            let closings = self.venues.change(switch.venues, self.now());
            let withdrawals = self.polls.change(switch.polls);
            self.send(withdrawals.into_iter().chain(switch.commands.into_iter().enumerate()).chain(closings));
            self.monitor.report_polls(self.polls.reports());
            self.monitor.report_feeds(self.venues.feeds());
            let _ = reply.send(Ok(()));
        }
    }

    fn set_feed_paused(&mut self, name: &str, is_paused: bool) {
        let payload = format!("the feed {name} is {}", if is_paused { "paused" } else { "resumed" });
        let changing = self.venues.feeds().filter(|it| it.name == name && it.paused != is_paused);
        let note = |venue| Command::Input { venue, connection: 0, kind: Kind::Note, payload: payload.clone() };
        let notes: Vec<_> = changing.map(|it| (it.feed.shard, note(it.feed.venue.traits().name))).collect();
        self.venues.supervisors().for_each(|supervisor| supervisor.set_paused(name, is_paused));
        self.send(notes);
        self.monitor.report_feeds(self.venues.feeds());
    }

    fn shut_down(mut self) -> anyhow::Result<()> {
        let stopped: Vec<_> =
            self.shards.into_iter().map(|shard| (shard.thread, shard.outlets, shard.closed)).collect();
        let mut result = Ok(());
        for (index, (feed_thread, mut outlets, _closed)) in stopped.into_iter().enumerate() {
            for thread in [feed_thread].into_iter().chain(outlets.threads.into_iter().rev()) {
                result = result.and(join(thread));
            }
            self.monitor.take(index, &mut outlets.samples, &outlets.meters);
        }
        for (shard, recorder) in self.recorders.iter().enumerate() {
            recorder.finish();
            self.monitor.report_recorder(shard, Some(recorder.report()));
        }
        // The archiver waits for the operator, who may be waiting for one of these.
        drop((self.orders, self.switch, self.unsent));
        self.monitor.archive = self.archiver.map(Archiver::finish);
        self.monitor.kafka = self.kafka.map(|kafka| kafka.finish()).unwrap_or_default();
        self.events.follow();
        result.and(self.monitor.finish())
    }
}
