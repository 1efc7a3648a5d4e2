//! Reads vendors' and users' files of trades, quotes and books. `docs/importing.md` describes the formats.

mod databento;
mod instruments;
mod output;
mod record;
mod rule;
mod sorted;
mod source;
mod table;

use std::path::{Path, PathBuf};

use anyhow::anyhow;

use crate::cells::check_venue;
use crate::config::ConfigError;
pub use crate::config::imports::{Column, Contract, Field, Reading, Rule, Take};
use instruments::{Instruments, Naming};
use output::Output;
pub use record::{Chunk, Datum, Found, Order, Reader, Record, Survey};
pub use rule::{files_in, files_of};
use source::{Progress, Sniffed};
use table::Table;

/// A file of history, and how to read it.
#[derive(Clone)]
pub struct HistoryFile {
    pub path: PathBuf,
    format: Format,
    naming: Naming,
    reading: Reading,
}

#[derive(Clone, Debug)]
enum Format {
    Table(Box<Table>),
    Dbn,
    /// What Tardis gives for a day without data: a gzip file of nothing.
    Nothing,
}

/// Turns one format into records, in the file's order.
trait Decoder: Send {
    /// Adds to `out` until that is full, and says whether the file may have more.
    fn decode(&mut self, out: &mut Output) -> anyhow::Result<bool>;

    /// Whether the file holds one instrument in order of time, so that its start tells all that a survey needs.
    fn is_told_by_start(&self) -> bool;
}

impl HistoryFile {
    /// `None` for a capture, a recording, or what is not a regular file. `venue` serves a file that names none.
    pub fn recognise(path: &Path, venue: Option<&str>, rules: &[Rule]) -> anyhow::Result<Option<Self>> {
        let sniffed = source::sniff(path).map_err(|cause| anyhow!("cannot open {}: {cause}", path.display()))?;
        if sniffed == Sniffed::Capture {
            return Ok(None);
        }
        venue.map(check_venue).transpose().map_err(|cause| wrong_setting(format!("--venue: {cause}")))?;
        let rule = rules.iter().find(|rule| rule::covers(rule, path));
        let reading = rule.map(|rule| rule.reading.clone()).unwrap_or_default();
        let mut naming = Naming::new(venue, &reading);
        let format = match sniffed {
            Sniffed::Dbn => Format::Dbn,
            Sniffed::Nothing => Format::Nothing,
            _ => {
                let table = Table::recognise(path, sniffed == Sniffed::Parquet, &reading, &mut naming);
                let table = table.map_err(|cause| placed(cause, path.display()))?;
                if rule.is_none() && !rules.is_empty() && table.is_of_no_vendor() {
                    tracing::warn!("no [[import]] covers {}, so it is read by the defaults", path.display());
                }
                Format::Table(Box::new(table))
            }
        };
        Ok(Some(Self { path: path.to_owned(), format, naming, reading }))
    }

    /// Everything beside its bytes that decides how it is read.
    pub fn settings(&self) -> String {
        format!("{:?}", (&self.format, &self.naming, &self.reading))
    }

    /// Reads the start of a vendor's file of one instrument, and all of any other.
    pub fn survey(&self) -> anyhow::Result<Survey> {
        let Some(mut pass) = self.pass(None)? else { return Ok(Survey::default()) };
        let mut chunk = Chunk::default();
        while pass.read(&mut chunk)? {
            if pass.decoder.is_told_by_start() && !self.reading.sort && pass.out.order() == Order::Rising {
                break;
            }
        }
        Ok(pass.out.into_survey())
    }

    pub fn open(&self, survey: &Survey) -> anyhow::Result<Box<dyn Reader>> {
        Ok(match self.pass(Some(survey))? {
            Some(pass) if survey.order == Order::Rising => Box::new(pass),
            pass => Box::new(sorted::Sorted::new(pass, survey.order)),
        })
    }

    fn pass(&self, survey: Option<&Survey>) -> anyhow::Result<Option<Pass>> {
        let (mut naming, progress) = (self.naming.clone(), Progress::default());
        let decoder = match &self.format {
            Format::Table(table) => table.decoder(&self.path, &self.reading, &progress),
            Format::Dbn => databento::decoder(&self.path, &self.reading, &mut naming, &progress),
            Format::Nothing => return Ok(None),
        };
        let decoder = decoder.map_err(|cause| placed(cause, self.path.display()))?;
        let out = Output::new(Instruments::new(naming, &self.reading, survey), &self.reading, survey);
        Ok(Some(Pass { file: self.clone(), decoder, out, progress, has_more: true }))
    }

    /// A line, row or record of it, counted from 1.
    fn place(&self, number: u64) -> String {
        match &self.format {
            Format::Table(table) if table.is_parquet() => format!("{}: row {number}", self.path.display()),
            Format::Table(_) => format!("{}:{number}", self.path.display()),
            _ => format!("{}: record {number}", self.path.display()),
        }
    }
}

/// One reading of a file, in the file's order.
struct Pass {
    file: HistoryFile,
    decoder: Box<dyn Decoder>,
    out: Output,
    progress: Progress,
    has_more: bool,
}

impl Reader for Pass {
    fn read(&mut self, chunk: &mut Chunk) -> anyhow::Result<bool> {
        chunk.records.clear();
        chunk.levels.clear();
        if self.has_more {
            std::mem::swap(chunk, &mut self.out.chunk);
            let decoded = self.decoder.decode(&mut self.out);
            std::mem::swap(chunk, &mut self.out.chunk);
            self.has_more = decoded.map_err(|cause| placed(cause, self.file.place(self.out.place)))?;
            for note in self.out.notes.iter().filter(|_| !self.has_more) {
                tracing::warn!("{}: {} ({} in all)", self.file.place(note.first_place), note.what, note.count);
            }
        }
        Ok(!chunk.records.is_empty())
    }

    fn progress(&self) -> f64 {
        if self.has_more { self.progress.share() } else { 1.0 }
    }
}

/// An error that a setting mends, and that ends with status 2.
fn wrong_setting(message: String) -> anyhow::Error {
    ConfigError::new(message).into()
}

fn placed(cause: anyhow::Error, place: impl std::fmt::Display) -> anyhow::Error {
    match cause.downcast() {
        Ok(ConfigError(message)) => wrong_setting(format!("{place}: {}", message.trim_start_matches("error: "))),
        Err(cause) => anyhow!("{place}: {cause:#}"),
    }
}
