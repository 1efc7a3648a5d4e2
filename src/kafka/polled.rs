//! A poll's topic, whose messages are trades or quotes in JSON.

use std::sync::Arc;

use super::{Batch, Consumed, Inflow, Ledger};
use crate::capture::Line;
use crate::market::{EventKind, POLL_VENUE};
use crate::poll::{Dropped, Input, Poll, Subscriber, Watermarks};

pub struct Polled {
    poll: Arc<Poll>,
    subscriber: Subscriber,
}

impl Polled {
    pub fn new(poll: Arc<Poll>, watermarks: &Watermarks) -> Self {
        Self { subscriber: Subscriber::new(&poll, watermarks), poll }
    }
}

impl Inflow for Polled {
    fn take(&mut self, message: &Consumed, now: i64, ledger: &Ledger) {
        // It deletes a key of a compacted topic.
        if message.value.is_empty() {
            return;
        }
        match self.subscriber.take(&self.poll, message.value, now) {
            Ok(Dropped { repeats, late }) => {
                ledger.count(|stats| stats.repeats += repeats);
                if late > 0 {
                    let detail =
                        format!("{}: {late} rows have come after later ones, and are left out", message.place());
                    ledger.report_gap(1, "late", &detail);
                }
            }
            Err(why) => {
                let detail = format!("{} is refused: {why}", message.place());
                ledger.report_gap(1, "refused", &detail);
                self.subscriber.lose(&self.poll, EventKind::Refused, &detail);
            }
        }
    }

    fn lose(&mut self, why: &str) {
        self.subscriber.lose(&self.poll, EventKind::Gap, &why.replace(char::is_control, " "));
    }

    fn interrupt(&mut self, why: &str) {
        self.subscriber.interrupt(&self.poll, EventKind::Stale, &why.replace(char::is_control, " "));
    }

    /// Each is one piece, so that the shard's sockets are read in between.
    fn batches(&mut self) -> Vec<Batch> {
        let batch = |Input { shard, kind, payload }| {
            let mut batch = Batch::new(shard);
            batch.push(Line { recv_time: 0, venue: POLL_VENUE, connection: 0, kind, payload: "" }, &payload);
            batch
        };
        self.subscriber.inputs(&self.poll).map(batch).collect()
    }
}
