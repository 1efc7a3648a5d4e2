//! The protocols of the venues that send snapshots in the stream.

use serde_json::{Value, json};
use tickwell::sim::{Server, Source, Synthetic, Truth};
use tungstenite::Message;

use crate::client::*;
use crate::support::*;

fn on_the_public_channel(feed: Feed, truth: &Truth) -> &[tickwell::sim::TrueTrade] {
    if feed.venue == "okx" { &truth.aggregates } else { &truth.trades }
}

fn serve_many(venue: &str, symbols: impl Iterator<Item = String>) -> Server {
    serve(Synthetic { markets: symbols.map(|symbol| (venue.to_owned(), symbol)).collect(), ..market("", "", 0) })
}

#[test]
fn each_documented_procedure_gives_the_true_book_and_trades() {
    for feed in FEEDS {
        let (truth, server) = (record(&feed.market(4)).1, feed.serve(4));
        let client = Client::of(feed, &read_all(&server, &mut feed.join(&server)));
        assert_eq!((client.problem, client.snapshots, server.stats().last_violation), (None, 1, None), "{feed:?}");
        assert!(client.tops.len() > 30 && client.distinct_tops() == truth.published_tops(), "{feed:?}");
        assert!(client.tops.iter().all(|(id, top)| id.is_none_or(|id| truth.top_at(id) == Some(top))), "{feed:?}");
        assert_eq!(client.trades, on_the_public_channel(feed, &truth), "{feed:?}");
        let last_past = client.past_trades.last().map(|past| past.id + 1);
        assert_eq!(last_past, (feed.depth.is_none() || feed.venue == "kraken").then_some(truth.trades[0].id));
    }
}

#[test]
fn a_snapshot_taken_at_any_moment_chains_with_what_follows() {
    let deep = [Feed { depth: Some(200), ..BYBIT_LINEAR }, Feed { depth: Some(10), ..KRAKEN }];
    for feed in FEEDS.into_iter().chain(deep) {
        let truth = record(&feed.market(6)).1;
        let options = tickwell::sim::Options { speed: 20.0, ..flat_out(Source::Synthetic(feed.market(6))) };
        let server = Server::start(options).unwrap();
        let (mut socket, mut messages) = (feed.join(&server), Vec::new());
        for _ in 0..3 {
            while !server.finished() && server.stats().frames < 10 * (server.stats().subscriptions.len() as u64) {
                socket.send(Message::Ping("".into())).unwrap();
                messages
                    .extend(std::iter::repeat_with(|| socket.read().unwrap()).take_while(|message| !message.is_pong()));
            }
            [feed.book("unsubscribe"), feed.book("subscribe")]
                .into_iter()
                .for_each(|request| send(&mut socket, request));
        }
        messages.extend(read_all(&server, &mut socket));
        let client = Client::of(feed, &messages);
        assert_eq!((client.problem, client.snapshots), (None, 4), "{feed:?}");
        assert_eq!(client.distinct_tops().last(), truth.published_tops().last().as_ref().copied(), "{feed:?}");
        assert!(on_the_public_channel(feed, &truth).ends_with(&client.trades), "{feed:?}");
    }
}

#[test]
fn two_connections_get_the_same_bytes() {
    for feed in [OKX, BYBIT_LINEAR, EXCHANGE, KRAKEN] {
        let server = feed.serve(1);
        let mut first = open(&server, [feed.book("subscribe")]);
        read_until(&mut first, if feed.venue == "kraken" { "checksum" } else { "snapshot" });
        let mut second = feed.join(&server);
        let [first, second] = std::thread::scope(|scope| {
            [&mut first, &mut second].map(|socket| scope.spawn(|| read_all(&server, socket))).map(|t| t.join().unwrap())
        });
        let deltas: Vec<_> = first.iter().filter(|message| message.len() > 100).collect();
        assert!(deltas.len() > 5 && deltas.iter().all(|delta| second.contains(delta)), "{feed:?}");
    }
}

