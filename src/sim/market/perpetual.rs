//! What a perpetual adds to its book: funding and liquidations. Neither moves the market.

use std::mem;

use fastrand::Rng;

use super::profile::Profile;
use crate::sim::event::{Channel, Event, Funding};

const PERIOD_NS: i64 = 1_000_000_000;

pub struct Perpetual {
    /// The market time of the next report.
    pub due: i64,
    pub funding: Funding,
    rng: Rng,
}

impl Perpetual {
    pub fn new(profile: &Profile, (bid_ticks, update_id): (i64, u64), now: i64) -> Self {
        let funding = funding(profile, (bid_ticks, bid_ticks), 10_000, update_id, now);
        Self { due: 1 + (profile.seed % PERIOD_NS as u64) as i64, funding, rng: Rng::with_seed(profile.seed ^ 1) }
    }

    pub fn report(
        &mut self,
        profile: &Profile,
        (bid_ticks, update_id): (i64, u64),
        now: i64,
        events: &mut Vec<(Channel, Event)>,
    ) {
        self.due += PERIOD_NS;
        let rate = if self.rng.u8(..3) == 0 { self.rng.i64(-20_000..30_000) } else { self.funding.rate };
        let current = funding(profile, (bid_ticks, bid_ticks + self.rng.i64(-20..=20)), rate, update_id, now);
        let previous = Some(mem::replace(&mut self.funding, current));
        events.push((Channel::Funding, Event::Funding { current, previous }));
        if self.rng.u8(..5) < 2 {
            let bought = self.rng.bool();
            let slippage = bid_ticks / 250 * if bought { 1 } else { -1 };
            let (price, size) = profile.level((bid_ticks + slippage, self.rng.i64(1..500)));
            events.push((Channel::Liquidations, Event::Liquidation { price, size, bought }));
        }
    }
}

fn funding(profile: &Profile, (mark, index): (i64, i64), rate: i64, update_id: u64, now: i64) -> Funding {
    let [mark_price, index_price] = [mark, index].map(|ticks| profile.tick.times(ticks as u64));
    Funding { update_id, mark_price, index_price, rate, next_time: (now / Funding::INTERVAL + 1) * Funding::INTERVAL }
}
