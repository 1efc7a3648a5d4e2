//! The live appliance: threads, rings, clocks and shared tables around the deterministic core.

mod affinity;
mod clock;
mod consumed;
mod control;
mod event_log;
mod feed_thread;
mod history;
mod link;
mod operator;
mod polls;
mod publisher;
mod reload;
mod stages;
mod venues;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Context;
use tickwell_tables::Tables;
use tickwell_tables::write::Folder;

use crate::archive::{self, Archiver};
use crate::config::Config;
use crate::kafka::{self, Kafka};
use crate::monitor::Monitor;
use crate::os::system_time;
use crate::pipeline::{Change, Core};
use crate::recording::{self, Shelf};
pub use affinity::{allowed_cores, keep_off, pin};
pub use clock::WallClock;
use control::{Control, Order};
pub use operator::Operator;
pub use publisher::TablePlace;
pub use reload::{Reload, Reloading};
pub use stages::{FeedStage, Outlets};

/// A running appliance. Its hot threads work from the start; its cold work is done by whoever calls [`Self::run`].
pub struct Appliance {
    control: Control,
    /// Keeps a second writer out.
    folder: Arc<Folder>,
    tables_dir: PathBuf,
}

impl Appliance {
    /// From here on the calling thread, and those that it starts, keep off the shards' cores.
    pub fn start(config: &Config, tables_dir: &Path) -> anyhow::Result<Self> {
        let pinned: Vec<_> = config.shards.iter().flat_map(|shard| shard.pinned_cores()).collect();
        affinity::keep_off(&pinned)?;
        let (folder, count, plan) = (Folder::claim(tables_dir)?, config.shards.len(), &config.plan);
        let kafka = Kafka::open(config, tables_dir)?;
        archive::check(config)?;
        let shelf = config.record.as_ref().map(|record| Shelf::claim(record, count)).transpose()?;
        let mut changes: Vec<_> = (0..count).map(|shard| Change::new(plan, plan, config.wanted(Some(shard)))).collect();
        let resumed = shelf.as_ref().map(|shelf| recording::resume(shelf, &mut changes, tables_dir)).transpose()?;
        let recorded_ids: HashMap<_, _> = resumed.unwrap_or_default();
        if let Ok(tables) = Tables::open(tables_dir) {
            kafka::resume_polls(config, &tables, &mut changes);
            recording::recall_history(&tables, &mut changes);
        }
        let watermarks: HashMap<_, _> = changes.iter().flat_map(|change| change.state.watermarks()).collect();

        // What was learnt from the old tables is on the disk before they are replaced.
        let (mut run, mut begun, mut recorders) = (None, Vec::new(), Vec::new());
        for (number, change) in changes.into_iter().enumerate() {
            let writer = folder.shard(number as u8)?;
            let previous = writer.previous_event_id().max(recorded_ids.get(&number).copied().unwrap_or(0));
            let first_event_id = stages::first_event_id(number as u8, previous);
            let (mut core, run) = (Core::start(change, first_event_id), *run.get_or_insert(first_event_id));
            core.decoder.start_at(system_time());
            let (tap, recorder) = shelf.as_ref().map(|it| it.start(run, config, number, &core)).transpose()?.unzip();
            recorders.extend(recorder);
            begun.push((core, writer, tap));
        }
        let mut monitor = Monitor::new(&folder, tables_dir, count)?;
        monitor.serve_metrics(config.metrics)?;
        let mut archiver = Archiver::start(config, tables_dir)?;
        let mut forwards = kafka.as_ref().map(|kafka| kafka.forward(config)).transpose()?.into_iter().flatten();
        let mut shards = Vec::new();
        for (number, (core, writer, tap)) in begun.into_iter().enumerate() {
            let place = TablePlace { folder: &folder, shard: number as u8, slots: config.slots(number) };
            let (mut stage, outlets) = FeedStage::of_core(core, plan, writer, place, &config.shards[number])?;
            (stage.tap, stage.forward) = (tap, forwards.next());
            let shard = feed_thread::spawn(stage, outlets, config, number);
            shards.push(shard.with_context(|| format!("cannot start shard {number}"))?);
        }
        folder.remove_stale()?;
        archiver.iter_mut().for_each(|archiver| archiver.intake.follow(config));
        kafka.iter().for_each(|kafka| kafka.set_sinks(config, None));
        let mut control = Control::new(config, shards, recorders, archiver, watermarks.clone(), monitor, tables_dir)?;
        if let Some(kafka) = kafka {
            let orders = control.orders.0.clone();
            // Nobody listens after a shutdown.
            kafka.consume(config, &watermarks, move |batch| _ = orders.send(Order::Consumed(batch)))?;
            control.kafka = Some(kafka);
        }
        Ok(Self { control, folder: Arc::new(folder), tables_dir: tables_dir.to_owned() })
    }

    /// `config` is the one that it was started with.
    pub fn operator(&self, config: Config) -> Operator {
        let archive = self.control.archiver.as_ref().map(|archiver| archiver.intake.clone());
        let (orders, kafka) = (self.control.orders.0.clone(), self.control.kafka.clone());
        Operator::new(config, self.folder.clone(), self.tables_dir.clone(), orders, archive, kafka)
    }

    /// The cold thread sets it every few milliseconds.
    pub fn pulse(&self) -> Arc<AtomicBool> {
        self.control.pulse.clone()
    }

    /// Runs until `stop` is set, calls `stopping`, and then drains the stages in order.
    pub fn run(self, stop: &AtomicBool, stopping: impl FnOnce()) -> anyhow::Result<()> {
        self.control.run(stop, stopping)
    }
}
