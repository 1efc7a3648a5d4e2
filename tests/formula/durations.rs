//! Windows over `event_time`.

use crate::support::*;

fn over_time(formula: &str, rows: &[(i64, f64)]) -> Vec<f64> {
    let program = program(&[formula]);
    let mut state = program.new_state();
    rows.iter().map(|&(ms, x)| step::<1>(&program, &mut state, &row_at(ms, x, x))[0]).collect()
}

#[test]
fn a_window_is_open_at_its_start_and_null_until_it_has_its_length() {
    let rows = [(0, 1.), (999, 2.), (1000, 4.), (1000, 8.), (1999, NULL), (900, 16.), (2998, 32.), (9000, NULL)];
    assert_exact("sum", &over_time("rolling_sum(x, '1s')", &rows), &[NULL, NULL, 6., 14., 12., 28., 48., NULL]);
    assert_exact("count", &over_time("rolling_count(x, '1s')", &rows), &[NULL, NULL, 2., 3., 2., 3., 2., 0.]);
    assert_exact("lag", &over_time("lag(x, '1s')", &rows), &[NULL, NULL, 1., 1., 2., 2., 8., 32.]);
}

#[test]
fn exponential_weights_go_by_age() {
    let rows = [(0, 1.), (500, 2.), (500, 6.), (700, NULL), (1200, 4.)];
    for (formula, pace, is_variance) in [("ema", 2., false), ("wilder", 1., false), ("ew_var", 2., true)] {
        let weighted = |value: &dyn Fn(f64) -> f64| -> f64 {
            let known = rows.iter().filter(|row| !row.1.is_nan());
            known.map(|&(ms, x)| value(x) * (pace * (ms - 1200) as f64 / 1000.).exp()).sum()
        };
        let mean = weighted(&|x| x) / weighted(&|_| 1.);
        let wanted = if is_variance { weighted(&|x| (x - mean).powi(2)) / weighted(&|_| 1.) } else { mean };
        let got = over_time(&format!("{formula}(x, '1s')"), &rows);
        assert_close(formula, &got, &[NULL, NULL, NULL, NULL, wanted], 1e-12, 0.0);
    }
}

#[test]
fn a_window_past_its_bound_is_null_and_says_so_once_then_recovers() {
    const BOUND: usize = 262_144;
    for (formula, at_bound) in [("rolling_sum(x, '1s')", BOUND as f64), ("rolling_median(x, '1s')", 1.)] {
        let program = program(&["x", formula]);
        let (mut state, mut out) = (program.new_state(), [0.; 2]);
        let mut take = |ms, x| {
            let has_overflow = program.run(&mut state, &row_at(ms, x, 0.), &mut out);
            let overflow = program.overflows(&state).next().map(|it| (it.feature, it.most_rows));
            assert_eq!(has_overflow, overflow.is_some());
            (overflow, out[1])
        };
        take(0, NULL);
        assert!((1..BOUND).all(|_| take(1000, 1.).0.is_none()));
        assert_eq!(take(1000, 1.), (None, at_bound));
        let [first, second, last] = [take(1500, 1.), take(1500, 1.), take(1999, NULL)];
        assert_eq!([first.0, second.0, last.0], [Some((1, BOUND)), None, None]);
        assert_exact(formula, &[first.1, second.1, last.1], &[NULL; 3]);
        assert_eq!(take(2000, 1.).1, at_bound.min(3.));
    }
}

#[test]
fn a_read_moves_windows_and_what_follows_from_them_but_not_running_values() {
    let program = program(&["rolling_count(x, '1s') * 10 + x", "cumsum(rolling_count(x, '1s'))", "diff(x, '1s')"]);
    let mut state = program.new_state();
    assert!(program.read_at(&mut state, 0, time(0)).is_nan());
    for (ms, x) in [(0, 1.), (1000, 2.), (1400, 3.)] {
        step::<3>(&program, &mut state, &row_at(ms, x, 0.));
    }
    for (ms, wanted) in [(2400, [3., 3., 0.]), (2000, [13., 3., 1.]), (0, [23., 3., 2.])] {
        assert_eq!([0, 1, 2].map(|feature| program.read_at(&mut state, feature, time(ms))), wanted, "at {ms}");
    }
}

#[test]
fn the_difference_of_a_time_is_exact() {
    assert_exact("diff", &over_time("diff(event_time, 1)", &[(1, 0.), (2, 0.), (9003, 0.)]), &[NULL, 1e6, 9001e6]);
}
