//! The appliance as a service: what it tells systemd, its unit and package, and `doctor`.

#[path = "../support/mod.rs"]
mod support;

mod doctor;
mod notify;
mod package;
mod process;

use std::process::Command;

use tickwell::sim::Server;

use support::inputs::market;
use support::live::{feeds, options};
use support::process::{Process, Scratch};

const TICKWELL: &str = env!("CARGO_BIN_EXE_tickwell");

/// A configuration in a scratch folder, and the exchange that it names.
struct Site {
    scratch: Scratch,
    _server: Server,
}

impl Site {
    /// `rest` follows the feeds.
    fn new(rest: &str) -> Self {
        let markets = ["binance-usdm:BTCUSDT", "binance-usdm:ETHUSDT"];
        let (server, scratch) = (Server::start(options(&market(4, &markets, 36_000), 1.0)).unwrap(), Scratch::new());
        scratch.write("tickwell.toml", feeds(&server, "") + rest);
        Self { scratch, _server: server }
    }

    /// Starts `tickwell run` through `wrapper`, a command such as `env`.
    fn run(&self, wrapper: &str) -> Process {
        let (program, args) = wrapper.split_once(' ').unwrap_or((wrapper, ""));
        self.scratch.start_program(program, &format!("{args} {TICKWELL} run --tables tables"))
    }

    fn tables(&self) -> tickwell_tables::Tables {
        tickwell_tables::Tables::open(self.scratch.path("tables")).unwrap()
    }
}

/// The output of a command that must succeed: stdout, then stderr.
#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}:\n{text}");
    text
}

/// Says so if one is missing. `.ci/run` installs them all.
fn has_tools(tools: &[&str]) -> bool {
    let missing = tools.iter().find(|tool| Command::new(tool).arg("--version").output().is_err());
    missing.inspect(|tool| support::note_skipped(&format!("a test that needs {tool}"))).is_none()
}
