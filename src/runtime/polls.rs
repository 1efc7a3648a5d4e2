//! The polls at work: their loads run on threads, and what those bring becomes commands for the shards.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};

use super::control::Order;
use super::feed_thread::Command;
use super::venues::{Addressed, Venues};
use crate::market::POLL_VENUE;
use crate::net::Client;
use crate::os::system_time;
use crate::poll::{Endpoint, Fault, Input, Load, Outcome, Poll, Report, Schedule, Watermarks};

pub struct Polls {
    schedule: Schedule,
    clients: HashMap<String, Arc<Client>>,
    orders: mpsc::Sender<Order>,
}

/// All the polls that there are to be, with the clients of those that ask a server.
pub struct Sources {
    polls: Vec<Arc<Poll>>,
    clients: HashMap<String, Arc<Client>>,
}

pub struct Finished {
    poll: Arc<Poll>,
    result: Result<Outcome, Fault>,
}

impl Sources {
    pub fn new(polls: &[Arc<Poll>]) -> anyhow::Result<Self> {
        let mut clients = HashMap::new();
        for (poll, endpoint) in polls.iter().filter_map(|poll| Some((poll, poll.source.endpoint()?))) {
            clients.insert(poll.name.clone(), Arc::new(Client::new(&endpoint.extra_roots, endpoint.source_address)?));
        }
        Ok(Self { polls: polls.to_vec(), clients })
    }
}

impl Polls {
    /// What comes of each load is sent to `orders`, for [`Self::finish`].
    pub fn new(watermarks: Watermarks, orders: mpsc::Sender<Order>) -> Self {
        Self { schedule: Schedule::new(watermarks, fastrand::u64(..)), clients: HashMap::new(), orders }
    }

    pub fn reports(&self) -> impl Iterator<Item = Report> {
        self.schedule.reports()
    }

    /// The commands must reach the shards before their reload.
    pub fn change(&mut self, Sources { polls, clients }: Sources) -> Vec<Addressed> {
        self.clients = clients;
        commands(self.schedule.change(&polls, system_time()))
    }

    pub fn set_paused(&mut self, name: &str, is_paused: bool) -> Vec<Addressed> {
        commands(self.schedule.set_paused(name, is_paused))
    }

    /// `has_room` says whether a shard has dealt with most of what it was given.
    pub fn act(&mut self, now: i64, venues: &Venues, has_room: impl Fn(usize) -> bool) -> Vec<Addressed> {
        let (time, budgets) = (system_time(), |poll: &Poll, at: &Endpoint| venues.budget_at(&at.origin, &poll.venue));
        let inputs = self.schedule.inputs(now, time, has_room);
        self.schedule.loads(now, time, &budgets).into_iter().for_each(|load| self.start(load));
        commands(inputs)
    }

    fn start(&self, load: Load) {
        let (poll, client, orders) =
            (load.poll.clone(), self.clients.get(&load.poll.name).cloned(), self.orders.clone());
        // Nobody listens after a shutdown.
        let work =
            move || _ = orders.send(Order::Loaded(Finished { result: load.run(client.as_deref()), poll: load.poll }));
        if let Err(cause) = std::thread::Builder::new().name("poll".into()).spawn(work) {
            let _ = self.orders.send(Order::Loaded(Finished { poll, result: Err(Fault::failed(cause)) }));
        }
    }

    pub fn finish(&mut self, Finished { poll, result }: Finished, now: i64, venues: &Venues) -> Vec<Addressed> {
        commands(self.schedule.finished(&poll, result, now, &|poll, at| venues.budget_at(&at.origin, &poll.venue)))
    }
}

fn commands(inputs: Vec<Input>) -> Vec<Addressed> {
    let command =
        |Input { shard, kind, payload }| (shard, Command::Input { venue: POLL_VENUE, connection: 0, kind, payload });
    inputs.into_iter().map(command).collect()
}
