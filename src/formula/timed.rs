//! Windows and lags over a duration.

use std::marker::PhantomData;

use super::aggregates::Aggregate;
use super::history::{History, MAX_TIMED_ROWS, Store, Summary, Window};
use super::steps::{Tracker, split, words_of};

/// A window over any mergeable aggregate. Each aligned block of 2, 4, 8, ... rows has its aggregate stored beside its
/// middle row, so any run of rows is a few blocks, however many rows leave at once. Nothing is ever subtracted.
pub struct TimedWindow<A> {
    window: Window,
    aggregate: PhantomData<A>,
}

impl<A> TimedWindow<A> {
    pub fn new(window: Window) -> Self {
        Self { window, aggregate: PhantomData }
    }
}

/// The aggregate of the 2^`height` rows from `start`.
#[inline(always)]
fn block<A: Aggregate<I, O>, const I: usize, const O: usize>(history: &History, start: u64, height: u32) -> A {
    if height == 0 {
        let numbers = history.numbers(start);
        return A::of(std::array::from_fn(|index| numbers[index]));
    }
    bytemuck::cast_slice(&history.numbers(start + (1 << (height - 1)))[I..][..words_of::<A>()])[0]
}

#[inline(always)]
fn rows_from<A: Aggregate<I, O>, const I: usize, const O: usize>(history: &History, mut start: u64) -> A {
    let mut total = A::empty();
    while start < history.end {
        let height = start.trailing_zeros().min((history.end - start).ilog2());
        total = total.merge(block(history, start, height));
        start += 1 << height;
    }
    total
}

/// The rows, and the aggregate of them all.
#[inline(always)]
fn parts<A: bytemuck::Pod>(store: &mut Store) -> (&mut History, &mut A) {
    let Summary::Words(words) = &mut store.summary else { unreachable!("the store of another tracker") };
    (&mut store.history, split(words).0)
}

impl<A: Aggregate<I, O>, const I: usize, const O: usize> Tracker<I, O> for TimedWindow<A> {
    fn new_store(&self) -> Store {
        let history = History::new(self.window, I + words_of::<A>(), MAX_TIMED_ROWS);
        Store { history, summary: Summary::Words(bytemuck::cast_slice(&[A::empty()]).to_vec()) }
    }

    #[inline(always)]
    fn advance(&self, store: &mut Store, row: [f64; I], now: i64) {
        let (history, total) = parts::<A>(store);
        history.arrive(now);
        let (start, is_null) = (history.start(now), row.iter().any(|value| value.is_nan()));
        let start = if is_null { start } else { history.make_room(start) };
        if std::mem::replace(&mut history.first, start) != start {
            *total = rows_from(history, start);
        }
        if is_null {
            return;
        }
        *total = total.merge(A::of(row));
        history.push(now, &row);
        let mut completed = A::of(row);
        for height in 0..history.end.trailing_zeros().min((history.end - start).ilog2()) {
            let middle = history.end - (1 << height);
            completed = block::<A, I, O>(history, middle - (1 << height), height).merge(completed);
            *split(&mut history.numbers_mut(middle)[I..]).0 = completed;
        }
    }

    #[inline(always)]
    fn results(&self, store: &mut Store, _: [f64; I], now: i64) -> [f64; O] {
        let (history, total) = parts::<A>(store);
        if !history.is_whole(now) {
            return [f64::NAN; O];
        }
        let start = history.start(now);
        if start == history.first { *total } else { rows_from(history, start) }.statistics()
    }
}

/// The value of the last row that is at least a duration old.
pub struct TimedLag(pub Window);

impl Tracker<1, 1> for TimedLag {
    fn new_store(&self) -> Store {
        Store { history: History::new(self.0, 1, MAX_TIMED_ROWS), summary: Summary::Words(Vec::new()) }
    }

    fn advance(&self, Store { history, .. }: &mut Store, row: [f64; 1], now: i64) {
        history.arrive(now);
        history.first = history.make_room(history.start(now).saturating_sub(1).max(history.first));
        history.push(now, &row);
    }

    fn results(&self, Store { history, .. }: &mut Store, _: [f64; 1], now: i64) -> [f64; 1] {
        let start = history.start(now);
        [if start > history.first { history.numbers(start - 1)[0] } else { f64::NAN }]
    }
}
