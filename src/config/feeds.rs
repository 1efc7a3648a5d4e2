//! `[[feed]]`

use std::collections::HashMap;

use super::Surroundings;
use super::network::{extra_roots, source_address, url};
use super::section::{Section, unknown};
use super::value::{choice, duration, expected, fraction, string, whole};
use crate::feed::{Feed, SHORTEST_LIFETIME, Settings};
use crate::market::{InstrumentName, MAX_INSTRUMENTS, MAX_SYMBOL_BYTES, MILLISECOND, SECOND};
use crate::pipeline::Plan;
use crate::state::VenueRules;
use crate::venue::{self, Subscription, Traits, VENUES, Venue};

/// The settings that hold for a venue as a whole, so that its feeds must agree on them.
#[derive(Clone, Copy, Default)]
struct Shared {
    max_lag: Option<i64>,
    stale_after: Option<i64>,
    budget_share: Option<f64>,
}

pub fn read(root: &Section, shards: usize, around: &Surroundings) -> (Vec<Feed>, Vec<VenueRules>) {
    let mut shared = [Shared::default(); VENUES.len()];
    let (mut feeds, mut seen, mut spread) = (Vec::new(), HashMap::new(), 0);
    let choices: Vec<_> = venue::names().zip(0..).collect();
    for section in root.sections("feed") {
        let index: Option<usize> = section.require("venue", choice(&choices));
        let venue = VENUES[index.unwrap_or(0)];
        let symbols = symbols(&section, index.map(|_| venue), &mut seen);
        let (subscription, settings) =
            (subscription(&section, venue.traits()), settings(&section, venue.traits(), around));
        shared[index.unwrap_or(0)].read(&section);
        let name = name(&section, venue.traits().name, &feeds);
        let fixed_shard = section.get("shard", whole(0..=shards - 1));
        let shard_of = |(symbol, place): (&String, usize)| {
            let name = InstrumentName { venue: venue.traits().name.to_owned(), symbol: symbol.clone() };
            fixed_shard.or(around.running.get(&name).copied()).unwrap_or(place) % shards
        };
        let placed: Vec<_> = symbols.iter().zip(spread..).map(shard_of).collect();
        for shard in 0..shards {
            let here = symbols.iter().zip(&placed).filter(|entry| *entry.1 == shard);
            let symbols: Vec<_> = here.map(|(symbol, _)| symbol.clone()).collect();
            if !symbols.is_empty() {
                let subscription = Subscription { symbols, ..subscription.clone() };
                feeds.push(Feed { name: name.clone(), venue, subscription, settings: settings.clone(), shard });
            }
        }
        spread += symbols.len();
        section.finish();
    }
    let rules = VENUES.iter().zip(shared).map(|(venue, shared)| shared.apply(*venue, &mut feeds));
    let rules = rules.chain([VenueRules::HISTORY, VenueRules::POLLED]).collect();
    (feeds, rules)
}

/// By default its venue, and from that venue's second feed on with a number: `okx`, `okx-2`.
fn name(section: &Section, venue: &str, earlier: &[Feed]) -> String {
    let is_free = |name: &String| earlier.iter().all(|feed| feed.name != *name);
    let named = section.get("name", |value| match string(value)?.to_owned() {
        name if !(1..=32).contains(&name.len())
            || name.contains(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)) =>
        {
            Err("a feed's name is 1 to 32 letters, digits, `_` and `-`".into())
        }
        name if !is_free(&name) => Err("another feed has this name".into()),
        name => Ok(name),
    });
    let numbered = (2..).map(|number| format!("{venue}-{number}"));
    named.or_else(|| std::iter::once(venue.to_owned()).chain(numbered).find(is_free)).unwrap_or_default()
}

impl Shared {
    fn read(&mut self, section: &Section) {
        fn agree<T: Copy + PartialEq>(section: &Section, key: &str, value: Option<T>, shared: &mut Option<T>) {
            if value.is_some_and(|value| shared.replace(value).is_some_and(|other| other != value)) {
                section.error(key, format!("another feed of this venue has a different `{key}`"));
            }
        }
        agree(section, "max_lag", section.get("max_lag", duration(MILLISECOND)), &mut self.max_lag);
        agree(section, "stale_after", section.get("stale_after", duration(100 * MILLISECOND)), &mut self.stale_after);
        agree(section, "budget_share", section.get("budget_share", fraction), &mut self.budget_share);
    }

    fn apply(self, venue: &dyn Venue, feeds: &mut [Feed]) -> VenueRules {
        let &Traits { name, snapshots_in_stream, shared_ids, .. } = venue.traits();
        let mut own: Vec<_> = feeds.iter_mut().filter(|feed| feed.venue.traits().name == name).collect();
        let books = own.iter().map(|feed| feed.subscription.symbols.len()).sum();
        for feed in &mut own {
            // Half, because the firm's order gateway may share the address.
            feed.settings.budget_share = self.budget_share.unwrap_or(0.5);
            if feed.subscription.depth == UNSET_DEPTH {
                feed.subscription.depth = affordable_depth(feed, books);
            }
        }
        let (max_lag, stale_after) = (self.max_lag.unwrap_or(2 * SECOND), self.stale_after.unwrap_or(10 * SECOND));
        VenueRules { name, snapshots_in_stream, shared_ids, max_lag, stale_after }
    }
}

