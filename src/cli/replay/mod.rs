mod files;
mod live;

use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::{ConfigArg, speed, wrong_call};
use crate::config::Config;
use crate::pipeline::Core;
use crate::recording::{Beginning, Ending, Input, Player, Span};
use crate::research::history::{History, Inputs, Listener};
use files::FileFormat;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub struct Args {
    /// Files of history, captures, recordings, or folders of them. Several are merged in order of time
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The venue of files that do not say theirs
    #[arg(long, value_name = "V")]
    venue: Option<String>,
    /// Write every row to DIR/<table>.<format>
    #[arg(long, value_name = "DIR", group = "target")]
    out: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t = FileFormat::Parquet, conflicts_with = "tables")]
    format: FileFormat,
    /// Publish to live tables in DIR instead, for a strategy to read
    #[arg(long, value_name = "DIR", group = "target")]
    tables: Option<PathBuf>,
    /// With --tables: a multiple of real time, or `max`
    #[arg(long, value_name = "X", default_value = "1", value_parser = speed, conflicts_with = "out")]
    speed: f64,
    /// Only the rows received from this time on; UTC unless it has an offset
    #[arg(long, value_name = "T", value_parser = moment)]
    from: Option<i64>,
    /// Only the rows received up to this time
    #[arg(long, value_name = "T", value_parser = moment)]
    to: Option<i64>,
    #[command(flatten)]
    config: ConfigArg,
}

/// The input, with the configuration to play it under.
enum Playable {
    /// A recording has its own.
    Captured(Input, Option<Config>),
    History(History, Config),
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let span = Span { from: args.from.unwrap_or(Span::ALL.from), to: args.to.unwrap_or(Span::ALL.to) };
    if span.from > span.to {
        return Err(wrong_call("--from is after --to"));
    }
    let config = args.config.load_or_defaults();
    let imports = config.as_ref().map_or(&[][..], |config| &config.imports);
    let playable = match (Inputs::open(&args.files, args.venue.as_deref(), imports), config) {
        (Ok(Inputs::Captured(input @ Input::Recordings(_))), _) if args.config.config.is_none() => {
            Playable::Captured(input, None)
        }
        (_, Err(problems)) => return Err(problems.into()),
        (Err(error), _) => return Err(error),
        (Ok(inputs), Ok(mut config)) => {
            crate::research::preload_polls(&mut config, &inputs)?;
            match inputs {
                Inputs::Captured(input) => Playable::Captured(input, Some(config)),
                Inputs::Files(files) => {
                    Playable::History(History::new(files, &config, |file, _| file.survey())?, config)
                }
            }
        }
    };
    match args.tables {
        Some(dir) => live::replay(&playable, span, &dir, args.speed),
        None => files::replay(&playable, span, &args.out.unwrap_or_default(), args.format),
    }
}

impl Playable {
    fn config(&self) -> Option<&Config> {
        match self {
            Self::Captured(_, config) => config.as_ref(),
            Self::History(_, config) => Some(config),
        }
    }

    /// History is lane 0, and its driver has the core that says when to tick.
    fn play(&self, span: Span, player: &mut (impl Player + Listener)) -> anyhow::Result<()> {
        match self {
            Self::Captured(input, config) => input.play(config.as_ref(), span, player),
            Self::History(history, config) => {
                let (plan, slots) = (config.plan.clone(), history.names(config).len());
                player.begin(0, Beginning { core: Core::new(Vec::new()), plan, slots })?;
                history.play(config, span.to, player)?;
                player.end(0, Ending::Left)
            }
        }
    }
}

/// Nanoseconds since the epoch.
fn moment(text: &str) -> Result<i64, String> {
    let in_utc = || text.parse::<DateTime>().and_then(|time| TimeZone::UTC.to_timestamp(time));
    let written = || text.parse::<Timestamp>().or_else(|_| in_utc()).ok()?.as_nanosecond().try_into().ok();
    // A smaller number is in some other unit, or is a date.
    let counted = text.parse().ok().filter(|&count: &i64| count >= 10_i64.pow(17));
    counted
        .or_else(written)
        .ok_or("expected a time such as 2027-01-02T09:30:00Z, or nanoseconds since the epoch".into())
}
