//! The limits on files of history, through the binary, under caps on its memory and its processor time.

use std::io::Write;

use parquet::basic::{Compression, Encoding};
use parquet::file::properties::WriterProperties;

use crate::limits::{MIB, PAGE, capped};
use crate::support::assert_contains;
use crate::support::parquet::file_with;
use crate::support::process::Scratch;
use crate::targets::history::{gzip, zip};

const TRADE: &str = "time,price,size\n1710511509,1,1\n";
const COLUMNS: [(&str, &str); 4] = [
    ("required binary symbol", "ABCDEFG"),
    ("required int64 time", "1710460801250"),
    ("required double price", "1.5"),
    ("required double size", "2"),
];

#[track_caller]
fn assert_read(bytes: impl AsRef<[u8]>) {
    let scratch = Scratch::new();
    scratch.write("a.dat", bytes);
    capped(&scratch, 0, "replay a.dat --out out");
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, refusal: &str) {
    let scratch = Scratch::new();
    scratch.write("a.dat", bytes);
    assert_contains(&capped(&scratch, 1, "replay a.dat --out out").stderr(), &["a.dat", refusal]);
}

#[test]
fn a_packed_file_of_nearly_nothing() {
    assert_contains(PAGE, &["500 times its size, and 16 MiB"]);
    let (refusal, blank_row) =
        ("unpacks to more than 500 times its size; if that is right, unpack it", " ".repeat(60_000) + "\n");
    let blank = |bytes: usize| blank_row.repeat(bytes / blank_row.len());
    let start = zstd::encode_all(TRADE.as_bytes(), 1).unwrap();
    let more = zstd::encode_all(blank(8 * MIB).as_bytes(), 1).unwrap();
    assert_read([&start[..], &more].concat());
    // 80 GiB.
    assert_refused([start, more.repeat(10_000)].concat(), refusal);
    assert_refused([gzip(TRADE.as_bytes()), gzip(blank(8 * MIB).as_bytes()).repeat(1000)].concat(), refusal);
    assert_refused(zip((TRADE.to_owned() + &blank(64 * MIB)).as_bytes()), refusal);
}

#[test]
fn rows_of_parquet_that_take_no_bytes() {
    let few_pages = WriterProperties::builder().set_data_page_row_count_limit(usize::MAX);
    assert_refused(file_with(&COLUMNS, &[6_000_000], few_pages.build()), "unpacks to more than 500 times");
}

#[test]
fn a_line_without_an_end() {
    let endless = zstd::encode_all(&vec![b'1'; MIB][..], 1).unwrap().repeat(100_000);
    assert_refused([zstd::encode_all(TRADE.as_bytes(), 1).unwrap(), endless].concat(), "longer than 64 KiB");
}

#[test]
fn a_venue_and_a_symbol() {
    let file = |[venue, symbol]: [usize; 2]| {
        format!("venue,symbol,time,price,size\n{},{},1710511509,1,1\n", "v".repeat(venue), "S".repeat(symbol))
    };
    assert_read(file([24, 64]));
    assert_refused(file([25, 64]), "24");
    assert_refused(file([24, 65]), "64");
}

#[test]
fn the_levels_of_a_message() {
    let mut text = b"exchange,symbol,timestamp,local_timestamp,is_snapshot,side,price,amount\n".to_vec();
    for price in 1..=(1 << 20) + 1 {
        writeln!(text, "kraken,A/B,1585699200245000,1585699200355684,true,bid,{price},1").unwrap();
    }
    assert_refused(text, ":1048578: a message has over 1048576 levels a side");
}

#[test]
fn the_metadata_of_dbn() {
    let declaring = |bytes: usize| [&b"DBN\x03"[..], &(bytes as u32).to_le_bytes(), &[0; 200]].concat();
    assert_refused(declaring(64 * MIB), "cut off");
    [64 * MIB + 1, u32::MAX as usize].into_iter().for_each(|it| assert_refused(declaring(it), "over 64 MiB"));
}

/// As Thrift writes a number without a sign. It writes twice any other that is positive.
fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 128 {
        bytes.push(number as u8 | 128);
        number >>= 7;
    }
    [bytes, vec![number as u8]].concat()
}

