//! Files through the binary, against results that come from elsewhere.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::process::Command;

use dbn::decode::{DbnDecoder, DecodeRecord};
use dbn::{OhlcvMsg, Schema, flags};

use crate::databento::{file, message};
use crate::reading::at;
use crate::support::inputs::shared;
use crate::support::process::Scratch;
use crate::support::{SECOND, assert_contains};

const MINUTE: i64 = 60 * SECOND;
const MINUTE_BARS: &str = "[[bar]]\ntype = 'time'\ninterval = '1m'\n";
const ES_PERIOD: &str = "2024-07-01T23-58_2024-07-02T00-02.dbn.zst";

type Row = HashMap<String, String>;

fn rows(path: &Path) -> Vec<Row> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

/// The rows of one table.
fn replay(scratch: &Scratch, files: &[&Path], table: &str) -> Vec<Row> {
    let files: Vec<_> = files.iter().map(|file| file.to_str().unwrap()).collect();
    scratch.exits(0, &format!("replay {} --out out --format csv", files.join(" ")));
    rows(&scratch.path(&format!("out/{table}.csv")))
}

fn with_config(text: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("tickwell.toml", text);
    scratch
}

fn with_template(name: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.exits(0, &format!("init --template {name}"));
    scratch
}

/// By opening time.
fn bars<const N: usize>(rows: &[Row], columns: [&str; N]) -> BTreeMap<i64, [f64; N]> {
    rows.iter().map(|row| (at(&row["open_time"]), columns.map(|column| number(row, column)))).collect()
}

#[test]
fn time_bars_equal_databentos_own() {
    let Some(folder) = shared("history/databento") else { return };
    let theirs = DbnDecoder::from_zstd_file(folder.join("futures_ohlcv-1m_2024-07-01T23-40_2024-07-02T00-10.dbn.zst"));
    let period = at("2024-07-01T23:58:00Z")..at("2024-07-02T00:02:00Z");
    let bar = |bar: OhlcvMsg| {
        let [open, high, low, close] = [bar.open, bar.high, bar.low, bar.close].map(|price| price as f64 / 1e9);
        let is_wanted = bar.hd.instrument_id == 118 && period.contains(&(bar.hd.ts_event as i64));
        is_wanted.then_some((bar.hd.ts_event as i64, [open, high, low, close, bar.volume as f64]))
    };
    let expected: BTreeMap<_, _> = theirs.unwrap().decode_records().unwrap().into_iter().filter_map(bar).collect();
    assert_eq!(expected.len(), 4);
    for schema in ["trades", "mbp-1"] {
        let files =
            [&folder.join(format!("futures_{schema}_{ES_PERIOD}")), &*folder.join("futures_definition.dbn.zst")];
        let scratch = with_template("equity");
        let ours = replay(&scratch, &files, "cdm_time_bars");
        assert_eq!(bars(&ours, ["open", "high", "low", "close", "volume"]), expected, "{schema}");
        assert_eq!(rows(&scratch.path("out/instruments.csv"))[0]["tick"], "0.25");
    }
}

#[test]
fn the_vendors_clock_puts_a_trade_in_the_minute_of_its_receipt() {
    let trade = file(Schema::Tbbo, &[message(MINUTE as u64 - 5, b"TB", flags::LAST, [9, 10])]);
    for (clock, minute) in [("venue", "2024-07-01T23:58:00Z"), ("vendor", "2024-07-01T23:59:00Z")] {
        let scratch = with_config(&format!("{MINUTE_BARS}[[import]]\nclock = '{clock}'"));
        let ours = replay(&scratch, &[&scratch.write("a.dbn", &trade)], "cdm_time_bars");
        assert_eq!(bars(&ours, ["volume"]), [(at(minute), [2.0])].into());
    }
}

