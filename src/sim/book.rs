//! A price-level book, kept plain enough to be obviously right.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Bid,
    Ask,
}

impl Side {
    pub fn opposite(self) -> Self {
        match self {
            Side::Bid => Side::Ask,
            Side::Ask => Side::Bid,
        }
    }

    /// The direction in which this side's prices get worse.
    pub fn outward(self) -> i64 {
        match self {
            Side::Bid => -1,
            Side::Ask => 1,
        }
    }
}

/// The best ten prices and sizes of each side, best first.
#[derive(Clone, Debug, PartialEq)]
pub struct Top {
    pub bids: Vec<(f64, f64)>,
    pub asks: Vec<(f64, f64)>,
}

impl Top {
    pub const LEVELS: usize = 10;
}

/// Sizes by price.
#[derive(Default)]
pub struct Book<N> {
    sides: [BTreeMap<N, N>; 2],
}

impl<N: Copy + Default + Ord> Book<N> {
    pub fn new(bids: impl IntoIterator<Item = (N, N)>, asks: impl IntoIterator<Item = (N, N)>) -> Self {
        Self { sides: [bids.into_iter().collect(), asks.into_iter().collect()] }
    }

    /// A size of zero deletes the level. Returns the size before.
    pub fn set(&mut self, side: Side, price: N, size: N) -> N {
        let levels = &mut self.sides[side as usize];
        if size == N::default() { levels.remove(&price) } else { levels.insert(price, size) }.unwrap_or_default()
    }

    pub fn size_at(&self, side: Side, price: N) -> N {
        self.sides[side as usize].get(&price).copied().unwrap_or_default()
    }

    pub fn depth(&self, side: Side) -> usize {
        self.sides[side as usize].len()
    }

    /// Best first.
    pub fn levels(&self, side: Side) -> impl Iterator<Item = (N, N)> {
        let mut levels = self.sides[side as usize].iter().map(|(&price, &size)| (price, size));
        std::iter::from_fn(move || if side == Side::Bid { levels.next_back() } else { levels.next() })
    }

    pub fn worst_price(&self, side: Side) -> Option<N> {
        let mut prices = self.sides[side as usize].keys().copied();
        if side == Side::Bid { prices.next() } else { prices.next_back() }
    }

    /// The best price that is no better than `price`.
    pub fn price_from(&self, side: Side, price: N) -> Option<N> {
        self.nearest(side, price, side == Side::Bid)
    }

    /// The worst price that is no worse than `price`.
    pub fn price_up_to(&self, side: Side, price: N) -> Option<N> {
        self.nearest(side, price, side == Side::Ask)
    }

    fn nearest(&self, side: Side, price: N, downward: bool) -> Option<N> {
        let levels = &self.sides[side as usize];
        let level = if downward { levels.range(..=price).next_back() } else { levels.range(price..).next() };
        level.map(|(&price, _)| price)
    }
}
