//! One side of a book: a sorted map from price to size.
//!
//! Nine updates in ten fall near the best price. There a strip has a place for every key, on the tick's grid or off
//! it, so an update is one store and no search. The strip slides with the best price, and what lies beyond it is in
//! [`Leaves`].

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::leaves::Leaves;
use crate::market::Decimal;

/// Higher is better: a bid's price in the book's scale, or an ask's negated.
pub type Key = i64;

/// The keys whose bits share a word. The strip slides by whole pages.
const PAGE_KEYS: usize = u64::BITS as usize;

const LEAST_STRIP_KEYS: usize = 1 << 9;
const MOST_STRIP_KEYS: usize = 1 << 14;

/// Keeps the strip of a sparse book small.
const MOST_STRIP_KEYS_A_LEVEL: usize = 8;

/// The strip follows a falling best price once this share of it lies above that.
const SLACK_DIVISOR: i64 = 4;

/// It is saved as its levels, the worst first.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Vec<(Key, Decimal)>", into = "Vec<(Key, Decimal)>")]
pub struct Ladder {
    /// The strip, as a ring whose length is a power of two. A size counts only if its bit in `live` is set.
    sizes: Vec<[Decimal; PAGE_KEYS]>,
    /// A page's best key has its lowest bit, which is the quickest to find.
    live: Vec<u64>,
    /// The levels of lower pages are in `beyond`.
    first_page: i64,
    /// A page of the strip above which there is no level.
    top_page: i64,
    beyond: Leaves,
}

#[inline(always)]
fn page_of(key: Key) -> i64 {
    key >> PAGE_KEYS.ilog2()
}

#[inline(always)]
fn bit_of(key: Key) -> usize {
    !key as usize % PAGE_KEYS
}

#[inline(always)]
fn key_at(page: i64, bit: usize) -> Key {
    page * PAGE_KEYS as i64 + (PAGE_KEYS - 1 - bit) as i64
}

impl Default for Ladder {
    fn default() -> Self {
        Self::from(Vec::new())
    }
}

impl From<Vec<(Key, Decimal)>> for Ladder {
    /// The levels may be in any order, and a later one replaces an earlier.
    fn from(mut levels: Vec<(Key, Decimal)>) -> Self {
        levels.reverse();
        levels.sort_by_key(|level| level.0);
        levels.dedup_by_key(|level| level.0);
        levels.retain(|level| level.1 != Decimal::ZERO);
        let (sizes, live, beyond) = Default::default();
        let mut ladder = Self { sizes, live, first_page: 0, top_page: 0, beyond };
        ladder.load(levels.iter().copied());
        ladder
    }
}

impl From<Ladder> for Vec<(Key, Decimal)> {
    fn from(ladder: Ladder) -> Self {
        let mut levels: Self = ladder.best_first().collect();
        levels.reverse();
        levels
    }
}

impl Ladder {
    /// Replaces the levels, keeping the memory. They must ascend, and none may be zero.
    pub fn load(&mut self, ascending: impl DoubleEndedIterator<Item = (Key, Decimal)> + ExactSizeIterator + Clone) {
        let (count, ends) = (ascending.len(), ascending.clone().next().zip(ascending.clone().next_back()));
        let span = ends.map_or(0, |(worst, best)| best.0.abs_diff(worst.0) as usize);
        self.clear(span.saturating_mul(2).min(count * MOST_STRIP_KEYS_A_LEVEL));
        let mut beyond = count;
        for (key, size) in ascending.clone().rev() {
            if page_of(key) < self.first_page {
                break;
            }
            beyond -= self.set(key, size) as usize;
        }
        self.beyond.load(ascending.take(beyond), count);
    }

    fn clear(&mut self, strip_keys: usize) {
        let pages = strip_keys.clamp(LEAST_STRIP_KEYS, MOST_STRIP_KEYS).next_power_of_two() / PAGE_KEYS;
        self.sizes.resize(pages, [Decimal::ZERO; PAGE_KEYS]);
        self.live.clear();
        self.live.resize(pages, 0);
        (self.first_page, self.top_page) = (page_of(Key::MIN), page_of(Key::MIN));
    }

    /// Sets the size at `key`, and gives the change in the number of levels: −1, 0 or 1.
    #[inline(always)]
    pub fn set(&mut self, key: Key, size: Decimal) -> i32 {
        if (page_of(key) - self.first_page) as usize >= self.live.len() {
            return self.set_off_the_strip(key, size);
        }
        self.top_page = self.top_page.max(page_of(key));
        let (place, bit, is_live) = (self.place_of(page_of(key)), bit_of(key), size != Decimal::ZERO);
        self.sizes[place][bit] = size;
        let live = self.live[place];
        self.live[place] = select_unpredictable(is_live, live | 1 << bit, live & !(1 << bit));
        i32::from(is_live) - (live >> bit & 1) as i32
    }

