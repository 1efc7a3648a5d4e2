//! OKX: spot, swaps and dated futures. Derivatives are sized in contracts, linear or inverse.

mod frame;

use serde::Deserialize;
use serde_json::json;

use super::text::{decimal, escaped, is_misspelled, nanoseconds, query, resource, salvage};
use super::{Blame, Limit, Output, Page, Rejection, RestCall, Socket, Stream, Subscription, Traits, Venue};
use crate::json::{Parsed, Parser};
use crate::market::{Channel, HOUR, Listing, MissingTrades, SECOND};

pub struct Okx;

const TRAITS: Traits = Traits {
    name: "okx",
    ws_url: "wss://ws.okx.com/ws/v5/public",
    rest_url: "https://www.okx.com",
    // Only single fills can be fetched again after a gap.
    trades: &[false, true],
    depths: &[],
    default_depth: 400,
    snapshots_in_stream: true,
    shared_ids: true,
    needs_listings: true,
    requests: Limit { amount: 20, per: 2 * SECOND },
    connections: Limit { amount: 3, per: SECOND },
    messages: None,
    messages_per_connection: Some(Limit { amount: 480, per: HOUR }),
    lifetime: None,
    ping: Some("ping"),
    greeting: None,
    forbidden_for: None,
};

/// OKX advises fewer than 30 deep books on a connection.
const SYMBOLS_PER_SOCKET: usize = 25;
const FILLS_PER_SOCKET: usize = 200;

impl Venue for Okx {
    fn traits(&self) -> &Traits {
        &TRAITS
    }

