//! Overlapping windows, at a cost that does not depend on the overlap. A row goes to one pane, and only panes with rows
//! exist. Nothing is ever taken out of a partial, so a pane that has left leaves no trace.
//!
//! ```text
//!   |   stacked    |    recent    |  not yet in a window
//!   [ each with the ][ one partial ]
//!     sum from it on
//! ```
//!
//! A window is the first stacked pane's sum and the recent partial. When no pane is stacked any more, all become so.

use serde::{Deserialize, Serialize};

use super::strip::Strip;
use crate::stream::summary::{Sample, Summary};

#[derive(Clone, Serialize, Deserialize)]
pub struct Panes {
    /// Each is its position, its partial, and its sum.
    strip: Strip,
    stacked: usize,
    /// The stacked and the recent ones, which are those before `until`.
    taken: usize,
    until: i64,
    recent: Vec<u64>,
    window: Vec<u64>,
}

fn parts<'a>(entry: &'a mut [u64], summary: &Summary) -> (&'a mut [u64], &'a mut [u64]) {
    entry[1..].split_at_mut(summary.words)
}

impl Panes {
    pub fn new(summary: &Summary) -> Self {
        let (strip, [recent, window]) = (Strip::new(1 + 2 * summary.words), [(); 2].map(|()| summary.empty.clone()));
        Self { strip, stacked: 0, taken: 0, until: i64::MIN, recent, window }
    }

    pub fn first_position(&self) -> Option<i64> {
        self.strip.key(0)
    }

    /// The partial of the last pane, if that has `position` and is in no window yet.
    #[inline(always)]
    pub fn last_for(&mut self, position: i64, length: i64) -> Option<&mut [u64]> {
        let (start, partial) = self.strip.last_mut()?.split_first_mut()?;
        ((position as u64).wrapping_sub(*start) < length as u64 && *start as i64 >= self.until).then_some(partial)
    }

    /// To the pane that starts at `position`.
    pub fn add(&mut self, summary: &Summary, position: i64, sample: &Sample) {
        let place = self.strip.place_of(position);
        if self.strip.key(place) != Some(position) {
            parts(self.strip.insert(place, position), summary).0.copy_from_slice(&summary.empty);
            self.taken += usize::from(position < self.until);
            if place < self.stacked {
                let (new, next) = self.strip.pair_mut(place);
                parts(new, summary).1.copy_from_slice(parts(next, summary).1);
                self.stacked += 1;
            }
        }
        summary.add(parts(self.strip.get_mut(place), summary).0, sample);
        if place < self.stacked {
            (0..=place).for_each(|place| summary.add(parts(self.strip.get_mut(place), summary).1, sample));
        } else if place < self.taken {
            summary.add(&mut self.recent, sample);
        }
    }

    /// The partial of all panes before `end`. Those before `next_start` are then forgotten.
    pub fn close(&mut self, summary: &Summary, end: i64, next_start: i64) -> &[u64] {
        self.until = end;
        // Where windows do not overlap, each is one pane.
        let is_alone = self.taken == 0 && self.strip.key(1).is_none_or(|second| second >= end);
        if is_alone && self.strip.key(0).is_some_and(|position| position < next_start) {
            self.window.copy_from_slice(parts(self.strip.get_mut(0), summary).0);
            self.strip.pop_front();
            return &self.window;
        }
        while self.strip.key(self.taken).is_some_and(|position| position < end) {
            summary.merge(&mut self.recent, parts(self.strip.get_mut(self.taken), summary).0);
            self.taken += 1;
        }
        if self.stacked == 0 {
            self.stack(summary);
        }
        self.window.copy_from_slice(parts(self.strip.get_mut(0), summary).1);
        summary.merge(&mut self.window, &self.recent);
        while self.strip.key(0).is_some_and(|position| position < next_start) {
            self.strip.pop_front();
            (self.stacked, self.taken) = (self.stacked.saturating_sub(1), self.taken - 1);
        }
        &self.window
    }

    fn stack(&mut self, summary: &Summary) {
        self.recent.copy_from_slice(&summary.empty);
        self.window.copy_from_slice(&summary.empty);
        for place in (0..self.taken).rev() {
            let (partial, sum) = parts(self.strip.get_mut(place), summary);
            sum.copy_from_slice(partial);
            summary.merge(sum, &self.window);
            self.window.copy_from_slice(sum);
        }
        self.stacked = self.taken;
    }
}
