use std::fmt;

use serde::{Deserialize, Serialize};

use super::Decimal;

/// Per shard, and per replay.
pub const MAX_INSTRUMENTS: usize = 4096;

/// What the `symbol` column of `instruments` holds.
pub const MAX_SYMBOL_BYTES: usize = 64;

/// The `venue` of a group of instruments, which has rows of its own.
pub const GROUP_VENUE: &str = "group";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct InstrumentName {
    pub venue: String,
    pub symbol: String,
}

impl InstrumentName {
    pub fn of(row: &tickwell_tables::rows::Instrument) -> Self {
        Self { venue: row.venue.to_string(), symbol: row.symbol.to_string() }
    }

    pub fn id(&self) -> u64 {
        tickwell_tables::rows::instrument_id(&self.venue, &self.symbol)
    }

    /// Finds this instrument's entry, by `venue:symbol` or else by bare symbol.
    pub fn position_in<T>(&self, entries: &[(String, T)]) -> Option<usize> {
        let named = |name: &str| entries.iter().position(|entry| entry.0 == name);
        named(&self.to_string()).or_else(|| named(&self.symbol))
    }
}

impl fmt::Display for InstrumentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.venue, self.symbol)
    }
}

/// What a venue says about an instrument. `docs/tables.md` gives the meaning of each field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub kind: String,
    pub base: String,
    pub quote: String,
    pub settlement: String,
    pub inverse: bool,
    pub contract_size: Option<Decimal>,
    pub expiry: Option<i64>,
    pub tick: Option<Decimal>,
    pub lot: Option<Decimal>,
    pub min_size: Option<Decimal>,
    pub min_notional: Option<Decimal>,
    pub state: String,
}

impl Listing {
    pub const TRADING: &str = "trading";
    pub const HALTED: &str = "halted";
    pub const UNLISTED: &str = "unlisted";
    pub const UNKNOWN: &str = "unknown";
    /// It has no feed, so nothing says whether it is trading.
    pub const POLLED: &str = "polled";
    /// No longer in the configuration.
    pub const REMOVED: &str = tickwell_tables::rows::Instrument::REMOVED;

    pub const SPOT: &str = "spot";
    pub const PERPETUAL: &str = "perpetual";
    pub const FUTURE: &str = "future";

    /// An instrument whose sizes are in the base asset, and that settles in the quote currency.
    pub fn plain(kind: &str, base: &str, quote: &str, is_trading: bool) -> Self {
        Self {
            kind: kind.to_owned(),
            base: base.to_owned(),
            quote: quote.to_owned(),
            settlement: quote.to_owned(),
            contract_size: Decimal::new(1, 0),
            ..Self::blank(if is_trading { Self::TRADING } else { Self::HALTED })
        }
    }

    /// An instrument of which only the state is known.
    pub fn blank(state: &str) -> Self {
        Self {
            kind: String::new(),
            base: String::new(),
            quote: String::new(),
            settlement: String::new(),
            inverse: false,
            contract_size: None,
            expiry: None,
            tick: None,
            lot: None,
            min_size: None,
            min_notional: None,
            state: state.to_owned(),
        }
    }
}

/// In what the members of a group may differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mix {
    pub base: bool,
    pub quote: bool,
    pub kind: bool,
}

impl Mix {
    /// The first difference between two members that is not allowed. What is not known is no difference.
    pub fn conflict<'a>(self, one: &'a Listing, other: &'a Listing) -> Option<(&'static str, &'a str, &'a str)> {
        let aspects = [
            (self.base, "base", &one.base, &other.base),
            (self.quote, "quote", &one.quote, &other.quote),
            (self.kind, "kind", &one.kind, &other.kind),
        ];
        let conflict =
            aspects.into_iter().find(|(allowed, _, a, b)| !allowed && a != b && !a.is_empty() && !b.is_empty());
        conflict.map(|(_, aspect, a, b)| (aspect, a.as_str(), b.as_str()))
    }
}
