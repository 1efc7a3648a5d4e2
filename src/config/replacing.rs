//! What a reload cannot change.

use std::collections::HashMap;

use super::{Config, ConfigError};
use crate::market::InstrumentName;

/// Who has a place among the latest rows of a run's tables. An instrument keeps its own, even once it is removed.
pub struct Seating {
    /// With its shard.
    pub slotted: HashMap<InstrumentName, usize>,
    /// How many each shard has in all.
    pub slots: Vec<usize>,
}

impl Seating {
    pub fn at_start(config: &Config) -> Self {
        Self { slotted: config.placement(), slots: (0..config.shards.len()).map(|shard| config.slots(shard)).collect() }
    }
}

impl Config {
    /// `tables` may change with the tables that come and go.
    fn archives_as(&self, old: &Self) -> bool {
        let mut shared = self.plan.tables.iter().map(|table| &table.name).filter(|it| old.plan.table_id(it).is_some());
        let is_same_store =
            self.store.dir == old.store.dir && shared.all(|name| self.store.keeps(name) == old.store.keeps(name));
        self.archive == old.archive && (self.archive.is_none() || is_same_store)
    }

    /// Refuses to take the place of a running `old` if that would take a restart.
    pub fn check_replaces(&self, old: &Self, Seating { slotted, slots }: &Seating) -> Result<(), ConfigError> {
        let fixed_kafka = |config: &Self| config.kafka.as_ref().map(|kafka| kafka.fixed.clone());
        let fixed = [
            ("[[shard]]", self.shards == old.shards),
            ("[record]", self.record == old.record),
            ("[store]", self.archives_as(old)),
            ("[kafka], other than to its sinks,", fixed_kafka(self) == fixed_kafka(old)),
            ("a poll of a `topic`", self.topic_polls() == old.topic_polls()),
            ("[memory]", self.memory_lock == old.memory_lock),
            ("`dir` under [tables]", self.tables_dir == old.tables_dir),
            ("`spare_instruments`", self.spare_instruments == old.spare_instruments),
        ];
        let mut faults: Vec<_> = fixed
            .iter()
            .filter(|entry| !entry.1)
            .map(|(what, _)| format!("a change to {what} takes a restart"))
            .collect();
        for table in &self.plan.tables {
            let same = old.plan.tables.iter().find(|it| it.name == table.name && it.schema == table.schema);
            if same.is_some_and(|same| same.log_rows != table.log_rows) {
                faults.push(format!("a change to the `rows` of {} takes a restart", table.name));
            }
        }
        let mut placed: Vec<_> = self.placement().into_iter().collect();
        placed.sort_by_cached_key(|(name, _)| name.to_string());
        let mut added = vec![0; self.shards.len()];
        for (name, shard) in &placed {
            match slotted.get(name) {
                Some(from) if from != shard => {
                    faults.push(format!("{name} would move from shard {from} to shard {shard}, which takes a restart"))
                }
                Some(_) => {}
                None => added[*shard] += 1,
            }
        }
        for (shard, (added, slots)) in added.into_iter().zip(slots).enumerate() {
            let room = slots - slotted.values().filter(|&&it| it == shard).count();
            if added > room {
                faults.push(format!(
                    "shard {shard} has room for {room} more instruments, and not for {added}: raise `spare_instruments` \
                     under [tables], and restart"
                ));
            }
        }
        let kinds: HashMap<_, _> = self.wanted(None).into_iter().map(|it| (it.name, it.aggregated_trades)).collect();
        for (feed, name) in old.feeds.iter().flat_map(|feed| feed.instruments().map(move |name| (feed, name))) {
            if kinds.get(&name).is_some_and(|&kind| kind != feed.subscription.aggregated_trades) {
                faults.push(format!(
                    "{name} would change its `trades`, and one series never mixes the two kinds: remove it in one \
                     reload and add it in the next, or restart"
                ));
            }
        }
        let was_polled: HashMap<_, _> = old.wanted(None).into_iter().map(|it| (it.name, it.polled)).collect();
        for it in self.wanted(None).iter().filter(|it| was_polled.get(&it.name) == Some(&!it.polled)) {
            let (name, change) = (&it.name, if it.polled { "lose its feed and keep a poll" } else { "gain a feed" });
            faults.push(format!(
                "{name} would {change}, and one series never mixes polled data with a feed's: remove it in one reload \
                 and add it in the next, or restart"
            ));
        }
        if faults.is_empty() { Ok(()) } else { Err(ConfigError::new(faults.join("\nerror: "))) }
    }
}
