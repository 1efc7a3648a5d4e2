//! A window of rows over any mergeable aggregate, at a constant cost for every row.
//!
//! Nothing is ever taken out of an aggregate, so a row that has left the window leaves no trace. The stream is cut
//! into blocks of half a window:
//!
//! ```text
//!   |     old     |   previous   |   current   |
//!         [suffix][      recent        ]            the window
//! ```
//!
//! While the current block fills, the previous one is walked backwards, a row at a time, to build the suffixes that
//! the next block will need. Suffixes are built shortest first and used longest first, and inputs too are read in the
//! reverse order of their writing. So one array holds both: each row reads one slot and refills it, and the cursor
//! turns round at the ends.

use std::hint::cold_path;
use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use super::steps::{Kernel, split, words_of};

/// A summary of a set of rows of `I` numbers each, from which `O` statistics follow.
pub trait Aggregate<const I: usize, const O: usize>: Pod + Send + Sync {
    const LABEL: &str;
    /// Of the statistics.
    const NAMES: &[&str];
    const EMPTY: Self;

    /// The summary of one row, which has no nulls.
    fn of(row: [f64; I]) -> Self;

    /// The summary of both sets, whichever is older.
    fn merge(self, other: Self) -> Self;

    /// Each is finite or null.
    fn statistics(self) -> [f64; O];

    #[inline(always)]
    fn with(self, row: [f64; I]) -> Self {
        if row.iter().any(|value| value.is_nan()) {
            cold_path();
            return self;
        }
        self.merge(Self::of(row))
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Cursor {
    /// The first word of the slot that the next row takes.
    slot: u64,
    /// Plus or minus the words in a slot.
    stride: i64,
    rows_until_full: u64,
}

/// Its memory is a [`Cursor`], three running aggregates, and a block of slots: an input and a suffix each.
pub struct CountWindow<A> {
    rows: usize,
    block_words: usize,
    aggregate: PhantomData<A>,
}

impl<A> CountWindow<A> {
    pub fn new<const I: usize, const O: usize>(rows: usize) -> Self
    where
        A: Aggregate<I, O>,
    {
        Self { rows, block_words: rows / 2 * (I + words_of::<A>()), aggregate: PhantomData }
    }
}

impl<A: Aggregate<I, O>, const I: usize, const O: usize> Kernel<I, O> for CountWindow<A> {
    fn memory_words(&self) -> usize {
        words_of::<Cursor>() + words_of::<[A; 3]>() + self.block_words
    }

    fn initialise(&self, memory: &mut [f64]) {
        let slot_words = I + words_of::<A>();
        let (cursor, memory) = split(memory);
        *cursor = Cursor { slot: 0, stride: slot_words as i64, rows_until_full: self.rows as u64 - 1 };
        let (running, slots) = split(memory);
        *running = [A::EMPTY; 3];
        for slot in slots.chunks_exact_mut(slot_words) {
            let (input, suffix) = slot.split_at_mut(I);
            input.fill(f64::NAN);
            *split(suffix).0 = A::EMPTY;
        }
    }

    #[inline(always)]
    fn advance(&self, memory: &mut [f64], row: [f64; I], _now: i64) -> [f64; O] {
        // A window of one row has no blocks.
        if self.block_words == 0 {
            cold_path();
            return A::EMPTY.with(row).statistics();
        }
        let (cursor, memory) = split::<Cursor>(memory);
        let ([recent, current, next_suffix], slots) = split::<[A; 3]>(memory);
        let (input, suffix) = slots[cursor.slot as usize..][..I + words_of::<A>()].split_at_mut(I);
        let (suffix, _) = split::<A>(suffix);

        *recent = recent.with(row);
        let window = suffix.merge(*recent);
        *current = current.with(row);

        *suffix = *next_suffix;
        *next_suffix = next_suffix.with(std::array::from_fn(|index| input[index]));
        // An odd window is two blocks and a row, so it reaches one row further back.
        if self.rows % 2 == 1 {
            *suffix = *next_suffix;
        }
        input.copy_from_slice(&row);

        let next_slot = cursor.slot.wrapping_add_signed(cursor.stride);
        if next_slot < self.block_words as u64 {
            cursor.slot = next_slot;
        } else {
            cursor.stride = -cursor.stride;
            (*recent, *current, *next_suffix) = (*current, A::EMPTY, A::EMPTY);
        }

        if cursor.rows_until_full > 0 {
            cold_path();
            cursor.rows_until_full -= 1;
            return [f64::NAN; O];
        }
        window.statistics()
    }
}
