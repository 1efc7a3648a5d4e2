//! `[[group]]` and `[perpetuals]`

use super::section::{Section, unknown};
use super::value::{boolean, choice, expected, string};
use crate::feed::Feed;
use crate::market::{GROUP_VENUE, InstrumentName, Listing, MAX_SYMBOL_BYTES, Mix};
use crate::pipeline::Plan;
use crate::venue::{self, VENUES};

const MAX_GROUPS: usize = 1024;
const MAX_MEMBERS: usize = 32;

pub fn read_perpetuals(root: &Section, feeds: &mut [Feed], plan: &mut Plan) {
    let Some(section) = root.section("perpetuals") else { return };
    let [funding, liquidations] = ["funding", "liquidations"].map(|key| section.get(key, boolean).unwrap_or(false));
    section.finish();
    if funding {
        plan.add_funding();
    }
    if liquidations {
        plan.add_liquidations();
    }
    for feed in feeds {
        (feed.subscription.funding, feed.subscription.liquidations) = (funding, liquidations);
    }
}

pub fn read(root: &Section, feeds: &[Feed], plan: &mut Plan) {
    let known: Vec<_> = feeds.iter().flat_map(Feed::instruments).collect();
    for section in root.sections("group") {
        if plan.rules.groups.len() == MAX_GROUPS {
            return section.error("", format!("more than {MAX_GROUPS} groups"));
        }
        let name = section.require("name", |value| match string(value)? {
            name if name.is_empty()
                || name.len() > MAX_SYMBOL_BYTES
                || name.contains(|c: char| c.is_control() || c == ':') =>
            {
                Err(format!("a group's name is 1 to {MAX_SYMBOL_BYTES} bytes of printable text, without a colon"))
            }
            name if plan.rules.groups.iter().any(|group| group.name.symbol == name) => {
                Err("another group has this name".into())
            }
            name => Ok(InstrumentName { venue: GROUP_VENUE.to_owned(), symbol: name.to_owned() }),
        });
        let (mix, members) = (mix(&section), members(&section, &known));
        let conflict = members.iter().find_map(|one| members.iter().find_map(|other| mix.conflict(&one.1, &other.1)));
        if let Some((aspect, one, other)) = conflict {
            let message =
                format!("the group mixes {one} with {other}; if that is meant, say so with `mix = [\"{aspect}\"]`");
            section.error("instruments", message);
        }
        if let Some(name) = name.filter(|_| !members.is_empty()) {
            plan.add_group(name, members.into_iter().map(|member| member.0).collect(), mix);
        }
        section.finish();
    }
}

fn mix(section: &Section) -> Mix {
    let read = section.get("mix", |value| {
        let items = value.as_array().ok_or_else(|| expected("a list such as [\"quote\", \"kind\"]", value))?;
        let aspect = choice(&[("base", 0), ("quote", 1), ("kind", 2)]);
        items.iter().map(|item| aspect(item.get_ref())).collect::<Result<Vec<_>, _>>()
    });
    let [base, quote, kind] = [0, 1, 2].map(|aspect| read.iter().flatten().any(|&allowed| allowed == aspect));
    Mix { base, quote, kind }
}

/// Each with what its spelling shows. The venues' lists are checked too, once they are known.
fn members(section: &Section, known: &[InstrumentName]) -> Vec<(InstrumentName, Listing)> {
    let listed = section.require("instruments", |value| match value.as_array() {
        Some(items) if !(1..=MAX_MEMBERS).contains(&items.len()) => {
            Err(format!("a group has 1 to {MAX_MEMBERS} members"))
        }
        items => items.ok_or_else(|| expected("a list such as [\"okx:BTC-USDT\"]", value)),
    });
    let mut members: Vec<(InstrumentName, Listing)> = Vec::new();
    for item in listed.into_iter().flatten() {
        let read = string(item.get_ref()).and_then(|text| member(text, known)).and_then(|name| {
            let venue = venue::index_of(&name.venue)
                .ok_or_else(|| unknown("venue", &name.venue, &venue::names().collect::<Vec<_>>()))?;
            let spelled = VENUES[usize::from(venue)].read_symbol(&name.symbol)?;
            if members.iter().any(|member| member.0 == name) {
                Err(format!("{name} is listed twice"))
            } else {
                Ok((name, spelled))
            }
        });
        members.extend(read.map_err(|cause| section.problems.error(item.span(), cause)));
    }
    members
}

/// With no feeds the instruments are those of a replay's input, and any `venue:symbol` may be right.
fn member(text: &str, known: &[InstrumentName]) -> Result<InstrumentName, String> {
    let mut matches = known.iter().filter(|name| name.is_named(text));
    match (matches.next(), matches.next(), text.split_once(':')) {
        (Some(name), None, _) => Ok(name.clone()),
        (None, _, Some((venue, symbol))) if known.is_empty() => {
            Ok(InstrumentName { venue: venue.into(), symbol: symbol.into() })
        }
        (None, ..) if !known.is_empty() => {
            let names: Vec<_> = known.iter().map(ToString::to_string).collect();
            Err(unknown("instrument", text, &names.iter().map(String::as_str).collect::<Vec<_>>()))
        }
        _ => Err(format!("write `{text:.80}` as venue:symbol")),
    }
}
