//! Sends one topic's messages with an idempotent producer. They never expire: while its queue is full, the table's log
//! or the shards' rings fill up.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext, PurgeConfig};
use rdkafka::{ClientContext, Message};

use super::{Cluster, Listener, RETRY_EVERY, SILENCE};
use crate::kafka::{Flight, Ledger, Outflow, Outgoing, STOP_PATIENCE};

const MESSAGES_AT_ONCE: usize = 1024;
const REPORT_EVERY: Duration = Duration::from_millis(20);

/// About what librdkafka needs for a message beyond its value.
const BYTES_A_MESSAGE: u64 = 256;

/// For purged messages to come back.
const PURGE_PATIENCE: Duration = Duration::from_secs(2);

const UNCONFIRMED: &str = "they were not confirmed before the stop";

struct Context {
    listener: Listener,
    flight: Arc<Flight>,
    /// How many have been served.
    events: AtomicU64,
}

impl ClientContext for Context {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.events.fetch_add(1, Relaxed);
        self.listener.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.events.fetch_add(1, Relaxed);
        self.listener.error(error, reason);
    }
}

impl ProducerContext for Context {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult, ticket: usize) {
        self.events.fetch_add(1, Relaxed);
        match result {
            Ok(_) => self.flight.confirm(ticket as u64),
            Err((error, message)) => self.fail(ticket as u64, message.payload().unwrap_or_default(), error),
        }
    }
}

impl Context {
    fn fail(&self, ticket: u64, value: &[u8], error: &KafkaError) {
        match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::PurgeQueue | RDKafkaErrorCode::PurgeInflight | RDKafkaErrorCode::QueueFull) => {
                self.flight.fail(ticket, value, UNCONFIRMED)
            }
            _ => self.flight.fail(ticket, value, &self.listener.describe(error)),
        }
    }
}

struct Outlet<'a> {
    producer: BaseProducer<Context>,
    ledger: &'a Ledger,
    rest: Duration,
    reported_at: Instant,
    /// Once it has been told to stop.
    deadline: Option<Instant>,
    /// The producer cannot go on without breaking its promises, and needs replacing.
    is_broken: bool,
}

pub fn run<F: Outflow>(cluster: &Cluster, mut flow: F, ledger: &Arc<Ledger>) {
    let (flight, buffer) = (Arc::new(Flight::new(ledger.clone())), cluster.fixed.buffer_bytes);
    let config = cluster.config(&[
        ("enable.idempotence", "true"),
        ("message.timeout.ms", "0"),
        // As Java's producers have it, so that topics can be joined by key.
        ("partitioner", "murmur2"),
        ("compression.type", "lz4"),
        ("linger.ms", &F::LINGER_MS.to_string()),
        ("queue.buffering.max.kbytes", &(buffer >> 10).to_string()),
        ("queue.buffering.max.messages", &(buffer / BYTES_A_MESSAGE).to_string()),
    ]);
    let context = || Context { listener: cluster.listener(), flight: flight.clone(), events: AtomicU64::new(0) };
    let mut is_all_sent = false;
    while let Some(producer) = cluster.keep_trying(ledger, || config.create_with_context(context())) {
        let (rest, reported_at) = (Duration::from_millis(F::LINGER_MS), Instant::now());
        let mut outlet = Outlet { producer, ledger, rest, reported_at, deadline: None, is_broken: false };
        is_all_sent = outlet.pump(&mut flow);
        outlet.drain();
        if ledger.is_stopping.load(Relaxed) {
            break;
        }
        std::thread::sleep(RETRY_EVERY);
    }
    if !is_all_sent {
        flow.abandon(&flight, UNCONFIRMED);
    }
    flight.report(Instant::now(), true);
}

impl Outlet<'_> {
    fn flight(&self) -> &Flight {
        &self.producer.context().flight
    }

    /// Says whether all has been handed to the producer, after the call to stop.
    fn pump(&mut self, flow: &mut impl Outflow) -> bool {
        while self.serve() {
            let (is_stopping, mut sent) = (self.deadline.is_some(), 0);
            while sent < MESSAGES_AT_ONCE
                && let Some(message) = flow.next(self.flight())
            {
                if !self.send(&message) {
                    return false;
                }
                sent += 1;
            }
            match (sent < MESSAGES_AT_ONCE, is_stopping) {
                (true, true) => return true,
                (true, false) => std::thread::sleep(self.rest),
                (false, _) => {}
            }
        }
        false
    }

    /// Waits for room in the queue. Says whether to go on.
    fn send(&mut self, message: &Outgoing) -> bool {
        let ticket = self.flight().begin(message);
        let mut record =
            BaseRecord::with_opaque_to(&self.ledger.topic, ticket as usize).key(message.key).payload(message.value);
        while let Err((error, refused)) = self.producer.send(record) {
            let may_go_on = self.serve();
            if !may_go_on || error.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                self.producer.context().fail(ticket, message.value, &error);
                return may_go_on;
            }
            record = refused;
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }

    /// Takes the brokers' answers, and says whether to go on.
    fn serve(&mut self) -> bool {
        self.take_events();
        let now = Instant::now();
        if self.ledger.is_stopping.load(Relaxed) {
            self.deadline.get_or_insert(now + STOP_PATIENCE);
        }
        if now - self.reported_at >= REPORT_EVERY {
            let (waited, listener) = (self.flight().report(now, false), &self.producer.context().listener);
            let fatal = self.producer.client().fatal_error();
            let broken = fatal.map(|(_, why)| format!("the producer is being replaced: {}", listener.conceal(&why)));
            let silent = (waited >= SILENCE).then(|| listener.explain("the brokers do not confirm"));
            self.ledger.set_error(broken.as_ref().or(silent.as_ref()).map(String::as_str));
            if self.flight().is_empty() {
                listener.forget();
            }
            (self.reported_at, self.is_broken) = (now, broken.is_some());
        }
        !self.is_broken && self.deadline.is_none_or(|deadline| now < deadline)
    }

    /// A poll that does not wait serves one at most.
    fn take_events(&self) {
        let (events, mut served) = (&self.producer.context().events, None);
        while served.replace(events.load(Relaxed)) != Some(events.load(Relaxed)) {
            self.producer.poll(Duration::ZERO);
        }
    }

    /// Waits for the queue to empty for as long as that is of use, and counts the rest as missed.
    fn drain(&mut self) {
        while !self.flight().is_empty() && self.serve() {
            std::thread::sleep(self.rest);
        }
        self.producer.purge(PurgeConfig::default().queue().inflight());
        let began = Instant::now();
        while !self.flight().is_empty() && began.elapsed() < PURGE_PATIENCE {
            self.take_events();
            std::thread::sleep(self.rest);
        }
    }
}
