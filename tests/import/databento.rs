use dbn::encode::{DbnEncoder, EncodeRecordRef};
use dbn::{BidAskPair, MappingInterval, Mbp1Msg, Metadata, RecordHeader, SType, Schema, SymbolMapping};
use dbn::{UNDEF_PRICE, flags, rtype};

use crate::reading::{at, read, read_path, refused};
use crate::support::inputs::shared;
use crate::support::{SECOND, assert_contains};

const START: u64 = 1_719_878_280_000_000_000;

/// At `time` after the start, and received 10 ns later. A trade is of 2 at 10.
pub fn message(time: u64, [action, side]: &[u8; 2], flags: u8, [bid, ask]: [i64; 2]) -> Mbp1Msg {
    let [bid_px, ask_px] = [bid, ask].map(|price| price.saturating_mul(SECOND));
    Mbp1Msg {
        hd: RecordHeader::new::<Mbp1Msg>(rtype::MBP_1, 1, 7, START + time),
        price: 10 * SECOND,
        size: 2,
        action: *action as _,
        side: *side as _,
        flags: flags.into(),
        ts_recv: START + time + 10,
        levels: [BidAskPair { bid_px, ask_px, bid_sz: 3, ask_sz: 4, bid_ct: 1, ask_ct: 1 }],
        ..Mbp1Msg::default()
    }
}

pub fn file(schema: Schema, messages: &[Mbp1Msg]) -> Vec<u8> {
    file_with_symbols(schema, &[], messages)
}

/// Each symbol is the messages' instrument for a day, from that of the start on.
fn file_with_symbols(schema: Schema, symbols: &[&str], messages: &[Mbp1Msg]) -> Vec<u8> {
    let metadata = Metadata::builder().dataset("XNAS.ITCH").schema(Some(schema)).start(START);
    let mut metadata = metadata.stype_in(Some(SType::RawSymbol)).stype_out(SType::InstrumentId).build();
    let mut start_date = metadata.start().date();
    for &symbol in symbols {
        let end_date = start_date.next_day().unwrap();
        let intervals = vec![MappingInterval { start_date, end_date, symbol: "7".into() }];
        metadata.mappings.push(SymbolMapping { raw_symbol: symbol.into(), intervals });
        start_date = end_date;
    }
    let mut bytes = Vec::new();
    let mut encoder = DbnEncoder::new(&mut bytes, &metadata).unwrap();
    messages.iter().for_each(|message| encoder.encode_record_ref(message.into()).unwrap());
    bytes
}

#[test]
fn a_quote_is_given_once_its_event_is_whole() {
    let messages = [
        message(1, b"TB", 0, [9, 10]),
        message(1, b"CA", 0, [9, 11]),
        message(1, b"CA", flags::LAST, [9, 12]),
        message(2, b"CA", 0, [9, UNDEF_PRICE]),
        message(3, b"TN", 0, [9, UNDEF_PRICE]),
        message(4, b"AA", flags::LAST | flags::MAYBE_BAD_BOOK, [9, 13]),
    ];
    let bytes = file(Schema::Mbp1, &messages);
    let content = read("a.dbn", &bytes, "");
    assert_eq!(content.lines, ["buy 10x2", "quote 9x3 12x4", "quote 9x3 0x0", "trade 10x2", "quote 0x0 0x0"]);
    assert_eq!(content.names(), ["xnas.itch:7"]);
    assert_eq!(read("a.dbn", &bytes, "take = 'trades'").lines, ["buy 10x2", "trade 10x2"]);
    assert_eq!(read("a.dbn", &bytes, "take = 'quotes'").lines.len(), 3);
}

#[test]
fn tbbo_gives_the_quote_before_the_trade_on_either_clock() {
    let bytes = file(Schema::Tbbo, &[message(5, b"TA", flags::LAST, [10, 11])]);
    for (rule, time) in [("", 5), ("clock = 'vendor'", 15)] {
        let content = read("a.dbn", &bytes, rule);
        assert_eq!(content.lines, ["quote 10x3 11x4", "sell 10x2"]);
        assert_eq!(content.times().0, [time - 1, time].map(|time| START as i64 + time));
    }
}

#[test]
fn an_id_stands_for_another_symbol_from_midnight() {
    let last_of_day = 120 * SECOND as u64 - 11;
    let messages = [1, last_of_day, last_of_day + 1].map(|time| message(time, b"AB", flags::LAST, [9, 10]));
    let content = read("a.dbn", file_with_symbols(Schema::Mbp1, &["OLD", "NEW"], &messages), "");
    assert_eq!(content.names(), ["xnas.itch:OLD", "xnas.itch:NEW"]);
    assert_eq!(content.records.iter().map(|record| record.instrument).collect::<Vec<_>>(), [0, 0, 1]);
}

