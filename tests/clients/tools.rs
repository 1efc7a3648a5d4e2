//! Building programs against the installed C library, and a market for them to read.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tickwell_tables::Tables;

use crate::support::process::{Process, Scratch, eventually};

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Kept between runs, so that only what has changed is built again.
pub fn build_dir(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let prefix = build_dir("prefix");
    let mut make = Command::new("make");
    make.args(["install", "PROFILE=dev"]).env("PREFIX", &prefix).env("CARGO_TARGET_DIR", build_dir("clients"));
    succeed(make.current_dir(in_checkout("clients/c")));
    prefix
});

#[derive(Clone, Copy)]
pub enum Linking {
    Shared,
    Static,
}

/// Compiles a `.c` or `.cpp` file as `docs/c.md` says to, and returns the program.
pub fn compile(scratch: &Scratch, source: &Path, linking: Linking) -> PathBuf {
    let pkg_config = |options: &str| {
        let mut command = Command::new("pkg-config");
        succeed(command.args(options.split(' ')).arg("tickwell").env("PKG_CONFIG_PATH", PREFIX.join("lib/pkgconfig")))
    };
    let flags = match linking {
        Linking::Shared => pkg_config("--cflags --libs") + " -Wl,-rpath," + &pkg_config("--variable=libdir"),
        Linking::Static => pkg_config("--cflags --libs --static").replace("-ltickwell", "-l:libtickwell.a"),
    };
    let (compiler, standard) =
        if source.extension().unwrap() == "c" { ("cc", "-std=c11") } else { ("c++", "-std=c++17") };
    let (mut command, program) = (Command::new(compiler), scratch.path("program"));
    command.args([standard, "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-o"]).arg(&program).arg(source);
    succeed(command.args(flags.split_whitespace()));
    program
}

pub const SYMBOL: &str = "binance-spot:ETHUSDT";

/// Runs `tickwell demo` in `tables`, and returns once [`SYMBOL`] is safe to act on.
pub fn demo(scratch: &Scratch) -> Process {
    let demo = scratch.start("demo --duration 1h --tables tables");
    let is_safe = |tables: Tables| tables.find(SYMBOL).is_ok_and(|instrument| tables.safe_to_act(instrument).is_ok());
    assert!(eventually(|| Tables::open(scratch.path("tables")).is_ok_and(is_safe)), "{}", demo.stderr());
    demo
}
