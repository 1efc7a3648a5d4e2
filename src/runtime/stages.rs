//! The core's three stages as they run live: each publishes its rows, notes the time, and hands on to the next,
//! which is either called directly or stands behind a ring.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use bytemuck::{Pod, Zeroable};
use rtrb::{Consumer, Producer, RingBuffer};
use tickwell_tables::write::{Folder, ShardWriter};

use super::link::{self, Cargo};
use super::publisher::{Publisher, TablePlace, Writers};
use super::reload::{FeaturePart, Reload, Spent, StatePart};
use crate::capture::Line;
use crate::config::{Core, Shard};
use crate::market::{Envelope, Message, MessageKind, Request};
use crate::monitor::{Meters, RingMeter};
use crate::os::system_time;
use crate::pipeline::{self, Decoder, Features, Plan, UnknownVenue};
use crate::recording::{Setup, Tap};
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
    pub(super) recv_time: i64,
    kind: u64,
    pub(super) read_at: u64,
    decoded_at: u64,
    state_done_at: u64,
    /// 1 if the state has made rows of `feed_events`, which the last stage publishes.
    has_events: u64,
    arrival: Arrival,
}

impl Passage {
    /// It is a tick, a beat or a reload, and so no data.
    pub fn is_tick(&self) -> bool {
        self.kind >= MessageKind::Tick as u64
    }

    fn is(&self, kind: MessageKind) -> bool {
        self.kind == kind as u64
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
    /// A stage takes its part of a reload when the message that marks its place comes by.
    reloads: (mpsc::Sender<StatePart>, mpsc::Sender<FeaturePart>),
    /// Gets each input after its rows have been handed on.
    pub tap: Option<Tap>,
    /// The same, for Kafka.
    pub forward: Option<Tap>,
    /// For how many nanoseconds the bytes of the inputs now being given waited to be read.
    pub kernel_wait: Option<u32>,
}

struct StateStage {
    state: State,
    publisher: Publisher,
    /// Those that the ring had no room for wait here.
    requests: Vec<Request>,
    request_ring: Producer<Request>,
    reloads: mpsc::Receiver<StatePart>,
    next: Box<dyn Stage<Rows>>,
}

struct FeatureStage {
    features: Features,
    publisher: Publisher,
    shard: ShardWriter,
    samples: Producer<Sample>,
    meters: Arc<Meters>,
    reloads: mpsc::Receiver<FeaturePart>,
    /// While the message that marks its place is being published.
    reload: Option<FeaturePart>,
    /// Until every series has gone over to the new plan.
    settling: Option<Spent>,
}

impl FeedStage {
    /// A shard that starts afresh, with room for `slots` instruments. With none `wanted`, it takes all in its input.
    pub fn new(
        plan: &Arc<Plan>,
        slots: usize,
        wanted: Vec<Wanted>,
        folder: &Folder,
        number: u8,
        layout: &Shard,
    ) -> anyhow::Result<(Self, Outlets)> {
        let (mut core, shard) = (pipeline::Core::new(wanted), folder.shard(number)?);
        core.decoder.number_from(first_event_id(number, shard.previous_event_id()));
        Self::of_core(core, plan, shard, TablePlace { folder, shard: number, slots: slots.max(1) }, layout)
    }

    /// Creates the shard's tables, and starts the threads of its later stages.
    pub fn of_core(
        mut core: pipeline::Core,
        plan: &Arc<Plan>,
        shard: ShardWriter,
        place: TablePlace,
        layout: &Shard,
    ) -> anyhow::Result<(Self, Outlets)> {
        let (counter, number, mut files) = (quanta::Clock::new(), place.shard, Vec::new());
        let [mut first, last] = Writers::prepare(place, None, plan, &mut files)?.map(|it| Publisher::new(it, &counter));
        place.folder.publish(files)?;
        let recv_time = core.decoder.last_recv_time();
        std::mem::swap(&mut first.rows, &mut core.introduce(plan).rows[0]);
        first.publish(&Passage { recv_time, read_at: counter.raw(), ..Passage::zeroed() });

        let ((samples, sample_outlet), (request_ring, requests)) =
            (RingBuffer::new(SAMPLE_RING), RingBuffer::new(REQUEST_RING));
        let ((to_state, state_reloads), (to_features, feature_reloads)) = (mpsc::channel(), mpsc::channel());
        let meters = Arc::<Meters>::default();
        let mut outlets = Outlets { requests, samples: sample_outlet, meters: meters.clone(), threads: Vec::new() };
        let pipeline::Core { decoder, state, features, .. } = core;
        let features = FeatureStage {
            features,
            publisher: last,
            shard,
            samples,
            meters: meters.clone(),
            reloads: feature_reloads,
            reload: None,
            settling: None,
        };
        let next = outlets.place(features, format!("features-{number}"), layout.features, layout, &meters.rings[1])?;
        let state =
            StateStage { state, publisher: first, requests: Vec::new(), request_ring, reloads: state_reloads, next };
        let next = outlets.place(state, format!("state-{number}"), layout.state, layout, &meters.rings[0])?;
        let (message, reloads) = (Message::default(), (to_state, to_features));
        Ok((
            Self { decoder, message, counter, next, meters, reloads, kernel_wait: None, tap: None, forward: None },
            outlets,
        ))
    }

