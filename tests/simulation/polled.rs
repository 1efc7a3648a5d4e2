//! The polls that a run may have, and what must hold of their rows.

use tickwell_tables::rows::{Header, QUOTES, TRADES, flags, instrument_id};

use crate::inputs::Inputs;
use crate::source::{LAB, PAGE_ROWS, PAIR, QUOTED, Source};
use crate::support::rows::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll {
    /// Into a table, for the symbols of the first feed, by pages from the last time loaded.
    Paged,
    /// Into trades, from a list of the latest.
    Latest,
    /// Into a table, without times.
    Standing,
    /// Into quotes.
    Top,
}

pub const POLLS: [Poll; 4] = [Poll::Paged, Poll::Latest, Poll::Standing, Poll::Top];

impl Poll {
    pub const fn name(self) -> &'static str {
        ["paged", "latest", "standing", "top"][self as usize]
    }

    pub fn text(self, fed_venue: &str, heartbeat_ms: u32) -> String {
        let pair = format!("venue = '{LAB}'\nsymbols = {PAIR:?}\nsymbol = 's'");
        let (path, keys) = match self {
            Self::Paged => (
                "page?symbol={symbol}&since={since_ns}",
                format!("venue = '{fed_venue}'\ntime = 't'\npage_rows = {PAGE_ROWS}\ncolumns.x = 'x'"),
            ),
            Self::Latest => (
                "latest.csv",
                format!("{pair}\ntime = 't'\ninto = 'trades'\ncolumns = {{ id = 'x', price = 'x', size = 'x' }}"),
            ),
            Self::Standing => (
                "standing",
                format!(
                    "{pair}\ncolumns.x = 'x'\n[[feature]]\nname = 'total'\ninput = 'standing'\nformula = 'cumsum(x)'"
                ),
            ),
            Self::Top => {
                let columns = "into = 'quotes'\ncolumns = { bid = 'x', ask = 'above' }";
                ("top", format!("venue = '{LAB}'\nsymbols = ['{QUOTED}']\ntime = 't'\n{columns}"))
            }
        };
        let pace = format!("heartbeat = '{heartbeat_ms}ms'\ntimeout = '2s'");
        format!("[[poll]]\nname = '{}'\nurl = 'http://source.invalid/{path}'\n{pace}\n{keys}\n", self.name())
    }

    /// Its table, and the column that has a fact's number.
    fn place(self) -> (&'static str, &'static str) {
        match self {
            Self::Paged | Self::Standing => (self.name(), "x"),
            Self::Latest => (TRADES, "price"),
            Self::Top => (QUOTES, "best_bid_price"),
        }
    }

    /// Venues and symbols.
    fn instruments(self, inputs: &Inputs) -> impl Iterator<Item = (&str, &str)> {
        let poll = inputs.config.polls.iter().find(|poll| poll.name == self.name()).unwrap();
        poll.members.iter().map(|member| (poll.venue.as_str(), member.symbol.as_str()))
    }

    pub fn has_caught_up(self, inputs: &Inputs, source: &Source) -> bool {
        let (table, column) = self.place();
        self.instruments(inputs).all(|(venue, symbol)| {
            let since = inputs.fresh_since(instrument_id(venue, symbol));
            let last = source.facts_of(symbol).next_back().unwrap();
            let is_last = |row: &&Row| row.int("event_id") >= since && row.num(column) == last.number as f64;
            let copies = inputs.sink.published.of_instrument(table, venue, symbol).rev().take_while(is_last).count();
            // The other symbol's trades can push it out of the source for good. It must then be reported as lost.
            let is_gone = self == Self::Latest && source.latest(i64::MAX).all(|fact| fact.number != last.number);
            let loaded = inputs.sink.published.of_instrument(table, venue, symbol).next_back();
            let tells_of_it = |gap: &Row| {
                gap.int("instrument") == instrument_id(venue, symbol) as i64
                    && loaded.is_none_or(|row| row.int("event_id") < gap.int("event_id"))
            };
            (is_gone && inputs.sink.published.events("trade_gap").iter().any(tells_of_it))
                || copies >= if self == Self::Paged { last.copies() } else { 1 }
        })
    }

    /// A start that has no state for an instrument may yet know how far its pages had come, and go on from there.
    fn began_at(self, inputs: &Inputs, source: &Source, venue: &str, symbol: &str) -> i64 {
        let (id, first) = (instrument_id(venue, symbol), source.facts_of(symbol).next().unwrap());
        let begins_anew = |start: &i64| {
            let mut rows = inputs.sink.published.of_instrument(self.place().0, venue, symbol);
            self != Self::Paged
                || rows.find(|row| row.int("event_id") >= *start).unwrap().num("x") == first.number as f64
        };
        let fresh_starts = inputs.restarts.iter().filter(|it| !it.resumed.contains(&id));
        fresh_starts.map(|it| it.first_event_id).rfind(begins_anew).unwrap_or(0)
    }

    pub fn assert_rows_are_true(self, inputs: &Inputs, source: &Source) {
        let ((table, column), published) = (self.place(), &inputs.sink.published);
        for (venue, symbol) in self.instruments(inputs) {
            let since = self.began_at(inputs, source, venue, symbol);
            let rows = published.of_instrument(table, venue, symbol).filter(|row| row.int("event_id") >= since);
            let (rows, facts): (Vec<_>, Vec<_>) = (rows.collect(), source.facts_of(symbol).collect());
            // The place of its fact.
            let place = |row: &Row| {
                let is_its_time = |time| self == Self::Standing || row.int("event_time") == time;
                let place = facts.iter().position(|it| it.number as f64 == row.num(column) && is_its_time(it.time));
                place.unwrap_or_else(|| panic!("{self:?} has a false row: {row:?}"))
            };
            match self {
                Self::Paged => {
                    let all = (0..facts.len()).flat_map(|place| std::iter::repeat_n(place, facts[place].copies()));
                    assert_eq!(Vec::from_iter(rows.into_iter().map(place)), Vec::from_iter(all), "paged {symbol}");
                }
                Self::Latest => {
                    let gaps = published.events("trade_gap");
                    for &[before, row] in rows.array_windows() {
                        let is_reported = gaps.iter().any(|gap| {
                            gap.int("instrument") == row.int("instrument")
                                && (before.int("event_id")..=row.int("event_id")).contains(&gap.int("event_id"))
                        });
                        let is_in_turn = place(row) == place(before) + 1 || (is_reported && place(row) > place(before));
                        assert!(is_in_turn, "a polled trade is doubled or skipped:\n{before:?}\n{row:?}");
                    }
                }
                Self::Standing => {
                    for &[before, row] in rows.array_windows() {
                        let is_in_turn =
                            if is_repeated(row) { place(row) == place(before) } else { place(row) > place(before) };
                        assert!(is_in_turn, "a standing row is out of turn:\n{before:?}\n{row:?}");
                    }
                    assert_totals_count_each_row_once(inputs, symbol, &rows);
                }
                Self::Top => {
                    let valid = rows.iter().enumerate().filter(|(_, row)| row.is("valid")).collect::<Vec<_>>();
                    for &[(earlier, before), (later, row)] in valid.array_windows() {
                        let may_repeat = later > earlier + 1 || inputs.restarts_between(before, row).next().is_some();
                        let is_in_turn = place(row) > place(before) || (may_repeat && place(row) == place(before));
                        assert!(is_in_turn, "a polled quote is out of turn:\n{before:?}\n{row:?}");
                    }
                }
            }
        }
    }
}

pub fn is_repeated(row: &Row) -> bool {
    Header::of(row.words()).has(flags::REPEATED)
}

/// A kill takes from a feature the rows that the saved state lacks, but for the last.
fn assert_totals_count_each_row_once(inputs: &Inputs, symbol: &str, rows: &[&Row]) {
    let totals = inputs.sink.published.of_instrument("standing_features", LAB, symbol).map(|row| row.num("total"));
    let mut counted = Vec::<&Row>::new();
    for (place, (&row, total)) in rows.iter().zip(totals).enumerate() {
        let mut is_new = !is_repeated(row);
        for restart in inputs.restarts_between(rows[place.saturating_sub(1)], row) {
            is_new |= counted.extract_if(.., |it| it.int("event_id") >= restart.unsaved_from).count() > 0;
        }
        counted.extend(is_new.then_some(row));
        assert_eq!(total, counted.iter().map(|row| row.num("x")).sum::<f64>(), "the total at {row:?}");
    }
}
