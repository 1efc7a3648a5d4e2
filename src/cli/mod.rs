//! The command line. Data goes to stdout, and everything else to stderr.

mod batch;
mod build;
mod control;
mod demo;
mod doctor;
mod explain;
mod features;
mod frame;
mod ingest;
mod init;
mod latency;
mod manuals;
mod replay;
mod run;
mod selection;
mod serve;
mod sim;
mod status;
mod tables;
mod tail;
mod top;
mod validate;
mod views;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use clap::Parser;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tracing::Level;

use crate::config::{Config, ConfigError, value::parse_duration};
use crate::monitor::log;

pub use selection::SelectionArgs;
pub use sim::{default_markets, feed_sections};

const DEFAULT_CONFIG: &str = "tickwell.toml";

/// A low-latency market data appliance: exchange frames in; books, bars, trades and features out in shared memory
#[derive(Parser)]
#[command(version, name = "tickwell")]
enum Command {
    /// Run the appliance against a simulated exchange on loopback, and report its latency
    Demo(demo::Args),
    /// Write a commented tickwell.toml
    Init(init::Args),
    /// Check the configuration, offline
    Validate(validate::Args),
    /// Show the compiled features, their memory, and the shards
    Explain(explain::Args),
    /// Check how well this host is tuned, and say what to change
    Doctor(doctor::Args),
    /// Run the appliance
    Run(run::Args),
    /// Make the running appliance read its configuration again
    Reload(control::Args),
    /// Disconnect one feed of the running appliance, or hold one poll or stream
    Pause(control::NameArgs),
    /// Let what was paused go on
    Resume(control::NameArgs),
    /// Stop the running appliance, and wait until it has ended
    Stop(control::Args),
    /// Serve a synthetic market or a capture over WebSocket and HTTP
    Sim(sim::Args),
    /// Put recordings or files of history through the pipeline, into files or live tables
    Replay(replay::Args),
    /// Compute a range of days into the Parquet store
    Batch(batch::Args),
    /// Write a dbt project over the Parquet store
    Build(build::Args),
    /// Download Binance's public history of the configured symbols
    Ingest(ingest::Args),
    /// Write the store's views anew. After copying partitions in, delete its .columns.json first
    Views(views::Args),
    /// Show the raw input behind an event_id
    Frame(frame::Args),
    /// List the tables and their columns
    Tables(tables::Args),
    /// Follow a table
    Tail(tail::Args),
    /// Show the feeds, books, rates and rings. The exit status is 0 only if all is well
    Status(status::Args),
    /// Watch the status, a book, bars and latency in the terminal
    Top(top::Args),
    /// Report latency: as a table, JSON, a page or HdrHistogram files
    Latency(latency::Args),
    /// List and search the feature library
    Features(features::Args),
    /// Print a completion script for a shell
    Completions(manuals::CompletionsArgs),
    /// Write the manual pages
    Man(manuals::ManArgs),
}

