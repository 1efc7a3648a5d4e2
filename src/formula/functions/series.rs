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
    native("order_flow(bid, bid_size, ask, ask_size)", order_flow),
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
    let time = call.arguments[0].time_column();
    let x = match time {
        Some(time) => columns::load_time_bits(call.graph, time),
        None => call.number(0)?,
    };
    let distance = call.extent("a lag", 0..=MAX_ROWS)?;
    let earlier = lagged(call, x, distance);
    Ok(Value::Number(match time {
        Some(_) => call.graph.map("elapsed", [earlier, x], columns::elapsed_between_bits),
        None => call.graph.map("-", [x, earlier], |[a, b]| a - b),
    }))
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

fn order_flow(call: &mut Call) -> Checked<Value> {
    let quote = call.numbers()?;
    Ok(Value::Number(call.graph.stateful(call.name, quote, OrderFlow)[0]))
}

/// Its memory is the previous quote. As a formula it would be 19 operations for each level of a book.
struct OrderFlow;

impl Kernel<4, 1> for OrderFlow {
    fn memory_words(&self) -> usize {
        4
    }

    fn initialise(&self, memory: &mut [f64]) {
        memory.fill(f64::NAN);
    }

    #[inline(always)]
    fn advance(&self, memory: &mut [f64], quote: [f64; 4], _now: i64) -> [f64; 1] {
        let [old_bid, old_bid_size, old_ask, old_ask_size] = std::mem::replace(split(memory).0, quote);
        let [bid, bid_size, ask, ask_size] = quote;
        // The last term passes a null price on.
        let added = |gain: f64, size: f64, old_size: f64| {
            f64::from(gain >= 0.0) * size - f64::from(gain <= 0.0) * old_size + 0.0 * gain
        };
        [finite(added(bid - old_bid, bid_size, old_bid_size) - added(old_ask - ask, ask_size, old_ask_size))]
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
