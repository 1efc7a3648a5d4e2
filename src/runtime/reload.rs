//! A reload on its way through a shard. All that is slow happens before or after, on a cold thread: the stages only
//! swap what they are given for what they had, and hand that back.

use std::sync::{Arc, mpsc};

use tickwell_tables::write::{Folder, Prepared};

use super::publisher::{TablePlace, Writers};
use crate::pipeline::{Change, FeatureChange, Plan};
use crate::state;
use crate::venue::Wanted;

/// What one shard needs for it.
pub struct Reload {
    pub wanted: Vec<Wanted>,
    /// Enough for the features of every slot to go over.
    pub beats: usize,
    /// The payload of a `stream` input that must be the first under the new plan.
    pub order: Option<String>,
    pub(super) state: StatePart,
    pub(super) features: FeaturePart,
}

pub(super) type StatePart = Part<state::Change>;

/// With where it goes once every series has gone over.
pub(super) type FeaturePart = Part<(FeatureChange, Spent)>;

pub(super) struct Part<C> {
    pub change: C,
    pub writers: Writers,
    /// Takes what the stage is done with. Dropping it says that the stage has switched its tables.
    pub spent: Spent,
}

pub(super) type Spent = mpsc::Sender<Box<dyn Send>>;

/// The cold side of one reload, for all its shards.
pub struct Reloading {
    old: Arc<Plan>,
    prepared: Vec<Prepared>,
    /// The tables that the new plan lacks.
    removed: Vec<String>,
    /// How many have tables to switch.
    stages: usize,
    /// What is handed back at the switch, and what once the features have gone over.
    spent: [(Spent, mpsc::Receiver<Box<dyn Send>>); 2],
}

impl Reloading {
    pub fn new(old: &Arc<Plan>) -> Self {
        Self {
            old: old.clone(),
            prepared: Vec::new(),
            removed: Vec::new(),
            stages: 0,
            spent: [mpsc::channel(), mpsc::channel()],
        }
    }

    /// Dropping both this and the result leaves no trace.
    pub fn prepare(&mut self, place: TablePlace, change: Change) -> anyhow::Result<Reload> {
        let Change { plan, wanted, state, features, .. } = change;
        let names = self.old.tables.iter().map(|table| table.name.clone());
        self.removed = names.filter(|name| plan.table_id(name).is_none()).collect();
        let [first, last] = Writers::prepare(place, Some(&self.old), &plan, &mut self.prepared)?;
        self.stages += 2;
        let [switched, settled] = self.spent.each_ref().map(|spent| spent.0.clone());
        Ok(Reload {
            wanted,
            beats: place.slots + 1,
            order: None,
            state: Part { change: state, writers: first, spent: switched.clone() },
            features: Part { change: (features, settled), writers: last, spent: switched },
        })
    }

    /// Waits for the stages to switch, and shows the new tables to readers. The result waits, when it is run to its
    /// end, for the features to go over. No other reload may begin before that.
    pub fn publish(self, folder: &Folder) -> anyhow::Result<impl Iterator<Item = ()> + use<>> {
        let [switched, settled] = self.spent.map(|spent| spent.1);
        // Fewer answer if the appliance stops meanwhile.
        if switched.into_iter().count() == self.stages {
            folder.publish(self.prepared)?;
            self.removed.iter().try_for_each(|name| folder.remove_table(name))?;
        }
        Ok(settled.into_iter().map(drop))
    }
}
