use std::fs;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use clap::builder::PossibleValuesParser;

use super::{TablesArg, duration};
use crate::market::MessageKind;
use crate::report::latency::{Report, Selection};
use crate::venue;

#[derive(clap::Args)]
pub struct Args {
    /// Only the end of the run, such as `5m` [default: all of it]
    #[arg(long, value_name = "D", value_parser = duration)]
    last: Option<Duration>,
    /// Only this venue. Can be repeated
    #[arg(long, value_parser = PossibleValuesParser::new(venue::names()))]
    venue: Vec<String>,
    /// Only this kind of message. Can be repeated
    #[arg(long, value_parser = PossibleValuesParser::new(kinds()))]
    kind: Vec<String>,
    /// Print JSON, in nanoseconds
    #[arg(long)]
    json: bool,
    /// Write a self-contained page with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write an HdrHistogram percentile file for each histogram, in microseconds
    #[arg(long, value_name = "DIR")]
    hgrm: Option<PathBuf>,
    #[command(flatten)]
    place: TablesArg,
}

fn kinds() -> impl Iterator<Item = &'static str> {
    MessageKind::ALL.into_iter().take_while(|kind| *kind != MessageKind::Tick).map(MessageKind::name)
}

pub fn run(Args { last, venue, kind, json, html, hgrm, place }: Args) -> anyhow::Result<()> {
    let dir = place.dir()?;
    let subject = [&[dir.display().to_string()][..], &venue, &kind].concat().join(" · ");
    let report = Report::load(&dir, &Selection { last, venues: venue, kinds: kind })?;
    let write = |path: &Path, text| fs::write(path, text).with_context(|| format!("cannot write {}", path.display()));
    if let Some(path) = &html {
        write(path, report.html(&subject))?;
    }
    if let Some(folder) = &hgrm {
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        report.hgrm_files().try_for_each(|(name, text)| write(&folder.join(name), text))?;
    }
    if json {
        writeln!(stdout(), "{:#}", report.json())?;
    } else if html.is_none() && hgrm.is_none() {
        write!(stdout(), "{}", report.table())?;
    }
    Ok(())
}
