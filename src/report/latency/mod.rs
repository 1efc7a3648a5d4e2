//! Latency histograms, by venue, message kind and stage. They are kept beside the tables, in HdrHistogram's log
//! format, so that they outlive the process.

mod chart;
mod files;
mod hgrm;
mod html;
mod interval;
mod recorder;
mod report;
mod sample;
mod summary;

pub use interval::{Histogram, Slow, Source, Stage};
pub use recorder::Recorder;
pub use report::{Point, Report, Selection};
pub use sample::{Arrival, Sample};