#[test]
fn quotes_are_the_true_top_at_their_id() {
    for (feed, key, sides) in [(OKX, "seqId", ["bids", "asks"]), (BYBIT_SPOT, "seq", ["b", "a"])] {
        let (truth, server) = (record(&feed.market(2)).1, serve(feed.market(2)));
        let mut socket = open(&server, [feed.request("subscribe", ["bbo-tbt", "orderbook.1", "", "", ""])]);
        let messages = read_all(&server, &mut socket);
        assert!(messages.len() > 30);
        for message in &messages[1..] {
            let data = parse(message.to_text().unwrap())["data"].take();
            let quote = data.get(0).unwrap_or(&data);
            let top = truth.top_at(id(quote, key)).unwrap();
            assert_eq!(
                sides.map(|side| (number(&quote[side][0][0]), number(&quote[side][0][1]))),
                [top.bids[0], top.asks[0]]
            );
        }
    }
}

#[test]
fn okx_counts_contracts_and_serves_single_fills_on_its_business_endpoint() {
    for (symbol, kind) in [("BTC-USDT-SWAP", "SWAP"), ("BTC-USD-SWAP", "SWAP"), ("ETH-USD-270326", "FUTURES")] {
        let feed = Feed { symbol, ..OKX };
        let (truth, server) = (record(&feed.market(2)).1, serve(feed.market(2)));
        let spec = get(&server, &format!("/api/v5/public/instruments?instType={kind}")).1["data"][0].take();
        assert_eq!(spec["expTime"], if kind == "SWAP" { "" } else { "1806048000000" });
        let mut socket = connect(&server, "/ws/v5/business");
        send(&mut socket, feed.request("subscribe", ["trades-all"; 5]));
        let fills = Client::of(feed, &read_all(&server, &mut socket)).trades;
        assert!(fills.len() > 20 && fills.len() == truth.trades.len());
        for (fill, expected) in fills.iter().zip(&truth.trades) {
            let base = fill.size * number(&spec["ctVal"]) / if spec["ctType"] == "inverse" { fill.price } else { 1.0 };
            assert!(fill.id == expected.id && (base / expected.size - 1.0).abs() < 1e-12, "{symbol}");
        }
    }
}

#[test]
fn an_unknown_symbol_draws_the_venues_error_and_is_no_violation() {
    let errors = ["60018", "handler not found", "handler not found", "failure", "not a valid product", "not supported"];
    for (feed, error) in FEEDS.into_iter().zip(errors) {
        let server = feed.serve(1);
        read_until(&mut open(&server, [Feed { symbol: "NOPE", ..feed }.book("subscribe")]), error);
        assert_eq!((server.stats().violations, server.stats().subscriptions.len()), (0, 1), "{feed:?}");
    }
}

#[test]
fn mistakes_are_refused_and_counted() {
    let eleven: Vec<_> = (0..11).map(|index| format!("publicTrade.S{index}")).collect();
    let cases = [
        (OKX, vec![OKX.request("subscribe", ["trades-all"; 5])], "64001"),
        (OKX, vec![json!({"op": "ping"})], "60012"),
        (BYBIT_SPOT, vec![json!({"op": "subscribe", "args": eleven})], "args size >10"),
        (BYBIT_LINEAR, vec![Feed { depth: Some(500), ..BYBIT_LINEAR }.book("subscribe")], "handler not found"),
        (BYBIT_LINEAR, vec![BYBIT_LINEAR.book("subscribe"); 2], "already subscribed"),
        (EXCHANGE, vec![EXCHANGE.request("subscribe", ["level2"; 5])], "authentication"),
        (KRAKEN, vec![Feed { depth: Some(50), ..KRAKEN }.book("subscribe")], "depth not supported"),
        (KRAKEN, vec![KRAKEN.book("subscribe"), Feed { depth: None, ..KRAKEN }.book("unsubscribe")], "Not Found"),
    ];
    for (feed, requests, error) in cases {
        let server = feed.serve(1);
        read_until(&mut open(&server, requests), error);
        assert!(server.stats().violations == 1 && server.stats().last_violation.unwrap().contains(error));
    }

    let products: Vec<_> = (0..31).map(|index| format!("C{index}-USD")).collect();
    let server = serve_many("coinbase", products.iter().cloned());
    let request = |products| json!({"type": "subscribe", "channel": "level2", "product_ids": products});
    let messages = read_until(&mut open(&server, [request(&products[..30]), request(&products[30..])]), "too many L2");
    assert_eq!((Client::of(COINBASE, &messages).snapshots, server.stats().violations), (30, 1));

    let server = OKX.serve(1);
    let _socket = open(&server, vec![OKX.book("unsubscribe"); 481]);
    wait_until(|| server.stats().subscriptions.len() == 481);
    assert!(server.stats().violations == 1 && server.stats().last_violation.unwrap().contains("480"));
}

