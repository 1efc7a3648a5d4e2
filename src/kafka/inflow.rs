//! What a consumer makes of its messages, and how that gets to the shards.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Ledger;
use crate::capture::Line;

pub struct Consumed<'a> {
    pub partition: i32,
    pub offset: i64,
    pub value: &'a [u8],
}

impl Consumed<'_> {
    pub(super) fn place(&self) -> String {
        format!("offset {} of partition {}", self.offset, self.partition)
    }
}

pub trait Inflow {
    /// It takes any bytes, and tells `ledger` of what it leaves out. `now` is the time of day.
    fn take(&mut self, message: &Consumed, now: i64, ledger: &Ledger);

    /// Messages are missing here.
    fn lose(&mut self, why: &str);

    /// The topic is not being read for now.
    fn interrupt(&mut self, why: &str);

    /// What has been made since the last call.
    fn batches(&mut self) -> Vec<Batch>;
}

/// Inputs for one shard.
#[derive(Default)]
pub struct Batch {
    pub shard: usize,
    pub receipt: Receipt,
    payloads: String,
    lines: Vec<(Line<'static>, Range<usize>)>,
}

impl Batch {
    pub(super) fn new(shard: usize) -> Self {
        Self { shard, ..Self::default() }
    }

    /// `head` has all but the payload.
    pub(super) fn push(&mut self, head: Line<'static>, payload: &str) {
        let start = self.payloads.len();
        self.payloads.push_str(payload);
        self.lines.push((head, start..self.payloads.len()));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Only those of a followed topic have receive times.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.lines.iter().map(|(head, span)| Line { payload: &self.payloads[span.clone()], ..*head })
    }
}

/// It is signed once readers can see all the rows of a batch. Only then is its offset committed.
#[derive(Clone, Default)]
pub struct Receipt(Arc<AtomicBool>);

impl Receipt {
    pub fn sign(self) {
        self.0.store(true, Relaxed);
    }

    pub fn is_signed(&self) -> bool {
        self.0.load(Relaxed)
    }
}
