//! What the tables of the run before show. A run that is killed has published beyond its committed offsets, and leaves
//! messages unconfirmed.

use std::path::Path;

use foldhash::HashSet;
use tickwell_tables::rows::Header;
use tickwell_tables::{Poll, Start, Tables};

use super::Ledger;
use super::ledger::STOPPED;
use crate::config::Config;
use crate::monitor::Watcher;
use crate::monitor::rows::KafkaStats;
use crate::pipeline::Change;
use crate::report::text::{RFC_3339, time};
use crate::state::{QUOTES, TRADES};

pub struct Past {
    /// By shard: the last receive time of any market data.
    pub published_until: Vec<i64>,
    topics: Vec<KafkaStats>,
}

impl Past {
    pub fn read(config: &Config, dir: &Path) -> Self {
        let mut published_until = vec![0; config.shards.len()];
        let (tables, placement) = (Tables::open(dir).ok().filter(|_| config.follows()), config.placement());
        // The tables before the quotes also get rows from the appliance itself.
        let market = config.plan.tables.iter().skip(QUOTES.into());
        for mut reader in market.filter_map(|table| tables.as_ref()?.reader(&table.name, Start::Newest).ok()) {
            for (name, &shard) in &placement {
                if let Ok(Some(row)) = reader.last_known(name.id()) {
                    published_until[shard] = published_until[shard].max(Header::of(row).recv_time);
                }
            }
        }
        let status = Watcher::open(dir).and_then(|mut watcher| watcher.status());
        Self { published_until, topics: status.map(|status| status.kafka).unwrap_or_default() }
    }

    /// For a producer's new ledger.
    pub fn report_kill(&self, ledger: Ledger) -> Ledger {
        let subject = ledger.stats().subject();
        if let Some(old) = self.topics.iter().find(|old| old.subject() == subject && old.state.as_str() != STOPPED) {
            let since = time(old.confirmed_until, RFC_3339);
            let detail = format!("the run before was killed, so what it received from {since} on may be missing");
            ledger.report_gap(0, "killed", &detail);
        }
        ledger
    }
}

/// Makes the polls of topics go on from their rows in `tables`, unless a recording has said how far they had come.
pub fn resume_polls(config: &Config, tables: &Tables, changes: &mut [Change]) {
    let known: HashSet<_> = changes.iter().flat_map(|change| change.state.watermarks()).map(|it| it.0).collect();
    for id in [QUOTES, TRADES] {
        let table = &config.plan.tables[usize::from(id)];
        let polls = config.topic_polls().into_iter().filter(|(poll, _)| poll.table() == table.name);
        let members = polls.flat_map(|(poll, _)| &poll.members).map(|member| member.id);
        let unknown: Vec<_> = members.filter(|&member| !known.contains(&(table.name.clone(), member))).collect();
        let Ok(mut reader) = tables.reader(&table.name, Start::Oldest) else { continue };
        if !unknown.is_empty() && reader.bind(table.schema.clone()).is_ok() {
            reader.only(&unknown);
            while let Ok(Poll::Row(row)) = reader.poll() {
                changes.iter_mut().for_each(|change| change.skip_polled(id, row));
            }
        }
    }
}
