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
//!
//! Up to four windows of one aggregate form a bank. Their running values lie side by side, so that each vector
//! instruction works on all four.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use tickwell_tables::write::prefetch_line;

use super::aggregates::Aggregate;
use super::lanes::{Bank, LANES, Lanes, Number, from_parts, get, parts, rarely, run_bank, set};
use super::steps::{Step, Turn, span, split, words_of};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Cursors {
    /// The first word, within its block, of the slot that the next row takes.
    slots: [u64; LANES],
    /// Plus or minus the words in a slot.
    strides: [i64; LANES],
    rows_until_full: [u64; LANES],
}

/// Its head is the results, [`Cursors`] and three running aggregates, each word once for each lane. Then come a count
/// of the rows in which no cursor can need attention, and a slot for idle lanes to work on. Each window has its own
/// block of slots, which are an input and a suffix each.
pub struct Windows<A, const I: usize, const O: usize> {
    head: usize,
    len: usize,
    sources: [[usize; I]; LANES],
    rows: [usize; LANES],
    /// 1 or 0.
    is_odd: Lanes,
    blocks: [usize; LANES],
    block_words: [u64; LANES],
    aggregate: PhantomData<A>,
}

impl<A: Aggregate<I, O>, const I: usize, const O: usize> Windows<A, I, O> {
    const SLOT_WORDS: usize = I + words_of::<A>();

    #[inline(always)]
    fn head<'a>(&self, words: &'a mut [f64]) -> (&'a mut [Lanes], &'a mut Cursors, &'a mut [Lanes]) {
        let (results, rest) = words[span(self.head, Self::LANE_WORDS * LANES)].split_at_mut(O * LANES);
        let (cursors, running) = split(rest);
        (results.as_chunks_mut().0, cursors, running.as_chunks_mut().0)
    }

    /// What each lane has in its slot, from the word `start` on.
    #[inline(always)]
    fn read<F: Number, T: Pod>(words: &[f64], slots: [usize; LANES], start: usize) -> T {
        from_parts(
            #[inline(always)]
            |at| F::gather(|lane| words[span(slots[lane], Self::SLOT_WORDS)][start + at]),
        )
    }

    /// Adds a row to a running aggregate, and gives that as it was and as it is.
    #[inline(always)]
    fn add<F: Number>(running: &mut [Lanes], first: usize, row: [F; I]) -> (A::In<F>, A::In<F>) {
        let before: A::In<F> = get::<F, _>(running, first);
        let after = before.with(row);
        set::<F, _>(running, first, after);
        (before, after)
    }

    /// For the lanes from `first`.
    #[inline(always)]
    fn advance<F: Number>(&self, words: &mut [f64], first: usize, row: [F; I]) {
        let mut slots = [0; LANES];
        for (lane, slot) in slots.iter_mut().enumerate().take(F::WIDTH) {
            let (start, cursors) = (words.as_ptr(), self.head(words).1);
            *slot = self.blocks[first + lane] + cursors.slots[first + lane] as usize;
            // The processor cannot follow the cursors of all windows at once.
            prefetch_line(start.wrapping_add(*slot).wrapping_offset(2 * cursors.strides[first + lane] as isize));
        }
        let (input, suffix): ([F; I], A::In<F>) =
            (Self::read::<F, _>(words, slots, 0), Self::read::<F, _>(words, slots, I));

        let (results, _, running) = self.head(words);
        let (recent, running) = running.split_at_mut(words_of::<A>());
        let (current, next_suffix) = running.split_at_mut(words_of::<A>());
        let (_, recent) = Self::add(recent, first, row);
        set::<F, _>(results, first, suffix.merge(recent).statistics());
        Self::add(current, first, row);
        let (shorter, longer) = Self::add(next_suffix, first, input);
        // An odd window is two blocks and a row, so it reaches one row further back.
        let suffix = rarely::<F, _>(get::<F, F>(&[self.is_odd], first).equals(F::of(1.0)), longer, shorter);

        for (lane, &slot) in slots.iter().enumerate().take(F::WIDTH) {
            for (at, word) in words[span(slot, Self::SLOT_WORDS)].iter_mut().enumerate() {
                *word = if at < I { parts(&row[at])[lane] } else { parts(&suffix)[(at - I) * F::WIDTH + lane] };
            }
        }
    }

    #[inline(always)]
    fn move_on(&self, words: &mut [f64]) {
        let cursors = self.head(words).1;
        cursors.slots = std::array::from_fn(|lane| cursors.slots[lane].wrapping_add_signed(cursors.strides[lane]));
        let calm_rows = split::<u64>(&mut words[span(self.head + Self::LANE_WORDS * LANES, 1)]).0;
        match calm_rows.checked_sub(1) {
            Some(fewer) => *calm_rows = fewer,
            None => self.attend(words, 0..self.len.min(LANES)),
        }
    }

    /// Turns the cursors that have left their blocks, and withholds the results of windows that are not full yet.
    #[inline(never)]
    fn attend(&self, words: &mut [f64], lanes: Range<usize>) {
        let ((results, cursors, running), mut calm_rows) = (self.head(words), u64::MAX);
        for lane in lanes {
            let (slot, stride) = (&mut cursors.slots[lane], &mut cursors.strides[lane]);
            if *slot >= self.block_words[lane] {
                *stride = -*stride;
                *slot = slot.wrapping_add_signed(*stride);
                let [_, current, _] = get::<f64, [A; 3]>(running, lane);
                set::<f64, _>(running, lane, [current, A::empty(), A::empty()]);
            }
            let words_ahead = if *stride < 0 { *slot } else { self.block_words[lane] - 1 - *slot };
            calm_rows = calm_rows.min(words_ahead / Self::SLOT_WORDS as u64);
            if cursors.rows_until_full[lane] > 0 {
                (cursors.rows_until_full[lane], calm_rows) = (cursors.rows_until_full[lane] - 1, 0);
                set::<f64, _>(results, lane, [f64::NAN; O]);
            }
        }
        *split(&mut words[self.head + Self::LANE_WORDS * LANES..]).0 = calm_rows;
    }
}

