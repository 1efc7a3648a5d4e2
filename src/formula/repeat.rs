//! The last row over again, which is new only to what the program has gained since.

use bytemuck::cast_slice_mut;

use super::program::Program;
use super::state::State;
use super::steps::Turn;

impl Program {
    /// As [`Program::run`], for a valid row that repeats the last one of a [valid](State::is_valid) `state`. Windows,
    /// lags and running values that took it then do not take it again.
    #[cold]
    pub fn repeat(&self, state: &mut State, row: &[u64], out: &mut [f64]) {
        state.now = self.time_word.map_or(0, |word| state.now.max(row[word] as i64));
        // Each node comes after its inputs.
        for node in &self.nodes {
            let Some((batch, step)) = node.step else { continue };
            let has_taken = state.is_valid || state.carries(node.fingerprint);
            let mut turn = Turn { row, now: state.now, stores: &mut state.stores, has_overflow: false };
            let words = cast_slice_mut(&mut state.words);
            if has_taken {
                self.batches[batch].refresh(step, words, &mut turn);
            } else {
                self.batches[batch].run_node(step, node.word, words, &mut turn);
            }
        }
        state.is_valid = true;
        let words: &[f64] = cast_slice_mut(&mut state.words);
        out.iter_mut().zip(&self.outputs).for_each(|(value, output)| *value = words[output.word]);
    }
}
