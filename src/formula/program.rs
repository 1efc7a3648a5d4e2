//! A compiled list of steps, and the state that it keeps for one instrument.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tickwell_tables::Column;

use super::columns;

/// One node's work. `words` is an instrument's whole state.
pub(super) trait Step: Send + Sync {
    fn initialise(&self, _words: &mut [f64]) {}

    fn run(&self, words: &mut [f64], row: &[u64]);

    /// Lets an invalid row pass, as if every input were null.
    fn skip(&self, _words: &mut [f64]) {}
}

/// Where a stateful node keeps what it remembers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Memory {
    pub fingerprint: u128,
    pub words: Range<usize>,
}

/// The features of one table. Instruments share it, and each has a [`State`].
#[derive(Default)]
pub struct Program {
    /// Each comes after those whose results it reads.
    pub(super) steps: Vec<Box<dyn Step>>,
    pub(super) words: usize,
    pub(super) constants: Vec<(usize, f64)>,
    pub(super) memories: Vec<Memory>,
    /// The word that holds each feature.
    pub(super) outputs: Vec<usize>,
    pub(super) valid: Option<Column>,
}

/// What a [`Program`] remembers of one instrument's rows. Save it in a format that keeps every bit of an `f64`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    words: Vec<f64>,
    memories: Vec<Memory>,
}

impl Program {
    /// The state before any row, with all its memory allocated and touched.
    pub fn new_state(&self) -> State {
        // Zeros that the compiler can see would come as untouched pages, to fault in the middle of a row.
        let mut words = vec![f64::NAN; self.words];
        std::hint::black_box(&mut words).fill(0.0);
        for &(word, value) in &self.constants {
            words[word] = value;
        }
        for step in &self.steps {
            step.initialise(&mut words);
        }
        State { words, memories: self.memories.clone() }
    }

    /// A state for this program from that of any other. Subexpressions that both have go on; the rest start afresh.
    pub fn carry_over(&self, old: &State) -> State {
        let saved: HashMap<_, _> = old.memories.iter().map(|memory| (memory.fingerprint, &memory.words)).collect();
        let mut state = self.new_state();
        for Memory { fingerprint, words } in &self.memories {
            let remembered = saved.get(fingerprint).and_then(|&words| old.words.get(words.clone()));
            if let Some(remembered) = remembered.filter(|remembered| remembered.len() == words.len()) {
                state.words[words.clone()].copy_from_slice(remembered);
            }
        }
        state
    }

    /// The memory that one instrument's [`State`] takes.
    pub fn state_bytes(&self) -> usize {
        self.words * size_of::<f64>() + size_of_val(self.memories.as_slice())
    }

    /// Takes an instrument's next row, and writes one value for each definition, in their order. Null is NaN.
    ///
    /// `state` must come from this program, or from one compiled from the same input and definitions.
    pub fn run(&self, state: &mut State, row: &[u64], out: &mut [f64]) {
        let words = state.words.as_mut_slice();
        assert!(words.len() == self.words && out.len() == self.outputs.len(), "state or output of another program");
        if self.valid.as_ref().is_some_and(|valid| columns::number(valid, row, 0) == 0.0) {
            self.steps.iter().for_each(|step| step.skip(words));
            out.fill(f64::NAN);
            return;
        }
        for step in &self.steps {
            step.run(words, row);
        }
        for (value, &word) in out.iter_mut().zip(&self.outputs) {
            *value = words[word];
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Program").field("steps", &self.steps.len()).field("words", &self.words).finish()
    }
}
