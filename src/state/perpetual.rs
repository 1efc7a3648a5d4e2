//! `cdm_funding` and `cdm_liquidations`.

use serde::{Deserialize, Serialize};
use tickwell_tables::rows::{self, Header};

use super::TableId;
use super::emit::{Emit, When};
use super::trades::Repeats;
use crate::market::{Funding, Trade};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Perpetual {
    /// The latest of each of [`Funding::values`], with its time: venues send them apart.
    values: [Option<(f64, i64)>; 3],
    next_time: Option<i64>,
    liquidations: Repeats,
}

impl Perpetual {
    pub fn funding(&mut self, funding: &Funding, table: TableId, emit: &mut Emit) {
        let shown = |this: &Self| (this.values.map(|entry| entry.map(|entry| entry.0)), this.next_time);
        let before = shown(self);
        for (latest, value) in self.values.iter_mut().zip(funding.values) {
            if let Some(value) = value
                && latest.is_none_or(|(_, time)| time <= funding.time)
            {
                *latest = Some((value, funding.time));
            }
        }
        if self.values[2].is_none_or(|(_, time)| time <= funding.time) {
            self.next_time = funding.next_time.or(self.next_time);
        }
        if shown(self) != before {
            self.publish(Header { valid: 1, ..emit.header(When::exactly(funding.time)) }, table, emit);
        }
    }

    /// No more values will come for now.
    pub fn invalidate(&mut self, table: TableId, emit: &mut Emit) {
        if (std::mem::take(&mut self.values), self.next_time.take()) != ([None; 3], None) {
            self.publish(emit.header(emit.now()), table, emit);
        }
    }

    fn publish(&self, header: Header, table: TableId, emit: &mut Emit) {
        let [mark_price, index_price, funding_rate] = self.values.map(|entry| entry.map_or(f64::NAN, |entry| entry.0));
        let next_funding_time = self.next_time.unwrap_or(0);
        emit.row(table, &rows::Funding { header, mark_price, index_price, funding_rate, next_funding_time });
    }

    /// `place` is its place in its message, which tells apart orders that are alike in all else.
    pub fn liquidation(&mut self, order: &Trade, place: usize, table: TableId, emit: &mut Emit) {
        let price = order.price.to_f64();
        let (size, notional) = (emit.sizing.size(price, order.size), emit.sizing.notional(order.price, order.size));
        let likeness =
            (price.to_bits() ^ size.to_bits().rotate_left(32)).wrapping_add(2 * place as u64 + u64::from(order.bought));
        if order.on_book && self.liquidations.is_new(likeness, order.time) {
            let (header, trade_direction) = (emit.header(When::exactly(order.time)), if order.bought { 1 } else { -1 });
            emit.row(table, &rows::Liquidation { header, price, size, notional, trade_direction });
        }
    }
}
