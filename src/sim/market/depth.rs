//! One depth channel: gathers changes for an interval, then numbers them as a delta.

use std::mem;

use super::profile::Profile;
use super::window::Window;
use crate::sim::book::{Book, Side};
use crate::sim::event::{Delta, Snapshot};
use crate::sim::venue::DepthHabit;

pub struct DepthChannel {
    pub habit: DepthHabit,
    /// The market time of the next delta, while there are changes.
    pub due: Option<i64>,
    windows: [Window; 2],
    first_unsent_id: u64,
    /// The last delta's id, number and time.
    sent: (u64, u64, i64),
}

impl DepthChannel {
    pub fn new(habit: DepthHabit, book: &Book<i64>, update_id: u64, now: i64) -> Self {
        let windows = [Side::Bid, Side::Ask].map(|side| Window::new(book, side, habit.levels));
        Self { habit, due: None, windows, first_unsent_id: 0, sent: (update_id, 10_000 + update_id % 1_000_000, now) }
    }

    pub fn note(&mut self, side: Side, (price, size_before): (i64, i64), update_id: u64, due: impl FnOnce() -> i64) {
        if self.windows[side as usize].note(price, size_before) && self.due.is_none() {
            (self.due, self.first_unsent_id) = (Some(due()), update_id);
        }
    }

    /// The book that the next delta follows.
    pub fn snapshot(&self, book: &Book<i64>, profile: &Profile) -> Snapshot {
        let [bids, asks] = self.windows.each_ref().map(|window| profile.levels(window.levels(book)));
        let (update_id, number, time) = self.sent;
        Snapshot { update_id, number, time, bids, asks }
    }

    pub fn report(&mut self, book: &Book<i64>, profile: &Profile, last_id: u64, time: i64) -> Option<Delta> {
        self.due = None;
        let advance = |window: &mut Window| profile.levels(window.advance(book, profile.habits.deletes_pushed_out));
        let [bids, asks] = self.windows.each_mut().map(advance);
        if bids.is_empty() && asks.is_empty() {
            return None;
        }
        let number = self.sent.1 + 1;
        let previous_id = mem::replace(&mut self.sent, (last_id, number, time)).0;
        Some(Delta { previous_id, first_id: self.first_unsent_id, last_id, number, time, bids, asks, top: None })
    }
}
