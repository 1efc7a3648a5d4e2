use tickwell_tables::write::TableWriter;

use super::{ConfigArg, wrong_call};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = args.config.load()?;
    if args.strict && !config.warnings.is_empty() {
        return Err(wrong_call("--strict allows no warnings"));
    }
    let shard_bytes = |shard| {
        let instruments = config.wanted(Some(shard)).len().max(1);
        config
            .plan
            .tables
            .iter()
            .map(move |table| TableWriter::bytes_needed(&table.schema, table.log_rows, instruments))
    };
    let mib = (0..config.shards.len()).flat_map(shard_bytes).fold(0, u64::saturating_add).div_ceil(1 << 20);
    let (path, instruments, tables) =
        (args.config.path().display(), config.wanted(None).len(), config.plan.tables.len());
    eprintln!("{path} is valid: {instruments} instruments, {tables} tables in {mib} MiB of shared memory");
    Ok(())
}
