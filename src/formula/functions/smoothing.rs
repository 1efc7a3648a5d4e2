//! Exponentially weighted means and variances.

use bytemuck::{Pod, Zeroable};

use super::{Call, Function, derived, native};
use crate::formula::Checked;
use crate::formula::history::Window;
use crate::formula::lanes::{Bank, LANES, Lanes, Number, get, run_bank, set};
use crate::formula::lower::Value;
use crate::formula::math::{self, finite};
use crate::formula::steps::{Kernel, Step, Turn, span, split, words_of};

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
            match VARIANCE {
                true => call.graph.stateful(&label, [x], ByRows::<true> { rows, alpha }),
                false => call.graph.in_bank::<Means, 1, 1>(&label, [x], ByRows { rows, alpha }),
            }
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

#[derive(Clone, Copy, Default)]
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

/// Means over rows. A lane has its result, then a [`Smoothed`].
struct Means {
    head: usize,
    len: usize,
    sources: [usize; LANES],
    kernels: [ByRows<false>; LANES],
    /// Null for a lane whose every row needs its kernel.
    alphas: Lanes,
}

impl Means {
    #[inline(always)]
    fn head<'a>(&self, words: &'a mut [f64]) -> &'a mut [Lanes] {
        words[span(self.head, Self::LANE_WORDS * LANES)].as_chunks_mut().0
    }

    #[inline(never)]
    fn run_kernel(&self, words: &mut [f64], lane: usize, x: f64) {
        let head = self.head(words);
        let [_, mut memory @ ..] = get::<f64, [f64; Self::LANE_WORDS]>(head, lane);
        [head[0][lane]] = self.kernels[lane].advance(&mut memory, [x], 0);
        set::<f64, _>(&mut head[1..], lane, memory);
    }
}

impl Bank<1> for Means {
    type Lane = ByRows<false>;
    const LANE_WORDS: usize = 1 + words_of::<Smoothed>();

    fn new(head: usize, [source]: [usize; 1]) -> Self {
        Self { head, len: 0, sources: [source; LANES], kernels: Default::default(), alphas: [0.0; LANES] }
    }

    fn push(&mut self, [source]: [usize; 1], kernel: ByRows<false>, _block: usize) -> usize {
        let (lane, alpha) = (self.len, if kernel.alpha < 1.0 { kernel.alpha } else { f64::NAN });
        (self.sources[lane], self.kernels[lane], self.alphas[lane], self.len) = (source, kernel, alpha, lane + 1);
        self.head + lane
    }

    /// Going on from the last result gives null in every case but the usual one.
    #[inline(always)]
    fn run_lanes<F: Number>(&self, words: &mut [f64], first: usize) {
        let (x, head) = (F::gather(|lane| words[self.sources[first + lane]]), self.head(words));
        let last = get::<F, F>(head, first);
        let mean = last + (x - last) * get::<F, F>(&[self.alphas], first);
        if F::any((mean * F::of(0.0)).is_null()) {
            std::hint::cold_path();
            return (first..self.len.min(first + F::WIDTH))
                .for_each(|lane| self.run_kernel(words, lane, words[self.sources[lane]]));
        }
        set::<F, _>(head, first, [mean; 2]);
    }
}

impl Step for Means {
    fn initialise(&self, words: &mut [f64]) {
        self.head(words)[0][..self.len].fill(f64::NAN);
    }

    #[inline(always)]
    fn run(&self, words: &mut [f64], _turn: &mut Turn) {
        run_bank(self, self.len, words);
    }

    fn run_node(&self, word: usize, words: &mut [f64], _turn: &mut Turn) {
        self.run_lanes::<f64>(words, word - self.head);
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
