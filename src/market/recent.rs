use std::hash::{BuildHasher, Hash};

use foldhash::HashSet;
use foldhash::quality::RandomState;

const AT_LEAST: usize = 100_000;

/// Knows the latest things that it was given by their hashes: at least 100,000, and at most twice as many.
#[derive(Default)]
pub struct Recent {
    hasher: RandomState,
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

impl Recent {
    pub fn has(&self, thing: impl Hash) -> bool {
        let hash = self.hasher.hash_one(thing);
        self.newer.contains(&hash) || self.older.contains(&hash)
    }

    pub fn add(&mut self, thing: impl Hash) {
        if self.newer.len() == AT_LEAST {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(self.hasher.hash_one(thing));
    }
}
