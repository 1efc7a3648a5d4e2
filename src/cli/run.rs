use super::{TablesArg, stop_on_signal, wrong_call};
use crate::runtime::Appliance;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: TablesArg,
}

pub fn run(Args { place }: Args) -> anyhow::Result<()> {
    let config = place.config.load()?;
    if config.feeds.is_empty() {
        return Err(wrong_call(format!("{} has no [[feed]] to run", place.config.path().display())));
    }
    let (stop, dir) = (stop_on_signal()?, place.dir_for(Some(&config)));
    let appliance = Appliance::start(&config, &dir)?;
    tracing::info!("publishing {} instruments in {}", config.instrument_count(), dir.display());
    appliance.run(&stop)
}
