use std::io::{Write, stdout};

use super::TablesArg;
use crate::report::latency::Report;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: TablesArg,
    /// Print JSON, in nanoseconds
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let report = Report::load(&args.place.dir()?)?;
    let text = if args.json { format!("{:#}\n", report.json()) } else { report.table() };
    Ok(stdout().write_all(text.as_bytes())?)
}
