//! The graph of one table's formulas, in which equal subexpressions are one node.
//!
//! A node owns a run of words in each instrument's state: its results, then whatever it remembers. Its label must
//! spell out everything but its inputs that its results depend on.

use std::any::TypeId;
use std::collections::{BTreeSet, HashMap};

use tickwell_tables::Schema;

use super::lanes::{Bank, LANES};
use super::math::finite;
use super::program::{NodeInfo, Output, Program};
use super::schedule::schedule;
use super::state::Memory;
use super::steps::{Batch, Kernel, Stateful, Stateless, Step, Tracker, Tracking, steps_of};

/// One number for each row. It is finite or null, never infinite.
#[derive(Clone, Copy)]
pub struct Node {
    /// Its place in [`Program::nodes`].
    id: usize,
    /// Which of that node's results it is.
    result: usize,
    word: usize,
    /// A hash of the canonical expression, whose text can grow exponentially. The same in every build and graph.
    pub fingerprint: u128,
    pub constant: Option<f64>,
}

#[derive(Default)]
pub struct Graph {
    /// The id of each node, by its label and the words of its inputs.
    ids: HashMap<(String, Vec<usize>), usize>,
    /// Each in a batch of its own, until they are put in order.
    steps: Vec<Box<dyn Batch>>,
    /// For each kind of bank, those that have a free lane: their [`NodeInfo::tier`] and their step, in order.
    unfilled_banks: HashMap<TypeId, BTreeSet<(usize, usize)>>,
    memories: Vec<Memory>,
    pub program: Program,
    /// The place among the results of the feature that is being added.
    pub user: usize,
    /// Of the input, with the imports so far.
    pub row_words: usize,
}

impl Graph {
    pub fn new(input: &Schema) -> Self {
        let mut graph = Self { row_words: input.row_words, ..Self::default() };
        graph.program.valid_byte = input.column("valid").map(|column| column.offset);
        graph.program.time_word = input.column("event_time").map(|column| column.offset / 8);
        graph
    }

