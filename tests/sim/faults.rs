//! Faults of subscriptions, snapshots and connections.

use std::time::Duration;

use serde_json::json;
use tickwell::sim::{Fault, Options, Server, Source, Synthetic};
use tungstenite::Message;

use crate::client::*;
use crate::support::*;

fn under(fault: Fault, feed: Feed) -> (Vec<Message>, Server) {
    let server = feed.serve(2);
    server.inject(fault);
    let messages = read_all(&server, &mut feed.join(&server));
    assert_eq!(server.stats().faults, u64::from(fault.applies_to(feed.venue)), "{fault:?} {feed:?}");
    (messages, server)
}

#[test]
fn book_faults_show_as_each_venue_lets_them() {
    for feed in FEEDS {
        let truth = record(&feed.market(2)).1;
        let client = |fault| Client::of(feed, &under(fault, feed).0);
        assert_eq!(client(Fault::Crossed).problem, Some("crossed"), "{feed:?}");
        assert!(client(Fault::DropDelta).problem.is_some() || feed.venue == EXCHANGE.venue, "{feed:?}");
        assert_eq!((client(Fault::SnapshotTwice).snapshots, client(Fault::SnapshotNever).snapshots), (2, 0));

        let messages = under(Fault::SnapshotBeforeAck, feed).0;
        assert_eq!(Client::of(feed, &messages[..if feed.venue == "kraken" { 2 } else { 1 }]).snapshots, 1, "{feed:?}");

        let messages = under(Fault::Huge, feed).0;
        let huge = Client::of(feed, &messages);
        assert!((5_000_000..7_000_000).contains(&messages.iter().map(Message::len).max().unwrap()), "{feed:?}");
        assert!(huge.problem.is_none() && huge.distinct_tops() == truth.published_tops(), "{feed:?}");
    }
    for feed in [OKX, BYBIT_SPOT] {
        assert_eq!(Client::of(feed, &under(Fault::StaleSnapshot, feed).0).problem, Some("gap"));
    }
}

#[test]
fn a_zero_trade_takes_one_trades_id() {
    for feed in FEEDS {
        let (messages, server) = under(Fault::ZeroTrade, feed);
        let trades = Client::of(feed, &messages).trades;
        let zeroes: Vec<_> =
            trades.iter().filter(|trade| (trade.price, trade.size) == (0.0, 0.0)).map(|t| t.id).collect();
        assert_eq!((&zeroes, &server.stats().zeroed_trades), (&vec![trades[0].id], &zeroes), "{feed:?}");
    }
}