impl<A: Aggregate<I, O>, const I: usize, const O: usize> Bank<I> for Windows<A, I, O> {
    /// At least two rows.
    type Lane = usize;
    const LANE_WORDS: usize = O + words_of::<Cursors>() / LANES + words_of::<[A; 3]>();
    const SHARED_WORDS: usize = 1 + Self::SLOT_WORDS;

    fn new(head: usize, sources: [usize; I]) -> Self {
        let (blocks, block_words) = ([head + Self::LANE_WORDS * LANES + 1; LANES], [0; LANES]);
        let (sources, rows, is_odd) = ([sources; LANES], [0; LANES], [0.0; LANES]);
        Self { head, len: 0, sources, rows, is_odd, blocks, block_words, aggregate: PhantomData }
    }

    fn block_words(rows: &usize) -> usize {
        rows / 2 * Self::SLOT_WORDS
    }

    fn push(&mut self, sources: [usize; I], rows: usize, block: usize) -> usize {
        let lane = self.len;
        (self.sources[lane], self.rows[lane], self.is_odd[lane]) = (sources, rows, (rows % 2) as f64);
        (self.blocks[lane], self.block_words[lane], self.len) = (block, Self::block_words(&rows) as u64, lane + 1);
        self.head + lane
    }

    #[inline(always)]
    fn run_lanes<F: Number>(&self, words: &mut [f64], first: usize) {
        let row = from_parts(
            #[inline(always)]
            |at| F::gather(|lane| words[self.sources[first + lane][at]]),
        );
        self.advance::<F>(words, first, row);
        if F::WIDTH == LANES || first + 1 == self.len {
            self.move_on(words);
        }
    }
}

impl<A: Aggregate<I, O>, const I: usize, const O: usize> Step for Windows<A, I, O> {
    fn initialise(&self, words: &mut [f64]) {
        for lane in 0..self.len {
            let (_, cursors, running) = self.head(words);
            (cursors.strides[lane], cursors.rows_until_full[lane]) =
                (Self::SLOT_WORDS as i64, self.rows[lane] as u64 - 1);
            set::<f64, _>(running, lane, [A::empty(); 3]);
            let block = &mut words[self.blocks[lane]..][..self.block_words[lane] as usize];
            for slot in block.chunks_exact_mut(Self::SLOT_WORDS) {
                let (input, suffix) = slot.split_at_mut(I);
                input.fill(f64::NAN);
                *split(suffix).0 = A::empty();
            }
        }
    }

    #[inline(always)]
    fn run(&self, words: &mut [f64], _turn: &mut Turn) {
        run_bank(self, self.len, words);
    }

    fn run_node(&self, word: usize, words: &mut [f64], _turn: &mut Turn) {
        let lane = word - self.head;
        self.advance(words, lane, self.sources[lane].map(|source| words[source]));
        let cursors = self.head(words).1;
        cursors.slots[lane] = cursors.slots[lane].wrapping_add_signed(cursors.strides[lane]);
        self.attend(words, lane..lane + 1);
        // The other lanes may need attention sooner.
        words[self.head + Self::LANE_WORDS * LANES] = 0.0;
    }

    fn skip(&self, words: &mut [f64], _turn: &mut Turn) {
        (0..self.len).for_each(|lane| self.advance(words, lane, [f64::NAN; I]));
        self.move_on(words);
    }
}
