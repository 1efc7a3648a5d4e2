use serde::{Deserialize, Serialize};

/// How a venue numbers a book delta.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sequence {
    /// It covers the ids `first..=last`, and no id is ever left out.
    Range { first: u64, last: u64 },
    /// Ids jump, so it names the `last` of the delta before it.
    Chained { previous: u64, first: u64, last: u64 },
    /// It follows exactly the id `previous`, even where `last` is lower.
    Linked { previous: u64, last: u64 },
    /// Only the order on its own connection counts.
    Unnumbered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Continuity {
    /// The book already holds this delta.
    Old,
    Next,
    /// Something between the book and this delta is missing.
    Gap,
}

impl Sequence {
    pub fn last(self) -> u64 {
        match self {
            Sequence::Range { last, .. } | Sequence::Chained { last, .. } | Sequence::Linked { last, .. } => last,
            Sequence::Unnumbered => 0,
        }
    }

    /// How the delta relates to a book at `id`. A snapshot's id may fall in the middle of a delta.
    #[inline]
    pub fn after(self, id: u64, from_snapshot: bool) -> Continuity {
        match self {
            Sequence::Range { last, .. } if last <= id => Continuity::Old,
            Sequence::Range { first, .. } if first.saturating_sub(1) <= id => Continuity::Next,
            Sequence::Chained { last, .. } if last < id || (last == id && !from_snapshot) => Continuity::Old,
            Sequence::Chained { previous, first, .. } if previous == id || (from_snapshot && first <= id) => {
                Continuity::Next
            }
            Sequence::Linked { previous, .. } if previous == id => Continuity::Next,
            Sequence::Linked { last, .. } if last <= id => Continuity::Old,
            Sequence::Unnumbered => Continuity::Next,
            _ => Continuity::Gap,
        }
    }
}
