mod files;
mod live;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::{ConfigArg, speed, wrong_call};
use crate::config::{Config, DEFAULTS};
use crate::recording::{Input, Span};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub struct Args {
    /// Captures (plain, .gz or .zst), recordings, or folders of recordings. Several are merged in order of time
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write every row to DIR/<table>.csv
    #[arg(long, value_name = "DIR", group = "target")]
    out: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t = FileFormat::Csv, conflicts_with = "tables")]
    format: FileFormat,
    /// Publish to live tables in DIR instead, for a strategy to read
    #[arg(long, value_name = "DIR", group = "target")]
    tables: Option<PathBuf>,
    /// With --tables: a multiple of real time, or `max`
    #[arg(long, value_name = "X", default_value = "1", value_parser = speed, conflicts_with = "out")]
    speed: f64,
    /// Only the rows received from this time on; UTC unless it has an offset
    #[arg(long, value_name = "T", value_parser = moment)]
    from: Option<i64>,
    /// Only the rows received up to this time
    #[arg(long, value_name = "T", value_parser = moment)]
    to: Option<i64>,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FileFormat {
    Csv,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let span = Span { from: args.from.unwrap_or(Span::ALL.from), to: args.to.unwrap_or(Span::ALL.to) };
    if span.from > span.to {
        return Err(wrong_call("--from is after --to"));
    }
    let input = Input::open(&args.files)?;
    let config = match input {
        Input::Recordings(_) => args.config.config.as_ref().map(|_| args.config.load()).transpose()?,
        Input::Captures(_) => {
            Some(args.config.load_if_any()?.map_or_else(|| Config::parse(DEFAULTS, Path::new("defaults")), Ok)?)
        }
    };
    match (args.tables, args.format) {
        (Some(dir), _) => live::replay(&input, config.as_ref(), span, &dir, args.speed),
        (None, FileFormat::Csv) => files::replay(&input, config.as_ref(), span, &args.out.unwrap_or_default()),
    }
}

/// Nanoseconds since the epoch.
fn moment(text: &str) -> Result<i64, String> {
    let in_utc = || text.parse::<DateTime>().and_then(|time| TimeZone::UTC.to_timestamp(time));
    let written = || text.parse::<Timestamp>().or_else(|_| in_utc()).ok()?.as_nanosecond().try_into().ok();
    // A smaller number is in some other unit, or is a date.
    let counted = text.parse().ok().filter(|&count: &i64| count >= 10_i64.pow(17));
    counted
        .or_else(written)
        .ok_or("expected a time such as 2027-01-02T09:30:00Z, or nanoseconds since the epoch".into())
}
