//! What a reload cannot change.

use std::collections::HashMap;

use super::{Config, ConfigError, placement};

impl Config {
    /// Refuses to take the place of a running `old` if that would take a restart.
    pub fn check_replaces(&self, old: &Self) -> Result<(), ConfigError> {
        let fixed = [
            ("[[shard]]", self.shards == old.shards),
            ("[record]", self.record == old.record),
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
        let shards = placement::shards(&self.feeds);
        let kinds: HashMap<_, _> = self.wanted(None).into_iter().map(|it| (it.name, it.aggregated_trades)).collect();
        for (feed, name) in old.feeds.iter().flat_map(|feed| feed.instruments().map(move |name| (feed, name))) {
            if let Some(shard) = shards.get(&name).filter(|&&shard| shard != feed.shard) {
                faults.push(format!(
                    "{name} would move from shard {} to shard {shard}, and a running instrument keeps its shard: \
                     remove it in one reload and add it in the next, or restart",
                    feed.shard
                ));
            }
            if kinds.get(&name).is_some_and(|&kind| kind != feed.subscription.aggregated_trades) {
                faults.push(format!(
                    "{name} would change its `trades`, and one series never mixes the two kinds: remove it in one \
                     reload and add it in the next, or restart"
                ));
            }
        }
        if faults.is_empty() { Ok(()) } else { Err(ConfigError(format!("error: {}", faults.join("\nerror: ")))) }
    }
}
