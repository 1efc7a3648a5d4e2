//! Trend scanning: the most significant of the straight lines that start at a bar.

use std::array::from_fn;

/// The t-value of a perfect line is infinite, and that of a nearly perfect one is rounding.
const MAX_T_VALUE: f64 = 1e6;

/// Smaller squares of t-values, and smaller relative differences between them, are rounding.
const NOISE: f64 = 1e-9;

/// So many neighbouring bars are scanned side by side, without a branch, which the compiler turns into vector code.
const LANES: usize = 8;

type Lanes = [f64; LANES];

/// Least-squares lines through evenly spaced values. Each new value adds the error of its forecast to the squared
/// errors, so those are never a difference of large sums.
#[derive(Default)]
struct Lines {
    count: f64,
    sum: Lanes,
    /// Twice the sum of each value times its distance from the middle. It has the slope's sign.
    tilt: Lanes,
    squared_errors: Lanes,
}

/// The square of a t-value as a fraction, whose upper part has the slope's sign.
struct Squares {
    above: Lanes,
    below: Lanes,
}

impl Lines {
    /// Constant values give 0 / 0.
    #[inline(always)]
    fn add(&mut self, values: Lanes) -> Squares {
        let n = self.count + 1.0;
        let (freedom, cube) = (n - 2.0, n * (n * n - 1.0));
        // Two values have no error.
        let weight = if freedom > 0.0 { 1.0 / (cube * freedom) } else { 0.0 };
        let rise: Lanes = from_fn(|lane| self.count * values[lane] - self.sum[lane]);
        let scaled_error: Lanes = from_fn(|lane| freedom * rise[lane] - 3.0 * self.tilt[lane]);
        *self = Self {
            count: n,
            sum: from_fn(|lane| self.sum[lane] + values[lane]),
            tilt: from_fn(|lane| self.tilt[lane] + rise[lane]),
            squared_errors: from_fn(|lane| self.squared_errors[lane] + scaled_error[lane].powi(2) * weight),
        };
        let above = self.tilt.map(|tilt| 3.0 * freedom * tilt * tilt.abs());
        let below = from_fn(|lane| {
            let (below, least) = (cube * self.squared_errors[lane], above[lane].abs() * MAX_T_VALUE.powi(-2));
            if below > least { below } else { least }
        });
        Squares { above, below }
    }
}

/// For each of the first of `prices`: the t-value of greatest size among the slopes through it and `min_bars` or more
/// of the prices that follow, of which it may use as many as `reaches` says. The shortest line wins a tie.
pub fn largest_t_values(prices: impl Iterator<Item = f64>, reaches: &[usize], min_bars: usize) -> Vec<f64> {
    let longest = reaches.iter().max().unwrap_or(&0);
    let prices: Vec<_> = prices.chain(std::iter::repeat(0.0)).take(reaches.len() + longest + LANES).collect();
    let groups = reaches.chunks(LANES).zip((0..).step_by(LANES));
    groups.flat_map(|(reaches, first)| scan(&prices[first..], reaches, min_bars)).take(reaches.len()).collect()
}

fn scan(prices: &[f64], reaches: &[usize], min_bars: usize) -> Lanes {
    let (longest, firsts) = (reaches.iter().copied().max().unwrap_or(0), &prices[..LANES]);
    let reaches: Lanes = from_fn(|lane| reaches.get(lane).map_or(0.0, |&reach| reach as f64));
    // Prices are taken from the first, which is then 0.
    let mut lines = Lines { count: 1.0, ..Lines::default() };
    let mut best = Squares { above: [NOISE; LANES], below: [1.0; LANES] };
    for (later, bars) in prices[1..].array_windows::<LANES>().zip(1..=longest) {
        let (number, Squares { above, below }) = (lines.count, lines.add(from_fn(|lane| later[lane] - firsts[lane])));
        if bars >= min_bars {
            let wins: [bool; LANES] = from_fn(|lane| {
                let to_beat = best.above[lane].abs() * (1.0 + NOISE) * below[lane];
                (above[lane].abs() * best.below[lane] > to_beat) & (number <= reaches[lane])
            });
            best = Squares {
                above: from_fn(|lane| if wins[lane] { above[lane] } else { best.above[lane] }),
                below: from_fn(|lane| if wins[lane] { below[lane] } else { best.below[lane] }),
            };
        }
    }
    from_fn(|lane| match best.above[lane].abs() / best.below[lane] {
        squared if squared <= NOISE => 0.0,
        squared if squared * (1.0 + NOISE) >= MAX_T_VALUE.powi(2) => MAX_T_VALUE.copysign(best.above[lane]),
        squared => squared.sqrt().copysign(best.above[lane]),
    })
}
