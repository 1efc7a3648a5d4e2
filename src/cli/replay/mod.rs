mod files;
mod live;

use std::path::{Path, PathBuf};

use super::{ConfigArg, speed};
use crate::capture::Merge;
use crate::config::{Config, DEFAULTS};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("to").required(true))]
pub struct Args {
    /// Captures: plain, .gz or .zst. Several are merged in order of time
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write every row to DIR/<table>.csv
    #[arg(long, value_name = "DIR", group = "to")]
    out: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t = FileFormat::Csv, conflicts_with = "tables")]
    format: FileFormat,
    /// Publish to live tables in DIR instead, for a strategy to read
    #[arg(long, value_name = "DIR", group = "to")]
    tables: Option<PathBuf>,
    /// With --tables: a multiple of real time, or `max`
    #[arg(long, value_name = "X", default_value = "1", value_parser = speed, conflicts_with = "out")]
    speed: f64,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FileFormat {
    Csv,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = match args.config.load_if_any()? {
        Some(config) => config,
        None => Config::parse(DEFAULTS, Path::new("defaults"))?,
    };
    let input = Merge::open(&args.files)?;
    match (args.tables, args.format) {
        (Some(dir), _) => live::replay(input, &config, &dir, args.speed),
        (None, FileFormat::Csv) => files::replay(input, &config, &args.out.unwrap_or_default()),
    }
}
