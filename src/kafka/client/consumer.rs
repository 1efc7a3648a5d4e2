//! Reads one topic, hands what is made of it to the shards, and has an offset committed once its rows are published.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;

use super::offsets::{Expired, Offsets, Topic};
use super::{Cluster, RETRY_EVERY, SILENCE};
use crate::kafka::{Batch, Consumed, Inflow, Ledger, Receipt, STOP_PATIENCE};
use crate::os::system_time;

/// A round is what is read at once, and it ends with the message that takes it past either of these.
const ROUND_BYTES: usize = 128 << 10;
const ROUND_MESSAGES: usize = 1024;

/// Nothing is read while the shards have this many batches to publish. Other commands wait behind them.
const MAX_UNPUBLISHED: usize = 64;

const ROUNDS_AFTER_FAILURE: usize = 16;
const WAIT: Duration = Duration::from_millis(10);

struct Reading<'a, F> {
    topic: &'a Topic<'a>,
    flow: F,
    deliver: &'a dyn Fn(Batch),
    ledger: &'a Ledger,
    starts_at_earliest: bool,
    next: Offsets,
    needs_assigning: bool,
    /// Each round's receipts, and the offsets after it.
    unpublished: VecDeque<(Vec<Receipt>, Offsets)>,
    /// An error that only the next message disproves.
    refusal: Option<String>,
    /// Whether it has an error, is silent and is paused. Quotes can come between one of these and the next.
    troubles: [bool; 3],
}

pub fn run(cluster: &Cluster, group: &str, flow: impl Inflow, deliver: &dyn Fn(Batch), ledger: &Ledger) {
    let config = cluster.config(&[
        ("group.id", group),
        ("enable.auto.commit", "false"),
        // Either other choice would skip messages in silence.
        ("auto.offset.reset", "error"),
        ("check.crcs", "true"),
        ("queued.max.messages.kbytes", &(cluster.fixed.buffer_bytes >> 10).to_string()),
        ("fetch.queue.backoff.ms", "10"),
        // Other requests to a broker wait behind a fetch.
        ("fetch.wait.max.ms", "50"),
    ]);
    let Some(client) = cluster.keep_trying(ledger, || config.create_with_context(cluster.listener())) else { return };
    let topic = Topic { client, name: &ledger.topic, watch: Default::default() };
    let mut reading = Reading {
        topic: &topic,
        flow,
        deliver,
        ledger,
        starts_at_earliest: cluster.fixed.starts_at_earliest,
        next: Offsets::new(),
        needs_assigning: true,
        unpublished: VecDeque::new(),
        refusal: None,
        troubles: [false; 3],
    };
    std::thread::scope(|scope| {
        scope.spawn(|| topic.keep_watch());
        while !ledger.is_stopping.load(Relaxed) {
            reading.step();
        }
        let began = Instant::now();
        while reading.settle() > 0 && began.elapsed() < STOP_PATIENCE {
            std::thread::sleep(WAIT);
        }
        topic.watch().is_over = true;
    });
    if let Some(error) = &topic.watch().commit_error {
        ledger.set_error(Some(error));
    }
}

