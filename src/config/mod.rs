//! `tickwell.toml`: read, checked as a whole, and turned into a plan. `docs/configuration.md` lists every key.

mod bars;
mod computation;
mod features;
mod feeds;
mod groups;
pub mod imports;
pub mod ingest;
pub mod kafka;
pub mod labels;
mod library;
mod memory;
mod metrics;
mod network;
mod placement;
mod polls;
mod problems;
mod record;
mod replacing;
mod section;
mod shards;
mod source;
pub mod store;
mod streams;
mod subjects;
mod tables;
mod tables_dir;
pub mod value;

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::de::DeTable;

use crate::feed::Feed;
use crate::library::Library;
use crate::market::InstrumentName;
use crate::os::read_text;
use crate::pipeline::Plan;
use crate::poll::Poll;
use crate::venue::Wanted;
pub use library::built_in as built_in_library;
pub use memory::MemoryLock;
use problems::Problems;
pub use record::Record;
pub use replacing::Seating;
use section::Section;
pub use section::unknown;
pub use shards::{Core, Shard};
pub use source::Source;
use source::Surroundings;
pub use store::Archive;
pub use subjects::{Subject, Subjects};
pub use tables_dir::salvage_tables_dir;

/// What `replay` and `demo` compute unless told otherwise.
pub const DEFAULTS: &str = include_str!("../../config/defaults.toml");

/// What `init` writes.
pub const CRYPTO_TEMPLATE: &str =
    concat!(include_str!("../../config/crypto.toml"), "\n", include_str!("../../config/defaults.toml"));
pub const EQUITY_TEMPLATE: &str = include_str!("../../config/equity.toml");
pub const FOREX_TEMPLATE: &str = include_str!("../../config/forex.toml");

pub struct Config {
    /// A `[[feed]]` that is spread over shards is one of these for each.
    pub feeds: Vec<Feed>,
    pub polls: Vec<Arc<Poll>>,
    pub shards: Vec<Shard>,
    pub tables_dir: Option<PathBuf>,
    /// Where to serve the Prometheus metrics.
    pub metrics: Option<std::net::SocketAddr>,
    pub memory_lock: MemoryLock,
    /// How many instruments reloads can add to each shard.
    pub spare_instruments: usize,
    pub record: Option<Record>,
    pub imports: Vec<imports::Rule>,
    pub store: store::Settings,
    pub archive: Option<Archive>,
    pub kafka: Option<kafka::Kafka>,
    pub ingest: ingest::Settings,
    pub labels: Vec<labels::definition::Label>,
    pub source: Source,
    /// The part of `source.text` that the rows depend on, in a standard form.
    pub computation: String,
    pub plan: Arc<Plan>,
    pub subjects: Subjects,
    /// The built-in features and the user's.
    pub library: Library,
    /// Rendered for the terminal; empty if there are none.
    pub warnings: String,
}

/// Every problem of a configuration, rendered for the terminal.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

impl ConfigError {
    /// One that has no place in the file, such as a wrong call.
    pub fn new(message: impl std::fmt::Display) -> Self {
        Self(format!("error: {message}"))
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::load_beside(path, HashMap::new())
    }

    /// Loads what is to take over from a running one. Instruments keep the shards that they are `running` on, unless
    /// told otherwise.
    pub fn load_beside(path: &Path, running: HashMap<InstrumentName, usize>) -> Result<Self, ConfigError> {
        let text = read_text(path).map_err(|cause| {
            let missing = cause.kind() == io::ErrorKind::NotFound;
            let cause = if missing { "no such file; `tickwell init` writes one".into() } else { cause.to_string() };
            ConfigError::new(format!("cannot read {}: {cause}", path.display()))
        })?;
        Self::read(&text, path, Surroundings::on_disk(path, running))
    }

