use std::path::PathBuf;

use super::{ConfigArg, wrong_call};
use crate::research::store::{Effort, Mode, Store};

#[derive(clap::Args)]
pub struct Args {
    /// The store [default: `dir` under [store], or ./store]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let dir = match args.store {
        Some(dir) => dir,
        None => args.config.load_or_defaults()?.store.dir,
    };
    if !dir.is_dir() {
        return Err(wrong_call(format!("there is no store in {}; `tickwell batch` makes one", dir.display())));
    }
    let store = Store::open(&dir)?;
    // Every commit brings the views up to date, even one of no rows.
    store.commit(&[store.draft(Effort::share_of(1))?.seal()?], &[], Mode::Append, || Ok(()))
}
