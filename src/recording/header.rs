//! The lines with which a recorded file opens: where it stands, under which configuration, and the state so far.

use std::io::{self, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::capture::{CaptureError, FIRST_LINE, Kind, Line, Reader};
use crate::config::{Config, Source};
use crate::pipeline::Core;
use crate::venue::Wanted;

const STATE_BYTES_A_LINE: usize = 3 << 18;

/// What a shard computes, and for which instruments.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub config: Source,
    pub instruments: Vec<Wanted>,
}

impl Setup {
    pub fn of(config: &Config, shard: usize) -> Self {
        Self { config: config.source.clone(), instruments: config.wanted(Some(shard)) }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Start<S = Setup> {
    /// The first event id of its shard 0, which names the run, and rises from one to the next.
    pub run: u64,
    /// That of the file's first input.
    pub event_id: u64,
    pub setup: S,
    #[serde(skip)]
    pub time: i64,
}

/// A line that belongs to no venue.
pub fn own_line(recv_time: i64, kind: Kind, payload: &str) -> Line<'_> {
    Line { recv_time, venue: "-", connection: 0, kind, payload }
}

pub fn write(out: &mut impl Write, start: &Start<&Setup>, core: &Core) -> io::Result<()> {
    writeln!(out, "{FIRST_LINE}")?;
    own_line(start.time, Kind::Start, &serde_json::to_string(start)?).write(out)?;
    let state = core.save().map_err(io::Error::other)?;
    // It compresses far better before it is made text.
    let state = zstd::bulk::compress(&state, 1)?;
    let mut lines = state.chunks(STATE_BYTES_A_LINE).map(|part| BASE64_STANDARD.encode(part));
    lines.try_for_each(|text| own_line(start.time, Kind::State, &text).write(out))
}

/// Opens a file, and reads its start if it is a recording. The reader is then at that line.
pub fn open(path: &Path) -> Result<Option<(Start, Reader)>, CaptureError> {
    let mut reader = Reader::open(path)?;
    let Some(line) = reader.next_line()?.filter(|line| line.kind == Kind::Start) else { return Ok(None) };
    let (time, start) = (line.recv_time, serde_json::from_str(line.payload));
    let start = start.map_err(|cause| reader.error(format!("the `start` line is damaged: {cause}")))?;
    reader.allow_cut();
    Ok(Some((Start { time, ..start }, reader)))
}

/// Moves past the state, and gives it, still compressed, and whether an input follows.
pub fn read_state(reader: &mut Reader) -> Result<(Vec<u8>, bool), CaptureError> {
    let mut state = Vec::new();
    while reader.advance()? {
        let line = reader.line()?;
        if line.kind != Kind::State {
            return Ok((state, true));
        }
        // A fault shows in the state's checksum, if the state is needed.
        let _ = BASE64_STANDARD.decode_vec(line.payload, &mut state);
    }
    Ok((state, false))
}

pub fn restore(compressed: &[u8]) -> Result<Core, crate::pipeline::BadState> {
    Core::restore(&zstd::decode_all(compressed).unwrap_or_default())
}