    /// `path` is for messages, and is what the paths in `text` are relative to.
    pub fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        Self::read(text, path, Surroundings::on_disk(path, HashMap::new()))
    }

    /// The configuration that a recording holds. It reads no file, and is not fit to connect with.
    pub fn recorded(source: &Source) -> Result<Self, ConfigError> {
        Self::read(&source.text, Path::new("the recorded configuration"), Surroundings::recorded(source))
    }

    fn read(text: &str, path: &Path, mut around: Surroundings) -> Result<Self, ConfigError> {
        let problems = Problems::new(text, path);
        let document = parse_document(&problems)?;
        let root = Section::new(&document, 0..0, &problems);
        let shards = shards::read(&root);
        let (mut feeds, venues) = feeds::read(&root, shards.len(), &around);
        let mut subjects = Subjects::of_feeds(&feeds);
        let mut plan = tables::read_book(&root, venues);
        groups::read_perpetuals(&root, &mut feeds, &mut plan);
        groups::read(&root, &feeds, &mut plan);
        let polls = polls::read(&root, &feeds, &around, &mut subjects, &mut plan);
        bars::read(&root, &feeds, &mut plan);
        let library = library::read(&root, &mut around, &plan)?;
        features::read(&root, &feeds, &library, &mut plan);
        streams::read(&root, &feeds, &mut subjects, &mut plan);
        let placed = placement::gather(&root, &mut feeds, &plan, &around.running);
        let (tables_dir, spare_instruments) = tables::read_tables(&root, &mut plan);
        plan.size_backlogs();
        let tables_dir = tables_dir.map(|dir| around.path(dir));
        let record = record::read(&root, shards.len(), &around);
        let (store, archive) = store::read(&root, &plan, &around);
        let kafka = kafka::read(&root, &plan, &polls, &around);
        let imports = imports::read(&root, &around);
        let ingest = ingest::read(&root, &around);
        let labels = labels::read(&root, &feeds, &plan, &store);
        let metrics = metrics::read(&root);
        let memory_lock = memory::read(&root);
        root.finish();
        let warnings = problems.check()?;
        let source = around.into_source(text);
        let polls = polls::seat(polls, &placed, source.libraries.values().chain([&source.text]), &mut plan);
        let (computation, plan) = (computation::describe(&document, &plan), Arc::new(plan));
        Ok(Self {
            feeds,
            polls,
            shards,
            tables_dir,
            metrics,
            memory_lock,
            spare_instruments,
            record,
            imports,
            store,
            archive,
            kafka,
            ingest,
            labels,
            source,
            computation,
            plan,
            subjects,
            library,
            warnings,
        })
    }

    /// `path` is its own.
    pub fn check_runnable(&self, path: &Path) -> Result<(), ConfigError> {
        match self.feeds.is_empty() && self.polls.is_empty() {
            true => Err(ConfigError(format!(
                "error: {} has no [[feed]] to run, and no [[poll]]; files go through `replay` and `batch`",
                path.display()
            ))),
            false => Ok(()),
        }
    }

    pub fn instrument_count(&self) -> usize {
        self.feeds.iter().map(|feed| feed.subscription.symbols.len()).sum::<usize>() + self.plan.rules.polls.unfed.len()
    }

    /// For how many instruments a shard's tables have a latest row.
    pub fn slots(&self, shard: usize) -> usize {
        (self.wanted(Some(shard)).len() + self.spare_instruments).max(1)
    }

    /// The groups and instruments of one shard, or of all.
    pub fn wanted(&self, shard: Option<usize>) -> Vec<Wanted> {
        let feeds = self.feeds.iter().filter(|feed| shard.is_none_or(|shard| shard == feed.shard));
        let of_feed = |feed: &Feed| {
            let aggregated_trades = feed.subscription.aggregated_trades;
            feed.instruments().map(|name| Wanted { name, aggregated_trades, polled: false }).collect::<Vec<_>>()
        };
        let members = self.polls.iter().flat_map(|poll| &poll.members);
        let here: HashSet<_> =
            members.filter(|it| shard.is_none_or(|shard| shard == it.shard)).map(|it| it.id).collect();
        let unfed = self.plan.rules.polls.unfed.iter().filter(|name| here.contains(&name.id()));
        let unfed = unfed.map(|name| Wanted { name: name.clone(), aggregated_trades: false, polled: true });
        self.with_groups(feeds.flat_map(of_feed).chain(unfed).collect())
    }

    /// `instruments`, after the groups that are on their shard. With none, and no feeds, any instrument may turn up.
    pub fn with_groups(&self, instruments: Vec<Wanted>) -> Vec<Wanted> {
        let takes_all = self.feeds.is_empty() && instruments.iter().all(|it| it.polled);
        let is_here = |member: &_| takes_all || instruments.iter().any(|wanted| wanted.name == *member);
        let groups = self.plan.rules.groups.iter().filter(|group| group.members.iter().any(is_here));
        let groups: Vec<_> =
            groups.map(|group| Wanted { name: group.name.clone(), aggregated_trades: false, polled: false }).collect();
        [groups, instruments].concat()
    }
}

fn parse_document<'a>(problems: &Problems<'a>) -> Result<DeTable<'a>, ConfigError> {
    let (document, errors) = DeTable::parse_recoverable(problems.text);
    errors.iter().for_each(|error| problems.syntax_error(error));
    // What was recovered from a syntax error would only add misleading complaints.
    problems.check()?;
    Ok(document.into_inner())
}
