use foldhash::HashMap;
use tickwell_tables::Text;
use tickwell_tables::rows::flags;

use super::instruments::{Instruments, TradeSource, VenueInstruments};
use super::{VENUES, Wanted};
use crate::market::{
    Channel, Event, EventKind, InstrumentName, Listing, MAX_INSTRUMENTS, MAX_SYMBOL_BYTES, Message, MessageKind,
    Notice, Slot, Trade,
};

/// Where a venue puts what it has decoded.
pub struct Output<'a> {
    pub message: &'a mut Message,
    pub instruments: &'a mut Instruments,
}

impl Output<'_> {
    #[inline]
    fn known(&mut self) -> &mut VenueInstruments {
        &mut self.instruments.venues[usize::from(self.message.envelope.venue)]
    }

    /// The slot of `symbol`, or `None` if its data is not wanted.
    #[inline]
    pub fn slot(&mut self, symbol: &[u8]) -> Option<Slot> {
        self.known_slot(symbol).or_else(|| self.discover(symbol))
    }

    #[inline]
    pub fn known_slot(&mut self, symbol: &[u8]) -> Option<Slot> {
        self.known().slots.get(symbol).copied()
    }

    #[cold]
    fn discover(&mut self, symbol: &[u8]) -> Option<Slot> {
        if !self.instruments.takes_all {
            return None;
        }
        let is_printable = str::from_utf8(symbol).is_ok_and(|text| !text.contains(char::is_control));
        let symbol = String::from_utf8_lossy(symbol).into_owned();
        let refusal = if self.instruments.trade_sources.len() >= MAX_INSTRUMENTS {
            format!("no room for {symbol:.40}: the limit is {MAX_INSTRUMENTS} instruments")
        } else if symbol.is_empty() || symbol.len() > MAX_SYMBOL_BYTES || !is_printable {
            format!("the symbol `{symbol:.40}` is not 1 to {MAX_SYMBOL_BYTES} bytes of printable text")
        } else {
            let venue = VENUES[usize::from(self.message.envelope.venue)];
            let name = InstrumentName { venue: venue.name().to_owned(), symbol };
            return Some(self.add(Wanted { name, aggregated_trades: venue.defaults().aggregated_trades }));
        };
        self.notice(None, EventKind::Refused, refusal);
        None
    }

    /// Gives the next slot to an instrument of the message's venue.
    pub fn add(&mut self, Wanted { name, aggregated_trades }: Wanted) -> Slot {
        let slot = self.instruments.trade_sources.len() as Slot;
        self.instruments.trade_sources.push(TradeSource { prefers_aggregated: aggregated_trades, aggregated: None });
        self.known().slots.insert(name.symbol.as_bytes().into(), slot);
        let listing = self.known().listings.get(&name.symbol).cloned();
        self.message.events.push(Event::Added(Box::new(name)));
        self.message.events.push(Event::Listed(slot, Box::new(listing.unwrap_or(Listing::blank(Listing::UNKNOWN)))));
        slot
    }

    #[inline]
    pub fn push(&mut self, kind: MessageKind, event: Event) {
        self.message.envelope.kind = kind;
        self.message.events.push(event);
    }

    pub fn subscribed(&mut self, symbol: &str, channel: Channel) {
        let Some(slot) = self.slot(symbol.as_bytes()) else { return };
        if let Channel::Trades { aggregated } = channel {
            let source = &mut self.instruments.trade_sources[slot as usize];
            if aggregated == source.prefers_aggregated {
                source.aggregated.get_or_insert(aggregated);
            }
            if source.aggregated == Some(!aggregated) {
                return;
            }
        }
        self.message.events.push(Event::Subscribed(slot, channel));
    }

    #[inline]
    pub fn trade(&mut self, slot: Slot, trade: Trade) {
        let aggregated = trade.flags & flags::AGGREGATED != 0;
        if *self.instruments.trade_sources[slot as usize].aggregated.get_or_insert(aggregated) == aggregated {
            self.push(MessageKind::Trade, Event::Trade(slot, trade));
        } else {
            self.skipped(b"the other kind of trades", 1);
        }
    }

    /// Takes the venue's list of instruments. A known symbol that it lacks is unlisted.
    pub fn listed(&mut self, listings: HashMap<String, Listing>) {
        let mut slots: Vec<_> = self.known().slots.iter().map(|(symbol, &slot)| (slot, symbol.clone())).collect();
        slots.sort_unstable();
        for (slot, symbol) in slots {
            let listing = listings.get(String::from_utf8_lossy(&symbol).as_ref()).cloned();
            self.message
                .events
                .push(Event::Listed(slot, Box::new(listing.unwrap_or(Listing::blank(Listing::UNLISTED)))));
        }
        self.known().listings = listings;
    }

    /// Counts channels or fields that the decoder does not know.
    #[cold]
    pub fn skipped(&mut self, name: &[u8], count: u32) {
        self.message.events.push(Event::Skipped { name: Text::new(&String::from_utf8_lossy(name)), count });
    }

    #[cold]
    pub fn notice(&mut self, slot: Option<Slot>, kind: EventKind, detail: String) {
        self.message.events.push(Event::Notice(Box::new(Notice { slot, kind, detail })));
    }
}
