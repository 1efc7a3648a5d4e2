//! What sets one synthetic instrument apart from another.

use std::time::Duration;

use fastrand::Rng;

use crate::sim::decimal::Decimal;
use crate::sim::event::{Channel, Level};
use crate::sim::venue::{Contract, Dialect, Habits, Kind, Terms};

const MINIATURE_ACTIONS_PER_SECOND: f64 = 6.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    /// Books as deep and as busy as a real venue's.
    Real,
    /// Books of some 150 levels a side that change and trade a few times a second, so that a minute costs little.
    Miniature,
}

#[derive(Clone, Copy)]
pub struct Profile {
    pub seed: u64,
    pub scale: Scale,
    pub habits: &'static Habits,
    pub is_perpetual: bool,
    contract: Option<Contract>,
    pub tick: Decimal,
    pub lot: Decimal,
    pub opening_price: f64,
    /// The median resting order, in the quote currency.
    pub order_notional: f64,
    /// Orders and cancellations, on average.
    pub actions_per_second: f64,
}

impl Profile {
    pub fn new(market_seed: u64, scale: Scale, dialect: &dyn Dialect, symbol: &str, terms: &Terms) -> Self {
        let habits = dialect.habits();
        let step = |spot: (u128, usize), derivative| {
            let (units, places) = if terms.kind == Kind::Spot { spot } else { derivative };
            Decimal::new(units, places)
        };
        let (opening_price, tick, lot, order_notional, actions_per_second) = match terms.base.as_str() {
            "BTC" => (64_000.0, step((1, 2), (10, 2)), step((1, 5), (1, 3)), 6000.0, 700.0),
            "ETH" => (2_700.0, step((1, 2), (1, 2)), step((1, 4), (1, 3)), 4000.0, 600.0),
            "SOL" => (150.0, step((1, 2), (100, 4)), step((1, 3), (1, 2)), 2500.0, 350.0),
            _ => {
                // Without the venue, so that an asset opens at the same price on each.
                let mut rng = Rng::with_seed(mix(mix(market_seed, &terms.base), "USDT"));
                let places = rng.usize(2..=7);
                let tick = Decimal::new(1, places);
                let price = tick.times(rng.u64(20_000..200_000)).to_f64();
                let lot = Decimal::new(1, 5usize.saturating_sub(places));
                (price, tick, lot, 200.0 + 800.0 * rng.f64(), 10.0 * 20f64.powf(rng.f64()))
            }
        };
        let seed = mix(mix(market_seed, dialect.venue()), symbol);
        let (contract, is_perpetual) = (terms.contract, terms.kind == Kind::Perpetual);
        let lot = contract.map_or(lot, |contract| contract.lot).padded(habits.size_places);
        let actions_per_second = if scale == Scale::Real { actions_per_second } else { MINIATURE_ACTIONS_PER_SECOND };
        Self {
            seed,
            scale,
            habits,
            is_perpetual,
            contract,
            tick,
            lot,
            opening_price,
            order_notional,
            actions_per_second,
        }
    }

    pub fn channels(&self) -> impl Iterator<Item = Channel> {
        let others = [
            (Channel::Fills, true),
            (Channel::Aggregates, self.habits.aggregates.is_some()),
            (Channel::Quotes, self.habits.quotes.is_some()),
            (Channel::Funding, self.is_perpetual),
            (Channel::Liquidations, self.is_perpetual),
        ];
        let depths = self.habits.depths.iter().map(|depth| Channel::Depth(depth.levels));
        depths.chain(others.into_iter().filter_map(|(channel, is_offered)| is_offered.then_some(channel)))
    }

    pub fn level(&self, (ticks, lots): (i64, i64)) -> Level {
        (self.tick.times(ticks as u64), self.lot.times(lots as u64))
    }

    pub fn levels(&self, levels: impl IntoIterator<Item = (i64, i64)>) -> Vec<Level> {
        levels.into_iter().map(|level| self.level(level)).collect()
    }

    /// The price, and the size in the base asset.
    pub fn in_base(&self, (price, size): Level) -> (f64, f64) {
        (price.to_f64(), self.base_size(size, price.to_f64()))
    }

    pub fn base_per_lot(&self) -> f64 {
        self.base_size(self.lot, self.opening_price)
    }

    fn base_size(&self, size: Decimal, price: f64) -> f64 {
        let Some(contract) = self.contract else { return size.to_f64() };
        size.product(contract.value).to_f64() / if contract.is_inverse { price } else { 1.0 }
    }

    /// The end of the interval that market time `clock` is in. Each instrument has its own phase.
    pub fn next_beat(&self, clock: i64, interval: Duration) -> i64 {
        let interval = interval.as_nanos() as i64;
        let phase = 1 + (self.seed % interval as u64) as i64;
        clock + interval - (clock - phase).rem_euclid(interval)
    }

    /// The update id from which the opening book stands.
    pub fn opening_id(&self) -> u64 {
        (1_000_000_000 + self.seed % 1_000_000_000) * self.habits.max_id_step
    }
}

/// The standard hasher is not used because it may change between Rust releases.
fn mix(seed: u64, text: &str) -> u64 {
    text.bytes().fold(seed, |seed, byte| Rng::with_seed(seed).u64(..) ^ u64::from(byte))
}
