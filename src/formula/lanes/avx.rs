//! Four numbers in one AVX register.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::{Add, BitOr, Div, Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable, cast};

use super::{Bank, LANES, Number};

/// Runs all four lanes. False, with nothing done, on a processor without AVX2.
#[inline(always)]
pub fn four_at_once<const I: usize>(bank: &impl Bank<I>, words: &mut [f64]) -> bool {
    #[target_feature(enable = "avx2")]
    fn run<const I: usize>(bank: &impl Bank<I>, words: &mut [f64]) {
        bank.run_lanes::<Four>(words, 0);
    }
    let is_possible = is_x86_feature_detected!("avx2");
    if is_possible {
        // SAFETY: the processor has AVX2.
        unsafe { run(bank, words) };
    }
    is_possible
}

/// Private, so that code can come by this type only through [`four_at_once`], once that has found AVX2.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Four(__m256d);

macro_rules! avx {
    ($call:expr) => {
        // SAFETY: a `Four` is in use, so the processor has AVX2. These instructions work on registers alone.
        unsafe { $call }
    };
}

macro_rules! operators {
    ($($name:ident $method:ident $instruction:ident,)*) => {$(
        impl $name for Four {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(avx!($instruction(self.0, other.0)))
            }
        }
    )*};
}

operators! {
    Add add _mm256_add_pd,
    Sub sub _mm256_sub_pd,
    Mul mul _mm256_mul_pd,
    Div div _mm256_div_pd,
    BitOr bitor _mm256_or_pd,
}

impl Neg for Four {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(avx!(_mm256_xor_pd(self.0, Self::of(-0.0).0)))
    }
}

impl Number for Four {
    const WIDTH: usize = LANES;
    type Mask = Self;

    #[inline(always)]
    fn of(value: f64) -> Self {
        cast([value; LANES])
    }

    #[inline(always)]
    fn gather(lane: impl Fn(usize) -> f64) -> Self {
        let [a, b, c, d] = [lane(0), lane(1), lane(2), lane(3)];
        Self(avx!(_mm256_setr_pd(a, b, c, d)))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(avx!(_mm256_sqrt_pd(self.0)))
    }

    #[inline(always)]
    fn least(self, other: Self) -> Self {
        Self(avx!(_mm256_min_pd(other.0, self.0)))
    }

    #[inline(always)]
    fn equals(self, other: Self) -> Self {
        Self(avx!(_mm256_cmp_pd::<_CMP_EQ_OQ>(self.0, other.0)))
    }

    #[inline(always)]
    fn is_null(self) -> Self {
        Self(avx!(_mm256_cmp_pd::<_CMP_UNORD_Q>(self.0, self.0)))
    }

    #[inline(always)]
    fn any(mask: Self) -> bool {
        avx!(_mm256_movemask_pd(mask.0)) != 0
    }

    #[inline(always)]
    fn blend(mask: Self, then: Self, otherwise: Self) -> Self {
        Self(avx!(_mm256_blendv_pd(otherwise.0, then.0, mask.0)))
    }
}
