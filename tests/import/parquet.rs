use parquet::file::properties::{WriterProperties, WriterVersion};

use crate::reading::{at, read, refused};
use crate::support::parquet::{file, file_with};

const TIME: (&str, &str) = ("required int64 time (TIMESTAMP(MILLIS,true))", "1710460801250");
const PRICE: (&str, &str) = ("required double price", "86.655");
const SIZE: (&str, &str) = ("optional int32 size", "3");

#[test]
fn each_type_of_time_is_read() {
    let local = ("required int64 time (TIMESTAMP(MICROS,false))", "1710493201250000");
    let date = ("required int32 date (DATE)", "19797");
    let cases: [(&[_], &str); 9] = [
        (&[TIME], "time_zone = 'Asia/Tokyo'\ntime_unit = 's'"),
        (&[("optional int64 time (TIMESTAMP(NANOS,true))", "1710460801250000000"), date], ""),
        (&[("required int64 time (TIMESTAMP(MICROS,false))", "1710460801250000")], ""),
        (&[local], "time_zone = 'Asia/Tokyo'"),
        (&[("required int96 time", "1250000000 0 2460385")], ""),
        (&[("required int64 time", "1710460801250")], ""),
        (&[("required double time", "1710460801.25")], ""),
        (&[("required binary time (STRING)", "2024-03-15T00:00:01.25Z")], ""),
        (&[date, ("required int64 time (TIME(MICROS,false))", "1250000")], ""),
    ];
    for (time, rule) in cases {
        let content = read("a.parquet", file(&[time, &[PRICE, SIZE]].concat(), &[1]), rule);
        assert_eq!(content.times().0, [at("2024-03-15T00:00:01.25Z")], "{time:?}");
    }
}

#[test]
fn each_type_of_number_is_read() {
    let prices = [
        PRICE,
        ("required float price", "86.655"),
        ("required int32 price (DECIMAL(9,4))", "866550"),
        ("optional int64 price (DECIMAL(18,9))", "86655000000"),
        ("required fixed_len_byte_array(16) price (DECIMAL(38,20))", "8665500000000000000000"),
        ("required binary price (STRING)", "86.655"),
    ];
    for price in prices {
        assert_eq!(read("a.parquet", file(&[TIME, price, SIZE], &[1]), "").lines, ["trade 86.655x3"], "{price:?}");
    }
    let others = [
        ("required int64 id (INTEGER(64,false))", "-1"),
        ("required boolean is_buyer_maker", "false"),
        ("required binary symbol (STRING)", "A,\"B"),
    ];
    let content = read("a.parquet", file(&[[TIME, PRICE, SIZE], others].concat(), &[300, 0, 1]), "");
    assert_eq!(content.lines, vec![format!("buy 86.655x3 #{}", u64::MAX); 301]);
    assert_eq!(content.names(), ["file:A,\"B"]);
}

#[test]
fn a_null_a_negative_decimal_and_a_cut_are_refused() {
    refused("a.parquet", file(&[TIME, PRICE, (SIZE.0, "")], &[1]), "", &["row 1: size: an empty value"]);
    let negative = ("required fixed_len_byte_array(16) price (DECIMAL(38,2))", "-150");
    refused("a.parquet", file(&[TIME, negative, SIZE], &[1]), "", &["row 1: price", "negative"]);
    let far = ("required int32 date (DATE)", "2000000000");
    refused("a.parquet", file(&[far, TIME, PRICE, SIZE], &[3]), "", &["`date` in rows 1 to 3", "out of range"]);
    refused("a.parquet", &file(&[TIME, PRICE, SIZE], &[1])[..100], "", &["cut off"]);
}

#[test]
fn a_number_means_what_its_text_would() {
    for (price, expected) in [
        (("required double price", "0.00000001"), "0.00000001"),
        (("required double price", "0.000000123456"), "0.000000123456"),
        (("required double price", "1500"), "1500"),
        (("required double price", "150000000.25"), "150000000.25"),
        (("required double price", "150000000.125"), "150000000.125"),
        (("optional int64 price", "1500"), "1500"),
    ] {
        assert_eq!(read("a.parquet", file(&[TIME, price, SIZE], &[1]), "").lines, [format!("trade {expected}x3")]);
    }
    let others = [("required int32 side", "-1"), ("required double id", "7")];
    assert_eq!(
        read("a.parquet", file(&[&[TIME, PRICE, SIZE][..], &others].concat(), &[1]), "").lines,
        ["sell 86.655x3 #7"]
    );
    for (price, cause) in [("-1.5", "negative"), ("NaN", "`NaN`"), ("inf", "`inf`")] {
        refused("a.parquet", file(&[TIME, (PRICE.0, price), SIZE], &[1]), "", &["row 1: price", cause]);
    }
    refused("a.parquet", file(&[TIME, PRICE, (SIZE.0, "-3")], &[1]), "", &["row 1: size", "negative"]);
}

#[test]
fn each_row_is_read_once_however_the_groups_are_cut() {
    for groups in [&[][..], &[1, 1], &[999, 1, 1], &[1000, 24, 1], &[1024], &[1025, 0, 5000]] {
        let content = read("a.parquet", file(&[TIME, PRICE, SIZE], groups), "");
        assert_eq!(content.lines.len(), groups.iter().sum::<usize>(), "{groups:?}");
    }
    let blank = [("optional int64 time", ""), ("optional double price", ""), (SIZE.0, "")];
    let header =
        [("required binary time", "time"), ("required binary price", "price"), ("required binary size", "size")];
    for no_data in [blank, header] {
        assert!(read("a.parquet", file(&no_data, &[3]), "").lines.is_empty());
    }
}

#[test]
fn text_is_read_with_a_dictionary_without_one_and_past_a_full_one() {
    let texts = [
        ("optional binary symbol (STRING)", "ABCD"),
        ("optional binary side (STRING)", ""),
        ("required binary id", "12"),
    ];
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let usual = || WriterProperties::builder().set_writer_version(version).set_write_batch_size(100);
        for properties in [usual(), usual().set_dictionary_enabled(false), usual().set_dictionary_page_size_limit(1)] {
            let bytes = file_with(&[[TIME, PRICE, SIZE], texts].concat(), &[1500, 1], properties.build());
            let content = read("a.parquet", bytes, "");
            assert_eq!(content.lines, vec!["trade 86.655x3 #12"; 1501]);
            assert_eq!(content.names(), ["file:ABCD"]);
        }
    }
}
