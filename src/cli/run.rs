use std::sync::Arc;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::serve::{Signals, serve};
use super::{TablesArg, stop_on};
use crate::runtime::Appliance;
use crate::service;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: TablesArg,
}

pub fn run(Args { place }: Args) -> anyhow::Result<()> {
    let (stop, hangup) = (stop_on(&[SIGINT, SIGTERM])?, Arc::default());
    signal_hook::flag::register(SIGHUP, Arc::clone(&hangup))?;
    let (config, path) = (place.config.load()?, place.config.path());
    config.check_runnable(path)?;
    let dir = place.dir_for(Some(&config));
    service::lock_memory(config.memory_lock)?;
    serve(Appliance::start(&config, &dir)?, config, &dir, &Signals { stop: &stop, reload: Some((path, &hangup)) })
}