#[test]
fn a_first_trade_that_comes_late_is_surveyed() {
    let mut messages: Vec<_> = (0..10_000).map(|time| message(time, b"AB", flags::LAST, [9, 10])).collect();
    messages.push(message(10_000, b"TB", 0, [9, 10]));
    let content = read("a.dbn", file_with_symbols(Schema::Mbp1, &["ONE"], &messages), "");
    assert_eq!(content.survey.instruments[0].aggregated, Some(false));
}

#[test]
fn a_price_is_exact_however_many_zeros_end_it() {
    let prices = "0.000000003 0.00000003 0.0000003 0.000003 0.00003 0.0003 0.003 0.03 0.3 3 30".split(' ');
    for (text, zeros) in prices.zip(0..) {
        let trade = Mbp1Msg { price: 3 * 10_i64.pow(zeros), ..message(1, b"TB", 0, [9, 10]) };
        let as_text = read("a.csv", format!("time,price,size,side\n{},{text},2,buy\n", START + 1), "");
        assert_eq!(read("a.dbn", file(Schema::Mbp1, &[trade]), "").records[0].datum, as_text.records[0].datum);
    }
}

#[test]
fn what_cannot_be_right_is_refused() {
    let quote = message(1, b"AB", flags::LAST, [9, 10]);
    let whole = file(Schema::Mbp1, &[quote.clone(), quote.clone()]);
    refused("a.dbn", &whole[..whole.len() - 1], "", &["record 2", "cut off"]);
    refused("a.dbn", &whole[..50], "", &["cut off"]);
    let packed = zstd::encode_all(&whole[..], 1).unwrap();
    refused("a.dbn.zst", &packed[..packed.len() - 3], "", &["cut off"]);
    refused("a.dbn", file(Schema::Ohlcv1M, &[]), "", &["ohlcv-1m"]);
    refused("a.dbn", file(Schema::Mbp1, &[message(1, b"AB", flags::LAST, [-2, 1])]), "", &["record 1", "`symbols`"]);
    let mut other = quote.clone();
    other.hd.publisher_id = 2;
    refused("a.dbn", file(Schema::Mbp1, &[quote, other]), "", &["record 2", "several exchanges"]);
}

#[test]
fn a_record_that_is_too_short_for_its_type_is_refused_in_each_version() {
    for (version, rtype) in
        [1, 2, 3].into_iter().flat_map(|it| [(it, rtype::INSTRUMENT_DEF), (it, rtype::SYMBOL_MAPPING)])
    {
        let metadata = Metadata::builder().version(version).dataset("XNAS.ITCH").schema(None).start(START);
        let mut bytes = Vec::new();
        DbnEncoder::new(&mut bytes, &metadata.stype_in(None).stype_out(SType::InstrumentId).build()).unwrap();
        // Its length counts fours of bytes.
        bytes.extend([4, rtype].into_iter().chain([0; 14]));
        refused("a.dbn", bytes, "", &["record 1", "insufficient length"]);
    }
}

#[test]
fn the_vendors_files_are_read_in_each_version() {
    let Some(folder) = shared("history/databento") else { return };
    let read = |name: &str, rule| read_path(&folder.join(format!("{name}.dbn.zst")), None, rule).unwrap();
    for schema in ["trades", "mbp-10"] {
        let [old, new] = [1, 3].map(|version| read(&format!("test_data.{schema}.v{version}"), ""));
        assert_eq!((&old, old.names(), old.lines.len()), (&new, vec!["glbx.mdp3:ESH1".to_owned()], 2));
    }
    let book = &read("test_data.mbp-10.v3", "").lines[0];
    assert_contains(book, &["Some(Window(10))", " | "]);
    assert_eq!(book.matches('x').count(), 20);

    let period = "2024-07-01T23-58_2024-07-02T00-02";
    let trades = read(&format!("futures_trades_{period}"), "");
    assert_eq!((trades.lines.len(), &trades), (120, &read(&format!("futures_mbp-1_{period}"), "take = 'trades'")));
    let definitions = read("futures_definition", "");
    assert_eq!(definitions.names(), ["glbx.mdp3:ESU4", "glbx.mdp3:NQU4"]);
    let listing = definitions.survey.instruments[0].listing.as_ref().unwrap();
    assert_eq!((listing.tick.unwrap().to_f64(), listing.expiry), (0.25, Some(at("2024-09-20T13:30:00Z"))));
}
