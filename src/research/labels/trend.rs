//! Trend scanning: the most significant of the straight lines that start at a bar.

/// The t-value of a perfect line is infinite, and that of a nearly perfect one is rounding.
const MAX_T_VALUE: f64 = 1e6;

/// Smaller squares of t-values, and smaller relative differences between them, are rounding.
const NOISE: f64 = 1e-9;

/// So many neighbouring bars are scanned side by side, in a loop that the compiler turns into vector code.
const SIDE_BY_SIDE: usize = 64;

/// For each of the first of `prices`: the t-value of greatest size among the slopes through it and `min_bars` or more
/// of the prices that follow, of which it may use as many as `reaches` says. The shortest line wins a tie.
#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
pub fn largest_t_values(prices: impl Iterator<Item = f64>, reaches: &[usize], min_bars: usize) -> Vec<f64> {
    let longest = reaches.iter().max().unwrap_or(&0);
    let prices: Vec<_> = prices.chain(std::iter::repeat(0.0)).take(reaches.len() + longest + SIDE_BY_SIDE).collect();
    let mut t_values = Vec::with_capacity(reaches.len());
    for group in reaches.chunks(SIDE_BY_SIDE) {
        let (mut highest, mut lowest) = ([0.0; SIDE_BY_SIDE], [0.0; SIDE_BY_SIDE]);
        each_line::<SIDE_BY_SIDE>(&prices[t_values.len()..], group, min_bars, |lane, square| {
            highest[lane] = if highest[lane] < square { square } else { highest[lane] };
            lowest[lane] = if lowest[lane] > square { square } else { lowest[lane] };
        });
        for (lane, &reach) in group.iter().enumerate() {
            t_values.push(choose([highest[lane], lowest[lane]], &prices[t_values.len()..], reach, min_bars));
        }
    }
    t_values
}

/// Between the most significant rise and fall of the lines from one bar.
fn choose([rise, fall]: [f64; 2], prices: &[f64], reach: usize, min_bars: usize) -> f64 {
    let size = rise.max(-fall).min(MAX_T_VALUE.powi(2));
    if size <= NOISE {
        return 0.0;
    }
    let is_largest = |square: f64| square.abs() * (1.0 + NOISE) >= size;
    let mut first = None;
    if is_largest(rise) && is_largest(fall) {
        each_line::<1>(prices, &[reach], min_bars, |_, square| first = first.or(is_largest(square).then_some(square)));
    }
    let t_value = if size * (1.0 + NOISE) >= MAX_T_VALUE.powi(2) { MAX_T_VALUE } else { size.sqrt() };
    t_value.copysign(first.unwrap_or(rise + fall))
}

/// Fits least-squares lines from each of the first `LANES` prices, a bar longer each time. `look` gets the square of
/// each t-value, with the slope's sign: 0 for a line that does not count, and 0 / 0 for constant prices.
///
/// Each new price adds the error of its forecast to the squared errors, so those are never a difference of large sums.
#[inline(always)]
fn each_line<const LANES: usize>(prices: &[f64], reaches: &[usize], min_bars: usize, mut look: impl FnMut(usize, f64)) {
    let (longest, firsts) = (reaches.iter().copied().max().unwrap_or(0), &prices[..LANES]);
    let reaches: [f64; LANES] = std::array::from_fn(|lane| reaches.get(lane).map_or(0.0, |&reach| reach as f64));
    // A tilt is twice the sum of each price times its distance from the middle.
    let [mut sums, mut tilts, mut squared_errors] = [[0.0; LANES]; 3];
    for (later, bars) in prices[1..].array_windows::<LANES>().zip(1..=longest) {
        let (before, n) = (bars as f64, (bars + 1) as f64);
        let (freedom, cube) = (n - 2.0, n * (n * n - 1.0));
        // Two prices have no error.
        let weight = if freedom > 0.0 { 1.0 / (cube * freedom) } else { 0.0 };
        let (scale, needed_reach) = (3.0 * freedom / cube, if bars < min_bars { f64::INFINITY } else { before });
        for lane in 0..LANES {
            // Prices are taken from the first, which is then 0.
            let price = later[lane] - firsts[lane];
            let rise = before * price - sums[lane];
            squared_errors[lane] += (freedom * rise - 3.0 * tilts[lane]).powi(2) * weight;
            sums[lane] += price;
            tilts[lane] += rise;
            let square = scale * tilts[lane] * tilts[lane].abs() / squared_errors[lane];
            look(lane, if needed_reach <= reaches[lane] { square } else { 0.0 });
        }
    }
}
