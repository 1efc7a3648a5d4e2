//! Holds drafted rows against the stored ones that they stand for, however either are cut into files.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Context;

use super::decode::Stored;
use super::draft::DraftFile;
use super::layout::{self, Part};
use super::{Edit, Moment, Sealed, Store};

/// What the stored rows are to the drafted ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    Same,
    /// Each is among them, but some are lacking.
    Fewer,
    /// One is not among them.
    Other,
}

impl Store {
    /// Of the rows that `edit` would replace, and that are `within`. `publish_time` does not count.
    pub fn compare(&self, edit: &Edit, within: impl Fn(Moment) -> bool) -> anyhow::Result<Likeness> {
        let partition = self.dir.join(edit.partition());
        let compare = || {
            let (_lock, mut parts) = (self.lock_shared()?, layout::parts(&partition)?);
            parts.retain(|part| edit.deleted.iter().any(|span| part.touches(span)));
            if are_copies(&parts, &edit.new)? {
                return Ok(Likeness::Same);
            }
            let counts = |moment| within(moment) && edit.deleted.iter().any(|span| span.contains(&moment));
            let stored = digests(parts.iter().map(|part| part.path.as_path()), counts)?;
            if stored.is_empty() && edit.new.iter().any(|file| counts((*file.recv_times.start(), file.first_event_id)))
            {
                return Ok(Likeness::Fewer);
            }
            let drafted = digests(edit.new.iter().map(|file| file.path.as_path()), counts)?;
            let mut rest = drafted.iter();
            anyhow::Ok(match stored.iter().all(|digest| rest.any(|other| other == digest)) {
                true if stored.len() == drafted.len() => Likeness::Same,
                true => Likeness::Fewer,
                false => Likeness::Other,
            })
        };
        compare().with_context(|| format!("cannot read {}", partition.display()))
    }
}

impl Sealed {
    /// Leaves out the rows of tables that were drafted only to be compared.
    pub fn leave_out(&mut self, is_left_out: impl Fn(&str) -> bool) {
        self.files.retain(|file| !is_left_out(&file.table));
    }
}

/// In rising order.
fn digests<'a>(files: impl Iterator<Item = &'a Path>, counts: impl Fn(Moment) -> bool) -> anyhow::Result<Vec<u64>> {
    let mut digests = Vec::new();
    for path in files {
        Stored::open(path)?.digests(&counts, &mut digests)?;
    }
    digests.sort_unstable();
    Ok(digests)
}

/// A rerun of the same range mostly makes the very same files, which need no decoding.
fn are_copies(parts: &[Part], files: &[&DraftFile]) -> io::Result<bool> {
    if parts.len() != files.len() {
        return Ok(false);
    }
    for (part, file) in parts.iter().zip(files) {
        if !(part.path.ends_with(file.stored_name()) && have_same_bytes(&part.path, &file.path)?) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn have_same_bytes(one: &Path, other: &Path) -> io::Result<bool> {
    const CHUNK_BYTES: usize = 1 << 16;
    if one.metadata()?.len() != other.metadata()?.len() {
        return Ok(false);
    }
    let (mut one, mut other) = (BufReader::with_capacity(CHUNK_BYTES, File::open(one)?), File::open(other)?);
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        let length = one.fill_buf()?.len();
        other.read_exact(&mut chunk[..length])?;
        if length == 0 || one.buffer() != &chunk[..length] {
            return Ok(length == 0);
        }
        one.consume(length);
    }
}
