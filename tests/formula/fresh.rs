//! Statistics computed afresh from all of a window's values, as a textbook would.

use crate::support::NULL;

/// Each value's distance from the mean, taken from the first value so that equal values give exactly 0.
fn deviations(values: &[f64]) -> Vec<f64> {
    let offsets: Vec<_> = values.iter().map(|value| value - values[0]).collect();
    let centre = mean(&offsets);
    offsets.iter().map(|offset| offset - centre).collect()
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn moment(values: &[f64], order: i32) -> f64 {
    deviations(values).iter().map(|deviation| deviation.powi(order)).sum::<f64>() / values.len() as f64
}

pub fn deviation(values: &[f64]) -> f64 {
    (moment(values, 2) * values.len() as f64 / (values.len() as f64 - 1.0)).sqrt()
}

pub fn correlation(xs: &[f64], ys: &[f64]) -> f64 {
    let (xs, ys): (Vec<f64>, Vec<f64>) = xs.iter().zip(ys).filter(|&(x, y)| !(x + y).is_nan()).unzip();
    let products: Vec<_> = deviations(&xs).iter().zip(deviations(&ys)).map(|(x, y)| x * y).collect();
    mean(&products) / (moment(&xs, 2) * moment(&ys, 2)).sqrt()
}

pub type Statistic = fn(&[f64]) -> f64;

pub const STATISTICS: [(&str, Statistic); 12] = [
    ("rolling_sum", |values| values.iter().copied().reduce(|a, b| a + b).unwrap_or(NULL)),
    ("rolling_mean", mean),
    ("rolling_std", deviation),
    ("rolling_min", |values| values.iter().copied().fold(NULL, f64::min)),
    ("rolling_max", |values| values.iter().copied().fold(NULL, f64::max)),
    ("rolling_skew", |values| moment(values, 3) / moment(values, 2).powf(1.5)),
    ("rolling_kurt", |values| moment(values, 4) / moment(values, 2).powi(2)),
    ("rolling_count", |values| values.len() as f64),
    ("rolling_var", |values| deviation(values).powi(2)),
    ("rolling_median", |values| quantile(values, 0.5)),
    ("rolling_entropy", entropy),
    ("sign_consistency", |values| {
        mean(&values.iter().map(|&x| f64::from(x > 0.0) - f64::from(x < 0.0)).collect::<Vec<_>>()).abs()
    }),
];

pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let Some(last) = sorted.len().checked_sub(1) else { return NULL };
    let position = share * last as f64;
    let (low, high) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    low + (high - low) * position.fract()
}

fn entropy(values: &[f64]) -> f64 {
    let share = |x: &f64| values.iter().filter(|&other| other == x).count() as f64 / values.len() as f64;
    mean(&values.iter().map(|x| -share(x).ln()).collect::<Vec<_>>())
}

/// From 1, with ties at their mean.
pub fn rank(values: &[f64], x: f64) -> f64 {
    let count = |wanted: fn(&f64, &f64) -> bool| values.iter().filter(|value| wanted(value, &x)).count() as f64;
    if x.is_nan() { NULL } else { (count(f64::lt) + count(f64::le) + 1.0) / 2.0 }
}

pub fn covariance(xs: &[f64], ys: &[f64]) -> f64 {
    let products: f64 = deviations(xs).iter().zip(deviations(ys)).map(|(x, y)| x * y).sum();
    if xs.len() < 2 { NULL } else { products / (xs.len() - 1) as f64 }
}
