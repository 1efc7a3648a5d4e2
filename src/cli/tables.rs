use std::io::{Write, stdout};

use tickwell_tables::{Column, Kind, Row, Start, Tables, WriterState, rows::Header};

use super::TablesArg;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: TablesArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let dir = args.place.dir()?;
    let (tables, common, mut out) = (Tables::open(&dir)?, Header::schema().columns, stdout().lock());
    for name in tables.names()? {
        let reader = tables.reader(&name, Start::Newest)?;
        writeln!(out, "{name} ({} rows written)", reader.rows_written())?;
        list(reader.schema().columns.iter().filter(|column| !common.contains(column)), &mut out)?;
    }
    writeln!(out, "every table also has")?;
    list(common.iter(), &mut out)?;
    match tables.writer() {
        WriterState::Alive => {}
        WriterState::Hung => eprintln!("the writer of {} is hung", dir.display()),
        WriterState::Dead => eprintln!("the writer of {} has stopped", dir.display()),
    }
    Ok(())
}

fn list<'a>(columns: impl Iterator<Item = &'a Column>, out: &mut impl Write) -> std::io::Result<()> {
    let mut line = String::new();
    for column in columns {
        let kind = match column.kind {
            Kind::F64 => "f64",
            Kind::I64 => "i64",
            Kind::U64 => "u64",
            Kind::Time => "time",
            Kind::Bool | Kind::Flag { .. } => "flag",
            Kind::Text { .. } => "text",
        };
        let entry = format!("  {}:{kind}{}", column.name, column.len.map_or(String::new(), |len| format!("[{len}]")));
        if line.len() + entry.len() > 100 {
            writeln!(out, "{}", std::mem::take(&mut line))?;
        }
        line += &entry;
    }
    writeln!(out, "{line}\n")
}
