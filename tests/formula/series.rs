//! Lags and running values.

use crate::support::*;

#[track_caller]
fn check(formula: &str, xs: &[f64], wanted: &[f64]) {
    assert_exact(formula, &over(formula, xs), wanted);
}

#[test]
fn a_lag_counts_null_rows() {
    let xs = [1., 2., NULL, 8., 0., 4., 5.];
    check("lag(x, 0)", &xs, &xs);
    check("lag(x, 3)", &xs, &[NULL, NULL, NULL, 1., 2., NULL, 8.]);
    check("diff(x, 1)", &xs, &[NULL, 1., NULL, NULL, -8., 4., 1.]);
    check("pct_change(x, 2)", &xs, &[NULL, NULL, NULL, 3., NULL, -0.5, NULL]);
}

#[test]
fn running_values_hold_over_nulls() {
    let xs = [NULL, 2., NULL, 4., 6., NULL, 8.];
    check("ema(x, 3)", &xs, &[NULL, NULL, NULL, NULL, 4., 4., 6.]);
    check("decay_accum(x, 0.5, 3)", &xs, &[NULL, NULL, NULL, NULL, 2., 2., 3.]);
    check("decay_sum(x, 0.5)", &xs, &[NULL, 2., 2., 5., 8.5, 8.5, 12.25]);
    check("cumsum(x)", &xs, &[NULL, 2., 2., 6., 12., 12., 20.]);
    check("ema(x, 1)", &[1e30, NULL, 1.], &[1e30, 1e30, 1.]);
}

#[test]
fn a_decay_may_vary() {
    let got = over_pairs("decay_sum(x, y)", &[4., 1., 7., 2.], &[0.5, 0.25, NULL, 1.]);
    assert_exact("decay_sum", &got, &[4., 2., 2., 4.]);
}

#[test]
fn ema_follows_its_definition() {
    let xs = noise(1, 500, 0.0);
    let mut wanted = vec![NULL; 19];
    wanted.push(xs[..20].iter().sum::<f64>() / 20.0);
    for row in 20..500 {
        wanted.push(xs[row] * 2.0 / 21.0 + wanted[row - 1] * 19.0 / 21.0);
    }
    assert_close("ema", &over("ema(x, 20)", &xs), &wanted, 0.0, 1e-12);
}

#[test]
fn cumsum_keeps_small_terms_beside_large_ones() {
    check("cumsum(x)", &[1., 1e30, -1e30], &[1., 1e30, 1.]);
    assert_eq!(over("cumsum(x)", &[0.1; 10_000])[9_999], 1000.0);
}

#[test]
fn non_finite_values_poison_no_later_row() {
    check("cumsum(x)", &[1e308, 1e308, -1e308, 3.], &[1e308, NULL, 0., 3.]);
    check("cumsum(1 / x)", &[1., 0., 0.5], &[1., 1., 3.]);
    check("rolling_max(x, 2)", &[1., f64::INFINITY, 2.], &[NULL, 1., 2.]);
}

#[test]
fn an_invalid_row_is_null_everywhere_and_takes_a_slot() {
    let program = program(&["7", "rolling_sum(x, 2)", "lag(x, 1)", "cumsum(1)", "lag(f1, 1)"]);
    let mut state = program.new_state();
    let invalid = [0, 100_f64.to_bits(), 0, 0];
    assert_exact("first", &step::<5>(&program, &mut state, &row(1., 0.)), &[7., NULL, NULL, 1., NULL]);
    assert_exact("second", &step::<5>(&program, &mut state, &row(2., 0.)), &[7., 3., 1., 2., NULL]);
    assert_exact("invalid", &step::<5>(&program, &mut state, &invalid), &[NULL; 5]);
    assert_exact("after", &step::<5>(&program, &mut state, &row(4., 0.)), &[7., 4., NULL, 3., NULL]);
}

#[test]
fn streaks_and_row_numbers() {
    check(
        "streak(x)",
        &[NULL, 3., 1., NULL, 2., -1., -5., 0., -1., 4.],
        &[NULL, 1., 2., 2., 3., -1., -2., 0., -1., 1.],
    );
    check("row_number()", &[7., NULL, 7.], &[1., 2., 3.]);
}

#[test]
fn wilder_and_ew_var_start_from_the_plain_statistics() {
    check("wilder(x, 4)", &[1., 2., 3., 6., 7., NULL, 0.], &[NULL, NULL, NULL, 3., 4., 4., 3.]);
    // After 0, 3 and 6 the weights are 1/6 each and 1/2 for the 9, whose mean is 6.
    assert_close("ew_var", &over("ew_var(x, 3)", &[0., 3., 6., 9.]), &[NULL, NULL, 6., 12.], 1e-14, 0.0);
}

#[test]
fn order_flow_follows_the_queue_through_price_moves() {
    let prices = [10., 10., 11., 10., NULL, 10., 10., 10., 10.];
    let sizes = [5., 7., 2., 4., 4., 4., NULL, 1., 3.];
    let bids = over_pairs("order_flow(x, y, 20, 1)", &prices, &sizes);
    assert_exact("bids", &bids, &[NULL, 2., 2., -2., NULL, NULL, NULL, NULL, 2.]);
    let asks = over_pairs("order_flow(1, 1, x, y)", &prices, &sizes);
    assert_exact("asks", &asks, &[NULL, -2., 7., -4., NULL, NULL, NULL, NULL, -2.]);
}
