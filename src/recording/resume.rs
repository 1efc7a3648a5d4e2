//! A warm restart: the state in each shard's newest file, brought up to date with that file's inputs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use tickwell_tables::rows::Header;
use tickwell_tables::{Poll, Reader, Start, Tables};

use super::play::{Beginning, Ending, Input, Player, Span};
use super::{Shelf, files, header};
use crate::capture::Line;
use crate::pipeline::{Change, Core, Plan};
use crate::state::{QUOTES, TRADES, TableId};

/// How many of a shard's files are tried, from the newest.
const TRIES: usize = 3;

/// Where the recording of an instrument ends: the next event id, and the last receive time.
pub type Ends = HashMap<u64, (u64, i64)>;

/// Makes the shards' `changes` go on from the recordings on `shelf`, and from what an earlier run left in `tables_dir`.
/// Gives, by shard, an event id above all that were recorded. Whatever cannot be resumed starts afresh, with a message.
pub fn resume(shelf: &Shelf, changes: &mut [Change], tables_dir: &Path) -> anyhow::Result<HashMap<usize, u64>> {
    let mut shards = BTreeMap::<_, Vec<_>>::new();
    for entry in files::list(&shelf.record.dir)?.into_iter().rev() {
        shards.entry(files::shard_of(entry.first_event_id)).or_default().push(entry);
    }
    let mut shards: Vec<_> = shards.into_iter().collect();
    // An instrument that has changed shards goes on from where it was last.
    let run_of = |files: &[files::Entry]| header::open(&files[0].path).ok().flatten().map(|(start, _)| start.run);
    shards.sort_by_cached_key(|(_, files)| std::cmp::Reverse(run_of(files)));
    let last_run = shards.iter().filter_map(|(_, files)| run_of(files)).max();
    let (mut ends, mut next_ids) = (Ends::new(), HashMap::new());
    for (shard, files) in &shards {
        next_ids.insert(*shard, files[0].first_event_id);
        // A shard that was given up has already handed its instruments on.
        if *shard >= changes.len() && run_of(files) != last_run {
            continue;
        }
        let Some(mut core) = files.iter().take(TRIES).find_map(|file| rebuild(&file.path)) else {
            tracing::warn!("shard {shard} has no saved state that can be used; its bars and features start afresh");
            continue;
        };
        let end = (core.decoder.next_event_id(), core.decoder.last_recv_time());
        next_ids.insert(*shard, end.0.max(files[0].first_event_id));
        ends.extend(changes.iter_mut().flat_map(|change| change.resume(&mut core)).map(|id| (id, end)));
    }
    if !shards.is_empty() {
        let wanted: usize = changes.iter().map(|change| change.wanted.len()).sum();
        let resumed = ends.len();
        tracing::info!(
            "{resumed} of {wanted} instruments resume their bars and features, as far as those are unchanged"
        );
    }
    if let Ok(tables) = Tables::open(tables_dir) {
        go_past_published(&tables, &ends, changes);
    }
    Ok(next_ids)
}

/// Tells `changes` of the rows that a killed run left in `tables` beyond the `ends` of its recording.
pub fn go_past_published(tables: &Tables, ends: &Ends, changes: &mut [Change]) {
    skip_published(tables, ends, changes);
    changes.iter_mut().for_each(|change| super::retained::recall_unrecorded(tables, ends, change));
    skip_polled(tables, ends, changes);
}

/// The core at the end of a file; or at its start, if the rest is damaged.
fn rebuild(path: &Path) -> Option<Core> {
    let play = |takes_inputs| {
        let mut rebuilder = Rebuilder { lane: None, takes_inputs };
        let played = Input::open(&[path.to_owned()]).and_then(|input| input.play(None, Span::ALL, &mut rebuilder));
        (rebuilder.lane.map(|lane| lane.0), played)
    };
    match play(true) {
        (core, Ok(())) => core,
        (None, Err(cause)) => {
            tracing::warn!("cannot resume from {}: {cause:#}", path.display());
            None
        }
        // A frame's checksum comes after its lines, so some that were played may be wrong.
        (Some(_), Err(cause)) => {
            tracing::warn!("resuming from the state in {} without the inputs after it: {cause:#}", path.display());
            play(false).0
        }
    }
}

