use std::path::PathBuf;

use super::{ConfigArg, wrong_call};
use crate::config::{Config, Seating};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Also check that it can take the place of this running configuration
    #[arg(long, value_name = "FILE")]
    replaces: Option<PathBuf>,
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
    let mib = config.table_bytes().div_ceil(1 << 20);
    let (path, instruments, tables) =
        (args.config.path().display(), config.instrument_count(), config.plan.tables.len());
    eprintln!("{path} is valid: {instruments} instruments, {tables} tables in {mib} MiB of shared memory");
    Ok(())
}
