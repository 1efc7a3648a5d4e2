//! Statistics of a trailing window. Those of one aggregate, input and length share a window.

use super::series::lagged;
use super::{Call, Function, derived, native};
use crate::formula::Checked;
use crate::formula::aggregates::Aggregate;
use crate::formula::aggregates::{Extremes, Pairs, Shape, Spread, Total, Weighted};
use crate::formula::graph::Node;
use crate::formula::history::Window;
use crate::formula::lower::Value;
use crate::formula::math::finite;
use crate::formula::sorted::{MAX_RANKED_ROWS, SortedWindow, Statistic};
use crate::formula::timed::{TimedCount, TimedWindow};
use crate::formula::window::Windows;

pub const FUNCTIONS: &[Function] = &[
    native("rolling_sum(x, window)", |call| rolling::<Total, _, _>(call, Total::SUM)),
    native("rolling_count(x, window)", count),
    native("rolling_mean(x, window)", |call| rolling::<Spread, _, _>(call, Spread::MEAN)),
    native("rolling_weighted_mean(x, weight, window)", |call| rolling::<Weighted, _, _>(call, 0)),
    native("rolling_std(x, window)", |call| rolling::<Spread, _, _>(call, Spread::STD)),
    native("rolling_var(x, window)", |call| rolling::<Spread, _, _>(call, Spread::VARIANCE)),
    native("rolling_min(x, window)", |call| rolling::<Extremes, _, _>(call, Extremes::MIN)),
    native("rolling_max(x, window)", |call| rolling::<Extremes, _, _>(call, Extremes::MAX)),
    native("rolling_skew(x, window)", |call| rolling::<Shape, _, _>(call, Shape::SKEW)),
    native("rolling_kurt(x, window)", |call| rolling::<Shape, _, _>(call, Shape::KURTOSIS)),
    native("rolling_corr(x, y, window)", |call| of_pairs(call, correlation)),
    native("rolling_cov(x, y, window)", |call| of_pairs(call, |[count, _, _, xy]| xy / (count * (count - 1.0)))),
    native("rolling_slope(y, x, window)", |call| of_pairs(call, |[_, _, xx, xy]| xy / xx)),
    derived("rolling_median(x, window)", "rolling_quantile(x, 0.5, window)"),
    native("rolling_quantile(x, q, window)", quantile),
    native("rolling_rank(x, window)", |call| sorted::<1>(call, Statistic::Rank)),
    native("rolling_entropy(x, window)", |call| sorted::<1>(call, Statistic::Entropy)),
    native("rolling_rank_corr(x, y, window)", rank_correlation),
    derived("rolling_zscore(x, window)", "(x - rolling_mean(x, window)) / (rolling_std(x, window) + 1e-12)"),
    derived("sign_consistency(x, window)", "abs(rolling_mean(sign(x), window))"),
    native("neg_autocorr(x, window)", neg_autocorr),
];

fn rolling<A: Aggregate<I, O>, const I: usize, const O: usize>(call: &mut Call, statistic: usize) -> Checked<Value> {
    let inputs = call.numbers()?;
    Ok(Value::Number(statistics::<A, I, O>(call, inputs)?[statistic]))
}

fn statistics<A: Aggregate<I, O>, const I: usize, const O: usize>(
    call: &mut Call,
    inputs: [Node; I],
) -> Checked<[Node; O]> {
    let window = call.window()?;
    let label = format!("{} over {window}", A::LABEL);
    let results = match window {
        Window::Rows(1) => {
            let statistic = |index: usize| {
                let of_row = move |row| A::empty().with(row).statistics()[index];
                call.graph.map(&format!("{} of one row", A::NAMES[index]), inputs, of_row)
            };
            return Ok(std::array::from_fn(statistic));
        }
        Window::Rows(rows) => call.graph.in_bank::<Windows<A, I, O>, I, O>(&label, inputs, rows),
        Window::Duration(_) => call.graph.tracking(&label, inputs, true, TimedWindow::<A>::new(window)),
    };
    call.graph.name_results(results[0], A::NAMES);
    Ok(results)
}

fn count(call: &mut Call) -> Checked<Value> {
    let (inputs, window @ Window::Duration(_)) = (call.numbers()?, call.window()?) else {
        return rolling::<Total, _, _>(call, Total::COUNT);
    };
    Ok(Value::Number(call.graph.tracking(&format!("count over {window}"), inputs, true, TimedCount(window))[0]))
}

/// A function of the statistics of [`Pairs`].
fn of_pairs(call: &mut Call, function: impl Fn([f64; 4]) -> f64 + Send + Sync + 'static) -> Checked<Value> {
    let inputs = call.numbers()?;
    let moments = statistics::<Pairs, _, _>(call, inputs)?;
    Ok(Value::Number(call.graph.map(call.name, moments, function)))
}

fn correlation([_, xx, yy, xy]: [f64; 4]) -> f64 {
    finite(xy / finite(xx * yy).sqrt()).clamp(-1.0, 1.0)
}

fn neg_autocorr(call: &mut Call) -> Checked<Value> {
    let x = call.number(0)?;
    let previous = lagged(call, x, Window::Rows(1));
    let moments = statistics::<Pairs, _, _>(call, [x, previous])?;
    Ok(Value::Number(call.graph.map(call.name, moments, |moments| match correlation(moments) {
        // The count is null only until the window is full.
        unknown if unknown.is_nan() => 0.0 * moments[Pairs::COUNT],
        known => 0.0 - known,
    })))
}

fn sorted<const I: usize>(call: &mut Call, statistic: Statistic) -> Checked<Value> {
    let (inputs, window) = (call.numbers::<I>()?, call.window()?);
    let label = format!("{statistic:?} over {window}").to_lowercase();
    Ok(Value::Number(call.graph.tracking(&label, inputs, window.is_timed(), SortedWindow { window, statistic })[0]))
}

fn quantile(call: &mut Call) -> Checked<Value> {
    let share = call.constant(1, "a quantile", 0.0..=1.0)?;
    sorted::<1>(call, Statistic::Quantile(share))
}

fn rank_correlation(call: &mut Call) -> Checked<Value> {
    call.extent("the window of a rank correlation", 1..=MAX_RANKED_ROWS)?;
    sorted::<2>(call, Statistic::RankCorrelation)
}
