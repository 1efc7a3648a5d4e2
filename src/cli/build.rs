use std::path::PathBuf;
use std::time::Duration;

use super::{ConfigArg, duration, wrong_call};
use crate::research::dbt::{Folder, Project};
use crate::research::store::Store;

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder: new, empty, or one that this command has written
    #[arg(long, value_name = "DIR", default_value = "dbt")]
    out: PathBuf,
    /// The store [default: `dir` under [store], or ./store]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Market data is stale when its newest row is older than this [default: no limit, unless it is archived]
    #[arg(long, value_name = "D", value_parser = duration)]
    max_age: Option<Duration>,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = args.config.load_or_defaults()?;
    let store = Store::existing(args.store.as_ref().unwrap_or(&config.store.dir))?;
    let folder = Folder::claim(&args.out).map_err(wrong_call)?;
    let project = Project::new(&store, &config, args.max_age)?;
    folder.write(&project)?;
    eprintln!("{project}, in {}; run `dbt build` there", args.out.display());
    Ok(())
}
