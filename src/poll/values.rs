//! Reads the cells of one row as what their fields mean.

use std::fmt::Write;

use super::Fault;
use super::mapping::{Cell, Field, Mapping, Record, Target};
use super::secrets::Secrets;
use crate::cells::{self, DecimalMark, TimeReader};
use crate::market::{Decimal, Level, MINUTE, Mark, Top};
use crate::pipeline::polled::{TEXT_BYTES, Type, text_words};
use crate::venue::text_id;

fn fault_in(field: &Field, fault: Fault) -> Fault {
    fault.at(format_args!("`{}`", field.path.join(".")))
}

pub fn text_of<'a>(field: &Field, cell: &'a Cell) -> Result<&'a [u8], Fault> {
    match cell {
        Cell::Value(text) => Ok(text.trim_ascii()),
        Cell::Absent if field.is_optional => Ok(b""),
        Cell::Absent => Err(fault_in(field, Fault::refused("there is no such field"))),
        Cell::Nested => Err(fault_in(field, Fault::refused("it is a list or an object"))),
    }
}

/// Reads the values of one reply.
pub struct Values<'a> {
    mapping: &'a Mapping,
    /// In the order of a row's cells, each with the reader of its times.
    fields: Vec<(Option<&'a Field>, TimeReader)>,
    decimal_mark: DecimalMark,
    secrets: &'a Secrets,
    now: i64,
}

impl<'a> Values<'a> {
    pub fn new(mapping: &'a Mapping, secrets: &'a Secrets, now: i64) -> Self {
        let fields = mapping.all_fields().into_iter().map(|it| (it, TimeReader::new(mapping.time_style.clone())));
        Self { mapping, fields: fields.collect(), decimal_mark: mapping.decimal_mark, secrets, now }
    }

    fn type_at(&self, place: usize) -> Type {
        match (place, &self.mapping.target) {
            (0, _) | (2 | 5, Target::Trades { .. }) => Type::Text,
            (1, _) => Type::Time,
            (_, Target::Table(layout)) => layout.columns[place - 2].1,
            _ => Type::Number,
        }
    }

    /// Takes from one of the first rows what it shows about the spelling of the others.
    pub fn learn(&mut self, row: &[Cell]) {
        for (place, cell) in row.iter().enumerate() {
            match (cell, self.type_at(place)) {
                (Cell::Value(text), Type::Time) => _ = self.fields[place].1.read(text),
                (Cell::Value(text), Type::Number) if self.decimal_mark == DecimalMark::Unknown => {
                    self.decimal_mark = DecimalMark::shown_by(text).unwrap_or_default()
                }
                _ => {}
            }
        }
    }

    /// `None` for a field that is not mapped, or is null. The error of `read` may quote the value.
    fn value<T>(
        &mut self,
        row: &[Cell],
        place: usize,
        read: impl FnOnce(&[u8], &mut Self) -> Result<T, String>,
    ) -> Result<Option<T>, Fault> {
        let (Some(field), is_text) = (self.fields[place].0, self.type_at(place) == Type::Text) else { return Ok(None) };
        let text = text_of(field, &row[place])?;
        if text.is_empty() || (!is_text && cells::is_null(text)) {
            return Ok(None);
        }
        let checked = self.secrets.check(&String::from_utf8_lossy(text), is_text);
        let value = checked.and_then(|()| read(text, self).map_err(|why| Fault::refused("bad value").quoting(why)));
        value.map(Some).map_err(|fault| fault_in(field, fault))
    }

    fn required<T>(&self, place: usize, value: Option<T>) -> Result<Option<T>, Fault> {
        match self.fields[place].0.filter(|_| value.is_none()) {
            Some(field) => Err(fault_in(field, Fault::refused("it has no value"))),
            None => Ok(value),
        }
    }

    fn time(&mut self, row: &[Cell], place: usize) -> Result<Option<i64>, Fault> {
        self.value(row, place, |text, this| this.fields[place].1.read(text))
    }

    /// A price or a size.
    fn amount(&mut self, row: &[Cell], place: usize) -> Result<Option<Decimal>, Fault> {
        self.value(row, place, |text, this| match this.decimal_mark.read(text)? {
            number if number.is_negative() => Err(cells::shown(text) + " is negative"),
            number => Ok(number),
        })
    }

