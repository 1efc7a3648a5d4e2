//! A shard's first thread. Every input of the shard passes through here, which gives them one order.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Context;
use rtrb::{Consumer, Producer, RingBuffer};

use super::affinity::spawn_on;
use super::consumed::{Delay, Receipts};
use super::{FeedStage, Outlets, Reload, WallClock};
use crate::capture::{Kind, Line};
use crate::config::Config;
use crate::feed::{Keepalive, Verdict};
use crate::kafka::Batch;
use crate::market::{MAX_INSTRUMENTS, MILLISECOND, POLL_VENUE};
use crate::monitor::Meters;
use crate::net::{self, Backend, Connection, Incoming, Poller};
use crate::recording::Setup;
use crate::venue::Wanted;

/// How often time is an input: the resolution of timers, and the period of the heartbeat.
const TICK: i64 = 10 * MILLISECOND;

const COMMAND_RING: usize = 256;

/// What the cold thread has done for the shard.
pub enum Command {
    Attach { venue: &'static str, number: u32, url: String, keepalive: Keepalive, connection: Box<Connection> },
    Send { connection: u32, text: String },
    Close { connection: u32, reason: &'static str },
    Reload(Box<Reload>, Setup),
    Stream(String),
    Consumed(Batch),
    Input { venue: &'static str, connection: u32, kind: Kind, payload: String },
}

/// The cold thread's end. Dropping `commands` stops the shard.
pub struct ShardHandle {
    pub commands: Producer<Command>,
    /// The numbers of connections that have ended.
    pub closed: Consumer<u32>,
    pub outlets: Outlets,
    pub thread: JoinHandle<anyhow::Result<()>>,
}

struct FeedThread {
    poller: Box<dyn Poller>,
    links: Vec<Link>,
    inputs: Inputs,
    /// Those of the shard's feeds, each once.
    venues: Vec<&'static str>,
    commands: Consumer<Command>,
    closed: Producer<u32>,
    spin: bool,
    /// What a reload still needs.
    beats_owed: usize,
    receipts: Receipts,
    meters: Arc<Meters>,
}

struct Link {
    number: u32,
    venue: &'static str,
    connection: Box<Connection>,
    keepalive: Keepalive,
    /// Why it has ended, until that is dealt with.
    ended: Option<String>,
}

struct Inputs {
    stage: FeedStage,
    clock: WallClock,
    /// If the shard follows another. Its time is then that of the last input, and passes only with that one's ticks.
    delay: Option<Delay>,
}

pub fn spawn(stage: FeedStage, outlets: Outlets, config: &Config, number: usize) -> anyhow::Result<ShardHandle> {
    let layout = config.shards[number];
    let venues = venues_of(&config.wanted(Some(number)));
    let (command_inlet, commands) = RingBuffer::new(COMMAND_RING);
    // An instrument has at most two sockets of four connections, and none is replaced before its end has been read.
    let (closed, closed_outlet) = RingBuffer::new(8 * MAX_INSTRUMENTS);
    let delay = config.kafka.as_ref().filter(|_| config.follows()).map(|kafka| Delay::new(kafka.fixed.max_lag));
    let (receipts, meters) = (Receipts::default(), outlets.meters.clone());
    let (ready, readiness) = mpsc::channel();
    let thread = spawn_on(layout.feed, format!("feed-{number}"), move || {
        let spin = layout.spins_on(layout.feed);
        let poller = net::poller(layout.backend, layout.kernel_timestamps).or_else(|cause| {
            tracing::warn!("shard {number}: cannot use {:?} ({cause}); trying mio", layout.backend);
            net::poller(Backend::Mio, layout.kernel_timestamps)
        });
        let poller = poller.context("cannot set up the socket back end")?;
        let inputs = Inputs { stage, clock: WallClock::default(), delay };
        let mut thread = FeedThread {
            poller,
            links: Vec::new(),
            inputs,
            venues,
            commands,
            closed,
            spin,
            beats_owed: 0,
            receipts,
            meters,
        };
        thread.tick();
        ready.send(thread.poller.name())?;
        thread.run()
    })?;
    let Ok(backend) = readiness.recv() else { return Err(join(thread).err().context("the feed thread ended")?) };
    let waiting = if layout.spins_on(layout.feed) { "spinning" } else { "sleeping when idle" };
    let cores: Vec<_> = layout.pinned_cores().collect();
    let pinning = if cores.is_empty() { "not pinned".to_owned() } else { format!("pinned to cores {cores:?}") };
    tracing::info!("shard {number}: {backend}, {waiting}, {pinning}");
    Ok(ShardHandle { commands: command_inlet, closed: closed_outlet, outlets, thread })
}

/// Each once, and at least one, since a shard without instruments still has to beat.
fn venues_of(wanted: &[Wanted]) -> Vec<&'static str> {
    let mut venues: Vec<_> =
        crate::venue::names().filter(|name| wanted.iter().any(|it| !it.polled && it.name.venue == *name)).collect();
    venues.extend(wanted.iter().any(|it| it.polled).then_some(POLL_VENUE));
    venues.extend(crate::venue::names().next().filter(|_| venues.is_empty()));
    venues
}

pub fn join(thread: JoinHandle<anyhow::Result<()>>) -> anyhow::Result<()> {
    thread.join().ok().context("a hot thread panicked")?
}

impl FeedThread {
    fn run(mut self) -> anyhow::Result<()> {
        let mut next_tick = 0;
        loop {
            let until_tick = next_tick - self.inputs.now();
            let may_sleep = !self.spin && self.commands.is_empty() && self.beats_owed == 0;
            self.poll(Duration::from_nanos(if may_sleep { until_tick.max(0) as u64 } else { 0 }))?;
            // One at a time, so that a row of snapshots does not keep the sockets waiting.
            if let Ok(command) = self.commands.pop() {
                self.obey(command)?;
            } else if self.beats_owed > 0 {
                self.beats_owed -= 1;
                self.inputs.stage.beat();
            }
            if until_tick <= 0 {
                if self.commands.is_abandoned() {
                    break;
                }
                self.tick();
                next_tick = self.inputs.now() + TICK;
            }
            if self.links.iter().any(|link| link.ended.is_some()) {
                self.drop_ended_links()?;
            }
        }
        for link in &mut self.links {
            link.ended.get_or_insert_with(|| "shutting down".into());
        }
        self.drop_ended_links()?;
        self.inputs.stage.end();
        Ok(())
    }

    #[inline]
    fn poll(&mut self, wait: Duration) -> std::io::Result<()> {
        self.poller.poll(wait, &mut |number, bytes, kernel_wait| {
            let read_at = self.inputs.clock.counter.raw();
            let Some(link) = self.links.iter_mut().find(|link| link.number == number && link.ended.is_none()) else {
                return;
            };
            self.inputs.stage.kernel_wait = kernel_wait;
            match bytes {
                Ok([]) => link.ended = Some("closed by the server".into()),
                Ok(bytes) => link.receive(bytes, read_at, &mut self.inputs),
                Err(cause) => link.ended = Some(cause.to_string()),
            }
            self.inputs.stage.kernel_wait = None;
        })
    }

    fn link(&mut self, number: u32) -> Option<&mut Link> {
        self.links.iter_mut().find(|link| link.number == number && link.ended.is_none())
    }

    fn obey(&mut self, command: Command) -> std::io::Result<()> {
        match command {
            Command::Input { venue, connection, kind, payload } => {
                // What was meant for a connection that has ended meanwhile is no longer true.
                if connection == 0 || self.link(connection).is_some() {
                    self.inputs.give(venue, connection, kind, &payload);
                }
            }
            Command::Send { connection, text } => {
                if let Some(link) = self.link(connection) {
                    link.ended = link.connection.send(&text).and_then(|()| link.connection.flush()).err();
                    let venue = link.venue;
                    self.inputs.give(venue, connection, Kind::Sent, &text);
                }
            }
            Command::Close { connection, reason } => {
                self.link(connection).into_iter().for_each(|link| link.ended = Some(reason.into()))
            }
            Command::Stream(order) => self.inputs.give(self.venues[0], 0, Kind::Stream, &order),
            Command::Consumed(batch) => {
                batch.lines().for_each(|line| self.inputs.take_consumed(&line));
                self.receipts.push(self.inputs.stage.last_event_id(), batch.receipt);
            }
            Command::Reload(mut reload, setup) => {
                let order = reload.order.take();
                (self.venues, self.beats_owed) = (venues_of(&reload.wanted), reload.beats);
                let read_at = self.inputs.clock.counter.raw();
                self.inputs.stage.reload(*reload, Some(setup), self.inputs.time_at(read_at), read_at);
                order.iter().for_each(|order| self.inputs.give(self.venues[0], 0, Kind::Stream, order));
                self.give_ticks();
            }
            Command::Attach { venue, number, url, keepalive, connection } => {
                self.poller.add(number, &connection.socket)?;
                self.inputs.give(venue, number, Kind::Open, &url);
                let link = self.links.push_mut(Link { number, venue, connection, keepalive, ended: None });
                link.receive(&[], self.inputs.clock.counter.raw(), &mut self.inputs);
            }
        }
        Ok(())
    }

    fn give_ticks(&mut self) {
        for venue in &self.venues {
            self.inputs.give(venue, 0, Kind::Tick, "");
        }
        // Any tick moves every venue's clock. Only the first is needed from each, to announce its instruments.
        self.venues.truncate(1);
    }

    fn tick(&mut self) {
        self.inputs.clock.follow_system_clock();
        if self.inputs.delay.is_some() {
            self.inputs.tell_delay(self.inputs.stage.last_recv_time(), self.inputs.clock.counter.raw());
            self.inputs.stage.beat();
        } else {
            self.give_ticks();
        }
        self.receipts.sign_up_to(self.meters.published.get());
        let now = self.inputs.now();
        for link in self.links.iter_mut().filter(|link| link.ended.is_none()) {
            let checked = match link.keepalive.check(now) {
                Verdict::Fine => Ok(()),
                Verdict::Ping(None) => link.connection.ping(),
                Verdict::Ping(Some(text)) => link.connection.send(text),
                Verdict::Dead => Err("silent for `timeout`, and a ping went unanswered".into()),
            };
            link.ended = checked.and_then(|()| link.connection.flush()).err();
        }
    }

    #[cold]
    fn drop_ended_links(&mut self) -> anyhow::Result<()> {
        for link in self.links.extract_if(.., |link| link.ended.is_some()) {
            self.inputs.give(link.venue, link.number, Kind::Close, &link.ended.unwrap_or_default());
            self.poller.remove(link.number)?;
            link.connection.close();
            self.closed.push(link.number).context("the cold thread is not taking closed connections")?;
        }
        Ok(())
    }
}

impl Link {
    #[inline]
    fn receive(&mut self, bytes: &[u8], read_at: u64, inputs: &mut Inputs) {
        let (recv_time, venue, connection) = (inputs.clock.time_at(read_at), self.venue, self.number);
        let mut deliver = |incoming: Incoming| {
            let (kind, payload) = match incoming {
                Incoming::Text(text) => (Kind::Recv, text),
                Incoming::Refused(why) => (Kind::Refused, why),
            };
            inputs.pass(&Line { recv_time, venue, connection, kind, payload }, read_at);
        };
        self.ended = self.connection.receive(bytes, &mut deliver).err();
        self.keepalive.heard(recv_time);
    }
}

impl Inputs {
    #[inline]
    fn now(&self) -> i64 {
        self.clock.time_at(self.clock.counter.raw())
    }

    /// That of an input that arises at `read_at`.
    fn time_at(&self, read_at: u64) -> i64 {
        if self.delay.is_some() { self.stage.last_recv_time() } else { self.clock.time_at(read_at) }
    }

    /// An input that arises now.
    fn give(&mut self, venue: &str, connection: u32, kind: Kind, payload: &str) {
        let read_at = self.clock.counter.raw();
        self.pass(&Line { recv_time: self.time_at(read_at), venue, connection, kind, payload }, read_at);
    }

    fn take_consumed(&mut self, line: &Line) {
        let Some(delay) = &mut self.delay else { return self.give(line.venue, 0, line.kind, line.payload) };
        let read_at = self.clock.counter.raw();
        delay.see(line.venue);
        self.tell_delay(line.recv_time, read_at);
        self.pass(line, read_at);
    }

    fn tell_delay(&mut self, recv_time: i64, read_at: u64) {
        let now = self.clock.time_at(read_at);
        while let Some(line) = self.delay.as_mut().and_then(|delay| delay.news(recv_time, now)) {
            self.pass(&line, read_at);
        }
    }

    #[inline]
    fn pass(&mut self, line: &Line, read_at: u64) {
        self.stage.input(line, read_at).expect("a feed's venue comes from the registry");
    }
}