    fn read_symbol(&self, symbol: &str) -> Result<Listing, &'static str> {
        match symbol.split('-').collect::<Vec<_>>()[..] {
            _ if is_misspelled(symbol, "-_") => None,
            [base, quote] => Some((Listing::SPOT, base, quote)),
            [base, quote, "SWAP"] => Some((Listing::PERPETUAL, base, quote)),
            [base, quote, _] => Some((Listing::FUTURE, base, quote)),
            _ => None,
        }
        .map(|(kind, base, quote)| Listing::plain(kind, base, quote.split('_').next().unwrap_or(quote), true))
        .ok_or("OKX writes symbols as BTC-USDT, BTC-USDT-SWAP or BTC-USD-270326")
    }

    fn sockets(&self, subscription: &Subscription) -> Vec<Socket> {
        let (channels, fills) =
            ([Channel::Depth, Channel::Quotes, subscription.trades()], !subscription.aggregated_trades);
        let mut sockets = subscription.sockets_of(self, SYMBOLS_PER_SOCKET, &channels[..if fills { 2 } else { 3 }]);
        let url = format!("{}/business", subscription.ws_url.trim_end_matches("/public"));
        for symbols in subscription.symbols.chunks(FILLS_PER_SOCKET).filter(|_| fills) {
            sockets.push(Socket {
                url: url.clone(),
                streams: Subscription::streams(symbols, &channels[2..]),
                streams_in_url: false,
            });
        }
        sockets
    }

    fn messages(&self, _: &Subscription, streams: &[Stream], subscribe: bool) -> Vec<String> {
        let mut args = Vec::new();
        for Stream { symbol, channel } in streams {
            let of_symbol = |channel: &str| json!({ "channel": channel, "instId": symbol });
            let index = json!({ "channel": "index-tickers", "instId": symbol.trim_end_matches("-SWAP") });
            let liquidations = json!({ "channel": "liquidation-orders", "instType": "SWAP" });
            match channel {
                Channel::Depth => args.push(of_symbol("books")),
                Channel::Quotes => args.push(of_symbol("bbo-tbt")),
                Channel::Trades { aggregated } => {
                    args.push(of_symbol(if *aggregated { "trades" } else { "trades-all" }))
                }
                Channel::Funding => args.extend([of_symbol("mark-price"), of_symbol("funding-rate"), index]),
                // One subscription serves every swap.
                Channel::Liquidations if subscribe && !args.contains(&liquidations) => args.push(liquidations),
                Channel::Liquidations => {}
            }
        }
        let op = if subscribe { "subscribe" } else { "unsubscribe" };
        args.chunks(400).map(|args| json!({ "op": op, "args": args }).to_string()).collect()
    }

    fn listing_calls(&self, rest_url: &str, symbols: &[&str]) -> Vec<RestCall> {
        let types = [(Listing::SPOT, "SPOT"), (Listing::PERPETUAL, "SWAP"), (Listing::FUTURE, "FUTURES")].into_iter();
        let needed =
            types.filter(|(kind, _)| symbols.iter().any(|it| self.read_symbol(it).is_ok_and(|it| it.kind == *kind)));
        needed
            .map(|(_, name)| RestCall {
                url: format!("{rest_url}/api/v5/public/instruments?instType={name}"),
                weight: 1,
            })
            .collect()
    }

    fn listings(&self, url: &str, body: &str) -> Option<serde_json::Result<Page>> {
        #[derive(Deserialize)]
        struct Reply {
            data: Vec<Instrument>,
        }
        let page = |reply: Reply| {
            let listings = reply.data.into_iter().filter_map(|it| Some((it.inst_id.clone(), it.listing()?))).collect();
            Page { listings, is_whole: false, next: None }
        };
        (resource(url).next()? == "instruments").then(|| serde_json::from_str(body).map(page))
    }

    fn backfill_call(&self, subscription: &Subscription, symbol: &str, missing: &MissingTrades) -> Option<RestCall> {
        let (base, after) = (&subscription.rest_url, missing.last_id.min(missing.first_id + 99) + 1);
        let url =
            format!("{base}/api/v5/market/history-trades?instId={}&type=1&after={after}&limit=100", escaped(symbol));
        (!subscription.aggregated_trades).then_some(RestCall { url, weight: 1 })
    }

    fn rejection(&self, body: &str) -> Option<Rejection> {
        #[derive(Deserialize)]
        struct Reply {
            code: String,
            msg: String,
        }
        let Reply { code, msg } = serde_json::from_str(body).ok().filter(|reply: &Reply| reply.code != "0")?;
        Some(Rejection { throttled: code == "50011", reason: format!("code {code}: {msg:.80}") })
    }

    fn frame(&self, text: &str, parser: &mut Parser, out: &mut Output) -> Parsed<()> {
        if text == "pong" { Ok(()) } else { parser.parse(text, &mut frame::Frame { out, is_history: false }) }
    }

    fn blame(&self, text: &str) -> Blame {
        Blame { symbol: salvage(text, "instId").map(str::to_owned), is_book: salvage(text, "channel") == Some("books") }
    }

    fn response(&self, url: &str, body: &str, parser: &mut Parser, out: &mut Output) -> Option<Parsed<()>> {
        let symbol = query(url, "instId").filter(|_| resource(url).next() == Some("history-trades"))?;
        let slot = out.slot(symbol.as_bytes())?;
        Some(parser.parse(body, &mut frame::Frame { out, is_history: true }).map(|()| out.finish_backfill(slot)))
    }
}

/// Fields that do not apply are empty.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Instrument {
    inst_id: String,
    settle_ccy: String,
    ct_type: String,
    ct_val: String,
    ct_mult: String,
    exp_time: String,
    tick_sz: String,
    lot_sz: String,
    min_sz: String,
    state: String,
}

impl Instrument {
    fn listing(&self) -> Option<Listing> {
        let spelled = Okx.read_symbol(&self.inst_id).ok()?;
        let plain = Listing::plain(&spelled.kind, &spelled.base, &spelled.quote, self.state == "live");
        let contract_size = match plain.kind.as_str() {
            Listing::SPOT => plain.contract_size?,
            _ => decimal(&self.ct_val)?.checked_mul(decimal(&self.ct_mult).or(plain.contract_size)?)?,
        };
        let converted = |contracts: &str| decimal(contracts)?.checked_mul(contract_size);
        Some(Listing {
            settlement: if self.settle_ccy.is_empty() { &plain.quote } else { &self.settle_ccy }.clone(),
            inverse: self.ct_type == "inverse",
            contract_size: Some(contract_size),
            expiry: self.exp_time.parse().ok().and_then(nanoseconds),
            tick: decimal(&self.tick_sz),
            lot: converted(&self.lot_sz),
            min_size: converted(&self.min_sz),
            ..plain
        })
    }
}
