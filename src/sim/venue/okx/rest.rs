//! The REST side: instruments and past trades.

use std::fmt::Display;

use serde_json::{Value, json};

use super::{encode, instrument_type};
use crate::sim::catalog::Listing;
use crate::sim::event::Trade;
use crate::sim::tape::TapeQuery;
use crate::sim::venue::text::{array, millis};
use crate::sim::venue::{Kind, Query, Refusal, Response, Target, Terms};

pub const INSTRUMENTS: &str = "/api/v5/public/instruments";
const MAX_TRADES: usize = 100;

pub fn query(target: &Target) -> Option<Result<Query, Response>> {
    let query = match target.path().as_str() {
        INSTRUMENTS => {
            let is_type = |kind: &String| ["SPOT", "MARGIN", "SWAP", "FUTURES", "OPTION"].contains(&kind.as_str());
            target.parameter("instType").filter(is_type).map(|part| Query::Listings { part }).ok_or("instType")
        }
        "/api/v5/market/history-trades" => trades_query(target),
        _ => return None,
    };
    Some(query.map_err(|name| error(400, 51000, &format!("Parameter {name} error"))))
}

fn trades_query(target: &Target) -> Result<Query, &'static str> {
    target.number("type", 1..=1)?;
    let limit = target.number("limit", 1..=MAX_TRADES)?.unwrap_or(MAX_TRADES);
    let first = target.number("before", ..u64::MAX)?.map_or(0, |before| before + 1);
    let tape = TapeQuery { ids: first..target.number("after", ..)?.unwrap_or(u64::MAX), ..TapeQuery::latest(limit) };
    Ok(Query::Trades { symbol: target.parameter("instId").ok_or("instId")?, tape, write: trades })
}

fn trades(symbol: &str, trades: &[Trade]) -> String {
    success(array(trades.iter().rev(), |trade, out| {
        write!(out, r#"{{{},"source":"0"}}"#, encode::trade(symbol, trade))
    }))
}

fn success(data: impl Display) -> String {
    format!(r#"{{"code":"0","data":{data},"msg":""}}"#)
}

fn error(status: u16, code: u32, message: &str) -> Response {
    Response::new(status, json!({"code": code.to_string(), "data": [], "msg": message}))
}

pub fn refuse(refusal: Refusal) -> Response {
    match refusal {
        Refusal::UnknownSymbol => error(200, 51001, "Instrument ID does not exist"),
        Refusal::Throttled => error(429, 50011, "Too Many Requests"),
        Refusal::Unavailable => error(503, 50001, "Service temporarily unavailable."),
    }
}

pub fn instruments(listings: &[&Listing], wanted_type: &str) -> String {
    let of_type = listings.iter().filter(|listing| instrument_type(listing.terms.kind) == wanted_type);
    success(of_type.map(|listing| describe(listing)).collect::<Value>())
}

fn describe(Listing { symbol, terms, tick, lot, .. }: &Listing) -> Value {
    let Terms { base, quote, kind, contract } = terms;
    let (tick, lot) = (tick.trimmed().to_string(), lot.trimmed().to_string());
    let mut fields = json!({
        "baseCcy": base, "ctMult": "", "ctType": "", "ctVal": "", "ctValCcy": "", "expTime": "", "instFamily": "",
        "instId": symbol, "instType": instrument_type(*kind), "lotSz": lot, "minSz": lot, "quoteCcy": quote,
        "settleCcy": "", "state": "live", "tickSz": tick, "uly": "",
    });
    if let Some(contract) = contract {
        let (style, valued, settled) =
            if contract.is_inverse { ("inverse", quote, base) } else { ("linear", base, quote) };
        let (family, value) = (format!("{base}-{quote}"), contract.value.to_string());
        let keys = ["baseCcy", "quoteCcy", "ctMult", "ctType", "ctVal", "ctValCcy", "settleCcy", "instFamily", "uly"];
        for (key, text) in keys.into_iter().zip(["", "", "1", style, &value, valued, settled, &family, &family]) {
            fields[key] = text.into();
        }
    }
    if let Kind::Future { expiry } = kind {
        fields["expTime"] = millis(*expiry).to_string().into();
    }
    fields
}
