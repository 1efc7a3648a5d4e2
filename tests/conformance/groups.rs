//! `cdm_consolidated_quotes` over all the venues, held against the members' own rows.

use std::collections::BTreeMap;

use tickwell::config::Config;
use tickwell::sim::Fault;
use tickwell_tables::rows::{CONSOLIDATED_QUOTES, INSTRUMENT_STATUS, QUOTES, instrument_id};

use crate::harness::{all, market, serve, symbol, truth};
use crate::support::assert_contains;
use crate::support::live::Live;
use crate::support::process::Scratch;
use crate::support::rows::{Published, Row};
use crate::support::truth::assert_true;

#[test]
fn a_group_shows_the_best_of_its_members_that_are_safe_to_act_on() {
    let members: Vec<_> = all().into_iter().map(|venue| (venue, symbol(venue, "SOL"))).collect();
    let truths: Vec<_> = members.iter().map(|(venue, symbol)| truth(venue, symbol)).collect();
    let names: Vec<_> = members.iter().map(|(venue, symbol)| format!("{venue}:{symbol}")).collect();
    let group = format!("[[group]]\nname = 'sol'\ninstruments = {names:?}\nmix = ['quote', 'kind']");
    let (server, scratch) = (serve(&market(members.clone())), Scratch::new());
    let mut live = Live::of_fills(&scratch, &server, &group);
    let is_whole = |row: &Row| row.int("members") == members.len() as i64;

    for fault in [Fault::Crossed, Fault::Disconnect] {
        live.wait_until("whole", |rows| {
            rows[CONSOLIDATED_QUOTES].iter().rev().take(50).filter(|it| is_whole(it)).count() == 50
        });
        let before = live.follower.published[CONSOLIDATED_QUOTES].len();
        server.inject(fault);
        live.wait_until("a member left out", |rows| !rows[CONSOLIDATED_QUOTES][before..].iter().all(is_whole));
    }
    live.wait_until("whole again", |rows| is_whole(rows.last(CONSOLIDATED_QUOTES)));
    let rows = live.stop();
    truths.iter().for_each(|truth| assert_true(&rows, truth));
    assert_eq!(server.stats().last_violation, None);
    assert_follows_members(&rows, &members.iter().map(|it| (instrument_id(it.0, &it.1) as i64, it.0)).collect());
    assert!(!rows.last(CONSOLIDATED_QUOTES).is("valid"), "no member is safe after the end");
}

/// After every input, the group's latest row is the best of its members' latest. `venues` are by instrument.
fn assert_follows_members(rows: &Published, venues: &BTreeMap<i64, &str>) {
    let tables = [QUOTES, INSTRUMENT_STATUS, CONSOLIDATED_QUOTES];
    let mut history: Vec<_> =
        tables.iter().flat_map(|&table| rows[table].iter().map(move |row| (table, row))).collect();
    history.sort_by_key(|entry| entry.1.int("event_id"));
    let (mut latest, group) = (BTreeMap::new(), instrument_id("group", "sol") as i64);
    for input in history.chunk_by(|a, b| a.1.int("event_id") == b.1.int("event_id")) {
        latest.extend(input.iter().map(|&(table, row)| ((table, row.int("instrument")), row)));
        let safe_quote = |&id: &i64| {
            let (status, quote) = (latest.get(&(INSTRUMENT_STATUS, id))?, *latest.get(&(QUOTES, id))?);
            let is_safe = status.is("valid") && status.is("trading") && !status.is("lagging");
            (is_safe && quote.is("valid") && quote.is("complete")).then_some(quote)
        };
        let quotes: Vec<_> = venues.keys().filter_map(safe_quote).collect();
        let shown = latest.get(&(CONSOLIDATED_QUOTES, group));
        assert_eq!(shown.map_or(0, |row| row.int("members")), quotes.len() as i64, "after {input:?}");
        let Some(shown) = shown.filter(|_| !quotes.is_empty()) else { continue };
        for (side, sign) in [("bid", 1.0), ("ask", -1.0)] {
            let column = |name: &str| format!("best_{side}_{name}");
            let merit = |row: &Row| (sign * row.num(&column("price")), row.num(&column("size")));
            let member = shown.int(&column("instrument"));
            assert_eq!(safe_quote(&member).map(merit), Some(merit(shown)), "{shown:?}");
            assert_eq!(shown.text(&column("venue")), venues[&member]);
            assert!(quotes.iter().all(|quote| merit(quote) <= merit(shown)), "{shown:?}");
        }
    }
}

#[test]
fn a_group_that_mixes_quote_currencies_or_kinds_must_say_so() {
    for (other, aspect) in [("kraken:BTC/USD", "quote"), ("okx:BTC-USDT-SWAP", "kind"), ("okx:ETH-USDT", "base")] {
        let group = format!("[[group]]\nname = 'btc'\ninstruments = ['binance-spot:BTCUSDT', '{other}']\n");
        let error = Config::parse(&group, "test.toml".as_ref()).err().expect("a mixed group");
        assert_contains(&error.to_string(), &["the group mixes", &format!("mix = [\"{aspect}\"]")]);
        crate::support::config(&format!("{group}mix = ['{aspect}']"));
    }
}
