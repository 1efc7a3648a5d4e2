//! The core's three stages as they run live: each publishes its rows, notes the time, and hands on to the next,
//! which is either called directly or stands behind a ring.

use std::sync::Arc;
use std::thread::JoinHandle;

use bytemuck::{Pod, Zeroable};
use rtrb::{Consumer, Producer, RingBuffer};
use tickwell_tables::rows::Header;
use tickwell_tables::write::{Folder, ShardWriter, TableWriter};

use super::clock::system_time;
use super::link::{self, Cargo};
use crate::capture::Line;
use crate::config::{Core, Shard};
use crate::market::{Message, MessageKind, Request};
use crate::monitor::{Meters, RingMeter};
use crate::pipeline::{Decoder, Features, Plan, UnknownVenue};
use crate::report::latency::{Arrival, Sample};
use crate::state::{FEED_EVENTS, Rows, State};
use crate::venue::Wanted;

/// Enough for six million messages a second between two visits of the cold thread.
const SAMPLE_RING: usize = 1 << 15;

const REQUEST_RING: usize = 1024;

pub trait Stage<T>: Send {
    fn accept(&mut self, cargo: &mut T, passage: Passage);
}

/// One message's way through the stages. Moments are readings of the processor's counter.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Passage {
    event_id: u64,
    recv_time: i64,
    kind: u64,
    read_at: u64,
    decoded_at: u64,
    state_done_at: u64,
    /// 1 if the state has made rows of `feed_events`, which the last stage publishes.
    has_events: u64,
    arrival: Arrival,
}

impl Passage {
    pub fn is_tick(&self) -> bool {
        self.kind == MessageKind::Tick as u64
    }
}

/// What a shard gives the cold thread.
pub struct Outlets {
    pub requests: Consumer<Request>,
    pub samples: Consumer<Sample>,
    pub meters: Arc<Meters>,
    /// Those of the later stages, last stage first.
    pub threads: Vec<JoinHandle<anyhow::Result<()>>>,
}

/// A shard, from its first stage. Dropping it lets the later stages drain and end.
pub struct FeedStage {
    decoder: Decoder,
    message: Message,
    counter: quanta::Clock,
    next: Box<dyn Stage<Message>>,
    meters: Arc<Meters>,
    /// For how many nanoseconds the bytes of the inputs now being given waited to be read.
    pub kernel_wait: Option<u32>,
}

struct StateStage {
    state: State,
    publisher: Publisher,
    /// Those that the ring had no room for wait here.
    requests: Vec<Request>,
    request_ring: Producer<Request>,
    next: Box<dyn Stage<Rows>>,
}

struct FeatureStage {
    features: Features,
    publisher: Publisher,
    shard: ShardWriter,
    samples: Producer<Sample>,
    meters: Arc<Meters>,
}

/// One stage's rows and tables.
struct Publisher {
    plan: Arc<Plan>,
    rows: Rows,
    /// By table id. The other stage has the rest.
    tables: Vec<Option<TableWriter>>,
    counter: quanta::Clock,
}

impl FeedStage {
    /// Creates the shard's tables, with room for `instruments`, and starts the threads of its later stages.
    pub fn new(
        plan: &Arc<Plan>,
        instruments: usize,
        wanted: Vec<Wanted>,
        folder: &Folder,
        number: u8,
        layout: &Shard,
    ) -> anyhow::Result<(Self, Outlets)> {
        let (counter, shard) = (quanta::Clock::new(), folder.shard(number)?);
        let decoder = Decoder::new(wanted, first_event_id(number, shard.previous_event_id()));
        let publisher = |of_features: bool| -> anyhow::Result<Publisher> {
            let tables = plan.tables.iter().zip(0..).map(|(table, id)| {
                // Both stages have events, and a table has one writer.
                let is_mine =
                    (id == FEED_EVENTS || plan.features.iter().any(|it| it.output == Some(id))) == of_features;
                is_mine
                    .then(|| folder.table(&table.name, number, &table.schema, table.log_rows, instruments.max(1)))
                    .transpose()
            });
            let tables = tables.collect::<Result<_, _>>()?;
            Ok(Publisher { plan: plan.clone(), rows: Rows::default(), tables, counter: counter.clone() })
        };
        let ((samples, sample_outlet), (request_ring, requests)) =
            (RingBuffer::new(SAMPLE_RING), RingBuffer::new(REQUEST_RING));
        let meters = Arc::<Meters>::default();
        let mut outlets = Outlets { requests, samples: sample_outlet, meters: meters.clone(), threads: Vec::new() };

        let (state_tables, feature_tables) = (publisher(false)?, publisher(true)?);
        let features = FeatureStage {
            features: Features::default(),
            publisher: feature_tables,
            shard,
            samples,
            meters: meters.clone(),
        };
        let next = outlets.place(features, format!("features-{number}"), layout.features, layout, &meters.rings[1])?;
        let state =
            StateStage { state: State::default(), publisher: state_tables, requests: Vec::new(), request_ring, next };
        let next = outlets.place(state, format!("state-{number}"), layout.state, layout, &meters.rings[0])?;
        Ok((Self { decoder, message: Message::default(), counter, next, meters, kernel_wait: None }, outlets))
    }

