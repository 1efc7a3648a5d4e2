//! `tickwell.toml`: read, checked as a whole, and turned into a plan. `docs/configuration.md` lists every key.

mod bars;
mod features;
mod feeds;
mod groups;
mod library;
mod memory;
mod metrics;
mod placement;
mod problems;
mod section;
mod shards;
mod tables;
pub mod value;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::de::DeTable;

use crate::feed::Feed;
use crate::library::Library;
use crate::pipeline::Plan;
use crate::venue::Wanted;
pub use library::built_in as built_in_library;
pub use memory::MemoryLock;
use problems::Problems;
use section::Section;
pub use section::unknown;
pub use shards::{Core, Shard};

/// What `replay` and `demo` compute unless told otherwise.
pub const DEFAULTS: &str = include_str!("../../config/defaults.toml");

/// What `init` writes.
pub const CRYPTO_TEMPLATE: &str =
    concat!(include_str!("../../config/crypto.toml"), "\n", include_str!("../../config/defaults.toml"));

const MAX_FILE_BYTES: u64 = 4 << 20;

pub struct Config {
    /// A `[[feed]]` that is spread over shards is one of these for each.
    pub feeds: Vec<Feed>,
    pub shards: Vec<Shard>,
    pub tables_dir: Option<PathBuf>,
    /// Where to serve the Prometheus metrics.
    pub metrics: Option<std::net::SocketAddr>,
    pub memory_lock: MemoryLock,
    pub plan: Arc<Plan>,
    /// The built-in features and the user's.
    pub library: Library,
    /// Rendered for the terminal; empty if there are none.
    pub warnings: String,
}

/// Every problem of a configuration, rendered for the terminal.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let text = read_text(path).map_err(|cause| {
            let missing = cause.kind() == io::ErrorKind::NotFound;
            let cause = if missing { "no such file; `tickwell init` writes one".into() } else { cause.to_string() };
            ConfigError(format!("error: cannot read {}: {cause}", path.display()))
        })?;
        Self::parse(&text, path)
    }

    /// `path` is for messages, and is what the paths in `text` are relative to.
    pub fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        let problems = Problems::new(text, path);
        let document = parse_document(&problems)?;
        let root = Section::new(&document, 0..0, &problems);
        let folder = path.parent().unwrap_or(Path::new(""));
        let shards = shards::read(&root);
        let (mut feeds, venues) = feeds::read(&root, shards.len(), folder);
        let mut plan = tables::read_book(&root, venues);
        groups::read_perpetuals(&root, &mut feeds, &mut plan);
        groups::read(&root, &feeds, &mut plan);
        bars::read(&root, &feeds, &mut plan);
        let library = library::read(&root, folder, &plan)?;
        features::read(&root, &feeds, &library, &mut plan);
        placement::gather(&root, &mut feeds, &plan);
        let tables_dir = tables::read_tables(&root, &mut plan).map(|dir| folder.join(dir));
        let metrics = metrics::read(&root);
        let memory_lock = memory::read(&root);
        root.finish();
        let warnings = problems.check()?;
        Ok(Self { feeds, shards, tables_dir, metrics, memory_lock, plan: Arc::new(plan), library, warnings })
    }

    pub fn instrument_count(&self) -> usize {
        self.feeds.iter().map(|feed| feed.subscription.symbols.len()).sum()
    }

    /// The groups and instruments of one shard, or of all.
    pub fn wanted(&self, shard: Option<usize>) -> Vec<Wanted> {
        let feeds = self.feeds.iter().filter(|feed| shard.is_none_or(|shard| shard == feed.shard));
        let of_feed = |feed: &Feed| {
            let aggregated_trades = feed.subscription.aggregated_trades;
            feed.instruments().map(|name| Wanted { name, aggregated_trades }).collect::<Vec<_>>()
        };
        let instruments: Vec<_> = feeds.flat_map(of_feed).collect();
        // A group is on the shard of its members.
        let is_here = |member: &_| self.feeds.is_empty() || instruments.iter().any(|wanted| wanted.name == *member);
        let groups = self.plan.rules.groups.iter().filter(|group| is_here(&group.members[0]));
        groups
            .map(|group| Wanted { name: group.name.clone(), aggregated_trades: false })
            .chain(instruments.clone())
            .collect()
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    if std::fs::File::open(path)?.take(MAX_FILE_BYTES).read_to_string(&mut text)? as u64 == MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(text)
}

fn parse_document<'a>(problems: &Problems<'a>) -> Result<DeTable<'a>, ConfigError> {
    let (document, errors) = DeTable::parse_recoverable(problems.text);
    for error in errors {
        problems.error(error.span().unwrap_or(0..0), error.message());
    }
    // What was recovered from a syntax error would only add misleading complaints.
    problems.check()?;
    Ok(document.into_inner())
}
