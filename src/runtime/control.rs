//! The cold thread: it carries out what the supervisors decide, and gathers latency samples and events.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::event_log::EventLog;
use super::feed_thread::{Command, ShardHandle, join};
use crate::config::Config;
use crate::feed::{Action, Answer, Failure, Feed, Job, Keepalive, Supervisor, Task};
use crate::monitor::{FeedReport, Monitor};
use crate::net::{Client, Connection};
use crate::venue::Venue;

/// Hot threads wake nobody, so their rings are looked at this often.
const VISIT_EVERY: Duration = Duration::from_millis(5);

pub struct Control {
    venues: Vec<VenueControl>,
    shards: Vec<ShardHandle>,
    /// By shard: commands that its ring had no room for.
    unsent: Vec<VecDeque<Command>>,
    last_connection: u32,
    outcomes: (mpsc::Sender<Outcome>, mpsc::Receiver<Outcome>),
    monitor: Monitor,
    events: EventLog,
    started: Instant,
}

struct VenueControl {
    supervisor: Supervisor,
    /// Both by the supervisor's feed numbers.
    feeds: Arc<[Feed]>,
    clients: Vec<Arc<Client>>,
}

struct Outcome {
    venue: usize,
    task: Task,
    result: Result<Done, Failure>,
}

enum Done {
    Fetched(Answer),
    Opened(Box<Connection>),
}

impl Control {
    pub fn new(
        config: &Config,
        shards: Vec<ShardHandle>,
        mut monitor: Monitor,
        tables_dir: &Path,
    ) -> anyhow::Result<Self> {
        let mut venues = Vec::<VenueControl>::new();
        for name in crate::venue::names() {
            let feeds: Arc<[Feed]> =
                config.feeds.iter().filter(|feed| feed.venue.traits().name == name).cloned().collect();
            if !feeds.is_empty() {
                let client =
                    |it: &Feed| Client::new(&it.settings.extra_roots, it.settings.source_address).map(Arc::new);
                let clients = feeds.iter().map(client).collect::<Result<_, _>>()?;
                let mut supervisor = Supervisor::new(feeds.clone(), fastrand::u64(..));
                venues.iter().for_each(|earlier| supervisor.share_limits_with(&earlier.supervisor));
                venues.push(VenueControl { supervisor, feeds, clients });
            }
        }
        monitor.report_feeds(config.feeds.iter().map(|feed| FeedReport {
            name: feed.venue.traits().name,
            feed,
            paused: false,
        }));
        Ok(Self {
            venues,
            unsent: shards.iter().map(|_| VecDeque::new()).collect(),
            shards,
            last_connection: 0,
            outcomes: mpsc::channel(),
            monitor,
            events: EventLog::open(tables_dir)?,
            started: Instant::now(),
        })
    }

    pub fn run(mut self, stop: &AtomicBool) -> anyhow::Result<()> {
        let has_died =
            |shard: &ShardHandle| shard.outlets.threads.iter().chain([&shard.thread]).any(|it| it.is_finished());
        while !stop.load(Ordering::Relaxed) && !self.shards.iter().any(has_died) {
            self.listen_to_shards();
            self.act();
            self.monitor.visit();
            self.events.follow();
            if let Ok(outcome) = self.outcomes.1.recv_timeout(VISIT_EVERY) {
                self.finish(outcome);
            }
        }
        self.shut_down()
    }

    fn now(&self) -> i64 {
        self.started.elapsed().as_nanos() as i64
    }

    fn listen_to_shards(&mut self) {
        let now = self.now();
        for (index, shard) in self.shards.iter_mut().enumerate() {
            while let Ok(number) = shard.closed.pop() {
                self.venues.iter_mut().for_each(|venue| venue.supervisor.closed(number, now));
            }
            while let Ok(request) = shard.outlets.requests.pop() {
                self.venues.iter_mut().for_each(|venue| venue.supervisor.request(request, now));
            }
            self.monitor.take(index, &mut shard.outlets.samples, &shard.outlets.meters);
        }
    }

