//! A deadline for each place, with the earliest at hand.

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Timers {
    earliest: i64,
    /// A tournament: the second half holds the deadlines, and each node before it the earlier of its two children.
    nodes: Vec<i64>,
}

impl Default for Timers {
    fn default() -> Self {
        Self { earliest: i64::MAX, nodes: vec![i64::MAX; 2] }
    }
}

impl Timers {
    #[inline]
    pub fn earliest(&self) -> i64 {
        self.earliest
    }

    /// The first place whose deadline is at most `time`. There must be one.
    pub fn first_due(&self, time: i64) -> usize {
        let (mut node, places) = (1, self.nodes.len() / 2);
        while node < places {
            node = 2 * node + usize::from(self.nodes[2 * node] > time);
        }
        node - places
    }

    pub fn set(&mut self, place: usize, deadline: i64) {
        if place >= self.nodes.len() / 2 {
            let old = std::mem::replace(&mut self.nodes, vec![i64::MAX; 2 * (place + 1).next_power_of_two()]);
            old[old.len() / 2..].iter().enumerate().for_each(|(place, &deadline)| self.set(place, deadline));
        }
        let mut node = self.nodes.len() / 2 + place;
        self.nodes[node] = deadline;
        while node > 1 {
            node /= 2;
            self.nodes[node] = self.nodes[2 * node].min(self.nodes[2 * node + 1]);
        }
        self.earliest = self.nodes[1];
    }
}
