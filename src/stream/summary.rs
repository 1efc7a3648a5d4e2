//! What is kept of the rows of a window: a [`Head`], and a few words for each aggregate. Two such partials merge into one.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use crate::formula::aggregates::{Aggregate, Extremes, Shape, Spread, Total, Weighted};

/// One row, as windows see it.
pub struct Sample<'a> {
    pub time: i64,
    pub values: &'a [u64],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    pub rows: u64,
    pub first_time: i64,
    pub last_time: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Statistic {
    Rows,
    /// Of the values that are not null.
    Count,
    /// Of the values that are 1, where the others are 0 or null.
    Ones,
    Sum,
    Mean,
    Min,
    Max,
    Std,
    Skew,
    WeightedMean,
    /// By time, and then by arrival. These keep any bits, a null's too.
    First,
    Last,
    /// Of a time, where 0 is null.
    Earliest,
    Latest,
}

/// What several statistics can share.
#[derive(Clone, Copy, PartialEq)]
pub enum Fold {
    Total,
    Extremes,
    Spread,
    Shape,
    Weighted,
    First,
    Last,
    Earliest,
    Latest,
}

pub struct Accumulator {
    pub fold: Fold,
    /// Places among a sample's values.
    pub sources: [usize; 2],
    pub word: usize,
}

pub struct Summary {
    accumulators: Vec<Accumulator>,
    /// Each with the word of its accumulator.
    statistics: Vec<(Statistic, usize)>,
    /// Of a partial.
    pub words: usize,
    pub empty: Vec<u64>,
}

impl Head {
    #[inline]
    pub fn of(partial: &[u64]) -> &Self {
        at(partial, 0)
    }

    #[inline]
    pub fn of_mut(partial: &mut [u64]) -> &mut Self {
        at_mut(partial, 0)
    }
}

#[inline(always)]
fn at<T: Pod>(partial: &[u64], word: usize) -> &T {
    &cast_slice(&partial[word..word + size_of::<T>() / 8])[0]
}

#[inline(always)]
fn at_mut<T: Pod>(partial: &mut [u64], word: usize) -> &mut T {
    &mut cast_slice_mut(&mut partial[word..word + size_of::<T>() / 8])[0]
}

#[inline(always)]
pub fn add<A: Aggregate<I, O>, const I: usize, const O: usize>(partial: &mut [u64], word: usize, row: [f64; I]) {
    let aggregate = at_mut::<A>(partial, word);
    *aggregate = aggregate.with(row);
}

#[inline(always)]
fn merge<A: Aggregate<I, O>, const I: usize, const O: usize>(partial: &mut [u64], word: usize, later: &[u64]) {
    let aggregate = at_mut::<A>(partial, word);
    *aggregate = aggregate.merge(*at(later, word));
}

/// Null, which is 0, wraps round and so loses.
fn earlier(a: u64, b: u64) -> u64 {
    if a.wrapping_sub(1) <= b.wrapping_sub(1) { a } else { b }
}

impl Statistic {
    fn fold(self) -> Option<Fold> {
        Some(match self {
            Self::Rows => return None,
            Self::Count | Self::Ones | Self::Sum | Self::Mean => Fold::Total,
            Self::Min | Self::Max => Fold::Extremes,
            Self::Std => Fold::Spread,
            Self::Skew => Fold::Shape,
            Self::WeightedMean => Fold::Weighted,
            Self::First => Fold::First,
            Self::Last => Fold::Last,
            Self::Earliest => Fold::Earliest,
            Self::Latest => Fold::Latest,
        })
    }
}

impl Fold {
    fn empty(self) -> Vec<u64> {
        match self {
            Self::Total => cast_slice(&[<Total>::empty()]).to_vec(),
            Self::Extremes => cast_slice(&[<Extremes>::empty()]).to_vec(),
            Self::Spread => cast_slice(&[<Spread>::empty()]).to_vec(),
            Self::Shape => cast_slice(&[<Shape>::empty()]).to_vec(),
            Self::Weighted => cast_slice(&[<Weighted>::empty()]).to_vec(),
            Self::First | Self::Last | Self::Earliest | Self::Latest => vec![0],
        }
    }
}

