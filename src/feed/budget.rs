use std::collections::VecDeque;

use crate::market::MILLISECOND;
use crate::venue::Limit;

/// The venue counts a request when it arrives, and the time on the way varies.
const SLACK: i64 = 100 * MILLISECOND;

/// A share of what a venue allows in any span of time.
pub struct Budget {
    limit: Option<Limit>,
    /// When each weight of the last span was spent.
    spent: VecDeque<(i64, u32)>,
    total: u32,
    closed_until: i64,
}

impl Budget {
    pub fn new(limit: Option<Limit>, share: f64) -> Self {
        let limit =
            limit.map(|Limit { amount, per }| Limit { amount: (f64::from(amount) * share) as u32, per: per + SLACK });
        Self { limit, spent: VecDeque::new(), total: 0, closed_until: i64::MIN }
    }

    /// One call is always allowed in a span, however small the share.
    pub fn allows(&mut self, weight: u32, now: i64) -> bool {
        let Limit { amount, per } = self.limit.unwrap_or(Limit { amount: u32::MAX, per: 0 });
        while let Some((_, expired)) = self.spent.pop_front_if(|entry| entry.0 + per <= now) {
            self.total -= expired;
        }
        now >= self.closed_until && (self.total == 0 || self.total + weight <= amount)
    }

    pub fn try_spend(&mut self, weight: u32, now: i64) -> bool {
        let allowed = self.allows(weight, now);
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
