//! An appliance that records, its simulated exchange, and a reader that follows it through reloads and restarts.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tickwell::capture::Line;
use tickwell::pipeline::{Change, Core, Output, Plan};
use tickwell::recording::{Beginning, Ending, Input, Player, Span};
use tickwell::sim::{Server, Synthetic, Truth, write_capture};
use tickwell_tables::rows::{BOOKS, TRADES, instrument_id};
use tickwell_tables::{Poll, Reader, Start, Tables};

use crate::support::inputs::market;
use crate::support::live::options;
use crate::support::process::{Process, Scratch, eventually};
use crate::support::rows::{Published, Row};

pub const RECORD: &str = "[record]\ndir = 'recordings'\n";

pub struct Site {
    pub scratch: Scratch,
    pub server: Server,
    market: Synthetic,
    process: Option<Process>,
    readers: BTreeMap<String, Reader>,
    pub rows: Published,
}

impl Site {
    /// The market lasts longer than a test is patient.
    pub fn new(instruments: &[&str], speed: f64) -> Self {
        let market = market(5, instruments, (120.0 * speed) as u64);
        let server =
            Server::start(tickwell::sim::Options { wait_for_subscribers: false, ..options(&market, speed) }).unwrap();
        Self {
            scratch: Scratch::new(),
            server,
            market,
            process: None,
            readers: BTreeMap::new(),
            rows: Published::default(),
        }
    }

    /// A feed for each venue among `instruments`, with the further `keys`.
    pub fn feeds(&self, instruments: &[&str], keys: &str) -> String {
        let section = |served: tickwell::sim::ServedFeed| {
            let symbols: Vec<_> =
                instruments.iter().filter_map(|it| it.strip_prefix(&format!("{}:", served.venue))).collect();
            let (venue, ws, rest) = (served.venue, served.ws_url, served.rest_url);
            let feed =
                format!("[[feed]]\nvenue = '{venue}'\nsymbols = {symbols:?}\nws_url = '{ws}'\nrest_url = '{rest}'\n");
            (!symbols.is_empty()).then(|| format!("{feed}max_lag = '60s'\n{keys}\n"))
        };
        self.server.feeds().into_iter().filter_map(section).collect()
    }

    pub fn configure(&self, config: &str) {
        self.scratch.write("tickwell.toml", format!("{config}\n[tables]\ndir = 'tables'\n"));
    }

    pub fn start(&mut self, config: &str) {
        self.configure(config);
        self.adopt(self.scratch.start("run"));
    }

    pub fn adopt(&mut self, mut process: Process) {
        process.wait_for_log("publishing");
        self.process = Some(process);
        self.catch_up();
    }

    pub fn process(&mut self) -> &mut Process {
        self.process.as_mut().unwrap()
    }

    #[track_caller]
    pub fn reload(&mut self, config: &str) {
        self.configure(config);
        self.scratch.exits(0, "reload");
        self.catch_up();
    }

    #[track_caller]
    pub fn stop(&mut self) {
        self.scratch.exits(0, "stop");
        self.process().exits(0);
        self.catch_up();
    }

    pub fn kill(&mut self) {
        self.process().kill();
        self.catch_up();
    }

    pub fn tables(&self) -> Tables {
        Tables::open(self.scratch.path("tables")).unwrap()
    }

    /// Missing a row fails the test.
    pub fn catch_up(&mut self) -> &Published {
        let tables = self.tables();
        let names = tables.names().unwrap();
        for name in names.iter().filter(|name| !tickwell::monitor::rows::TABLES.contains(&name.as_str())) {
            self.readers.entry(name.clone()).or_insert_with(|| tables.reader(name, Start::Oldest).unwrap());
        }
        for (name, reader) in &mut self.readers {
            let (mut schema, rows) = (Arc::new(reader.schema().clone()), self.rows.0.entry(name.clone()).or_default());
            loop {
                match reader.poll() {
                    Ok(Poll::Row(words)) => rows.push(Row::new(&schema, words)),
                    Ok(Poll::Restarted) => schema = Arc::new(reader.schema().clone()),
                    Ok(Poll::Empty) => break,
                    Err(_) if !names.contains(name) => break,
                    other => panic!("{name}: {other:?}"),
                }
            }
        }
        &self.rows
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Published) -> bool) {
        let has_held = eventually(|| condition(self.catch_up()) || self.process().has_ended());
        assert!(has_held && !self.process().has_ended(), "never {what}:\n{}", self.process().stderr());
    }

    /// Returns when each instrument has had a valid book and `trades` trades since the call.
    #[track_caller]
    pub fn flow(&mut self, instruments: &[&str], trades: usize) {
        let since = [BOOKS, TRADES].map(|table| self.catch_up()[table].len());
        self.wait_until("flowing", |rows| {
            instruments.iter().map(|name| id(name) as i64).all(|id| {
                let is_own = |row: &&Row| row.int("instrument") == id;
                rows[BOOKS][since[0]..].iter().rfind(is_own).is_some_and(|row| row.is("valid"))
                    && rows[TRADES][since[1]..].iter().filter(is_own).count() >= trades
            })
        });
    }

    /// Oldest first, shard by shard.
    pub fn files(&self) -> Vec<PathBuf> {
        let entries = self.scratch.path("recordings").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = entries.filter(|path| first_event_id(path).is_some()).collect();
        files.sort_by_key(|path| first_event_id(path));
        files
    }

    pub fn truths(&self) -> Vec<Truth> {
        write_capture(&self.market, &mut std::io::sink()).unwrap()
    }
}

