//! Tables and inputs on their way to Kafka, and inputs on their way from it. `docs/kafka.md` describes it.
//!
//! ```text
//! a shared table ─► sink: JSON ──────┐                          ┌─► follow: captured lines ─┐
//!                                    ├─► producer     consumer ─┤                           ├─► feed threads
//! feed threads ─ rings ─► forward ───┘                          └─► polled: JSON ───────────┘
//! ```
//!
//! Each topic has a thread and a client of its own, so that one in trouble holds up no other, and none a shard. Only
//! `client` needs librdkafka.

#[cfg_attr(not(feature = "kafka"), path = "client/absent.rs")]
mod client;
mod flight;
mod follow;
mod forward;
mod inflow;
mod ledger;
mod outflow;
mod polled;
mod resume;
mod sink;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tickwell_tables::Start;

use crate::config::Config;
use crate::config::kafka::{Fixed, Sink};
use crate::monitor::rows::KafkaStats;
use crate::poll::Watermarks;
use crate::recording::Tap;
use client::Cluster;
pub use flight::Flight;
pub use follow::Follower;
pub use forward::Forwarder;
pub use inflow::{Batch, Consumed, Inflow, Receipt};
pub use ledger::{Ledger, Role};
pub use outflow::{Outflow, Outgoing};
pub use polled::Polled;
use resume::Past;
pub use resume::resume_polls;
pub use sink::TableRows;

/// For how long a topic's thread tries to have the rest confirmed, once it has been told to stop.
pub const STOP_PATIENCE: Duration = Duration::from_secs(5);

/// It then needs a moment to count what is missing.
const STOP_LIMIT: Duration = Duration::from_secs(10);

/// The appliance's topics. The cold thread and the operator share it.
pub struct Kafka {
    cluster: Arc<Cluster>,
    fixed: Fixed,
    tables_dir: PathBuf,
    past: Past,
    workers: Mutex<Vec<Worker>>,
}

struct Worker {
    ledger: Arc<Ledger>,
    sink: Option<Sink>,
    thread: JoinHandle<()>,
}

impl Kafka {
    /// Call it while `tables_dir` still has the tables of the run before. It does not wait for the brokers.
    pub fn open(config: &Config, tables_dir: &Path) -> anyhow::Result<Option<Arc<Self>>> {
        let Some(kafka) = &config.kafka else { return Ok(None) };
        Ok(Some(Arc::new(Self {
            cluster: Arc::new(Cluster::new(&kafka.fixed)?),
            fixed: kafka.fixed.clone(),
            tables_dir: tables_dir.to_owned(),
            past: Past::read(config, tables_dir),
            workers: Mutex::default(),
        })))
    }

    fn workers(&self) -> MutexGuard<'_, Vec<Worker>> {
        self.workers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spawn(
        &self,
        ledger: Ledger,
        sink: Option<Sink>,
        work: impl FnOnce(&Cluster, &Arc<Ledger>) + Send + 'static,
    ) -> std::io::Result<()> {
        let ledger = Arc::new(ledger);
        let (cluster, own) = (self.cluster.clone(), ledger.clone());
        let thread = std::thread::Builder::new().name(format!("kafka-{}", ledger.role.name())).spawn(move || {
            work(&cluster, &own);
            own.close();
        })?;
        self.workers().push(Worker { ledger, sink, thread });
        Ok(())
    }

    /// Gives each shard's tap, if inputs are forwarded. The forwarding ends after they have been dropped.
    pub fn forward(&self, config: &Config) -> std::io::Result<Vec<Tap>> {
        let Some(topic) = &self.fixed.forward else { return Ok(Vec::new()) };
        let (forwarder, taps) = Forwarder::new(config, self.fixed.buffer_bytes as usize);
        let ledger = self.past.report_kill(Ledger::new(Role::Forward, "", topic));
        self.spawn(ledger, None, |cluster, ledger| cluster.produce(forwarder, ledger))?;
        Ok(taps)
    }

    /// Starts and stops sinks, once readers can find the tables of `config`. A sink follows its table's changes by
    /// itself. One that a reload adds to a table that was there begins with the rows to come.
    pub fn set_sinks(&self, config: &Config, before: Option<&Config>) {
        let [new, old] = [Some(config), before].map(|it| it.and_then(|it| it.kafka.as_ref()));
        let [new, old] = [new, old].map(|kafka| kafka.map_or(&[][..], |kafka| &kafka.sinks));
        let is_removed = |worker: &&Worker| worker.sink.as_ref().is_some_and(|sink| !new.contains(sink));
        self.workers().iter().filter(is_removed).for_each(|worker| worker.ledger.is_stopping.store(true, Relaxed));
        for sink @ Sink { table, topic } in new.iter().filter(|sink| !old.contains(sink)) {
            let was_there = before.is_some_and(|before| before.plan.table_id(table).is_some());
            let rows = TableRows::open(&self.tables_dir, table, if was_there { Start::Newest } else { Start::First });
            let ledger = Ledger::new(Role::Sink, table, topic);
            let ledger = if before.is_none() { self.past.report_kill(ledger) } else { ledger };
            let spawned = self.spawn(ledger, Some(sink.clone()), |cluster, ledger| match rows {
                Ok(rows) => cluster.produce(rows, ledger),
                Err(cause) => ledger.set_error(Some(&format!("the table cannot be read: {cause:#}"))),
            });
            // The tables matter more, and a reload can no longer be refused.
            spawned.unwrap_or_else(|cause| tracing::error!("cannot start the Kafka sink of {table}: {cause}"));
        }
    }

