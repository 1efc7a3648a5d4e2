//! What each column of a table means.

use crate::config::unknown;
use crate::research::import::{Column, Field, Reading, Take};

const TARDIS_NAMES: [&str; 4] = ["exchange", "symbol", "timestamp", "localtimestamp"];

type Columns = [Option<usize>; Field::ALL.len()];

#[derive(Clone, Debug)]
pub struct Layout {
    pub names: Vec<String>,
    pub time: usize,
    /// By field, apart from the time.
    columns: Columns,
    pub content: Content,
    pub aggregated: bool,
}

/// What the rows are, with the columns that each must have: a price and a size, or a bid and an ask.
#[derive(Clone, Debug)]
pub enum Content {
    Trades([usize; 2]),
    Quotes([usize; 2]),
    /// A row has either, or a trade and the quote that it met.
    TradesAndQuotes([usize; 2], [usize; 2]),
    /// A row is a level of a book message.
    Levels {
        level: [usize; 2],
        side: usize,
        is_snapshot: usize,
    },
    /// A row is a snapshot, with a bid and an ask at each level.
    Snapshots(Vec<[[usize; 2]; 2]>),
}

/// Without case, spaces and punctuation.
fn bare(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Layout {
    pub fn new(names: Vec<String>, reading: &Reading) -> Result<Self, String> {
        let bare_names: Vec<_> = names.iter().map(|name| bare(name)).collect();
        let find = |name: &str| {
            let name = bare(name);
            let mut places = (0..names.len()).filter(|&place| bare_names[place] == name);
            match (places.next(), places.next()) {
                (Some(place), Some(_)) => Err(format!("two columns are called `{:.80}`", names[place])),
                (place, _) => Ok(place),
            }
        };
        let mut columns = [None; Field::ALL.len()];
        for (field, column) in &reading.columns {
            columns[*field as usize] = match column {
                Column::At(place) if *place < names.len() => Some(*place),
                Column::At(place) => return Err(format!("there is no column {}", place + 1)),
                Column::Named(name) => {
                    let missing = || unknown("column", name, &names.iter().map(String::as_str).collect::<Vec<_>>());
                    let exact = names.iter().position(|known| known == name);
                    Some(exact.map_or_else(|| find(name), |place| Ok(Some(place)))?.ok_or_else(missing)?)
                }
                Column::Ignored => None,
            };
        }
        let is_of_tardis = TARDIS_NAMES.iter().all(|name| bare_names.iter().any(|known| known == name));
        for (field, _, usual) in Field::ALL {
            let usual = if is_of_tardis && field == Field::Venue { "exchange" } else { usual };
            if reading.columns.iter().all(|given| given.0 != field) {
                let mut places = usual.split(' ').filter_map(|name| find(name).transpose());
                let is_free = |place: &Result<_, _>| !place.as_ref().is_ok_and(|&at| columns.contains(&Some(at)));
                columns[field as usize] = places.find(is_free).transpose()?;
            }
        }
        if find("rtype")?.is_some() && find("publisher_id")?.is_some() && reading.columns.is_empty() {
            return Err("this is Databento's text, whose rows are not all trades; use the DBN file".into());
        }
        let level = |place| {
            let column = |side, part| find(&format!("{side}[{place}].{part}")).ok()?;
            let side = |side| Some([column(side, "price")?, column(side, "amount")?]);
            Some([side("bids")?, side("asks")?])
        };
        let levels = (0..).map_while(level).collect();
        let mut times = [Field::Time, Field::RecvTime, Field::Date].into_iter();
        let time = times.find_map(|field| columns[field as usize].take());
        let time = time.ok_or_else(|| lacks(&names, "the time", Field::Time))?;
        let content = taken(content(&names, &columns, levels)?, reading.take)?;
        let mut layout = Self { names, time, columns, content, aggregated: reading.aggregated };
        layout.aggregated |= layout.has_aggregate_ids();
        Ok(layout)
    }

    #[inline(always)]
    pub fn column(&self, field: Field) -> Option<usize> {
        self.columns[field as usize]
    }

    pub fn has(&self, field: Field) -> bool {
        self.column(field).is_some()
    }

    /// Those of prices and sizes.
    pub fn number_columns(&self) -> impl Iterator<Item = usize> {
        let fields = [Field::Price, Field::Size, Field::Bid, Field::BidSize, Field::Ask, Field::AskSize];
        let levels = if let Content::Snapshots(levels) = &self.content { &levels[..] } else { &[] };
        fields.into_iter().filter_map(|field| self.column(field)).chain(levels.iter().flatten().flatten().copied())
    }

    pub fn uses(&self, column: usize) -> bool {
        column == self.time || self.columns.contains(&Some(column)) || self.number_columns().any(|it| it == column)
    }

    pub fn is_of_tardis(&self) -> bool {
        let is_called = |field, name| self.column(field).is_some_and(|column| bare(&self.names[column]) == name);
        is_called(Field::Venue, "exchange") && is_called(Field::RecvTime, "localtimestamp")
    }

    pub fn has_aggregate_ids(&self) -> bool {
        self.column(Field::Id).is_some_and(|column| bare(&self.names[column]) == "aggtradeid")
    }
}

fn content(names: &[String], columns: &Columns, levels: Vec<[[usize; 2]; 2]>) -> Result<Content, String> {
    let column = |field: Field| columns[field as usize];
    let pair = |first, second| Some([column(first)?, column(second)?]);
    let (trade, quote) = (pair(Field::Price, Field::Size), pair(Field::Bid, Field::Ask));
    match (trade, quote, pair(Field::Side, Field::IsSnapshot)) {
        _ if !levels.is_empty() => Ok(Content::Snapshots(levels)),
        (Some(level), _, Some([side, is_snapshot])) => Ok(Content::Levels { level, side, is_snapshot }),
        (Some(trade), Some(quote), _) => Ok(Content::TradesAndQuotes(trade, quote)),
        (Some(trade), None, _) => Ok(Content::Trades(trade)),
        (None, Some(quote), _) => Ok(Content::Quotes(quote)),
        _ if column(Field::Price).is_some() => Err(lacks(names, "the size of a trade", Field::Size)),
        _ if column(Field::Bid).is_some() => Err(lacks(names, "the ask", Field::Ask)),
        _ if column(Field::Ask).is_some() => Err(lacks(names, "the bid", Field::Bid)),
        _ => Err(lacks(names, "the price of a trade, or a bid and an ask (bars are not read)", Field::Price)),
    }
}

fn taken(content: Content, take: Option<Take>) -> Result<Content, String> {
    match (take, content) {
        (Some(Take::Trades), Content::Trades(trade) | Content::TradesAndQuotes(trade, _)) => Ok(Content::Trades(trade)),
        (Some(Take::Trades), _) => Err("`take` asks for trades, and the file has none".into()),
        (Some(Take::Quotes), Content::Trades(_)) => Err("`take` asks for quotes, and the file has none".into()),
        (Some(Take::Quotes), Content::TradesAndQuotes(_, quote)) => Ok(Content::Quotes(quote)),
        (_, content) => Ok(content),
    }
}

fn lacks(names: &[String], what: &str, field: Field) -> String {
    let (key, names) = (field.key(), names.join(", ").replace(char::is_control, " "));
    format!("no column is known to be {what}; set `columns.{key}` in an [[import]] to one of: {names:.400}")
}
