//! Past trades: an array, which Advanced Trade wraps in `{"trades":..}`.

use super::Match;
use crate::json::{Json, Layout, Parsed, Parser, Shape, each_member};
use crate::market::Slot;
use crate::venue::Output;
use crate::venue::text::resource;

struct History<'a, 'out> {
    slot: Slot,
    out: &'a mut Output<'out>,
}

/// `None` unless `url` ends in the symbol and `name`.
pub fn decode(url: &str, name: &str, body: &str, parser: &mut Parser, out: &mut Output) -> Option<Parsed<()>> {
    let mut path = resource(url);
    let symbol = path.next().filter(|last| *last == name).and(path.next())?;
    let slot = out.slot(symbol.as_bytes())?;
    Some(parser.parse(body, &mut History { slot, out }).map(|()| out.finish_backfill(slot)))
}

impl History<'_, '_> {
    #[inline(always)]
    fn trades<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<()> {
        let mut array = json.array()?;
        while json.element(&mut array)? {
            let trade = Match::read(json, self.out)?.trade()?;
            self.out.trade(self.slot, trade);
        }
        Ok(())
    }
}

impl Layout for History<'_, '_> {
    #[inline(always)]
    fn read<'a>(&mut self, json: &mut impl Json<'a>) -> Parsed<()> {
        self.out.restart();
        if json.shape() == Shape::Array {
            return self.trades(json).and_then(|()| json.finish());
        }
        each_member!(json, {
            b"trades" => self.trades(json)?,
            else _ => json.skip()?,
        });
        json.finish()
    }
}
