//! Rows exactly as Binance spells them, which takes far less work than reading just any table. Whatever else stands in
//! such a file is left to the mapper, which also says what is wrong with it.

use super::layout::Layout;
use super::lines::Lines;
use super::stencil::{LINE_BYTES, Stencil, Stencils, Window};
use super::values::Values;
use crate::cells::{DecimalMark, TimeReader};
use crate::json::CellScanner;
use crate::research::import::output::Output;
use crate::research::import::{Field, Reading};

/// `id,price,size,_[,_],time,is_buyer_maker[,_]`
pub struct PlainTrades {
    time_column: usize,
    columns: usize,
    times: TimeReader,
    stencils: Stencils,
}

impl PlainTrades {
    pub fn of(values: &Values, reading: &Reading, delimiter: u8) -> Option<Self> {
        let Layout { time, ref names, .. } = values.layout;
        let column_of = |field| match field {
            Field::Id => Some(0),
            Field::Price => Some(1),
            Field::Size => Some(2),
            Field::BuyerIsMaker => Some(time + 1),
            _ => None,
        };
        let fits = Field::ALL.iter().all(|&(field, ..)| values.layout.column(field) == column_of(field))
            && (4..=5).contains(&time)
            && names.len() <= time + 3
            && delimiter == b','
            && values.decimal_mark != DecimalMark::Comma
            && reading.contract.is_none()
            && reading.contracts.is_empty();
        let times = TimeReader::new(reading.time.clone());
        fits.then(|| Self { time_column: time, columns: names.len(), times, stencils: Stencils::default() })
    }

    /// Takes rows for as long as they are plain.
    #[inline(always)]
    pub fn take(&mut self, scanner: impl CellScanner, lines: &mut Lines, out: &mut Output) {
        loop {
            let (mut rest, stencils) = (lines.rest(), &self.stencils);
            let count = out.continue_trades(
                #[inline(always)]
                |last| {
                    let window: &Window = rest.first_chunk()?;
                    let (stencil, length) = stencils.find(scanner, window)?;
                    let trade = stencil.read(scanner, window, last)?;
                    rest = &rest[length..];
                    Some(trade)
                },
            );
            let (bytes, next) = (lines.rest().len() - rest.len(), rest.first_chunk().filter(|_| !out.is_full()));
            let has_learnt =
                next.filter(|window| self.stencils.find(scanner, window).is_none()).is_some_and(|window| {
                    self.cut(window).map(|stencil| self.stencils.keep(scanner, window, stencil)).is_some()
                });
            lines.pass(bytes, count);
            if !has_learnt {
                return;
            }
        }
    }

    /// A stencil of the row at the start of `window`, if that is plain.
    #[cold]
    #[inline(never)]
    fn cut(&self, window: &Window) -> Option<Stencil> {
        let line = &window[..=memchr::memchr(b'\n', &window[..LINE_BYTES])?];
        let text = line.strip_suffix(b"\r\n").unwrap_or(&line[..line.len() - 1]);
        let (mut cells, mut start) = (Vec::with_capacity(self.columns), 0);
        for cell in text.split(|&byte| byte == b',') {
            cells.push(start..start + cell.len());
            start += cell.len() + 1;
        }
        if cells.len() != self.columns || !text.iter().all(|byte| byte.is_ascii_alphanumeric() || b",.-".contains(byte))
        {
            return None;
        }
        let maker = &text[cells[self.time_column + 1].clone()];
        let bought = [&b"true"[..], b"false"].iter().position(|word| maker.eq_ignore_ascii_case(word))? == 1;
        // All counts of one length are in one unit.
        let time = cells[self.time_column].clone();
        let least = 10_u64.checked_pow(time.len().checked_sub(1)? as u32)?;
        let unit = self.times.count(least)? / least as i64;
        Stencil::cut(line, [cells[0].clone(), cells[1].clone(), cells[2].clone(), time], unit, bought)
    }
}
