//! Binance, and through it what all venues share: HTTP, TLS, pings, captures and faults on the wire.

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tickwell::sim::{Fault, Options, ServedFeed, Server, Source, Synthetic, Top, TrueTrade, Truth};
use tungstenite::Message;
use tungstenite::protocol::frame::FrameSocket;

use crate::support::*;

const SPOT: &str = "binance-spot";
const USDM: &str = "binance-usdm";
const ALL: &str = "/stream?streams=btcusdt@depth@100ms/btcusdt@bookTicker/btcusdt@trade";
const DEPTH: &str = "/api/v3/depth?symbol=BTCUSDT&limit=1000";
const SUBSCRIBE: &str = r#"{"method":"SUBSCRIBE","params":["btcusdt@trade"],"id":1}"#;

fn data(messages: &[Message]) -> Vec<Value> {
    messages.iter().map(|message| parse(message.to_text().unwrap())["data"].take()).collect()
}

fn of_kind<'a>(messages: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    messages.iter().filter(move |message| message["e"].as_str().unwrap_or("bookTicker") == kind)
}

fn trades(messages: &[Value]) -> Vec<TrueTrade> {
    let trade = |t: &Value| TrueTrade {
        id: id(t, "t"),
        price: number(&t["p"]),
        size: number(&t["q"]),
        bought: t["m"] == false,
    };
    of_kind(messages, "trade").map(trade).collect()
}

fn true_top(truth: &Truth, update_id: u64) -> &Top {
    truth.top_at(update_id).unwrap()
}

/// Bids and asks, keyed by the bits of the price, which sort as positive prices do.
#[derive(Default)]
struct Book([BTreeMap<u64, f64>; 2]);

impl Book {
    fn apply(&mut self, message: &Value, keys: [&str; 2]) -> Top {
        for (side, key) in self.0.iter_mut().zip(keys) {
            for level in message[key].as_array().unwrap() {
                let (price, size) = (number(&level[0]).to_bits(), number(&level[1]));
                if size == 0.0 {
                    side.remove(&price)
                } else {
                    side.insert(price, size)
                };
            }
        }
        let level = |(&price, &size)| (f64::from_bits(price), size);
        Top {
            bids: self.0[0].iter().rev().take(10).map(level).collect(),
            asks: self.0[1].iter().take(10).map(level).collect(),
        }
    }
}

/// Follows the venue's procedure and compares each book with the truth. Returns the number of deltas applied.
fn follow(snapshot: &Value, messages: &[Value], truth: &Truth) -> Result<usize, &'static str> {
    let (mut book, mut last, mut applied) = (Book::default(), id(snapshot, "lastUpdateId"), 0);
    assert_eq!(&book.apply(snapshot, ["bids", "asks"]), true_top(truth, last));
    for delta in of_kind(messages, "depthUpdate") {
        let follows = match delta["pu"].as_u64() {
            _ if applied == 0 && id(delta, "u") <= last => continue,
            Some(previous) => previous == last,
            None => id(delta, "U") == last + 1,
        };
        let spans_snapshot = applied == 0 && id(delta, "U") <= last;
        if !follows && !spans_snapshot {
            return Err("gap");
        }
        (last, applied) = (id(delta, "u"), applied + 1);
        let top = book.apply(delta, ["b", "a"]);
        if top.bids[0].0 >= top.asks[0].0 {
            return Err("crossed");
        }
        assert_eq!(&top, true_top(truth, last));
    }
    Ok(applied)
}

#[test]
fn the_documented_procedure_gives_the_true_book_and_trades() {
    for (venue, route, rest) in [(SPOT, "", "/api/v3"), (USDM, "/public", "/fapi/v1")] {
        let market = market(venue, "BTCUSDT", 5);
        let truth = record(&market).1;
        let paced = Server::start(Options { speed: 10.0, ..Options::new(Source::Synthetic(market.clone())) }).unwrap();
        let depth = format!("{rest}/depth?symbol=BTCUSDT&limit=1000");
        wait_until(|| id(&get(&paced, &depth).1, "lastUpdateId") > *truth.tops.keys().nth(1).unwrap());
        let midway = get(&paced, &depth).1;

        let server = serve(market);
        let opening = get(&server, &depth).1;
        let messages = data(&read_all(&server, &mut connect(&server, &format!("{route}{ALL}"))));
        assert!(follow(&opening, &messages, &truth).unwrap() > 40);
        follow(&midway, &messages, &truth).unwrap();
        let last_sent = id(of_kind(&messages, "depthUpdate").last().unwrap(), "u");
        assert_eq!(get(&server, &depth).1["lastUpdateId"], last_sent);
        assert_eq!(trades(&messages), truth.trades);
        assert_eq!(server.stats().frames, messages.len() as u64);

        let level = |quote: &Value, price: &str, size: &str| (number(&quote[price]), number(&quote[size]));
        let quotes = of_kind(&messages, "bookTicker").map(|q| (id(q, "u"), (level(q, "b", "B"), level(q, "a", "A"))));
        let mut changes: Vec<_> = truth.tops.iter().map(|(&id, top)| (id, (top.bids[0], top.asks[0]))).collect();
        changes.dedup_by_key(|change| change.1);
        assert_eq!(quotes.collect::<Vec<_>>(), changes[1..]);
    }
}