/// A Parquet file without rows, whose schema has fields with so many children each.
fn with_schema(children: impl IntoIterator<Item = u64>) -> Vec<u8> {
    let field = |children| match children {
        0 => b"\x15\x02\x25\x00\x18\x01a\x00".to_vec(),
        _ => [&b"\x35\x00\x18\x01a\x15"[..], &varint(2 * children), &[0]].concat(),
    };
    let fields: Vec<_> = children.into_iter().map(field).collect();
    let footer =
        [&b"\x15\x02\x19\xfc"[..], &varint(fields.len() as u64), &fields.concat(), b"\x16\x00\x19\x0c\x00"].concat();
    [&b"PAR1"[..], &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

#[test]
fn the_footer_of_parquet() {
    assert_contains(PAGE, &["256 MiB", "65,536 fields, nested 64 deep"]);
    let (deep, wide) =
        (|depth| with_schema(vec![1; depth].into_iter().chain([0])), |count| [vec![count as u64], vec![0; count]]);
    // These get as far as the search for columns.
    assert_refused(deep(64), "time");
    assert_refused(with_schema(wide(65_536).concat()), "time");
    [65, 1_000_000].into_iter().for_each(|depth| assert_refused(deep(depth), "nested more than 64 deep"));
    assert_refused(with_schema(wide(65_537).concat()), "more than 65536 fields");
    assert_refused([&b"PAR1"[..], &u32::MAX.to_le_bytes(), b"PAR1"].concat(), "over 256 MiB");
}

/// With `new` in the place of the first `old`. It must not move what follows.
#[track_caller]
fn patched(mut bytes: Vec<u8>, old: &[u8], new: &[u8]) -> Vec<u8> {
    let place = bytes.windows(old.len()).position(|it| it == old).expect("the writer has changed");
    bytes[place..place + new.len()].copy_from_slice(new);
    bytes
}

#[test]
fn the_sizes_that_parquet_declares() {
    let (properties, most) = (WriterProperties::builder, varint(2 * i32::MAX as u64));
    let packed = file_with(&COLUMNS, &[3], properties().set_compression(Compression::SNAPPY).build());
    assert_read(&packed);
    // The first page is a dictionary of one text, in 11 bytes that are packed to 13. Its header gets the room for a
    // longer number from the end of that, which is never read.
    let header = |size: &[u8], count: &[u8]| {
        let left = 2 * (13 + 2 - size.len() - count.len()) as u8;
        [b"PAR1\x15\x04\x15", size, &[0x15, left, 0x4c, 0x15], count, b"\x15\x00\x12\x00\x00"].concat()
    };
    assert_refused(patched(packed, &header(&[22], &[2]), &header(&most, &[2])), "unpacks to more than 500 times");

    let plain = file_with(&COLUMNS, &[3], properties().build());
    let header = |left: u8, count: &[u8]| {
        [b"PAR1\x15\x04\x15\x16\x15", &[left, 0x4c, 0x15][..], count, b"\x15\x00\x12\x00\x00"].concat()
    };
    assert_refused(patched(plain, &header(22, &[2]), &header(14, &most)), "declares more than it holds");

    for encoding in [Encoding::DELTA_LENGTH_BYTE_ARRAY, Encoding::DELTA_BYTE_ARRAY] {
        let deltas = properties().set_dictionary_enabled(false).set_column_encoding("symbol".into(), encoding);
        let file = file_with(&COLUMNS, &[3], deltas.build());
        assert_read(&file);
        // Blocks of 128 in 4 parts, and 3 lengths, of which the first is 7.
        let longer = [&b"\x80\x01\x04"[..], &varint(1 << 40), &[0]].concat();
        assert_refused(patched(file, b"\x80\x01\x04\x03\x0e", &longer), "declares more than it holds");
    }
}

#[test]
fn a_page_of_parquet_that_runs_out_of_texts() {
    let file = file_with(&COLUMNS, &[3], WriterProperties::builder().set_dictionary_enabled(false).build());
    assert_read(&file);
    // The first text swallows the second, or all but two bytes of the page.
    for length in [18, 27] {
        assert_refused(patched(file.clone(), b"\x07\0\0\0ABCDEFG", &[length]), "`symbol` in rows 1 to 3");
    }
}

#[test]
fn runs_of_parquet_deltas_that_do_not_fit() {
    let encoded = |columns: &[_], name: &str, encoding| {
        let plain = WriterProperties::builder().set_dictionary_enabled(false);
        file_with(columns, &[3], plain.set_column_encoding(name.into(), encoding).build())
    };
    // Blocks of 128 in 4 parts, 3 values, the first of those, the least step, and the bits of the first part's steps.
    let lengths = b"\x80\x01\x04\x03\x0e\x00\x00";
    let file = encoded(&COLUMNS, "symbol", Encoding::DELTA_LENGTH_BYTE_ARRAY);
    assert_refused(patched(file, lengths, b"\x80\x01\x04\x03\x0e\x00\x08"), "declares more than it holds");
    let file = encoded(&COLUMNS, "symbol", Encoding::DELTA_BYTE_ARRAY);
    assert_refused(patched(file, &lengths[..5], b"\x80\x01\x04\x00\x0e"), "declares more than it holds");

    let with_id =
        |id| encoded(&[&COLUMNS[..], &[("optional int32 id", id)]].concat(), "id", Encoding::DELTA_BINARY_PACKED);
    assert_read(with_id("7"));
    assert_read(with_id(""));
    assert_refused(patched(with_id("7"), &lengths[..5], b"\x80\x01\x04\x00\x0e"), "`id` in rows 1 to 3");
}
