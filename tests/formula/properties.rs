//! Every window function, over rows and over durations, on streams with nulls, outliers, ties and silences.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::fresh::*;
use crate::support::*;

#[derive(Clone, Copy, Debug)]
struct Tick {
    ms: i64,
    x: f64,
    y: f64,
}

/// Of the rows in the window, the current one last.
type Reference = Box<dyn Fn(&[Tick]) -> f64>;

fn xs(ticks: &[Tick]) -> Vec<f64> {
    ticks.iter().map(|tick| tick.x).filter(|x| !x.is_nan()).collect()
}

fn of_pairs(statistic: fn(&[f64], &[f64]) -> f64) -> Reference {
    Box::new(move |ticks| {
        let (xs, ys): (Vec<_>, Vec<_>) = ticks.iter().map(|it| (it.x, it.y)).filter(|(x, y)| !(x + y).is_nan()).unzip();
        statistic(&xs, &ys)
    })
}

fn ranks(values: &[f64]) -> Vec<f64> {
    values.iter().map(|&x| rank(values, x)).collect()
}

/// Each call lacks its last argument.
fn functions() -> Vec<(String, Reference)> {
    let single = |(name, statistic): (&str, Statistic)| -> (_, Reference) {
        (format!("{name}(x"), Box::new(move |ticks| statistic(&xs(ticks))))
    };
    let current = |ticks: &[Tick]| ticks.last().map_or(NULL, |tick| tick.x);
    let others: [(&str, Reference); 6] = [
        ("rolling_quantile(x, 0.9", Box::new(|ticks| quantile(&xs(ticks), 0.9))),
        ("rolling_rank(x", Box::new(move |ticks| rank(&xs(ticks), current(ticks)) / xs(ticks).len() as f64)),
        ("rolling_corr(x, y", of_pairs(correlation)),
        ("rolling_cov(x, y", of_pairs(covariance)),
        ("rolling_slope(y, x", of_pairs(|xs, ys| covariance(xs, ys) / covariance(xs, xs))),
        ("rolling_rank_corr(x, y", of_pairs(|xs, ys| correlation(&ranks(xs), &ranks(ys)))),
    ];
    STATISTICS.into_iter().map(single).chain(others.map(|(call, reference)| (call.to_owned(), reference))).collect()
}

fn ticks() -> impl Strategy<Value = Vec<Tick>> {
    let price =
        prop_oneof![12 => (0..6).prop_map(|tick| 60_000.1 + f64::from(tick) / 10.), 3 => Just(NULL), 1 => Just(1e15)];
    let gap = prop_oneof![8 => 0..3_i64, 1 => 0..60_i64];
    let run = (price, prop::option::weighted(0.9, -3..3), gap, prop_oneof![9 => Just(1), 1 => 2..25_usize]);
    prop::collection::vec(run, 1..60).prop_map(|runs| {
        let rows =
            runs.into_iter().flat_map(|(x, y, gap, len)| std::iter::repeat_n((x, y.map_or(NULL, f64::from), gap), len));
        let tick = |ms: &mut i64, (x, y, gap)| {
            *ms += gap;
            Some(Tick { ms: *ms, x, y })
        };
        rows.scan(0, tick).collect()
    })
}

/// Relative to the result, or to the size that its terms have where they can cancel.
#[track_caller]
fn check(call: &str, got: f64, window: Option<&[Tick]>, reference: &Reference) {
    let slack = match call {
        "rolling_cov(x, y" => 1e-12 * window.map_or(0., |ticks| deviation(&xs(ticks))),
        _ if ["skew", "corr", "slope", "entropy"].iter().any(|name| call.contains(name)) => 1e-9,
        _ => 0.0,
    };
    assert_close(call, &[got], &[window.map_or(NULL, reference)], 1e-9, slack);
}

