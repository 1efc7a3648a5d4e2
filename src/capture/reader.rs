use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::{FIRST_LINE, Kind, Line, QUOTED};
use crate::market::MAX_TIME;

/// Above the largest response body that a feed accepts.
pub const MAX_LINE_BYTES: u64 = 80 << 20;

#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error("cannot open {}: {cause}", path.display())]
    Open { path: PathBuf, cause: io::Error },
    #[error("{}:{line}: {cause}", path.display())]
    Line { path: PathBuf, line: u64, cause: String },
}

/// Reads a capture, plain or compressed as its extension says, in constant memory.
pub struct Reader {
    path: PathBuf,
    source: BufReader<Box<dyn Read + Send>>,
    text: String,
    /// The payload, if the line has it quoted.
    unquoted: Option<String>,
    line_number: u64,
    /// The file may end in the middle of what was being written.
    may_be_cut: bool,
    was_cut: bool,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, CaptureError> {
        let source = decompress(path).map_err(|cause| CaptureError::Open { path: path.to_owned(), cause })?;
        let source = BufReader::with_capacity(1 << 16, source);
        let mut reader = Self {
            path: path.to_owned(),
            source,
            text: String::new(),
            unquoted: None,
            line_number: 0,
            may_be_cut: false,
            was_cut: false,
        };
        reader.read_line()?;
        match reader.text.trim_start_matches('\u{feff}').trim_end() {
            FIRST_LINE => Ok(reader),
            other if other.starts_with("#tickwell-capture ") => {
                Err(reader.error(format!("this release reads `{FIRST_LINE}`, not `{other:.40}`")))
            }
            _ => Err(reader.error(format!("not a capture: the first line must be `{FIRST_LINE}`"))),
        }
    }

    /// The next input, or `None` at the end of the file.
    pub fn next_line(&mut self) -> Result<Option<Line<'_>>, CaptureError> {
        if self.advance()? { self.line().map(Some) } else { Ok(None) }
    }

    /// For a file that may have been cut short, by a kill or a full disk, or is still being written.
    pub fn allow_cut(&mut self) {
        self.may_be_cut = true;
    }

    pub fn was_cut(&self) -> bool {
        self.was_cut
    }

    /// Moves to the next input, past blank lines and `#` comments. `false` at the end of the file.
    pub fn advance(&mut self) -> Result<bool, CaptureError> {
        while self.read_line()? {
            if is_input(&self.text) {
                self.unquoted = unquote(&self.text).transpose().map_err(|cause| self.error(cause))?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn line(&self) -> Result<Line<'_>, CaptureError> {
        parse(&self.text, self.unquoted.as_deref()).map_err(|cause| self.error(cause))
    }

    /// An error that names the line last read.
    pub fn error(&self, cause: String) -> CaptureError {
        CaptureError::Line { path: self.path.clone(), line: self.line_number, cause }
    }

    fn read_line(&mut self) -> Result<bool, CaptureError> {
        self.text.clear();
        self.line_number += 1;
        match self.source.by_ref().take(MAX_LINE_BYTES).read_line(&mut self.text) {
            Ok(bytes) if bytes as u64 == MAX_LINE_BYTES => {
                Err(self.error(format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20)))
            }
            Ok(bytes) => Ok(bytes > 0),
            Err(cause) if self.may_be_cut && cause.kind() == io::ErrorKind::UnexpectedEof => {
                self.was_cut = true;
                Ok(false)
            }
            Err(cause) => Err(self.error(format!("cannot read the line: {cause}"))),
        }
    }
}

fn decompress(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    let file = File::open(path)?;
    Ok(match path.extension().and_then(|extension| extension.to_str()) {
        Some("gz") => Box::new(flate2::read::MultiGzDecoder::new(file)),
        Some("zst") => Box::new(zstd::Decoder::new(file)?),
        _ => Box::new(file),
    })
}

/// It is neither blank nor a comment.
pub fn is_input(text: &str) -> bool {
    !text.starts_with('#') && !text.trim_start().is_empty()
}

/// The payload, if the line has it quoted.
pub fn unquote(text: &str) -> Option<Result<String, String>> {
    let mut fields = text.splitn(5, '\t');
    let payload = fields.nth(3)?.strip_suffix(QUOTED).map(|_| fields.next().unwrap_or(""))?;
    Some(serde_json::from_str(payload).map_err(|cause| format!("the quoted payload is no JSON string: {cause}")))
}

/// `unquoted` is what [`unquote`] has made of `text`.
pub fn parse<'a>(text: &'a str, unquoted: Option<&'a str>) -> Result<Line<'a>, String> {
    let mut fields = text.trim_end_matches(['\r', '\n']).splitn(5, '\t');
    let [Some(time), Some(venue), Some(connection), Some(kind), payload] = std::array::from_fn(|_| fields.next())
    else {
        return Err("expected five tab-separated fields: time, venue, connection, kind and payload".into());
    };
    let line = Line {
        recv_time: time.parse().ok().filter(|time| (0..MAX_TIME).contains(time)).ok_or_else(|| {
            format!("the receive time {:?} is not nanoseconds since the epoch", format!("{time:.40}"))
        })?,
        venue,
        connection: connection
            .parse()
            .map_err(|_| format!("the connection {:?} is not a whole number", format!("{connection:.40}")))?,
        kind: Kind::named(kind.strip_suffix(QUOTED).unwrap_or(kind))
            .ok_or_else(|| format!("unknown kind of line {:?}", format!("{kind:.40}")))?,
        payload: unquoted.or(payload).unwrap_or(""),
    };
    if line.kind == Kind::Http && !line.payload.contains('\t') {
        return Err("an `http` line needs the URL, a tab, and the response body".into());
    }
    Ok(line)
}
