//! What an operator can do to a running appliance. It runs on a thread of its own, as preparing a reload takes time.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, mpsc};

use anyhow::Context;
use tickwell_tables::write::Folder;

use super::control::{Order, Reply, Switch};
use super::feed_thread::Command;
use super::venues::VenueFeeds;
use super::{Reloading, TablePlace};
use crate::config::{Config, ConfigError};
use crate::pipeline::Change;
use crate::recording::Setup;

pub struct Operator {
    /// The one that is running.
    pub config: Config,
    folder: Arc<Folder>,
    orders: mpsc::Sender<Order>,
    /// By shard: how many slots its tables have, and the instruments that have ever had one.
    slots: Vec<(usize, HashSet<u64>)>,
}

fn ids(config: &Config, shard: usize) -> HashSet<u64> {
    config.wanted(Some(shard)).iter().map(|wanted| wanted.name.id()).collect()
}

impl Operator {
    pub(super) fn new(config: Config, folder: Arc<Folder>, orders: mpsc::Sender<Order>) -> Self {
        let slots = (0..config.shards.len()).map(|shard| (config.slots(shard), ids(&config, shard))).collect();
        Self { config, folder, orders, slots }
    }

    /// Returns when the new configuration is running. Unless the tables then cannot be shown, an error changes nothing.
    pub fn reload(&mut self, path: &Path) -> anyhow::Result<()> {
        let new = Config::load_beside(path, &self.config.feeds)?;
        new.check_replaces(&self.config)?;
        if new.feeds.is_empty() {
            return Err(ConfigError(format!("error: {} has no [[feed]] to run", path.display())).into());
        }
        let (mut reloading, mut commands, mut slots) =
            (Reloading::new(&self.config.plan), Vec::new(), self.slots.clone());
        for (shard, (room, taken)) in slots.iter_mut().enumerate() {
            taken.extend(ids(&new, shard));
            if taken.len() > *room {
                let spare = new.spare_instruments;
                let message = format!(
                    "error: shard {shard} has room for {spare} more instruments than it started with (`spare_instruments` under [tables]), removed ones included; restart to add these"
                );
                return Err(ConfigError(message).into());
            }
            let place = TablePlace { folder: &self.folder, shard: shard as u8, slots: *room };
            let reload =
                reloading.prepare(place, Change::new(&self.config.plan, &new.plan, new.wanted(Some(shard))))?;
            commands.push(Command::Reload(Box::new(reload), Setup::of(&new, shard)));
        }
        let venues = VenueFeeds::changed(&self.config.feeds, &new.feeds)?;
        self.order(|reply| Order::Switch(Switch { commands, venues, metrics: new.metrics }, reply))?;
        (self.config, self.slots) = (new, slots);
        // The stages now write to files that no reader can find. Readers must see a dead writer, and not a silent one.
        reloading.publish(&self.folder).expect("the reloaded tables cannot be published").for_each(drop);
        Ok(())
    }

    pub fn set_paused(&self, name: &str, is_paused: bool) -> anyhow::Result<()> {
        let paused = self.order(|reply| Order::SetPaused { name: name.to_owned(), is_paused, reply });
        paused.map_err(|cause| ConfigError(format!("error: {cause}")).into())
    }

    fn order(&self, order: impl FnOnce(Reply) -> Order) -> anyhow::Result<()> {
        let (reply, answer) = mpsc::channel();
        let _ = self.orders.send(order(reply));
        answer.recv().context("the appliance is stopping")?
    }
}
