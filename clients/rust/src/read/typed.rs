//! Readers of structs: each is its untyped self, bound to the struct's columns.

use std::marker::PhantomData;
use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use super::binding::Binding;
use super::lookup::{Lookup, Need};
use super::{Change, Poll, Reader, View, Wait, Waited};
use crate::Row;
use crate::error::Result;

/// Reads one table, over all its shards, into the struct `T`. Each call is as on [`Reader`].
pub struct TypedReader<T> {
    pub(super) reader: Reader,
    row: PhantomData<fn() -> T>,
}

impl<T: Row> TypedReader<T> {
    pub(super) fn new(mut reader: Reader) -> Result<Self> {
        reader.bind(T::schema())?;
        Ok(Self { reader, row: PhantomData })
    }

    pub fn only(&mut self, instruments: &[u64]) {
        self.reader.only(instruments);
    }

    #[inline]
    pub fn poll(&mut self) -> Result<Poll<T>> {
        Ok(self.reader.poll()?.map(T::from_words))
    }

    pub fn read_chunk(&mut self, buffer: &mut [T]) -> Result<Poll<usize>> {
        self.reader.read_chunk(bytemuck::cast_slice_mut(buffer))
    }

    #[inline]
    pub fn wait(&mut self, how: Wait, timeout: Duration) -> Result<Waited> {
        self.reader.wait(how, timeout)
    }

    pub fn seek(&mut self, shard: u8, sequence: u64) -> Result<()> {
        self.reader.seek(shard, sequence)
    }

    pub fn latest(&mut self, instrument: u64) -> Result<Option<T>> {
        Ok(self.reader.latest(instrument)?.map(T::from_words))
    }

    pub fn last_known(&mut self, instrument: u64) -> Result<Option<T>> {
        Ok(self.reader.last_known(instrument)?.map(T::from_words))
    }
}

impl<T> Deref for TypedReader<T> {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.reader
    }
}

/// For a [`Follower`](super::Follower), whose rows [`Row::from_words`] then turns into `T`.
impl<T> From<TypedReader<T>> for Reader {
    fn from(typed: TypedReader<T>) -> Self {
        typed.reader
    }
}

/// A ticking view of the struct `T`. Each call is as on [`View`].
pub struct TypedView<T> {
    view: View,
    row: PhantomData<fn() -> T>,
}

impl<T: Row> TypedView<T> {
    pub(super) fn new(view: View) -> Result<Self> {
        Ok(Self { view: view.bind(T::schema())?, row: PhantomData })
    }

    pub fn only(&mut self, instruments: &[u64]) {
        self.view.only(instruments);
    }

    pub fn poll(&mut self) -> Result<impl ExactSizeIterator<Item = Change<T>>> {
        Ok(self.view.poll()?.map(|change| change.map(T::from_words)))
    }

    pub fn wait(&mut self, how: Wait, timeout: Duration) -> Result<Waited> {
        self.view.wait(how, timeout)
    }

    pub fn rows(&self) -> impl Iterator<Item = T> {
        self.view.rows().map(T::from_words)
    }
}

pub struct TypedLookup<T> {
    pub lookup: Lookup,
    binding: Binding,
    row: PhantomData<fn() -> T>,
}

impl<T: Row> TypedLookup<T> {
    pub fn open(dir: &Path, table: &str) -> Result<Self> {
        let lookup = Lookup::open(dir, table)?;
        Ok(Self { binding: Binding::new(T::schema(), lookup.file())?, lookup, row: PhantomData })
    }

    pub fn get(&mut self, instrument: u64, need: Need) -> Result<Option<T>> {
        let Some((file, row)) = self.lookup.get(instrument, need)? else { return Ok(None) };
        self.binding.follow(file)?;
        Ok(Some(T::from_words(self.binding.apply(row))))
    }

    /// The last known row of every instrument, in the generation that the lookup is at.
    pub fn all(&mut self) -> Result<Vec<T>> {
        self.binding.follow(self.lookup.file())?;
        let mut rows = Vec::new();
        self.lookup.scan(|slot| {
            rows.extend(slot.copy()?.map(|row| T::from_words(self.binding.apply(row))));
            Ok(())
        })?;
        Ok(rows)
    }
}