    /// `read_at` is the processor's counter when the socket read returned.
    #[inline]
    pub fn input(&mut self, line: &Line, read_at: u64) -> Result<(), UnknownVenue> {
        self.decoder.decode(line, &mut self.message)?;
        self.hand_on(read_at, self.meters.count(line, &self.message.envelope, self.kernel_wait));
        if let Some(tap) = &mut self.tap {
            tap.input(line, self.message.envelope.venue);
        }
        if let Some(tap) = &mut self.forward {
            tap.input(line, self.message.envelope.venue);
        }
        Ok(())
    }

    /// Takes a message that no decoder has made, such as one from a file of history.
    pub fn take(&mut self, message: &Message, read_at: u64) {
        self.message.clone_from(message);
        self.hand_on(read_at, Arrival::NONE);
    }

    /// Goes over to another plan. A tick for each venue must follow, and then [`Reload::beats`] beats, between any
    /// other inputs. A shard that is recorded needs the `setup`.
    pub fn reload(&mut self, reload: Reload, setup: Option<Setup>, recv_time: i64, read_at: u64) {
        for (tap, setup) in self.tap.iter_mut().chain(&mut self.forward).zip(setup.iter().cycle()) {
            tap.reload(recv_time, (setup.clone(), reload.state.writers.plan.clone()));
        }
        // A stage that has died ends the process.
        let _ = (self.reloads.0.send(reload.state), self.reloads.1.send(reload.features));
        self.decoder.begin_reload(recv_time, &mut self.message);
        self.hand_on(read_at, Arrival::NONE);
        self.decoder.want(&reload.wanted);
    }

    pub fn last_event_id(&self) -> u64 {
        self.message.envelope.event_id
    }

    pub fn last_recv_time(&self) -> i64 {
        self.decoder.last_recv_time()
    }

    /// Sends a heartbeat through the stages, without any time passing for them. After a reload, it also takes one
    /// instrument's features over to the new plan.
    pub fn beat(&mut self) {
        self.message.events.clear();
        (self.message.envelope.kind, self.message.envelope.send_time) = (MessageKind::Beat, None);
        self.hand_on(self.counter.raw(), Arrival::NONE);
    }

    /// Flushes what is still open.
    pub fn end(mut self) {
        self.tap.take().into_iter().for_each(|tap| tap.end(self.decoder.last_recv_time()));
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
pub fn first_event_id(shard: u8, previous: u64) -> u64 {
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
    fn accept(&mut self, message: &mut Message, passage: Passage) {
        if matches!(message.envelope.kind, MessageKind::Beat | MessageKind::Reload) {
            return self.pass_other(&message.envelope, passage);
        }
        self.state.apply(&self.publisher.writers.plan.rules, message, &mut self.publisher.rows, &mut self.requests);
        self.hand_on(passage);
        if !self.requests.is_empty() {
            let sent = self.request_ring.push_partial_slice(&self.requests).0.len();
            self.requests.drain(..sent);
        }
    }
}

impl Stage<Rows> for FeatureStage {
    fn accept(&mut self, rows: &mut Rows, passage: Passage) {
        self.features.apply(&self.publisher.writers.plan, rows, &mut self.publisher.rows);
        if passage.is(MessageKind::Reload) {
            self.retire(rows);
        }
        if passage.has_events != 0 {
            self.publisher.publish_events(rows);
        }
        self.publisher.publish(&passage);
        self.shard.set_visible(passage.event_id);
        if passage.is_tick() {
            return self.rest(&passage);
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

impl StateStage {
    #[cold]
    fn pass_other(&mut self, envelope: &Envelope, passage: Passage) {
        let Some(mut reload) = self.reloads.try_iter().take(passage.is(MessageKind::Reload).into()).next() else {
            self.publisher.rows.clear();
            return self.hand_on(passage);
        };
        self.state.retire(&self.publisher.writers.plan.rules, &reload.change, envelope, &mut self.publisher.rows);
        self.hand_on(passage);
        self.state.adopt(&reload.writers.plan.rules, &mut reload.change);
        let _ = reload.spent.send(Box::new((reload.change, self.publisher.switch(reload.writers))));
    }

    #[inline(always)]
    fn hand_on(&mut self, mut passage: Passage) {
        self.publisher.publish(&passage);
        passage.has_events = self.publisher.rows.has(FEED_EVENTS).into();
        passage.state_done_at = self.publisher.counter.raw();
        self.next.accept(&mut self.publisher.rows, passage);
    }
}

impl FeatureStage {
    #[cold]
    fn retire(&mut self, rows: &mut Rows) {
        self.reload = self.reloads.try_recv().ok();
        if let Some(reload) = &self.reload {
            self.features.retire(&self.publisher.writers.plan, &reload.change.0, rows, &mut self.publisher.rows);
        }
    }

    /// After a message that is no data.
    #[cold]
    fn rest(&mut self, passage: &Passage) {
        if let Some(reload) = self.reload.take() {
            let (change, settled) = reload.change;
            self.features.adopt(change);
            self.settling = Some(settled);
            let _ = reload.spent.send(Box::new(self.publisher.switch(reload.writers)));
        } else if passage.is(MessageKind::Beat)
            && let Some(done) = self.features.settle_some()
        {
            let _ = self.settling.take().map(|settled| settled.send(Box::new(done)));
        }
        self.meters.report_streams(self.features.streams().reports());
        self.meters.published.set(passage.event_id);
        // It has come through every stage, so this beat speaks for all of them.
        self.shard.beat();
    }
}