#[test]
fn the_market_is_lifelike() {
    for (venue, symbol) in [(SPOT, "BTCUSDT"), (USDM, "ETHUSDT"), (USDM, "ANYUSDT")] {
        let (capture, truth) = record(&market(venue, symbol, 30));
        let messages: Vec<_> = payloads(&capture, "recv").iter().map(|frame| parse(frame)["data"].take()).collect();
        assert!(follow(&parse(payloads(&capture, "http")[1]), &messages, &truth).unwrap() > 100);
        let mut top = truth.tops.values().next().unwrap();
        for message in &messages {
            if message["e"] == "trade" {
                let resting = if message["m"] == true { top.bids[0] } else { top.asks[0] };
                assert!(number(&message["p"]) == resting.0 && number(&message["q"]) <= resting.1, "{message}");
            } else if message["B"].is_string() {
                top = true_top(&truth, id(message, "u"));
            }
        }
        let prices: HashSet<_> = truth.trades.iter().map(|trade| trade.price.to_bits()).collect();
        assert!(prices.len() > 3, "{symbol} traded at {} prices", prices.len());
        assert!(symbol == "ANYUSDT" || (100..600).contains(&(messages.len() / 30)), "{} frames", messages.len());
    }
}

#[test]
fn a_seed_fixes_the_capture_and_each_instrument_by_itself() {
    let alone = market(USDM, "SOLUSDT", 2);
    assert!(record(&alone) == record(&alone));
    assert_ne!(record(&alone).1.trades, record(&Synthetic { seed: 8, ..alone.clone() }).1.trades);
    let mut in_company = alone.clone();
    in_company.markets.push((SPOT.into(), "ETHUSDT".into()));
    assert!(record(&alone).1 == record(&in_company).1);
}

#[test]
fn futures_deliver_each_stream_on_its_own_route_and_aggregates_add_up() {
    let market = market(USDM, "BTCUSDT", 3);
    let truth = record(&market).1;
    let server = Server::start(Options { wait_for_subscribers: true, ..flat_out(Source::Synthetic(market)) }).unwrap();
    let streams = "stream?streams=btcusdt@depth/btcusdt@aggTrade";
    let mut sockets = ["public", "market"].map(|route| connect(&server, &format!("/{route}/{streams}")));
    let [deltas, aggregates] = sockets.each_mut().map(|socket| data(&read_all(&server, socket)));
    assert!(!deltas.is_empty() && deltas.iter().all(|message| message["e"] == "depthUpdate"));
    assert!(aggregates.len() < truth.trades.len());
    let mut fills = truth.trades.iter();
    for aggregate in &aggregates {
        let merged: Vec<_> = fills.by_ref().take((id(aggregate, "l") - id(aggregate, "f") + 1) as usize).collect();
        assert_eq!(merged[0].id, id(aggregate, "f"));
        assert!(merged.iter().all(|fill| fill.price == number(&aggregate["p"]) && aggregate["m"] == !fill.bought));
        assert!((merged.iter().map(|fill| fill.size).sum::<f64>() - number(&aggregate["q"])).abs() < 1e-9);
    }
    assert_eq!(fills.next(), None);
}

