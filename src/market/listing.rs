use std::fmt;

use serde::{Deserialize, Serialize};

use super::Decimal;

/// Per shard, and per replay.
pub const MAX_INSTRUMENTS: usize = 4096;

/// What the `symbol` column of `instruments` holds.
pub const MAX_SYMBOL_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InstrumentName {
    pub venue: String,
    pub symbol: String,
}

impl InstrumentName {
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
