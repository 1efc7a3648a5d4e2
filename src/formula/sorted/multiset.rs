//! Numbers in order, with their counts: a treap in one vector. A value's priority is a hash of it, so the shape depends
//! on nothing but the contents, and the depth is logarithmic.

use serde::{Deserialize, Serialize};

/// The place of an entry that stands for every empty subtree.
const NONE: u32 = 0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Entry {
    value: f64,
    count: u32,
    /// The counts of its whole subtree.
    total: u32,
    /// Lower, then higher. A free entry has the next free one first.
    children: [u32; 2],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Multiset {
    entries: Vec<Entry>,
    root: u32,
    free: u32,
}

impl Default for Multiset {
    fn default() -> Self {
        Self { entries: vec![Entry::default()], root: NONE, free: NONE }
    }
}

impl Multiset {
    pub const BYTES_A_VALUE: usize = size_of::<Entry>();

    pub fn reserve(&mut self, values: usize) {
        self.entries.reserve_exact(values);
    }

    /// Adds a value, or removes one that is there. Gives its count before.
    pub fn change(&mut self, value: f64, add: bool) -> u32 {
        let (mut place, step) = (self.root, if add { 1 } else { -1 });
        // Where the value hangs, or would if it were new.
        let (mut parent, mut hook, wanted) = (None, None, priority(value));
        while place != NONE {
            let entry = &mut self.entries[place as usize];
            if entry.value == value {
                let before = entry.count;
                (entry.count, entry.total) = (before.wrapping_add_signed(step), entry.total.wrapping_add_signed(step));
                if entry.count == 0 {
                    let [lower, higher] = std::mem::replace(&mut entry.children, [self.free, NONE]);
                    self.free = place;
                    *self.link(parent) = self.join(lower, higher);
                }
                return before;
            }
            // An equal value would have come before any of a lower priority.
            if add && priority(entry.value) < wanted {
                hook = Some(place);
                break;
            }
            entry.total = entry.total.wrapping_add_signed(step);
            let side = usize::from(value > entry.value);
            (parent, place) = (Some((place, side)), entry.children[side]);
        }
        let children = self.part(hook.unwrap_or(NONE), value);
        let entry =
            Entry { value, count: 1, total: 1 + self.at(children[0]).total + self.at(children[1]).total, children };
        if self.free == NONE {
            self.free = self.entries.len() as u32;
            self.entries.push(Entry::default());
        }
        let place = self.free;
        self.free = std::mem::replace(&mut self.entries[place as usize], entry).children[0];
        *self.link(parent) = place;
        0
    }

    fn at(&self, place: u32) -> &Entry {
        &self.entries[place as usize]
    }

    fn link(&mut self, parent: Option<(u32, usize)>) -> &mut u32 {
        parent.map_or(&mut self.root, |(place, side)| &mut self.entries[place as usize].children[side])
    }

    fn set_child(&mut self, place: u32, side: usize, child: u32) {
        let total = self.at(place).count + self.at(self.at(place).children[1 - side]).total + self.at(child).total;
        let entry = &mut self.entries[place as usize];
        (entry.children[side], entry.total) = (child, total);
    }

    /// A subtree's values below `value`, and those above it.
    fn part(&mut self, place: u32, value: f64) -> [u32; 2] {
        if place == NONE {
            return [NONE; 2];
        }
        let side = usize::from(value > self.at(place).value);
        let mut parts = self.part(self.at(place).children[side], value);
        self.set_child(place, side, std::mem::replace(&mut parts[1 - side], place));
        parts
    }

    fn join(&mut self, lower: u32, higher: u32) -> u32 {
        if lower == NONE || higher == NONE {
            return lower.max(higher);
        }
        let (top, side, child) = if priority(self.at(lower).value) > priority(self.at(higher).value) {
            (lower, 1, self.join(self.at(lower).children[1], higher))
        } else {
            (higher, 0, self.join(lower, self.at(higher).children[0]))
        };
        self.set_child(top, side, child);
        top
    }

    /// The value with `index` others before it.
    pub fn nth(&self, mut index: u32) -> f64 {
        let mut entry = self.at(self.root);
        loop {
            let lower = self.at(entry.children[0]);
            if index < lower.total {
                entry = lower;
            } else if index < lower.total + entry.count {
                return entry.value;
            } else {
                index -= lower.total + entry.count;
                entry = self.at(entry.children[1]);
            }
        }
    }

    /// Both are 0 if `value` is not in the set.
    pub fn below_and_equal(&self, value: f64) -> [u32; 2] {
        let (mut place, mut below) = (self.root, 0);
        while place != NONE {
            let entry = self.at(place);
            let lower = self.at(entry.children[0]).total;
            if entry.value == value {
                return [below + lower, entry.count];
            }
            below += if value > entry.value { lower + entry.count } else { 0 };
            place = entry.children[usize::from(value > entry.value)];
        }
        [0; 2]
    }
}

/// One to one, so no two values tie.
fn priority(value: f64) -> u64 {
    let mix = |bits: u64| (bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mix(mix(value.to_bits()))
}