impl<F: Inflow> Reading<'_, F> {
    fn step(&mut self) {
        let before = self.next.clone();
        if self.settle() >= MAX_UNPUBLISHED {
            std::thread::sleep(Duration::from_millis(1));
        } else if self.ledger.is_paused.load(Relaxed) {
            std::thread::sleep(WAIT);
        } else if self.needs_assigning {
            self.assign();
        } else {
            self.read_round();
        }
        self.check_health();
        let batches = self.flow.batches();
        if !batches.is_empty() || self.next != before {
            let receipts = batches.iter().map(|batch| batch.receipt.clone()).collect();
            self.unpublished.push_back((receipts, self.next.clone()));
            batches.into_iter().for_each(self.deliver);
        }
    }

    /// Passes on the offsets of the rounds that have been published. Gives how many batches have not been.
    fn settle(&mut self) -> usize {
        while let Some((_, offsets)) = self.unpublished.pop_front_if(|round| round.0.iter().all(Receipt::is_signed)) {
            self.topic.watch().published = offsets;
        }
        self.unpublished.iter().map(|round| round.0.len().max(1)).sum()
    }

    fn assign(&mut self) {
        match self.topic.assign(&mut self.next, self.starts_at_earliest) {
            Ok(expired) => {
                for Expired { count, detail } in expired {
                    self.ledger.report_gap(count, "expired", &detail);
                    self.flow.lose(&detail);
                }
                (self.needs_assigning, self.refusal) = (false, None);
                let mut watch = self.topic.watch();
                (watch.answered_at, watch.read_error) = (Instant::now(), None);
            }
            Err(error) => {
                // All that a topic made later has is new.
                self.starts_at_earliest |=
                    error.rdkafka_error_code() == Some(RDKafkaErrorCode::UnknownTopicOrPartition);
                // This lets the listener hear the cause.
                (0..ROUNDS_AFTER_FAILURE).for_each(|_| self.read_round());
                let listener = self.topic.client.context();
                self.refusal = Some(listener.explain(&listener.describe(&error)));
                std::thread::sleep(RETRY_EVERY);
            }
        }
    }

    fn read_round(&mut self) {
        let (topic, mut messages, mut bytes) = (self.topic, 0, 0);
        while messages < ROUND_MESSAGES && bytes < ROUND_BYTES {
            match topic.client.poll(if messages == 0 { WAIT } else { Duration::ZERO }) {
                Some(Ok(message)) => {
                    (messages, bytes) = (messages + 1, bytes + message.payload_len());
                    self.take(&message);
                }
                Some(Err(error)) => {
                    self.take_error(&error);
                    break;
                }
                None => break,
            }
        }
        if messages > 0 {
            self.ledger.count(|stats| stats.messages += messages as u64);
            (topic.watch().answered_at, self.refusal) = (Instant::now(), None);
            topic.client.context().forget();
        }
    }

    fn take(&mut self, message: &BorrowedMessage) {
        let (partition, offset) = (message.partition(), message.offset());
        if self.next.get(&partition).is_some_and(|&next| offset < next) {
            return;
        }
        let consumed = Consumed { partition, offset, value: message.payload().unwrap_or_default() };
        self.flow.take(&consumed, system_time(), self.ledger);
        self.next.insert(partition, offset + 1);
    }

    fn take_error(&mut self, error: &KafkaError) {
        use RDKafkaErrorCode::*;
        let listener = self.topic.client.context();
        match error.rdkafka_error_code() {
            Some(AutoOffsetReset | UnknownPartition | UnknownTopic | UnknownTopicOrPartition) => {
                self.needs_assigning = true
            }
            // librdkafka dials again, and the watch shows whether that helps.
            Some(BrokerTransportFailure | AllBrokersDown | Resolve | OperationTimedOut | Authentication | SSL) => {}
            // It goes on beyond a batch that it cannot read.
            _ => {
                let detail = listener.explain(&listener.describe(error));
                self.ledger.report_gap(0, "error", &format!("messages may be missing: {detail}"));
                self.flow.lose(&detail);
                self.refusal = Some(detail);
            }
        }
    }

    fn check_health(&mut self) {
        let watch = self.topic.watch();
        self.needs_assigning |= watch.partitions > self.next.len();
        let is_silent = watch.answered_at.elapsed() >= SILENCE;
        let silence = is_silent.then(|| "the brokers do not answer".to_owned());
        let outage = silence.or(watch.read_error.clone()).map(|what| self.topic.client.context().explain(&what));
        let (outage, commit_error) = (self.refusal.clone().or(outage), watch.commit_error.clone());
        drop(watch);
        self.ledger.set_error(outage.as_ref().or(commit_error.as_ref()).map(String::as_str));
        let troubles = [outage.is_some(), is_silent, self.ledger.is_paused.load(Relaxed)];
        let before = std::mem::replace(&mut self.troubles, troubles);
        if troubles.into_iter().zip(before).any(|(is, was)| is && !was) {
            self.flow.interrupt(outage.as_deref().unwrap_or("it is paused"));
        }
    }
}
