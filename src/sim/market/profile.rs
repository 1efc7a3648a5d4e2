//! What sets one synthetic instrument apart from another.

use fastrand::Rng;

use crate::sim::decimal::Decimal;
use crate::sim::venue::{Dialect, Habits};

#[derive(Clone, Copy)]
pub struct Profile {
    pub seed: u64,
    pub habits: Habits,
    pub tick: Decimal,
    pub lot: Decimal,
    pub opening_price: f64,
    /// The median resting order, in the quote currency.
    pub order_notional: f64,
    /// Orders and cancellations, on average.
    pub actions_per_second: f64,
}

impl Profile {
    pub fn new(market_seed: u64, dialect: &dyn Dialect, symbol: &str) -> Self {
        let habits = dialect.habits();
        let step = |spot: (u128, usize), derivative| {
            let (units, places) = if habits.is_derivative { derivative } else { spot };
            Decimal::new(units, places)
        };
        let (opening_price, tick, lot, order_notional, actions_per_second) = match symbol {
            "BTCUSDT" => (64_000.0, step((1, 2), (10, 2)), step((1, 5), (1, 3)), 6000.0, 700.0),
            "ETHUSDT" => (2_700.0, step((1, 2), (1, 2)), step((1, 4), (1, 3)), 4000.0, 600.0),
            "SOLUSDT" => (150.0, step((1, 2), (100, 4)), step((1, 3), (1, 2)), 2500.0, 350.0),
            _ => {
                // Without the venue, so that a symbol opens at the same price on each.
                let mut rng = Rng::with_seed(mix(market_seed, symbol));
                let places = rng.usize(2..=7);
                let tick = Decimal::new(1, places);
                let price = tick.times(rng.u64(20_000..200_000)).to_f64();
                let lot = Decimal::new(1, 5usize.saturating_sub(places));
                (price, tick, lot, 200.0 + 800.0 * rng.f64(), 10.0 * 20f64.powf(rng.f64()))
            }
        };
        let seed = mix(mix(market_seed, dialect.venue()), symbol);
        Self { seed, habits, tick, lot, opening_price, order_notional, actions_per_second }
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