    /// `None` for a record that is no trade.
    pub fn record(&mut self, row: &[Cell]) -> Result<Option<Record>, Fault> {
        let time = self.time(row, 1).and_then(|time| self.required(1, time))?;
        if time > Some(self.now + MINUTE) {
            // As the watermark, it would keep out every row until then.
            return Err(Fault::refused("its time is over a minute ahead of the clock"));
        }
        let (mut fields, mut cells, mut sequence) = (String::new(), Vec::new(), 0);
        push(&mut fields, time);
        let mark = match &self.mapping.target {
            Target::Table(layout) => {
                for (place, (_, column)) in layout.columns.iter().enumerate() {
                    self.cell(row, place + 2, *column, &mut fields, &mut cells)?;
                }
                Mark::of_row(layout.id(), &cells)
            }
            Target::Trades { tells_maker } => {
                let whole = |text: &[u8]| str::from_utf8(text).ok()?.parse::<u64>().ok();
                let (number, id) = self.value(row, 2, |text, _| Ok((whole(text), text_id(text))))?.unwrap_or_default();
                let [price, size] = [3, 4].map(|place| self.amount(row, place).and_then(|it| self.required(place, it)));
                let (Some(price), Some(size)) =
                    (price?.filter(|it| it.is_positive()), size?.filter(|it| it.is_positive()))
                else {
                    return Ok(None);
                };
                let bought = self.value(row, 5, |text, _| match tells_maker {
                    true => cells::boolean(text).map(|is_maker| Some(!is_maker)),
                    false => cells::side(text),
                })?;
                let (id, side) = (number.unwrap_or(id), bought.flatten().map(|it| if it { "buy" } else { "sell" }));
                let _ = write!(fields, "\t{id}\t{}\t{}\t{}", written(price), written(size), side.unwrap_or_default());
                sequence = number.unwrap_or(0);
                Mark::of_trade(id, price.to_f64(), size.to_f64())
            }
            Target::Quotes { .. } => {
                Mark::of_top(&Top { bid: self.level(row, 2, &mut fields)?, ask: self.level(row, 4, &mut fields)? })
            }
        };
        // Those of a long history would take much room.
        let cells = if time.is_none() { cells } else { Vec::new() };
        Ok(Some(Record { time, sequence, mark, fields, cells }))
    }

    /// A side without a price, or with a size of 0, is empty.
    fn level(&mut self, row: &[Cell], place: usize, fields: &mut String) -> Result<Level, Fault> {
        let (price, size) = (self.amount(row, place)?, self.amount(row, place + 1)?);
        let price = price.filter(|price| price.is_positive() && size != Some(Decimal::ZERO));
        [price, price.and(size)].into_iter().for_each(|number| push(fields, number.map(written)));
        Ok(price.map_or(Level::default(), |price| Level { price, size: size.unwrap_or(Decimal::UNKNOWN_SIZE) }))
    }

    fn cell(
        &mut self,
        row: &[Cell],
        place: usize,
        column: Type,
        fields: &mut String,
        cells: &mut Vec<u64>,
    ) -> Result<(), Fault> {
        match column {
            Type::Number => {
                let number = self.value(row, place, |text, this| float(text, this.decimal_mark))?;
                push(fields, number.map(|number| ryu::Buffer::new().format(number).to_owned()));
                cells.push(number.unwrap_or(f64::NAN).to_bits());
            }
            Type::Time => {
                let time = self.time(row, place)?;
                push(fields, time);
                cells.push(time.unwrap_or(0) as u64);
            }
            Type::Text => {
                let (text, words) = self.value(row, place, |text, _| printable(text))?.unwrap_or_default();
                push(fields, Some(text));
                cells.extend(words);
            }
        }
        Ok(())
    }
}

fn push(fields: &mut String, value: Option<impl std::fmt::Display>) {
    fields.push('\t');
    value.into_iter().for_each(|value| _ = write!(fields, "{value}"));
}

/// Of a positive number.
fn written(number: Decimal) -> String {
    let decimals = number.decimals() as usize;
    let mut digits = format!("{:0>1$}", number.units(), decimals + 1);
    if decimals > 0 {
        digits.insert(digits.len() - decimals, '.');
    }
    digits
}

/// It takes no part in exact sums, so it may have any number of digits. A flag is 1 or 0.
fn float(text: &[u8], mark: DecimalMark) -> Result<f64, String> {
    let plain = str::from_utf8(text).ok().filter(|_| mark != DecimalMark::Comma).and_then(|text| text.parse().ok());
    let flag = |cause| cells::boolean(text).map(f64::from).map_err(|_| cause);
    plain.filter(|it: &f64| it.is_finite()).map_or_else(|| mark.read(text).map(Decimal::to_f64).or_else(flag), Ok)
}

fn printable(text: &[u8]) -> Result<(String, [u64; TEXT_BYTES / 8]), String> {
    let clean = str::from_utf8(text).map_err(|_| cells::shown(text) + " is not UTF-8")?.replace(char::is_control, " ");
    let words =
        text_words(&clean).ok_or_else(|| format!("{} is longer than {TEXT_BYTES} bytes", cells::shown(text)))?;
    Ok((clean, words))
}
