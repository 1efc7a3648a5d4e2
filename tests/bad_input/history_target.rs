//! The fuzzer's target for files of history, and its seeds.

use std::fs;
use std::io::Write;

use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterVersion};
use tempfile::TempDir;
use tickwell::market::MAX_TIME;
use tickwell::research::import::{Chunk, Datum, HistoryFile};

/// A file of history is read to its end or to an error. Its records are possible, and in order from the surveyed time.
pub fn run(bytes: &[u8]) {
    thread_local! {
        static FOLDER: TempDir = TempDir::new_in("/dev/shm").unwrap();
    }
    let read = |folder: &TempDir| {
        let path = folder.path().join("BTCUSDT-aggTrades-2024-01.csv");
        fs::write(&path, bytes).unwrap();
        let file = HistoryFile::recognise(&path, Some("binance-us"), &[]).ok()??;
        let survey = file.survey().ok()?;
        let (mut reader, mut chunk, mut last) = (file.open(&survey).ok()?, Chunk::default(), survey.first_time?);
        while reader.read(&mut chunk).ok()? {
            for record in &chunk.records {
                assert!((last.max(1)..MAX_TIME).contains(&record.recv_time));
                assert!((record.instrument as usize) < survey.instruments.len());
                if let Datum::Trade(trade) = record.datum {
                    assert!(!trade.on_book || (trade.price.is_positive() && trade.size.is_positive()));
                }
                last = record.recv_time;
            }
            assert!(chunk.levels.iter().all(|level| level.price.is_positive() && !level.size.is_negative()));
        }
        Some(())
    };
    FOLDER.with(read);
}

pub fn seeds() -> Vec<Vec<u8>> {
    let tardis = "exchange,symbol,timestamp,local_timestamp";
    let start = "kraken,XBT/USD,1585699200245000,1585699200355684";
    let texts = [
        "7,93576.1,0.002,70,71,1735689600123,true\n".repeat(8),
        "Title\r\nDate;Time;Bid;Ask;Price;Size\r\n15/03/2024;2:05:09.25 PM;1.234,5;\"1.235\";1.235;2\r\n".into(),
        "time,symbol,price,size,side\n2024-03-15T14:05:09+01:00,A,1e3,2,b\n1710511509.5,B,.5,2,\n".into(),
        format!("{tardis},is_snapshot,side,price,amount\n{start},true,bid,9,1\n{start},false,ask,11,0\n"),
        format!("{tardis},asks[0].price,asks[0].amount,bids[0].price,bids[0].amount\n{start},11,1,9,2\n"),
    ];
    let text = texts[2].as_bytes();
    let utf16 = "\u{feff}".encode_utf16().chain(texts[2].encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let packed = [gzip(text), zip(text), zstd::encode_all(text, 1).unwrap(), utf16];
    texts
        .map(String::into_bytes)
        .into_iter()
        .chain(packed)
        .chain([1, 2, 3].map(dbn_seed))
        .chain(parquet_seeds())
        .collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

pub fn zip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    packer.start_file("a.csv", zip::write::SimpleFileOptions::default()).unwrap();
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap().into_inner()
}

/// A record of each type that is read.
fn dbn_seed(version: u8) -> Vec<u8> {
    use dbn::encode::EncodeRecord;
    let metadata = dbn::Metadata::builder().version(version).dataset("X").schema(None).start(0);
    let mut metadata = metadata.stype_in(Some(dbn::SType::RawSymbol)).stype_out(dbn::SType::InstrumentId).build();
    let start_date = metadata.start().date();
    let interval = dbn::MappingInterval { start_date, end_date: start_date.next_day().unwrap(), symbol: "0".into() };
    metadata.mappings.push(dbn::SymbolMapping { raw_symbol: "A".into(), intervals: vec![interval] });
    let mut bytes = Vec::new();
    let mut encoder = dbn::encode::DbnEncoder::new(&mut bytes, &metadata).unwrap();
    let (action, flags) = (b'T' as _, dbn::flags::LAST.into());
    let level = dbn::BidAskPair { bid_px: 4, ask_px: 6, bid_sz: 1, ask_sz: 1, ..Default::default() };
    let levels = std::array::from_fn(|place| if place == 0 { level.clone() } else { Default::default() });
    match version {
        1 => encoder.encode_record(&dbn::v1::InstrumentDefMsg::default()),
        2 => encoder.encode_record(&dbn::Mbp10Msg { ts_recv: 8, flags, levels, ..Default::default() }),
        _ => encoder.encode_record(&dbn::SymbolMappingMsg::default()),
    }
    .unwrap();
    let quoted = dbn::Mbp1Msg { price: 5, size: 1, action, ts_recv: 9, flags, levels: [level], ..Default::default() };
    encoder.encode_record(&quoted).unwrap();
    encoder.encode_record(&dbn::TradeMsg { price: 5, size: 1, action, ts_recv: 9, ..Default::default() }).unwrap();
    bytes
}

/// With each kind of page, and most encodings.
fn parquet_seeds() -> [Vec<u8>; 4] {
    let columns = [
        ("required int64 time (TIMESTAMP(MILLIS,true))", "1710460801250"),
        ("optional double price", "1.5"),
        ("required fixed_len_byte_array(16) size (DECIMAL(38,2))", "250"),
        ("optional binary symbol", "A"),
    ];
    let with_dictionary =
        || WriterProperties::builder().set_statistics_enabled(parquet::file::properties::EnabledStatistics::None);
    let without = || with_dictionary().set_dictionary_enabled(false);
    let all = [
        with_dictionary(),
        with_dictionary().set_compression(Compression::SNAPPY).set_writer_version(WriterVersion::PARQUET_2_0),
        without().set_column_encoding("symbol".into(), Encoding::DELTA_LENGTH_BYTE_ARRAY),
        without()
            .set_writer_version(WriterVersion::PARQUET_2_0)
            .set_column_encoding("price".into(), Encoding::BYTE_STREAM_SPLIT),
    ];
    all.map(|properties| crate::support::parquet::file_with(&columns, &[3], properties.build()))
}
