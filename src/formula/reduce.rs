//! Many values in, one out.

use serde::{Deserialize, Serialize};

use super::aggregates::Aggregate;
use super::aggregates::{Extremes, Shape, Spread, Total};
use super::steps::{split, words_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reduce {
    First,
    Last,
    Sum,
    Mean,
    Min,
    Max,
    Std,
    Skew,
}

/// What a [`Reduce`] has made of the values so far.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Partial {
    is_begun: bool,
    words: [f64; words_of::<Shape>()],
}

impl Reduce {
    pub const NAMED: [(&str, Self); 8] = [
        ("first", Self::First),
        ("last", Self::Last),
        ("sum", Self::Sum),
        ("mean", Self::Mean),
        ("min", Self::Min),
        ("max", Self::Max),
        ("std", Self::Std),
        ("skew", Self::Skew),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    /// Skips a null.
    #[inline]
    pub fn add(self, partial: &mut Partial, value: f64) {
        if value.is_nan() {
            return;
        }
        match self {
            Self::First if partial.is_begun => {}
            Self::First | Self::Last => partial.words[0] = value,
            Self::Sum => partial.add::<Total, _>(value),
            Self::Mean | Self::Std => partial.add::<Spread, _>(value),
            Self::Min | Self::Max => partial.add::<Extremes, _>(value),
            Self::Skew => partial.add::<Shape, _>(value),
        }
        partial.is_begun = true;
    }

    pub fn result(self, mut partial: Partial) -> f64 {
        match self {
            _ if !partial.is_begun => f64::NAN,
            Self::First | Self::Last => partial.words[0],
            Self::Sum => partial.aggregate::<Total>().statistics()[Total::SUM],
            Self::Mean => partial.aggregate::<Spread>().statistics()[Spread::MEAN],
            Self::Std => partial.aggregate::<Spread>().statistics()[Spread::STD],
            Self::Min => partial.aggregate::<Extremes>().statistics()[Extremes::MIN],
            Self::Max => partial.aggregate::<Extremes>().statistics()[Extremes::MAX],
            Self::Skew => partial.aggregate::<Shape>().statistics()[Shape::SKEW],
        }
    }
}

impl Partial {
    fn aggregate<A: bytemuck::Pod>(&mut self) -> &mut A {
        split(&mut self.words).0
    }

    fn add<A: Aggregate<1, O>, const O: usize>(&mut self, value: f64) {
        let so_far = if self.is_begun { *self.aggregate() } else { A::empty() };
        *self.aggregate() = so_far.merge(A::of([value]));
    }
}
