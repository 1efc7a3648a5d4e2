//! The usual row of a time window, added to its pane straight from the message. It gives the very bits that a
//! projection and a summary would, without their copies.

use std::mem::offset_of;
use std::num::NonZeroU32;

use tickwell_tables::rows::{Header, flags};

use super::projection::holds;
use super::summary::{Accumulator, Fold, Head, Sample, add};
use super::{Query, Window};
use crate::formula::aggregates::{Extremes, Total};
use crate::formula::builder::Comparison;

/// The header's word of flags, `valid` and `complete`.
const MARKS: usize = offset_of!(Header, flags) / 8;

/// The commonest accumulators have a few places of their own, which cost no loop and no choice of kind. Each is a
/// source, and a word of the partial.
type Few<S> = [Option<(S, NonZeroU32)>; 3];

pub struct Direct {
    pub stream: usize,
    /// No later stream reads the same table.
    pub is_last: bool,
    pub pane: i64,
    /// Of the marks of a usual row: those that count, and what they are.
    mask: u64,
    marks: u64,
    totals: Few<u32>,
    extremes: Few<u32>,
    compared: Few<Comparison>,
    rest: Option<Box<Rest>>,
}

#[derive(Default)]
struct Rest {
    condition: Option<Comparison>,
    /// Their sources are words of the row.
    accumulators: Vec<Accumulator>,
}

fn marks(flags: u32, valid: bool, complete: bool) -> u64 {
    let header = Header { flags, valid: valid.into(), complete: complete.into(), ..Header::default() };
    bytemuck::cast_slice(&[header])[MARKS]
}

/// `None` if there is no room.
fn seat<S>(few: &mut Few<S>, source: S, word: usize) -> Option<()> {
    *few.iter_mut().find(|place| place.is_none())? = Some((source, NonZeroU32::new(word as u32)?));
    Some(())
}

#[inline(always)]
fn taken<S>(few: &Few<S>) -> impl Iterator<Item = (&S, usize)> {
    few.iter().map_while(|place| place.as_ref().map(|(source, word)| (source, word.get() as usize)))
}

/// A branch round the store costs less than the total's own way with nulls.
#[inline(always)]
fn add_to_total(partial: &mut [u64], word: usize, number: f64) {
    if !number.is_nan() {
        add::<Total, _, _>(partial, word, [number]);
    }
}

impl Direct {
    /// `None` unless the query has time windows by `event_time`, and computes no more than comparisons with constants.
    pub fn of(stream: usize, Query { select, is_polled, .. }: &Query) -> Option<Self> {
        let (input, rows, grouping) = (&select.input, &select.rows, select.grouping.as_ref()?);
        let (Window::Time(sliding), comparisons) = (grouping.window, rows.comparisons.as_ref()?) else { return None };
        if *is_polled || input.revision_word.is_some() || input.time_word != offset_of!(Header, event_time) / 8 {
            return None;
        }
        let word_of = |place: usize| Some(rows.copied[place.checked_sub(rows.computed)?]);
        let (mut totals, mut extremes, mut compared, mut rest) = <(Few<_>, Few<_>, Few<_>, Rest)>::default();
        if let Some(place) = rows.condition {
            rest.condition = Some(*comparisons.get(place)?);
        }
        for &Accumulator { fold, sources: [first, second], word } in grouping.summary.accumulators() {
            if let (Fold::Total, Some(comparison)) = (fold, comparisons.get(first)) {
                seat(&mut compared, *comparison, word)?;
                continue;
            }
            let sources = [word_of(first)?, word_of(second)?];
            let seated = match fold {
                Fold::Total => seat(&mut totals, sources[0] as u32, word),
                Fold::Extremes => seat(&mut extremes, sources[0] as u32, word),
                // No row comes this way that is earlier than another of its pane.
                Fold::First => Some(()),
                _ => None,
            };
            rest.accumulators.extend(seated.is_none().then_some(Accumulator { fold, sources, word }));
        }
        Some(Self {
            stream,
            is_last: true,
            pane: sliding.pane,
            mask: marks(flags::BACKFILLED | flags::REPEATED, input.has_valid, input.has_complete),
            marks: marks(0, input.has_valid, input.has_complete),
            totals,
            extremes,
            compared,
            rest: (rest.condition.is_some() || !rest.accumulators.is_empty()).then(|| Box::new(rest)),
        })
    }

    /// `partial` is of the row's pane, and has rows. Says whether it has dealt with the row.
    #[inline(always)]
    pub fn take(&self, partial: &mut [u64], row: &[u64]) -> bool {
        let time = Header::of(row).event_time;
        if row[MARKS] & self.mask != self.marks || time < Head::of(partial).last_time {
            return false;
        }
        if self.rest.as_ref().is_some_and(|rest| !rest.take(partial, row)) {
            return true;
        }
        let head = Head::of_mut(partial);
        (head.rows, head.last_time) = (head.rows + 1, time);
        let number = |source: u32| f64::from_bits(row[source as usize]);
        for (&source, word) in taken(&self.totals) {
            add_to_total(partial, word, number(source));
        }
        for (&source, word) in taken(&self.extremes) {
            add::<Extremes, _, _>(partial, word, [number(source)]);
        }
        for (comparison, word) in taken(&self.compared) {
            add_to_total(partial, word, comparison.of_row(row));
        }
        true
    }
}

impl Rest {
    /// Says whether the row meets the condition.
    #[inline(never)]
    fn take(&self, partial: &mut [u64], row: &[u64]) -> bool {
        let is_kept = self.condition.as_ref().is_none_or(|condition| holds(condition.of_row(row).to_bits()));
        let (head, sample) = (*Head::of(partial), Sample { time: Header::of(row).event_time, values: row });
        if is_kept {
            self.accumulators.iter().for_each(|accumulator| accumulator.add(partial, &head, &sample));
        }
        is_kept
    }
}
