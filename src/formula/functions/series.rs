//! Lags, and functions that remember a running value.

use bytemuck::{Pod, Zeroable};

use super::{Call, Function, derived, native};
use crate::formula::Checked;
use crate::formula::graph::{Kernel, Node, split, words_of};
use crate::formula::lower::Value;
use crate::formula::math::finite;

pub const FUNCTIONS: &[Function] = &[
    native("lag(x, n)", lag),
    derived("diff(x, n)", "x - lag(x, n)"),
    derived("pct_change(x, n)", "x / lag(x, n) - 1"),
    native("ema(x, window)", ema),
    derived("decay_accum(x, decay, window)", "ema(x * decay, window)"),
    native("decay_sum(x, decay)", decay_sum),
    native("cumsum(x)", cumsum),
];

fn lag(call: &mut Call) -> Checked<Value> {
    let (x, rows) = (call.number(0)?, call.rows("a lag", 0)?);
    Ok(Value::Number(lagged(call, x, rows)))
}

pub fn lagged(call: &mut Call, x: Node, rows: usize) -> Node {
    if rows == 0 { x } else { call.graph.stateful(&format!("lag {rows}"), [x], Lag { rows })[0] }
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

    fn advance(&self, memory: &mut [f64], [x]: [f64; 1]) -> [f64; 1] {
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

/// A running value that holds over nulls, and is null until `warm_up` rows have gone into it.
struct Recurrence<F> {
    warm_up: u64,
    /// Updates `value` and `remainder` with a row that `rows` already counts.
    update: F,
}

impl<F: Fn(&mut Running, [f64; I]) + Send + Sync + 'static, const I: usize> Kernel<I, 1> for Recurrence<F> {
    fn memory_words(&self) -> usize {
        words_of::<Running>()
    }

    #[inline(always)]
    fn advance(&self, memory: &mut [f64], inputs: [f64; I]) -> [f64; 1] {
        let (running, _) = split::<Running>(memory);
        let mut next = Running { rows: running.rows + 1, ..*running };
        (self.update)(&mut next, inputs);
        if !finite(next.value).is_nan() {
            *running = next;
        } else if !inputs.iter().any(|input| input.is_nan()) {
            // An overflow is null, and is forgotten so that it cannot spoil later rows.
            return [f64::NAN];
        }
        [if running.rows < self.warm_up { f64::NAN } else { running.value }]
    }
}

fn recurrence<const I: usize>(
    call: &mut Call,
    warm_up: usize,
    update: impl Fn(&mut Running, [f64; I]) + Send + Sync + 'static,
) -> Checked<Value> {
    let (label, inputs) = (format!("{} {warm_up}", call.name), call.numbers()?);
    Ok(Value::Number(call.graph.stateful(&label, inputs, Recurrence { warm_up: warm_up as u64, update })[0]))
}

fn ema(call: &mut Call) -> Checked<Value> {
    let window = call.window()?;
    if window == 1 {
        // The general update would round a small value away after a large one.
        return recurrence(call, 1, |running, [x]| running.value = x);
    }
    let alpha = 2.0 / (window as f64 + 1.0);
    recurrence(call, window, move |running, [x]| {
        if running.rows > window as u64 {
            running.value += (x - running.value) * alpha;
        } else {
            // The plain mean of the rows so far.
            std::hint::cold_path();
            running.value += (x - running.value) / running.rows as f64;
        }
    })
}

fn decay_sum(call: &mut Call) -> Checked<Value> {
    if call.number(1)?.constant.is_some() {
        call.constant(1, "a decay", 0.0..=1.0)?;
    }
    recurrence(call, 1, |running, [x, decay]| running.value = decay * running.value + x)
}

/// Compensated, as this sum never forgets a rounding error.
fn cumsum(call: &mut Call) -> Checked<Value> {
    recurrence(call, 1, |running, [x]| {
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