#[test]
fn commands_change_subscriptions() {
    let server = serve(Synthetic { duration: None, ..market(SPOT, "币安USDT", 0) });
    let mut socket = connect(&server, "/ws?timeUnit=MICROSECOND");
    let command =
        |method, id| Message::text(json!({"method": method, "params": ["币安usdt@trade"], "id": id}).to_string());
    socket.send(command("SUBSCRIBE", 1)).unwrap();
    assert_eq!(socket.read().unwrap(), Message::text(r#"{"result":null,"id":1}"#));
    let trade = next_json(&mut socket);
    assert_eq!((trade["s"].as_str(), trade["T"].to_string().len()), (Some("币安USDT"), 16));
    assert_eq!(trade["p"].as_str().unwrap().split_once('.').unwrap().1.len(), 8);

    socket.send(command("UNSUBSCRIBE", 2)).unwrap();
    while next_json(&mut socket)["id"] != 2 {}
    let trade = next_json(&mut connect(&server, "/ws/%E5%B8%81%E5%AE%89usdt@trade"));
    assert_eq!(trade["T"].to_string().len(), 13);
    for (text, code) in [("{", 3), (r#"{"method":"DANCE"}"#, 2)] {
        socket.send(Message::text(text)).unwrap();
        assert_eq!(next_json(&mut socket)["code"], code);
    }
    assert_eq!(get(&server, "/api/v3/depth?symbol=%E5%B8%81%E5%AE%89USDT").0, 200);
}

#[test]
fn rest_checks_its_parameters_and_keeps_connections_as_asked() {
    let server = serve(market(USDM, "BTCUSDT", 1));
    let mut socket = dial(&server);
    let listing = request(&mut socket, "/fapi/v1/exchangeInfo", "").1["symbols"][0].take();
    assert_eq!((&listing["baseAsset"], &listing["filters"][0]["tickSize"]), (&json!("BTC"), &json!("0.10")));
    let book = request(&mut socket, "/fapi/v1/depth?symbol=BTCUSDT&limit=50", "Connection: close\r\n").1;
    assert_eq!(["bids", "asks"].map(|side| book[side].as_array().unwrap().len()), [50, 50]);
    assert_eq!(socket.read(&mut [0]).unwrap(), 0);
    assert_eq!(get(&server, "/fapi/v1/depth?symbol=NOPE").1["code"], -1121);
    get(&server, "/fapi/v1/depth?symbol=BTCUSDT&limit=51");
    get(&server, DEPTH);
    let statuses: Vec<_> = server.stats().requests.iter().map(|request| request.2).collect();
    assert_eq!(statuses, [200, 200, 400, 400, 404]);
}

#[test]
fn only_a_matching_pong_keeps_a_connection() {
    let options = flat_out(Source::Synthetic(market(SPOT, "BTCUSDT", 1)));
    let server = Server::start(Options { ping_interval: Duration::from_millis(20), ..options }).unwrap();
    let mut polite = connect(&server, "/ws");
    let mut rude = connect(&server, "/ws");
    rude.send(Message::Pong("unprompted".into())).unwrap();
    let rude = std::thread::spawn(move || {
        let mut unanswered = Vec::new();
        rude.get_mut().read_to_end(&mut unanswered).map(|_| unanswered)
    });
    let mut pings = 0;
    while !rude.is_finished() {
        assert!(polite.read().unwrap().is_ping());
        pings += 1;
    }
    assert!(rude.join().unwrap().unwrap().ends_with(b"Pong timeout"));
    polite.send(Message::Ping("still there?".into())).unwrap();
    while polite.read().unwrap() != Message::Pong("still there?".into()) {}
    assert!(pings > 0 && server.stats().pongs > 0);
}

#[test]
fn tls_serves_everything_to_a_client_that_trusts_the_authority_and_reads_late() {
    let market = market(SPOT, "BTCUSDT", 20);
    let truth = record(&market).1;
    let server = Server::start(Options { tls: true, ..flat_out(Source::Synthetic(market)) }).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(server.ca_pem().unwrap().as_bytes()).unwrap()).unwrap();
    #[expect(deprecated, reason = "ring is the only provider built in")]
    let config = Arc::new(rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth());
    let secure = |name: &'static str| {
        let tls = rustls::ClientConnection::new(Arc::clone(&config), name.try_into().unwrap()).unwrap();
        rustls::StreamOwned::new(tls, dial(&server))
    };
    assert!(server.rest_url().starts_with("https://"));
    let snapshot = request(&mut secure("localhost"), DEPTH, "").1;

    // More than the socket can hold, so the market has to wait.
    server.inject(Fault::Oversized);
    let config = tungstenite::protocol::WebSocketConfig::default().max_frame_size(None);
    let handshake = tungstenite::client::client_with_config(server.ws_url() + ALL, secure("127.0.0.1"), Some(config));
    let mut socket = handshake.unwrap().0;
    wait_until(|| server.stats().faults == 1);
    assert!(!server.finished());
    assert_eq!(socket.read().unwrap().len(), 20 << 20);
    let mut messages: Vec<Value> = Vec::new();
    while messages.last().is_none_or(|message| message["t"] != truth.trades.last().unwrap().id) {
        messages.push(next_json(&mut socket)["data"].take());
    }
    assert_eq!(trades(&messages), truth.trades);
    assert!(follow(&snapshot, &messages, &truth).unwrap() > 100);
}

#[test]
fn a_capture_is_served_byte_for_byte_with_current_snapshots() {
    let (capture, truth) = record(&market(USDM, "BTCUSDT", 3));
    let (_file, options) = save(&capture);
    let server = Server::start(options).unwrap();
    let (symbols, ws_url, rest_url) = (vec!["BTCUSDT".into()], server.ws_url(), server.rest_url());
    assert_eq!(server.feeds(), [ServedFeed { venue: USDM.into(), symbols, trades: "fills", ws_url, rest_url }]);
    assert_eq!(get(&server, "/fapi/v1/exchangeInfo").1, parse(payloads(&capture, "http")[0]));
    let depth = "/fapi/v1/depth?symbol=BTCUSDT&limit=1000";
    let (early, messages) = std::thread::scope(|scope| {
        let early = scope.spawn(|| get(&server, depth).1);
        let messages = read_all(&server, &mut connect(&server, &format!("/public{}", ALL.replace("100ms", "500ms"))));
        (early.join().unwrap(), messages)
    });
    assert!(messages.iter().map(|message| message.to_text().unwrap()).eq(payloads(&capture, "recv")));
    follow(&early, &data(&messages), &truth).unwrap();
    assert_eq!(follow(&get(&server, depth).1, &data(&messages), &truth), Ok(0));
    assert_eq!(server.failure(), None);
}

#[test]
fn a_capture_of_frames_alone_plays_to_a_partial_subscriber() {
    let (capture, truth) = record(&market(SPOT, "BTCUSDT", 1));
    let (_file, options) =
        save(&capture.split_inclusive('\n').filter(|line| !line.contains("\thttp\t")).collect::<String>());
    let server = Server::start(options).unwrap();
    let messages = read_all(&server, &mut connect(&server, "/ws/btcusdt@trade"));
    let bare: Vec<_> = messages.iter().map(|message| parse(message.to_text().unwrap())).collect();
    assert_eq!((bare.len(), trades(&bare)), (truth.trades.len(), truth.trades));
    assert_eq!(get(&server, "/api/v3/exchangeInfo").1["symbols"][0]["symbol"], "BTCUSDT");
    assert_eq!(get(&server, DEPTH).0, 503);
}

#[test]
fn errors_say_what_is_wrong() {
    let refusal = |options| format!("{:#}", Server::start(options).err().unwrap());
    assert!(refusal(flat_out(Source::Synthetic(market("nasdaq", "A", 1)))).contains("venue `nasdaq`"));
    assert!(refusal(flat_out(Source::Synthetic(market(SPOT, "btcusdt", 1)))).contains("upper-case"));
    let (file, options) = save("#tickwell-capture 1\nnonsense\n");
    assert!(refusal(options).starts_with(&format!("{}:2: ", file.path().display())));

    let (file, options) = save(&record(&market(SPOT, "BTCUSDT", 1)).0);
    let server = Server::start(options.clone()).unwrap();
    let listen = dial(&server).peer_addr().unwrap();
    assert!(refusal(Options { listen, ..options }).starts_with(&format!("cannot listen on {listen}")));
    drop(file);
    assert_eq!(read_all(&server, &mut connect(&server, ALL)), []);
    assert!(server.failure().unwrap().starts_with("cannot open"));
}

#[test]
fn each_message_fault_does_its_one_thing() {
    let (capture, truth) = record(&market(SPOT, "BTCUSDT", 2));
    let (_file, options) = save(&capture);
    let clean: Vec<_> = payloads(&capture, "recv").into_iter().map(Message::text).collect();
    let under = |fault| {
        let server = Server::start(options.clone()).unwrap();
        server.inject(fault);
        let messages = read_all(&server, &mut connect(&server, ALL));
        assert_eq!(server.stats().faults, 1);
        messages
    };
    for (fault, kind) in [(Fault::DropDelta, "depthUpdate"), (Fault::DropTrade, "trade")] {
        let lost = data(&clean).iter().position(|message| message["e"] == kind).unwrap();
        assert!(under(fault) == [&clean[..lost], &clean[lost + 1..]].concat(), "{fault:?}");
    }
    let [duplicate, malformed, binary] = [Fault::Duplicate, Fault::Malformed, Fault::Binary].map(|fault| {
        let mut messages = under(fault);
        assert!(messages[1..] == clean, "{fault:?}");
        messages.remove(0)
    });
    assert_eq!(duplicate, clean[0]);
    assert!(serde_json::from_str::<Value>(malformed.to_text().unwrap()).unwrap_err().is_eof());
    assert!(binary.is_binary());
    assert!(under(Fault::Fragmented) == clean);
    let snapshot = parse(payloads(&capture, "http")[1]);
    assert_eq!(follow(&snapshot, &data(&under(Fault::Crossed)), &truth), Err("crossed"));
}

#[test]
fn a_fragmented_message_comes_in_several_frames() {
    let server = serve(market(SPOT, "BTCUSDT", 3));
    let mut socket = connect(&server, "/ws");
    server.inject(Fault::Fragmented);
    socket.send(Message::text(SUBSCRIBE)).unwrap();
    let mut frames = FrameSocket::new(socket.into_inner());
    let finals: [bool; 5] = std::array::from_fn(|_| frames.read(None).unwrap().unwrap().header().is_final);
    assert_eq!(finals, [true, false, false, true, true]);
}

#[test]
fn rest_faults_hit_one_request_each() {
    let market = market(SPOT, "BTCUSDT", 1);
    let truth = record(&market).1;
    let server = serve(market);
    let messages = data(&read_all(&server, &mut connect(&server, ALL)));
    [Fault::Throttle, Fault::HttpError, Fault::StaleSnapshot].into_iter().for_each(|fault| server.inject(fault));
    let head = request(&mut dial(&server), DEPTH, "").0;
    assert!(head.starts_with("HTTP/1.1 429") && head.contains("Retry-After: 2\r\n"), "{head}");
    assert_eq!(get(&server, DEPTH).0, 503);
    assert_eq!(follow(&get(&server, DEPTH).1, &messages, &truth), Err("gap"));
    assert_eq!(follow(&get(&server, DEPTH).1, &messages, &truth), Ok(0));
}

#[test]
fn a_frozen_connection_stays_open_and_silent_while_new_ones_work() {
    let server = serve(market(SPOT, "BTCUSDT", 1));
    let mut frozen = connect(&server, "/ws");
    server.inject(Fault::Freeze);
    frozen.send(Message::Ping("hello?".into())).unwrap();
    frozen.send(Message::text(SUBSCRIBE)).unwrap();
    assert!(!read_all(&server, &mut connect(&server, ALL)).is_empty());
    frozen.get_ref().set_nonblocking(true).unwrap();
    assert_eq!(frozen.get_mut().read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn a_repeated_disconnect_drops_connection_after_connection() {
    let source = Source::Synthetic(Synthetic { duration: None, ..market(SPOT, "BTCUSDT", 0) });
    let faults = vec![(Fault::Disconnect, Duration::from_millis(30))];
    let server = Server::start(Options { faults, ..Options::new(source) }).unwrap();
    for dropped in 1..=3 {
        // The fault may even beat the handshake.
        if let Ok((mut socket, _)) = tungstenite::client(server.ws_url() + ALL, dial(&server)) {
            while let Ok(message) = socket.read() {
                assert!(message.is_text());
            }
        }
        assert_eq!((server.stats().connections, server.stats().faults), (dropped, dropped));
    }
}

#[test]
fn a_huge_delta_leaves_the_top_alone_and_a_silent_url_sends_nothing() {
    let market = market(SPOT, "BTCUSDT", 1);
    let truth = record(&market).1;
    let server = serve(market.clone());
    let snapshot = get(&server, DEPTH).1;
    server.inject(Fault::Huge);
    let messages = read_all(&server, &mut connect(&server, ALL));
    assert!(messages.iter().any(|message| message.len() > 5_000_000));
    assert!(follow(&snapshot, &data(&messages), &truth).unwrap() > 5);

    let server = serve(market);
    server.inject(Fault::SilentSubscription);
    assert_eq!(read_all(&server, &mut connect(&server, ALL)), []);
}
