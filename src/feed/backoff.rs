use crate::market::{MILLISECOND, SECOND};

const FIRST_DELAY: i64 = 250 * MILLISECOND;

pub const LONGEST_AFTER_FAILURE: i64 = 30 * SECOND;

/// When tries succeed and do not last.
pub const LONGEST_AFTER_SUCCESS: i64 = 5 * SECOND;

/// This long without trouble, and the next try is at once again.
const FORGIVEN_AFTER: i64 = 30 * SECOND;

/// When something may be tried next.
#[derive(Clone, Copy, Default)]
pub struct Backoff {
    pub due: i64,
    troubles: u32,
}

impl Backoff {
    pub fn until(due: i64) -> Self {
        Self { due, troubles: 0 }
    }

    /// The first retry is at once. Later ones wait twice as long each time, less a random part so that they spread.
    pub fn trouble(&mut self, now: i64, longest: i64, random: &mut fastrand::Rng) {
        if now - self.due > FORGIVEN_AFTER {
            self.troubles = 0;
        }
        let delay = self.troubles.checked_sub(1).map_or(0, |doublings| (FIRST_DELAY << doublings.min(16)).min(longest));
        self.troubles = self.troubles.saturating_add(1);
        self.due = now + delay - random.i64(0..=delay / 2);
    }
}
