//! `cdm_consolidated_quotes`: the best bid and offer over those members of a group that are safe to act on.

use serde::{Deserialize, Serialize};
use tickwell_tables::Text;
use tickwell_tables::rows::{ConsolidatedQuote, Header, InstrumentStatus};

use super::emit::{Emit, When};
use super::instrument::Instrument;
use super::{INSTRUMENT_STATUS, Rules, TableId};
use crate::market::{Decimal, EventKind, InstrumentName, Mix, Slot};

#[derive(Clone, Debug, PartialEq)]
pub struct GroupRule {
    pub name: InstrumentName,
    pub members: Vec<InstrumentName>,
    pub mix: Mix,
    pub table: TableId,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Group {
    /// `None` until the group itself has been added.
    slot: Option<Slot>,
    members: Vec<Slot>,
    /// The venues' lists show that the members differ in a way that the group does not allow.
    refused: bool,
    /// Its members' listings have been checked against each other.
    is_checked: bool,
    /// As last published: the bid, the ask, and the number of safe members.
    shown: ([Option<Best>; 2], u64),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Best {
    price: Decimal,
    size: f64,
    member: Slot,
}

impl Group {
    /// Takes note of a new instrument, and says whether it is a member.
    pub fn meet(&mut self, rule: &GroupRule, name: &InstrumentName, slot: Slot) -> bool {
        if *name == rule.name {
            self.slot = Some(slot);
        }
        let is_member = rule.members.contains(name);
        if let (true, Err(place)) = (is_member, self.members.binary_search(&slot)) {
            self.members.insert(place, slot);
        }
        is_member
    }

    /// Goes on from the group of an earlier plan that had the same name.
    pub fn inherit(&mut self, old: &[Self]) {
        if let Some(old) = old.iter().find(|old| old.slot == self.slot) {
            (self.shown, self.refused) = (old.shown, old.refused);
        }
    }

    /// Whether it has this slot, and its last row was valid.
    pub fn is_valid_in(&self, slot: Slot) -> bool {
        self.slot == Some(slot) && self.shown.1 > 0
    }

    /// Its next row is invalid.
    pub fn dissolve(&mut self) {
        self.members.clear();
    }

    /// Checks the members' listings against each other.
    pub fn check(&mut self, rule: &GroupRule, instruments: &[Instrument], emit: &mut Emit) {
        let listings = || self.members.iter().filter_map(|&member| instruments[member as usize].listing());
        let conflict = listings().find_map(|one| listings().find_map(|other| rule.mix.conflict(one, other)));
        if let (Some((aspect, one, other)), false) = (conflict, self.refused) {
            let group = &rule.name.symbol;
            emit.report(
                EventKind::Refused,
                1,
                format_args!("group {group} mixes {one} with {other}, and `mix` lacks \"{aspect}\""),
            );
        }
        (self.refused, self.is_checked) = (conflict.is_some(), true);
    }

    /// Publishes the group's row, if a member's change has changed it.
    pub fn update(&mut self, rule: &GroupRule, instruments: &[Instrument], when: When, emit: &mut Emit) {
        let Some(slot) = self.slot else { return };
        if !self.is_checked {
            self.check(rule, instruments, emit);
        }
        let (mut best, mut members): ([Option<Best>; 2], u64) = Default::default();
        for &member in self.members.iter().filter(|_| !self.refused) {
            let instrument = &instruments[member as usize];
            let Some(top) = instrument.safe_top() else { continue };
            members += 1;
            for ((best, level), is_bid) in best.iter_mut().zip([top.bid, top.ask]).zip([true, false]) {
                let size = instrument.sizing.size(level.price.to_f64(), level.size);
                // At the same price, the larger size is the better quote.
                let beats = |it: Best| {
                    if it.price == level.price { size > it.size } else { (level.price > it.price) == is_bid }
                };
                if level.size.is_positive() && best.is_none_or(beats) {
                    *best = Some(Best { price: level.price, size, member });
                }
            }
        }
        let before = std::mem::replace(&mut self.shown, (best, members));
        if before == self.shown {
            return;
        }
        (emit.slot, emit.common.instrument) = (Some(slot), instruments[slot as usize].id);
        // Members that lag are left out, so the group never does.
        let header = Header { valid: (members > 0).into(), ..emit.header(when) };
        let header = Header { flags: header.flags & !tickwell_tables::rows::flags::LAGGING, ..header };
        emit.row(rule.table, &row(header, best, members, instruments));
        if (before.1 > 0) != (members > 0) {
            emit.row(INSTRUMENT_STATUS, &InstrumentStatus { header, trading: 1 });
        }
    }
}

fn row(header: Header, best: [Option<Best>; 2], members: u64, instruments: &[Instrument]) -> ConsolidatedQuote {
    let [bid, ask] = best.map(|best| match best {
        Some(Best { price, size, member }) => {
            let instrument = &instruments[member as usize];
            (price.to_f64(), size, instrument.id, Text::new(&instrument.name.venue))
        }
        None => (f64::NAN, f64::NAN, 0, Text::new("")),
    });
    let (sum, spread) =
        best[0].zip(best[1]).map_or((f64::NAN, f64::NAN), |(bid, ask)| ask.price.sum_and_difference(bid.price));
    ConsolidatedQuote {
        header,
        best_bid_price: bid.0,
        best_bid_size: bid.1,
        best_ask_price: ask.0,
        best_ask_size: ask.1,
        mid_price: sum / 2.0,
        spread,
        members,
        best_bid_instrument: bid.2,
        best_ask_instrument: ask.2,
        best_bid_venue: bid.3,
        best_ask_venue: ask.3,
    }
}

/// Makes an instrument a member of the groups that name it, and gives a group its slot.
pub fn join_groups(instrument: &mut Instrument, slot: Slot, groups: &mut [Group], rules: &Rules) {
    instrument.groups.clear();
    for (place, (group, rule)) in groups.iter_mut().zip(&rules.groups).enumerate() {
        instrument.groups.extend(group.meet(rule, &instrument.name, slot).then_some(place));
    }
}
