//! Replay into one CSV file a table.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::Context;
use tickwell_tables::rows::FeedEvent;

use crate::capture::Merge;
use crate::cli::wrong_call;
use crate::config::Config;
use crate::market::EventKind;
use crate::pipeline::{Core, Output};
use crate::report::{Format, Names, RowWriter};
use crate::state::{FEED_EVENTS, INSTRUMENTS, QUOTES};

struct Files {
    /// By table id, with the rows written.
    writers: Vec<(RowWriter<BufWriter<File>>, u64)>,
    names: Names,
    /// The rows of `feed_events` that tell of trouble, by kind.
    troubles: BTreeMap<&'static str, u64>,
}

/// The files appear only when all of the input has been read, so a failure leaves earlier results as they were.
pub fn replay(mut input: Merge, config: &Config, out: &Path) -> anyhow::Result<()> {
    let cannot_write = || format!("cannot write to {}", out.display());
    let drafts = fs::create_dir_all(out).and_then(|()| tempfile::tempdir_in(out)).with_context(cannot_write)?;
    let file_names: Vec<_> = config.plan.tables.iter().map(|table| format!("{}.csv", table.name)).collect();
    let writers = config.plan.tables.iter().zip(&file_names).map(|(table, name)| {
        let file = BufWriter::with_capacity(1 << 16, File::create(drafts.path().join(name))?);
        Ok((RowWriter::new(file, &table.schema, Format::Csv, false)?, 0))
    });
    let writers = writers.collect::<io::Result<_>>().with_context(cannot_write)?;
    let mut files = Files { writers, names: Names::default(), troubles: BTreeMap::new() };

    let (mut core, mut lines, stop) = (Core::new(config.wanted(None)), 0_u64, crate::cli::stop_on_signal()?);
    while let Some(line) = input.next_line()? {
        anyhow::ensure!(!stop.load(std::sync::atomic::Ordering::Relaxed), "interrupted; nothing was written");
        match core.input(&config.plan, &line) {
            Ok(output) => files.write(output).with_context(cannot_write)?,
            Err(cause) => return Err(input.error(cause.to_string()).into()),
        }
        lines += 1;
    }
    files.write(core.end(&config.plan)).with_context(cannot_write)?;

    let rows: u64 = files.writers[QUOTES.into()..].iter().map(|(_, rows)| rows).sum();
    if rows == 0 && files.troubles.is_empty() && !config.feeds.is_empty() {
        return Err(wrong_call(
            "the input has no data of the instruments under [[feed]]; without a [[feed]] all are taken",
        ));
    }
    files.writers.iter_mut().try_for_each(|(writer, _)| writer.out().flush()).with_context(cannot_write)?;
    file_names
        .iter()
        .try_for_each(|name| fs::rename(drafts.path().join(name), out.join(name)))
        .with_context(cannot_write)?;
    eprintln!("{lines} inputs gave {rows} rows, in {}", out.display());
    for (kind, count) in files.troubles {
        eprintln!("warning: {count} of kind `{kind}` in feed_events.csv");
    }
    Ok(())
}

impl Files {
    fn write(&mut self, output: &mut Output) -> io::Result<()> {
        for (place, row) in output.rows.iter_mut().flat_map(|rows| rows.iter_mut()) {
            match place.table {
                INSTRUMENTS => self.names.learn(&bytemuck::cast_slice(row)[0]),
                FEED_EVENTS => self.count(&bytemuck::cast_slice(row)[0]),
                _ => {}
            }
            let (writer, rows) = &mut self.writers[usize::from(place.table)];
            writer.write(row, &mut self.names)?;
            *rows += 1;
        }
        Ok(())
    }

    fn count(&mut self, event: &FeedEvent) {
        if let Some(kind) = EventKind::trouble_named(event.kind.as_str()) {
            *self.troubles.entry(kind.name()).or_default() += 1;
        }
    }
}
