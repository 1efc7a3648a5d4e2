use std::io::{BufWriter, Write, stdout};
use std::time::Duration;

use tickwell_tables::{Poll, Restart, Start, Tables, Wait, Waited, WriterState};

use super::{TablesArg, wrong_call};
use crate::config::unknown;
use crate::report::{Format, Names, RowWriter};

#[derive(clap::Args)]
pub struct Args {
    table: String,
    /// Only this instrument: `venue:symbol`, or a bare symbol if that is unambiguous. Can be repeated
    #[arg(long)]
    symbol: Vec<String>,
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Begin with the oldest row in the log, as it always does once the writer has stopped
    #[arg(long)]
    oldest: bool,
    /// Stop after this many rows
    #[arg(long, short = 'n', value_name = "ROWS")]
    limit: Option<u64>,
    #[command(flatten)]
    place: TablesArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let dir = args.place.dir()?;
    let (tables, mut names) = (Tables::open(&dir)?, Names::of_tables(&dir)?);
    let known = tables.names()?;
    if !known.contains(&args.table) {
        return Err(wrong_call(unknown("table", &args.table, &known.iter().map(String::as_str).collect::<Vec<_>>())));
    }
    let wanted: Vec<u64> =
        args.symbol.iter().map(|name| tables.find(name).map_err(wrong_call)).collect::<Result<_, _>>()?;
    let stopped = tables.writer() == WriterState::Dead;
    let mut reader = tables.reader(&args.table, if args.oldest || stopped { Start::Oldest } else { Start::Newest })?;
    reader.only(&wanted);
    let writer_for = |schema: &_| RowWriter::new(BufWriter::new(stdout()), schema, args.format, true);
    let (mut writer, mut left) = (writer_for(reader.schema())?, args.limit.unwrap_or(u64::MAX));
    let mut is_hung = false;
    while left > 0 {
        match reader.poll()? {
            Poll::Row(row) => {
                writer.write(row, &mut names)?;
                left -= 1;
            }
            Poll::Missed(count) => eprintln!("missed {count} rows"),
            Poll::Restarted => {
                writer.out().flush()?;
                let Restart { new_run, new_columns } = reader.last_restart();
                let what = if new_run { "the writer restarted" } else { "the table was made anew" };
                eprintln!("{what}{}", if new_columns { ", with other columns" } else { "" });
                writer = writer_for(reader.schema())?;
            }
            Poll::Empty => {
                writer.out().flush()?;
                let waited = reader.wait(Wait::Block, Duration::MAX)?;
                if waited == Waited::WriterDead {
                    eprintln!("the writer has stopped");
                    break;
                }
                if !std::mem::replace(&mut is_hung, waited == Waited::WriterHung) && is_hung {
                    eprintln!("the writer is hung");
                }
            }
        }
    }
    Ok(writer.out().flush()?)
}