pub fn main() -> ExitCode {
    crate::service::exit_on_panic();
    crate::os::allow_many_open_files();
    let command = Command::parse();
    // The demo's log would bury what it is there to show.
    log::start(if matches!(command, Command::Demo(_)) { Level::ERROR } else { Level::INFO });
    let result = match command {
        Command::Demo(args) => demo::run(args),
        Command::Init(args) => init::run(args),
        Command::Validate(args) => validate::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Run(args) => run::run(args),
        Command::Reload(args) => control::call("reload", args),
        Command::Pause(args) => control::call_named("pause", args),
        Command::Resume(args) => control::call_named("resume", args),
        Command::Stop(args) => control::call("stop", args),
        Command::Frame(args) => frame::run(args),
        Command::Sim(args) => sim::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Batch(args) => batch::run(args),
        Command::Build(args) => build::run(args),
        Command::Ingest(args) => ingest::run(args),
        Command::Views(args) => views::run(args),
        Command::Tables(args) => tables::run(args),
        Command::Tail(args) => tail::run(args),
        Command::Status(args) => status::run(args),
        Command::Top(args) => top::run(args),
        Command::Latency(args) => latency::run(args),
        Command::Features(args) => features::run(args),
        Command::Completions(args) => manuals::completions(args),
        Command::Man(args) => manuals::man(args),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // Whoever was reading has had enough, as `head` does.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let (status, message) = describe(&error);
    log::write_plain(Level::ERROR, &message);
    ExitCode::from(status)
}

/// The exit status, and the message.
fn describe(error: &anyhow::Error) -> (u8, String) {
    if error.is::<ConfigError>() { (2, error.to_string()) } else { (1, format!("error: {error:#}")) }
}

/// An error that ends with status 2.
fn wrong_call(message: impl std::fmt::Display) -> anyhow::Error {
    ConfigError::new(message).into()
}

#[derive(clap::Args)]
struct ConfigArg {
    /// The configuration [default: tickwell.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigArg {
    fn path(&self) -> &Path {
        self.config.as_deref().unwrap_or(DEFAULT_CONFIG.as_ref())
    }

    fn load(&self) -> Result<Config, ConfigError> {
        let config = Config::load(self.path())?;
        if !config.warnings.is_empty() {
            log::write_plain(Level::WARN, &format!("{}\n\n", config.warnings));
        }
        Ok(config)
    }

    /// For commands that can do without. Only a file that was asked for has to exist.
    fn load_if_any(&self) -> Result<Option<Config>, ConfigError> {
        (self.config.is_some() || self.path().exists()).then(|| self.load()).transpose()
    }

    fn load_or_defaults(&self) -> Result<Config, ConfigError> {
        self.load_if_any()?.map_or_else(|| Config::parse(crate::config::DEFAULTS, Path::new("defaults")), Ok)
    }
}

#[derive(clap::Args)]
struct TablesArg {
    /// The folder of the shared tables [default: `dir` under [tables] in the configuration, or /dev/shm/tickwell]
    #[arg(long, value_name = "DIR")]
    tables: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigArg,
}

impl TablesArg {
    fn dir_for(&self, config: Option<&Config>) -> PathBuf {
        let configured = config.and_then(|config| config.tables_dir.clone());
        self.tables.clone().or(configured).unwrap_or(tickwell_tables::DEFAULT_DIR.into())
    }

    /// For readers and control, which need the configuration for nothing else, and so can do with an invalid one.
    fn dir(&self) -> Result<PathBuf, ConfigError> {
        let path = self.config.path();
        match if self.tables.is_some() { Ok(None) } else { self.config.load_if_any() } {
            Ok(config) => Ok(self.dir_for(config.as_ref())),
            Err(ConfigError(faults)) => {
                let unknown = || ConfigError(format!("{faults}\n\nname the folder of the tables with --tables"));
                let dir = crate::config::salvage_tables_dir(path).ok_or_else(unknown)?;
                let warning = format!("warning: {} is invalid; using the tables in {}", path.display(), dir.display());
                log::write_plain(Level::WARN, &warning);
                Ok(dir)
            }
        }
    }
}

/// A flag that the first signal to stop sets. A second one ends the process at once.
fn stop_on_signal() -> io::Result<Arc<AtomicBool>> {
    stop_on(&[SIGINT, SIGTERM, SIGHUP])
}

fn stop_on(signals: &[i32]) -> io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for &signal in signals {
        signal_hook::flag::register_conditional_shutdown(signal, 1, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    Ok(stop)
}

fn duration(text: &str) -> Result<Duration, String> {
    parse_duration(text).map(|nanoseconds| Duration::from_nanos(nanoseconds as u64))
}

fn speed(text: &str) -> Result<f64, String> {
    let speed = if text == "max" { Some(f64::INFINITY) } else { text.parse().ok() };
    speed.filter(|&speed| speed >= 1e-3).ok_or("expected `max`, or a number from 0.001".into())
}
