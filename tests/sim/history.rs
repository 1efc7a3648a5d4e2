//! Past trades over REST.

use serde_json::Value;
use tickwell::sim::{Options, Server, Source, Truth};

use crate::client::*;
use crate::support::*;

fn played(venue: &str, symbol: &str) -> (Server, Truth) {
    let market = market(venue, symbol, 3);
    let server = Server::start(Options { speed: 1e6, ..Options::new(Source::Synthetic(market.clone())) }).unwrap();
    wait_until(|| server.finished());
    (server, record(&market).1)
}

#[test]
fn binance_pages_forward_from_an_id() {
    let aggregate = ["a", "p", "q", "m", "false"];
    for (venue, path, keys) in [
        ("binance-spot", "/api/v3/historicalTrades", ["id", "price", "qty", "isBuyerMaker", "false"]),
        ("binance-spot", "/api/v3/aggTrades", aggregate),
        ("binance-usdm", "/fapi/v1/aggTrades", aggregate),
    ] {
        let (server, truth) = played(venue, "BTCUSDT");
        let expected = if keys == aggregate { &truth.aggregates[5..15] } else { &truth.trades[5..15] };
        let body = get(&server, &format!("{path}?symbol=BTCUSDT&fromId={}&limit=10", expected[0].id)).1;
        assert_eq!(trades(items(&body), keys), expected);
        assert_eq!(get(&server, &format!("{path}?symbol=BTCUSDT&limit=1001")).0, 400);
    }
}

#[test]
fn okx_and_coinbase_exchange_page_backward_from_an_id() {
    for (feed, path, keys) in [
        (OKX, "/api/v5/market/history-trades?instId=BTC-USDT&type=1&", ["tradeId", "px", "sz", "side", "buy"]),
        (EXCHANGE, "/products/BTC-USD/trades?", ["trade_id", "price", "size", "side", "sell"]),
    ] {
        let (server, truth) = played(feed.venue, feed.symbol);
        let body = get(&server, &format!("{path}after={}&limit=10", truth.trades[15].id)).1;
        assert_eq!(trades(items(body.get("data").unwrap_or(&body)).iter().rev(), keys), truth.trades[5..15]);
    }
}

#[test]
fn coinbase_selects_by_time() {
    let (server, truth) = played(COINBASE.venue, COINBASE.symbol);
    let between = |times: &str| {
        let body = get(&server, &format!("/api/v3/brokerage/market/products/BTC-USD/ticker?limit=10&{times}")).1;
        trades(items(&body["trades"]).iter().rev(), ["trade_id", "price", "size", "side", "SELL"])
    };
    assert_eq!(between("start=1&end=4000000000"), truth.trades[truth.trades.len() - 10..]);
    assert!(between("start=1&end=2").is_empty() && between("start=4000000000").is_empty());
}

#[test]
fn kraken_pages_forward_by_time_without_losing_a_fill() {
    let (server, truth) = played(KRAKEN.venue, KRAKEN.symbol);
    let (mut since, mut ids) = (Value::from("0"), Vec::new());
    while ids.last() != truth.trades.last().map(|trade| &trade.id) {
        let page = get(&server, &format!("/0/public/Trades?pair=BTC/USD&since={}&count=7", since.as_str().unwrap())).1;
        assert!((1..=7).contains(&items(&page["result"]["BTC/USD"]).len()));
        ids.extend(items(&page["result"]["BTC/USD"]).iter().map(|row| row[6].as_u64().unwrap()));
        since = page["result"]["last"].clone();
    }
    assert!(ids.ends_with(&truth.trades.iter().map(|trade| trade.id).collect::<Vec<_>>()));
}
