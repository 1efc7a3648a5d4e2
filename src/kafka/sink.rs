//! Reads a table as any reader does, and makes a message of each row.

use std::ops::Range;
use std::path::Path;

use tickwell_tables::rows::Header;
use tickwell_tables::{Error, Poll, Reader, Start, Tables};

use super::{Flight, Outflow, Outgoing};
use crate::os::system_time;
use crate::report::{Format, Names, RowWriter};

const OVERTAKEN: &str = "the table's log ran ahead";

pub struct TableRows {
    reader: Reader,
    names: Names,
    writer: RowWriter<Vec<u8>>,
    key: Vec<u8>,
    row: Vec<u64>,
    /// By shard.
    places: Vec<Place>,
}

#[derive(Clone, Default)]
struct Place {
    /// The sequence number of the next row.
    next: u64,
    /// The receive time of the last row.
    time: i64,
    /// Rows that are gone. They are reported with the time of the row that follows them.
    skipped: Option<Range<u64>>,
}

impl TableRows {
    pub fn open(dir: &Path, table: &str, start: Start) -> anyhow::Result<Self> {
        let reader = Tables::open(dir)?.reader(table, start)?;
        let mut places = vec![Place { time: system_time(), ..Place::default() }; 1 << u8::BITS];
        reader.sequences().for_each(|(shard, next)| places[usize::from(shard)].next = next);
        let (writer, names) = (writer_for(&reader), Names::of_tables(dir)?);
        Ok(Self { reader, names, writer, key: Vec::new(), row: Vec::new(), places })
    }

    /// Copies the next row, and gives its sequence number.
    fn advance(&mut self, flight: &Flight) -> Option<u64> {
        loop {
            match self.reader.poll() {
                Ok(Poll::Row(row)) => {
                    row.clone_into(&mut self.row);
                    break;
                }
                Ok(Poll::Missed(_)) => self.note_skipped(),
                Ok(Poll::Restarted) => self.writer = writer_for(&self.reader),
                // A reload that removes the table stops its sink.
                Ok(Poll::Empty) | Err(Error::NoSuchTable { .. }) => return None,
                Err(cause) => {
                    flight.miss(0, 0, 0..0, [system_time(); 2], &format!("the table cannot be read: {cause}"));
                    return None;
                }
            }
        }
        let header = Header::of(&self.row);
        let (shard, place) = (header.shard(), &mut self.places[usize::from(header.shard())]);
        place.report_skipped(shard, header.recv_time, flight);
        place.next = self.reader.sequences().find(|it| it.0 == shard).map_or(place.next + 1, |it| it.1);
        place.time = header.recv_time;
        Some(place.next - 1)
    }

    fn note_skipped(&mut self) {
        for (shard, next) in self.reader.sequences() {
            let place = &mut self.places[usize::from(shard)];
            if next > place.next {
                place.skipped.get_or_insert(place.next..next).end = next;
                place.next = next;
            }
        }
    }

    /// The row's JSON, with its place in the table as two more members.
    fn encode(&mut self, shard: u8, sequence: u64) {
        self.writer.out().clear();
        self.writer.write(&self.row, &mut self.names).expect("a vector takes any row");
        let (value, mut digits) = (self.writer.out(), itoa::Buffer::new());
        value.truncate(value.len() - "}\n".len());
        for (name, number) in [(",\"_shard\":", shard.into()), (",\"_sequence\":", sequence)] {
            value.extend_from_slice(name.as_bytes());
            value.extend_from_slice(digits.format(number).as_bytes());
        }
        value.push(b'}');
        self.key.clear();
        if let Some(name) = self.names.get(Header::of(&self.row).instrument) {
            [&name.venue, ":", &name.symbol].iter().for_each(|part| self.key.extend_from_slice(part.as_bytes()));
        }
    }

    /// For those that no row has followed.
    fn report_all_skipped(&mut self, flight: &Flight) {
        for (shard, _) in self.reader.sequences() {
            self.places[usize::from(shard)].report_skipped(shard, system_time(), flight);
        }
    }
}

fn writer_for(reader: &Reader) -> RowWriter<Vec<u8>> {
    RowWriter::new(Vec::new(), reader.schema(), Format::Json, true).expect("JSON has no heading")
}

impl Place {
    fn report_skipped(&mut self, shard: u8, until: i64, flight: &Flight) {
        if let Some(skipped) = self.skipped.take() {
            flight.miss(shard, skipped.end - skipped.start, skipped, [self.time.min(until), until], OVERTAKEN);
        }
    }
}

impl Outflow for TableRows {
    const LINGER_MS: u64 = 5;

    fn next(&mut self, flight: &Flight) -> Option<Outgoing<'_>> {
        let Some(number) = self.advance(flight) else {
            self.report_all_skipped(flight);
            return None;
        };
        let header = Header::of(&self.row);
        let (shard, times) = (header.shard(), [header.recv_time; 2]);
        self.encode(shard, number);
        Some(Outgoing { key: &self.key, value: self.writer.out(), shard, number, times })
    }

    fn abandon(&mut self, flight: &Flight, why: &str) {
        while let Some(number) = self.advance(flight) {
            let header = Header::of(&self.row);
            flight.miss(header.shard(), 1, number..number + 1, [header.recv_time; 2], why);
        }
        self.report_all_skipped(flight);
    }
}
