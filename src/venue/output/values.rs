//! Times and the levels of books, read into the message.

use super::Output;
use crate::json::{Json, Malformed, Parsed};
use crate::market::{Decimal, Level, Span};

impl Output<'_> {
    #[inline(always)]
    pub fn time<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<Option<i64>> {
        let text = json.string()?;
        Ok(self.parse_time(text))
    }

    #[inline(always)]
    pub fn parse_time(&mut self, text: Option<&[u8]>) -> Option<i64> {
        self.instruments.times.parse(text?)
    }

    /// One side, as an array of `[price, size]`.
    #[inline(always)]
    pub fn side<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<Span> {
        let start = self.level_count();
        json.levels(&mut self.message.levels)?;
        Ok(Span { start, end: self.level_count() })
    }

    #[inline(always)]
    pub fn level_count(&self) -> u32 {
        self.message.levels.len() as u32
    }

    /// Begins a list in which bids and asks are mixed, and gives what [`Self::mixed_sides`] needs at its end.
    #[inline(always)]
    pub fn begin_mixed(&mut self) -> u32 {
        self.instruments.spare_levels.clear();
        self.level_count()
    }

    #[inline(always)]
    pub fn level(&mut self, is_bid: bool, price: Option<Decimal>, size: Option<Decimal>) -> Parsed<()> {
        let level = price.zip(size).filter(|(price, size)| price.is_positive() && !size.is_negative());
        let (price, size) = level.ok_or(Malformed("a level is not a positive price and a size"))?;
        if is_bid { &mut self.message.levels } else { &mut self.instruments.spare_levels }.push(Level { price, size });
        Ok(())
    }

    #[inline(always)]
    pub fn mixed_sides(&mut self, start: u32) -> [Span; 2] {
        let middle = self.level_count();
        // Mostly there is one or none, for which a loop is faster than a call to copy.
        for &level in &self.instruments.spare_levels {
            self.message.levels.push(level);
        }
        [Span { start, end: middle }, Span { start: middle, end: self.level_count() }]
    }

    /// The first level of a side, or an empty one.
    #[inline(always)]
    pub fn best(&self, side: Span) -> Level {
        let best = self.message.levels[side.start as usize..side.end as usize].first();
        best.copied().filter(|level| level.size.is_positive()).unwrap_or_default()
    }
}