    /// `read_at` is the processor's counter when the socket read returned.
    #[inline]
    pub fn input(&mut self, line: &Line, read_at: u64) -> Result<(), UnknownVenue> {
        self.decoder.decode(line, &mut self.message)?;
        self.hand_on(read_at, self.meters.count(line, &self.message.envelope, self.kernel_wait));
        Ok(())
    }

    pub fn last_event_id(&self) -> u64 {
        self.message.envelope.event_id
    }

    /// Sends a heartbeat through the stages, without any time passing for them.
    pub fn beat(&mut self) {
        self.message.events.clear();
        (self.message.envelope.kind, self.message.envelope.send_time) = (MessageKind::Tick, None);
        self.hand_on(self.counter.raw(), Arrival::NONE);
    }

    /// Flushes what is still open.
    pub fn end(mut self) {
        self.decoder.end(&mut self.message);
        self.hand_on(self.counter.raw(), Arrival::NONE);
    }

    #[inline]
    fn hand_on(&mut self, read_at: u64, arrival: Arrival) {
        let (envelope, decoded_at) = (&self.message.envelope, self.counter.raw());
        let (event_id, recv_time, kind) = (envelope.event_id, envelope.recv_time, envelope.kind as u64);
        self.next.accept(
            &mut self.message,
            Passage { event_id, recv_time, kind, read_at, decoded_at, state_done_at: 0, has_events: 0, arrival },
        );
    }
}

/// Numbers start from the time of day in steps of 64 ns, which no shard can outrun, so a reboot repeats none either.
fn first_event_id(shard: u8, previous: u64) -> u64 {
    // A killed run may have published rows of events after the last that it marked visible.
    ((u64::from(shard) << 56) | (system_time() as u64 / 64)).max(previous.saturating_add(1 << 20))
}

impl Outlets {
    fn place<T: Cargo>(
        &mut self,
        stage: impl Stage<T> + 'static,
        name: String,
        core: Option<Core>,
        layout: &Shard,
        meter: &Arc<RingMeter>,
    ) -> std::io::Result<Box<dyn Stage<T>>> {
        let Some(core) = core else { return Ok(Box::new(stage)) };
        let (sender, thread) = link::spawn(Box::new(stage), name, core, layout.spins_on(core), meter.clone())?;
        self.threads.push(thread);
        Ok(sender)
    }
}

impl Stage<Message> for StateStage {
    fn accept(&mut self, message: &mut Message, mut passage: Passage) {
        self.state.apply(&self.publisher.plan.rules, message, &mut self.publisher.rows, &mut self.requests);
        self.publisher.publish(&passage);
        passage.has_events = self.publisher.rows.has(FEED_EVENTS).into();
        passage.state_done_at = self.publisher.counter.raw();
        self.next.accept(&mut self.publisher.rows, passage);
        if !self.requests.is_empty() {
            let sent = self.request_ring.push_partial_slice(&self.requests).0.len();
            self.requests.drain(..sent);
        }
    }
}

impl Stage<Rows> for FeatureStage {
    fn accept(&mut self, rows: &mut Rows, passage: Passage) {
        self.features.apply(&self.publisher.plan, rows, &mut self.publisher.rows);
        if passage.has_events != 0 {
            self.publisher.publish_events(rows);
        }
        self.publisher.publish(&passage);
        self.shard.set_visible(passage.event_id);
        if passage.is_tick() {
            // A tick has come through every stage, so this beat speaks for all of them.
            return self.shard.beat();
        }
        let counter = &self.publisher.counter;
        let done_at = if self.publisher.rows.is_empty() { passage.state_done_at } else { counter.raw() };
        let since_read = |moment| counter.delta_as_nanos(passage.read_at, moment).try_into().unwrap_or(u32::MAX);
        let after = [passage.decoded_at, passage.state_done_at, done_at].map(since_read);
        let Passage { event_id, recv_time, arrival, .. } = passage;
        if self.samples.push(Sample { event_id, recv_time, arrival, after }).is_err() {
            self.meters.unsampled.add(1);
        }
    }
}

impl Publisher {
    /// Publishes the events among the rows of the stage before.
    #[cold]
    fn publish_events(&mut self, rows: &Rows) {
        let Some(table) = &mut self.tables[usize::from(FEED_EVENTS)] else { return };
        for (_, place, row) in rows.iter().filter(|(_, place, _)| place.table == FEED_EVENTS) {
            table.publish(row, place.slot.filter(|_| place.is_latest));
        }
    }

    #[inline]
    fn publish(&mut self, passage: &Passage) {
        if self.rows.is_empty() {
            return;
        }
        let publish_time = passage.recv_time + self.counter.delta_as_nanos(passage.read_at, self.counter.raw()) as i64;
        for (place, row) in self.rows.iter_mut() {
            Header::of_mut(row).publish_time = publish_time;
            if let Some(table) = &mut self.tables[usize::from(place.table)] {
                table.publish(row, place.slot.filter(|_| place.is_latest));
            }
        }
    }
}
