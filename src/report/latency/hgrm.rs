//! HdrHistogram's percentile distribution, as its plotters read it.

use super::{Histogram, Report};

/// Lines for each halving of the distance to 100%, as in the reference implementation.
const TICKS_PER_HALF: u32 = 5;

/// Each value with the share of values that are no greater, ever more closely spaced towards the greatest, and with
/// their number.
pub(super) fn distribution(histogram: &Histogram) -> impl Iterator<Item = (u64, f64, u64)> {
    histogram.iter_quantiles(TICKS_PER_HALF).scan(0, |count, step| {
        *count += step.count_since_last_iteration();
        Some((step.value_iterated_to(), step.quantile_iterated_to(), *count))
    })
}

impl Report {
    /// The names and contents of the files, in microseconds.
    pub fn hgrm_files(&self) -> impl Iterator<Item = (String, String)> {
        let of_sources = self.histograms().map(|(source, stage, it)| (source.tag(stage), hgrm(it)));
        let of_all = self.stages().map(|(stage, it)| (format!("all.{}", stage.name()), hgrm(&it)));
        of_sources.chain(of_all).map(|(name, text)| (name + ".hgrm", text))
    }
}

fn hgrm(histogram: &Histogram) -> String {
    let mut text = format!("{:>12} {:>14} {:>10} {:>14}\n\n", "Value", "Percentile", "TotalCount", "1/(1-Percentile)");
    for (value, quantile, count) in distribution(histogram) {
        let rarity = if quantile < 1.0 { format!(" {:14.2}", 1.0 / (1.0 - quantile)) } else { String::new() };
        text += &format!("{:12.3} {quantile:.12} {count:10}{rarity}\n", value as f64 / 1e3);
    }
    let [mean, deviation, max] = [histogram.mean(), histogram.stdev(), histogram.max() as f64].map(|it| it / 1e3);
    let (count, buckets) = (histogram.len(), histogram.buckets());
    let sub_buckets = 2 * histogram.distinct_values() / (usize::from(buckets) + 1);
    text + &format!(
        "#[Mean    = {mean:12.3}, StdDeviation   = {deviation:12.3}]\n\
         #[Max     = {max:12.3}, Total count    = {count:12}]\n\
         #[Buckets = {buckets:12}, SubBuckets     = {sub_buckets:12}]\n"
    )
}
