//! The disk thread: the only one that a slow or full disk can hold up.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};

use zstd::bulk::Compressor;

use super::{Gauges, Shelf, files};

/// The folder is listed again each time that this share of the budget has been written.
const PRUNINGS: u64 = 64;

/// A whole zstd frame of whole lines.
pub struct Piece {
    /// It is the header of a file with this name.
    pub new_file: Option<String>,
    pub bytes: Vec<u8>,
    pub inputs: u64,
    /// That of the input after it.
    pub next_event_id: u64,
}

/// The shadow's end.
pub struct Disk {
    pieces: mpsc::Sender<Piece>,
    most_bytes: u64,
    gauges: Arc<Gauges>,
}

struct Writer {
    shelf: Arc<Shelf>,
    gauges: Arc<Gauges>,
    /// With its first event id.
    file: Option<(File, u64)>,
    /// The event id after the last that was written.
    written_until: Option<u64>,
    /// What may still be written before the folder has to be pruned.
    allowance: u64,
}

/// Each frame has a checksum, so that damage is an error and not a wrong number.
pub fn compressor() -> io::Result<Compressor<'static>> {
    let mut compressor = Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
    compressor.include_checksum(true)?;
    Ok(compressor)
}

/// The receiver gets a message when the first piece has been tried, and closes after the last.
pub(super) fn spawn(shelf: Arc<Shelf>, shard: usize, gauges: Arc<Gauges>) -> io::Result<(Disk, mpsc::Receiver<()>)> {
    let ((pieces, queue), (tried, progress)) = (mpsc::channel::<Piece>(), mpsc::sync_channel(1));
    let disk = Disk { pieces, most_bytes: shelf.record.buffer_bytes, gauges: gauges.clone() };
    let mut writer = Writer { shelf, gauges, file: None, written_until: None, allowance: 0 };
    std::thread::Builder::new().name(format!("disk-{shard}")).spawn(move || {
        for piece in queue {
            writer.take(&piece);
            let _ = tried.try_send(());
        }
        drop(writer);
    })?;
    Ok((disk, progress))
}

impl Disk {
    /// If it has none, that is reported.
    pub fn has_room(&self) -> bool {
        let has_room = self.gauges.queued_bytes.load(Relaxed) < self.most_bytes;
        if !has_room {
            *self.gauges.disk_error() = Some("the disk is too slow".into());
        }
        has_room
    }

    pub fn send(&self, piece: Piece) {
        self.gauges.queued_bytes.fetch_add(piece.bytes.len() as u64, Relaxed);
        // The writer ends only after this does.
        let _ = self.pieces.send(piece);
    }
}

impl Writer {
    fn take(&mut self, piece: &Piece) {
        let file_id =
            if piece.new_file.is_some() { Some(piece.next_event_id) } else { self.file.as_ref().map(|it| it.1) };
        match file_id.map(|id| (id, self.write(piece))) {
            Some((_, Ok(()))) => {
                self.written_until = Some(piece.next_event_id);
                self.gauges.bytes_written.fetch_add(piece.bytes.len() as u64, Relaxed);
            }
            Some((id, Err(cause))) => {
                self.file = None;
                *self.gauges.disk_error() =
                    Some(format!("cannot write in {}: {cause}", self.shelf.record.dir.display()));
                self.gauges.failed_file.store(id, Relaxed);
                self.gauges.inputs_dropped.fetch_add(piece.inputs, Relaxed);
            }
            None => _ = self.gauges.inputs_dropped.fetch_add(piece.inputs, Relaxed),
        }
        self.gauges.queued_bytes.fetch_sub(piece.bytes.len() as u64, Relaxed);
    }

    fn write(&mut self, piece: &Piece) -> io::Result<()> {
        self.keep_to_budget(piece.bytes.len() as u64)?;
        match (&piece.new_file, &mut self.file) {
            (Some(name), _) => self.open(name, piece),
            (None, file) => file.iter_mut().try_for_each(|(file, _)| file.write_all(&piece.bytes)),
        }
    }

    fn keep_to_budget(&mut self, bytes: u64) -> io::Result<()> {
        if self.allowance < bytes {
            let Shelf { record, shards, .. } = &*self.shelf;
            let reserved = record.budget_bytes / PRUNINGS + bytes * *shards as u64;
            files::prune(&record.dir, record.budget_bytes.saturating_sub(reserved), *shards)?;
            self.allowance = reserved / *shards as u64;
        }
        self.allowance -= bytes;
        Ok(())
    }

    /// A file appears only with its whole header.
    fn open(&mut self, name: &str, header: &Piece) -> io::Result<()> {
        self.file.take().map_or(Ok(()), |(file, _)| file.sync_data())?;
        let dir = &self.shelf.record.dir;
        let (path, draft) = (dir.join(name), dir.join(format!("{name}{}", files::DRAFT_SUFFIX)));
        let mut file = File::options().write(true).create_new(true).mode(0o640).open(&draft)?;
        let written = file.write_all(&header.bytes).and_then(|()| self.mark_gap(&mut file, header.next_event_id));
        let shown = written.and_then(|()| file.sync_data()).and_then(|()| fs::rename(&draft, path));
        shown.inspect_err(|_| _ = fs::remove_file(&draft))?;
        self.file = Some((file, header.next_event_id));
        *self.gauges.disk_error() = None;
        Ok(())
    }

    fn mark_gap(&self, file: &mut File, event_id: u64) -> io::Result<()> {
        let Some(missing) = self.written_until.map(|until| event_id - until).filter(|&it| it > 0) else {
            return Ok(());
        };
        let reason = self.gauges.disk_error().clone().unwrap_or("the disk is too slow".into());
        let comment = format!("# gap: the {missing} inputs before this file were not recorded: {reason:?}\n");
        file.write_all(&compressor()?.compress(comment.as_bytes())?)
    }
}