struct Rebuilder {
    lane: Option<(Core, Arc<Plan>)>,
    takes_inputs: bool,
}

impl Rebuilder {
    fn lane(&mut self) -> Option<&mut (Core, Arc<Plan>)> {
        self.lane.as_mut().filter(|_| self.takes_inputs)
    }
}

impl Player for Rebuilder {
    fn begin(&mut self, _: usize, beginning: Beginning) -> anyhow::Result<()> {
        self.lane = Some((beginning.core, beginning.plan));
        Ok(())
    }

    fn input(&mut self, _: usize, line: &Line) -> anyhow::Result<()> {
        Ok(self.lane().map_or(Ok(()), |(core, plan)| core.input(plan, line).map(drop))?)
    }

    fn reload(&mut self, _: usize, change: Change, recv_time: i64) -> anyhow::Result<()> {
        if let Some((core, plan)) = self.lane() {
            let old = std::mem::replace(plan, change.plan.clone());
            core.reload(&old, change, recv_time);
        }
        Ok(())
    }

    fn end(&mut self, _: usize, how: Ending) -> anyhow::Result<()> {
        if let Some((core, plan)) = self.lane().filter(|_| how == Ending::Stopped) {
            core.end(plan);
        }
        Ok(())
    }
}

/// A run that was killed has published trades and bars beyond the end of its recording. Its tables say which.
fn skip_published(tables: &Tables, ends: &Ends, changes: &mut [Change]) {
    let Some(plan) = changes.first().map(|change| change.plan.clone()) else { return };
    for id in plan.rules.bars.iter().map(|bars| bars.table).chain([TRADES]) {
        let Some(mut reader) = old_table(tables, &plan, id) else { continue };
        // The log may no longer reach back to a quiet instrument's last row.
        for &instrument in ends.keys() {
            reader.last_known(instrument).into_iter().flatten().for_each(|row| skip_if_later(id, row, ends, changes));
        }
        while let Ok(Poll::Row(row)) = reader.poll() {
            skip_if_later(id, row, ends, changes);
        }
    }
}

/// Likewise for what it had polled. Rows of one time are counted, so none may be passed on twice.
fn skip_polled(tables: &Tables, ends: &Ends, changes: &mut [Change]) {
    let Some(plan) = changes.first().map(|change| change.plan.clone()) else { return };
    let shared = [TRADES, QUOTES].into_iter().filter(|_| !plan.rules.polls.unfed.is_empty());
    for id in plan.rules.polls.tables.iter().map(|it| it.table).chain(shared) {
        let Some(mut reader) = old_table(tables, &plan, id) else { continue };
        let mut skip = |row: &[u64]| {
            changes.iter_mut().filter(|_| is_later(row, ends)).for_each(|change| change.skip_polled(id, row))
        };
        let mut unseen: HashSet<_> = ends.keys().collect();
        while let Ok(Poll::Row(row)) = reader.poll() {
            unseen.remove(&Header::of(row).instrument);
            skip(row);
        }
        for &instrument in unseen {
            reader.last_known(instrument).into_iter().flatten().for_each(&mut skip);
        }
    }
}

/// From its oldest row, unless it lacks a column of the new plan's.
pub(super) fn old_table(tables: &Tables, plan: &Plan, id: TableId) -> Option<Reader> {
    let table = &plan.tables[usize::from(id)];
    let mut reader = tables.reader(&table.name, Start::Oldest).ok()?;
    reader.bind(table.schema.clone()).is_ok().then_some(reader)
}

pub(super) fn is_later(row: &[u64], ends: &Ends) -> bool {
    let header = Header::of(row);
    ends.get(&header.instrument).is_some_and(|end| header.event_id >= end.0 && header.recv_time >= end.1)
}

fn skip_if_later(table: TableId, row: &[u64], ends: &Ends, changes: &mut [Change]) {
    if is_later(row, ends) {
        changes.iter_mut().for_each(|change| change.skip_past(table, row));
    }
}
