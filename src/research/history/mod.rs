//! Files of history, merged in order of time and put through the core.

mod ahead;
mod driver;
mod merge;

use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, bail};
use rayon::prelude::*;

use super::import::{self, HistoryFile, Survey};
use super::store::Series;
use super::{Selection, ingest};
use crate::config::{Config, ConfigError};
use crate::market::{InstrumentName, Listing, MAX_INSTRUMENTS};
use crate::recording;
pub use driver::{Driver, Listener};
pub use merge::{Merge, Run};

/// What `replay` or `batch` was given.
pub enum Inputs {
    Captured(recording::Input),
    Files(Vec<HistoryFile>),
}

/// Files that have been surveyed.
pub struct History {
    /// In order of their first records.
    pub sources: Vec<Source>,
    /// The instruments that the configuration takes.
    pub instruments: BTreeMap<InstrumentName, Series>,
}

pub struct Source {
    pub file: HistoryFile,
    pub survey: Survey,
    pub first_time: i64,
    /// Changes if the file does, or the way that it is read.
    pub identity: u64,
    pub bytes: u64,
}

impl Inputs {
    /// A folder stands for the recordings in it, or else for all the files below it.
    pub fn open(paths: &[PathBuf], venue: Option<&str>, rules: &[import::Rule]) -> anyhow::Result<Self> {
        let (mut captured, mut files) = (Vec::new(), Vec::new());
        for named in paths {
            let mut below = vec![named.clone()];
            if named.is_dir() {
                below = import::files_in(named).with_context(|| format!("cannot list {}", named.display()))?;
                if below.is_empty() || recording::holds_recordings(named) {
                    captured.push(named.clone());
                    continue;
                }
            }
            for path in below {
                match HistoryFile::recognise(&path, venue, rules)? {
                    Some(file) => files.push(file),
                    None => captured.push(path),
                }
            }
        }
        match (captured.first(), files.first()) {
            (Some(capture), Some(file)) => {
                let (capture, file) = (capture.display(), file.path.display());
                Err(ConfigError::new(format!("{capture} is tickwell's own and {file} is not; give them apart")).into())
            }
            (Some(_), None) => Ok(Self::Captured(recording::Input::open(&captured)?)),
            (None, _) => Ok(Self::Files(files)),
        }
    }

    /// What `[[import]]` names, and the downloads that `selection` depends on.
    pub fn configured(config: &Config, venue: Option<&str>, selection: &Selection) -> anyhow::Result<Self> {
        let mut inputs = Self::open(&import::files_of(&config.imports)?, venue, &config.imports)?;
        if let Self::Files(files) = &mut inputs {
            for (path, venue) in ingest::cached(config, selection)? {
                files.extend(HistoryFile::recognise(&path, Some(&venue), &[])?);
            }
        }
        Ok(inputs)
    }
}

impl History {
    /// `survey` is given each file and its identity.
    pub fn new(
        mut files: Vec<HistoryFile>,
        config: &Config,
        survey: impl Fn(&HistoryFile, u64) -> anyhow::Result<Survey> + Sync,
    ) -> anyhow::Result<Self> {
        let mut named = foldhash::HashSet::default();
        files.retain(|file| file.path.canonicalize().map_or(true, |path| named.insert(path)));
        let sources: Vec<_> = files.into_par_iter().map(|file| Source::new(file, &survey)).collect();
        let sources = sources.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter();
        let (mut sources, without_rows): (Vec<_>, Vec<_>) =
            sources.partition(|source| source.survey.first_time.is_some());
        for definitions in &without_rows {
            if definitions.survey.instruments.iter().all(|found| found.listing.is_none()) {
                tracing::warn!("{} has no rows", definitions.file.path.display());
            }
            let listed = definitions.survey.instruments.iter().filter_map(|it| Some((&it.name, it.listing.as_ref()?)));
            let listings = listed.collect();
            sources.iter_mut().for_each(|source| source.take_listings(&listings, definitions.identity));
        }
        sources.sort_by(|a, b| (a.first_time, a.file.path.file_name()).cmp(&(b.first_time, b.file.path.file_name())));

        let wanted: foldhash::HashSet<_> = config.feeds.iter().flat_map(|feed| feed.instruments()).collect();
        let mut kinds = BTreeMap::<_, Option<(bool, &Source)>>::new();
        for (source, found) in sources.iter().flat_map(|it| it.survey.instruments.iter().map(move |found| (it, found)))
        {
            if !wanted.is_empty() && !wanted.contains(&found.name) {
                continue;
            }
            let kind = kinds.entry(found.name.clone()).or_default();
            if let Some((_, other)) = kind.filter(|kind| found.aggregated == Some(!kind.0)) {
                let (name, one, other) = (&found.name, source.file.path.display(), other.file.path.display());
                bail!(
                    "{one} and {other} have single fills and aggregated trades of {name}, which one series never mixes"
                );
            }
            *kind = kind.or(found.aggregated.map(|aggregated| (aggregated, source)));
        }
        if kinds.is_empty() {
            let Some(example) = sources.iter().find_map(|it| it.survey.instruments.first()) else {
                bail!("the input has no rows")
            };
            let cause = format!(
                "the input has {}, and no instrument under [[feed]]; without a [[feed]] all are taken",
                example.name
            );
            return Err(ConfigError::new(cause).into());
        }
        let series = |kind: Option<(bool, _)>| kind.map_or(Series::Mids, |kind| Series::of_trades(kind.0));
        let instruments = kinds.into_iter().map(|(name, kind)| (name, series(kind))).collect();
        Ok(Self { sources, instruments })
    }

