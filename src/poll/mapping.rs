//! Turns the fields of a reply into rows, trades or quotes. One bad value refuses the whole reply, so that the
//! watermark never passes a row that was not loaded.

use std::borrow::Cow;
use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::HashMap;

use super::secrets::Secrets;
use super::values::{Values, text_of};
use super::{Fault, MAX_REPLY_ROWS, Member, csv, json};
use crate::cells::{DecimalMark, TimeStyle};
use crate::market::Mark;
use crate::pipeline::polled::Layout;

/// How many rows of CSV may show how it writes its numbers and dates.
const PREVIEWED_ROWS: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    pub format: Format,
    /// In JSON: where they are.
    pub rows: Field,
    pub symbol: Option<Field>,
    pub time: Option<Field>,
    pub target: Target,
    /// As the target has them.
    pub fields: Vec<Option<Field>>,
    pub time_style: TimeStyle,
    pub decimal_mark: DecimalMark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Csv,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Field {
    /// In JSON, keys and indices. In CSV, the name of a column.
    pub path: Vec<String>,
    /// A row may lack it.
    pub is_optional: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// A field for each column.
    Table(Layout),
    /// The id, the price, the size, and the side or else whether the buyer is the maker.
    Trades { tells_maker: bool },
    /// The bid's price and size, then the ask's.
    Quotes { makes_bars: bool },
}

impl Target {
    /// What its `poll` inputs begin with.
    pub(super) fn word(&self) -> &str {
        match self {
            Self::Table(layout) => &layout.text,
            Self::Trades { .. } => "trades",
            Self::Quotes { makes_bars: false } => "quotes",
            Self::Quotes { makes_bars: true } => "mids",
        }
    }
}

/// What a row has for one field.
#[derive(Clone)]
pub(super) enum Cell<'a> {
    Absent,
    /// A list or an object.
    Nested,
    /// Null is empty.
    Value(Cow<'a, [u8]>),
}

/// Takes a row: its symbol, its time, and then the target's fields.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&[Cell]) -> Result<(), Fault>;

pub(super) struct Reply {
    /// For each member.
    pub records: Vec<Vec<Record>>,
    /// Those of other symbols too.
    pub rows: usize,
    /// A last line was left out, as it may not be whole.
    pub has_open_line: bool,
}

pub(super) struct Record {
    pub time: Option<i64>,
    /// A trade's id, where that is a number.
    pub sequence: u64,
    pub mark: Mark,
    /// As a `poll` input has them, each after a tab.
    pub fields: String,
    /// Of a row of the poll's own table, if that has no time.
    pub cells: Vec<u64>,
}

impl Mapping {
    /// In the order of a row's cells.
    pub(super) fn all_fields(&self) -> Vec<Option<&Field>> {
        [&self.symbol, &self.time].into_iter().chain(&self.fields).map(Option::as_ref).collect()
    }

    /// If it `may_grow`, only whole lines are read. `now` is the time of day, at the latest.
    pub(super) fn read(
        &self,
        bytes: &[u8],
        may_grow: bool,
        members: &[Member],
        secrets: &Secrets,
        now: i64,
    ) -> Result<Reply, Fault> {
        let mut text = Vec::new();
        let mut decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        decoded.read_to_end(&mut text).map_err(Fault::refused)?;
        let whole = if may_grow { csv::whole_lines(&text) } else { &text };
        let has_open_line = !text[whole.len()..].trim_ascii().is_empty();
        let mut reply = Reply { records: members.iter().map(|_| Vec::new()).collect(), rows: 0, has_open_line };
        let (fields, mut values) = (self.all_fields(), Values::new(self, secrets, now));
        let table = match self.format {
            Format::Csv if may_grow && whole.is_empty() => return Ok(reply),
            Format::Csv => Some(csv::Table::find(whole, &fields)?),
            Format::Json => None,
        };
        if let Some(table) = &table {
            table.visit(PREVIEWED_ROWS, &mut |row| {
                values.learn(row);
                Ok(())
            })?;
        }
        let places: HashMap<_, _> = members.iter().map(|it| it.spelling.as_bytes()).zip(0..).collect();
        let visit = &mut |row: &[Cell]| {
            reply.rows += 1;
            if reply.rows > MAX_REPLY_ROWS {
                return Err(Fault::refused(format!("the reply has more than {MAX_REPLY_ROWS} rows")));
            }
            let symbol = self.symbol.as_ref().map(|field| text_of(field, &row[0])).transpose()?;
            if let Some(place) = symbol.map_or(Some(0), |symbol| places.get(symbol).copied()) {
                let records: &mut Vec<_> = &mut reply.records[place];
                records.extend(values.record(row)?);
            }
            Ok(())
        };
        match table {
            Some(table) => table.visit(usize::MAX, visit)?,
            None => json::read(whole, &self.rows, &fields, &members[0].spelling, visit)?,
        }
        Ok(reply)
    }

    /// A row without a time that says nothing.
    pub(super) fn nulls(&self) -> Result<Option<Record>, Fault> {
        Values::new(self, &Secrets::default(), 0).record(&vec![Cell::Value(Cow::default()); 2 + self.fields.len()])
    }
}
