//! The cold thread: it carries out what the supervisors decide, and gathers latency samples and events.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::event_log::EventLog;
use super::feed_thread::{Command, ShardHandle, join};
use crate::capture::Kind;
use crate::config::Config;
use crate::feed::{Failure, Feed, Job, Supervisor, Task};
use crate::net::{Client, Connection};
use crate::report::latency::Recorder;

/// Hot threads wake nobody, so their rings are looked at this often.
const VISIT_EVERY: Duration = Duration::from_millis(5);

pub struct Control {
    venues: Vec<VenueControl>,
    shards: Vec<ShardHandle>,
    /// By shard: commands that its ring had no room for.
    unsent: Vec<VecDeque<Command>>,
    /// The venue and the socket of each open connection, by its number.
    connections: HashMap<u32, (usize, usize)>,
    last_connection: u32,
    outcomes: (mpsc::Sender<Outcome>, mpsc::Receiver<Outcome>),
    latency: Recorder,
    events: EventLog,
    started: Instant,
}

struct VenueControl {
    supervisor: Supervisor,
    /// Both by the supervisor's feed numbers.
    feeds: Arc<[Feed]>,
    clients: Vec<Arc<Client>>,
    /// The last metadata that was passed on.
    metadata: String,
}

struct Outcome {
    venue: usize,
    task: Task,
    result: Result<Answer, Failure>,
}

enum Answer {
    Body(String),
    Opened(Box<Connection>),
}

impl Control {
    pub fn new(
        config: &Config,
        shards: Vec<ShardHandle>,
        latency: Recorder,
        tables_dir: &Path,
    ) -> anyhow::Result<Self> {
        let mut venues = Vec::new();
        for name in crate::venue::names() {
            let feeds: Arc<[Feed]> = config.feeds.iter().filter(|feed| feed.venue.name() == name).cloned().collect();
            if !feeds.is_empty() {
                let clients =
                    feeds.iter().map(|feed| Client::new(&feed.extra_roots).map(Arc::new)).collect::<Result<_, _>>()?;
                venues.push(VenueControl {
                    supervisor: Supervisor::new(&feeds, fastrand::u64(..)),
                    feeds,
                    clients,
                    metadata: String::new(),
                });
            }
        }
        Ok(Self {
            venues,
            unsent: shards.iter().map(|_| VecDeque::new()).collect(),
            shards,
            connections: HashMap::new(),
            last_connection: 0,
            outcomes: mpsc::channel(),
            latency,
            events: EventLog::open(tables_dir)?,
            started: Instant::now(),
        })
    }

    pub fn run(mut self, stop: &AtomicBool) -> anyhow::Result<()> {
        let has_died =
            |shard: &ShardHandle| shard.outlets.threads.iter().chain([&shard.thread]).any(|it| it.is_finished());
        while !stop.load(Ordering::Relaxed) && !self.shards.iter().any(has_died) {
            self.visit_shards();
            self.start_tasks();
            self.latency.save_if_due();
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

    fn visit_shards(&mut self) {
        let now = self.now();
        for (shard, unsent) in self.shards.iter_mut().zip(&mut self.unsent) {
            while let Some((venue, socket)) =
                shard.closed.pop().ok().and_then(|number| self.connections.remove(&number))
            {
                self.venues[venue].supervisor.closed(socket, now);
            }
            while let Ok(request) = shard.outlets.requests.pop() {
                self.venues.iter_mut().for_each(|venue| venue.supervisor.request(request, now));
            }
            while let Some(command) = unsent.pop_front_if(|_| !shard.commands.is_full()) {
                let _ = shard.commands.push(command);
            }
            self.latency.take(&mut shard.outlets.samples);
        }
    }

    /// Each task blocks, so it gets a thread for as long as it takes.
    fn start_tasks(&mut self) {
        let now = self.now();
        for (index, venue) in self.venues.iter_mut().enumerate() {
            while let Some(task) = venue.supervisor.next_task(now) {
                let (feeds, client) = (venue.feeds.clone(), venue.clients[task.feed].clone());
                let (outcomes, own_task) = (self.outcomes.0.clone(), task.clone());
                let work = move || {
                    let result = perform(&own_task, &feeds, &client);
                    // Nobody listens after a shutdown.
                    let _ = outcomes.send(Outcome { venue: index, task: own_task, result });
                };
                if let Err(cause) = std::thread::Builder::new().name("request".into()).spawn(work) {
                    let result = Err(Failure { reason: format!("cannot start a thread: {cause}"), retry_after: None });
                    let _ = self.outcomes.0.send(Outcome { venue: index, task, result });
                }
            }
        }
    }

    fn finish(&mut self, Outcome { venue: index, task: Task { job, feed, url }, result }: Outcome) {
        let now = self.now();
        let control = &mut self.venues[index];
        if !control.supervisor.finished(job, result.as_ref().err(), now) {
            return;
        }
        let (venue, Feed { shard, timeout, .. }) = (control.feeds[feed].venue.name(), &control.feeds[feed]);
        let response = |body: &str| Command::Input { venue, kind: Kind::Http, payload: format!("{url}\t{body}") };
        match (job, result) {
            (_, Err(Failure { reason, .. })) => {
                self.unsent[*shard].push_back(Command::Input {
                    venue,
                    kind: Kind::Failed,
                    payload: format!("{reason}: {url}"),
                });
            }
            (Job::Connect { socket }, Ok(Answer::Opened(connection))) => {
                self.last_connection += 1;
                let number = self.last_connection;
                self.connections.insert(number, (index, socket));
                self.unsent[*shard].push_back(Command::Attach { venue, number, url, timeout: *timeout, connection });
            }
            (Job::Metadata, Ok(Answer::Body(body))) if body != control.metadata => {
                for (shard, unsent) in self.unsent.iter_mut().enumerate() {
                    unsent.extend(control.feeds.iter().any(|feed| feed.shard == shard).then(|| response(&body)));
                }
                control.metadata = body;
            }
            (Job::Snapshot { .. }, Ok(Answer::Body(body))) => self.unsent[*shard].push_back(response(&body)),
            _ => {}
        }
    }

    fn shut_down(mut self) -> anyhow::Result<()> {
        let stopped: Vec<_> =
            self.shards.into_iter().map(|shard| (shard.thread, shard.outlets, shard.closed)).collect();
        let mut result = Ok(());
        for (feed_thread, mut outlets, _closed) in stopped {
            for thread in [feed_thread].into_iter().chain(outlets.threads.into_iter().rev()) {
                result = result.and(join(thread));
            }
            self.latency.take(&mut outlets.samples);
        }
        self.events.follow();
        result.and(self.latency.save())
    }
}

fn perform(task: &Task, feeds: &[Feed], client: &Client) -> Result<Answer, Failure> {
    match task.job {
        Job::Connect { .. } => client.connect(&task.url).map(|connection| Answer::Opened(Box::new(connection))),
        Job::Snapshot { .. } => client.get(&task.url).map(Answer::Body),
        Job::Metadata => {
            let symbols: Vec<_> =
                feeds.iter().flat_map(|feed| &feed.subscription.symbols).map(String::as_str).collect();
            let trimmed = feeds[task.feed].venue.trim_metadata(&client.get(&task.url)?, &symbols);
            trimmed
                .map(Answer::Body)
                .map_err(|cause| Failure { reason: format!("not an instrument list: {cause}"), retry_after: None })
        }
    }
}
