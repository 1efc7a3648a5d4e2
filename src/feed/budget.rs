use std::collections::VecDeque;

use crate::market::MINUTE;

/// A share of what a venue allows one address in any minute.
pub struct Budget {
    limit: u32,
    /// When each weight of the last minute was spent.
    spent: VecDeque<(i64, u32)>,
    total: u32,
    closed_until: i64,
}

impl Budget {
    /// Takes half, because the firm's order gateway may share the address.
    pub fn half_of(per_minute: u32) -> Self {
        Self { limit: per_minute / 2, spent: VecDeque::new(), total: 0, closed_until: i64::MIN }
    }

    pub fn try_spend(&mut self, weight: u32, now: i64) -> bool {
        while let Some((_, expired)) = self.spent.pop_front_if(|entry| entry.0 + MINUTE <= now) {
            self.total -= expired;
        }
        let allowed = now >= self.closed_until && self.total + weight <= self.limit;
        if allowed {
            self.spent.push_back((now, weight));
            self.total += weight;
        }
        allowed
    }

    /// The venue has said to stay away.
    pub fn close_until(&mut self, time: i64) {
        self.closed_until = self.closed_until.max(time);
    }
}
