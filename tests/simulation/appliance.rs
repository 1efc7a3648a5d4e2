//! The supervisors, the polls and the core, joined as `runtime` joins them. The seed stands in for the threads' scheduler.

use std::collections::VecDeque;

use fastrand::Rng;
use tickwell::capture::Kind;
use tickwell::config::Config;
use tickwell::feed::{Action, Answer, Failure, Job, Keepalive, Supervisor, Task, Verdict};
use tickwell::market::POLL_VENUE;
use tickwell::net::{Deframer, Incoming};
use tickwell::poll::{self, Schedule, Watermarks};
use tickwell::sim::Response;
use tickwell::stream::Order;
use tickwell::venue::Venue;

use crate::inputs::Inputs;
use crate::network::{Down, Network, Outcome, Up, WireId};
use crate::polls::Polls;
use crate::support::SECOND;

pub struct Appliance {
    rng: Rng,
    venues: Vec<VenueControl>,
    polls: Polls,
    last_connection: u32,
    next_config: Option<Config>,
    /// What the two threads have yet to hear from each other.
    commands: VecDeque<Command>,
    closed: Vec<u32>,
    links: Vec<Link>,
    pub inputs: Inputs,
}

struct VenueControl {
    supervisor: Supervisor,
    /// The end of the last `Retry-After`.
    banned_until: i64,
}

enum Command {
    Attach(Link, String),
    Act(&'static str, Action),
    Polled(poll::Input),
    Stream(String),
    Reload(Box<Config>),
}

struct Link {
    number: u32,
    wire: WireId,
    venue: &'static str,
    frames: Deframer,
    keepalive: Keepalive,
    ended: Option<String>,
}

impl Appliance {
    pub fn start(inputs: Inputs, watermarks: Watermarks, mut rng: Rng) -> Self {
        let mut venues = Vec::<VenueControl>::new();
        for feed in &inputs.config.feeds {
            let mut supervisor = Supervisor::new([feed.clone()].into(), rng.u64(..));
            venues.iter().for_each(|earlier| supervisor.share_limits_with(&earlier.supervisor));
            venues.push(VenueControl { supervisor, banned_until: 0 });
        }
        let mut polls = Polls::new(Schedule::new(watermarks, rng.u64(..)), rng.fork());
        polls.schedule.change(&inputs.config.polls, inputs.now);
        let (commands, closed, links) = Default::default();
        Self { rng, venues, polls, last_connection: 0, next_config: None, commands, closed, links, inputs }
    }

    /// It takes effect once no task is under way.
    pub fn reload(&mut self, config: Config) {
        self.next_config = Some(config);
    }

    pub fn is_reloading(&self) -> bool {
        self.next_config.is_some() || self.commands.iter().any(|command| matches!(command, Command::Reload(_)))
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        let supervisor = &mut self.venues[0].supervisor;
        supervisor.set_paused(&supervisor.feeds()[0].name.clone(), is_paused);
    }

    pub fn set_poll_paused(&mut self, name: &str, is_paused: bool) {
        self.commands.extend(self.polls.schedule.set_paused(name, is_paused).into_iter().map(Command::Polled));
    }

    pub fn set_stream_paused(&mut self, name: &str, is_paused: bool) {
        self.commands.push_back(Command::Stream(if is_paused { Order::Pause } else { Order::Resume }.payload(name)));
    }

    pub fn stop(&mut self, network: &mut Network) {
        self.links.iter_mut().for_each(|link| link.ended = Some("shutting down".into()));
        self.drop_ended_links(network);
        self.inputs.end();
    }

    pub fn is_connected(&self) -> bool {
        !self.links.is_empty()
    }

    /// Does what has come up by `now`.
    pub fn run(&mut self, now: i64, network: &mut Network) {
        self.inputs.tick(now);
        if self.rng.u8(..4) > 0 {
            self.control(now, network);
        }
        while self.take_one(network) {
            self.drop_ended_links(network);
        }
        for link in &mut self.links {
            match link.keepalive.check(self.inputs.now) {
                Verdict::Fine => {}
                Verdict::Ping(text) => network.send(link.wire, text.map_or(Up::Ping, |text| Up::Text(text.into()))),
                Verdict::Dead => link.ended = Some("silent".into()),
            }
        }
        self.drop_ended_links(network);
        let time = self.inputs.now;
        self.inputs.archive.iter_mut().for_each(|archive| archive.run(now, time));
    }

    /// A round of the cold thread.
    fn control(&mut self, now: i64, network: &mut Network) {
        while let Some((venue, task, outcome)) = network.finished() {
            self.finish(venue, task, outcome, now);
        }
        for (place, VenueControl { supervisor, banned_until }) in self.venues.iter_mut().enumerate() {
            self.closed.iter().for_each(|&number| supervisor.closed(number, now));
            self.inputs.requests.iter().for_each(|&request| supervisor.request(request, now));
            let venue = supervisor.feeds()[0].venue.traits().name;
            for action in supervisor.actions(now) {
                let Action::Start(task) = action else {
                    self.commands.push_back(Command::Act(venue, action));
                    continue;
                };
                assert!(
                    now >= *banned_until || matches!(task.job, Job::Connect { .. }),
                    "{task:?} ignores Retry-After"
                );
                network.start(place, task);
            }
        }
        self.closed.clear();
        self.inputs.requests.clear();
        self.commands.extend(self.polls.round(now, self.inputs.now, network).into_iter().map(Command::Polled));
        if self.next_config.is_some()
            && self.venues.iter_mut().filter_map(|it| (!it.supervisor.hold()).then_some(())).count() == 0
        {
            self.carry_out_reload(now);
        }
    }