pub fn id(name: &str) -> u64 {
    name.split_once(':').map(|(venue, symbol)| instrument_id(venue, symbol)).unwrap()
}

pub fn first_event_id(file: &Path) -> Option<i64> {
    file.to_str()?.strip_suffix(".cap.zst")?.rsplit('-').next()?.parse().ok()
}

/// The rows that pass `keep`, with each shard's together.
pub fn select(rows: &Published, keep: impl Fn(&str, &Row) -> bool) -> Published {
    let table = |(name, rows): (&String, &Vec<Row>)| {
        let mut rows: Vec<_> = rows.iter().filter(|row| keep(name, row)).cloned().collect();
        rows.sort_by_key(|row| row.int("event_id") >> 56);
        (!rows.is_empty()).then(|| (name.clone(), rows))
    };
    Published(rows.0.iter().filter_map(table).collect())
}

/// Bit for bit and with their event ids, but for `publish_time`.
#[track_caller]
pub fn assert_equal(replayed: &Published, live: &Published) {
    let [replayed, live] = [replayed, live].map(|rows| select(rows, |_, _| true));
    assert_eq!(replayed.0.keys().collect::<Vec<_>>(), live.0.keys().collect::<Vec<_>>());
    for (name, rows) in &replayed.0 {
        for (row, other) in rows.iter().zip(&live[name]) {
            assert!(row.result(0) == other.result(0), "{name}:\n{row:?}\n{other:?}");
        }
        assert_eq!(rows.len(), live[name].len(), "the number of rows of {name}");
    }
}

/// What the files give, without the bars that only the end of the input would flush.
pub fn replay(files: &[PathBuf]) -> Published {
    let mut player = Collector::default();
    Input::open(files).unwrap().play(None, Span::ALL, &mut player).unwrap();
    player.rows
}

#[derive(Default)]
struct Collector {
    lanes: HashMap<usize, (Core, Arc<Plan>)>,
    rows: Published,
}

fn keep(rows: &mut Published, plan: &Plan, output: &mut Output) -> anyhow::Result<()> {
    for (place, words) in output.rows.iter_mut().flat_map(|rows| rows.iter_mut()) {
        let table = &plan.tables[usize::from(place.table)];
        rows.0.entry(table.name.clone()).or_default().push(Row::new(&Arc::new(table.schema.clone()), words));
    }
    Ok(())
}

impl Player for Collector {
    fn begin(&mut self, lane: usize, beginning: Beginning) -> anyhow::Result<()> {
        self.lanes.insert(lane, (beginning.core, beginning.plan));
        Ok(())
    }

    fn input(&mut self, lane: usize, line: &Line) -> anyhow::Result<()> {
        let (core, plan) = self.lanes.get_mut(&lane).unwrap();
        keep(&mut self.rows, plan, core.input(plan, line)?)
    }

    fn reload(&mut self, lane: usize, change: Change, recv_time: i64) -> anyhow::Result<()> {
        let (core, plan) = self.lanes.get_mut(&lane).unwrap();
        let old = std::mem::replace(plan, change.plan.clone());
        keep(&mut self.rows, &old, core.reload(&old, change, recv_time))
    }

    fn end(&mut self, lane: usize, how: Ending) -> anyhow::Result<()> {
        let (mut core, plan) = self.lanes.remove(&lane).unwrap();
        if how == Ending::Stopped { keep(&mut self.rows, &plan, core.end(&plan)) } else { Ok(()) }
    }
}

pub fn feature(name: &str, input: &str, formula: &str) -> String {
    format!("[[feature]]\nname = '{name}'\ninput = '{input}'\nformula = \"{formula}\"\n")
}
