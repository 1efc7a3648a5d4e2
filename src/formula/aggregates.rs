//! The summaries behind the rolling statistics.
//!
//! Moments are sums of powers about a pivot, which is always the value added last. So a constant set has sums of
//! exactly 0, merging needs no division, and a value can add rounding error only in proportion to its own share of
//! the variance. A pivot that stayed put would, when it is an outlier, cost digits with every later row.

use bytemuck::{Pod, Zeroable, cast};

use super::lanes::{Number, from_parts, rarely};

/// A summary of a set of rows of `I` numbers each, from which `O` statistics follow.
pub trait Aggregate<const I: usize, const O: usize, F: Number = f64>: Pod + Send + Sync {
    const LABEL: &str;
    /// Of the statistics.
    const NAMES: &[&str];
    /// The same, of another kind of number.
    type In<G: Number>: Aggregate<I, O, G>;

    #[inline(always)]
    fn empty() -> Self {
        Self::zeroed()
    }

    /// The summary of one row, which has no nulls.
    fn of(row: [F; I]) -> Self;

    /// The summary of both sets, whichever is older.
    fn merge(self, other: Self) -> Self;

    /// Each is finite or null.
    fn statistics(self) -> [F; O];

    #[inline(always)]
    fn with(self, row: [F; I]) -> Self {
        rarely::<F, _>(row[0].is_null() | row[I - 1].is_null(), self, self.merge(Self::of(row)))
    }
}

/// Adding this zero, unlike the positive one, changes no number, so the compiler drops the addition.
const ZERO: f64 = -0.0;

/// The count and the sum.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Total<F = f64>([F; 2]);

impl Total {
    pub const SUM: usize = 0;
    pub const COUNT: usize = 1;
}

impl<F: Number> Aggregate<1, 2, F> for Total<F> {
    const LABEL: &str = "total";
    const NAMES: &[&str] = &["sum", "count"];
    type In<G: Number> = Total<G>;

    #[inline(always)]
    fn of([x]: [F; 1]) -> Self {
        Self([F::of(1.0), x])
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self([self.0[0] + other.0[0], self.0[1] + other.0[1]])
    }

    #[inline(always)]
    fn statistics(self) -> [F; 2] {
        let [count, sum] = self.0;
        [rarely::<F, _>(count.equals(F::of(0.0)), F::of(f64::NAN), sum.finite()), count]
    }
}

/// The sum of weights, and that of values times weights.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Weighted<F = f64>(Total<F>);

impl<F: Number> Aggregate<2, 1, F> for Weighted<F> {
    const LABEL: &str = "weighted";
    const NAMES: &[&str] = &["mean"];
    type In<G: Number> = Weighted<G>;

    #[inline(always)]
    fn of([x, weight]: [F; 2]) -> Self {
        Self(Total([weight, x * weight]))
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self(self.0.merge(other.0))
    }

    #[inline(always)]
    fn statistics(self) -> [F; 1] {
        let Total([weights, sum]) = self.0;
        [(sum / weights.finite()).finite()]
    }
}

/// The minimum, and the maximum negated, so that both merge alike.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Extremes<F = f64>([F; 2]);

impl Extremes {
    pub const MIN: usize = 0;
    pub const MAX: usize = 1;
}

impl<F: Number> Aggregate<1, 2, F> for Extremes<F> {
    const LABEL: &str = "extremes";
    const NAMES: &[&str] = &["min", "max"];
    type In<G: Number> = Extremes<G>;

    #[inline(always)]
    fn empty() -> Self {
        Self([F::of(f64::INFINITY); 2])
    }

    #[inline(always)]
    fn of([x]: [F; 1]) -> Self {
        Self([x, -x])
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self([self.0[0].least(other.0[0]), self.0[1].least(other.0[1])])
    }

    #[inline(always)]
    fn statistics(self) -> [F; 2] {
        rarely::<F, _>(self.0[0].equals(F::of(f64::INFINITY)), [F::of(f64::NAN); 2], [self.0[0], -self.0[1]])
    }

    /// A null loses every comparison, so it needs no test of its own.
    #[inline(always)]
    fn with(self, row: [F; 1]) -> Self {
        self.merge(Self::of(row))
    }
}

/// Moments up to the second: the count, the pivot, the sum and the sum of squares.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Spread<F = f64>([F; 4]);

impl Spread {
    pub const MEAN: usize = 0;
    pub const STD: usize = 1;
    pub const VARIANCE: usize = 2;
}

impl<F: Number> Spread<F> {
    /// The count times the sum of squares about the mean.
    #[inline(always)]
    fn scatter(self) -> F {
        let [count, _, sum, squares] = self.0;
        count * squares - sum * sum
    }

    #[inline(always)]
    fn is_empty(self) -> F::Mask {
        self.0[0].equals(F::of(0.0))
    }

    /// Merges with a set that is not empty.
    #[inline(always)]
    fn join(self, Self([other_count, other_pivot, other_sum, other_squares]): Self) -> Self {
        let [count, pivot, sum, squares] = self.0;
        let shift = pivot - other_pivot;
        let shifted_sum = sum + count * shift;
        let squares = squares + shift * (sum + shifted_sum) + other_squares;
        Self([count + other_count, other_pivot, shifted_sum + other_sum, squares])
    }
}

impl<F: Number> Aggregate<1, 3, F> for Spread<F> {
    const LABEL: &str = "moments";
    const NAMES: &[&str] = &["mean", "std", "var"];
    type In<G: Number> = Spread<G>;

