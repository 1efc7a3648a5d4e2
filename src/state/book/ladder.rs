//! One side of a book: a sorted map from price to size, built for updates that hit the same prices again and again.
//!
//! Levels lie in small sorted leaves under one sorted index, so an update costs the same at any depth and never
//! moves more than a leaf. A deleted level keeps its place until its leaf needs the room: most prices come back, and
//! then the update is a search without branches and one store.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use crate::market::Decimal;

/// Higher is better: a bid's price in the book's scale, or an ask's negated.
pub type Key = i64;

const LEAF_SLOTS: usize = 32;

const NEAR_LEAVES: usize = 8;

/// Fills a leaf after its last key, so that a search needs no length.
const UNUSED: Key = Key::MAX;

/// A full leaf with no more levels than this drops its deleted ones instead of splitting.
const SPLIT_ABOVE: u32 = 22;

/// A snapshot leaves the rest of each leaf for levels to come.
const FILLED_SLOTS: usize = 24;

#[derive(Clone, Serialize, Deserialize)]
#[repr(C, align(64))]
struct Leaf {
    /// Ascending. The last is always [`UNUSED`].
    keys: [Key; LEAF_SLOTS],
    sizes: [Decimal; LEAF_SLOTS],
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry {
    /// A place in [`Ladder::leaves`].
    leaf: u32,
    /// A bit for each slot of the leaf whose size is not zero.
    live: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ladder {
    /// The lowest key that each entry takes, ascending from `Key::MIN`.
    floors: Vec<Key>,
    /// Never empty. Only a lone entry can be without live levels.
    entries: Vec<Entry>,
    leaves: Vec<Leaf>,
    free_leaves: Vec<u32>,
}

/// What an update has done to the places found for other keys.
enum Effect {
    InPlace,
    /// The higher keys of its leaf have moved up by one.
    Inserted,
    LeavesChanged,
}

impl Leaf {
    const EMPTY: Self = Self { keys: [UNUSED; LEAF_SLOTS], sizes: [Decimal::ZERO; LEAF_SLOTS] };

    /// How many keys are below `key`. Three rounds of loads wait for each other, where halving would take five.
    #[inline(always)]
    fn place_of(&self, key: Key) -> usize {
        let (lines, is_below) = (self.keys.as_chunks::<8>().0, |other: Key| usize::from(other < key));
        let line = is_below(lines[0][7]) + is_below(lines[1][7]) + is_below(lines[2][7]);
        let half = 4 * is_below(lines[line][3]);
        8 * line
            + half
            + is_below(lines[line][half])
            + is_below(lines[line][half + 1])
            + is_below(lines[line][half + 2])
    }

    /// A leaf of the slots that `chosen` has bits for, and its live bits.
    fn select(&self, mut chosen: u32) -> (Leaf, u32) {
        let (mut leaf, count) = (Leaf::EMPTY, chosen.count_ones());
        for place in 0..count as usize {
            let from = chosen.trailing_zeros() as usize;
            (leaf.keys[place], leaf.sizes[place]) = (self.keys[from], self.sizes[from]);
            chosen &= chosen - 1;
        }
        (leaf, (1 << count) - 1)
    }
}

impl Default for Ladder {
    fn default() -> Self {
        let entries = vec![Entry { leaf: 0, live: 0 }];
        Self { floors: vec![Key::MIN], entries, leaves: vec![Leaf::EMPTY], free_leaves: Vec::new() }
    }
}

impl Ladder {
    /// Keeps the memory, for the snapshot that follows.
    pub fn clear(&mut self) {
        self.floors.truncate(1);
        self.entries.truncate(1);
        self.leaves.truncate(1);
        self.free_leaves.clear();
        (self.entries[0], self.leaves[0]) = (Entry { leaf: 0, live: 0 }, Leaf::EMPTY);
    }

    /// Adds levels to an empty ladder, without a search for each. They must ascend, and none may be zero.
    pub fn fill(&mut self, ascending: impl ExactSizeIterator<Item = (Key, Decimal)>) {
        // Room for the book to double, so that growing is rare afterwards.
        let room = 2 * ascending.len() / FILLED_SLOTS;
        self.leaves.reserve(room);
        self.floors.reserve(room);
        self.entries.reserve(room);
        let mut place = 0;
        for (key, size) in ascending {
            if place == FILLED_SLOTS {
                self.floors.push(key);
                self.entries.push(Entry { leaf: self.leaves.len() as u32, live: 0 });
                self.leaves.push(Leaf::EMPTY);
                place = 0;
            }
            let last = self.entries.len() - 1;
            (self.leaves[last].keys[place], self.leaves[last].sizes[place]) = (key, size);
            self.entries[last].live |= 1 << place;
            place += 1;
        }
        self.free_leaves.reserve(self.leaves.capacity());
    }

    /// Sets the size at `key`, and gives the change in the number of levels: −1, 0 or 1.
    pub fn set(&mut self, key: Key, size: Decimal) -> i32 {
        let [spot] = self.find([key]);
        self.set_at(spot, key, size).0
    }

    /// As [`Self::set`] for each in turn. A search is a chain of loads that each wait for the last, so several
    /// side by side take little longer than one.
    #[inline(always)]
    pub fn set_each<const N: usize>(&mut self, keys: [Key; N], sizes: [Decimal; N]) -> [i32; N] {
        let (mut spots, mut changes) = (self.find(keys), [0; N]);
        for lane in 0..N {
            let effect;
            (changes[lane], effect) = self.set_at(spots[lane], keys[lane], sizes[lane]);
            match effect {
                Effect::InPlace => {}
                Effect::Inserted => {
                    for later in lane + 1..N {
                        spots[later].1 += usize::from(spots[later].0 == spots[lane].0 && keys[later] > keys[lane]);
                    }
                }
                Effect::LeavesChanged => spots = self.find_again(keys),
            }
        }
        changes
    }

    #[cold]
    fn find_again<const N: usize>(&self, keys: [Key; N]) -> [(usize, usize); N] {
        self.find(keys)
    }

    /// For each key its entry, and how many keys of that leaf are below it.
    #[inline(always)]
    fn find<const N: usize>(&self, keys: [Key; N]) -> [(usize, usize); N] {
        let (mut indexes, mut span, floors) = ([0; N], self.floors.len(), &self.floors[..]);
        // Most updates fall in the best few leaves, which saves the first steps.
        if span > NEAR_LEAVES && keys.iter().all(|&key| key >= floors[span - NEAR_LEAVES]) {
            (indexes, span) = ([span - NEAR_LEAVES; N], NEAR_LEAVES);
        }
        while span > 1 {
            let half = span / 2;
            for (index, key) in indexes.iter_mut().zip(keys) {
                *index = select_unpredictable(floors[*index + half] <= key, *index + half, *index);
            }
            span -= half;
        }
        let mut spots = [(0, 0); N];
        for lane in 0..N {
            spots[lane] = (indexes[lane], self.leaves[self.entries[indexes[lane]].leaf as usize].place_of(keys[lane]));
        }
        spots
    }

    #[inline(always)]
    fn set_at(&mut self, (index, place): (usize, usize), key: Key, size: Decimal) -> (i32, Effect) {
        let entry = &mut self.entries[index];
        let leaf = &mut self.leaves[entry.leaf as usize];
        let is_live = u32::from(size != Decimal::ZERO);
        if leaf.keys[place % LEAF_SLOTS] != key {
            return if is_live == 1 { (1, self.insert(index, place, key, size)) } else { (0, Effect::InPlace) };
        }
        let was_live = entry.live >> place & 1;
        leaf.sizes[place % LEAF_SLOTS] = size;
        entry.live ^= (was_live ^ is_live) << place;
        let emptied = entry.live == 0;
        if emptied {
            self.remove(index);
        }
        (is_live as i32 - was_live as i32, if emptied { Effect::LeavesChanged } else { Effect::InPlace })
    }

    #[inline(never)]
    fn insert(&mut self, mut index: usize, mut place: usize, key: Key, size: Decimal) -> Effect {
        let is_full = self.leaves[self.entries[index].leaf as usize].keys[LEAF_SLOTS - 2] != UNUSED;
        if is_full {
            self.make_room(index);
            [(index, place)] = self.find([key]);
        }
        let entry = &mut self.entries[index];
        let leaf = &mut self.leaves[entry.leaf as usize];
        leaf.keys.copy_within(place..LEAF_SLOTS - 2, place + 1);
        leaf.sizes.copy_within(place..LEAF_SLOTS - 2, place + 1);
        (leaf.keys[place], leaf.sizes[place]) = (key, size);
        let below = (1 << place) - 1;
        entry.live = (entry.live & below) | (entry.live & !below) << 1 | 1 << place;
        if is_full { Effect::LeavesChanged } else { Effect::Inserted }
    }

    #[cold]
    fn make_room(&mut self, index: usize) {
        let Entry { leaf, live } = self.entries[index];
        let mut kept = live;
        if live.count_ones() > SPLIT_ABOVE {
            kept &= (1 << (LEAF_SLOTS / 2)) - 1;
            let (upper, upper_live) = self.leaves[leaf as usize].select(live ^ kept);
            self.floors.insert(index + 1, upper.keys[0]);
            let place = self.free_leaves.pop().unwrap_or(self.leaves.len() as u32);
            match self.leaves.get_mut(place as usize) {
                Some(free) => *free = upper,
                None => {
                    self.leaves.push(upper);
                    // Only a book of record size allocates; one that shrinks must not.
                    self.free_leaves.reserve(self.leaves.capacity());
                }
            }
            self.entries.insert(index + 1, Entry { leaf: place, live: upper_live });
        }
        (self.leaves[leaf as usize], self.entries[index].live) = self.leaves[leaf as usize].select(kept);
    }

    #[cold]
    fn remove(&mut self, index: usize) {
        if self.entries.len() > 1 {
            self.free_leaves.push(self.entries.remove(index).leaf);
            self.floors.remove(index.max(1));
        }
    }

    #[inline]
    pub fn best_first(&self) -> impl Iterator<Item = (Key, Decimal)> {
        let (mut entries, mut current) = (self.entries.iter().rev(), Entry { leaf: 0, live: 0 });
        std::iter::from_fn(move || {
            while current.live == 0 {
                current = *entries.next()?;
            }
            let (leaf, place) = (&self.leaves[current.leaf as usize], current.live.ilog2() as usize);
            current.live ^= 1 << place;
            Some((leaf.keys[place], leaf.sizes[place]))
        })
    }

    pub fn worst(&self) -> Option<Key> {
        let Entry { leaf, live } = self.entries[0];
        self.leaves[leaf as usize].keys.get(live.trailing_zeros() as usize).copied()
    }

    /// Multiplies every key. `None` if one overflows, and the ladder must then be cleared.
    pub fn scale_keys(&mut self, factor: i64) -> Option<()> {
        let levels: Vec<_> = self.best_first().collect();
        self.clear();
        for &(key, size) in levels.iter().rev() {
            self.set(key.checked_mul(factor)?, size);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn agrees_with_a_sorted_map_as_the_market_drifts_fills_and_empties() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut ladder, mut model) = (Ladder::default(), BTreeMap::new());
            let (mut centre, width) = (0, 1 << random.u32(2..11));
            for step in 0..5_000 {
                centre += random.i64(-1..=1);
                let keys = [(); 4].map(|()| centre + random.i64(-width..width));
                let sizes = [(); 4].map(|()| {
                    let deleting = random.u32(0..100) < [10, 50, 99][step / 500 % 3];
                    Decimal::from_trimmed(if deleting { 0 } else { random.i64(1..100) }, 0)
                });
                let changes = std::array::from_fn(|lane| {
                    let (before, key, size) = (model.len() as i32, keys[lane], sizes[lane]);
                    let _ = if size == Decimal::ZERO { model.remove(&key) } else { model.insert(key, size) };
                    model.len() as i32 - before
                });
                assert_eq!(ladder.set_each(keys, sizes), changes);
                if step % 97 == 0 {
                    assert!(ladder.best_first().eq(model.iter().rev().map(|(&key, &size)| (key, size))), "seed {seed}");
                }
            }
        }
    }
}
