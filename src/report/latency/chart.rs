//! Line charts of durations, as SVG.

use std::ops::RangeInclusive;

use super::html::escape;
use crate::report::text::whole_duration;

const WIDTH: f64 = 600.0;
const HEIGHT: f64 = 250.0;

/// The edges of the plot.
const LEFT: f64 = 58.0;
const RIGHT: f64 = WIDTH - 28.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 24.0;

/// Those of the page's style sheet. Further lines repeat them, dashed.
const COLOURS: usize = 8;

pub struct Line {
    pub name: String,
    pub colour: usize,
    /// The height is in nanoseconds. `None` breaks the line, and so does 0, which the scale has no place for.
    pub points: Vec<(f64, Option<u64>)>,
}

pub struct Chart<'a> {
    pub title: &'a str,
    pub across: RangeInclusive<f64>,
    pub labels: Vec<(f64, String)>,
    pub lines: Vec<Line>,
}

impl Chart<'_> {
    /// A figure with a logarithmic scale and a legend.
    pub fn html(&self) -> String {
        let decade = |nanoseconds: u64| (nanoseconds as f64).log10();
        let height = |point: &(f64, Option<u64>)| point.1.filter(|nanoseconds| *nanoseconds > 0);
        let heights = || self.lines.iter().flat_map(|line| &line.points).filter_map(height);
        let Some((low, high)) = heights().min().zip(heights().max()) else { return String::new() };
        let (low, high) = (decade(low).floor(), decade(high).floor() + 1.0);
        let (first, last) = (*self.across.start(), *self.across.end());
        let x = |across: f64| LEFT + (across - first) / (last - first).max(f64::MIN_POSITIVE) * (RIGHT - LEFT);
        let y = |decades: f64| BOTTOM - (decades - low) / (high - low) * (BOTTOM - TOP);

        let (mut svg, mut legend) = (String::new(), String::new());
        for power in low as i32..=high as i32 {
            let label = whole_duration(10_f64.powi(power));
            let (y, end) = (y(power.into()), LEFT - 7.0);
            svg += &format!(r#"<path class="grid" d="M{LEFT} {y:.1}H{RIGHT}"/>"#);
            svg += &format!(r#"<text x="{end}" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#);
        }
        for (across, label) in &self.labels {
            let (x, label) = (x(*across), escape(label));
            svg += &format!(r#"<path class="grid" d="M{x:.1} {TOP}V{BOTTOM}"/>"#);
            svg += &format!(r#"<text x="{x:.1}" y="{BOTTOM}" dy="17" text-anchor="middle">{label}</text>"#);
        }
        for line in self.lines.iter().filter(|line| line.points.iter().any(|point| height(point).is_some())) {
            let mut path = String::new();
            for run in line.points.split(|point| height(point).is_none()) {
                for (place, (across, nanoseconds)) in run.iter().enumerate() {
                    let at = format!("{:.1} {:.1}", x(*across), y(decade(nanoseconds.unwrap_or(1))));
                    // A line of no length shows a point that stands alone.
                    path += &if place == 0 { format!("M{at}h0") } else { format!("L{at}") };
                }
            }
            let class = format!("c{}{}", line.colour % COLOURS, if line.colour < COLOURS { "" } else { " dashed" });
            let name = escape(&line.name);
            svg += &format!(r#"<path class="line {class}" d="{path}"><title>{name}</title></path>"#);
            legend += &format!(r#"<li class="{class}">{name}</li>"#);
        }
        let title = escape(self.title);
        format!(
            r#"<figure><h2>{title}</h2><svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">{svg}</svg>
<ul>{legend}</ul></figure>
"#
        )
    }
}
