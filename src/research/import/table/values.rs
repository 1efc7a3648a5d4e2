//! Reads one cell as what its column means. Plain cells take a short way, and errors name the column.

use anyhow::anyhow;

use super::layout::Layout;
use crate::cells::{self, Cells, DecimalMark, TimeReader, shown};
use crate::json::CellScanner;
use crate::market::{DAY, Decimal};
use crate::research::import::{Field, Reading};
use crate::venue::text_id;

pub struct Values {
    pub layout: Layout,
    pub decimal_mark: DecimalMark,
    times: TimeReader,
    recv_times: TimeReader,
    /// The column of dates, if the times need it.
    dates: Option<usize>,
    joined: Vec<u8>,
    sides: Vec<(String, Option<bool>)>,
}

/// How many rows may show how a file writes its numbers and dates.
pub const PREVIEWED_ROWS: usize = 1000;

impl Values {
    pub fn new(layout: Layout, reading: &Reading) -> Self {
        let times = TimeReader::new(reading.time.clone());
        Self {
            dates: layout.column(Field::Date),
            layout,
            decimal_mark: reading.decimal_mark,
            recv_times: times.clone(),
            times,
            joined: Vec::new(),
            sides: reading.sides.clone(),
        }
    }

    /// Takes from one of the first rows what it shows about the spelling of the others.
    pub fn learn<'a>(&mut self, row: impl Cells<'a>) {
        if self.decimal_mark == DecimalMark::Unknown {
            let mut numbers = self.layout.number_columns();
            self.decimal_mark = numbers.find_map(|column| DecimalMark::shown_by(row.text(column))).unwrap_or_default();
        }
        let time = self.layout.time;
        // A smaller count is since midnight, whatever `time_unit` says.
        if self.times.read(row.text(time)).is_ok_and(|whole| whole > DAY) {
            self.dates = None;
        }
        // Their faults are reported when the row's turn comes.
        _ = self.written_time(row, time);
        _ = self.layout.column(Field::RecvTime).map(|column| self.recv_times.read(row.text(column)));
    }

    #[cold]
    pub fn fault(&self, column: usize, cause: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{:.80}: {cause}", self.layout.names[column].replace(char::is_control, " "))
    }

    #[inline(always)]
    pub fn time<'a>(&mut self, scanner: impl CellScanner, row: impl Cells<'a>) -> anyhow::Result<i64> {
        let column = self.layout.time;
        if self.dates.is_none()
            && let Some(count) = row.plain_whole(scanner, column)
            && let Some(time) = self.times.count(count)
        {
            return Ok(time);
        }
        self.written_time(row, column)
    }

    #[inline(never)]
    fn written_time<'a>(&mut self, row: impl Cells<'a>, column: usize) -> anyhow::Result<i64> {
        let mut text = row.text(column);
        if let Some(dates) = self.dates {
            self.joined.clear();
            [row.text(dates), b" ", text].iter().for_each(|part| self.joined.extend_from_slice(part));
            text = self.joined.trim_ascii();
        }
        self.times.read(text).map_err(|cause| self.fault(column, cause))
    }

    #[inline(always)]
    pub fn recv_time<'a>(
        &mut self,
        scanner: impl CellScanner,
        row: impl Cells<'a>,
        column: usize,
    ) -> anyhow::Result<i64> {
        if let Some(count) = row.plain_whole(scanner, column)
            && let Some(time) = self.recv_times.count(count)
        {
            return Ok(time);
        }
        self.recv_times.read(row.text(column)).map_err(|cause| self.fault(column, cause))
    }

    /// A price or a size, or `None` for a null.
    #[inline(always)]
    pub fn optional<'a>(
        &self,
        scanner: impl CellScanner,
        row: impl Cells<'a>,
        column: usize,
    ) -> anyhow::Result<Option<Decimal>> {
        match row.plain_decimal(scanner, column) {
            Some(number) if self.decimal_mark != DecimalMark::Comma => Ok(Some(number)),
            _ if row.is_null(column) => Ok(None),
            _ => self.written_number(row, column).map(Some),
        }
    }

    #[inline(always)]
    pub fn number<'a>(&self, scanner: impl CellScanner, row: impl Cells<'a>, column: usize) -> anyhow::Result<Decimal> {
        match row.plain_decimal(scanner, column) {
            Some(number) if self.decimal_mark != DecimalMark::Comma => Ok(number),
            _ => self.written_number(row, column),
        }
    }

    #[inline(never)]
    fn written_number<'a>(&self, row: impl Cells<'a>, column: usize) -> anyhow::Result<Decimal> {
        match self.decimal_mark.read(row.text(column)) {
            Ok(number) if number.is_negative() => Err(self.fault(column, shown(row.text(column)) + " is negative")),
            number => number.map_err(|cause| self.fault(column, cause)),
        }
    }

    /// Ids that `count_up` must be numbers.
    #[inline(always)]
    pub fn id<'a>(
        &self,
        scanner: impl CellScanner,
        row: impl Cells<'a>,
        column: usize,
        count_up: bool,
    ) -> anyhow::Result<u64> {
        match row.plain_whole(scanner, column) {
            Some(id) => Ok(id),
            None => self.written_id(row, column, count_up),
        }
    }

    #[inline(never)]
    fn written_id<'a>(&self, row: impl Cells<'a>, column: usize, count_up: bool) -> anyhow::Result<u64> {
        let text = row.text(column);
        let digits = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
        let as_number = || {
            // A UUID would cost an error's message in every row.
            let number = (!text.contains(&b'-')).then(|| self.decimal_mark.read(text).ok())??;
            number.units().try_into().ok().filter(|_| number.decimals() == 0)
        };
        match digits.or_else(as_number).or_else(|| cells::grouped_whole(text)) {
            Some(id) => Ok(id),
            None if count_up => Err(self.fault(column, shown(text) + " is not a whole number")),
            None => Ok(if cells::is_null(text) { 0 } else { text_id(text) }),
        }
    }

    #[inline(always)]
    pub fn boolean<'a>(&self, row: impl Cells<'a>, column: usize) -> anyhow::Result<bool> {
        match row.plain_either(column, [b"true", b"false"]) {
            Some(value) => Ok(value),
            None => cells::boolean(row.text(column)).map_err(|cause| self.fault(column, cause)),
        }
    }

    /// False if there is no such column.
    #[inline(always)]
    pub fn is_set<'a>(&self, row: impl Cells<'a>, field: Field) -> anyhow::Result<bool> {
        let Some(column) = self.layout.column(field) else { return Ok(false) };
        self.boolean(row, column)
    }

    /// Whether the aggressor bought, if that is known.
    #[inline(always)]
    pub fn side<'a>(&self, row: impl Cells<'a>, column: usize) -> anyhow::Result<Option<bool>> {
        match row.plain_either(column, [b"buy", b"sell"]) {
            Some(bought) if self.sides.is_empty() => Ok(Some(bought)),
            _ => self.written_side(row, column),
        }
    }

    #[inline(never)]
    fn written_side<'a>(&self, row: impl Cells<'a>, column: usize) -> anyhow::Result<Option<bool>> {
        let text = row.text(column);
        let own = self.sides.iter().find(|side| side.0.as_bytes().eq_ignore_ascii_case(text));
        let usual = || cells::side(text).map_err(|cause| self.fault(column, cause + "; `sides` can give its meaning"));
        own.map_or_else(usual, |side| Ok(side.1))
    }

    /// Of a level of a book.
    #[inline(always)]
    pub fn is_ask<'a>(&self, row: impl Cells<'a>, column: usize) -> anyhow::Result<bool> {
        let text = || row.text(column).to_ascii_lowercase();
        match row.plain_either(column, [b"ask", b"bid"]) {
            Some(is_ask) => Ok(is_ask),
            None if matches!(&*text(), b"ask" | b"bid") => Ok(text() == b"ask"),
            None => Err(self.fault(column, shown(row.text(column)) + " is neither bid nor ask")),
        }
    }
}
