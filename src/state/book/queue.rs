use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Delta;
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
    time: i64,
    recv_time: i64,
    lens: [usize; 2],
}

impl DeltaQueue {
    pub fn push(&mut self, delta: &Delta) {
        let lens = delta.sides.map(<[Level]>::len);
        while let Some(&oldest) = self.deltas.front()
            && (oldest.recv_time < delta.recv_time - MAX_AGE
                || self.deltas.len() >= MAX_DELTAS
                || self.levels.len() + lens[0] + lens[1] > MAX_LEVELS)
        {
            self.deltas.pop_front();
            self.levels.drain(..oldest.lens[0] + oldest.lens[1]);
        }
        self.deltas.push_back(Queued { sequence: delta.sequence, time: delta.time, recv_time: delta.recv_time, lens });
        for side in delta.sides {
            self.levels.extend(side);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.deltas.is_empty()
    }

    pub fn iter(&mut self) -> impl Iterator<Item = Delta<'_>> {
        let mut levels = &*self.levels.make_contiguous();
        self.deltas.iter().map(move |&Queued { sequence, time, recv_time, lens }| {
            let sides = lens.map(|len| levels.split_off(..len).unwrap_or_default());
            Delta { sides, sequence, time, recv_time }
        })
    }
}
