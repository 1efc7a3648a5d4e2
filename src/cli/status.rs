use std::io::{Write, stdout};

use anyhow::ensure;

use super::TablesArg;
use crate::monitor::Watcher;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON, with durations in nanoseconds
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    place: TablesArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let status = Watcher::open(&args.place.dir()?)?.status()?;
    let text = if args.json { format!("{:#}\n", status.json()) } else { status.text() };
    // A closed pipe counts as success, so the verdict has to come first.
    let written = stdout().write_all(text.as_bytes());
    let problems = status.problems();
    let more = if problems.len() > 1 { format!(", and {} more", problems.len() - 1) } else { String::new() };
    ensure!(problems.is_empty(), "unhealthy: {}{more}", problems[0]);
    Ok(written?)
}
