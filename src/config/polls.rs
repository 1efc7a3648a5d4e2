//! `[[poll]]`

mod mapping;
mod source;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use toml::de::DeValue;

use super::section::{Section, unknown};
use super::value::{duration, expected, parse_duration, string, whole};
use super::{Subject, Subjects, Surroundings};
use crate::cells::{TimeReader, TimeStyle, check_symbol, check_venue};
use crate::feed::Feed;
use crate::formula::is_name;
use crate::market::{HOUR, InstrumentName, MAX_INSTRUMENTS, MILLISECOND, POLL_VENUE, SECOND};
use crate::pipeline::Plan;
use crate::poll::{Member, Poll, Source, Start, Target};

const MAX_POLLS: usize = 64;

/// Their members have yet to be given shards, by [`seat`].
pub fn read(
    root: &Section,
    feeds: &[Feed],
    around: &Surroundings,
    subjects: &mut Subjects,
    plan: &mut Plan,
) -> Vec<Poll> {
    let mut known: HashMap<_, _> = feeds.iter().flat_map(Feed::instruments).map(|name| (name.id(), name)).collect();
    let (fed, mut polls): (HashSet<_>, Vec<Poll>) = (known.keys().copied().collect(), Vec::new());
    for (number, section) in root.sections("poll").into_iter().enumerate() {
        if number == MAX_POLLS {
            section.error("", format!("more than {MAX_POLLS} polls"));
            break;
        }
        if let Some(poll) = poll(&section, feeds, around, plan) {
            subjects.claim(&section, &poll.name, Subject::Poll);
            check_parts(&section, &poll);
            add_instruments(&section, &poll, &mut known, plan);
            match &poll.mapping.target {
                Target::Table(layout) => {
                    plan.add_poll_table(&poll.name, layout, poll.members.iter().map(|it| it.id), poll.is_standing())
                }
                _ => check_own_series(&section, &poll, &fed, &polls),
            }
            polls.push(poll);
        }
        section.finish();
    }
    // As for files of history, the mid price stands in where there are no trades.
    let trading = polls.iter().filter(|poll| matches!(poll.mapping.target, Target::Trades { .. }));
    let traded: HashSet<_> = trading.flat_map(|poll| &poll.members).map(|member| member.id).collect();
    for Poll { members, mapping, .. } in &mut polls {
        if let Target::Quotes { makes_bars } = &mut mapping.target {
            *makes_bars = members.iter().all(|member| !traded.contains(&member.id));
        }
    }
    polls
}

/// Gives each member its instrument's shard, and the plan its edition. `text` is all that the plan depends on.
pub fn seat<'a>(
    mut polls: Vec<Poll>,
    shards: &HashMap<InstrumentName, usize>,
    text: impl Iterator<Item = &'a String>,
    plan: &mut Plan,
) -> Vec<Arc<Poll>> {
    let shards: HashMap<_, _> = shards.iter().map(|(name, &shard)| (name.id(), shard)).collect();
    polls.iter_mut().flat_map(|poll| &mut poll.members).for_each(|member| member.shard = shards[&member.id]);
    if !polls.is_empty() {
        let mut sum = crc32fast::Hasher::new();
        text.for_each(|text| sum.update(text.as_bytes()));
        plan.rules.polls.edition = sum.finalize().max(1);
    }
    polls.into_iter().map(Arc::new).collect()
}

fn poll(section: &Section, feeds: &[Feed], around: &Surroundings, plan: &Plan) -> Option<Poll> {
    let name = section.require("name", |value| match super::bars::table_name_rule(value)? {
        name if !is_name(&name) => Err("a formula could not name this table; begin it with a letter".into()),
        name if plan.table_id(&name).is_some() => Err(format!("there is already a table `{name}`")),
        name => Ok(name),
    });
    let venue = section.require("venue", |value| match string(value)? {
        POLL_VENUE => Err("this name is reserved".into()),
        venue => check_venue(venue).map(|()| venue.to_owned()),
    });
    let feeds: Vec<_> = feeds.iter().filter(|feed| Some(feed.venue.traits().name) == venue.as_deref()).collect();
    let members = members(section, venue.as_deref().unwrap_or_default(), &feeds);
    let source = source::read(section, venue.as_deref(), feeds.first().copied(), around);
    let mapping = mapping::read(section, name.as_deref().unwrap_or_default(), source.as_ref());
    let heartbeat = section.get("heartbeat", duration(50 * MILLISECOND));
    let timeout = section.get("timeout", duration(50 * MILLISECOND)).unwrap_or(10 * SECOND);
    let start = section.get("start", start).unwrap_or(Start::Ago(HOUR));
    let page_rows = section.get("page_rows", whole(2..=crate::poll::MAX_REPLY_ROWS));
    let (name, venue, source, mapping) = (name?, venue?, source?, mapping?);
    Some(Poll { name, venue, members, source, heartbeat, timeout, start, page_rows, mapping })
}

fn start(value: &DeValue) -> Result<Start, String> {
    let text = string(value)?;
    let time = || TimeReader::new(TimeStyle::default()).read(text.as_bytes()).map(Start::At);
    let start = parse_duration(text).map(Start::Ago).or_else(|_| time());
    start.map_err(|_| "expected a time such as \"2027-01-02T09:30:00Z\", or how long ago, such as \"1h\"".into())
}

