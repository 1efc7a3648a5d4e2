//! A report as one page, which has no script and loads nothing.

use super::chart::{Chart, Line};
use super::hgrm::distribution;
use super::{Histogram, Report, Stage};
use crate::market::{HOUR, MINUTE};
use crate::report::text::{self, Grid, duration};

const STYLE: &str = include_str!("page.css");
const SLOWEST_SHOWN: usize = 40;

/// The percentile curves end at 99.9999%, or where the messages run out.
const MOST_NINES: f64 = 6.0;

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

impl Report {
    /// `subject` says which tables and messages it is about.
    pub fn html(&self, subject: &str) -> String {
        let (subject, period) = (escape(subject), self.period());
        let caveats: String = self.caveats().map(|it| format!("<p class=\"caveat\">{}</p>\n", escape(&it))).collect();
        let body = if self.sum.sources.is_empty() { String::new() } else { self.body() };
        format!(
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>tickwell latency, {period}</title>
<style>{STYLE}</style>
<header><h1>tickwell latency</h1><p>{period} · {subject}</p></header>
{caveats}{body}</html>
"#
        )
    }

    fn body(&self) -> String {
        let total = self.sum.merged(Stage::Total);
        let tiles = [("median", 50.0), ("p99", 99.0), ("p99.9", 99.9), ("slowest", 100.0)].map(|(name, at)| {
            format!("<div><dt>{name}</dt><dd>{}</dd></div>", duration(total.value_at_percentile(at) as f64))
        });
        let (tiles, count) = (tiles.concat(), total.len());
        let by_stage = self.stages().filter(|entry| entry.0 != Stage::Lag);
        let by_stage = by_stage.map(|(stage, histogram)| curve(stage.name().into(), stage as usize, &histogram));
        let by_source = |wanted: Stage| {
            let sources = self.sum.sources.iter().enumerate().map(move |(colour, (source, latencies))| {
                curve(format!("{} {}", source.venue(), source.kind()), colour, &latencies.histograms[wanted as usize])
            });
            sources.collect()
        };
        let charts = [
            percentiles("Percentiles by stage", by_stage.collect()),
            self.over_time(),
            percentiles("Total, by venue and message", by_source(Stage::Total)),
            percentiles("Lag behind the venue’s send time", by_source(Stage::Lag)),
        ];
        let charts = charts.map(|chart| chart.html()).concat();
        let [slowest, stages, sources] =
            [self.slowest_grid(SLOWEST_SHOWN), self.stage_grid(), self.source_grid()].map(table);
        format!(
            r#"<dl>{tiles}<div><dt>messages</dt><dd>{count}</dd></div></dl>
<p><b>total</b> runs from the socket read to the last row published, and is <b>decode</b> + <b>state</b> + <b>features</b>.
<b>kernel</b> is the wait before that read. <b>lag</b> includes any difference between the venue’s clock and ours.</p>
<div class="charts">{charts}</div>
<section><h2>Slowest messages</h2><p>The slowest few of each venue and kind, by kernel + total.
<code>tickwell frame EVENT_ID</code> shows one as it was recorded.</p>{slowest}</section>
<section><h2>All messages</h2>{stages}</section>
<section><h2>By venue and message</h2>{sources}</section>
"#
        )
    }

    fn over_time(&self) -> Chart<'static> {
        let line = |stage: Stage| Line {
            name: stage.name().into(),
            colour: stage as usize,
            points: self.timeline.iter().map(|point| (point.end as f64, point.p99[stage as usize])).collect(),
        };
        let (first, last) = (self.timeline.first().map_or(self.from, |point| point.end) as f64, self.to as f64);
        let format = match (last - first) as i64 {
            span if span < 10 * MINUTE => "%T",
            span if span < 24 * HOUR => "%H:%M",
            _ => "%d %b %Hh",
        };
        let times = (0..=4).map(|step| first + (last - first) * f64::from(step) / 4.0);
        let labels = times.map(|time| (time, text::time(time as i64, format))).collect();
        Chart { title: "p99 over time", across: first..=last, labels, lines: Stage::ALL.map(line).into() }
    }
}

/// Across, it counts the nines of the percentile.
fn curve(name: String, colour: usize, histogram: &Histogram) -> Line {
    let end = (histogram.len() as f64).log10().min(MOST_NINES);
    let points = distribution(histogram).map(|(value, quantile, _)| (-(1.0 - quantile).log10(), Some(value)));
    let last = histogram.value_at_quantile(if end < MOST_NINES { 1.0 } else { 1.0 - 10_f64.powf(-end) });
    let points = points.take_while(|point| point.0 < end).chain([(end, Some(last))]);
    Line { name, colour, points: if histogram.is_empty() { Vec::new() } else { points.collect() } }
}

fn percentiles(title: &str, lines: Vec<Line>) -> Chart<'_> {
    let end = lines.iter().filter_map(|line| line.points.last()).map(|point| point.0).fold(2.0, f64::max);
    let names = ["0%", "90%", "99%", "99.9%", "99.99%", "99.999%", "99.9999%"];
    let labels = (0..).map(f64::from).zip(names.map(String::from)).take(end as usize + 1).collect();
    Chart { title, across: 0.0..=end, labels, lines }
}

fn table(grid: Grid) -> String {
    let rows = grid.rows.iter().enumerate().map(|(place, row)| {
        let tag = if place == 0 { "th" } else { "td" };
        let cells = row.iter().zip(&grid.is_number).map(|(cell, is_number)| {
            format!("<{tag}{}>{}</{tag}>", if *is_number { " class=\"number\"" } else { "" }, escape(cell))
        });
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    });
    format!("<table>\n{}</table>", rows.collect::<String>())
}
