//! Trend scanning: the most significant of the straight lines that start at a bar.

/// The t-value of a perfect line is infinite, and that of a nearly perfect one is rounding.
const MAX_T_VALUE: f64 = 1e6;

/// Smaller squares of t-values, and smaller relative differences between them, are rounding.
const NOISE: f64 = 1e-9;

/// A least-squares line through evenly spaced values. Each new value adds the error of its forecast to the squared
/// errors, so those are never a difference of large sums. Each field waits for only one addition from step to step.
#[derive(Default)]
struct Line {
    count: f64,
    sum: f64,
    /// Twice the sum of each value times its distance from the middle. It has the slope's sign.
    tilt: f64,
    squared_errors: f64,
}

impl Line {
    /// Gives the square of the slope's t-value as a fraction, which is 0 / 0 for constant values.
    #[inline(always)]
    fn add(&mut self, value: f64) -> (f64, f64) {
        let n = self.count + 1.0;
        let (rise, freedom, cube) = (self.count * value - self.sum, n - 2.0, n * (n * n - 1.0));
        let scaled_error = freedom * rise - 3.0 * self.tilt;
        // Two values have no error.
        self.squared_errors += scaled_error * scaled_error / (cube * freedom + f64::MIN_POSITIVE);
        (self.count, self.sum, self.tilt) = (n, self.sum + value, self.tilt + rise);
        (3.0 * self.tilt * self.tilt * freedom, cube * self.squared_errors)
    }
}

/// The t-value of greatest size among the slopes through `first` and `min_bars` or more of the `later` prices. The
/// shortest line wins a tie.
pub fn largest_t_value(first: f64, later: impl Iterator<Item = f64>, min_bars: usize) -> f64 {
    // Prices are taken from the first, which is then 0.
    let mut line = Line { count: 1.0, ..Line::default() };
    let (mut to_beat, mut best) = (NOISE, 0.0_f64);
    for (price, bars) in later.zip(1..) {
        let (above, below) = line.add(price - first);
        if above > to_beat * below && bars >= min_bars {
            let squared = above / below;
            if squared >= MAX_T_VALUE * MAX_T_VALUE {
                return MAX_T_VALUE.copysign(line.tilt);
            }
            (to_beat, best) = (squared * (1.0 + NOISE), squared.copysign(line.tilt));
        }
    }
    best.abs().sqrt().copysign(best)
}
