//! Statistics of a trailing window. Those of one aggregate, input and length share a window.

use super::series::lagged;
use super::{Call, Function, derived, native};
use crate::formula::Checked;
use crate::formula::aggregates::{Extremes, Pairs, Shape, Spread, Total};
use crate::formula::graph::Node;
use crate::formula::lower::Value;
use crate::formula::window::{Aggregate, CountWindow};

pub const FUNCTIONS: &[Function] = &[
    native("rolling_sum(x, window)", |call| rolling::<Total, _, _>(call, 0)),
    native("rolling_mean(x, window)", |call| rolling::<Spread, _, _>(call, Spread::MEAN)),
    native("rolling_std(x, window)", |call| rolling::<Spread, _, _>(call, Spread::STD)),
    native("rolling_min(x, window)", |call| rolling::<Extremes, _, _>(call, Extremes::MIN)),
    native("rolling_max(x, window)", |call| rolling::<Extremes, _, _>(call, Extremes::MAX)),
    native("rolling_skew(x, window)", |call| rolling::<Shape, _, _>(call, Shape::SKEW)),
    native("rolling_kurt(x, window)", |call| rolling::<Shape, _, _>(call, Shape::KURTOSIS)),
    native("rolling_corr(x, y, window)", |call| rolling::<Pairs, _, _>(call, Pairs::CORRELATION)),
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
    let rows = call.window()?;
    Ok(call.graph.stateful(&format!("{} {rows}", A::LABEL), inputs, CountWindow::<A>::new(rows)))
}

fn neg_autocorr(call: &mut Call) -> Checked<Value> {
    let x = call.number(0)?;
    let previous = lagged(call, x, 1);
    let correlation = statistics::<Pairs, _, _>(call, [x, previous])?[Pairs::CORRELATION_OR_ZERO];
    Ok(Value::Number(call.graph.map(call.name, [correlation], |[correlation]| 0.0 - correlation)))
}
