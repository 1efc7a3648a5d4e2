//! What an operator can do to a running appliance. It runs on a thread of its own, as preparing a reload takes time.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use anyhow::Context;
use tickwell_tables::Tables;
use tickwell_tables::write::Folder;

use super::control::{Order, Reply, Switch};
use super::feed_thread::Command;
use super::polls::Sources;
use super::venues::VenueFeeds;
use super::{Reloading, TablePlace, history};
use crate::archive::Intake;
use crate::config::{Config, ConfigError, Seating, Subject};
use crate::kafka::Kafka;
use crate::pipeline::Change;
use crate::recording::Setup;
use crate::stream;

pub struct Operator {
    /// The one that is running.
    pub config: Config,
    folder: Arc<Folder>,
    tables_dir: PathBuf,
    orders: mpsc::Sender<Order>,
    seating: Seating,
    archive: Option<Intake>,
    kafka: Option<Arc<Kafka>>,
}

impl Operator {
    pub(super) fn new(
        config: Config,
        folder: Arc<Folder>,
        tables_dir: PathBuf,
        orders: mpsc::Sender<Order>,
        archive: Option<Intake>,
        kafka: Option<Arc<Kafka>>,
    ) -> Self {
        Self { seating: Seating::at_start(&config), config, folder, tables_dir, orders, archive, kafka }
    }

    /// Returns when the new configuration is running. Unless the tables then cannot be shown, an error changes nothing.
    pub fn reload(&mut self, path: &Path) -> anyhow::Result<()> {
        let new = Config::load_beside(path, self.seating.slotted.clone())?;
        new.check_replaces(&self.config, &self.seating)?;
        new.check_runnable(path)?;
        self.archive.iter().try_for_each(|archive| archive.check(&new))?;
        let (mut reloading, mut commands) = (Reloading::new(&self.config.plan), Vec::new());
        let plan = new.plan.clone();
        let with_history = history::wanted(&self.config.plan, &plan);
        for (shard, &slots) in self.seating.slots.iter().enumerate() {
            let place = TablePlace { folder: &self.folder, shard: shard as u8, slots };
            let mut reload =
                reloading.prepare(place, Change::new(&self.config.plan, &new.plan, new.wanted(Some(shard))))?;
            reload.order = stream::Order::hold(&with_history);
            commands.push(Command::Reload(Box::new(reload), Setup::of(&new, shard)));
        }
        let venues = VenueFeeds::changed(self.config.dialled_feeds(), new.dialled_feeds())?;
        let polls = Sources::new(&new.scheduled_polls())?;
        self.archive.iter_mut().for_each(|archive| archive.announce(&new));
        self.order(|reply| Order::Switch(Switch { commands, venues, polls, metrics: new.metrics }, reply))?;
        self.seating.slotted.extend(new.placement());
        let old = std::mem::replace(&mut self.config, new);
        // The stages now write to files that no reader can find. Readers must see a dead writer, and not a silent one.
        let settling = reloading.publish(&self.folder).expect("the reloaded tables cannot be published");
        self.archive.iter_mut().for_each(|archive| archive.follow(&self.config));
        self.kafka.iter().for_each(|kafka| kafka.set_sinks(&self.config, Some(&old)));
        settling.for_each(drop);
        for query in with_history {
            let send = |shard, payload| _ = self.orders.send(Order::Stream { shard, payload });
            history::feed(Tables::open(&self.tables_dir).ok().as_ref(), &plan, query, self.seating.slots.len(), send);
        }
        Ok(())
    }

    pub fn set_paused(&self, name: &str, is_paused: bool) -> anyhow::Result<()> {
        let subject = self.config.subjects.find(name).map_err(ConfigError::new)?;
        if self.config.follows() && subject != Subject::Stream {
            return Err(ConfigError::new(format!(
                "{name} comes from the followed topic; pause it where it is forwarded"
            ))
            .into());
        }
        self.order(|reply| Order::SetPaused { subject, name: name.to_owned(), is_paused, reply })
    }

    fn order(&self, order: impl FnOnce(Reply) -> Order) -> anyhow::Result<()> {
        let (reply, answer) = mpsc::channel();
        let _ = self.orders.send(order(reply));
        answer.recv().context("the appliance is stopping")?
    }
}
