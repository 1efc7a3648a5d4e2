//! The levels far from the best: a sorted map from price to size, built for updates that hit the same prices again.
//!
//! Levels lie in small sorted leaves under one sorted index, so an update costs the same at any depth and never
//! moves more than a leaf. A deleted level keeps its place until its leaf needs the room: most prices come back, and
//! then the update is a search without branches and one store.

use super::ladder::Key;
use crate::market::Decimal;

const LEAF_SLOTS: usize = 32;

/// Fills a leaf after its last key, so that a search needs no length.
const UNUSED: Key = Key::MAX;

/// A full leaf with no more levels than this drops its deleted ones instead of splitting.
const SPLIT_ABOVE: u32 = 22;

/// A snapshot leaves the rest of each leaf for levels to come.
const FILLED_SLOTS: usize = 24;

#[derive(Clone)]
#[repr(C, align(64))]
struct Leaf {
    /// Ascending. The last is always [`UNUSED`].
    keys: [Key; LEAF_SLOTS],
    sizes: [Decimal; LEAF_SLOTS],
}

#[derive(Clone, Copy)]
struct Entry {
    /// A place in [`Leaves::leaves`].
    leaf: u32,
    /// A bit for each slot of the leaf whose size is not zero.
    live: u32,
}

#[derive(Clone)]
pub struct Leaves {
    /// The lowest key that each entry takes, ascending from `Key::MIN`.
    floors: Vec<Key>,
    /// Never empty. Only a lone entry can be without live levels.
    entries: Vec<Entry>,
    leaves: Vec<Leaf>,
    free_leaves: Vec<u32>,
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

impl Default for Leaves {
    fn default() -> Self {
        let entries = vec![Entry { leaf: 0, live: 0 }];
        Self { floors: vec![Key::MIN], entries, leaves: vec![Leaf::EMPTY], free_leaves: Vec::new() }
    }
}

impl Leaves {
    /// Replaces the levels, without a search for each. They must ascend, and none may be zero. `book_levels` counts
    /// those too that may come here later.
    pub fn load(&mut self, ascending: impl Iterator<Item = (Key, Decimal)>, book_levels: usize) {
        self.floors.truncate(1);
        self.entries.truncate(1);
        self.leaves.truncate(1);
        self.free_leaves.clear();
        (self.entries[0], self.leaves[0]) = (Entry { leaf: 0, live: 0 }, Leaf::EMPTY);
        // Room for the book to double, so that growing is rare afterwards.
        let room = 2 * book_levels / FILLED_SLOTS;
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
    #[inline(always)]
    pub fn set(&mut self, key: Key, size: Decimal) -> i32 {
        let (index, place) = self.find(key);
        let entry = &mut self.entries[index];
        let leaf = &mut self.leaves[entry.leaf as usize];
        let is_live = u32::from(size != Decimal::ZERO);
        if leaf.keys[place % LEAF_SLOTS] != key {
            if is_live == 1 {
                self.insert(index, place, key, size);
            }
            return is_live as i32;
        }
        let was_live = entry.live >> place & 1;
        leaf.sizes[place % LEAF_SLOTS] = size;
        entry.live ^= (was_live ^ is_live) << place;
        if entry.live == 0 {
            self.remove(index);
        }
        is_live as i32 - was_live as i32
    }

    /// The entry of `key`, and how many keys of that leaf are below it.
    #[inline(always)]
    fn find(&self, key: Key) -> (usize, usize) {
        let index = self.floors[1..].partition_point(|&floor| floor <= key);
        (index, self.leaves[self.entries[index].leaf as usize].place_of(key))
    }

    #[inline(never)]
    fn insert(&mut self, mut index: usize, mut place: usize, key: Key, size: Decimal) {
        if self.leaves[self.entries[index].leaf as usize].keys[LEAF_SLOTS - 2] != UNUSED {
            self.make_room(index);
            (index, place) = self.find(key);
        }
        let entry = &mut self.entries[index];
        let leaf = &mut self.leaves[entry.leaf as usize];
        leaf.keys.copy_within(place..LEAF_SLOTS - 2, place + 1);
        leaf.sizes.copy_within(place..LEAF_SLOTS - 2, place + 1);
        (leaf.keys[place], leaf.sizes[place]) = (key, size);
        let below = (1 << place) - 1;
        entry.live = (entry.live & below) | (entry.live & !below) << 1 | 1 << place;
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
}
