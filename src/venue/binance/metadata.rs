//! The answer to `GET .../exchangeInfo`.

use serde::Deserialize;

use crate::market::Listing;
use crate::venue::Page;
use crate::venue::text::{decimal, nanoseconds};

#[derive(Deserialize)]
struct ExchangeInfo {
    symbols: Vec<Symbol>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Symbol {
    symbol: String,
    status: String,
    base_asset: String,
    quote_asset: String,
    margin_asset: Option<String>,
    contract_type: String,
    delivery_date: Option<u64>,
    filters: Vec<Filter>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Filter {
    filter_type: String,
    tick_size: Option<String>,
    step_size: Option<String>,
    min_qty: Option<String>,
    /// Spot's name, and USD-M's.
    #[serde(alias = "notional")]
    min_notional: Option<String>,
}

pub fn page(body: &str, futures: bool) -> serde_json::Result<Page> {
    let info: ExchangeInfo = serde_json::from_str(body)?;
    let listings = info.symbols.iter().map(|entry| (entry.symbol.clone(), entry.listing(futures))).collect();
    Ok(Page { listings, is_whole: true, next: None })
}

impl Symbol {
    fn listing(&self, futures: bool) -> Listing {
        let number = |filter_type: &str, field: fn(&Filter) -> &Option<String>| {
            let filter = self.filters.iter().find(|filter| filter.filter_type == filter_type)?;
            decimal(field(filter).as_ref()?)
        };
        let kind = match futures {
            false => Listing::SPOT,
            true if self.contract_type.contains("PERPETUAL") => Listing::PERPETUAL,
            true => Listing::FUTURE,
        };
        Listing {
            settlement: self.margin_asset.as_ref().unwrap_or(&self.quote_asset).clone(),
            expiry: self.delivery_date.filter(|_| kind == Listing::FUTURE).and_then(nanoseconds),
            tick: number("PRICE_FILTER", |filter| &filter.tick_size),
            lot: number("LOT_SIZE", |filter| &filter.step_size),
            min_size: number("LOT_SIZE", |filter| &filter.min_qty),
            min_notional: ["NOTIONAL", "MIN_NOTIONAL"]
                .iter()
                .find_map(|name| number(name, |filter| &filter.min_notional)),
            ..Listing::plain(kind, &self.base_asset, &self.quote_asset, self.status == "TRADING")
        }
    }
}
