//! Functions of a book's levels.

use bytemuck::{Zeroable, bytes_of, cast_slice};
use tickwell::formula::compile;
use tickwell_tables::rows::{Book, Header};

use crate::support::*;

/// Bid prices and sizes, then ask prices and sizes.
type Levels = [[f64; 3]; 4];

const FIRST: Levels = [[100., 96., 92.], [1., 2., 5.], [104., 108., NULL], [0.1, 0.7, NULL]];

fn last_value(formula: &str, books: &[Levels]) -> f64 {
    let program = compile(&Book::schema_with_levels(3), &numbered(&[formula])).unwrap();
    let (mut state, book) =
        (program.new_state(), Book { header: Header { valid: 1, ..Header::default() }, ..Book::zeroed() });
    let rows = books.iter().map(|levels| [cast_slice::<u8, u64>(bytes_of(&book)), cast_slice(levels)].concat());
    rows.fold(NULL, |_, row| step::<1>(&program, &mut state, &row)[0])
}

#[test]
fn functions_of_levels_give_their_values() {
    for (formula, wanted) in [
        ("array_sum(bid_size, 2)", 3.),
        ("array_sum(ask_price, 3)", 212.),
        ("array_max(-ask_price, 3)", -104.),
        ("array_dot(bid_price, bid_size, 2)", 292.),
        ("array_slope(bid_size, bid_price, 3)", -0.5),
        ("array_slope(bid_size, bid_price, 1)", NULL),
        ("array_cumsum(bid_size)[2]", 8.),
        ("array_cumsum(ask_price)[2]", NULL),
        ("array_sum(if(bid_price < 100, bid_size * 2, 0), 3)", 14.),
        ("sweep_price(bid_price, bid_size, 0.3)", 100.),
        ("sweep_price(bid_price, bid_size, 4)", 96.),
        ("sweep_price(bid_price, bid_size, 8.001)", NULL),
        ("sweep_price(bid_price, bid_size, 0)", NULL),
        // In binary, 0.1 + 0.7 is less than 0.8.
        ("sweep_price(ask_price, ask_size, 0.8)", 107.5),
    ] {
        assert_close(formula, &[last_value(formula, &[FIRST])], &[wanted], 1e-15, 0.0);
    }
}

#[test]
fn each_level_has_its_own_lag() {
    let second = [[100., 97., 92.], [4., 9., 3.], FIRST[2], FIRST[3]];
    assert_eq!(last_value("array_sum(if(diff(bid_price, 1) == 0, diff(bid_size, 1), 0), 3)", &[FIRST, second]), 1.);
}