/// The rows of `ticks` in the `span` up to `now`, if the first row is that old.
fn within(ticks: &[Tick], now: i64, span: i64) -> Option<&[Tick]> {
    (now - span >= ticks[0].ms).then(|| &ticks[ticks.partition_point(|tick| tick.ms <= now - span)..])
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn windows_of_rows_equal_a_fresh_computation(ticks in ticks(), rows in 1..24_usize) {
        for (call, reference) in functions() {
            let program = program(&[&format!("{call}, {rows})")]);
            let mut state = program.new_state();
            for (tick, end) in ticks.iter().zip(1_usize..) {
                let [got] = step(&program, &mut state, &row_at(tick.ms, tick.x, tick.y));
                check(&call, got, end.checked_sub(rows).map(|start| &ticks[start..end]), &reference);
            }
        }
    }

    #[test]
    fn windows_of_time_equal_a_fresh_computation_also_when_read_ahead(ticks in ticks(), span in 1..50_i64, ahead in 0..60_i64) {
        for (call, reference) in functions() {
            let program = program(&[&format!("{call}, '{span}ms')")]);
            let mut state = program.new_state();
            for (tick, end) in ticks.iter().zip(1..) {
                let [got] = step(&program, &mut state, &row_at(tick.ms, tick.x, tick.y));
                check(&call, got, within(&ticks[..end], tick.ms, span), &reference);
                let later = tick.ms + ahead * end as i64 % 61;
                check(&call, program.read_at(&mut state, 0, time(later)), within(&ticks[..end], later, span), &reference);
            }
        }
    }

    /// A lone window takes plain instructions, and several take vector ones where the processor has them.
    #[test]
    fn a_window_has_the_same_bits_alone_and_among_others(ticks in ticks(), rows in prop::array::uniform5(1..24_usize)) {
        let calls = functions().into_iter().map(|function| function.0).chain(["ema(x".to_owned(), "wilder(y".to_owned()]);
        for call in calls {
            let formulas = rows.map(|rows| format!("{call}, {rows})"));
            let bits = |formulas: &[&str]| -> Vec<Vec<u64>> {
                let program = program(formulas);
                let (mut state, mut out) = (program.new_state(), vec![0.; formulas.len()]);
                let take = |tick: &Tick| {
                    let mut row = row(tick.x, tick.y);
                    row[0] = u64::from(tick.ms % 17 != 3);
                    program.run(&mut state, &row, &mut out);
                    out.iter().map(|value| value.to_bits()).collect()
                };
                ticks.iter().map(take).collect()
            };
            let together = bits(&formulas.each_ref().map(String::as_str));
            for (place, formula) in formulas.iter().enumerate() {
                prop_assert!(bits(&[formula]).iter().map(|row| row[0]).eq(together.iter().map(|row| row[place])), "{formula}");
            }
        }
    }
}

/// The rate of rows rises, so the window also outgrows its memory several times.
#[test]
fn nothing_drifts_and_a_constant_window_is_exact_after_a_long_stream() {
    let (mut random, mut ms) = (fastrand::Rng::with_seed(1), 0);
    let tick = |number: i64| {
        ms += i64::from(random.i64(0..1 + number / 20_000) == 0);
        let x = if number % 9_000 == 1 { 1e15 } else { 60_000.1 + f64::from(random.u8(..40)) / 10. };
        Tick { ms, x, y: f64::from(random.u8(..5)) }
    };
    let ticks: Vec<_> = (0..105_000).map(tick).collect();
    for (call, reference) in functions() {
        let span = if call.contains("rank_corr") { 10 } else { 700 };
        let program = program(&[&format!("{call}, '{span}ms')")]);
        let mut state = program.new_state();
        let mut last_of = |ticks: &[Tick]| {
            ticks.iter().fold(NULL, |_, it| step::<1>(&program, &mut state, &row_at(it.ms, it.x, it.y))[0])
        };
        check(&call, last_of(&ticks), within(&ticks, ms, span), &reference);
        let constant: Vec<_> = (1..=span).map(|step| Tick { ms: ms + step, x: 60_000.1, y: 1. }).collect();
        if ["std", "var", "cov", "entropy"].iter().any(|name| call.contains(name)) {
            assert_eq!(last_of(&constant), 0., "{call}");
        }
    }
}
