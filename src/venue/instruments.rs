use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::market::{InstrumentName, Listing, Slot};

/// An instrument that the configuration names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wanted {
    pub name: InstrumentName,
    pub aggregated_trades: bool,
}

/// The instruments that a decoder knows, by venue and symbol.
#[derive(Default, Serialize, Deserialize)]
pub struct Instruments {
    /// Any symbol that turns up in the input is added.
    pub(super) takes_all: bool,
    pub(super) venues: [VenueInstruments; super::VENUES.len()],
    pub(super) trade_sources: Vec<TradeSource>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct VenueInstruments {
    pub slots: HashMap<Box<[u8]>, Slot>,
    /// The venue's last list, for symbols that turn up later.
    pub listings: HashMap<String, Listing>,
}

/// Keeps single fills and aggregated trades out of one series, where an input holds both.
#[derive(Serialize, Deserialize)]
pub(super) struct TradeSource {
    pub prefers_aggregated: bool,
    /// Settled by a subscription to the preferred kind, or else by the first trade.
    pub aggregated: Option<bool>,
}

impl Instruments {
    pub fn new(takes_all: bool) -> Self {
        Self { takes_all, ..Self::default() }
    }
}