const UNSET_DEPTH: u32 = 0;

/// The venue's default depth, or less if the budget would not let all `books` be loaded within one span of it.
fn affordable_depth(feed: &Feed, books: usize) -> u32 {
    let Traits { depths, default_depth, requests, .. } = feed.venue.traits();
    let is_affordable = |&depth: &u32| {
        let call =
            feed.venue.snapshot_call(&Subscription { depth, symbols: Vec::new(), ..feed.subscription.clone() }, "");
        call.is_none_or(|call| {
            f64::from(call.weight) * books as f64 <= f64::from(requests.amount) * feed.settings.budget_share
        })
    };
    let mut candidates = depths.iter().copied().rev().filter(|depth| depth <= default_depth);
    candidates.find(is_affordable).or(depths.first().copied()).unwrap_or(*default_depth)
}

fn settings(section: &Section, traits: &Traits, around: &Surroundings) -> Settings {
    let connections = section.get("connections", |value| match whole(1..=2)(value)? {
        2 if !traits.shared_ids => Err(format!("{} has no book ids by which to race two connections", traits.name)),
        connections => Ok(connections),
    });
    Settings {
        timeout: section.get("timeout", duration(600 * MILLISECOND)).unwrap_or(5 * SECOND),
        connections: connections.unwrap_or(1),
        // Early enough for many tries before the venue ends it.
        lifetime: section
            .get("lifetime", duration(SHORTEST_LIFETIME))
            .or(traits.lifetime.map(|lifetime| lifetime - lifetime / 24)),
        budget_share: 0.0,
        source_address: source_address(section),
        extra_roots: extra_roots(section, around),
    }
}

/// `seen` has the instruments so far, by id.
fn symbols(section: &Section, venue: Option<&dyn Venue>, seen: &mut HashMap<u64, InstrumentName>) -> Vec<String> {
    let listed = section.require("symbols", |value| match value.as_array() {
        Some(items) if items.is_empty() => Err("the list is empty".into()),
        items => items.ok_or_else(|| expected("a list such as [\"BTCUSDT\"]", value)),
    });
    let (Some(listed), Some(venue)) = (listed, venue) else { return Vec::new() };
    let mut symbols = Vec::new();
    for item in listed {
        let checked = string(item.get_ref()).and_then(|symbol| {
            if symbol.is_empty() || symbol.len() > MAX_SYMBOL_BYTES || symbol.contains(char::is_control) {
                return Err(format!("a symbol is 1 to {MAX_SYMBOL_BYTES} bytes of printable text"));
            }
            venue.read_symbol(symbol)?;
            let name = InstrumentName { venue: venue.traits().name.to_owned(), symbol: symbol.to_owned() };
            match seen.insert(name.id(), name.clone()) {
                Some(other) if other == name => Err(format!("{name} is listed twice")),
                Some(other) => Err(format!("{name} and {other} have the same instrument id")),
                None if seen.len() == MAX_INSTRUMENTS + 1 => Err(format!("more than {MAX_INSTRUMENTS} instruments")),
                None => Ok(name.symbol),
            }
        });
        symbols.extend(checked.map_err(|cause| section.problems.error(item.span(), cause)));
    }
    symbols
}

fn subscription(section: &Section, traits: &Traits) -> Subscription {
    let depth = section.get("depth", |value| match (whole(1..=u32::MAX as usize)(value)? as u32, traits.depths) {
        (depth, offered) if offered.contains(&depth) => Ok(depth),
        (_, []) => Err(format!("{} has no choice of depth", traits.name)),
        (_, offered) => Err(format!("{} offers {offered:?}", traits.name)),
    });
    let trades = section.get("trades", |value| match choice(&[("fills", false), ("aggregated", true)])(value)? {
        aggregated if traits.trades.contains(&aggregated) => Ok(aggregated),
        _ => Err(format!("{} has single fills only", traits.name)),
    });
    Subscription {
        ws_url: url(section, "ws_url", ["wss", "ws"]).unwrap_or(traits.ws_url).to_owned(),
        rest_url: url(section, "rest_url", ["https", "http"]).unwrap_or(traits.rest_url).to_owned(),
        symbols: Vec::new(),
        aggregated_trades: trades.unwrap_or(traits.trades[0]),
        depth: depth.unwrap_or(UNSET_DEPTH),
        funding: false,
        liquidations: false,
    }
}

/// The sections under `instruments`, each for an instrument that is named as `venue:symbol` or by its bare symbol.
pub fn per_instrument<'a>(section: &Section<'a>, feeds: &[Feed], plan: &Plan) -> Vec<(String, Section<'a>)> {
    let Some(instruments) = section.section("instruments") else { return Vec::new() };
    let known = feeds.iter().flat_map(Feed::instruments).chain(plan.rules.polls.unfed.iter().cloned());
    let names: Vec<_> = known.flat_map(|name| [name.to_string(), name.symbol]).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let entries = instruments.keys().filter_map(|name| {
        // With no feeds the instruments are those of a replay's input, and any name may be right.
        if !feeds.is_empty() && !names.contains(&name) {
            instruments.error(name, unknown("instrument", name, &names));
        }
        Some((name.to_owned(), instruments.section(name)?))
    });
    entries.collect()
}
