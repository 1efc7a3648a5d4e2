//! Finding an instrument's latest row. It moves to a new generation at once, wherever the log's reader has got to.

use std::collections::BTreeMap;
use std::path::Path;

use super::liveness::Pulse;
use super::watch::Watch;
use super::{TableFile, WriterState};
use crate::error::{Error, Result};
use crate::format::state;
use crate::ring::Latest;

/// Whether a row will do when its writer is dead or hung.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Current,
    LastKnown,
}

struct Shard {
    file: TableFile,
    pulse: Pulse,
}

/// An index into `shards`, and a latest slot there.
type Place = (usize, usize);

/// A file's generation and a slot's stamp, which together identify a row.
pub type Version = (u64, u64);

/// Sums of generations and of rows, which differ after any change to a latest row.
pub type Progress = (u64, u64);

pub struct Slot<'a> {
    /// Of the row that the slot held. A copy may be of a later one.
    pub version: Version,
    /// A hint, to be confirmed by a copy.
    pub instrument: u64,
    file: &'a TableFile,
    index: usize,
    row: &'a mut [u64],
}

impl<'a> Slot<'a> {
    pub fn copy(self) -> Result<Option<&'a [u64]>> {
        Ok(copy(self.file, self.index, self.row)?.then_some(self.row))
    }
}

pub struct Lookup {
    pub watch: Watch,
    /// Never empty, and all of one schema.
    shards: Vec<Shard>,
    places: BTreeMap<u64, Place>,
    row: Vec<u64>,
}

impl Lookup {
    pub fn open(dir: &Path, table: &str) -> Result<Self> {
        let (watch, files) = Watch::open(dir, table)?;
        let mut lookup = Self { watch, shards: Vec::new(), places: BTreeMap::new(), row: Vec::new() };
        lookup.move_to(files);
        Ok(lookup)
    }

    /// A file with the schema of the rows.
    pub fn file(&self) -> &TableFile {
        &self.shards[0].file
    }

    /// The instrument's row, and [`Lookup::file`].
    pub fn get(&mut self, instrument: u64, need: Need) -> Result<Option<(&TableFile, &[u64])>> {
        self.refresh()?;
        let found = self.find(instrument)?;
        match (need, found) {
            (Need::Current, Some(shard)) => self.require_writer(shard)?,
            // Without a row there is no telling which shard should have had it.
            (Need::Current, None) => self.require_writers()?,
            (Need::LastKnown, _) => self.watch.reattach_if_due()?,
        }
        Ok(found.map(|_| (self.file(), &self.row[..])))
    }

    /// Visits the latest slots that hold a row.
    pub fn scan(&mut self, mut visit: impl FnMut(Slot) -> Result<()>) -> Result<()> {
        for Shard { file, .. } in &self.shards {
            let ring = file.ring();
            for index in 0..ring.geometry.instruments {
                let (stamp, instrument) = (ring.latest_stamp(index), ring.latest_key(index));
                if stamp != 0 {
                    visit(Slot { version: (file.generation(), stamp), instrument, file, index, row: &mut self.row })?;
                }
            }
        }
        Ok(())
    }

    pub fn progress(&self) -> Progress {
        self.shards.iter().fold((0, 0), |(generations, rows), Shard { file, .. }| {
            (generations.wrapping_add(file.generation()), rows.wrapping_add(file.ring().head()))
        })
    }

    pub fn writer(&mut self) -> WriterState {
        self.shards.iter_mut().map(|shard| shard.pulse.state()).fold(WriterState::Alive, Ord::max)
    }

    pub fn require_writers(&mut self) -> Result<()> {
        (0..self.shards.len()).try_for_each(|shard| self.require_writer(shard))
    }

    /// Moves to the newest generation. It is an error if there is none.
    pub fn refresh(&mut self) -> Result<()> {
        if self.watch.has_changed()
            && let Some(files) = self.watch.scan()?
        {
            self.move_to(files);
        }
        if self.watch.is_absent() {
            self.watch.reattach_if_due()?;
            return Err(self.watch.no_such_table());
        }
        Ok(())
    }

    fn move_to(&mut self, files: Vec<TableFile>) {
        self.row.resize(files[0].schema().row_words, 0);
        self.places.clear();
        self.shards = files.into_iter().map(|file| Shard { pulse: Pulse::new(&file), file }).collect();
    }

    /// Copies the instrument's row, and returns the index of its shard.
    fn find(&mut self, instrument: u64) -> Result<Option<usize>> {
        let mut holds = |(shard, slot): Place| {
            copy(&self.shards[shard].file, slot, &mut self.row).map(|copied| copied && self.row[0] == instrument)
        };
        if let Some(&place) = self.places.get(&instrument)
            && holds(place)?
        {
            return Ok(Some(place.0));
        }
        for (shard, Shard { file, .. }) in self.shards.iter().enumerate() {
            let ring = file.ring();
            for slot in (0..ring.geometry.instruments).filter(|&slot| ring.latest_key(slot) == instrument) {
                if holds((shard, slot))? {
                    self.places.insert(instrument, (shard, slot));
                    return Ok(Some(shard));
                }
            }
        }
        Ok(None)
    }

    fn require_writer(&mut self, shard: usize) -> Result<()> {
        let Shard { file, pulse } = &mut self.shards[shard];
        let verdict = match (file.state(), pulse.state()) {
            (state::REPLACED, WriterState::Alive) => Err(Error::Replaced { path: file.path.clone() }),
            (state::CLOSED, _) => WriterState::Dead.require_alive(&file.path),
            (_, writer) => writer.require_alive(&file.path),
        };
        if verdict.is_err() {
            self.watch.reattach_if_due()?;
        }
        verdict
    }
}

/// Returns whether the slot held a row.
fn copy(file: &TableFile, slot: usize, row: &mut [u64]) -> Result<bool> {
    match file.ring().latest(slot, row) {
        Latest::Copied => Ok(true),
        Latest::Vacant => Ok(false),
        Latest::Contended => Err(Error::Contended { path: file.path.clone() }),
    }
}
