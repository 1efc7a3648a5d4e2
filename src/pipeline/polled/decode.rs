//! Reads the payload of a `poll` input, which `docs/captures.md` describes. Only an event or a fault makes it allocate.

use std::iter::Peekable;
use std::str::Split;

use tickwell_tables::rows::flags;

use super::layout::{Layout, Type, text_words};
use crate::market::{Decimal, Event, EventKind, Level, MAX_TIME, Polled, Top, Trade};
use crate::venue::Output;

pub fn decode(payload: &str, out: &mut Output) {
    if read(&mut Fields(payload.split('\t').peekable()), out).is_none() {
        out.restart();
        out.notice(None, EventKind::Refused, format!("a `poll` input cannot be read: {payload:.120}"));
    }
}

fn read(fields: &mut Fields, out: &mut Output) -> Option<()> {
    let what = fields.text()?;
    if what == "event" {
        out.notice(None, EventKind::trouble_named(fields.text()?)?, fields.text()?.to_owned());
        return Some(());
    }
    let (venue, is_table) = (fields.text()?, what.ends_with(')'));
    let layout = Layout::id_of(what);
    while let Some(symbol) = fields.text() {
        // A feed's own trades and quotes are never mixed with polled ones.
        let fed = is_table.then(|| out.fed_slot(venue, symbol)).flatten();
        let (slot, events) = (fed.or_else(|| out.polled_slot(venue, symbol)), &mut out.message.events);
        let mut push = |polled| events.extend(slot.map(|slot| Event::Polled(slot, polled)));
        let polled = match what {
            "trades" => Polled::Trade(fields.trade()?),
            "quotes" | "mids" | "quotes-again" | "mids-again" => Polled::Quote {
                time: fields.time()?,
                top: Top { bid: fields.level()?, ask: fields.level()? },
                makes_bars: what.starts_with("mids"),
                is_repeat: what.ends_with("again"),
            },
            "stale" => Polled::Stale,
            "lost" => Polled::Lost { from: fields.time()??, to: fields.time()?? },
            _ if is_table => {
                let (time, mut words) = (fields.time()?, 0);
                for column in Layout::types_in(what) {
                    fields.cell(column?, |word| {
                        words += 1;
                        push(Polled::Word(word));
                    })?;
                }
                Polled::Row { layout, time, words }
            }
            _ => return None,
        };
        push(polled);
    }
    Some(())
}

/// Each reader gives `None` if the field is missing or wrong.
struct Fields<'a>(Peekable<Split<'a, char>>);

impl<'a> Fields<'a> {
    fn text(&mut self) -> Option<&'a str> {
        self.0.next()
    }

    /// An empty field is null.
    fn nullable<T>(&mut self, read: impl FnOnce(&str) -> Option<T>) -> Option<Option<T>> {
        if self.0.next_if_eq(&"").is_some() { Some(None) } else { read(self.text()?).map(Some) }
    }

    fn time(&mut self) -> Option<Option<i64>> {
        self.nullable(|text| text.parse().ok().filter(|time| (1..MAX_TIME).contains(time)))
    }

    fn positive(&mut self) -> Option<Option<Decimal>> {
        self.nullable(|text| Decimal::parse(text.as_bytes()).filter(|number| number.is_positive()))
    }

    fn level(&mut self) -> Option<Level> {
        let (price, size) = (self.positive()?, self.positive()?.unwrap_or(Decimal::UNKNOWN_SIZE));
        Some(price.map_or(Level::default(), |price| Level { price, size }))
    }

    fn trade(&mut self) -> Option<Trade> {
        let (time, id, price, size) = (self.time()?, self.text()?.parse().ok(), self.positive()?, self.positive()?);
        let bought = self.nullable(|side| ["sell", "buy"].contains(&side).then_some(side == "buy"))?;
        let flags = if bought.is_none() { flags::SIDE_INFERRED } else { 0 };
        Some(Trade { ids_used: 0, flags, ..Trade::fill(id, time, price, size, bought.or(Some(false)))? })
    }

    fn cell(&mut self, column: Type, mut push: impl FnMut(u64)) -> Option<()> {
        match column {
            Type::Number => {
                let number = self.nullable(|text| text.parse().ok().filter(|number: &f64| number.is_finite()))?;
                push(number.unwrap_or(f64::NAN).to_bits())
            }
            Type::Time => push(self.time()?.unwrap_or(0) as u64),
            Type::Text => text_words(self.text()?)?.into_iter().for_each(push),
        }
        Some(())
    }
}