#[test]
fn trades_without_sides_are_signed_as_lee_and_ready_do() {
    let Some(folder) = shared("history/tardis") else { return };
    let scratch = with_config("");
    // Quotes begin after the first trades, so both rules are needed.
    let [trades, quotes] = [("trades", 400), ("quotes", 3000)].map(|(kind, count)| {
        let text = fs::read_to_string(folder.join(format!("tardis_{kind}.csv"))).unwrap().replacen("side", "unused", 1);
        scratch.write(&format!("{kind}.csv"), text.split_inclusive('\n').take(count).collect::<String>())
    });
    let cents = |row: &Row, column| (number(row, column) * 100.0).round() as i64;
    let (quote_rows, mut last_price, mut last_tick, mut by_quote) = (rows(&quotes), None, 0, 0);
    let mut sign = |trade: &Row| {
        let is_before =
            |it: &&Row| it["local_timestamp"] < trade["local_timestamp"] && it["timestamp"] < trade["timestamp"];
        let (price, quote) = (cents(trade, "price"), quote_rows.iter().rfind(is_before));
        let above = quote.map_or(0, |quote| 2 * price - cents(quote, "bid_price") - cents(quote, "ask_price"));
        let tick = (price - last_price.replace(price).unwrap_or(price)).signum();
        last_tick = if tick == 0 { last_tick } else { tick };
        by_quote += usize::from(above != 0);
        (if above == 0 { last_tick } else { above.signum() }) as f64
    };
    let expected: Vec<_> = rows(&trades).iter().map(&mut sign).collect();
    let ours = replay(&scratch, &[&trades, &quotes], "cdm_trade_enriched");
    assert_eq!(ours.iter().map(|row| number(row, "trade_direction")).collect::<Vec<_>>(), expected);
    assert!(ours.iter().all(|row| row["side_inferred"] == "1") && (100..395).contains(&by_quote), "{by_quote}");
}

#[test]
fn bars_of_quotes_are_those_of_the_mid() {
    let Some(path) = shared("history/csv/usdjpy-ticks.csv") else { return };
    let mut expected = BTreeMap::new();
    let mut last = [0.0; 2];
    for row in rows(&path) {
        let [bid, ask] = ["bid", "ask"].map(|side| (number(&row, side) * 1000.0).round());
        // A repeated quote is no change, and a crossed one has no mid.
        if std::mem::replace(&mut last, [bid, ask]) != [bid, ask] && bid < ask {
            let (mid, minute) = ((bid + ask) / 2000.0, at(&row["timestamp"]) / MINUTE * MINUTE);
            let [open, high, low, ..] = expected.get(&minute).copied().unwrap_or([mid; 4]);
            expected.insert(minute, [open, high.max(mid), low.min(mid), mid]);
        }
    }
    let ours = replay(&with_template("forex"), &[&path], "cdm_time_bars");
    assert_eq!(bars(&ours, ["open", "high", "low", "close"]), expected);
    assert!(expected.len() > 20 && ours[0]["venue"] == "fx");
}

#[test]
fn a_book_of_tardis_levels_is_what_a_plain_map_holds() {
    let (mut random, mut book) = (fastrand::Rng::with_seed(1), [BTreeMap::new(), BTreeMap::new()]);
    let mut text = "exchange,symbol,timestamp,local_timestamp,is_snapshot,side,price,amount\n".to_owned();
    let mut expected = Vec::new();
    for message in 0..300 {
        let (is_snapshot, time) = (message % 100 == 0, 1_585_699_200_000_000_i64 + message);
        book.iter_mut().filter(|_| is_snapshot).for_each(BTreeMap::clear);
        for _ in 0..if is_snapshot { 40 } else { random.u8(1..5) } {
            let (side, distance, size) = (random.usize(..2), random.i32(1..12), random.u8(is_snapshot.into()..4));
            if is_snapshot && book[side].contains_key(&distance) {
                continue;
            }
            let (name, price) = [("bid", 100 - distance), ("ask", 100 + distance)][side];
            text += &format!("kraken,XBT/USD,{time},{time},{is_snapshot},{name},{price},{size}\n");
            book[side].insert(distance, format!("{price}x{size}"));
            book[side].retain(|_, level| !level.ends_with("x0"));
        }
        expected.push(book.each_ref().map(|side| side.values().take(3).cloned().collect::<Vec<_>>()));
    }
    let scratch = with_config("[book]\nlevels = 3");
    let levels = |row: &Row, side| {
        let level =
            |place| format!("{}x{}", row[&format!("{side}_price_{place}")], row[&format!("{side}_size_{place}")]);
        (0..3).map(level).filter(|level| level != "x").collect::<Vec<_>>()
    };
    let ours = replay(&scratch, &[&scratch.write("book.csv", text)], "cdm_lob_l2");
    expected.dedup();
    assert_eq!(ours.iter().map(|row| ["bid", "ask"].map(|side| levels(row, side))).collect::<Vec<_>>(), expected);
}

#[test]
fn each_of_tardiss_snapshots_is_a_row_of_the_book() {
    let Some(path) = shared("history/tardis/binance-futures_book_snapshot_5_BTCUSDT.csv") else { return };
    let (ours, theirs) = (replay(&with_config("[book]\nlevels = 5"), &[&path], "cdm_lob_l2"), rows(&path));
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(&theirs) {
        for (side, place) in ["bid", "ask"].into_iter().flat_map(|side| (0..5).map(move |place| (side, place))) {
            assert_eq!(ours[&format!("{side}_price_{place}")], theirs[&format!("{side}s[{place}].price")]);
            assert_eq!(ours[&format!("{side}_size_{place}")], theirs[&format!("{side}s[{place}].amount")]);
        }
    }
}

