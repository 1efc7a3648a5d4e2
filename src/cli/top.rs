use std::io::{IsTerminal, stdout};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use tickwell_tables::Tables;

use super::{TablesArg, duration, wrong_call};
use crate::monitor::top::Top;

#[derive(clap::Args)]
pub struct Args {
    /// Begin with this instrument: `venue:symbol`, or a bare symbol if that is unambiguous
    #[arg(long)]
    symbol: Option<String>,
    /// How often to draw
    #[arg(long, value_name = "D", default_value = "250ms", value_parser = duration)]
    every: Duration,
    #[command(flatten)]
    place: TablesArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let dir = args.place.dir()?;
    let tables = Tables::open(&dir)?;
    let chosen = args.symbol.map(|name| tables.find(&name).map_err(wrong_call)).transpose()?;
    if !stdout().is_terminal() {
        return Err(wrong_call("`top` needs a terminal; `tickwell status` prints plain text"));
    }
    // SIGHUP is left to end the process: the terminal has gone, and reading keys from it would never return.
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let top = Top::open(&dir, chosen)?;
    let result = ratatui::try_init().and_then(|mut terminal| top.run(&mut terminal, args.every, &stop));
    ratatui::restore();
    Ok(result?)
}
