//! Holds one instrument's rows against what happened in the simulated market.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use tickwell::sim::{Top, TrueTrade, Truth};
use tickwell_tables::rows::{BOOKS, QUOTES, TRADES};

use super::rows::{Published, Row, Sides, ints};

pub fn top_at<'a>(truth: &'a Truth, row: &Row) -> &'a Top {
    truth.top_at(row.int("update_id") as u64).expect("a row from before the market opened")
}

/// Whether the venue's book messages have ids. Where they have none, `update_id` is the message's time.
pub fn has_book_ids(venue: &str) -> bool {
    !venue.starts_with("coinbase") && venue != "kraken"
}

fn has_trade_numbers(venue: &str) -> bool {
    !venue.starts_with("bybit")
}

/// No valid row differs from the truth, and every trade from the first published to the last is published once or
/// reported lost. The tables need ten levels or more.
pub fn assert_true(published: &Published, truth: &Truth) {
    let own = published.of(&truth.venue, &truth.symbol);
    for table in [BOOKS, QUOTES] {
        assert!(own[table].iter().any(|row| row.is("valid")), "{table} of {} has no valid row", truth.symbol);
        assert_tops_are_true(&own[table], table, truth);
    }
    assert_trades_are_true(&own[TRADES], &own.events("trade_gap"), truth);
}

/// Exactly, but for the size of an inverse contract, which is a quotient.
pub fn is_same(truth: &Truth, (price, size): (f64, f64), expected: (f64, f64)) -> bool {
    let tolerance = if truth.venue == "okx" && truth.symbol.contains("-USD-") { 1e-12 } else { 0.0 };
    price == expected.0 && (size - expected.1).abs() <= tolerance * expected.1
}

/// `rows` are one instrument's, of the books or of the quotes.
pub fn assert_tops_are_true(rows: &[Row], table: &str, truth: &Truth) {
    let name = format!("{table} of {}:{}", truth.venue, truth.symbol);
    let valid: Vec<_> = rows.iter().filter(|row| row.is("valid")).cloned().collect();
    // A time that stands in for an id follows the venue's clock, and there the order of the tops is checked below.
    for pair in valid.windows(2).filter(|_| has_book_ids(&truth.venue)) {
        assert!(ints(pair, "update_id").is_sorted(), "{name} steps back: {pair:?}");
    }
    let (levels, history) =
        if table == BOOKS { (10, truth.published_tops()) } else { (1, truth.tops.values().collect()) };
    let mut to_come = &history[..];
    for row in valid.iter().filter(|row| row.is("complete")) {
        let shown = if table == BOOKS { row.sides() } else { quoted(row) };
        let is_shown = |top: &&Top| shows(truth, &shown, top, levels);
        if has_book_ids(&truth.venue) {
            assert!(is_shown(&top_at(truth, row)), "{name}: {row:?}\n{shown:?} is not\n{:?}", top_at(truth, row));
        } else {
            let place = to_come.iter().position(is_shown);
            to_come = &to_come[place.unwrap_or_else(|| panic!("{name} is false or out of order: {row:?}"))..];
        }
    }
}

fn shows(truth: &Truth, shown: &Sides, top: &Top, levels: usize) -> bool {
    shown.iter().zip([&top.bids, &top.asks]).all(|(ours, theirs)| {
        ours.len().min(levels) == theirs.len().min(levels)
            && ours.iter().zip(theirs).all(|(a, b)| is_same(truth, *a, *b))
    })
}

fn quoted(row: &Row) -> Sides {
    ["bid", "ask"].map(|side| vec![(row.num(&format!("best_{side}_price")), row.num(&format!("best_{side}_size")))])
}

/// `rows` and `gaps` are one instrument's trades and `trade_gap` events.
pub fn assert_trades_are_true(rows: &[Row], gaps: &[Row], truth: &Truth) {
    let name = format!("{}:{}", truth.venue, truth.symbol);
    let trades = rows.first().map_or(&truth.trades, |row| series(truth, row));
    let lost: Vec<_> = gaps.iter().filter(|gap| gap.int("count") > 0).map(lost_ids).collect();
    let is_reported = |id: u64| lost.iter().any(|ids| ids.contains(&id));
    let (mut seen, mut previous) = (BTreeSet::new(), None);
    for row in rows {
        let id = true_id(truth, row);
        let place = trades.binary_search_by_key(&id, |it| it.id).unwrap_or_else(|_| panic!("{name} had no {row:?}"));
        let (trade, bought) = (trades[place], row.int("trade_direction") == 1);
        let is_true = is_same(truth, row.nums(["price", "size"]).into(), (trade.price, trade.size));
        assert!(is_true && bought == trade.bought, "{name}: {row:?} is not {trade:?}");
        assert!(seen.insert(id), "{name}: trade {id} appears twice");
        let is_marked = row.is("backfilled") == is_reported(id) || !has_trade_numbers(&truth.venue);
        assert!(is_marked, "{name}: backfilled, or reported lost, and not both: {row:?}");
        if let Some((before, since)) =
            (!row.is("backfilled")).then(|| previous.replace((place, row.int("event_id")))).flatten()
        {
            assert!(before < place, "{name}: trade {id} is out of order");
            // Where ids have no order, a loss cannot be counted, and is reported with the record after it.
            let is_between = |gap: &Row| (since + 1..=row.int("event_id")).contains(&gap.int("event_id"));
            let is_uncounted = gaps.iter().any(|gap| gap.int("count") == 0 && is_between(gap));
            let unreported = trades[before + 1..place].iter().find(|it| !is_uncounted && !is_reported(it.id));
            assert_eq!(unreported, None, "{name}: missing, and not reported");
        }
    }
}

/// The fills or the aggregates, whichever `row` is one of.
pub fn series<'a>(truth: &'a Truth, row: &Row) -> &'a Vec<TrueTrade> {
    if row.is("aggregated") { &truth.aggregates } else { &truth.trades }
}

/// Bybit linear's UUIDs have the simulator's id in their last twelve digits.
fn true_id(truth: &Truth, row: &Row) -> u64 {
    row.int("trade_id") as u64 & if truth.venue == "bybit-linear" { (1 << 48) - 1 } else { u64::MAX }
}

fn lost_ids(gap: &Row) -> RangeInclusive<u64> {
    let numbers: Vec<u64> = gap.text("detail").split(' ').filter_map(|word| word.parse().ok()).collect();
    let [_, first, last] = numbers[..] else { panic!("no ids in {gap:?}") };
    assert_eq!(last - first + 1, gap.int("count") as u64, "{gap:?}");
    first..=last
}

/// The rows reach the last trade and the last book.
pub fn has_ended(published: &Published, truth: &Truth) -> bool {
    let last = published.of_instrument(TRADES, &truth.venue, &truth.symbol).next_back();
    last.map(|row| true_id(truth, row)) == truth.trades.last().map(|trade| trade.id) && shows_last_top(published, truth)
}

/// The latest book and the latest quote are the market's last.
pub fn shows_last_top(published: &Published, truth: &Truth) -> bool {
    let latest = |table| published.of_instrument(table, &truth.venue, &truth.symbol).next_back();
    let top = truth.tops.values().next_back().unwrap();
    latest(BOOKS).is_some_and(|row| shows(truth, &row.sides(), top, Top::LEVELS))
        && latest(QUOTES).is_some_and(|row| shows(truth, &quoted(row), top, 1))
}
