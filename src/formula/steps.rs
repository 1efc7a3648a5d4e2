//! The kinds of work that a node can do. Nodes of one kind run as a batch, in one loop behind one dynamic call.

use std::any::Any;
use std::ops::Range;

use bytemuck::Pod;

use super::history::Store;
use super::math::finite;

/// What steps need besides an instrument's words.
pub struct Turn<'a> {
    pub row: &'a [u64],
    /// The highest `event_time` so far.
    pub now: i64,
    pub stores: &'a mut [Store],
    /// Some store has just reached its bound.
    pub has_overflow: bool,
}

/// One node's work.
pub trait Step: Send + Sync + 'static {
    fn initialise(&self, _words: &mut [f64]) {}

    fn run(&self, words: &mut [f64], turn: &mut Turn);

    /// For a bank, runs only the node whose first result is at `word`.
    fn run_node(&self, _word: usize, words: &mut [f64], turn: &mut Turn) {
        self.run(words, turn);
    }

    /// Lets an invalid row pass, as if every input were null.
    fn skip(&self, _words: &mut [f64], _turn: &mut Turn) {}

    /// Renews its results for a time after the last row. Later rows give what they would have given without this.
    fn refresh(&self, _words: &mut [f64], _turn: &mut Turn) {}
}

pub trait Batch: Any + Send + Sync {
    fn initialise(&self, words: &mut [f64]);
    fn run(&self, words: &mut [f64], turn: &mut Turn);
    fn run_node(&self, step: usize, word: usize, words: &mut [f64], turn: &mut Turn);
    fn skip(&self, words: &mut [f64], turn: &mut Turn);
    fn refresh(&self, step: usize, words: &mut [f64], turn: &mut Turn);
    /// Takes over the steps of a batch of the same kind.
    fn absorb(&mut self, other: &mut dyn Batch);
}

impl<S: Step> Batch for Vec<S> {
    fn initialise(&self, words: &mut [f64]) {
        self.iter().for_each(|step| step.initialise(words));
    }

    fn run(&self, words: &mut [f64], turn: &mut Turn) {
        for step in self {
            step.run(words, turn);
        }
    }

    fn run_node(&self, step: usize, word: usize, words: &mut [f64], turn: &mut Turn) {
        self[step].run_node(word, words, turn);
    }

    fn skip(&self, words: &mut [f64], turn: &mut Turn) {
        self.iter().for_each(|step| step.skip(words, turn));
    }

    fn refresh(&self, step: usize, words: &mut [f64], turn: &mut Turn) {
        self[step].refresh(words, turn);
    }

    fn absorb(&mut self, other: &mut dyn Batch) {
        self.append(steps_of(other));
    }
}

pub fn steps_of<S: Step>(batch: &mut dyn Batch) -> &mut Vec<S> {
    (batch as &mut dyn Any).downcast_mut().expect("a batch of another kind")
}

/// A computation from `I` numbers to `O` that remembers earlier rows in a fixed number of words.
pub trait Kernel<const I: usize, const O: usize>: Send + Sync + 'static {
    fn memory_words(&self) -> usize;

    /// Prepares memory that is all zeros for the first row.
    fn initialise(&self, _memory: &mut [f64]) {}

    /// Inputs and results are finite or null.
    fn advance(&self, memory: &mut [f64], inputs: [f64; I], now: i64) -> [f64; O];
}

/// A computation from `I` numbers to `O` that keeps the rows of its window in a [`Store`].
pub trait Tracker<const I: usize, const O: usize>: Send + Sync + 'static {
    fn new_store(&self) -> Store;

    /// Takes a row, and gives what [`Tracker::results`] now would.
    fn advance(&self, store: &mut Store, inputs: [f64; I], now: i64) -> [f64; O];

    /// `inputs` are those of the last row, and `now` is no earlier than that row.
    fn results(&self, store: &mut Store, inputs: [f64; I], now: i64) -> [f64; O];
}

pub const fn words_of<T>() -> usize {
    size_of::<T>() / size_of::<f64>()
}

/// A state is far shorter than 2³² words. Saying so leaves one bounds check where there would be two.
#[inline(always)]
pub fn span(start: usize, len: usize) -> Range<usize> {
    let start = start as u32 as usize;
    start..start + len
}

/// A `T` from the front of a kernel's memory, and the rest.
#[inline(always)]
pub fn split<T: Pod>(memory: &mut [f64]) -> (&mut T, &mut [f64]) {
    let (front, rest) = memory.split_at_mut(words_of::<T>());
    (&mut bytemuck::cast_slice_mut(front)[0], rest)
}

pub struct Stateless<F> {
    pub compute: F,
    pub word: usize,
}

impl<F: Fn(&[f64], &[u64]) -> f64 + Send + Sync + 'static> Step for Stateless<F> {
    #[inline(always)]
    fn run(&self, words: &mut [f64], turn: &mut Turn) {
        words[self.word] = finite((self.compute)(words, turn.row));
    }

    fn refresh(&self, words: &mut [f64], turn: &mut Turn) {
        self.run(words, turn);
    }
}

pub struct Stateful<K, const I: usize, const O: usize> {
    pub kernel: K,
    pub sources: [usize; I],
    pub word: usize,
}

impl<K: Kernel<I, O>, const I: usize, const O: usize> Step for Stateful<K, I, O> {
    fn initialise(&self, words: &mut [f64]) {
        self.kernel.initialise(&mut words[self.word + O..][..self.kernel.memory_words()]);
    }

    #[inline(always)]
    fn run(&self, words: &mut [f64], turn: &mut Turn) {
        let inputs = self.sources.map(|source| words[source]);
        let (results, memory) = words[span(self.word, O + self.kernel.memory_words())].split_at_mut(O);
        results.copy_from_slice(&self.kernel.advance(memory, inputs, turn.now));
        debug_assert!(!results.iter().any(|result| result.is_infinite()));
    }

    fn skip(&self, words: &mut [f64], turn: &mut Turn) {
        self.kernel.advance(&mut words[self.word + O..], [f64::NAN; I], turn.now);
    }
}

/// Its words are its results, then the inputs of the last row.
pub struct Tracking<T, const I: usize, const O: usize> {
    pub tracker: T,
    pub sources: [usize; I],
    pub word: usize,
    pub store: usize,
}

impl<T: Tracker<I, O>, const I: usize, const O: usize> Tracking<T, I, O> {
    #[inline(always)]
    fn take(&self, inputs: [f64; I], words: &mut [f64], turn: &mut Turn) {
        let store = &mut turn.stores[self.store];
        let (results, last_inputs) = words[span(self.word, O + I)].split_at_mut(O);
        last_inputs.copy_from_slice(&inputs);
        results.copy_from_slice(&self.tracker.advance(store, inputs, turn.now));
        turn.has_overflow |= store.history.has_just_overflowed();
    }
}

impl<T: Tracker<I, O>, const I: usize, const O: usize> Step for Tracking<T, I, O> {
    #[inline(always)]
    fn run(&self, words: &mut [f64], turn: &mut Turn) {
        self.take(self.sources.map(|source| words[source]), words, turn);
    }

    fn skip(&self, words: &mut [f64], turn: &mut Turn) {
        self.take([f64::NAN; I], words, turn);
    }

    #[inline(always)]
    fn refresh(&self, words: &mut [f64], turn: &mut Turn) {
        let inputs = std::array::from_fn(|index| words[self.word + O + index]);
        let results = self.tracker.results(&mut turn.stores[self.store], inputs, turn.now);
        words[self.word..][..O].copy_from_slice(&results);
    }
}