/// By default, the symbols of the venue's `feeds`.
fn members(section: &Section, venue: &str, feeds: &[&Feed]) -> Vec<Member> {
    let listed = section.get("symbols", |value| {
        let items = value.as_array().ok_or_else(|| expected("a list such as [\"BTCUSDT\"]", value))?;
        let symbols = items.iter().map(|item| string(item.get_ref()).and_then(|it| check_symbol(it).map(|()| it)));
        symbols
            .collect::<Result<Vec<_>, _>>()
            .and_then(|all| if all.is_empty() { Err("the list is empty".into()) } else { Ok(all) })
    });
    if !section.has("symbols") && feeds.is_empty() && !venue.is_empty() {
        section
            .error("symbols", format!("`symbols` is missing, and there is no [[feed]] of {venue} to take them from"));
    }
    let symbols = listed.unwrap_or_else(|| {
        let mut all: Vec<_> = feeds.iter().flat_map(|feed| &feed.subscription.symbols).map(String::as_str).collect();
        // The order of the feeds' own depends on their shards.
        all.sort_unstable();
        all
    });
    let aliases = section.section("aliases");
    for (aliases, symbol) in aliases.iter().flat_map(|it| it.keys().map(move |key| (it, key))) {
        if !symbols.contains(&symbol) {
            aliases.error(symbol, unknown("symbol", symbol, &symbols));
        }
    }
    let (mut seen, mut members) = (HashSet::new(), Vec::new());
    for symbol in symbols {
        let alias = aliases
            .as_ref()
            .and_then(|it| it.get(symbol, |it| string(it).and_then(|it| check_symbol(it).map(|()| it))));
        let (spelling, id) = (alias.unwrap_or(symbol), tickwell_tables::rows::instrument_id(venue, symbol));
        if !seen.insert(spelling) {
            section.error("symbols", format!("{spelling} is listed twice"));
        }
        members.push(Member { id, symbol: symbol.to_owned(), spelling: spelling.to_owned(), shard: 0 });
    }
    members
}

/// Whether the source, the mapping and the symbols fit together.
fn check_parts(section: &Section, Poll { source, mapping, members, .. }: &Poll) {
    if members.len() > 1 && !source.has_symbol() && !section.has("symbol") {
        section.error("symbol", "with several symbols, ask for each with {symbol}, or name the `symbol` field");
    }
    if !section.has("time") && (source.has_since() || matches!(mapping.target, Target::Trades { .. })) {
        section.error("time", "`time` is missing; trades need it, as does a request with {since}");
    }
    for key in ["start", "page_rows"].into_iter().filter(|key| section.has(key) && !source.has_since()) {
        section.error(key, format!("`{key}` is only for a request with {{since}}"));
    }
    if source.topic().is_some() {
        if matches!(mapping.target, Target::Table(_))
            || mapping.format != crate::poll::Format::Json
            || !section.has("time")
        {
            section.error("topic", "a `topic` gives JSON with a `time`, `into` \"trades\" or \"quotes\"");
        }
        for key in ["heartbeat", "timeout"].into_iter().filter(|key| section.has(key)) {
            section.error(key, format!("`{key}` is not for a `topic`, which is read all the time"));
        }
    }
    let leaves_path = |member: &&Member| {
        let has_slash = matches!(source, Source::File { .. }) && member.spelling.contains('/');
        source.has_symbol() && (has_slash || [".", ".."].contains(&&*member.spelling))
    };
    if let Some(member) = members.iter().find(leaves_path) {
        section.error("symbols", format!("{} cannot be part of a path; give it one of `aliases`", member.spelling));
    }
}

/// `known` has the instruments so far, by id.
fn add_instruments(section: &Section, poll: &Poll, known: &mut HashMap<u64, InstrumentName>, plan: &mut Plan) {
    for member in &poll.members {
        let name = InstrumentName { venue: poll.venue.clone(), symbol: member.symbol.clone() };
        match known.insert(member.id, name.clone()) {
            Some(other) if other == name => {}
            Some(other) => section.error("symbols", format!("{name} and {other} have the same instrument id")),
            None => plan.rules.polls.unfed.push(name),
        }
    }
    if known.len() > MAX_INSTRUMENTS {
        section.error("symbols", format!("more than {MAX_INSTRUMENTS} instruments"));
    }
}

/// An instrument's trades have one source, as have its quotes.
fn check_own_series(section: &Section, poll: &Poll, fed: &HashSet<u64>, earlier: &[Poll]) {
    let rivals = earlier.iter().filter(|other| other.table() == poll.table());
    let taken: HashSet<_> = rivals.flat_map(|other| &other.members).map(|member| member.id).collect();
    if let Some(member) = poll.members.iter().find(|it| fed.contains(&it.id) || taken.contains(&it.id)) {
        let other = if fed.contains(&member.id) { "a feed" } else { "another poll" };
        let (table, venue, symbol) = (poll.table(), &poll.venue, &member.symbol);
        section
            .error("into", format!("{other} gives {table} of {venue}:{symbol}; give this poll a `venue` of its own"));
    }
}