#[test]
fn our_own_trades_and_quotes_read_back() {
    let text = "time,symbol,id,price,size,side,bid,ask\n1710511509.000000001,A/B,7,10.1,0.3,,10,10.2\n\
        1710511510,A/B,8,10.15,2,,10,10.2\n1710511511,C,9,0.00000048,5,sell,0.00000048,0.0000005\n";
    let trade_columns = ["trade_id", "price", "size", "trade_direction", "side_inferred", "mid_price"];
    let quote_columns = ["best_bid_price", "best_bid_size", "best_ask_price", "best_ask_size"];
    let scratch = with_config("");
    let input = scratch.write("a.csv", text);
    for (table, columns) in [("cdm_trade_enriched", &trade_columns[..]), ("cdm_quotes", &quote_columns)] {
        let cells = |file: &Path| {
            let cells = |row: &Row| {
                let columns = ["venue", "symbol", "event_time", "recv_time"].iter().chain(columns);
                columns.map(|&column| row[column].clone()).collect::<Vec<_>>()
            };
            replay(&scratch, &[file], table).iter().map(cells).collect::<Vec<_>>()
        };
        let expected = cells(&input);
        assert!(expected.len() >= 2);
        for format in ["csv", "parquet"] {
            scratch.exits(0, &format!("replay a.csv --out first --format {format}"));
            assert_eq!(cells(&scratch.path(&format!("first/{table}.{format}"))), expected, "{table}.{format}");
        }
    }
}

#[test]
fn an_event_names_the_venue_of_its_instrument() {
    let scratch = with_config(MINUTE_BARS);
    let mut text = "exchange,symbol,timestamp,local_timestamp,id,side,price,amount\n".to_owned();
    for (second, id) in [(0, 1), (1, 2), (2, 7), (200_000, 8)] {
        for (exchange, time) in [("binance", 1_729_123_200 + second), ("binance-futures", 1_729_123_200 + second)] {
            text += &format!("{exchange},AAAUSDT,{time}000000,{time}000000,{id},buy,100,1\n");
        }
    }
    scratch.write("trades.csv", text);
    let events = replay(&scratch, &[Path::new("trades.csv")], "feed_events");
    let venues = |word: &str| -> Vec<_> {
        events.iter().filter(|row| row["detail"].contains(word)).map(|row| row["venue"].as_str()).collect()
    };
    assert_eq!(venues("no input on"), ["binance-spot", "binance-usdm"]);
    assert!(events.iter().all(|row| row["venue"].starts_with("binance-")), "{events:?}");
}

#[test]
fn the_templates_are_valid_have_no_feed_and_fill_the_store() {
    let inputs =
        [("equity", "csv/es-trades.csv".to_owned()), ("equity", format!("databento/futures_mbp-1_{ES_PERIOD}"))];
    for (template, input) in inputs.into_iter().chain([("forex", "csv/usdjpy-ticks.csv".into())]) {
        let scratch = with_template(template);
        scratch.exits(0, "validate --strict");
        assert_contains(&scratch.exits(2, "run").stderr(), &["no [[feed]]", "`replay`"]);
        let Some(input) = shared(&format!("history/{input}")) else { continue };
        scratch.exits(0, &format!("batch {}", input.display()));
        let stored = glob::glob(scratch.path("*/**/*.parquet").to_str().unwrap()).unwrap();
        let stored = format!("{:?}", stored.map(Result::unwrap).collect::<Vec<_>>());
        assert_contains(&stored, &["cdm_time_bars/", "cdm_tick_bars/", "cdm_time_bars_features/"]);
        let template = fs::read_to_string(scratch.path("tickwell.toml")).unwrap();
        let (rest, example) = template.split_at(template.find("# [[label]]").unwrap());
        scratch.write("tickwell.toml", [rest, &format!("\n{example}").replace("\n# ", "\n")].concat());
        assert_contains(&scratch.exits(0, "batch --stage label").stderr(), &["label outcome: ", " rows, "]);
    }
}

#[test]
fn more_files_overlap_than_the_soft_limit_on_descriptors_allows() {
    let scratch = with_config(MINUTE_BARS);
    for number in 0..100 {
        scratch.write(&format!("S{number}.csv"), "time,price,size\n1710511509,1,1\n1710511510,2,1\n");
    }
    let script = "ulimit -Sn 64 && exec \"$0\" replay S*.csv --out out --format csv";
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_tickwell")]).current_dir(scratch.path(""));
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(rows(&scratch.path("out/cdm_trade_enriched.csv")).len(), 200);
}