    /// Starts the consumers. `deliver` must get each shard's batches to it in order.
    pub fn consume(
        &self,
        config: &Config,
        watermarks: &Watermarks,
        deliver: impl Fn(Batch) + Clone + Send + 'static,
    ) -> std::io::Result<()> {
        if let Some(topic) = &self.fixed.follow {
            let (follower, group, deliver) =
                (Follower::new(&self.past.published_until), self.fixed.group.clone(), deliver.clone());
            let ledger = Ledger::new(Role::Follow, "", topic);
            self.spawn(ledger, None, move |cluster, ledger| cluster.consume(&group, follower, &deliver, ledger))?;
        }
        for (poll, topic) in config.topic_polls() {
            // Two polls can read one topic, each from its own offsets.
            let (group, deliver) = (format!("{}.{}", self.fixed.group, poll.name), deliver.clone());
            let (polled, ledger) = (Polled::new(poll.clone(), watermarks), Ledger::new(Role::Poll, &poll.name, topic));
            self.spawn(ledger, None, move |cluster, ledger| cluster.consume(&group, polled, &deliver, ledger))?;
        }
        Ok(())
    }

    /// Does nothing unless the poll reads a topic.
    pub fn set_paused(&self, poll: &str, is_paused: bool) {
        let is_named = |worker: &&Worker| worker.ledger.role == Role::Poll && worker.ledger.name == poll;
        self.workers().iter().filter(is_named).for_each(|worker| worker.ledger.is_paused.store(is_paused, Relaxed));
    }

    /// Whether to ask the venues for whole books, which was last done `since` ago. After a loss no follower has any.
    pub fn needs_books(&self, since: Duration) -> bool {
        let workers = self.workers();
        let Some(forwarder) = workers.iter().find(|worker| worker.ledger.role == Role::Forward) else { return false };
        let may_be_early = since >= self.fixed.refresh / 10;
        may_be_early && (forwarder.ledger.take_mended_gap() || since >= self.fixed.refresh)
    }

    /// A sink that a reload has removed stays until it has ended, and for as long as its last gap is news.
    pub fn stats(&self) -> Vec<KafkaStats> {
        let mut workers = self.workers();
        let is_over = |Worker { ledger, sink, thread }: &Worker| {
            sink.is_some() && thread.is_finished() && ledger.is_stopping.load(Relaxed) && !ledger.stats().has_new_gap()
        };
        workers.retain(|worker| !is_over(worker));
        let is_replaced = |place: usize| {
            let sink = &workers[place].sink;
            sink.is_some() && workers[place + 1..].iter().any(|later| later.sink == *sink)
        };
        (0..workers.len()).filter(|&place| !is_replaced(place)).map(|place| workers[place].ledger.stats()).collect()
    }

    /// Stops the consumers while the shards still run, so that they commit all that they have handed on.
    pub fn stop_consuming(&self, wait: impl FnMut()) {
        self.stop(|role| matches!(role, Role::Follow | Role::Poll), wait);
    }

    /// Call it once the shards have ended. Gives the final counts.
    pub fn finish(&self) -> Vec<KafkaStats> {
        self.stop(|role| matches!(role, Role::Sink | Role::Forward), || std::thread::sleep(Duration::from_millis(5)));
        self.workers().iter().map(|worker| worker.ledger.stats()).collect()
    }

    fn stop(&self, is_meant: impl Fn(Role) -> bool, mut wait: impl FnMut()) {
        let running = || -> Vec<_> {
            let is_running = |worker: &&Worker| is_meant(worker.ledger.role) && !worker.thread.is_finished();
            self.workers().iter().filter(is_running).map(|worker| worker.ledger.clone()).collect()
        };
        running().iter().for_each(|ledger| ledger.is_stopping.store(true, Relaxed));
        let began = Instant::now();
        while !running().is_empty() && began.elapsed() < STOP_LIMIT {
            wait();
        }
        running().iter().for_each(|ledger| ledger.set_error(Some("the brokers did not answer before the stop")));
    }
}
