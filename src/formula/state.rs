//! What a program remembers of one instrument's rows. It describes its own layout, so that any other program, of this
//! release or a later one, can take over what the two have in common.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use serde::{Deserialize, Serialize};

use super::history::Store;
use super::lanes::LANES;

/// Where a node keeps its results and what it remembers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Memory {
    pub fingerprint: u128,
    pub words: Range<usize>,
    /// Of these it has the first, and then one in every [`LANES`].
    pub lane: Range<usize>,
    pub store: Option<usize>,
}

/// Words that are aligned for vector instructions.
#[derive(Clone, Copy, Debug, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C, align(32))]
pub(super) struct Aligned(pub [f64; LANES]);

/// Save it in a format that keeps every bit of an `f64`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub(super) words: Vec<Aligned>,
    pub(super) stores: Vec<Store>,
    /// In order of fingerprint.
    memories: Arc<[Memory]>,
    pub(super) now: i64,
    /// The last row was valid, and this program took it.
    pub(super) is_valid: bool,
    /// The last row was valid, and an earlier program took it: only the results that are `inherited` hold.
    pub(super) is_carried: bool,
    /// By place in `memories`.
    inherited: Vec<bool>,
}

impl State {
    pub(super) fn new(words: Vec<Aligned>, stores: Vec<Store>, memories: Arc<[Memory]>) -> Self {
        let inherited = vec![false; memories.len()];
        Self { words, stores, memories, now: 0, is_valid: false, is_carried: false, inherited }
    }

    /// The highest `event_time` so far.
    pub fn now(&self) -> i64 {
        self.now
    }

    /// There has been a row, and the last one was valid.
    pub fn is_valid(&self) -> bool {
        self.is_valid || self.is_carried
    }

    /// The last row no longer holds.
    pub fn invalidate(&mut self) {
        (self.is_valid, self.is_carried) = (false, false);
    }

    fn place_of(&self, fingerprint: u128) -> Option<usize> {
        self.memories.binary_search_by_key(&fingerprint, |memory| memory.fingerprint).ok()
    }

    #[cold]
    pub(super) fn carries(&self, fingerprint: u128) -> bool {
        self.is_carried && self.place_of(fingerprint).is_some_and(|place| self.inherited[place])
    }

    /// Makes a new state go on from `old` in the subexpressions that both have. It allocates and frees nothing, and
    /// leaves `old` fit only to be dropped.
    pub fn inherit(&mut self, old: &mut Self) {
        if self.memories == old.memories && self.words.len() == old.words.len() {
            return std::mem::swap(self, old);
        }
        (self.now, self.is_carried) = (old.now, old.is_valid());
        let words: &mut [f64] = cast_slice_mut(&mut self.words);
        for (to, inherited) in self.memories.iter().zip(&mut self.inherited) {
            let Some(place) = old.place_of(to.fingerprint) else { continue };
            let (from, old_words): (_, &[f64]) = (&old.memories[place], cast_slice(&old.words));
            if (from.words.len(), from.lane.len()) != (to.words.len(), to.lane.len()) {
                continue;
            }
            words[to.words.clone()].copy_from_slice(&old_words[from.words.clone()]);
            for (to, from) in to.lane.clone().zip(from.lane.clone()).step_by(LANES) {
                words[to] = old_words[from];
            }
            if let Some((to, from)) = to.store.zip(from.store) {
                std::mem::swap(&mut self.stores[to], &mut old.stores[from]);
            }
            *inherited = old.is_valid || old.inherited[place];
        }
    }
}
