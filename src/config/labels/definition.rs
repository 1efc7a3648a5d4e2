//! A `[[label]]`, as configured.

use std::collections::BTreeSet;

use crate::market::{InstrumentName, Selection};
use crate::state::TableId;

pub const TABLE: &str = "cdm_labels";

/// What `label_name` holds.
pub const MAX_NAME_BYTES: usize = 64;

/// The most bars in a horizon.
pub const MAX_HORIZON: usize = 10_000_000;

/// Trend scanning takes a step for each bar of each horizon.
const MAX_SCANNED: usize = 10_000;

#[derive(Clone, Debug)]
pub struct Label {
    pub name: String,
    /// The bars that are labelled.
    pub input: TableId,
    pub rule: Rule,
    pub per_instrument: Vec<(String, Rule)>,
    /// Makes it a meta label: whether the rule's value has the sign of this.
    pub side: Option<Side>,
}

/// A column of the bars, or of their features.
#[derive(Clone, Debug)]
pub struct Side {
    pub table: String,
    pub column: String,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub horizon: Horizon,
    /// A longer time between two bars is a hole in the data.
    pub max_gap: i64,
    /// With this, widths are multiples of the deviation of so many returns. Else they are fractions of the price.
    pub volatility_window: Option<usize>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug)]
pub enum Horizon {
    Bars(usize),
    Duration(i64),
}

#[derive(Clone, Debug)]
pub enum Kind {
    Barriers(Barriers),
    /// The edges rise. With none, the value is the return itself.
    Return {
        edges: Vec<f64>,
    },
    Trend {
        min_bars: Option<usize>,
        as_sign: bool,
    },
    Direction {
        band: f64,
    },
    Rank(Ranking),
}

#[derive(Clone, Copy, Debug)]
pub struct Barriers {
    /// Infinite if there is no such barrier.
    pub upper: f64,
    pub lower: f64,
    /// The two change places for a short position.
    pub follow_side: bool,
    /// A bar that touches both counts as a loss, and not as null.
    pub both_is_stop: bool,
    /// With neither touched the value is the sign of the return, and not 0.
    pub sign_at_horizon: bool,
}

#[derive(Clone, Debug)]
pub struct Ranking {
    pub universe: Selection,
    /// How many need a return, unless all do.
    pub min_instruments: Option<usize>,
    pub quantiles: Option<usize>,
}

impl Label {
    pub fn rule_of(&self, instrument: &InstrumentName) -> &Rule {
        instrument.position_in(&self.per_instrument).map_or(&self.rule, |own| &self.per_instrument[own].1)
    }
}

impl Kind {
    pub fn most_bars(&self) -> usize {
        if matches!(self, Self::Trend { .. }) { MAX_SCANNED } else { MAX_HORIZON }
    }

    /// Whether its value is positive for a rise, and negative for a fall.
    pub fn is_signed(&self) -> bool {
        match self {
            Self::Return { edges } => edges.is_empty(),
            Self::Rank(_) => false,
            Self::Barriers(_) | Self::Trend { .. } | Self::Direction { .. } => true,
        }
    }

    pub fn ranking(&self) -> Option<&Ranking> {
        if let Self::Rank(ranking) = self { Some(ranking) } else { None }
    }
}

impl Ranking {
    /// How many instruments the universe has: those among `stored`, and one for each name that none of them goes by.
    pub fn size(&self, stored: &[InstrumentName]) -> usize {
        let names: BTreeSet<_> = stored.iter().flat_map(|name| [name.to_string(), name.symbol.clone()]).collect();
        let unstored = self.universe.symbols.iter().filter(|symbol| !names.contains(*symbol));
        unstored.count() + stored.iter().filter(|name| self.universe.takes(name)).count()
    }
}
