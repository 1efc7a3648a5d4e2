//! A server for the polls to ask. It knows what is true, and has bad spells.

use std::io::{self, Read};
use std::time::Duration;

use fastrand::Rng;
use tickwell::poll::Server;
use tungstenite::http::Response;

use crate::support::{MS, SECOND};

/// The venue of the symbols that no feed has.
pub const LAB: &str = "lab";
pub const PAIR: [&str; 2] = ["A", "B"];
pub const QUOTED: &str = "C";

/// The seconds that it asks for when it throttles.
pub const RETRY_AFTER: i64 = 3;

/// Its clock is coarse, so a row can appear with the time of one that has been loaded.
const TICK: i64 = 200 * MS;
const MOST_IN_TICK: usize = 2;

/// More than a tick can have of one symbol, with twins.
pub const PAGE_ROWS: usize = 6;

/// How far a list of the latest trades reaches back.
const LATEST_ROWS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// The reply comes, but may be too late.
    Slow,
    /// No reply comes, and the load outlasts its timeout.
    Hang,
    Unreachable,
    /// The connection breaks within the body.
    Broken,
    Status(u16),
    /// The body is a page of text.
    Page,
    /// The newest row has a word for its number.
    BadValue,
    /// The newest row is from next year.
    WildTime,
    /// A cache has the rows as they were a while ago.
    Stale,
}

pub const MISHAPS: [Mishap; 12] = {
    use Mishap::*;
    [
        Slow,
        Hang,
        Unreachable,
        Broken,
        Status(204),
        Status(404),
        Status(429),
        Status(503),
        Page,
        BadValue,
        WildTime,
        Stale,
    ]
};

#[derive(Clone, Copy, Debug)]
pub struct Fact {
    symbol: usize,
    pub time: i64,
    /// Each fact has a higher one.
    pub number: usize,
}

impl Fact {
    /// Pages have some rows twice, which are then two rows.
    pub fn copies(&self) -> usize {
        1 + usize::from(self.number.is_multiple_of(5))
    }
}

pub struct Source {
    rng: Rng,
    now: i64,
    symbols: Vec<String>,
    facts: Vec<Fact>,
    pub is_closed: bool,
    spell: Option<(Mishap, i64)>,
}

/// The source, as one request finds it.
pub struct Visit<'a> {
    source: &'a Source,
    pub mishap: Option<Mishap>,
}

impl Source {
    pub fn new(fed: &[String], now: i64, rng: Rng) -> Self {
        let symbols: Vec<_> = PAIR.into_iter().chain([QUOTED]).map(String::from).chain(fed.iter().cloned()).collect();
        let mut source = Self { rng, now, symbols, facts: Vec::new(), is_closed: false, spell: None };
        (0..source.symbols.len()).for_each(|symbol| source.add(symbol));
        source
    }

    fn add(&mut self, symbol: usize) {
        let time = self.now - self.now % TICK;
        let in_tick = self.facts.iter().rev().take_while(|it| it.time == time).filter(|it| it.symbol == symbol);
        if in_tick.count() < MOST_IN_TICK {
            self.facts.push(Fact { symbol, time, number: self.facts.len() + 1 });
        }
    }

    pub fn advance(&mut self, now: i64) {
        self.now = now;
        if !self.is_closed && self.rng.u8(..3) == 0 {
            let symbol = self.rng.usize(..self.symbols.len());
            self.add(symbol);
        }
    }

    pub fn misbehave(&mut self, mishap: Mishap, span: i64) {
        self.spell = Some((mishap, self.now + span));
    }

    pub fn facts_of(&self, symbol: &str) -> impl DoubleEndedIterator<Item = &Fact> {
        let symbol = self.symbols.iter().position(|it| it == symbol).unwrap();
        self.facts.iter().filter(move |fact| fact.symbol == symbol)
    }

    /// Of the pair, newest first.
    pub fn latest(&self, until: i64) -> impl Iterator<Item = &Fact> {
        self.facts.iter().rev().filter(move |fact| fact.symbol < PAIR.len() && fact.time <= until).take(LATEST_ROWS)
    }

    pub fn visit(&mut self, is_reachable: bool) -> Visit<'_> {
        let spell = self.spell.filter(|spell| self.now < spell.1 && self.rng.u8(..4) > 0);
        Visit { source: self, mishap: if is_reachable { spell.map(|it| it.0) } else { Some(Mishap::Unreachable) } }
    }
}

impl Visit<'_> {
    fn body(&self, url: &str) -> String {
        let (source, path) = (self.source, url.rsplit_once('/').unwrap().1);
        let parameter = |name| path.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)).unwrap();
        let until = if self.mishap == Some(Mishap::Stale) { source.now - 2 * SECOND } else { source.now };
        let last_of = |symbol| *source.facts_of(symbol).next_back().unwrap();
        let facts: Vec<_> = match path.split('?').next().unwrap() {
            "page" => {
                let (symbol, since) = (parameter("symbol=").replace("%2F", "/"), parameter("since=").parse().unwrap());
                let facts = source.facts_of(&symbol).filter(|fact| (since..=until).contains(&fact.time));
                facts.flat_map(|&fact| std::iter::repeat_n(fact, fact.copies())).take(PAGE_ROWS).collect()
            }
            "latest.csv" => source.latest(until).copied().collect(),
            "standing" => PAIR.map(last_of).into(),
            "top" => vec![last_of(QUOTED)],
            other => panic!("the source has no {other}"),
        };
        let newest = facts.iter().map(|fact| fact.number).max();
        let rows = facts.iter().map(|&Fact { symbol, time, number }| {
            let has = |mishap| self.mishap == Some(mishap) && Some(number) == newest;
            let (symbol, time) =
                (&source.symbols[symbol], time + i64::from(has(Mishap::WildTime)) * 40_000_000 * SECOND);
            let (value, above) = (if has(Mishap::BadValue) { "oops".into() } else { number.to_string() }, number + 1);
            match path.ends_with(".csv") {
                true => format!("{symbol},{time},{value}\n"),
                false => format!(r#"{{"s":"{symbol}","t":{time},"x":"{value}","above":{above}}}"#),
            }
        });
        let rows: Vec<_> = rows.collect();
        if path.ends_with(".csv") { format!("s,t,x\n{}", rows.concat()) } else { format!("[{}]", rows.join(",")) }
    }
}

impl Server for Visit<'_> {
    fn get(&self, url: &str, _: Vec<(&str, String)>, _: Duration) -> Result<Response<ureq::Body>, ureq::Error> {
        let (head, body) = (Response::builder(), ureq::Body::builder());
        let response = match self.mishap {
            Some(Mishap::Unreachable) => return Err(ureq::Error::ConnectionFailed),
            Some(Mishap::Hang) => return Err(ureq::Error::Timeout(ureq::Timeout::Global)),
            Some(Mishap::Status(429)) => head.status(429).header("retry-after", RETRY_AFTER).body(body.data("")),
            Some(Mishap::Status(status)) => head.status(status).body(body.data("")),
            Some(Mishap::Page) => head.body(body.data("<html>\nBack soon\n</html>\n")),
            Some(Mishap::Broken) => {
                let whole = self.body(url);
                let start = whole.len() as u64 - 2;
                head.body(body.reader(io::Cursor::new(whole).take(start).chain(Reset)))
            }
            _ => head.body(body.data(self.body(url))),
        };
        Ok(response.unwrap())
    }
}

struct Reset;

impl Read for Reset {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::ErrorKind::ConnectionReset.into())
    }
}