    fn carry_out_reload(&mut self, now: i64) {
        let config = self.next_config.take().unwrap();
        for (VenueControl { supervisor, .. }, feed) in self.venues.iter_mut().zip(&config.feeds) {
            for (_, connection) in supervisor.reload([feed.clone()].into(), now) {
                let close = Action::Close { feed: 0, connection, reason: "removed" };
                self.commands.push_back(Command::Act(feed.venue.traits().name, close));
            }
        }
        self.commands
            .extend(self.polls.schedule.change(&config.polls, self.inputs.now).into_iter().map(Command::Polled));
        self.commands.push_back(Command::Reload(Box::new(config)));
    }

    fn finish(&mut self, venue: usize, task: Task, outcome: Outcome, now: i64) {
        let VenueControl { supervisor, banned_until } = &mut self.venues[venue];
        let feed = &supervisor.feeds()[task.feed];
        let result = match outcome {
            Outcome::Lost => Err(Failure::because("no answer")),
            Outcome::Answered(response) => read(feed.venue, &task.url, response),
            Outcome::Opened(wire) => {
                self.last_connection += 1;
                let (number, traits) = (self.last_connection, feed.venue.traits());
                let keepalive = Keepalive::new(feed.settings.timeout, traits.ping);
                let link =
                    Link { number, wire, venue: traits.name, frames: Deframer::default(), keepalive, ended: None };
                self.commands.push_back(Command::Attach(link, task.url.clone()));
                Ok(Answer::Opened(number))
            }
        };
        if let Err(Failure { retry_after: Some(wait), .. }) = result {
            *banned_until = now + wait;
        }
        supervisor.finished(task, result, now);
    }

    /// The feed thread takes one command, or one read of a socket. Says whether there was any.
    fn take_one(&mut self, network: &mut Network) -> bool {
        let sources = self.links.len() + 1;
        let first = self.rng.usize(..sources);
        (first..first + sources).any(|source| match self.links.get_mut(source % sources) {
            Some(link) => network.receive(link.wire).map(|read| link.take(read, &mut self.inputs)).is_some(),
            None => self.commands.pop_front().map(|command| self.obey(command, network)).is_some(),
        })
    }

    fn obey(&mut self, command: Command, network: &mut Network) {
        let place_of = |connection| self.links.iter().position(|link| link.number == connection);
        match command {
            Command::Attach(mut link, url) => {
                self.inputs.give(link.venue, link.number, Kind::Open, &url);
                link.keepalive.heard(self.inputs.now);
                self.links.push(link);
            }
            Command::Act(venue, Action::Input { connection, kind, payload, .. }) => {
                if connection == 0 || place_of(connection).is_some() {
                    self.inputs.give(venue, connection, kind, &payload);
                }
            }
            Command::Act(venue, Action::Send { connection, text, .. }) => {
                if let Some(place) = place_of(connection) {
                    self.inputs.give(venue, connection, Kind::Sent, &text);
                    network.send(self.links[place].wire, Up::Text(text));
                }
            }
            Command::Act(_, Action::Close { connection, reason, .. }) => {
                place_of(connection).into_iter().for_each(|place| self.links[place].ended = Some(reason.into()));
            }
            Command::Polled(poll::Input { kind, payload, .. }) => self.inputs.give(POLL_VENUE, 0, kind, &payload),
            Command::Stream(payload) => self.inputs.order(&payload),
            Command::Reload(config) => self.inputs.reload(*config),
            Command::Act(_, Action::Start(_)) => unreachable!("tasks go to the network"),
        }
    }

    fn drop_ended_links(&mut self, network: &mut Network) {
        for link in self.links.extract_if(.., |link| link.ended.is_some()) {
            self.inputs.give(link.venue, link.number, Kind::Close, &link.ended.unwrap_or_default());
            network.send(link.wire, Up::Close);
            self.closed.push(link.number);
        }
    }
}

fn read(venue: &dyn Venue, url: &str, Response { status, body, retry_after }: Response) -> Result<Answer, Failure> {
    if status != 200 || venue.rejection(&body).is_some() {
        let retry_after = retry_after.map(|seconds| i64::from(seconds) * SECOND);
        return Err(Failure { reason: format!("HTTP {status} {body}"), retry_after });
    }
    Ok(match venue.listings(url, &body) {
        Some(page) => Answer::Page(page.expect("the exchange's list can be read")),
        None => Answer::Body(body),
    })
}

impl Link {
    fn take(&mut self, read: Down, inputs: &mut Inputs) {
        let Down::Bytes(bytes) = read else { return self.ended = Some("closed by the server".into()) };
        let mut deliver = |incoming: Incoming| match incoming {
            Incoming::Text(text) => inputs.give(self.venue, self.number, Kind::Recv, text),
            Incoming::Refused(why) => inputs.give(self.venue, self.number, Kind::Refused, why),
        };
        self.ended = self.frames.push(&bytes, &mut deliver).err();
        self.keepalive.heard(inputs.now);
    }
}