#[test]
fn a_late_snapshot_follows_deltas_and_chains_with_later_ones() {
    let server = OKX.serve_endlessly();
    server.inject(Fault::SnapshotLate);
    let mut socket = open(&server, [OKX.book("subscribe")]);
    let mut messages = read_until(&mut socket, r#""action":"update""#);
    assert_eq!(Client::of(OKX, &messages).snapshots, 0);
    messages = vec![read_until(&mut socket, "snapshot").pop().unwrap(), socket.read().unwrap()];
    assert_eq!(Client::of(OKX, &messages).problem, None);
}

#[test]
fn silence_lasts_until_the_client_subscribes_again() {
    for feed in FEEDS {
        for fault in [Fault::SilentSubscription, Fault::MuteData, Fault::MuteTrades] {
            let server = feed.serve(1);
            let silences_trades = fault == Fault::MuteTrades;
            let mut requests = [feed.book("subscribe"), feed.trades("subscribe")];
            requests.rotate_left(usize::from(silences_trades));
            let mut socket = open(&server, []);
            if fault == Fault::SilentSubscription {
                server.inject(fault);
            }
            send(&mut socket, requests[0].clone());
            wait_until(|| server.stats().subscriptions.len() == 1);
            if fault != Fault::SilentSubscription {
                server.inject(fault);
            }
            send(&mut socket, requests[1].clone());
            let client = Client::of(feed, &read_all(&server, &mut socket));
            let flows = (client.tops.len() > 1, !client.trades.is_empty());
            assert_eq!(flows, (silences_trades, !silences_trades), "{fault:?} {feed:?}");

            [feed.book("unsubscribe"), feed.book("subscribe")]
                .into_iter()
                .for_each(|request| send(&mut socket, request));
            assert_eq!(Client::of(feed, &read_all(&server, &mut socket)).snapshots, 1);
        }
    }
}

#[test]
fn connections_close_after_a_notice_at_their_age_or_oldest_first() {
    let is_closed =
        |socket: &mut Socket| std::iter::repeat_with(|| socket.read().unwrap()).any(|message| message.is_close());
    let [okx, binance] = [OKX.serve(1), serve(market("binance-spot", "BTCUSDT", 1))];
    let mut warned = [(open(&okx, []), "64008"), (connect(&binance, "/stream"), "!serverShutdown")];
    [&okx, &binance].into_iter().for_each(|server| server.inject(Fault::ShutdownNotice));
    let [mut oldest, newest] = [open(&okx, []), open(&okx, [])];
    for (socket, notice) in &mut warned {
        read_until(socket, notice);
        assert!(is_closed(socket));
    }
    wait_until(|| okx.stats().open_connections == 2);
    okx.inject(Fault::DisconnectOne);
    assert!(oldest.read().is_err());
    assert_eq!((okx.stats().open_connections, okx.stats().peers[2]), (1, newest.get_ref().local_addr().unwrap()));

    let options = flat_out(Source::Synthetic(KRAKEN.market(1)));
    let server = Server::start(Options { lifetime: Some(Duration::from_millis(50)), ..options }).unwrap();
    assert!(is_closed(&mut open(&server, [])));
}

#[test]
fn each_venue_throttles_in_its_own_style() {
    for (feed, path, status, sign) in [
        (OKX, "/api/v5/public/instruments?instType=SPOT", "429", "50011"),
        (BYBIT_SPOT, "/v5/market/instruments-info?category=spot", "200", "10006"),
        (COINBASE, "/api/v3/brokerage/market/products", "429", "limit"),
        (EXCHANGE, "/products", "429", "limit"),
        (KRAKEN, "/0/public/AssetPairs", "200", "Too many requests"),
    ] {
        let server = Server::start(Options { retry_after: 30, ..flat_out(Source::Synthetic(feed.market(1))) }).unwrap();
        server.inject(Fault::Throttle);
        let (head, body) = request(&mut dial(&server), path, "");
        assert!(&head[9..12] == status && head.contains("Retry-After: 30\r\n") && body.to_string().contains(sign));
        assert!(get(&server, path).1.to_string().contains("USD"));
    }
}

#[test]
fn a_withheld_rest_snapshot_closes_the_request() {
    let server = serve(market("binance-spot", "BTCUSDT", 1));
    server.inject(Fault::SnapshotNever);
    assert!(ureq::get(server.rest_url() + "/api/v3/depth?symbol=BTCUSDT").config().proxy(None).build().call().is_err());
    assert_eq!(server.stats().requests[0].2, 0);
}

#[test]
fn a_delisted_symbol_leaves_the_metadata_and_the_stream() {
    let markets = ["BTC-USD", "ETH-USD"].map(|symbol| (EXCHANGE.venue.to_owned(), symbol.to_owned())).into();
    let source = Source::Synthetic(Synthetic { markets, ..EXCHANGE.market(1) });
    let server = Server::start(Options { wait_for_subscribers: true, ..flat_out(source) }).unwrap();
    let ether = Feed { symbol: "ETH-USD", ..EXCHANGE };
    let mut socket = ether.join(&server);
    read_until(&mut socket, "last_match");
    server.inject(Fault::Delist);
    let messages = read_all(&server, &mut EXCHANGE.join(&server));
    assert!(messages.len() > 20 && read_all(&server, &mut socket).is_empty());
    assert_eq!(
        json!(items(&get(&server, "/products").1).iter().map(|p| &p["id"]).collect::<Vec<_>>()),
        json!(["BTC-USD"])
    );
}
