//! The live appliance: threads, rings, clocks and shared tables around the deterministic core.

mod affinity;
mod clock;
mod control;
mod event_log;
mod feed_thread;
mod link;
mod stages;

use std::path::Path;
use std::sync::atomic::AtomicBool;

use anyhow::Context;
use tickwell_tables::write::Folder;

use crate::config::Config;
use crate::monitor::Monitor;
pub use affinity::{allowed_cores, keep_off, pin};
pub use clock::WallClock;
use control::Control;
pub use stages::{FeedStage, Outlets};

/// A running appliance. Its hot threads work from the start; its cold work is done by whoever calls [`Self::run`].
pub struct Appliance {
    control: Control,
    /// Keeps a second writer out.
    _folder: Folder,
}

impl Appliance {
    /// From here on the calling thread, and those that it starts, keep off the shards' cores.
    pub fn start(config: &Config, tables_dir: &Path) -> anyhow::Result<Self> {
        let pinned: Vec<_> = config.shards.iter().flat_map(|shard| shard.pinned_cores()).collect();
        affinity::keep_off(&pinned)?;
        let folder = Folder::claim(tables_dir)?;
        let mut monitor = Monitor::new(&folder, tables_dir, config.shards.len())?;
        monitor.serve_metrics(config.metrics)?;
        let mut shards = Vec::new();
        for (number, shard) in config.shards.iter().enumerate() {
            let wanted = config.wanted(Some(number));
            let (stage, outlets) = FeedStage::new(&config.plan, wanted.len(), wanted, &folder, number as u8, shard)?;
            shards.push(
                feed_thread::spawn(stage, outlets, config, number)
                    .with_context(|| format!("cannot start shard {number}"))?,
            );
        }
        folder.remove_stale()?;
        Ok(Self { control: Control::new(config, shards, monitor, tables_dir)?, _folder: folder })
    }

    /// Runs until `stop` is set, and then drains the stages in order.
    pub fn run(self, stop: &AtomicBool) -> anyhow::Result<()> {
        self.control.run(stop)
    }
}
