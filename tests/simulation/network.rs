//! What lies between the appliance and the exchange: connections that keep their order but not their pace, and requests.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use tickwell::feed::{Job, Task};
use tickwell::sim::{Exchange, Response};

use crate::source::{Source, Visit};
use crate::support::{MS, SECOND};

/// The seconds that a throttling venue asks for.
const RETRY_AFTER: u32 = 3;

/// Until a request that gets no answer is given up.
const TIMEOUT: i64 = 10 * SECOND;

/// The exchange's number for a connection.
pub type WireId = u64;

pub enum Up {
    Text(String),
    Ping,
    Close,
}

pub enum Down {
    Bytes(Vec<u8>),
    Closed,
}

pub enum Outcome {
    Opened(WireId),
    Answered(Response),
    Lost,
}

/// Each entry has the time at which it arrives, unless one before it is later.
struct Wire {
    latency: i64,
    up: VecDeque<(i64, Up)>,
    down: VecDeque<(i64, Down)>,
    held_until: i64,
    is_open_at_venue: bool,
}

/// A task of the supervisor at place `venue`. It is on its way out until it has an outcome, and then on its way back.
struct Call {
    venue: usize,
    task: Task,
    outcome: Option<Outcome>,
    arrives: i64,
}

pub struct Network {
    rng: Rng,
    now: i64,
    wires: BTreeMap<WireId, Wire>,
    calls: Vec<Call>,
    down_until: i64,
    pub source: Source,
}

impl Network {
    pub fn new(source: Source, rng: Rng) -> Self {
        Self { rng, now: Exchange::BEFORE_START, wires: BTreeMap::new(), calls: Vec::new(), down_until: 0, source }
    }

    /// Runs the exchange up to `now`, and carries what it sends and is sent.
    pub fn advance(&mut self, now: i64, exchange: &mut Exchange) {
        while let Some(due) = exchange.next_step().filter(|&due| due <= now) {
            if exchange.step().is_some() {
                self.collect(due, exchange);
            }
        }
        self.now = now;
        exchange.set_time(now);
        self.source.advance(now);
        self.wires.retain(|&id, wire| {
            while let Some((_, message)) = wire.up.pop_front_if(|entry| entry.0 <= now) {
                match message {
                    Up::Text(text) => exchange.command(id, &text),
                    Up::Ping => exchange.ping(id),
                    Up::Close => {
                        exchange.disconnect(id);
                        return false;
                    }
                }
            }
            true
        });
        for place in 0..self.calls.len() {
            if self.calls[place].outcome.is_none() && self.calls[place].arrives <= now {
                let (outcome, wait) = self.reach(&self.calls[place].task.clone(), exchange);
                (self.calls[place].outcome, self.calls[place].arrives) = (Some(outcome), now + wait + self.latency());
            }
        }
        self.collect(now, exchange);
    }

    fn latency(&mut self) -> i64 {
        self.rng.i64(MS..40 * MS)
    }

    fn reach(&mut self, task: &Task, exchange: &mut Exchange) -> (Outcome, i64) {
        if self.now < self.down_until {
            return (Outcome::Lost, if self.rng.u8(..8) == 0 { TIMEOUT } else { 0 });
        }
        if !matches!(task.job, Job::Connect { .. }) {
            let answer = exchange.get(&task.url, RETRY_AFTER);
            return answer.map_or((Outcome::Lost, 0), |(it, late)| (Outcome::Answered(it), late.as_nanos() as i64));
        }
        let outcome = exchange.connect(&task.url).map_or_else(Outcome::Answered, |id| {
            let (latency, (up, down)) = (self.latency(), Default::default());
            self.wires.insert(id, Wire { latency, up, down, held_until: 0, is_open_at_venue: true });
            Outcome::Opened(id)
        });
        (outcome, 0)
    }

    fn collect(&mut self, sent: i64, exchange: &mut Exchange) {
        for (&id, wire) in self.wires.iter_mut().filter(|entry| entry.1.is_open_at_venue) {
            let mut bytes = Vec::new();
            wire.is_open_at_venue = exchange.serve(id, &mut bytes);
            while !bytes.is_empty() {
                let rest =
                    bytes.split_off(if self.rng.u8(..8) == 0 { self.rng.usize(1..=bytes.len()) } else { bytes.len() });
                let arrives = sent + wire.latency + self.rng.i64(0..10 * MS);
                wire.down.push_back((arrives, Down::Bytes(std::mem::replace(&mut bytes, rest))));
            }
            wire.down.extend((!wire.is_open_at_venue).then_some((sent + wire.latency, Down::Closed)));
        }
    }

    pub fn send(&mut self, id: WireId, message: Up) {
        if let Some(wire) = self.wires.get_mut(&id) {
            wire.up.push_back((self.now + wire.latency, message));
        }
    }

    pub fn receive(&mut self, id: WireId) -> Option<Down> {
        let wire = self.wires.get_mut(&id).filter(|wire| wire.held_until <= self.now)?;
        wire.down.pop_front_if(|entry| entry.0 <= self.now).map(|entry| entry.1)
    }

    pub fn start(&mut self, venue: usize, task: Task) {
        let arrives = self.now + self.latency();
        self.calls.push(Call { venue, task, outcome: None, arrives });
    }

    pub fn finished(&mut self) -> Option<(usize, Task, Outcome)> {
        let place = self.calls.iter().position(|call| call.outcome.is_some() && call.arrives <= self.now)?;
        let Call { venue, task, outcome, .. } = self.calls.remove(place);
        Some((venue, task, outcome?))
    }

    pub fn visit_source(&mut self) -> Visit<'_> {
        self.source.visit(self.now >= self.down_until)
    }

    pub fn delay_one(&mut self, wait: i64) {
        let is_answered = |call: &&mut Call| matches!(call.outcome, Some(Outcome::Answered(_)));
        match self.rng.choice(self.calls.iter_mut()).filter(is_answered) {
            Some(call) => call.arrives += wait,
            None => self.rng.choice(self.wires.values_mut()).into_iter().for_each(|it| it.held_until = self.now + wait),
        }
    }

    pub fn cut_one(&mut self, exchange: &mut Exchange) {
        if let Some((&id, wire)) = self.rng.choice(self.wires.iter_mut()) {
            wire.down.retain(|entry| matches!(entry.1, Down::Closed));
            exchange.disconnect(id);
        }
    }

    /// The appliance's process has ended.
    pub fn abandon(&mut self, exchange: &mut Exchange) {
        self.calls.clear();
        std::mem::take(&mut self.wires).into_keys().for_each(|id| exchange.disconnect(id));
    }

    pub fn go_down(&mut self, wait: i64) {
        self.down_until = self.now + wait;
    }
}
