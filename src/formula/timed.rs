//! Windows and lags over a duration.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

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
    cast_slice(&history.numbers(start + (1 << (height - 1)))[I..][..words_of::<A>()])[0]
}

#[inline(never)]
fn rows_from<A: Aggregate<I, O>, const I: usize, const O: usize>(history: &History, mut start: u64) -> A {
    let mut total = A::empty();
    while start < history.end {
        let height = start.trailing_zeros().min((history.end - start).ilog2());
        total = total.merge(block(history, start, height));
        start += 1 << height;
    }
    total
}

/// A run of rows is at most two blocks of each size.
const MAX_SUFFIXES: usize = 2 * MAX_TIMED_ROWS.ilog2() as usize + 2;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Stack {
    len: u64,
    /// Where the suffixes end, and the recent rows begin.
    border: u64,
    starts: [u64; MAX_SUFFIXES],
}

/// The window as two aggregates, so that a row seldom needs more than one block. The suffixes each reach one block
/// further back from the border, and the last reaches the window's start.
struct Parts<'a, A> {
    history: &'a mut History,
    stack: &'a mut Stack,
    recent: &'a mut A,
    suffixes: &'a mut [A],
}

impl<'a, A: Pod> Parts<'a, A> {
    #[inline(always)]
    fn of(store: &'a mut Store) -> Self {
        let Summary::Words(words) = &mut store.summary else { unreachable!("the store of another tracker") };
        let (stack, words) = split(cast_slice_mut(words));
        let (recent, words) = split(words);
        Self {
            history: &mut store.history,
            stack,
            recent,
            suffixes: cast_slice_mut(&mut words[..MAX_SUFFIXES * words_of::<A>()]),
        }
    }

    #[inline(always)]
    fn move_start<const I: usize, const O: usize>(&mut self, start: u64)
    where
        A: Aggregate<I, O>,
    {
        let Stack { len, border, starts } = self.stack;
        if start > *border {
            (*len, *border, *self.recent) = (0, self.history.end, A::empty());
        }
        let mut top = *len as usize;
        while top > 0 && starts[top - 1] < start {
            top -= 1;
        }
        let (mut reached, mut suffix) =
            if top == 0 { (*border, A::empty()) } else { (starts[top - 1], self.suffixes[top - 1]) };
        while reached > start {
            let height = reached.trailing_zeros().min((reached - start).ilog2());
            reached -= 1 << height;
            suffix = suffix.merge(block(self.history, reached, height));
            (starts[top], self.suffixes[top], top) = (reached, suffix, top + 1);
        }
        (*len, self.history.first) = (top as u64, start);
    }
}

impl<A: Aggregate<I, O>, const I: usize, const O: usize> Tracker<I, O> for TimedWindow<A> {
    fn new_store(&self) -> Store {
        let history = History::new(self.window, I + words_of::<A>(), MAX_TIMED_ROWS);
        let words = [cast_slice(&[Stack::zeroed()]), cast_slice(&[A::empty(); 1 + MAX_SUFFIXES])].concat();
        Store { history, summary: Summary::Words(words) }
    }

    #[inline(always)]
    fn advance(&self, store: &mut Store, row: [f64; I], now: i64) {
        let mut parts = Parts::<A>::of(store);
        parts.history.arrive(now);
        let (start, is_null) = (parts.history.start(now), row.iter().any(|value| value.is_nan()));
        let start = if is_null { start } else { parts.history.make_room(start) };
        if start != parts.history.first {
            parts.move_start(start);
        }
        if is_null {
            return;
        }
        let Parts { history, recent, .. } = parts;
        *recent = recent.with(row);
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
        let Parts { history, stack, recent, suffixes } = Parts::<A>::of(store);
        if !history.is_whole(now) {
            return [f64::NAN; O];
        }
        let window = match (history.start(now), stack.len as usize) {
            (start, _) if start != history.first => rows_from(history, start),
            (_, 0) => *recent,
            (_, len) => suffixes[len - 1].merge(*recent),
        };
        window.statistics()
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
