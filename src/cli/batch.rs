use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{ConfigArg, SelectionArgs, stop_on_signal, wrong_call};
use crate::config::Config;
use crate::market::GROUP_VENUE;
use crate::research::batch::{self, Request};
use crate::research::history::Inputs;
use crate::research::store::{Mode, Store};
use crate::research::{Selection, ingest, labels};

#[derive(clap::Args)]
pub struct Args {
    /// Files of history, captures, recordings, or folders of them [default: those of [[import]] and [ingest]]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The venue of files that do not say theirs
    #[arg(long, value_name = "V")]
    venue: Option<String>,
    /// Only these stages, separated by commas [default: all]
    #[arg(long, value_enum, value_delimiter = ',')]
    stage: Vec<Stage>,
    #[command(flatten)]
    selection: SelectionArgs,
    #[arg(long, value_enum, value_name = "MODE", default_value_t = Mode::DeleteInsert)]
    write_mode: Mode,
    /// Start each series at its first file, whatever earlier runs had
    #[arg(long)]
    afresh: bool,
    /// The store [default: `dir` under [store], or ./store]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Stage {
    /// Download history
    Ingest,
    /// Quotes, books, trades and bars
    State,
    /// Features and streams
    Feature,
    /// Labels, from the stored bars
    Label,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let runs = |stage| args.stage.is_empty() || args.stage.contains(&stage);
    let (mut config, selection) = (args.config.load_or_defaults()?, args.selection.selection()?);
    let dir = &args.store.unwrap_or_else(|| config.store.dir.clone());
    if args.stage.contains(&Stage::Label) && config.labels.is_empty() {
        return Err(wrong_call("the configuration has no [[label]]"));
    }
    let needed = with_ties(&selection, &config);
    if runs(Stage::Ingest) && args.files.is_empty() {
        ingest::for_batch(&config, &needed, !args.stage.is_empty())?;
    } else if args.stage.contains(&Stage::Ingest) {
        return Err(wrong_call("the stage `ingest` takes no files: it downloads the history of the [[feed]]s"));
    }
    let (stop, mut range) = (stop_on_signal()?, selection.clone());
    let (labels_follow, mut shifts_labels) = (runs(Stage::Label) && !config.labels.is_empty(), false);
    if runs(Stage::State) || runs(Stage::Feature) {
        let inputs = inputs(&args.files, args.venue.as_deref(), &config, &needed)?;
        crate::research::preload_polls(&mut config, &inputs)?;
        crate::service::keep_free_memory();
        let request = Request {
            config: &config,
            reconfigures: args.config.config.is_some(),
            selection: &selection,
            mode: args.write_mode,
            afresh: args.afresh,
            state: runs(Stage::State),
            features: runs(Stage::Feature),
        };
        let summary = batch::run(&request, inputs, &Store::open(dir)?, &progress_bar()?, &stop)?;
        eprintln!("{} rows, in {}", summary.rows, dir.display());
        summary.warn(labels_follow);
        (range, shifts_labels) = (summary.range, summary.withdrawal.shifts_labels);
    }
    if labels_follow {
        labels::run(&config, &Store::open(dir)?, &range, args.write_mode, &stop)?;
    } else if shifts_labels {
        labels::amend(&config, &Store::open(dir)?, &range, args.write_mode, &stop)?;
    }
    Ok(())
}

/// With the instruments that features or groups tie the selected ones to.
fn with_ties(selection: &Selection, config: &Config) -> Selection {
    let groups = config.plan.rules.groups.iter().map(|group| group.name.clone());
    let names: Vec<_> = config.feeds.iter().flat_map(|feed| feed.instruments()).chain(groups).collect();
    let mut needed = selection.clone();
    for set in config
        .plan
        .tied(&names)
        .iter()
        .filter(|set| !selection.symbols.is_empty() && set.iter().any(|it| selection.takes(it)))
    {
        needed.symbols.extend(set.iter().filter(|name| name.venue != GROUP_VENUE).map(ToString::to_string));
    }
    needed
}

fn inputs(named: &[PathBuf], venue: Option<&str>, config: &Config, selection: &Selection) -> anyhow::Result<Inputs> {
    if !named.is_empty() {
        return Inputs::open(named, venue, &config.imports);
    }
    let inputs = Inputs::configured(config, venue, selection)?;
    if !matches!(&inputs, Inputs::Files(files) if files.is_empty()) {
        Ok(inputs)
    } else if selection.first_day.or(config.ingest.first_day).is_some() && ingest::instruments(config).next().is_some()
    {
        Err(wrong_call("the input has no data of these instruments: no file up to these dates has been downloaded"))
    } else {
        Err(wrong_call("there is no input: name files, or configure an [[import]] or an [ingest] start_date"))
    }
}

/// It shows on a terminal only. Recordings do not say how much they hold, so for them it has no end.
fn progress_bar() -> anyhow::Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {wide_bar} {bytes} at {bytes_per_sec}, {elapsed}")?;
    Ok(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear))
}
