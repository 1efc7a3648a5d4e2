//! Arithmetic that is written once, for one number or for four at a time. Both give the same bits.

#[cfg(target_arch = "x86_64")]
mod avx;

use std::ops::{Add, BitOr, Div, Mul, Neg, Sub};

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::steps::Step;

pub const LANES: usize = 4;

/// One number of each of four computations.
pub type Lanes = [f64; LANES];

pub trait Number:
    Pod
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const WIDTH: usize;
    type Mask: Copy + BitOr<Output = Self::Mask>;

    fn of(value: f64) -> Self;
    /// Its lanes are counted from 0.
    fn gather(lane: impl Fn(usize) -> f64) -> Self;
    fn sqrt(self) -> Self;
    /// `self` if either is null.
    fn least(self, other: Self) -> Self;
    fn equals(self, other: Self) -> Self::Mask;
    fn is_null(self) -> Self::Mask;
    fn any(mask: Self::Mask) -> bool;
    fn blend(mask: Self::Mask, then: Self, otherwise: Self) -> Self;

    /// `self`, or null if it is infinite. Every null gets the same bits.
    #[inline(always)]
    fn finite(self) -> Self {
        rarely::<Self, _>((self * Self::of(0.0)).is_null(), Self::of(f64::NAN), self)
    }
}

/// Up to four computations of one kind, on `I` inputs each, as one step. Its head has the first word of every lane,
/// then the second of every lane, and so on, starting with the results.
pub trait Bank<const I: usize>: Step {
    /// What sets one computation apart.
    type Lane;
    /// In the head, for each lane.
    const LANE_WORDS: usize;
    /// After those of the lanes. A state may always start with these at 0.
    const SHARED_WORDS: usize = 0;

    /// Idle lanes read `sources`.
    fn new(head: usize, sources: [usize; I]) -> Self;

    /// What a lane needs outside the head.
    fn block_words(_lane: &Self::Lane) -> usize {
        0
    }

    /// Fills the next lane, and gives its first word.
    fn push(&mut self, sources: [usize; I], lane: Self::Lane, block: usize) -> usize;

    /// For the [`Number::WIDTH`] lanes from `first`.
    fn run_lanes<F: Number>(&self, words: &mut [f64], first: usize);
}

/// Runs the `len` lanes that are in use.
#[inline(always)]
pub fn run_bank<const I: usize>(bank: &impl Bank<I>, len: usize, words: &mut [f64]) {
    if len == 1 {
        return bank.run_lanes::<f64>(words, 0);
    }
    #[cfg(target_arch = "x86_64")]
    if avx::four_at_once(bank, words) {
        return;
    }
    one_by_one(bank, len, words);
}

#[inline(never)]
fn one_by_one<const I: usize>(bank: &impl Bank<I>, len: usize, words: &mut [f64]) {
    (0..len.min(LANES)).for_each(|lane| bank.run_lanes::<f64>(words, lane));
}

/// The lanes from `first` of a row of words.
#[inline(always)]
pub fn get<F: Number, T: Pod>(head: &[Lanes], first: usize) -> T {
    from_parts(
        #[inline(always)]
        |index| F::gather(|lane| head[index][first + lane]),
    )
}

#[inline(always)]
pub fn set<F: Number, T: Pod>(head: &mut [Lanes], first: usize, value: T) {
    for (index, part) in parts::<F, T>(&value).iter().enumerate() {
        head[index][first..first + F::WIDTH].copy_from_slice(parts(part));
    }
}

/// `T` is a row of numbers.
#[inline(always)]
pub fn from_parts<F: Number, T: Pod>(part: impl Fn(usize) -> F) -> T {
    let mut whole = [T::zeroed()];
    for (index, place) in cast_slice_mut(&mut whole).iter_mut().enumerate() {
        *place = part(index);
    }
    whole[0]
}

#[inline(always)]
pub fn parts<F: Pod, T: Pod>(whole: &T) -> &[F] {
    cast_slice(std::slice::from_ref(whole))
}

/// `then` in the lanes of `mask`, which seldom has any, and `otherwise` in the rest.
#[inline(always)]
pub fn rarely<F: Number, T: Pod>(mask: F::Mask, then: T, otherwise: T) -> T {
    if F::any(mask) {
        std::hint::cold_path();
        return from_parts(
            #[inline(always)]
            |index| F::blend(mask, parts(&then)[index], parts(&otherwise)[index]),
        );
    }
    otherwise
}

impl Number for f64 {
    const WIDTH: usize = 1;
    type Mask = bool;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn gather(lane: impl Fn(usize) -> f64) -> Self {
        lane(0)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn least(self, other: Self) -> Self {
        if other < self { other } else { self }
    }

    #[inline(always)]
    fn equals(self, other: Self) -> bool {
        self == other
    }

    #[inline(always)]
    fn is_null(self) -> bool {
        self.is_nan()
    }

    #[inline(always)]
    fn any(mask: bool) -> bool {
        mask
    }

    #[inline(always)]
    fn blend(mask: bool, then: Self, otherwise: Self) -> Self {
        if mask { then } else { otherwise }
    }
}
