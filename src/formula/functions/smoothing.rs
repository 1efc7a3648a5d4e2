//! Exponentially weighted means and variances.

use bytemuck::{Pod, Zeroable};

use super::{Call, Function, derived, native};
use crate::formula::Checked;
use crate::formula::history::Window;
use crate::formula::lower::Value;
use crate::formula::math::{self, finite};
use crate::formula::steps::{Kernel, split, words_of};

pub const FUNCTIONS: &[Function] = &[
    native("ema(x, window)", |call| smooth::<false>(call, 2.0)),
    native("wilder(x, window)", |call| smooth::<false>(call, 1.0)),
    native("ew_var(x, window)", |call| smooth::<true>(call, 2.0)),
    derived("decay_accum(x, decay, window)", "ema(x * decay, window)"),
];

/// α is `pace` / (w + `pace` − 1). Over a duration, weights fall by a factor of e^`pace` in each window.
fn smooth<const VARIANCE: bool>(call: &mut Call, pace: f64) -> Checked<Value> {
    let (x, window) = (call.number(0)?, call.window()?);
    let label = format!("{} over {window}", call.name);
    let [result] = match window {
        Window::Rows(rows) => {
            let (rows, alpha) = (rows as f64, pace / (rows as f64 + pace - 1.0));
            call.graph.stateful(&label, [x], ByRows::<VARIANCE> { rows, alpha })
        }
        Window::Duration(span) => {
            call.graph.stateful(&label, [x], ByTime::<VARIANCE> { span, rate: pace / span as f64 })
        }
    };
    Ok(Value::Number(result))
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Smoothed {
    mean: f64,
    variance: f64,
    /// Of all values so far, the newest counting 1. By rows, it stops at the window.
    weight: f64,
}

impl Smoothed {
    /// Gives a new value the share `alpha`. False, with nothing changed, if it is null or would overflow.
    #[inline(always)]
    fn take<const VARIANCE: bool>(&mut self, x: f64, alpha: f64) -> bool {
        let step = x - self.mean;
        // The general update would round a small value away after a large one.
        let mean = if alpha == 1.0 { x } else { self.mean + step * alpha };
        let variance = if VARIANCE { (1.0 - alpha) * (self.variance + alpha * step * step) } else { -0.0 };
        if finite(mean + variance).is_nan() {
            return false;
        }
        self.mean = mean;
        if VARIANCE {
            self.variance = variance;
        }
        true
    }

    #[inline(always)]
    fn result<const VARIANCE: bool>(&self, is_known: bool) -> [f64; 1] {
        let result = if VARIANCE { self.variance } else { self.mean };
        [if is_known { result } else { f64::NAN }]
    }
}

struct ByRows<const VARIANCE: bool> {
    rows: f64,
    alpha: f64,
}

impl<const VARIANCE: bool> Kernel<1, 1> for ByRows<VARIANCE> {
    fn memory_words(&self) -> usize {
        words_of::<Smoothed>()
    }

    #[inline(always)]
    fn advance(&self, memory: &mut [f64], [x]: [f64; 1], _now: i64) -> [f64; 1] {
        let (smoothed, _) = split::<Smoothed>(memory);
        if smoothed.weight >= self.rows {
            let taken = smoothed.take::<VARIANCE>(x, self.alpha);
            return smoothed.result::<VARIANCE>(taken || x.is_nan());
        }
        // The plain mean and variance of the values so far.
        std::hint::cold_path();
        smoothed.weight += f64::from(smoothed.take::<VARIANCE>(x, 1.0 / (smoothed.weight + 1.0)));
        smoothed.result::<VARIANCE>(smoothed.weight >= self.rows)
    }
}

/// Its memory is a [`Smoothed`], then the times of the first and the last value.
struct ByTime<const VARIANCE: bool> {
    span: i64,
    /// Of decay, per nanosecond.
    rate: f64,
}

impl<const VARIANCE: bool> Kernel<1, 1> for ByTime<VARIANCE> {
    fn memory_words(&self) -> usize {
        words_of::<Smoothed>() + 2
    }

    #[inline(always)]
    fn advance(&self, memory: &mut [f64], [x]: [f64; 1], now: i64) -> [f64; 1] {
        let (smoothed, memory) = split::<Smoothed>(memory);
        let ([first, last], _) = split::<[i64; 2]>(memory);
        let kept = if now == *last { 1.0 } else { math::exp((*last - now) as f64 * self.rate) };
        let weight = smoothed.weight * kept + 1.0;
        let taken = smoothed.take::<VARIANCE>(x, 1.0 / weight);
        if taken {
            *first = if smoothed.weight == 0.0 { now } else { *first };
            (smoothed.weight, *last) = (weight, now);
        }
        smoothed.result::<VARIANCE>((taken || x.is_nan()) && smoothed.weight > 0.0 && now - *first >= self.span)
    }
}
