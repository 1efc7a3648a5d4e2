//! Lags, and functions that remember a running value.

use bytemuck::{Pod, Zeroable};

use super::call::MAX_ROWS;
use super::{Call, Function, derived, native};
use crate::formula::graph::Node;
use crate::formula::history::Window;
use crate::formula::lower::Value;
use crate::formula::math::finite;
use crate::formula::steps::{Kernel, split, words_of};
use crate::formula::timed::TimedLag;
use crate::formula::{Checked, columns};

pub const FUNCTIONS: &[Function] = &[
    native("lag(x, n)", lag),
    native("diff(x, n)", diff),
    derived("pct_change(x, n)", "x / lag(x, n) - 1"),
    native("decay_sum(x, decay)", decay_sum),
    native("cumsum(x)", cumsum),
    native("streak(x)", streak),
    derived("row_number()", "cumsum(1)"),
];

fn lag(call: &mut Call) -> Checked<Value> {
    let (x, distance) = (call.number(0)?, call.extent("a lag", 0..=MAX_ROWS)?);
    Ok(Value::Number(lagged(call, x, distance)))
}

fn diff(call: &mut Call) -> Checked<Value> {
    let parts = match call.arguments[0].time_column() {
        Some(time) => columns::load_time_in_parts(call.graph, time).to_vec(),
        None => vec![call.number(0)?],
    };
    let (distance, mut changes) = (call.extent("a lag", 0..=MAX_ROWS)?, Vec::new());
    for part in parts {
        let earlier = lagged(call, part, distance);
        changes.push(call.graph.map("-", [part, earlier], |[a, b]| a - b));
    }
    let change =
        if let [high, low] = changes[..] { call.graph.map("+", [high, low], |[a, b]| a + b) } else { changes[0] };
    Ok(Value::Number(change))
}

pub fn lagged(call: &mut Call, x: Node, distance: Window) -> Node {
    let label = format!("lag by {distance}");
    match distance {
        Window::Rows(0) => x,
        Window::Rows(rows) => call.graph.stateful(&label, [x], Lag { rows })[0],
        Window::Duration(_) => call.graph.tracking(&label, [x], true, TimedLag(distance))[0],
    }
}

/// Its memory is a position, then a ring of values.
struct Lag {
    rows: usize,
}

impl Kernel<1, 1> for Lag {
    fn memory_words(&self) -> usize {
        1 + self.rows
    }

    fn initialise(&self, memory: &mut [f64]) {
        split::<u64>(memory).1.fill(f64::NAN);
    }

    #[inline(always)]
    fn advance(&self, memory: &mut [f64], [x]: [f64; 1], _now: i64) -> [f64; 1] {
        let (position, ring) = split::<u64>(memory);
        let oldest = std::mem::replace(&mut ring[*position as usize], x);
        *position = if *position + 1 == self.rows as u64 { 0 } else { *position + 1 };
        [oldest]
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Running {
    value: f64,
    /// What rounding has dropped from `value`, for the functions that track it.
    remainder: f64,
    /// The rows that have gone into `value`.
    rows: u64,
}

/// A running value that holds over nulls, and is null until a row has gone into it.
struct Recurrence<F> {
    /// Updates `value` and `remainder` with a row that `rows` already counts.
    update: F,
}

impl<F: Fn(&mut Running, [f64; I]) + Send + Sync + 'static, const I: usize> Kernel<I, 1> for Recurrence<F> {
    fn memory_words(&self) -> usize {
        words_of::<Running>()
    }

    #[inline(always)]
    fn advance(&self, memory: &mut [f64], inputs: [f64; I], _now: i64) -> [f64; 1] {
        let (running, _) = split::<Running>(memory);
        let mut next = Running { rows: running.rows + 1, ..*running };
        (self.update)(&mut next, inputs);
        if !finite(next.value).is_nan() {
            *running = next;
        } else if !inputs.iter().any(|input| input.is_nan()) {
            // An overflow is null, and is forgotten so that it cannot spoil later rows.
            return [f64::NAN];
        }
        [if running.rows == 0 { f64::NAN } else { running.value }]
    }
}

fn recurrence<const I: usize>(
    call: &mut Call,
    update: impl Fn(&mut Running, [f64; I]) + Send + Sync + 'static,
) -> Checked<Value> {
    let inputs = call.numbers()?;
    Ok(Value::Number(call.graph.stateful(call.name, inputs, Recurrence { update })[0]))
}

fn streak(call: &mut Call) -> Checked<Value> {
    recurrence(call, |running, [x]| {
        let continued = if x.signum() * running.value > 0.0 { running.value } else { 0.0 };
        running.value = if x == 0.0 { 0.0 } else { continued + x.signum() };
    })
}

fn decay_sum(call: &mut Call) -> Checked<Value> {
    if call.number(1)?.constant.is_some() {
        call.constant(1, "a decay", 0.0..=1.0)?;
    }
    recurrence(call, |running, [x, decay]| running.value = decay * running.value + x)
}

/// Compensated, as this sum never forgets a rounding error.
fn cumsum(call: &mut Call) -> Checked<Value> {
    recurrence(call, |running, [x]| {
        let (sum, dropped) = exact_sum(running.value, x);
        (running.value, running.remainder) = exact_sum(sum, dropped + running.remainder);
    })
}

/// The rounded sum and its rounding error (Knuth's two-sum).
fn exact_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}
