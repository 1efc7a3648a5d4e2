//! A small table to run formulas on.

use tickwell::formula::{Definition, Program, State, compile};
use tickwell_tables::{Column, Kind, Schema};

pub const NULL: f64 = f64::NAN;

/// The columns `valid`, `x`, `y` and `event_time`.
pub fn schema() -> Schema {
    let mut schema = Schema { columns: vec![Column::scalar("valid", Kind::Bool, 0)], row_words: 1 };
    schema.push_f64("x", None);
    schema.push_f64("y", None);
    schema.columns.push(Column::scalar("event_time", Kind::Time, 24));
    schema.row_words += 1;
    schema
}

pub fn row(x: f64, y: f64) -> [u64; 4] {
    row_at(0, x, y)
}

/// A time in nanoseconds, from a number of milliseconds.
pub fn time(ms: i64) -> i64 {
    (1_700_000_000_000 + ms) * 1_000_000
}

pub fn row_at(ms: i64, x: f64, y: f64) -> [u64; 4] {
    [1, x.to_bits(), y.to_bits(), time(ms) as u64]
}

pub fn define(name: &str, formula: &str) -> Definition {
    Definition { name: name.to_owned(), formula: formula.to_owned(), params: Default::default() }
}

/// Features called `f0`, `f1` and so on.
pub fn numbered(formulas: &[&str]) -> Vec<Definition> {
    formulas.iter().enumerate().map(|(index, formula)| define(&format!("f{index}"), formula)).collect()
}

pub fn program(formulas: &[&str]) -> Program {
    compile(&schema(), &numbered(formulas)).unwrap()
}

pub fn step<const N: usize>(program: &Program, state: &mut State, row: &[u64]) -> [f64; N] {
    let mut out = [0.0; N];
    program.run(state, row, &mut out);
    out
}

pub fn over_pairs(formula: &str, xs: &[f64], ys: &[f64]) -> Vec<f64> {
    let program = program(&[formula]);
    let mut state = program.new_state();
    xs.iter().zip(ys).map(|(&x, &y)| step::<1>(&program, &mut state, &row(x, y))[0]).collect()
}

pub fn over(formula: &str, xs: &[f64]) -> Vec<f64> {
    over_pairs(formula, xs, xs)
}

pub fn is_close(got: f64, wanted: f64, relative: f64, absolute: f64) -> bool {
    if wanted.is_finite() { (got - wanted).abs() <= (relative * wanted.abs()).max(absolute) } else { got.is_nan() }
}

#[track_caller]
pub fn assert_close(what: &str, got: &[f64], wanted: &[f64], relative: f64, absolute: f64) {
    assert_eq!(got.len(), wanted.len(), "{what}");
    for (index, (&got, &wanted)) in got.iter().zip(wanted).enumerate() {
        assert!(is_close(got, wanted, relative, absolute), "{what}, row {index}: got {got}, expected {wanted}");
    }
}

#[track_caller]
pub fn assert_exact(what: &str, got: &[f64], wanted: &[f64]) {
    assert_close(what, got, wanted, 0.0, 0.0);
}

/// Numbers between −10 and 10, of which about `null_share` are null.
pub fn noise(seed: u64, len: usize, null_share: f64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| if random.f64() < null_share { NULL } else { random.f64() * 20.0 - 10.0 }).collect()
}
