//! A plan and its instruments, with their memory made ready, for a core to start on or to go over to.

use std::sync::Arc;

use foldhash::HashSet;
use tickwell_tables::rows::{Header, flags};

use super::{Core, Plan, features};
use crate::state::{self, TableId};
use crate::stream::Streams;
use crate::venue::Wanted;

pub struct Change {
    pub plan: Arc<Plan>,
    pub wanted: Vec<Wanted>,
    pub state: state::Change,
    pub features: features::Change,
    /// The ids of the instruments that go on from an earlier run.
    resumed: HashSet<u64>,
}

impl Change {
    /// For a core that is yet to start, `old` is the same as `new`.
    pub fn new(old: &Plan, new: &Arc<Plan>, wanted: Vec<Wanted>) -> Self {
        let names = || wanted.iter().map(|it| &it.name);
        let state = state::Change::new(&old.rules, &new.rules, wanted.iter().map(|it| (&it.name, it.feed())));
        let features = features::Change::new(new, names());
        Self { plan: new.clone(), wanted, state, features, resumed: HashSet::default() }
    }

    /// Takes bars and features from `old`, a core of an earlier run, for the instruments that have none yet. One whose
    /// kind of trades has changed is another series, and starts afresh. Gives the ids of those that it has resumed.
    pub fn resume(&mut self, old: &mut Core) -> Vec<u64> {
        let known: HashSet<_> = old.decoder.kinds_of_trades().collect();
        let same = self.wanted.iter().map(|it| (it.name.id(), it.aggregated_trades, it.polled));
        let same = same.filter(|it| known.contains(it));
        let ids: Vec<_> = same.map(|it| it.0).filter(|&id| old.features.has(id) && self.resumed.insert(id)).collect();
        for &id in &ids {
            self.state.resume(id, &mut old.state);
            self.features.resume(id, &mut old.features, &self.plan);
        }
        self.features.streams.resume(&self.plan.streams, &ids, &mut old.features.streams);
        self.state.resume_polls(&mut old.state);
        ids
    }

    /// As they are to begin.
    pub fn streams(&mut self) -> &mut Streams {
        &mut self.features.streams
    }

    /// The earlier run was killed, and had published `row` after the last input that was recorded. `table` is one of the
    /// new plan. Told of each such row in order, the new run publishes none of them again.
    pub fn skip_past(&mut self, table: TableId, row: &[u64]) {
        let id = Header::of(row).instrument;
        self.state.skip_past(id, table, row, &self.plan.rules);
        self.features.skip_past(id, table, &self.plan);
    }

    /// The same, for a row that may have been polled. It must be told of each only once.
    pub fn skip_polled(&mut self, table: TableId, row: &[u64]) {
        if Header::of(row).has(flags::REPEATED) {
            return;
        }
        let id = Header::of(row).instrument;
        self.state.skip_polled(id, table, row, &self.plan.rules);
        if self.plan.rules.polls.table(table).is_some() {
            self.features.forget_last_row(id, table, &self.plan);
        }
    }
}
