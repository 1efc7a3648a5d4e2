//! A compiled list of steps, which takes an instrument's state from row to row.

use std::fmt;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use super::history::Store;
use super::imports::Import;
use super::lanes::LANES;
use super::state::{Aligned, Memory, State};
use super::steps::{Batch, Turn, span};

/// A node's place among the nodes, and which of its results is meant.
pub(super) type Link = (usize, usize);

#[derive(Default)]
pub(super) struct NodeInfo {
    pub label: String,
    /// That of its first result, which names its [`Memory`].
    pub fingerprint: u128,
    pub result_names: &'static [&'static str],
    pub inputs: Vec<Link>,
    /// Of its first result.
    pub word: usize,
    /// From one result to the next.
    pub stride: usize,
    /// Its batch, and its place there. A constant has none.
    pub step: Option<(usize, usize)>,
    /// A bank's is above those of its inputs, and any other node's is the highest of theirs.
    pub tier: usize,
    pub store: Option<usize>,
    /// Its results change as time passes between rows.
    pub is_timed: bool,
    pub bytes: usize,
    pub most_bytes: usize,
    /// The feature that it was created for.
    pub first_user: usize,
}

pub(super) struct Output {
    pub node: Link,
    pub word: usize,
    pub fingerprint: u128,
    /// The steps that bring it up to a later time.
    pub refreshed: Vec<(usize, usize)>,
}

/// The features of one table. Instruments share it, and each has a [`State`].
#[derive(Default)]
pub struct Program {
    /// Each step comes after those whose results it reads.
    pub(super) batches: Vec<Box<dyn Batch>>,
    pub(super) nodes: Vec<NodeInfo>,
    pub(super) words: usize,
    pub(super) constants: Vec<(usize, f64)>,
    /// One for each node, in order of fingerprint.
    pub(super) memories: Arc<[Memory]>,
    /// As they are before any row, with no memory yet.
    pub(super) stores: Vec<Store>,
    pub(super) store_bytes: usize,
    pub(super) imports: Vec<Import>,
    pub(super) outputs: Vec<Output>,
    /// The words of the results, four at a time, and whether those lie in a row as a bank leaves them.
    pub(super) output_fours: Vec<(bool, [usize; LANES])>,
    pub(super) output_rest: Vec<usize>,
    /// Where the input has `valid`, in bytes.
    pub(super) valid_byte: Option<usize>,
    /// Where the input has `event_time`, in words.
    pub(super) time_word: Option<usize>,
}

/// A duration window that has more rows than it may keep, and is null until the excess has left it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overflow<'a> {
    /// The first definition that uses it.
    pub feature: usize,
    pub window: &'a str,
    pub most_rows: usize,
}

impl Program {
    /// The state before any row, with its memory allocated and touched.
    pub fn new_state(&self) -> State {
        // Zeros that the compiler can see would come as untouched pages, to fault in the middle of a row.
        let mut aligned = vec![Aligned([f64::NAN; LANES]); self.words.div_ceil(LANES)];
        let words: &mut [f64] = cast_slice_mut(std::hint::black_box(&mut aligned));
        words.fill(0.0);
        for &(word, value) in &self.constants {
            words[word] = value;
        }
        for batch in &self.batches {
            batch.initialise(words);
        }
        let stores = self.stores.iter().map(Store::allocated).collect();
        State::new(aligned, stores, self.memories.clone())
    }

    /// The memory that one instrument's [`State`] starts with.
    pub fn state_bytes(&self) -> usize {
        self.words * size_of::<f64>() + self.store_bytes
    }

    /// The same, with every duration window at its bound.
    pub fn most_state_bytes(&self) -> usize {
        self.state_bytes() + self.nodes.iter().map(|node| node.most_bytes - node.bytes).sum::<usize>()
    }

    /// Takes an instrument's next row, and writes one value for each definition, in their order. Null is NaN.
    /// True if the row has caused [`Program::overflows`].
    ///
    /// `state` must come from this program, or from one compiled from the same input and definitions.
    #[inline]
    pub fn run(&self, state: &mut State, row: &[u64], out: &mut [f64]) -> bool {
        let words: &mut [f64] = cast_slice_mut(&mut state.words);
        assert!(
            words.len() == self.words.next_multiple_of(LANES) && out.len() == self.outputs.len(),
            "state or output of another program"
        );
        state.now = self.time_word.map_or(0, |word| state.now.max(row[word] as i64));
        state.is_valid = self.valid_byte.is_none_or(|byte| cast_slice::<_, u8>(row)[byte] != 0);
        let mut turn = Turn { row, now: state.now, stores: &mut state.stores, has_overflow: false };
        if state.is_valid {
            for batch in &self.batches {
                batch.run(words, &mut turn);
            }
            let (fours, rest) = out.as_chunks_mut::<LANES>();
            for (values, (is_run, four)) in fours.iter_mut().zip(&self.output_fours) {
                if *is_run {
                    values.copy_from_slice(&words[span(four[0], LANES)]);
                } else {
                    *values = four.map(|word| words[word]);
                }
            }
            for (value, &word) in rest.iter_mut().zip(&self.output_rest) {
                *value = words[word];
            }
        } else {
            self.batches.iter().for_each(|batch| batch.skip(words, &mut turn));
            out.fill(f64::NAN);
            state.is_carried = false;
        }
        turn.has_overflow
    }

    /// A feature's latest value, with its duration windows moved on to `time`. No later result depends on this call.
    pub fn read_at(&self, state: &mut State, feature: usize, time: i64) -> f64 {
        if !state.is_valid && !state.carries(self.nodes[self.outputs[feature].node.0].fingerprint) {
            return f64::NAN;
        }
        let mut turn = Turn { row: &[], now: time.max(state.now), stores: &mut state.stores, has_overflow: false };
        let words = cast_slice_mut(&mut state.words);
        for &(batch, step) in &self.outputs[feature].refreshed {
            self.batches[batch].refresh(step, words, &mut turn);
        }
        words[self.outputs[feature].word]
    }

    /// What [`Program::run`] expects after the input's own columns, in this order.
    pub fn imports(&self) -> &[Import] {
        &self.imports
    }

    /// Equal for features that compute the same, in any program.
    pub fn fingerprint(&self, feature: usize) -> u128 {
        self.outputs[feature].fingerprint
    }

    /// Whether a feature changes as time passes between rows.
    pub fn is_timed(&self, feature: usize) -> bool {
        !self.outputs[feature].refreshed.is_empty()
    }

    /// The windows that the last row took past their bound.
    pub fn overflows(&self, state: &State) -> impl Iterator<Item = Overflow<'_>> {
        self.nodes.iter().filter_map(|node| {
            let history = Some(&state.stores[node.store?].history).filter(|history| history.has_just_overflowed())?;
            Some(Overflow { feature: node.first_user, window: &node.label, most_rows: history.most_rows() })
        })
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Program").field("nodes", &self.nodes.len()).field("words", &self.words).finish()
    }
}
