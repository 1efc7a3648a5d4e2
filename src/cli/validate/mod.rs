mod outline;

use std::io::{Write, stdout};
use std::path::PathBuf;

use super::{ConfigArg, SelectionArgs, wrong_call};
use crate::config::{Config, Seating};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("part").args(["symbols", "symbol", "start_date", "end_date"]).multiple(true).requires("json")))]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Also check that it can take the place of this running configuration
    #[arg(long, value_name = "FILE")]
    replaces: Option<PathBuf>,
    /// Print how the work of `batch` can be split, for a scheduler
    #[arg(long)]
    json: bool,
    /// Take the instruments from the imported and downloaded files, and not from the feeds
    #[arg(long, requires = "json")]
    input: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = args.config.load()?;
    if args.strict && !config.warnings.is_empty() {
        return Err(wrong_call("--strict allows no warnings"));
    }
    if let Some(old) = &args.replaces {
        let old = Config::load(old)?;
        Config::load_beside(args.config.path(), old.placement())?.check_replaces(&old, &Seating::at_start(&old))?;
    }
    if args.json {
        let outline = outline::of(config, &args.selection.selection()?, args.input)?;
        return Ok(writeln!(stdout(), "{outline:#}")?);
    }
    let mib = config.table_bytes().div_ceil(1 << 20);
    let (path, instruments, tables) =
        (args.config.path().display(), config.instrument_count(), config.plan.tables.len());
    eprintln!("{path} is valid: {instruments} instruments, {tables} tables in {mib} MiB of shared memory");
    Ok(())
}
