use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// More than a venue puts in one message, and than a racing connection falls behind.
const REMEMBERED: usize = 4096;

/// Finds repeats among records whose ids have no order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Repeats {
    /// Each id, with the latest time of any record up to it.
    recent: VecDeque<(u64, i64)>,
}

impl Repeats {
    pub fn has(&self, id: u64, time: i64) -> bool {
        // Only records that are not older need a look, which for a new one is nearly none.
        let mut candidates = self.recent.iter().rev().take_while(|entry| entry.1 >= time);
        let is_forgotten = self.recent.len() == REMEMBERED && self.recent[0].1 > time;
        is_forgotten || candidates.any(|entry| entry.0 == id)
    }

    pub fn add(&mut self, id: u64, time: i64) {
        let latest = self.recent.back().map_or(time, |last| last.1.max(time));
        self.recent.drain(..(self.recent.len() + 1).saturating_sub(REMEMBERED));
        self.recent.push_back((id, latest));
    }

    pub fn is_new(&mut self, id: u64, time: i64) -> bool {
        let is_new = !self.has(id, time);
        if is_new {
            self.add(id, time);
        }
        is_new
    }
}
