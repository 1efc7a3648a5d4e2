use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Stamp, Update};
use crate::market::{Level, SECOND, Sequence};

/// Longer than a request may take. A snapshot is never older than its request, so older deltas are of no use.
const MAX_AGE: i64 = 15 * SECOND;
const MAX_DELTAS: usize = 1 << 14;
const MAX_LEVELS: usize = 1 << 18;

/// The latest deltas, kept while a snapshot is on its way.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DeltaQueue {
    deltas: VecDeque<Queued>,
    levels: VecDeque<Level>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Queued {
    sequence: Sequence,
    stamp: Stamp,
    lens: [usize; 2],
}

impl DeltaQueue {
    pub fn push(&mut self, &Update { sides, stamp, .. }: &Update, sequence: Sequence) {
        let lens = sides.map(<[Level]>::len);
        while self.deltas.front().is_some_and(|oldest| {
            oldest.stamp.recv_time < stamp.recv_time - MAX_AGE
                || self.deltas.len() >= MAX_DELTAS
                || self.levels.len() + lens[0] + lens[1] > MAX_LEVELS
        }) {
            self.pop();
        }
        self.deltas.push_back(Queued { sequence, stamp, lens });
        for side in sides {
            self.levels.extend(side);
        }
    }

    fn pop(&mut self) {
        self.levels.drain(..self.deltas.pop_front().map_or(0, |oldest| oldest.lens[0] + oldest.lens[1]));
    }

    pub fn forget_before(&mut self, venue_time: i64) {
        while self.deltas.front().is_some_and(|oldest| oldest.stamp.as_of < venue_time) {
            self.pop();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.deltas.is_empty()
    }

    /// In order of id, since connections that race interleave.
    pub fn iter(&mut self) -> impl Iterator<Item = (Update<'_>, Sequence)> {
        let mut levels = &*self.levels.make_contiguous();
        let deltas = self.deltas.iter().map(|&Queued { sequence, stamp, lens }| {
            let sides = lens.map(|len| levels.split_off(..len).unwrap_or_default());
            (Update { sides, stamp, checksum: None, connection: 0 }, sequence)
        });
        let mut deltas: Vec<_> = deltas.collect();
        deltas.sort_by_key(|(_, sequence)| sequence.last());
        deltas.into_iter()
    }
}
