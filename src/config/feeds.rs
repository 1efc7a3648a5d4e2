//! `[[feed]]`

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::Path;

use tungstenite::http::Uri;

use super::section::{Section, unknown};
use super::value::{choice, duration, expected, string, whole};
use crate::feed::Feed;
use crate::market::{InstrumentName, MAX_INSTRUMENTS, MAX_SYMBOL_BYTES, MILLISECOND, SECOND};
use crate::state::VenueRules;
use crate::venue::{self, Subscription, VENUES, Venue};

const DEFAULT_MAX_LAG: i64 = 2 * SECOND;
const DEFAULT_TIMEOUT: i64 = 5 * SECOND;
const DEFAULT_SNAPSHOT_DEPTH: u32 = 1000;

pub fn read(root: &Section, shards: usize, folder: &Path) -> (Vec<Feed>, Vec<VenueRules>) {
    let mut max_lags = [None; VENUES.len()];
    let (mut feeds, mut seen, mut spread) = (Vec::new(), HashMap::new(), 0);
    let choices: Vec<_> = venue::names().zip(0..).collect();
    for section in root.sections("feed") {
        let index: Option<usize> = section.require("venue", choice(&choices));
        let venue = VENUES[index.unwrap_or(0)];
        let symbols = symbols(&section, index.map(|_| venue), &mut seen);
        let subscription = subscription(&section, venue);
        let timeout = section.get("timeout", duration(600 * MILLISECOND)).unwrap_or(DEFAULT_TIMEOUT);
        if let Some(max_lag) = section.get("max_lag", duration(MILLISECOND))
            && max_lags[index.unwrap_or(0)].replace(max_lag).is_some_and(|other| other != max_lag)
        {
            section.error("max_lag", "another feed of this venue has a different `max_lag`");
        }
        let extra_roots = section.get("ca_file", |value| crate::net::read_certificates(&folder.join(string(value)?)));
        let fixed_shard = section.get("shard", whole(0..=shards - 1));
        for shard in 0..shards {
            let here = symbols.iter().zip(spread..).filter(|(_, place)| fixed_shard.unwrap_or(place % shards) == shard);
            let symbols: Vec<_> = here.map(|(symbol, _)| symbol.clone()).collect();
            if !symbols.is_empty() {
                let (subscription, extra_roots) =
                    (Subscription { symbols, ..subscription.clone() }, extra_roots.clone());
                feeds.push(Feed { venue, subscription, timeout, extra_roots: extra_roots.unwrap_or_default(), shard });
            }
        }
        spread += symbols.len();
        section.finish();
    }
    let rules = |(name, max_lag): (_, Option<i64>)| VenueRules { name, max_lag: max_lag.unwrap_or(DEFAULT_MAX_LAG) };
    (feeds, venue::names().zip(max_lags).map(rules).collect())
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
            venue.misspelling(symbol).map_or(Ok(()), Err)?;
            let name = InstrumentName { venue: venue.name().to_owned(), symbol: symbol.to_owned() };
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

fn subscription(section: &Section, venue: &dyn Venue) -> Subscription {
    let defaults = venue.defaults();
    let snapshot_depth = section.get("snapshot_depth", |value| {
        let depth = whole(1..=u32::MAX as usize)(value)? as u32;
        let offered = defaults.snapshot_depths;
        if offered.contains(&depth) { Ok(depth) } else { Err(format!("{} offers {offered:?}", venue.name())) }
    });
    let trades = section.get("trades", choice(&[("fills", false), ("aggregated", true)]));
    Subscription {
        ws_url: url(section, "ws_url", ["wss", "ws"]).unwrap_or(defaults.ws_url).to_owned(),
        rest_url: url(section, "rest_url", ["https", "http"]).unwrap_or(defaults.rest_url).to_owned(),
        symbols: Vec::new(),
        aggregated_trades: trades.unwrap_or(defaults.aggregated_trades),
        snapshot_depth: snapshot_depth.unwrap_or(DEFAULT_SNAPSHOT_DEPTH),
    }
}

fn url<'a>(section: &Section<'a>, key: &str, [secure, plain]: [&str; 2]) -> Option<&'a str> {
    section.get(key, |value| {
        let text = string(value)?.trim_end_matches('/');
        let uri = text.parse::<Uri>().ok().filter(|uri| [Some(secure), Some(plain)].contains(&uri.scheme_str()));
        let uri = uri.filter(|_| !text.contains(['?', '#', '@']));
        let uri = uri.ok_or(format!("expected {secure}://host[:port][/path], with no query or credentials"))?;
        let host = crate::net::host_of(&uri);
        let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        if uri.scheme_str() == Some(plain) && !is_loopback {
            section.problems.warning(section.span_of(key), format!("anyone on the way can alter {plain}:// traffic"));
        }
        Ok(text)
    })
}

/// The sections under `instruments`, each for an instrument that is named as `venue:symbol` or by its bare symbol.
pub fn per_instrument<'a>(section: &Section<'a>, feeds: &[Feed]) -> Vec<(String, Section<'a>)> {
    let Some(instruments) = section.section("instruments") else { return Vec::new() };
    let names: Vec<_> =
        feeds.iter().flat_map(Feed::instruments).flat_map(|name| [name.to_string(), name.symbol]).collect();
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
