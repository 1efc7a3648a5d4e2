//! A consumer's work on messages that are handed to it, with no broker.

use tickwell::kafka::{Consumed, Inflow, Ledger, Role};
use tickwell::monitor::rows::KafkaStats;

use crate::support::SECOND;
use crate::support::inputs::Input;

/// Later than any synthetic market.
pub const NOW: i64 = 1_900_000_000 * SECOND;

pub struct Inlet<F> {
    pub flow: F,
    ledger: Ledger,
    offset: i64,
}

impl<F: Inflow> Inlet<F> {
    pub fn new(flow: F) -> Self {
        Self { flow, ledger: Ledger::new(Role::Follow, "", "topic"), offset: 0 }
    }

    /// What the shards get of `messages`.
    pub fn take(&mut self, messages: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<Input> {
        for value in messages {
            self.flow.take(&Consumed { partition: 0, offset: self.offset, value: value.as_ref() }, NOW, &self.ledger);
            self.offset += 1;
        }
        self.flow.batches().iter().flat_map(|batch| batch.lines()).map(Input::from).collect()
    }

    pub fn stats(&self) -> KafkaStats {
        self.ledger.stats()
    }
}
