//! The ways to get a row to the other process.

use std::fs::File;
use std::mem::MaybeUninit;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use iceoryx2::port::update_connections::UpdateConnections;
use iceoryx2::port::{publisher, subscriber};
use iceoryx2::prelude::*;
use iceoryx2::sample_mut_uninit::SampleMutUninit;
use iceoryx2::service::port_factory::publish_subscribe::PortFactory;
use memmap2::MmapRaw;
use tickwell_tables::rows::{self, Quote};
use tickwell_tables::write::{Folder, ShardWriter, TableWriter};
use tickwell_tables::{Poll, Row, Start, Tables, TypedReader, Wait, Waited};

type Words = [u64; size_of::<Quote>() / 8];

/// The server's default for quotes.
pub const LOG_ROWS: usize = 1 << 16;

pub trait Publisher {
    /// Once the subscriber exists.
    fn connect(&mut self) -> anyhow::Result<()> {
        Ok(())
    }

    /// What need not wait for the row, and so is not timed.
    fn prepare(&mut self) -> anyhow::Result<()> {
        Ok(())
    }

    /// A row with `value` in every word.
    fn publish(&mut self, value: u64) -> anyhow::Result<()>;
}

pub trait Subscriber {
    /// Waits for the next row. Dropping the result is not timed.
    fn next_row(&mut self) -> anyhow::Result<impl Sized>;
}

pub struct Table {
    shard: ShardWriter,
    quotes: TableWriter,
    last_beat: Instant,
}

impl Table {
    pub fn create(dir: &Path) -> anyhow::Result<Self> {
        let folder = Folder::claim(dir)?;
        Ok(Self {
            shard: folder.shard(0)?,
            quotes: folder.table(rows::QUOTES, 0, &Quote::schema(), LOG_ROWS, 1)?,
            last_beat: Instant::now(),
        })
    }
}

impl Publisher for Table {
    fn prepare(&mut self) -> anyhow::Result<()> {
        if self.last_beat.elapsed() > Duration::from_millis(10) {
            self.shard.beat();
            self.last_beat = Instant::now();
        }
        Ok(())
    }

    fn publish(&mut self, value: u64) -> anyhow::Result<()> {
        self.quotes.publish(&Words::default().map(|_| value), Some(0));
        Ok(())
    }
}

pub fn quotes(dir: &Path) -> anyhow::Result<TypedReader<Quote>> {
    Ok(Tables::open(dir)?.typed(rows::QUOTES, Start::Newest)?)
}

impl Subscriber for (TypedReader<Quote>, Wait) {
    fn next_row(&mut self) -> anyhow::Result<impl Sized> {
        loop {
            ensure!(self.0.wait(self.1, Duration::MAX)? != Waited::WriterDead, "the writer is dead");
            match self.0.poll()? {
                Poll::Row(quote) => return Ok(quote),
                Poll::Empty => {}
                Poll::Missed(_) | Poll::Restarted => bail!("the reader lost its place"),
            }
        }
    }
}

/// Set up as in iceoryx2's own benchmark, with the sample loaned before the clock starts and given back after it stops.
pub struct Iceoryx {
    node: Node<ipc::Service>,
    name: String,
}

pub struct Loaning {
    publisher: publisher::Publisher<ipc::Service, Words, ()>,
    loan: Option<SampleMutUninit<ipc::Service, MaybeUninit<Words>, ()>>,
}

impl Iceoryx {
    pub fn new(dir: &Path) -> anyhow::Result<Self> {
        set_log_level(LogLevel::Error);
        Ok(Self {
            node: NodeBuilder::new().signal_handling_mode(SignalHandlingMode::Disabled).create()?,
            name: dir.display().to_string(),
        })
    }

    fn service(&self, buffer: usize) -> anyhow::Result<PortFactory<ipc::Service, Words, ()>> {
        let name = format!("{}/{buffer}", self.name).as_str().try_into()?;
        let builder = self.node.service_builder(&name).publish_subscribe::<Words>();
        // Aligned, a row takes two cache lines, as it does in a table.
        let builder = builder.payload_alignment(Alignment::new(128).context("a power of two")?);
        let builder = builder.max_publishers(1).max_subscribers(1).history_size(0).subscriber_max_buffer_size(buffer);
        Ok(builder.enable_safe_overflow(true).open_or_create()?)
    }

    pub fn publisher(&self, buffer: usize) -> anyhow::Result<Loaning> {
        Ok(Loaning { publisher: self.service(buffer)?.publisher_builder().create()?, loan: None })
    }

    pub fn subscriber(&self, buffer: usize) -> anyhow::Result<subscriber::Subscriber<ipc::Service, Words, ()>> {
        Ok(self.service(buffer)?.subscriber_builder().create()?)
    }
}

impl Publisher for Loaning {
    fn connect(&mut self) -> anyhow::Result<()> {
        Ok(self.publisher.update_connections()?)
    }

    fn prepare(&mut self) -> anyhow::Result<()> {
        self.loan = Some(self.publisher.loan_uninit()?);
        Ok(())
    }

    fn publish(&mut self, value: u64) -> anyhow::Result<()> {
        self.loan.take().context("no loan")?.write_payload(Words::default().map(|_| value)).send()?;
        Ok(())
    }
}

impl Subscriber for subscriber::Subscriber<ipc::Service, Words, ()> {
    fn next_row(&mut self) -> anyhow::Result<impl Sized> {
        loop {
            if let Some(sample) = self.receive()? {
                return Ok((*sample, sample));
            }
        }
    }
}

/// Words that the processes share, each far from the others' cache lines.
pub struct Lines(MmapRaw);

impl Lines {
    pub fn open(dir: &Path) -> anyhow::Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(dir.join("lines"))?;
        file.set_len(4096)?;
        Ok(Self(MmapRaw::map_raw(&file)?))
    }

    fn line(&self, index: usize) -> &AtomicU64 {
        // SAFETY: the word is aligned, lies within the mapping, and is only used atomically.
        unsafe { AtomicU64::from_ptr(self.0.as_mut_ptr().add(index * 512).cast()) }
    }

    /// The channel that carries one word and no more.
    pub fn bare(&self) -> &AtomicU64 {
        self.line(0)
    }

    /// The turn that the timed reader is ready for.
    pub fn ready(&self) -> &AtomicU64 {
        self.line(1)
    }

    /// The counter when it last held a row.
    pub fn held_at(&self) -> &AtomicU64 {
        self.line(2)
    }

    /// How many untimed readers have started.
    pub fn started(&self) -> &AtomicU64 {
        self.line(3)
    }
}

impl Publisher for &Lines {
    fn publish(&mut self, value: u64) -> anyhow::Result<()> {
        self.bare().store(value, Release);
        Ok(())
    }
}

/// With the last value that it gave.
impl Subscriber for (&Lines, u64) {
    fn next_row(&mut self) -> anyhow::Result<impl Sized> {
        let last = self.1;
        while self.1 == last {
            self.1 = self.0.bare().load(Acquire);
        }
        Ok(self.1)
    }
}
