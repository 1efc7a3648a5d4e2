//! The graph of one table's formulas, in which equal subexpressions are one node.
//!
//! A node owns a run of words in each instrument's state: its results, then whatever it remembers. Its label must
//! spell out everything but its inputs that its results depend on.

use std::collections::HashMap;

use bytemuck::Pod;
use tickwell_tables::Column;

use super::math::finite;
use super::program::{Memory, Program, Step};

/// One number for each row. It is finite or null, never infinite.
#[derive(Clone, Copy)]
pub struct Node {
    word: usize,
    /// A hash of the canonical expression, whose text can grow exponentially. The same in every build and graph.
    pub fingerprint: u128,
    pub constant: Option<f64>,
}

/// A computation from `I` numbers to `O` that remembers earlier rows.
pub trait Kernel<const I: usize, const O: usize>: Send + Sync + 'static {
    fn memory_words(&self) -> usize;

    /// Prepares memory that is all zeros for the first row.
    fn initialise(&self, _memory: &mut [f64]) {}

    /// Inputs and results are finite or null.
    fn advance(&self, memory: &mut [f64], inputs: [f64; I]) -> [f64; O];
}

pub const fn words_of<T>() -> usize {
    size_of::<T>() / size_of::<f64>()
}

/// A `T` from the front of a kernel's memory, and the rest.
#[inline(always)]
pub fn split<T: Pod>(memory: &mut [f64]) -> (&mut T, &mut [f64]) {
    let (front, rest) = memory.split_at_mut(words_of::<T>());
    (bytemuck::from_bytes_mut(bytemuck::cast_slice_mut(front)), rest)
}

#[derive(Default)]
pub struct Graph {
    /// The first word of each node, by its label and the words of its inputs.
    first_words: HashMap<(String, Vec<usize>), usize>,
    program: Program,
}

impl Graph {
    pub fn constant(&mut self, value: f64) -> Node {
        let value = finite(value);
        let ([node], new) = self.intern(&value.to_string(), &[], 0);
        if new {
            self.program.constants.push((node.word, value));
        }
        Node { constant: Some(value), ..node }
    }

    /// A number taken from the input row.
    pub fn read(&mut self, label: &str, read: impl Fn(&[u64]) -> f64 + Send + Sync + 'static) -> Node {
        self.stateless(label, &[], move |_, row| read(row))
    }

    /// A pure function of other nodes. Of constants, it is a constant.
    pub fn map<const I: usize>(
        &mut self,
        label: &str,
        inputs: [Node; I],
        function: impl Fn([f64; I]) -> f64 + Send + Sync + 'static,
    ) -> Node {
        if inputs.iter().all(|input| input.constant.is_some()) {
            return self.constant(function(inputs.map(|input| input.constant.unwrap_or(f64::NAN))));
        }
        let sources = inputs.map(|input| input.word);
        self.stateless(label, &inputs, move |words, _| function(sources.map(|source| words[source])))
    }

    pub fn stateful<const I: usize, const O: usize>(
        &mut self,
        label: &str,
        inputs: [Node; I],
        kernel: impl Kernel<I, O>,
    ) -> [Node; O] {
        let (results, new) = self.intern(label, &inputs, kernel.memory_words());
        if new {
            let Node { word, fingerprint, .. } = results[0];
            self.program.memories.push(Memory { fingerprint, words: word + O..self.program.words });
            self.program.steps.push(Box::new(Stateful { kernel, sources: inputs.map(|input| input.word), word }));
        }
        results
    }

    pub fn state_bytes(&self) -> usize {
        self.program.state_bytes()
    }

    pub fn into_program(self, outputs: &[Node], valid: Option<&Column>) -> Program {
        Program { outputs: outputs.iter().map(|node| node.word).collect(), valid: valid.cloned(), ..self.program }
    }

    fn stateless(
        &mut self,
        label: &str,
        inputs: &[Node],
        compute: impl Fn(&[f64], &[u64]) -> f64 + Send + Sync + 'static,
    ) -> Node {
        let ([node], new) = self.intern(label, inputs, 0);
        if new {
            self.program.steps.push(Box::new(Stateless { compute, word: node.word }));
        }
        node
    }

    /// The results of the node `label(inputs)`, and whether this call created it.
    fn intern<const O: usize>(&mut self, label: &str, inputs: &[Node], memory_words: usize) -> ([Node; O], bool) {
        let key = (label.to_owned(), inputs.iter().map(|input| input.word).collect());
        let first = *self.first_words.entry(key).or_insert(self.program.words);
        let new = first == self.program.words;
        if new {
            self.program.words += O + memory_words;
        }
        let arguments: Vec<_> = inputs.iter().map(|input| input.fingerprint).collect();
        let result = |index| {
            let fingerprint = fnv1a(&format!("{label}({arguments:x?}).{index}"));
            Node { word: first + index, fingerprint, constant: None }
        };
        (std::array::from_fn(result), new)
    }
}

fn fnv1a(text: &str) -> u128 {
    const BASIS: u128 = 0x6c62_272e_07bb_0142_62b8_2175_6295_c58d;
    const PRIME: u128 = (1 << 88) + 0x13b;
    text.bytes().fold(BASIS, |hash, byte| (hash ^ u128::from(byte)).wrapping_mul(PRIME))
}

struct Stateless<F> {
    compute: F,
    word: usize,
}

impl<F: Fn(&[f64], &[u64]) -> f64 + Send + Sync> Step for Stateless<F> {
    fn run(&self, words: &mut [f64], row: &[u64]) {
        words[self.word] = finite((self.compute)(words, row));
    }
}

struct Stateful<K, const I: usize, const O: usize> {
    kernel: K,
    sources: [usize; I],
    word: usize,
}

impl<K: Kernel<I, O>, const I: usize, const O: usize> Step for Stateful<K, I, O> {
    fn initialise(&self, words: &mut [f64]) {
        self.kernel.initialise(&mut words[self.word + O..][..self.kernel.memory_words()]);
    }

    fn run(&self, words: &mut [f64], _row: &[u64]) {
        let inputs = self.sources.map(|source| words[source]);
        let (results, memory) = words[self.word..].split_at_mut(O);
        results.copy_from_slice(&self.kernel.advance(memory, inputs));
        debug_assert!(!results.iter().any(|result| result.is_infinite()));
    }

    fn skip(&self, words: &mut [f64]) {
        self.kernel.advance(&mut words[self.word + O..], [f64::NAN; I]);
    }
}
