//! Elementary functions from IEEE arithmetic alone.
//!
//! The C library picks its `exp`, `log` and `pow` by processor and version, and their last bits differ. These give
//! the same bits everywhere.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

/// The leading bits of ln 2: few enough that its product with any exponent is exact.
const LN_2_HEAD: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
/// The rest of ln 2, including what `LN_2` itself rounds away.
const LN_2_TAIL: f64 = (LN_2 - LN_2_HEAD) + 2.319_046_813_846_299_6e-17;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const EXPONENT_BIAS: i32 = f64::MAX_EXP - 1;

/// `x`, or null if it is infinite. Every null gets the same bits.
#[inline(always)]
pub fn finite(x: f64) -> f64 {
    // Half the instructions of `is_finite`, which goes through the integer registers.
    if (x * 0.0).is_nan() {
        std::hint::cold_path();
        return f64::NAN;
    }
    x
}

pub fn exp(x: f64) -> f64 {
    // Beyond this range the result is 0 or infinite anyway.
    let x = x.clamp(-750.0, 750.0);
    let twos = (x * LOG2_E + 0.5_f64.copysign(x)) as i32;
    let reduced = (x - f64::from(twos) * LN_2_HEAD) - f64::from(twos) * LN_2_TAIL;
    // In two factors, as 2^twos alone may be out of range.
    (1.0 + exp_m1_near_zero(reduced)) * two_to(twos / 2) * two_to(twos - twos / 2)
}

/// eˣ − 1 by its Taylor series, for |x| ≤ ln 2 / 2.
fn exp_m1_near_zero(x: f64) -> f64 {
    x + x * (2..=14).rev().fold(0.0, |rest, term| (1.0 + rest) * (x * (1.0 / f64::from(term))))
}

fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((exponent + EXPONENT_BIAS) as u64) << FRACTION_BITS)
}

pub fn log(x: f64) -> f64 {
    if x.is_nan() || x <= 0.0 {
        return f64::NAN;
    }
    let (normal, scaled_by) = if x < f64::MIN_POSITIVE { (x * two_to(64), 64) } else { (x, 0) };
    let exponent = (normal.to_bits() >> FRACTION_BITS) as i32 - EXPONENT_BIAS - scaled_by;
    let mantissa = f64::from_bits(normal.to_bits() & ((1 << FRACTION_BITS) - 1) | 1.0_f64.to_bits());
    let (mantissa, twos) = if mantissa > SQRT_2 { (mantissa / 2.0, exponent + 1) } else { (mantissa, exponent) };
    // ln m = 2 (s + s³/3 + s⁵/5 + ...) with s = (m − 1) / (m + 1). Writing 2s as f − s f keeps the lead term exact.
    let fraction = mantissa - 1.0;
    let s = fraction / (mantissa + 1.0);
    let tail = (1..=11).rev().fold(0.0, |rest, term| (rest + 2.0 / f64::from(2 * term + 1)) * (s * s));
    f64::from(twos) * LN_2_HEAD + (fraction - (s * (fraction - tail) - f64::from(twos) * LN_2_TAIL))
}

pub fn tanh(x: f64) -> f64 {
    // From 20 on, the result rounds to 1.
    let doubled = 2.0 * x.abs().clamp(0.0, 20.0);
    let grown = if doubled <= LN_2 / 2.0 { exp_m1_near_zero(doubled) } else { exp(doubled) - 1.0 };
    (grown / (grown + 2.0)).copysign(x)
}

pub fn pow(base: f64, exponent: f64) -> f64 {
    let small_whole = exponent as i16;
    if base.is_nan() || exponent.is_nan() {
        f64::NAN
    } else if f64::from(small_whole) == exponent {
        let power = whole_power(base, small_whole.unsigned_abs());
        if small_whole < 0 { 1.0 / power } else { power }
    } else if exponent == 0.5 {
        base.sqrt()
    } else if base == 0.0 && exponent > 0.0 {
        0.0
    } else if base < 0.0 && exponent.fract() == 0.0 {
        let magnitude = exp(exponent * log(-base));
        if exponent % 2.0 == 0.0 { magnitude } else { -magnitude }
    } else {
        exp(exponent * log(base))
    }
}

fn whole_power(base: f64, exponent: u16) -> f64 {
    let bits = (0..u16::BITS - exponent.leading_zeros()).rev();
    bits.fold(1.0, |power, bit| if exponent >> bit & 1 == 1 { power * power * base } else { power * power })
}
