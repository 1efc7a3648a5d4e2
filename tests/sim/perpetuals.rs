//! Funding and liquidations.

use serde_json::{Value, json};
use tickwell::sim::{Server, TrueFunding, TrueLiquidation, Truth};

use crate::client::*;
use crate::support::*;

const SECONDS: u64 = 15;
const FUNDING_INTERVAL_MS: f64 = 8.0 * 3_600_000.0;

fn start(venue: &str, symbol: &str) -> (Server, Truth) {
    let market = market(venue, symbol, SECONDS);
    let truth = record(&market).1;
    assert!(truth.funding.len() as u64 == 1 + SECONDS && !truth.liquidations.is_empty());
    (serve(market), truth)
}

fn frames(server: &Server, mut socket: Socket) -> Vec<Value> {
    read_all(server, &mut socket).iter().map(|message| parse(message.to_text().unwrap())).collect()
}

fn funding(fields: &Value, [mark, index, rate, time]: [&str; 4]) -> TrueFunding {
    assert_eq!(amount(&fields[time]) % FUNDING_INTERVAL_MS, 0.0);
    TrueFunding {
        mark_price: number(&fields[mark]),
        index_price: number(&fields[index]),
        funding_rate: number(&fields[rate]),
    }
}

fn liquidation(fields: &Value, [price, size, side, buy]: [&str; 4]) -> TrueLiquidation {
    TrueLiquidation { price: number(&fields[price]), size: number(&fields[size]), bought: fields[side] == buy }
}

fn merge(known: &mut Value, changes: &Value) {
    known.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
}

#[test]
fn binance_sends_them_on_its_market_route() {
    let (server, truth) = start("binance-usdm", "BTCUSDT");
    let frames = frames(&server, connect(&server, "/market/ws/btcusdt@markPrice@1s/btcusdt@forceOrder"));
    let (marks, orders): (Vec<_>, Vec<_>) = frames.iter().partition(|frame| frame["e"] == "markPriceUpdate");
    assert!(marks.iter().map(|mark| funding(mark, ["p", "i", "r", "T"])).eq(truth.funding[1..].iter().copied()));
    assert!(orders.iter().map(|order| liquidation(&order["o"], ["ap", "z", "S", "BUY"])).eq(truth.liquidations));
}

#[test]
fn bybit_sends_only_changed_fields_and_the_side_of_the_position() {
    let (server, truth) = start("bybit-linear", "BTCUSDT");
    let request = json!({"op": "subscribe", "args": ["tickers.BTCUSDT", "allLiquidation.BTCUSDT"]});
    let frames = frames(&server, open(&server, [request]));
    let (tickers, orders): (Vec<_>, Vec<_>) = frames[1..].iter().partition(|frame| frame["topic"] == "tickers.BTCUSDT");
    assert!(tickers.iter().any(|ticker| ticker["data"]["fundingRate"].is_null()));
    let mut known = json!({});
    let states = tickers.iter().map(|ticker| {
        merge(&mut known, &ticker["data"]);
        funding(&known, ["markPrice", "indexPrice", "fundingRate", "nextFundingTime"])
    });
    assert!(states.eq(truth.funding));
    assert!(orders.iter().map(|order| liquidation(&order["data"][0], ["p", "v", "S", "Sell"])).eq(truth.liquidations));
}

#[test]
fn okx_spreads_them_over_four_channels() {
    let (server, truth) = start("okx", "BTC-USDT-SWAP");
    let args = json!([
        {"channel": "mark-price", "instId": "BTC-USDT-SWAP"},
        {"channel": "index-tickers", "instId": "BTC-USDT"},
        {"channel": "funding-rate", "instId": "BTC-USDT-SWAP"},
        {"channel": "liquidation-orders", "instType": "SWAP"},
    ]);
    let frames = frames(&server, open(&server, [json!({"op": "subscribe", "args": args})]));
    let (orders, values): (Vec<_>, Vec<_>) =
        frames[4..].iter().map(|frame| &frame["data"][0]).partition(|data| data["details"].is_array());
    let states = values.chunks(3).map(|parts| {
        let mut known = json!({});
        parts.iter().for_each(|part| merge(&mut known, part));
        funding(&known, ["markPx", "idxPx", "fundingRate", "fundingTime"])
    });
    assert!(states.eq(truth.funding));
    assert_eq!(orders.len(), truth.liquidations.len());
    for (order, expected) in orders.iter().zip(truth.liquidations) {
        let TrueLiquidation { price, size: contracts, bought } =
            liquidation(&order["details"][0], ["bkPx", "sz", "side", "buy"]);
        assert!(
            (price, bought) == (expected.price, expected.bought) && (contracts * 0.01 - expected.size).abs() < 1e-12
        );
    }
}