    #[inline(never)]
    fn set_off_the_strip(&mut self, key: Key, size: Decimal) -> i32 {
        if page_of(key) < self.first_page {
            return self.beyond.set(key, size);
        }
        if size == Decimal::ZERO { 0 } else { self.rise_to(key, size) }
    }

    /// Adds a level above the strip.
    #[cold]
    fn rise_to(&mut self, key: Key, size: Decimal) -> i32 {
        let first_page = page_of(key) + 1 - self.live.len() as i64;
        for page in self.first_page..first_page.min(self.top_page + 1) {
            let place = self.place_of(page);
            let live = std::mem::take(&mut self.live[place]);
            for bit in (0..PAGE_KEYS).rev().filter(|bit| live >> bit & 1 == 1) {
                self.beyond.set(key_at(page, bit), self.sizes[place][bit]);
            }
        }
        self.first_page = first_page;
        self.set(key, size)
    }

    /// The best level. Asking for it keeps the strip around it.
    #[inline]
    pub fn follow_best(&mut self) -> Option<(Key, Decimal)> {
        let best = self.best_first().next()?;
        let pages = self.live.len() as i64;
        let highest_first_page = page_of(best.0) + 1 - pages + pages / SLACK_DIVISOR;
        self.top_page = page_of(best.0);
        if self.first_page > highest_first_page {
            self.sink_to(highest_first_page);
        }
        Some(best)
    }

    #[cold]
    fn sink_to(&mut self, first_page: i64) {
        self.first_page = first_page;
        while let Some((key, size)) = { self.beyond.best_first().next().filter(|level| page_of(level.0) >= first_page) }
        {
            self.beyond.set(key, Decimal::ZERO);
            self.set(key, size);
        }
    }

    #[inline(always)]
    fn place_of(&self, page: i64) -> usize {
        page as usize & self.live.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn best_first(&self) -> impl Iterator<Item = (Key, Decimal)> {
        let (mut page, mut live, mut beyond) = (self.top_page + 1, 0_u64, self.beyond.best_first());
        std::iter::from_fn(
            #[inline(always)]
            move || {
                while live == 0 {
                    if page == self.first_page {
                        return beyond.next();
                    }
                    page -= 1;
                    live = self.live[self.place_of(page)];
                }
                let bit = live.trailing_zeros() as usize;
                live &= live - 1;
                Some((key_at(page, bit), self.sizes[self.place_of(page)][bit]))
            },
        )
    }

    pub fn worst(&self) -> Option<Key> {
        let worst_of = |page| Some(key_at(page, self.live[self.place_of(page)].checked_ilog2()? as usize));
        self.beyond.worst().or_else(|| (self.first_page..=self.top_page).find_map(worst_of))
    }

    /// Multiplies every key. `None` if one overflows.
    pub fn scale_keys(&mut self, factor: i64) -> Option<()> {
        let levels = self.best_first().map(|(key, size)| Some((key.checked_mul(factor)?, size)));
        let levels: Vec<_> = levels.collect::<Option<_>>()?;
        self.load(levels.iter().rev().copied());
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn agrees_with_a_sorted_map_as_the_market_drifts_leaps_fills_and_empties() {
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut ladder, mut model) = (Ladder::default(), BTreeMap::new());
            let (mut centre, width) =
                ([0, Key::MAX - (1 << 20), Key::MIN + (1 << 20)][seed as usize % 3], 1 << random.u32(2..13));
            for step in 0..10_000 {
                centre += if step % 1000 == 999 { random.i64(-20_000..20_000) } else { random.i64(-1..=1) };
                let key = match (model.last_key_value(), random.u32(0..8)) {
                    (Some((&best, _)), 0) => best,
                    _ => centre + random.i64(-width..width),
                };
                let deleting = random.u32(0..100) < [10, 50, 99][step / 1500 % 3];
                let (size, before) =
                    (Decimal::from_trimmed(if deleting { 0 } else { random.i64(1..100) }, 0), model.len());
                let _ = if deleting { model.remove(&key) } else { model.insert(key, size) };
                assert_eq!(ladder.set(key, size), model.len() as i32 - before as i32);

                let mut levels = model.iter().rev().map(|(&key, &size)| (key, size));
                if step % 97 == 0 {
                    assert!(ladder.best_first().eq(levels), "seed {seed}");
                    assert_eq!(ladder.worst(), model.keys().next().copied());
                } else if step % 3 == 0 {
                    assert_eq!(ladder.follow_best(), levels.next());
                } else if step % 2_503 == 0 {
                    ladder = Vec::from(ladder).into();
                }
            }
        }
    }
}
