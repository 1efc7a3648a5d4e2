use super::{TablesArg, stop_on_signal, wrong_call};
use crate::runtime::Appliance;
use crate::service::{self, Service};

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
    service::lock_memory(config.memory_lock)?;
    let appliance = Appliance::start(&config, &dir)?;
    let service = Service::start(&dir)?;
    let status = format!("publishing {} instruments in {}", config.instrument_count(), dir.display());
    tracing::info!("{status}");
    service.ready(&status);
    let result = appliance.run(&stop);
    service.stopping();
    result
}