    #[inline(always)]
    fn of([x]: [F; 1]) -> Self {
        Self([F::of(1.0), x, F::of(ZERO), F::of(ZERO)])
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        rarely::<F, _>(other.is_empty(), self, self.join(other))
    }

    #[inline(always)]
    fn with(self, row: [F; 1]) -> Self {
        rarely::<F, _>(row[0].is_null(), self, self.join(Self::of(row)))
    }

    #[inline(always)]
    fn statistics(self) -> [F; 3] {
        let [count, pivot, sum, _] = self.0;
        // With fewer than two values this is 0 / 0.
        let variance = self.scatter() / (count * (count - F::of(1.0)));
        let (mean, deviation) = (pivot + sum / count, variance.sqrt());
        if F::any(((mean + deviation) * F::of(0.0)).is_null()) {
            std::hint::cold_path();
            let deviation = deviation.finite();
            return [mean.finite(), deviation, F::blend(deviation.is_null(), deviation, variance)];
        }
        [mean, deviation, variance]
    }
}

/// A [`Spread`], then the sums of cubes and of fourth powers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Shape<F = f64>([F; 6]);

impl Shape {
    pub const SKEW: usize = 0;
    pub const KURTOSIS: usize = 1;
}

impl<F: Number> Shape<F> {
    #[inline(always)]
    fn new(Spread([count, pivot, sum, squares]): Spread<F>, cubes: F, fourths: F) -> Self {
        Self([count, pivot, sum, squares, cubes, fourths])
    }

    #[inline(always)]
    fn spread(self) -> Spread<F> {
        Spread([self.0[0], self.0[1], self.0[2], self.0[3]])
    }

    /// The sums of cubes and of fourth powers, were every value `shift` further from the pivot.
    #[inline(always)]
    fn shifted(self, shift: F) -> (F, F) {
        let [count, _, sum, squares, cubes, fourths] = self.0;
        let (three, four, six) = (F::of(3.0), F::of(4.0), F::of(6.0));
        (
            cubes + shift * (three * squares + shift * (three * sum + shift * count)),
            fourths + shift * (four * cubes + shift * (six * squares + shift * (four * sum + shift * count))),
        )
    }
}

impl<F: Number> Aggregate<1, 2, F> for Shape<F> {
    const LABEL: &str = "shape";
    const NAMES: &[&str] = &["skew", "kurt"];
    type In<G: Number> = Shape<G>;

    #[inline(always)]
    fn of(row: [F; 1]) -> Self {
        Self::new(Spread::of(row), F::of(ZERO), F::of(ZERO))
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        let (cubes, fourths) = self.shifted(self.0[1] - other.0[1]);
        let merged = Self::new(self.spread().join(other.spread()), cubes + other.0[4], fourths + other.0[5]);
        rarely::<F, _>(other.spread().is_empty(), self, merged)
    }

    #[inline(always)]
    fn statistics(self) -> [F; 2] {
        let [count, _, sum, ..] = self.0;
        let (cubes, fourths) = self.shifted(-(sum / count));
        let squares = self.spread().scatter() / count;
        let variance = squares / count;
        [(cubes / (squares * variance.sqrt()).finite()).finite(), (fourths / (squares * variance).finite()).finite()]
    }
}

/// The moments of two series together: a [`Spread`] of each, then the sum of products.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Pairs<F = f64>([F; 9]);

impl Pairs {
    pub const COUNT: usize = 0;
    pub const SECOND_SCATTER: usize = 2;
    pub const PRODUCTS: usize = 3;
}

impl<F: Number> Pairs<F> {
    #[inline(always)]
    fn new(x: Spread<F>, y: Spread<F>, products: F) -> Self {
        let spreads: [F; 8] = cast([x, y]);
        from_parts(
            #[inline(always)]
            |index| spreads.get(index).copied().unwrap_or(products),
        )
    }

    #[inline(always)]
    fn split(self) -> ([Spread<F>; 2], F) {
        let [spreads @ .., products] = self.0;
        (cast(spreads), products)
    }
}

impl<F: Number> Aggregate<2, 4, F> for Pairs<F> {
    const LABEL: &str = "pairs";
    const NAMES: &[&str] = &["count", "xx", "yy", "xy"];
    type In<G: Number> = Pairs<G>;

    #[inline(always)]
    fn of([x, y]: [F; 2]) -> Self {
        Self::new(Spread::of([x]), Spread::of([y]), F::of(ZERO))
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        let (([x, y], products), ([other_x, other_y], other_products)) = (self.split(), other.split());
        let ([count, x_pivot, x_sum, _], [_, y_pivot, y_sum, _]) = (x.0, y.0);
        let (x_shift, y_shift) = (x_pivot - other_x.0[1], y_pivot - other_y.0[1]);
        let gained = x_shift * (y_sum + count * y_shift) + y_shift * x_sum;
        let merged = Self::new(x.join(other_x), y.join(other_y), products + gained + other_products);
        rarely::<F, _>(other_x.is_empty(), self, merged)
    }

    /// The count; and the count times the sums about the means of x², of y² and of xy.
    #[inline(always)]
    fn statistics(self) -> [F; 4] {
        let ([x, y], products) = self.split();
        let ([count, _, x_sum, _], [_, _, y_sum, _]) = (x.0, y.0);
        [count, x.scatter().finite(), y.scatter().finite(), (count * products - x_sum * y_sum).finite()]
    }
}
