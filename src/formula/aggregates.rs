//! The summaries behind the rolling statistics.
//!
//! Moments are sums of powers about a pivot, which is always the value added last. So a constant set has sums of
//! exactly 0, merging needs no division, and a value can add rounding error only in proportion to its own share of
//! the variance. A pivot that stayed put would, when it is an outlier, cost digits with every later row.

use bytemuck::{Pod, Zeroable};

use super::math::finite;
use super::window::Aggregate;

/// Adding this zero, unlike the positive one, changes no number, so the compiler drops the addition.
const ZERO: f64 = -0.0;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Total {
    count: f64,
    sum: f64,
}

impl Total {
    pub const SUM: usize = 0;
    pub const COUNT: usize = 1;
}

impl Aggregate<1, 2> for Total {
    const LABEL: &str = "total";
    const NAMES: &[&str] = &["sum", "count"];
    const EMPTY: Self = Self { count: 0.0, sum: 0.0 };

    fn of([x]: [f64; 1]) -> Self {
        Self { count: 1.0, sum: x }
    }

    fn merge(self, other: Self) -> Self {
        Self { count: self.count + other.count, sum: self.sum + other.sum }
    }

    fn statistics(self) -> [f64; 2] {
        [if self.count == 0.0 { f64::NAN } else { finite(self.sum) }, self.count]
    }
}

/// The maximum is kept negated, so that one vector instruction merges both.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Extremes([f64; 2]);

impl Extremes {
    pub const MIN: usize = 0;
    pub const MAX: usize = 1;
}

impl Aggregate<1, 2> for Extremes {
    const LABEL: &str = "extremes";
    const NAMES: &[&str] = &["min", "max"];
    const EMPTY: Self = Self([f64::INFINITY; 2]);

    fn of([x]: [f64; 1]) -> Self {
        Self([x, -x])
    }

    fn merge(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| if other.0[lane] < self.0[lane] { other.0[lane] } else { self.0[lane] }))
    }

    fn statistics(self) -> [f64; 2] {
        if self.0[0] == f64::INFINITY { [f64::NAN; 2] } else { [self.0[0], -self.0[1]] }
    }

    /// A null loses every comparison, so it needs no test of its own.
    fn with(self, row: [f64; 1]) -> Self {
        self.merge(Self::of(row))
    }
}

/// Moments up to the second.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Spread {
    count: f64,
    pivot: f64,
    sum: f64,
    squares: f64,
}

impl Spread {
    pub const MEAN: usize = 0;
    pub const STD: usize = 1;
    pub const VARIANCE: usize = 2;

    fn mean_from_pivot(&self) -> f64 {
        self.sum / self.count
    }

    /// The count times the sum of squares about the mean.
    fn scatter(&self) -> f64 {
        self.count * self.squares - self.sum * self.sum
    }
}

impl Aggregate<1, 3> for Spread {
    const LABEL: &str = "moments";
    const NAMES: &[&str] = &["mean", "std", "var"];
    const EMPTY: Self = Self { count: 0.0, pivot: 0.0, sum: 0.0, squares: 0.0 };

    fn of([x]: [f64; 1]) -> Self {
        Self { count: 1.0, pivot: x, sum: ZERO, squares: ZERO }
    }

    fn merge(self, other: Self) -> Self {
        if other.count == 0.0 {
            return self;
        }
        let shift = self.pivot - other.pivot;
        let shifted_sum = self.sum + self.count * shift;
        Self {
            count: self.count + other.count,
            pivot: other.pivot,
            sum: shifted_sum + other.sum,
            squares: self.squares + shift * (self.sum + shifted_sum) + other.squares,
        }
    }

    fn statistics(self) -> [f64; 3] {
        let (mean, scatter) = (self.pivot + self.mean_from_pivot(), self.scatter());
        // Testing the scatter rather than its root keeps the test off the row's longest chain of instructions.
        if !(0.0..f64::INFINITY).contains(&scatter) || self.count < 2.0 {
            std::hint::cold_path();
            return [finite(mean), f64::NAN, f64::NAN];
        }
        let variance = scatter / (self.count * (self.count - 1.0));
        [mean, variance.sqrt(), variance]
    }
}

/// Moments up to the fourth.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Shape {
    spread: Spread,
    cubes: f64,
    fourths: f64,
}

impl Shape {
    pub const SKEW: usize = 0;
    pub const KURTOSIS: usize = 1;

    /// The sums of cubes and of fourth powers, were every value `shift` further from the pivot.
    fn shifted(&self, shift: f64) -> (f64, f64) {
        let Spread { count, sum, squares, .. } = self.spread;
        (
            self.cubes + shift * (3.0 * squares + shift * (3.0 * sum + shift * count)),
            self.fourths + shift * (4.0 * self.cubes + shift * (6.0 * squares + shift * (4.0 * sum + shift * count))),
        )
    }
}

impl Aggregate<1, 2> for Shape {
    const LABEL: &str = "shape";
    const NAMES: &[&str] = &["skew", "kurt"];
    const EMPTY: Self = Self { spread: Spread::EMPTY, cubes: 0.0, fourths: 0.0 };

    fn of(row: [f64; 1]) -> Self {
        Self { spread: Spread::of(row), cubes: ZERO, fourths: ZERO }
    }

    fn merge(self, other: Self) -> Self {
        if other.spread.count == 0.0 {
            return self;
        }
        let (cubes, fourths) = self.shifted(self.spread.pivot - other.spread.pivot);
        Self { spread: self.spread.merge(other.spread), cubes: cubes + other.cubes, fourths: fourths + other.fourths }
    }

    fn statistics(self) -> [f64; 2] {
        let (cubes, fourths) = self.shifted(-self.spread.mean_from_pivot());
        let squares = self.spread.scatter() / self.spread.count;
        let variance = squares / self.spread.count;
        [cubes / finite(squares * variance.sqrt()), fourths / finite(squares * variance)].map(finite)
    }
}

/// The moments of two series together.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pairs {
    x: Spread,
    y: Spread,
    products: f64,
}

impl Pairs {
    pub const COUNT: usize = 0;
    pub const SECOND_SCATTER: usize = 2;
    pub const PRODUCTS: usize = 3;
}

impl Aggregate<2, 4> for Pairs {
    const LABEL: &str = "pairs";
    const NAMES: &[&str] = &["count", "xx", "yy", "xy"];
    const EMPTY: Self = Self { x: Spread::EMPTY, y: Spread::EMPTY, products: 0.0 };

    fn of([x, y]: [f64; 2]) -> Self {
        Self { x: Spread::of([x]), y: Spread::of([y]), products: ZERO }
    }

    fn merge(self, other: Self) -> Self {
        if other.x.count == 0.0 {
            return self;
        }
        let (x_shift, y_shift) = (self.x.pivot - other.x.pivot, self.y.pivot - other.y.pivot);
        let gained = x_shift * (self.y.sum + self.y.count * y_shift) + y_shift * self.x.sum;
        Self { x: self.x.merge(other.x), y: self.y.merge(other.y), products: self.products + gained + other.products }
    }

    /// The count; and the count times the sums about the means of x², of y² and of xy.
    fn statistics(self) -> [f64; 4] {
        let products = self.x.count * self.products - self.x.sum * self.y.sum;
        [self.x.count, finite(self.x.scatter()), finite(self.y.scatter()), finite(products)]
    }
}