    fn act(&mut self) {
        let now = self.now();
        for (index, VenueControl { supervisor, feeds, clients }) in self.venues.iter_mut().enumerate() {
            let venue = feeds[0].venue;
            for action in supervisor.actions(now) {
                let (feed, command) = match action {
                    Action::Start(task) => {
                        start(index, venue, clients[task.feed].clone(), task, &self.outcomes.0);
                        continue;
                    }
                    Action::Send { feed, connection, text } => (feed, Command::Send { connection, text }),
                    Action::Close { feed, connection, .. } => (feed, Command::Close { connection }),
                    Action::Input { feed, connection, kind, payload } => {
                        (feed, Command::Input { venue: venue.traits().name, connection, kind, payload })
                    }
                };
                self.unsent[feeds[feed].shard].push_back(command);
            }
        }
        for (shard, unsent) in self.shards.iter_mut().zip(&mut self.unsent) {
            while let Some(command) = unsent.pop_front_if(|_| !shard.commands.is_full()) {
                let _ = shard.commands.push(command);
            }
        }
    }

    fn finish(&mut self, Outcome { venue, task, result }: Outcome) {
        let now = self.now();
        let VenueControl { supervisor, feeds, .. } = &mut self.venues[venue];
        let answer = result.map(|done| match done {
            Done::Fetched(answer) => answer,
            Done::Opened(connection) => {
                self.last_connection += 1;
                let (feed, number, url) = (&feeds[task.feed], self.last_connection, task.url.clone());
                let traits = feed.venue.traits();
                let keepalive = Keepalive::new(feed.settings.timeout, traits.ping);
                self.unsent[feed.shard].push_back(Command::Attach {
                    venue: traits.name,
                    number,
                    url,
                    keepalive,
                    connection,
                });
                Answer::Opened(number)
            }
        });
        supervisor.finished(task, answer, now);
    }

    fn shut_down(mut self) -> anyhow::Result<()> {
        let stopped: Vec<_> =
            self.shards.into_iter().map(|shard| (shard.thread, shard.outlets, shard.closed)).collect();
        let mut result = Ok(());
        for (index, (feed_thread, mut outlets, _closed)) in stopped.into_iter().enumerate() {
            for thread in [feed_thread].into_iter().chain(outlets.threads.into_iter().rev()) {
                result = result.and(join(thread));
            }
            self.monitor.take(index, &mut outlets.samples, &outlets.meters);
        }
        self.events.follow();
        result.and(self.monitor.finish())
    }
}

/// Each task blocks, so it gets a thread for as long as it takes.
fn start(index: usize, venue: &'static dyn Venue, client: Arc<Client>, task: Task, outcomes: &mpsc::Sender<Outcome>) {
    let (own_outcomes, own_task) = (outcomes.clone(), task.clone());
    let work = move || {
        let result = perform(&own_task, venue, &client);
        // Nobody listens after a shutdown.
        let _ = own_outcomes.send(Outcome { venue: index, task: own_task, result });
    };
    if let Err(cause) = std::thread::Builder::new().name("request".into()).spawn(work) {
        let _ = outcomes.send(Outcome { venue: index, task, result: Err(Failure::because(cause)) });
    }
}

fn perform(Task { job, url, .. }: &Task, venue: &dyn Venue, client: &Client) -> Result<Done, Failure> {
    if let Job::Connect { .. } = job {
        return client.connect(url, venue).map(|connection| Done::Opened(Box::new(connection)));
    }
    let body = client.get(url, venue)?;
    // Lists run to megabytes, so they are read here and not on a hot thread.
    match venue.listings(url, &body) {
        Some(Ok(page)) => Ok(Done::Fetched(Answer::Page(page))),
        Some(Err(cause)) => Err(Failure::because(format!("not an instrument list: {cause}"))),
        None => Ok(Done::Fetched(Answer::Body(body))),
    }
}
