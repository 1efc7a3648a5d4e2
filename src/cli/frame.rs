use std::io::{Write, stdout};
use std::path::PathBuf;

use super::{ConfigArg, wrong_call};
use crate::capture::Kind;
use crate::recording::Input;

#[derive(clap::Args)]
pub struct Args {
    /// As in any row
    event_id: u64,
    /// Recordings, folders of them, or the captures that were replayed [default: `dir` under [record]]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also show this many inputs before and after it
    #[arg(long, short = 'C', value_name = "N", default_value_t = 0)]
    context: u64,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(Args { event_id, mut files, context, config }: Args) -> anyhow::Result<()> {
    if files.is_empty() {
        let record = config.load_if_any()?.and_then(|config| config.record);
        files.push(record.ok_or_else(|| wrong_call("name a recording, or a configuration that has [record]"))?.dir);
    }
    let (mut out, mut is_found) = (stdout().lock(), false);
    Input::open(&files)?.find(event_id.saturating_sub(context)..=event_id.saturating_add(context), |id, line| {
        is_found |= id == event_id && line.kind != Kind::Gap;
        let mut bytes = Vec::new();
        line.write(&mut bytes)?;
        write!(out, "{id}\t{}", String::from_utf8_lossy(&bytes).chars().map(tamed).collect::<String>())
    })?;
    anyhow::ensure!(
        is_found,
        "event {event_id} is not there: it is of another run, has been deleted, or fell in a gap"
    );
    Ok(())
}

/// A line quotes the control characters of ASCII itself, but a terminal obeys the others too.
fn tamed(character: char) -> String {
    if ('\u{7f}'..='\u{9f}').contains(&character) {
        format!("\\u{:04x}", u32::from(character))
    } else {
        character.into()
    }
}
