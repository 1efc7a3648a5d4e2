//! The answer to `GET .../exchangeInfo`.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::nanoseconds;
use crate::market::{Decimal, Listing};

#[derive(Serialize, Deserialize)]
struct ExchangeInfo {
    symbols: Vec<Symbol>,
}

#[derive(Default, Serialize, Deserialize)]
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

#[derive(Default, Serialize, Deserialize)]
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

const USED_FILTERS: [&str; 4] = ["PRICE_FILTER", "LOT_SIZE", "NOTIONAL", "MIN_NOTIONAL"];

pub fn trim(body: &str, symbols: &[&str]) -> serde_json::Result<String> {
    let mut info: ExchangeInfo = serde_json::from_str(body)?;
    info.symbols.retain(|entry| symbols.contains(&entry.symbol.as_str()));
    for entry in &mut info.symbols {
        entry.filters.retain(|filter| USED_FILTERS.contains(&filter.filter_type.as_str()));
    }
    serde_json::to_string(&info)
}

pub fn listings(body: &str, futures: bool) -> serde_json::Result<HashMap<String, Listing>> {
    let info: ExchangeInfo = serde_json::from_str(body)?;
    Ok(info.symbols.iter().map(|entry| (entry.symbol.clone(), entry.listing(futures))).collect())
}

impl Symbol {
    fn listing(&self, futures: bool) -> Listing {
        let number = |filter_type: &str, field: fn(&Filter) -> &Option<String>| {
            let filter = self.filters.iter().find(|filter| filter.filter_type == filter_type)?;
            Decimal::parse(field(filter).as_ref()?.as_bytes())
        };
        let kind = match futures {
            false => "spot",
            true if self.contract_type.contains("PERPETUAL") => "perpetual",
            true => "future",
        };
        Listing {
            kind: kind.to_owned(),
            base: self.base_asset.clone(),
            quote: self.quote_asset.clone(),
            settlement: self.margin_asset.as_ref().unwrap_or(&self.quote_asset).clone(),
            inverse: false,
            contract_size: Decimal::new(1, 0),
            expiry: self.delivery_date.filter(|_| kind == "future").and_then(nanoseconds),
            tick: number("PRICE_FILTER", |filter| &filter.tick_size),
            lot: number("LOT_SIZE", |filter| &filter.step_size),
            min_size: number("LOT_SIZE", |filter| &filter.min_qty),
            min_notional: ["NOTIONAL", "MIN_NOTIONAL"]
                .iter()
                .find_map(|name| number(name, |filter| &filter.min_notional)),
            state: if self.status == "TRADING" { Listing::TRADING } else { Listing::HALTED }.to_owned(),
        }
    }
}