#[test]
fn each_keep_alive_is_answered() {
    for (feed, ping, pong) in [
        (OKX, "ping", "pong"),
        (BYBIT_SPOT, r#"{"op":"ping"}"#, r#""ret_msg":"pong""#),
        (KRAKEN, r#"{"method":"ping"}"#, "pong"),
    ] {
        let server = feed.serve(1);
        let mut socket = open(&server, []);
        socket.send(Message::text(ping)).unwrap();
        read_until(&mut socket, pong);
        assert_eq!(server.stats().violations, 0);
    }
    let beats = [(COINBASE, "heartbeat_counter"), (EXCHANGE, "last_trade_id"), (KRAKEN, r#"{"channel":"heartbeat"}"#)];
    let servers = beats.map(|(feed, _)| feed.serve(1));
    let subscribe =
        |index: usize| beats[index].0.request("subscribe", ["", "", "heartbeats", "heartbeat", "instrument"]);
    for (index, mut socket) in [0, 1, 2].map(|index| (index, open(&servers[index], [subscribe(index)]))) {
        read_until(&mut socket, beats[index].1);
    }
}

#[test]
fn bybit_pages_its_linear_instruments() {
    let symbols: Vec<_> = (0..7).map(|index| format!("C{index}USDT")).collect();
    let server = serve_many("bybit-linear", symbols.iter().cloned());
    let (mut cursor, mut listed) = (String::new(), Vec::<Value>::new());
    while listed.is_empty() || !cursor.is_empty() {
        let page = get(&server, &format!("/v5/market/instruments-info?category=linear&limit=1000&cursor={cursor}")).1;
        listed.extend(items(&page["result"]["list"]).iter().map(|listing| listing["symbol"].clone()));
        cursor = page["result"]["nextPageCursor"].as_str().unwrap().to_owned();
    }
    assert_eq!((json!(listed), server.stats().requests.len()), (json!(symbols), 3));
}

#[test]
fn a_capture_of_each_venue_is_served_with_its_metadata() {
    for feed in FEEDS {
        let (capture, truth) = record(&feed.market(1));
        let (_file, options) = save(&capture);
        let server = Server::start(options).unwrap();
        assert_eq!(
            (server.feeds()[0].trades, &server.feeds()[0].symbols[..]),
            ("fills", &[feed.symbol.to_owned()][..])
        );
        let (url, body) =
            capture.lines().nth(1).unwrap().split_once("sim.invalid").unwrap().1.split_once('\t').unwrap();
        assert_eq!(get(&server, url).1, parse(body));

        let messages = read_all(&server, &mut open(&server, [feed.book("subscribe")]));
        let client = Client::of(feed, &messages);
        assert!(client.problem.is_none() && client.distinct_tops() == truth.published_tops(), "{feed:?}");
        let is_recorded = |message: &&Message| capture.contains(message.to_text().unwrap());
        assert!(feed.venue == "coinbase" || messages.iter().filter(is_recorded).count() >= client.tops.len());
    }
}
