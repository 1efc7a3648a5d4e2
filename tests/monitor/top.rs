use std::fs::File;
use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;
use tickwell::monitor::top::Top;

use crate::appliance::{HOSTILE, Staged, bitcoin, valid};
use crate::support::binance::{BUY, SELL, SPOT, Script};
use crate::support::inputs::text;
use crate::support::live::Live;
use crate::support::process::{Scratch, eventually};
use crate::support::{assert_contains, note_skipped};

fn screen(top: &mut Top, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    top.refresh();
    terminal.draw(|frame| top.draw(frame)).unwrap();
    terminal.backend().to_string()
}

/// BTCUSDT with a book and one bar, and ETHUSDT with another book.
fn replayed() -> Scratch {
    let (scratch, mut script) = (Scratch::new(), Script::with_book(SPOT, ""));
    script.trade("101:7", BUY).trade("100:5", SELL).symbol = "ETHUSDT";
    scratch.write("day.cap", text(&script.snapshot(100, "50:6", "58:9").inputs));
    scratch.exits(0, "replay day.cap --tables tables --speed max");
    scratch
}

#[test]
fn the_keys_choose_whose_book_and_which_bars_are_shown() {
    let scratch = replayed();
    let mut top = Top::open(&scratch.path("tables"), None).unwrap();
    let words = |top: &mut Top| screen(top, 140, 40).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_contains(
        &words(&mut top),
        &["not running", "102 4 ■", "spread 1", "99 2 ■", "cdm_time_bars", "101 100 12 2", "decode", "resync"],
    );
    assert!(top.obey(KeyCode::Left.into()));
    assert_contains(&words(&mut top), &["cdm_tick_bars"]);
    (0..2).for_each(|_| assert!(top.obey(KeyCode::Down.into())));
    assert_contains(&words(&mut top), &["58 9 ■", "spread 8", "no bar has closed yet"]);
    assert!(!top.obey(KeyCode::Char('q').into()));
}

#[test]
fn any_size_of_terminal_will_do() {
    let scratch = replayed();
    let mut top = Top::open(&scratch.path("tables"), None).unwrap();
    for (width, height) in
        [1, 5, 38, 42, 131, 132, 400].into_iter().flat_map(|it| [0, 1, 6, 11, 30, 150].map(|h| (it, h)))
    {
        screen(&mut top, width, height);
    }
    assert_contains(&screen(&mut top, 80, 24), &["spread 1", "cdm_time_bars", "p99"]);
}

#[test]
fn names_cannot_steer_the_terminal() {
    let mut staged = Staged::new();
    staged.add(HOSTILE, "unlisted", valid());
    let screen = screen(&mut Top::open(&staged.scratch.path("tables"), None).unwrap(), 140, 40);
    assert!(screen.contains("d [2J<i>") && !screen.contains('\x1b'), "{screen}");
}

#[test]
fn it_follows_a_restart() {
    let (server, scratch) = (bitcoin(), Scratch::new());
    let mut top = None;
    for _ in 0..2 {
        let mut live = Live::of_fills(&scratch, &server, "");
        let top = top.get_or_insert_with(|| Top::open(&scratch.path("tables"), None).unwrap());
        assert!(eventually(|| [" healthy ", "spread"].iter().all(|it| screen(top, 140, 40).contains(it))));
        live.process.kill();
        assert_contains(&screen(top, 140, 40), &["not running", "frozen"]);
    }
}

#[test]
fn it_needs_a_terminal_and_leaves_it_as_it_was() {
    let scratch = replayed();
    assert_contains(&scratch.exits(2, "top --tables tables").stderr(), &["tickwell status"]);
    let mut command = Command::new("script");
    command.args([
        "-qec",
        r#"stty cols 140 rows 40; stty -g >before; "$TICKWELL" top --tables tables && stty -g >after"#,
        "/dev/null",
    ]);
    command.env("TICKWELL", env!("CARGO_BIN_EXE_tickwell")).env("SHELL", "/bin/sh").current_dir(scratch.path(""));
    let mut child = match command.stdin(Stdio::piped()).stdout(File::create(scratch.path("screen")).unwrap()).spawn() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return note_skipped("`script` is not installed"),
        child => child.unwrap(),
    };
    let has_drawn =
        eventually(|| String::from_utf8_lossy(&std::fs::read(scratch.path("screen")).unwrap()).contains("spread"));
    child.stdin.as_ref().unwrap().write_all(b"q").unwrap();
    assert!(child.wait().unwrap().success() && has_drawn);
    assert_eq!(scratch.read("before"), scratch.read("after"));
    assert_contains(&scratch.read("screen"), &["\x1b[?1049l", "\x1b[?25h"]);
}
