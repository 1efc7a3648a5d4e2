//! Real tables' columns: every kind, arrays and times.

use bytemuck::{Zeroable, bytes_of, cast_slice};
use tickwell::formula::compile;
use tickwell_tables::Row;
use tickwell_tables::rows::{Book, Header, Trade, flags};

use crate::support::*;

#[track_caller]
fn check(schema: &tickwell_tables::Schema, row: &[u64], cases: &[(&str, f64)]) {
    for &(formula, wanted) in cases {
        let program = compile(schema, &numbered(&[formula])).unwrap();
        assert_exact(formula, &step::<1>(&program, &mut program.new_state(), row), &[wanted]);
    }
}

#[track_caller]
fn check_trade(trade: Trade, cases: &[(&str, f64)]) {
    check(&Trade::schema(), cast_slice(bytes_of(&trade)), cases);
}

fn trade_at(time: &str) -> Trade {
    let event_time = time.parse::<jiff::Timestamp>().unwrap().as_nanosecond() as i64;
    Trade { header: Header { event_time, recv_time: event_time + 1001, ..Header::default() }, ..Trade::zeroed() }
}

#[test]
fn every_numeric_kind_is_a_number() {
    let header = Header { flags: flags::RETAIL, event_time: 5, ..Header::default() };
    let trade = Trade { header, price: 1.5, trade_id: 7, trade_direction: -1, ..Trade::zeroed() };
    check_trade(trade, &[("price", 1.5), ("trade_id", 7.), ("trade_direction", -1.), ("retail", 1.), ("block", 0.)]);
    check_trade(trade, &[("event_time", 5.), ("recv_time", NULL), ("recv_time - event_time", NULL)]);
    check_trade(trade, &[("month_end_days(recv_time)", NULL)]);
}

#[test]
fn two_time_columns_subtract_exactly() {
    check_trade(trade_at("2026-03-01T00:00:00Z"), &[("recv_time - event_time", 1001.)]);
}

#[test]
fn the_month_ends_on_the_nanosecond() {
    for (time, days) in [
        ("2024-02-01T00:00:00Z", 28.),
        ("2025-02-01T00:00:00Z", 27.),
        ("2026-12-31T23:59:59.999999999Z", 0.),
        ("2027-01-01T00:00:00Z", 30.),
    ] {
        check_trade(trade_at(time), &[("month_end_days(event_time)", days)]);
    }
}

#[test]
fn session_phase_is_the_share_elapsed() {
    let cases = [
        ("session_phase(event_time)", 0.75),
        ("session_phase(event_time, 16.5, 22.5)", 0.25),
        ("session_phase(event_time, 18, 20)", 0.),
        ("session_phase(event_time, 9, 18)", NULL),
        ("session_phase(event_time, 14, 6)", 0.25),
        ("session_phase(event_time, 21, 21)", 0.875),
    ];
    check_trade(trade_at("2026-05-04T18:00:00Z"), &cases);
}

#[test]
fn array_functions_skip_empty_levels() {
    let book = Book { header: Header { valid: 1, ..Header::default() }, ..Book::zeroed() };
    let levels = [[100., 96., 92.], [1., 2., 5.], [104., 108., NULL], [NULL; 3]];
    let row = [cast_slice::<u8, u64>(bytes_of(&book)), cast_slice(&levels)].concat();
    let cases = [
        ("bid_size[1] + complete", 2.),
        ("ask_price[2]", NULL),
        ("array_extract(bid_price, 1 + 1)", 92.),
        ("generate_weights(3, 0.5)[2]", 0.25),
        ("weighted_sum(bid_size, generate_weights(3, 0.5))", 3.25),
        ("weighted_sum(bid_size, generate_weights(2, 1)) - weighted_sum(bid_size, generate_weights(2, 0.5))", 1.),
        ("weighted_sum(bid_price, bid_size)", 752.),
        ("array_wavg(bid_price, bid_size)", 94.),
        ("array_wavg(ask_price, generate_weights(3, 1))", 106.),
        ("weighted_sum(ask_price, ask_size)", NULL),
    ];
    check(&Book::schema_with_levels(3), &row, &cases);
}