    /// For `explain`, of a node with several results.
    pub fn name_results(&mut self, node: Node, names: &'static [&'static str]) {
        self.program.nodes[node.id].result_names = names;
    }

    pub fn constant(&mut self, value: f64) -> Node {
        let value = finite(value);
        let ([node], new) = self.intern(&value.to_string(), &[], 0);
        if new {
            self.program.constants.push((node.word, value));
            self.remember(node, None);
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

    /// A pure function of any number of groups of nodes.
    pub fn fold<const I: usize>(
        &mut self,
        label: &str,
        groups: &[[Node; I]],
        function: impl Fn(Groups<I>) -> f64 + Send + Sync + 'static,
    ) -> Node {
        let sources: Vec<_> = groups.iter().map(|group| group.map(|input| input.word)).collect();
        self.stateless(label, groups.as_flattened(), move |words, _| function(Groups { words, rest: sources.iter() }))
    }

    pub fn stateful<const I: usize, const O: usize>(
        &mut self,
        label: &str,
        inputs: [Node; I],
        kernel: impl Kernel<I, O>,
    ) -> [Node; O] {
        let (results, new) = self.intern(label, &inputs, kernel.memory_words());
        if new {
            self.remember(results[0], None);
            self.add_step(Stateful { kernel, sources: inputs.map(|input| input.word), word: results[0].word });
        }
        results
    }

    /// Takes a free lane in a bank that none of the inputs waits for, or opens a bank.
    pub fn in_bank<B: Bank<I>, const I: usize, const O: usize>(
        &mut self,
        label: &str,
        inputs: [Node; I],
        lane: B::Lane,
    ) -> [Node; O] {
        let ([], true) = self.intern(label, &inputs, B::block_words(&lane)) else {
            return self.intern(label, &inputs, 0).0;
        };
        let (id, sources) = (self.program.nodes.len() - 1, inputs.map(|input| input.word));
        let (block, tier) = (self.program.nodes[id].word..self.program.words, self.program.nodes[id].tier + 1);
        let unfilled = self.unfilled_banks.entry(TypeId::of::<B>()).or_default();
        let free = unfilled.range((tier, 0)..).next().copied().and_then(|bank| unfilled.take(&bank));
        let (tier, step) = free.unwrap_or_else(|| {
            let head = self.program.words.next_multiple_of(LANES);
            self.program.words = head + B::LANE_WORDS * LANES + B::SHARED_WORDS;
            (tier, self.add_step(B::new(head, sources)))
        });
        let word = steps_of::<B>(&mut *self.steps[step])[0].push(sources, lane, block.start);
        let has_room = !(word + 1).is_multiple_of(LANES);
        self.unfilled_banks.entry(TypeId::of::<B>()).or_default().extend(has_room.then_some((tier, step)));

        let node = &mut self.program.nodes[id];
        (node.word, node.stride, node.step, node.tier) = (word, LANES, Some((step, 0)), tier);
        node.bytes += B::LANE_WORDS * size_of::<f64>();
        node.most_bytes = node.bytes;
        let results: [Node; O] = self.intern(label, &inputs, 0).0;
        let lane = word..word + (B::LANE_WORDS - 1) * LANES + 1;
        self.keep(id, Memory { fingerprint: results[0].fingerprint, words: block, lane, store: None });
        results
    }

    /// With `is_timed`, the results change as time passes between rows.
    pub fn tracking<const I: usize, const O: usize>(
        &mut self,
        label: &str,
        inputs: [Node; I],
        is_timed: bool,
        tracker: impl Tracker<I, O>,
    ) -> [Node; O] {
        let (results, new) = self.intern(label, &inputs, I);
        if new {
            let (store, blank) = (self.program.stores.len(), tracker.new_store());
            let node = &mut self.program.nodes[results[0].id];
            (node.is_timed, node.store) = (is_timed, Some(store));
            (node.bytes, node.most_bytes) = (node.bytes + blank.first_bytes(), node.bytes + blank.most_bytes());
            self.program.store_bytes += blank.first_bytes();
            self.program.stores.push(blank);
            self.remember(results[0], Some(store));
            self.add_step(Tracking { tracker, sources: inputs.map(|input| input.word), word: results[0].word, store });
        }
        results
    }

    pub fn into_program(mut self, outputs: &[Node]) -> Program {
        self.order_steps();
        let nodes = &self.program.nodes;
        let output = |node: &Node| {
            let (mut timed, mut unvisited) = (BTreeSet::new(), vec![node.id]);
            while let Some(id) = unvisited.pop() {
                // A window's inputs count only when a row comes.
                if nodes[id].is_timed && timed.insert(id) && nodes[id].store.is_none() {
                    unvisited.extend(nodes[id].inputs.iter().map(|input| input.0));
                }
            }
            let refreshed = timed.into_iter().filter_map(|id| nodes[id].step).collect();
            Output { node: (node.id, node.result), word: node.word, fingerprint: node.fingerprint, refreshed }
        };
        self.program.outputs = outputs.iter().map(output).collect();
        let words: Vec<_> = outputs.iter().map(|node| node.word).collect();
        let (fours, rest) = words.as_chunks::<LANES>();
        let is_run = |four: &[usize; LANES]| four.iter().copied().eq(four[0]..four[0] + LANES);
        self.program.output_fours = fours.iter().map(|four| (is_run(four), *four)).collect();
        self.program.output_rest = rest.to_vec();
        self.memories.sort_by_key(|memory| memory.fingerprint);
        self.program.memories = self.memories.into();
        self.program
    }

    fn stateless(
        &mut self,
        label: &str,
        inputs: &[Node],
        compute: impl Fn(&[f64], &[u64]) -> f64 + Send + Sync + 'static,
    ) -> Node {
        let ([node], new) = self.intern(label, inputs, 0);
        if new {
            self.program.nodes[node.id].is_timed = inputs.iter().any(|input| self.program.nodes[input.id].is_timed);
            self.remember(node, None);
            self.add_step(Stateless { compute, word: node.word });
        }
        node
    }

    fn remember(&mut self, Node { id, word, fingerprint, .. }: Node, store: Option<usize>) {
        self.keep(id, Memory { fingerprint, words: word..self.program.words, lane: 0..0, store });
    }

    fn keep(&mut self, id: usize, memory: Memory) {
        self.program.nodes[id].fingerprint = memory.fingerprint;
        self.memories.push(memory);
    }

    /// Gives the newest node its step.
    fn add_step(&mut self, step: impl Step) -> usize {
        let (id, place) = (self.program.nodes.len() - 1, self.steps.len());
        self.steps.push(Box::new(vec![step]));
        self.program.nodes[id].step = Some((place, 0));
        place
    }

    fn order_steps(&mut self) {
        let nodes = &self.program.nodes;
        let links = nodes
            .iter()
            .flat_map(|node| node.inputs.iter().filter_map(|input| Some((nodes[input.0].step?.0, node.step?.0))));
        let (batches, places) = schedule(std::mem::take(&mut self.steps), links);
        self.program.batches = batches;
        self.program.nodes.iter_mut().for_each(|node| node.step = node.step.map(|step| places[step.0]));
    }

    /// The results of the node `label(inputs)`, and whether this call created it.
    fn intern<const O: usize>(&mut self, label: &str, inputs: &[Node], memory_words: usize) -> ([Node; O], bool) {
        let Program { nodes, words, .. } = &mut self.program;
        let key = (label.to_owned(), inputs.iter().map(|input| input.word).collect());
        let id = *self.ids.entry(key).or_insert(nodes.len());
        let new = id == nodes.len();
        if new {
            let tier = inputs.iter().map(|input| nodes[input.id].tier).max().unwrap_or(0);
            let inputs = inputs.iter().map(|input| (input.id, input.result)).collect();
            let (label, bytes) = (label.to_owned(), (O + memory_words) * size_of::<f64>());
            nodes.push(NodeInfo {
                label,
                inputs,
                word: *words,
                stride: 1,
                tier,
                bytes,
                most_bytes: bytes,
                first_user: self.user,
                ..NodeInfo::default()
            });
            *words += O + memory_words;
        }
        let arguments: Vec<_> = inputs.iter().map(|input| input.fingerprint).collect();
        let result = |index| {
            let fingerprint = fnv1a(&format!("{label}({arguments:x?}).{index}"));
            Node { id, result: index, word: nodes[id].word + index * nodes[id].stride, fingerprint, constant: None }
        };
        (std::array::from_fn(result), new)
    }
}

/// The values of a fold's groups, without those that hold a null.
pub struct Groups<'a, const I: usize> {
    words: &'a [f64],
    rest: std::slice::Iter<'a, [usize; I]>,
}

impl<const I: usize> Iterator for Groups<'_, I> {
    type Item = [f64; I];

    #[inline(always)]
    fn next(&mut self) -> Option<[f64; I]> {
        let mut groups = self.rest.by_ref().map(|group| group.map(|source| self.words[source]));
        groups.find(|values| !values.iter().any(|value| value.is_nan()))
    }
}

fn fnv1a(text: &str) -> u128 {
    const BASIS: u128 = 0x6c62_272e_07bb_0142_62b8_2175_6295_c58d;
    const PRIME: u128 = (1 << 88) + 0x13b;
    text.bytes().fold(BASIS, |hash, byte| (hash ^ u128::from(byte)).wrapping_mul(PRIME))
}
