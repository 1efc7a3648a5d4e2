//! A file's bytes, out of gzip, zstd or zip.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::CrcReader;
use zip::{CompressionMethod, ZipArchive};

use super::rule::is_data;

pub type Bytes = Box<dyn Read + Send>;

/// A packed file may unpack to so many times its size, and to [`FREE_BYTES`] more.
const MAX_GROWTH: u64 = 500;
const FREE_BYTES: u64 = 16 << 20;

pub fn check_unpacked(packed: u64, unpacked: u64) -> io::Result<()> {
    if unpacked > FREE_BYTES + MAX_GROWTH * packed {
        return Err(io::Error::other(format!(
            "the file unpacks to more than {MAX_GROWTH} times its size; if that is right, unpack it, or if it is \
             Parquet, export it as plain CSV"
        )));
    }
    Ok(())
}

/// How much has been read, and how much there is. Each reading needs its own, as the limit on growth goes by it.
#[derive(Clone, Default)]
pub struct Progress(Arc<[AtomicU64; 2]>);

impl Progress {
    pub fn expect(&self, total: u64) {
        self.0[1].store(total, Ordering::Relaxed);
    }

    pub fn add(&self, done: usize) {
        self.0[0].fetch_add(done as u64, Ordering::Relaxed);
    }

    fn done(&self) -> u64 {
        self.0[0].load(Ordering::Relaxed)
    }

    pub fn share(&self) -> f64 {
        (self.done() as f64 / self.0[1].load(Ordering::Relaxed).max(1) as f64).min(1.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sniffed {
    Capture,
    Parquet,
    Dbn,
    Nothing,
    Text,
}

pub fn sniff(path: &Path) -> io::Result<Sniffed> {
    let (metadata, name) = (path.metadata()?, path.file_name().unwrap_or_default().to_string_lossy());
    // A pipe cannot be read twice, and a damaged capture is still its own reader's to explain.
    if !metadata.is_file() || [".cap", ".cap.gz", ".cap.zst"].iter().any(|ending| name.ends_with(ending)) {
        return Ok(Sniffed::Capture);
    }
    let mut start = Vec::new();
    text(path, &Progress::default())?.take(32).read_to_end(&mut start)?;
    Ok(match start[..] {
        [b'P', b'A', b'R', b'1', ..] => Sniffed::Parquet,
        [b'D', b'B', b'N', ..b'\t', ..] => Sniffed::Dbn,
        [] if name.ends_with(".gz") && metadata.len() > 0 => Sniffed::Nothing,
        _ if start.starts_with(b"#tickwell-capture") => Sniffed::Capture,
        _ => Sniffed::Text,
    })
}

/// As UTF-8, if a byte order mark says that it is something else.
pub fn text(path: &Path, progress: &Progress) -> io::Result<Bytes> {
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes(path, progress)?)))
}

pub fn bytes(path: &Path, progress: &Progress) -> io::Result<Bytes> {
    let (mut file, mut magic) = (File::open(path)?, Vec::new());
    progress.expect(file.metadata()?.len());
    (&file).take(4).read_to_end(&mut magic)?;
    file.rewind()?;
    let counted = Counted { file, progress: progress.clone() };
    let unpacked: Bytes = match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(counted)),
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Box::new(zstd::Decoder::new(counted)?),
        [b'P', b'K', 3, 4] => Box::new(Unzipped::open(counted)?),
        _ => return Ok(Box::new(counted)),
    };
    Ok(Box::new(Unpacked { bytes: unpacked, packed: progress.clone(), count: 0 }))
}

struct Counted {
    file: File,
    progress: Progress,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|&count| self.progress.add(count))
    }
}

/// Says what a decompressor's error means, and stops one that gives too much.
struct Unpacked {
    bytes: Bytes,
    packed: Progress,
    count: u64,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer).map_err(damaged)?;
        self.count += count as u64;
        check_unpacked(self.packed.done(), self.count).map(|()| count)
    }
}

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the file is cut off or damaged: {cause}"))
}

/// The one file of a zip. The library's own reader borrows its archive, so it cannot be handed on.
struct Unzipped {
    bytes: CrcReader<Bytes>,
    crc: u32,
}

impl Unzipped {
    fn open(mut counted: Counted) -> io::Result<Self> {
        let mut archive = ZipArchive::new(BufReader::new(&counted.file)).map_err(damaged)?;
        let is_wanted = |name: &[u8]| !name.ends_with(b"/") && String::from_utf8_lossy(name).split('/').all(is_data);
        let places: Vec<_> =
            archive.file_names_raw().enumerate().filter(|entry| is_wanted(entry.1)).map(|entry| entry.0).collect();
        let [place] = places[..] else {
            let count = places.len();
            return Err(io::Error::other(format!(
                "the zip holds {count} files, and not one; unpack it, or if it is a workbook, save it as CSV"
            )));
        };
        let entry = archive.by_index(place).map_err(io::Error::other)?;
        let (start, size, crc) = (entry.data_start().unwrap_or(0), entry.compressed_size(), entry.crc32());
        let is_stored = entry.compression() == CompressionMethod::Stored;
        drop(entry);
        counted.file.seek(SeekFrom::Start(start))?;
        let packed = counted.take(size);
        let bytes: Bytes =
            if is_stored { Box::new(packed) } else { Box::new(flate2::read::DeflateDecoder::new(packed)) };
        Ok(Self { bytes: CrcReader::new(bytes), crc })
    }
}

impl Read for Unzipped {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.bytes.read(buffer)? {
            0 if !buffer.is_empty() && self.bytes.crc().sum() != self.crc => Err(io::Error::other("wrong checksum")),
            count => Ok(count),
        }
    }
}