impl Accumulator {
    /// `head` is as it was before the row.
    #[inline(always)]
    pub fn add(&self, partial: &mut [u64], head: &Head, &Sample { time, values }: &Sample) {
        let (Self { fold, sources, word }, bits) = (self, values[self.sources[0]]);
        let (word, x) = (*word, f64::from_bits(bits));
        match fold {
            Fold::Total => add::<Total, _, _>(partial, word, [x]),
            Fold::Extremes => add::<Extremes, _, _>(partial, word, [x]),
            Fold::Spread => add::<Spread, _, _>(partial, word, [x]),
            Fold::Shape => add::<Shape, _, _>(partial, word, [x]),
            Fold::Weighted => add::<Weighted, _, _>(partial, word, [x, f64::from_bits(values[sources[1]])]),
            Fold::First if time < head.first_time => partial[word] = bits,
            Fold::Last if time >= head.last_time => partial[word] = bits,
            Fold::First | Fold::Last => {}
            Fold::Earliest => partial[word] = earlier(partial[word], bits),
            Fold::Latest => partial[word] = partial[word].max(bits),
        }
    }
}

impl Summary {
    /// Each statistic comes with the places of its arguments among a sample's values.
    pub fn new(wanted: impl Iterator<Item = (Statistic, [usize; 2])>) -> Self {
        let mut empty = cast_slice(&[Head { rows: 0, first_time: i64::MAX, last_time: i64::MIN }]).to_vec();
        let (mut accumulators, mut statistics) = (Vec::<Accumulator>::new(), Vec::new());
        for (statistic, sources) in wanted {
            let word = statistic.fold().map_or(0, |fold| {
                let shared = accumulators.iter().find(|it| it.fold == fold && it.sources == sources).map(|it| it.word);
                shared.unwrap_or_else(|| {
                    let word = accumulators.push_mut(Accumulator { fold, sources, word: empty.len() }).word;
                    empty.extend(fold.empty());
                    word
                })
            });
            statistics.push((statistic, word));
        }
        Self { accumulators, statistics, words: empty.len(), empty }
    }

    pub fn accumulators(&self) -> &[Accumulator] {
        &self.accumulators
    }

    #[inline(always)]
    pub fn add(&self, partial: &mut [u64], sample: &Sample) {
        let (head, time) = (*Head::of(partial), sample.time);
        *Head::of_mut(partial) =
            Head { rows: head.rows + 1, first_time: head.first_time.min(time), last_time: head.last_time.max(time) };
        for accumulator in &self.accumulators {
            accumulator.add(partial, &head, sample);
        }
    }

    /// Of rows with the same time, those of `later` count as having come later.
    pub fn merge(&self, partial: &mut [u64], later: &[u64]) {
        let (own, other) = (*Head::of(partial), *Head::of(later));
        *at_mut(partial, 0) = Head {
            rows: own.rows + other.rows,
            first_time: own.first_time.min(other.first_time),
            last_time: own.last_time.max(other.last_time),
        };
        for &Accumulator { fold, word, .. } in &self.accumulators {
            match fold {
                Fold::Total => merge::<Total, _, _>(partial, word, later),
                Fold::Extremes => merge::<Extremes, _, _>(partial, word, later),
                Fold::Spread => merge::<Spread, _, _>(partial, word, later),
                Fold::Shape => merge::<Shape, _, _>(partial, word, later),
                Fold::Weighted => merge::<Weighted, _, _>(partial, word, later),
                Fold::First if other.first_time < own.first_time => partial[word] = later[word],
                Fold::Last if other.last_time >= own.last_time => partial[word] = later[word],
                Fold::First | Fold::Last => {}
                Fold::Earliest => partial[word] = earlier(partial[word], later[word]),
                Fold::Latest => partial[word] = partial[word].max(later[word]),
            }
        }
    }

    /// A word for each statistic: a whole number for the counts, and the argument's own bits for the last four.
    pub fn results<'a>(&'a self, partial: &'a [u64]) -> impl Iterator<Item = u64> {
        self.statistics.iter().map(|&(statistic, word)| {
            let total = || at::<Total>(partial, word).statistics();
            let number = match statistic {
                Statistic::Rows => return Head::of(partial).rows,
                Statistic::Count => return total()[Total::COUNT] as u64,
                Statistic::Ones => return total()[Total::SUM] as u64,
                Statistic::First | Statistic::Last | Statistic::Earliest | Statistic::Latest => return partial[word],
                Statistic::Sum => total()[Total::SUM],
                Statistic::Mean => total()[Total::SUM] / total()[Total::COUNT],
                Statistic::Min => at::<Extremes>(partial, word).statistics()[Extremes::MIN],
                Statistic::Max => at::<Extremes>(partial, word).statistics()[Extremes::MAX],
                Statistic::Std => at::<Spread>(partial, word).statistics()[Spread::STD],
                Statistic::Skew => at::<Shape>(partial, word).statistics()[Shape::SKEW],
                Statistic::WeightedMean => at::<Weighted>(partial, word).statistics()[0],
            };
            number.to_bits()
        })
    }
}