    /// The groups that have a member here, and then the instruments.
    pub fn names(&self, config: &Config) -> Vec<InstrumentName> {
        let groups = config.plan.rules.groups.iter();
        let groups = groups.filter(|group| group.members.iter().any(|member| self.instruments.contains_key(member)));
        groups.map(|group| &group.name).chain(self.instruments.keys()).cloned().collect()
    }

    /// Puts everything that was received up to `until` through one core, as if it were one shard.
    pub fn play(&self, config: &Config, until: i64, listener: &mut impl Listener) -> anyhow::Result<()> {
        let names = self.names(config);
        anyhow::ensure!(
            names.len() <= MAX_INSTRUMENTS,
            "replay takes {MAX_INSTRUMENTS} instruments; `batch` takes more"
        );
        let members: foldhash::HashMap<_, usize> = names.iter().zip(0..).collect();
        let place = |found: &import::Found| members.get(&found.name).copied();
        let places: Vec<Vec<_>> =
            self.sources.iter().map(|it| it.survey.instruments.iter().map(place).collect()).collect();
        let mut driver = Driver::new(self, &config.plan, &names);
        let mut merge = Merge::new(self, (0..places.len()).filter(|&it| places[it].iter().any(Option::is_some)));
        while let Some(run) = merge.next_run()? {
            for record in run.records {
                if record.recv_time > until {
                    return driver.pass_time(until + 1, listener);
                }
                if let Some(member) = places[run.source][record.instrument as usize] {
                    driver.play(member, std::slice::from_ref(record), &run, listener)?;
                }
            }
        }
        driver.end(listener)
    }
}

impl Source {
    fn new(file: HistoryFile, survey: impl Fn(&HistoryFile, u64) -> anyhow::Result<Survey>) -> anyhow::Result<Self> {
        let (identity, bytes) = identify(&file).with_context(|| format!("cannot read {}", file.path.display()))?;
        let survey = survey(&file, identity)?;
        Ok(Self { first_time: survey.first_time.unwrap_or(0), file, survey, identity, bytes })
    }

    /// From the file with this `identity`. A listing that says how sizes are counted stays.
    fn take_listings(&mut self, listings: &foldhash::HashMap<&InstrumentName, &Listing>, identity: u64) {
        for found in &mut self.survey.instruments {
            if let Some(&listing) = listings.get(&found.name)
                && found.listing.as_ref().is_none_or(|own| own.contract_size.is_none())
            {
                found.listing = Some(listing.clone());
                self.identity = self.identity.rotate_left(1) ^ identity;
            }
        }
    }
}

/// By its name, size, time of change and start, so that moving it changes nothing. Also gives the size.
fn identify(file: &HistoryFile) -> std::io::Result<(u64, u64)> {
    let (about, name) = (file.path.metadata()?, file.path.file_name());
    let mut marks =
        format!("{:?}", (name, about.len(), about.mtime(), about.mtime_nsec(), file.settings())).into_bytes();
    std::fs::File::open(&file.path)?.take(4096).read_to_end(&mut marks)?;
    Ok((hash(marks), about.len()))
}

/// The same on every machine.
pub fn hash(bytes: impl AsRef<[u8]>) -> u64 {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes.as_ref());
    digest.as_ref().iter().take(8).fold(0, |word, &byte| word << 8 | u64::from(byte))
}
