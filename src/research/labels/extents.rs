//! Answers questions about any run of bars in logarithmic time, so that long horizons cost little more than short ones.

use std::ops::Range;

/// What is asked of a run of bars.
#[derive(Clone, Copy)]
pub struct Extent {
    pub high: f64,
    pub low: f64,
    /// When all of them were known.
    pub known_time: i64,
    /// The longest time from a bar's close to the opening of the next, or of a silence within that next one.
    /// `i64::MAX` if it is not sound.
    pub gap: i64,
}

/// Level k has an entry for each aligned block of 2ᵏ bars.
#[derive(Default)]
pub struct Extents(Vec<Vec<Extent>>);

impl Extent {
    const EMPTY: Self = Self { high: f64::NEG_INFINITY, low: f64::INFINITY, known_time: 0, gap: 0 };

    fn and(self, other: Self) -> Self {
        Self {
            high: self.high.max(other.high),
            low: self.low.min(other.low),
            known_time: self.known_time.max(other.known_time),
            gap: self.gap.max(other.gap),
        }
    }
}

impl Extents {
    pub fn push(&mut self, mut extent: Extent) {
        for level in &mut self.0 {
            level.push(extent);
            if level.len().is_multiple_of(2) {
                extent = level[level.len() - 2].and(extent);
            } else {
                return;
            }
        }
        self.0.push(vec![extent]);
    }

    /// Drops the first `count` bars. It takes time for each of the others.
    pub fn forget(&mut self, count: usize) {
        let bars = std::mem::take(&mut self.0).into_iter().next().unwrap_or_default();
        bars.into_iter().skip(count).for_each(|extent| self.push(extent));
    }

    pub fn over(&self, bars: Range<usize>) -> Extent {
        blocks(bars).fold(Extent::EMPTY, |extent, (level, place)| extent.and(self.0[level][place]))
    }

    /// The first bar that `is_it`, which must hold for a block if and only if it holds for one of its bars.
    pub fn first(&self, bars: Range<usize>, is_it: impl Fn(&Extent) -> bool) -> Option<usize> {
        let (level, place) = blocks(bars).find(|&(level, place)| is_it(&self.0[level][place]))?;
        Some(
            self.0[..level].iter().rev().fold(place, |place, below| 2 * place + usize::from(!is_it(&below[2 * place]))),
        )
    }
}

/// The largest blocks that make up `bars`, in order, each as its level and its place there.
fn blocks(mut bars: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    std::iter::from_fn(move || {
        let level = bars.len().checked_ilog2()?.min(bars.start.trailing_zeros()) as usize;
        let place = bars.start >> level;
        bars.start += 1 << level;
        Some((level, place))
    })
}
