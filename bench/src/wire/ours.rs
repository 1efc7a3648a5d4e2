//! tickwell's socket back end, WebSocket, stages and tables, with the `pipeline` benchmark's bars and features.

use std::hint::black_box;
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::Ordering;
use std::sync::mpsc::Sender;
use std::time::Duration;

use anyhow::{anyhow, bail};
use tickwell::capture::{Kind, Line};
use tickwell::net::{self, Backend, Client, Incoming};
use tickwell_tables::rows::{self, Header};
use tickwell_tables::{Poll, Start, Tables};

use super::{Reader, Run, Stack, Table};
use crate::throughput::{LiveStages, full_config};

pub struct Ours {
    pub backend: Backend,
    /// Further sockets that are open and silent.
    pub idle_sockets: u32,
}

impl Stack for Ours {
    fn serve(&self, run: Run, ready: Sender<String>) -> anyhow::Result<()> {
        let mut connection = Client::new(run.server.certificate.as_slice(), None)?
            .connect(&run.server.url(), tickwell::venue::VENUES[0])
            .map_err(|failure| anyhow!(failure.reason))?;
        let (mut live, mut poller) = (LiveStages::new(&full_config()?)?, net::poller(self.backend, false)?);
        poller.add(0, &connection.socket)?;
        let listener = TcpListener::bind("127.0.0.1:0")?;
        for token in 1..=self.idle_sockets {
            let socket = TcpStream::connect(listener.local_addr()?)?;
            socket.set_nonblocking(true)?;
            poller.add(token, &socket)?;
        }
        for line in run.script.set_up() {
            live.stage.input(&line, run.counter.raw())?;
        }
        // The capture's receive times, so that the rows are those that the script expects.
        let mut recorded = run.script.input.frames();
        let mut next = recorded.next();
        ready.send(format!("{} {}", live.stage.last_event_id() + 1, live.dir.path().display()))?;
        while !run.stop.load(Ordering::Relaxed) {
            poller.poll(Duration::ZERO, &mut |_, bytes, _| {
                let read_at = run.counter.raw();
                let mut deliver = |incoming: Incoming| {
                    let (Incoming::Text(payload), Some(line)) = (incoming, next) else { return };
                    live.stage.input(&Line { kind: Kind::Recv, payload, ..line }, read_at).expect("the venue is known");
                    next = recorded.next();
                };
                connection.receive(bytes.expect("loopback does not fail"), &mut deliver).expect("the frames are sound");
                run.reads.push(read_at);
                live.discard_samples();
            })?;
        }
        Ok(())
    }

    fn reader(&self, address: &str) -> anyhow::Result<Box<dyn Reader>> {
        let (first_event_id, dir) = address.split_once(' ').unwrap_or_default();
        let tables = Tables::open(dir)?;
        let [quotes, trades, books] =
            [rows::QUOTES, rows::TRADES, rows::BOOKS].map(|name| tables.reader(name, Start::Newest));
        Ok(Box::new(TableReader { readers: [quotes?, trades?, books?], first_event_id: first_event_id.parse()? }))
    }
}

struct TableReader {
    /// By [`Table`].
    readers: [tickwell_tables::Reader; 3],
    first_event_id: u64,
}

impl Reader for TableReader {
    fn holds(&mut self, number: usize, table: Table) -> anyhow::Result<bool> {
        match self.readers[table as usize].poll()? {
            Poll::Row(row) => Ok(Header::of(black_box(row)).event_id == self.first_event_id + number as u64),
            Poll::Empty => Ok(false),
            Poll::Missed(_) | Poll::Restarted => bail!("the reader lost its place"),
        }
    }
}
