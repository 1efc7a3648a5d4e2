//! What streams take from the shared tables: the history of a new one, and what a killed run did not record.

use std::collections::{HashMap, HashSet, VecDeque};

use tickwell_tables::rows::{self, FeedEvent, Header};
use tickwell_tables::{Poll, Start, Tables};

use super::resume::{Ends, is_later, old_table};
use crate::market::EventKind;
use crate::pipeline::{Change, Plan};
use crate::state::TableId;
use crate::stream::{Query, mark_gap_before};

/// The rows that the log of the stream's input has, one after another. Those that follow a gap are marked.
pub fn history(tables: &Tables, plan: &Plan, query: &Query) -> Vec<u64> {
    let Some(mut reader) = old_table(tables, plan, query.input) else { return Vec::new() };
    let mut gaps = if query.follows_trades { trade_gaps(tables) } else { HashMap::new() };
    // Once the writer has overtaken this reader: the instruments that have had a row since.
    let (mut rows, mut unbroken) = (Vec::new(), None::<HashSet<u64>>);
    for _ in 0..reader.rows_written() {
        match reader.poll() {
            Ok(Poll::Row(row)) => {
                let (Header { instrument, event_id, .. }, start) = (*Header::of(row), rows.len());
                rows.extend_from_slice(row);
                let mut follows_gap = unbroken.as_mut().is_some_and(|unbroken| unbroken.insert(instrument));
                while gaps.get_mut(&instrument).and_then(|ids| ids.pop_front_if(|id| *id <= event_id)).is_some() {
                    follows_gap = true;
                }
                if follows_gap {
                    mark_gap_before(&mut rows[start..]);
                }
            }
            Ok(Poll::Missed(_)) => unbroken = Some(HashSet::new()),
            Ok(Poll::Empty | Poll::Restarted) | Err(_) => break,
        }
    }
    rows
}

/// By instrument: the event ids at which trades were reported lost.
fn trade_gaps(tables: &Tables) -> HashMap<u64, VecDeque<u64>> {
    let mut gaps = HashMap::<_, VecDeque<_>>::new();
    let Ok(mut events) = tables.typed::<FeedEvent>(rows::FEED_EVENTS, Start::Oldest) else { return gaps };
    while let Ok(Poll::Row(FeedEvent { header, kind, .. })) = events.poll() {
        if kind.as_str() == EventKind::TradeGap.name() {
            gaps.entry(header.instrument).or_default().push_back(header.event_id);
        }
    }
    gaps
}

/// Gives the streams that are new, and ask for it, the rows that an earlier run left in `tables`.
pub fn recall_history(tables: &Tables, changes: &mut [Change]) {
    let Some(plan) = changes.first().map(|change| change.plan.clone()) else { return };
    for (stream, query) in plan.streams.all.iter().enumerate().filter(|(_, query)| query.settings.process_history) {
        // Without a recording, only its table shows that a stream has run before.
        if tables.schema(&query.name).is_err() && changes.iter_mut().all(|change| change.streams().is_new(stream)) {
            for row in
                history(tables, &plan, query).chunks_exact(plan.tables[usize::from(query.input)].schema.row_words)
            {
                changes.iter_mut().for_each(|change| change.streams().recall(&plan.streams, stream, row));
            }
        }
    }
}

/// A run that was killed has gone on beyond its recording. The streams take those rows of their inputs again, and
/// leave out the rows that they made of them then.
pub(super) fn recall_unrecorded(tables: &Tables, ends: &Ends, change: &mut Change) {
    let (plan, streams) = (change.plan.clone(), change.streams());
    for (stream, query) in plan.streams.all.iter().enumerate() {
        if streams.is_new(stream) {
            continue;
        }
        let has_all_made =
            for_each_unrecorded(tables, &plan, query.output, ends, |row| streams.skip_past(&plan.streams, stream, row));
        if let Some(mut output) = old_table(tables, &plan, query.output).filter(|_| !has_all_made) {
            for &instrument in ends.keys() {
                let latest = output.last_known(instrument).ok().flatten().filter(|row| is_later(row, ends));
                latest.into_iter().for_each(|row| streams.skip_unknown(stream, Header::of(row)));
            }
        }
        let has_all_taken = for_each_unrecorded(tables, &plan, query.input, ends, |row| {
            // Another query would make other rows of it, and so count it twice.
            if streams.is_changed(stream) {
                return streams.lose(stream);
            }
            // What the run knew of losses around it is gone.
            let mut row = row.to_vec();
            mark_gap_before(&mut row);
            streams.recall(&plan.streams, stream, &row);
        });
        if !(has_all_made && has_all_taken) {
            streams.lose(stream);
        }
    }
}

/// Gives `take` each row that the table has beyond the recording, and says whether its log still had them all.
fn for_each_unrecorded(
    tables: &Tables,
    plan: &Plan,
    table: TableId,
    ends: &Ends,
    mut take: impl FnMut(&[u64]),
) -> bool {
    let Some(mut reader) = old_table(tables, plan, table) else { return true };
    // Rows are counted over all generations, so those of earlier runs too.
    let Ok(whole) = tables.reader(&plan.tables[usize::from(table)].name, Start::First) else { return true };
    let starts = reader.sequences().zip(whole.sequences());
    let mut wrapped: HashSet<_> = starts.filter(|(oldest, first)| oldest != first).map(|it| it.0.0).collect();
    let mut has_all = true;
    while let Ok(Poll::Row(row)) = reader.poll() {
        let is_oldest_of_wrapped = wrapped.remove(&Header::of(row).shard());
        if is_later(row, ends) {
            has_all &= !is_oldest_of_wrapped;
            take(row);
        }
    }
    has_all
}
