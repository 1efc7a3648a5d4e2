//! Rolling statistics against published values and against fresh two-pass computations.

use crate::fresh::*;
use crate::support::*;

fn each_window(len: usize, window: usize, compute: impl Fn(std::ops::Range<usize>) -> f64) -> Vec<f64> {
    (1..=len).map(|end| end.checked_sub(window).map_or(NULL, |start| compute(start..end))).collect()
}

fn fresh(xs: &[f64], window: usize, statistic: Statistic) -> Vec<f64> {
    each_window(xs.len(), window, |rows| {
        statistic(&xs[rows].iter().copied().filter(|x| !x.is_nan()).collect::<Vec<_>>())
    })
}

#[track_caller]
fn check_statistics(xs: &[f64], window: usize) {
    for (name, statistic) in STATISTICS {
        let formula = format!("{name}(x, {window})");
        // Only these can cancel to about 0.
        let slack = if ["rolling_sum", "rolling_mean", "rolling_skew", "rolling_entropy"].contains(&name) {
            1e-11
        } else {
            0.0
        };
        assert_close(&formula, &over(&formula, xs), &fresh(xs, window, statistic), 1e-9, slack);
    }
}

/// Prices near 60,000 on a tick of 0.1, most of them equal to the one before.
fn prices(seed: u64, len: usize) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut ticks = 600_001;
    let next = |_| {
        ticks += if random.u8(..12) == 0 { random.i32(-2..=2) } else { 0 };
        f64::from(ticks) / 10.0
    };
    (0..len).map(next).collect()
}

#[test]
fn matches_the_dolphindb_manual() {
    let one_to_eight = [1., 2., 3., 4., 5., 6., 7., 8.];
    let check = |formula, xs: &[f64], wanted: &[f64]| {
        let got = over_pairs(formula, xs, &[9., 5., 3., 4., 5., 4., 7., 1.]);
        assert_close(formula, &got, wanted, 0.0, 1e-6);
    };
    check("rolling_sum(x, 3)", &[2., 1., 3., NULL, 6., 5., 4.], &[NULL, NULL, 6., 4., 9., 11., 15.]);
    check("rolling_std(x, 3)", &[1., 2., 5., 4., 3.], &[NULL, NULL, 2.081666, 1.527525, 1.]);
    check("rolling_corr(x, y, 5)", &one_to_eight, &[NULL, NULL, NULL, NULL, -0.624038, 0., 0.834058, -0.29173]);
    let skews = [NULL, NULL, 0., 0.665469, 0.693810, 0.697217, 0.706851];
    check("rolling_skew(x, 3)", &[1., 2., 3., 10., 100., 4., 3.], &skews);
    check("rolling_kurt(x, 8)", &one_to_eight, &[NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1.761905]);
    let emas = [NULL, NULL, 12.3, 12.55, 12.225, 11.9125, 11.55625];
    check("ema(x, 3)", &[12.1, 12.2, 12.6, 12.8, 11.9, 11.6, 11.2], &emas);
}

#[test]
fn every_small_window_equals_a_fresh_computation() {
    for window in 1..=33 {
        for null_share in [0.0, 0.2, 0.9] {
            check_statistics(&noise(window as u64, 200, null_share), window);
        }
    }
}

#[test]
fn correlations_use_the_rows_that_have_both_values() {
    for window in 1..=20 {
        for null_share in [0.0, 0.4] {
            let (xs, ys) = (noise(1, 150, null_share), noise(2, 150, null_share));
            let formula = format!("rolling_corr(x, y, {window})");
            let wanted = each_window(150, window, |rows| correlation(&xs[rows.clone()], &ys[rows]));
            assert_close(&formula, &over_pairs(&formula, &xs, &ys), &wanted, 0.0, 1e-11);

            let previous = [&[NULL], &xs[..]].concat();
            let formula = format!("neg_autocorr(x, {window})");
            let wanted = each_window(150, window, |rows| {
                Some(-correlation(&xs[rows.clone()], &previous[rows])).filter(|r| r.is_finite()).unwrap_or(0.0)
            });
            assert_close(&formula, &over(&formula, &xs), &wanted, 0.0, 1e-11);
        }
    }
}

#[test]
fn zscore_is_relative_to_the_window() {
    let xs = noise(3, 200, 0.1);
    let (means, deviations) = (fresh(&xs, 7, mean), fresh(&xs, 7, deviation));
    let wanted: Vec<_> = (0..200).map(|row| (xs[row] - means[row]) / (deviations[row] + 1e-12)).collect();
    assert_close("zscore", &over("rolling_zscore(x, 7)", &xs), &wanted, 1e-9, 1e-12);
}

#[test]
fn sticky_prices_keep_their_digits() {
    for window in [2, 5, 20, 101] {
        check_statistics(&prices(window as u64, 2000), window);
    }
}

#[test]
fn nothing_drifts_over_a_million_rows() {
    let xs = prices(4, 1_000_000);
    for (name, statistic) in STATISTICS {
        let got = over(&format!("{name}(x, 1000)"), &xs);
        assert_close(name, &got[999_999..], &[statistic(&xs[999_000..])], 1e-9, 0.0);
    }
}

#[test]
fn an_outlier_spoils_nothing_while_inside_or_after() {
    for window in [4, 9, 20] {
        for position in 30..30 + window {
            let mut xs = prices(5, 120);
            xs[position] = 1e18;
            check_statistics(&xs, window);
        }
    }
}

#[test]
fn an_outlier_in_the_longest_window_costs_no_accuracy() {
    let mut xs = vec![60_000.1; 1_000_000];
    xs[0] += 12_345.678;
    // One value that differs from n − 1 equal ones by d gives a deviation of d / √n.
    let got = over("rolling_std(x, 1_000_000)", &xs);
    assert_close("std", &got[999_999..], &[12.345_678], 1e-9, 0.0);
}

#[test]
fn overflow_is_null_until_it_leaves() {
    let xs = [1., 2., 1e308, 1e308, 1., 2., 4.];
    let calm = [1., 2., 4.];
    for (name, statistic) in STATISTICS {
        let got = over(&format!("{name}(x, 3)"), &xs);
        assert!(!got.iter().any(|value| value.is_infinite()), "{name}");
        assert_close(name, &got[6..], &[statistic(&calm)], 1e-12, 0.0);
    }
    assert_exact("std", &over("rolling_std(x, 3)", &xs)[2..6], &[NULL; 4]);
    assert_exact("corr", &over_pairs("rolling_corr(x, y, 3)", &[1., 1e200, 2.], &calm), &[NULL; 3]);
}

#[test]
fn a_constant_window_has_exactly_no_deviation() {
    for window in 2..=60 {
        let xs = [noise(6, 37, 0.1), vec![60_000.1; 2 * window]].concat();
        for (name, wanted) in [("std", 0.0), ("zscore", 0.0), ("mean", 60_000.1), ("skew", NULL), ("kurt", NULL)] {
            let formula = format!("rolling_{name}(x, {window})");
            assert_exact(&formula, &over(&formula, &xs)[36 + window..], &vec![wanted; window + 1]);
        }
    }
}

#[test]
fn a_weighted_mean_takes_the_rows_that_have_both() {
    let (xs, weights) = ([1., 5., NULL, 9., 2., 3.], [3., 1., 8., NULL, 0., 2.]);
    let got = over_pairs("rolling_weighted_mean(x, y, 2)", &xs, &weights);
    assert_exact("weighted mean", &got, &[NULL, 2., 5., NULL, NULL, 3.]);
}
