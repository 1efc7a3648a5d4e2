//! Which of a producer's messages wait to be confirmed, and which have been missed.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{Ledger, Outgoing, Role};
use crate::report::text::{RFC_3339, time};

/// Tickets that differ only in this many low bits share a block.
const BLOCK_BITS: u32 = 8;
const SHARD_SHIFT: u32 = 56;

/// Losses are gathered for this long, so that the log's limit drops none.
const GAPS_EVERY: Duration = Duration::from_secs(2);
const RANGES_SHOWN: usize = 1000;

pub struct Flight {
    ledger: Arc<Ledger>,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    blocks: BTreeMap<u64, Block>,
    confirmed: u64,
    last_time: Option<i64>,
    /// By shard and cause.
    losses: BTreeMap<(u8, String), Loss>,
    reported_at: Option<Instant>,
}

/// Neighbouring messages of one shard.
struct Block {
    waiting: u64,
    times: [i64; 2],
    /// Since when none has been settled, as far as [`Flight::report`] has seen.
    still_since: Option<Instant>,
}

struct Loss {
    count: u64,
    numbers: Vec<Range<u64>>,
    times: [i64; 2],
}

fn spanning(one: [i64; 2], other: [i64; 2]) -> [i64; 2] {
    [one[0].min(other[0]), one[1].max(other[1])]
}

impl Flight {
    pub fn new(ledger: Arc<Ledger>) -> Self {
        Self { ledger, books: Mutex::default() }
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the ticket with which the message must be settled.
    pub fn begin(&self, &Outgoing { shard, number, times, .. }: &Outgoing) -> u64 {
        let (mut books, ticket) = (self.books(), u64::from(shard) << SHARD_SHIFT | number);
        books.last_time = Some(times[1]);
        let block = books.blocks.entry(ticket >> BLOCK_BITS).or_insert(Block { waiting: 0, times, still_since: None });
        (block.waiting, block.times) = (block.waiting + 1, spanning(block.times, times));
        ticket
    }

    pub fn confirm(&self, ticket: u64) {
        let mut books = self.books();
        books.confirmed += 1;
        books.settle(ticket);
    }

    /// `value` is the message's.
    pub fn fail(&self, ticket: u64, value: &[u8], why: &str) {
        let times = self.books().settle(ticket);
        let (shard, number) = ((ticket >> SHARD_SHIFT) as u8, ticket % (1 << SHARD_SHIFT));
        let count = match self.ledger.role {
            Role::Forward => super::forward::inputs_in(value),
            _ => 1,
        };
        self.miss(shard, count, number..number + 1, times, why);
    }

    /// `count` rows or inputs will not be sent. Those that never had `numbers` have an empty range.
    pub fn miss(&self, shard: u8, count: u64, numbers: Range<u64>, times: [i64; 2], why: &str) {
        let mut books = self.books();
        let loss = books.losses.entry((shard, why.to_owned())).or_insert(Loss { count: 0, numbers: Vec::new(), times });
        (loss.count, loss.times) = (loss.count + count, spanning(loss.times, times));
        loss.numbers.extend((!numbers.is_empty()).then_some(numbers));
    }

    pub fn is_empty(&self) -> bool {
        self.books().blocks.is_empty()
    }

    /// Brings the ledger up to date. Gives for how long the slowest messages have been waiting in vain.
    pub fn report(&self, now: Instant, is_last: bool) -> Duration {
        let mut books = self.books();
        self.ledger.count(|stats| {
            let oldest = books.blocks.values().map(|block| block.times[0]).min();
            stats.confirmed_until = oldest.or(books.last_time).unwrap_or(stats.confirmed_until);
            (stats.messages, stats.pending) = (books.confirmed, books.blocks.values().map(|it| it.waiting).sum());
        });
        if !books.losses.is_empty() && (is_last || books.reported_at.is_none_or(|at| now - at >= GAPS_EVERY)) {
            books.reported_at = Some(now);
            for ((shard, why), loss) in std::mem::take(&mut books.losses) {
                self.ledger.report_gap(
                    loss.count,
                    &format!("{shard} {why}"),
                    &loss.describe(self.ledger.role, shard, &why),
                );
            }
        }
        books.blocks.values_mut().map(|block| now - *block.still_since.get_or_insert(now)).max().unwrap_or_default()
    }
}

impl Books {
    /// Gives the times of its block.
    fn settle(&mut self, ticket: u64) -> [i64; 2] {
        let Some(block) = self.blocks.get_mut(&(ticket >> BLOCK_BITS)) else { return [0; 2] };
        (block.waiting, block.still_since) = (block.waiting - 1, None);
        let times = block.times;
        if block.waiting == 0 {
            self.blocks.remove(&(ticket >> BLOCK_BITS));
        }
        times
    }
}

impl Loss {
    fn describe(mut self, role: Role, shard: u8, why: &str) -> String {
        let (count, [from, to]) = (self.count, self.times.map(|it| time(it, RFC_3339)));
        let [what, numbers] = if role == Role::Forward { ["inputs", "messages"] } else { ["rows", "_sequence"] };
        let mut text = format!("missed {count} {what} of shard {shard}, received from {from} to {to}: {why}");
        self.numbers.sort_unstable_by_key(|range| range.start);
        self.numbers.dedup_by(|next, range| (range.end == next.start).then(|| range.end = next.end).is_some());
        for (place, Range { start, end }) in self.numbers.iter().enumerate().take(RANGES_SHOWN) {
            let _ = if place == 0 { write!(text, "; {numbers} {start}") } else { write!(text, ", {start}") };
            text.extend((end - start > 1).then(|| format!("-{}", end - 1)));
        }
        if let Some(last) = self.numbers.last().filter(|_| self.numbers.len() > RANGES_SHOWN) {
            let _ = write!(text, ", and {} more ranges up to {}", self.numbers.len() - RANGES_SHOWN, last.end - 1);
        }
        text
    }
}
