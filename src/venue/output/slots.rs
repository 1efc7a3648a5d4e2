//! The instruments that messages name, and their listings.

use foldhash::HashMap;
use tickwell_tables::rows::instrument_id;

use super::Output;
use crate::market::{Event, EventKind, GROUP_VENUE, InstrumentName, Listing, MAX_INSTRUMENTS, MAX_SYMBOL_BYTES, Slot};
use crate::venue::instruments::{Instruments, Known, VenueInstruments};
use crate::venue::{VENUES, Wanted, index_of};

impl Output<'_> {
    #[inline(always)]
    pub(super) fn venue(&mut self) -> &mut VenueInstruments {
        &mut self.instruments.venues[usize::from(self.message.envelope.venue)]
    }

    #[inline(always)]
    pub(in crate::venue) fn known(&mut self, slot: Slot) -> &mut Known {
        &mut self.instruments.slots[slot as usize]
    }

    /// The slot of `symbol`, or `None` if its data is not wanted.
    #[inline(always)]
    pub fn slot(&mut self, symbol: &[u8]) -> Option<Slot> {
        match self.known_slot(symbol) {
            None if self.instruments.takes_all => self.discover(symbol),
            slot => slot,
        }
    }

    #[inline(always)]
    pub fn known_slot(&mut self, symbol: &[u8]) -> Option<Slot> {
        self.venue().slot(symbol)
    }

    /// The slot of an instrument that has a feed, whichever venue the message is of.
    pub fn fed_slot(&mut self, venue: &str, symbol: &str) -> Option<Slot> {
        self.instruments.venues[usize::from(index_of(venue)?)].slot(symbol.as_bytes())
    }

    /// The slot of an instrument that has none.
    pub fn polled_slot(&self, venue: &str, symbol: &str) -> Option<Slot> {
        self.instruments.polled.get(&instrument_id(venue, symbol)).copied()
    }

    #[cold]
    fn discover(&mut self, symbol: &[u8]) -> Option<Slot> {
        let symbol = String::from_utf8_lossy(symbol).into_owned();
        let is_printable = !symbol.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER);
        let refusal = if self.instruments.slots.len() >= MAX_INSTRUMENTS {
            format!("no room for {symbol:.40}: the limit is {MAX_INSTRUMENTS} instruments")
        } else if symbol.is_empty() || symbol.len() > MAX_SYMBOL_BYTES || !is_printable {
            format!("the symbol `{symbol:.40}` is not 1 to {MAX_SYMBOL_BYTES} bytes of printable text")
        } else {
            let traits = VENUES[usize::from(self.message.envelope.venue)].traits();
            let name = InstrumentName { venue: traits.name.to_owned(), symbol };
            return Some(self.add(Wanted { name, aggregated_trades: traits.trades[0], polled: false }));
        };
        self.notice(None, EventKind::Refused, refusal);
        None
    }

    /// Gives a slot to a group, or to an instrument of the message's venue.
    pub fn add(&mut self, Wanted { name, aggregated_trades, polled }: Wanted) -> Slot {
        let (id, Instruments { slots, removed, .. }) = (name.id(), &mut *self.instruments);
        let known =
            Known { id, prefers_aggregated: aggregated_trades, aggregated: None, contract_size: None, window: None };
        let slot = removed.extract_if(.., |entry| entry.0 == id).next().map_or(slots.len() as Slot, |entry| entry.1);
        match slots.get_mut(slot as usize) {
            Some(former) => *former = known,
            None => slots.push(known),
        }
        let listing = if name.venue == GROUP_VENUE {
            Listing { kind: GROUP_VENUE.to_owned(), ..Listing::blank(Listing::TRADING) }
        } else if polled {
            self.instruments.polled.insert(id, slot);
            Listing::blank(Listing::POLLED)
        } else {
            self.venue().slots.insert(name.symbol.as_bytes().into(), slot);
            self.venue().listings.get(&name.symbol).cloned().unwrap_or(Listing::blank(Listing::UNKNOWN))
        };
        self.message.events.push(Event::Added(slot, Box::new(name)));
        self.describe(slot, listing);
        slot
    }

    fn describe(&mut self, slot: Slot, mut listing: Listing) {
        // These are the venue's own words, and reach terminals.
        for text in [&mut listing.base, &mut listing.quote, &mut listing.settlement] {
            *text = text.replace(char::is_control, " ");
        }
        let known = self.known(slot);
        known.contract_size = listing.contract_size.filter(|size| size.is_positive()).or(known.contract_size);
        self.message.events.push(Event::Listed(slot, Box::new(listing)));
    }

    /// Takes some of the venue's list of instruments. If that is the whole list, a symbol that it lacks is unlisted.
    pub fn listed(&mut self, listings: HashMap<String, Listing>, is_whole: bool) {
        let mut slots: Vec<_> = self.venue().slots.iter().map(|(symbol, &slot)| (slot, symbol.clone())).collect();
        slots.sort_unstable();
        for (slot, symbol) in slots {
            let listing = listings.get(String::from_utf8_lossy(&symbol).as_ref()).cloned();
            if let Some(listing) = listing.or(is_whole.then(|| Listing::blank(Listing::UNLISTED))) {
                self.describe(slot, listing);
            }
        }
        self.venue().listings.extend(listings);
    }
}
