//! Operators, and functions of the current row alone.

use super::{Call, Function, derived, native};
use crate::formula::lower::Value;
use crate::formula::{Checked, columns, math};

const MAX_DECIMALS: usize = 15;

pub const FUNCTIONS: &[Function] = &[
    native("+(a, b)", |call| call.commute(|[a, b]| a + b)),
    native("-(a, b)", subtract),
    native("*(a, b)", |call| call.commute(|[a, b]| a * b)),
    native("/(a, b)", |call| call.map(|[a, b]| a / b)),
    native("**(a, b)", |call| call.map(|[a, b]| math::pow(a, b))),
    native("<(a, b)", |call| call.map(|[a, b]| if_known(a, b, f64::from(a < b)))),
    native("<=(a, b)", |call| call.map(|[a, b]| if_known(a, b, f64::from(a <= b)))),
    derived(">(a, b)", "b < a"),
    derived(">=(a, b)", "b <= a"),
    native("==(a, b)", |call| call.commute(|[a, b]| if_known(a, b, f64::from(a == b)))),
    native("!=(a, b)", |call| call.commute(|[a, b]| if_known(a, b, f64::from(a != b)))),
    native("and(a, b)", |call| call.commute(|[a, b]| if a == 0.0 || b == 0.0 { 0.0 } else { if_known(a, b, 1.0) })),
    native("or(a, b)", |call| call.commute(|[a, b]| if holds(a) || holds(b) { 1.0 } else { if_known(a, b, 0.0) })),
    derived("not(x)", "x == 0"),
    native("if(condition, a, b)", |call| call.map(choose)),
    native("abs(x)", |call| call.map(|[x]| x.abs())),
    native("sign(x)", |call| call.map(|[x]| if x == 0.0 { 0.0 } else { x.signum() })),
    native("sqrt(x)", |call| call.map(|[x]| x.sqrt())),
    native("log(x)", |call| call.map(|[x]| math::log(x))),
    native("exp(x)", |call| call.map(|[x]| math::exp(x))),
    native("tanh(x)", |call| call.map(|[x]| math::tanh(x))),
    derived("round(x)", "round(x, 0)"),
    native("round(x, decimals)", round),
    native("floor(x)", |call| call.map(|[x]| x.floor())),
    native("ceil(x)", |call| call.map(|[x]| x.ceil())),
    native("min(a, b, ...)", |call| call.commute(|[a, b]| if_known(a, b, if a < b { a } else { b }))),
    native("max(a, b, ...)", |call| call.commute(|[a, b]| if_known(a, b, if a > b { a } else { b }))),
    native("clip(x, low, high)", |call| call.map(clip)),
    native("is_null(x)", |call| call.map(|[x]| f64::from(x.is_nan()))),
    native("fill_null(x, value)", |call| call.map(|[x, value]| if x.is_nan() { value } else { x })),
];

fn if_known(a: f64, b: f64, result: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { result }
}

/// Neither 0 nor null.
fn holds(condition: f64) -> bool {
    condition.abs() > 0.0
}

fn choose([condition, a, b]: [f64; 3]) -> f64 {
    let chosen = if holds(condition) { a } else { b };
    if_known(condition, chosen, chosen)
}

fn clip([x, low, high]: [f64; 3]) -> f64 {
    if low <= high { x.clamp(low, high) } else { f64::NAN }
}

fn subtract(call: &mut Call) -> Checked<Value> {
    match (call.arguments[0].time_column(), call.arguments[1].time_column()) {
        (Some(to), Some(from)) => Ok(Value::Number(columns::load_elapsed(call.graph, from, to))),
        _ => call.map(|[a, b]| a - b),
    }
}

fn round(call: &mut Call) -> Checked<Value> {
    const ALL_WHOLE_FROM: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let scale = math::pow(10.0, call.whole(1, "the number of decimals", 0..=MAX_DECIMALS)? as f64);
    call.map(move |[x, _decimals]| if (x * scale).abs() < ALL_WHOLE_FROM { (x * scale).round() / scale } else { x })
}
