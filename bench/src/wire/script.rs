//! What is sent and when, and what it should give.

use tickwell::capture::{Kind, Line};
use tickwell::pipeline::Core;
use tickwell::state::{BOOKS, QUOTES, TRADES};
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::barter;
use crate::input::Input;
use crate::throughput::bare_config;

/// A capture's first snapshots are among this many lines.
const SET_UP_LINES: usize = 10_000;

const WARM_UP_FRAMES: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Quotes,
    Trades,
    Books,
}

pub struct Script<'a> {
    pub input: &'a Input,
    pub steps: Vec<Step>,
    /// From one write to the next.
    pub period_ns: u64,
}

pub struct Step {
    pub wire: Vec<u8>,
    /// The frame's own table, if it gets a row there. Other frames are sent and not awaited.
    pub table: Option<Table>,
    pub is_timed: bool,
    /// It goes in the same write as the frame before.
    pub follows: bool,
}

impl<'a> Script<'a> {
    /// The first `frames` of `input`, each in a write of its own.
    pub fn new(input: &'a Input, frames: usize, period_ns: u64) -> anyhow::Result<Self> {
        let (config, mut core) = (bare_config()?, Core::new(Vec::new()));
        let mut script = Self { input, steps: Vec::new(), period_ns };
        script.set_up().try_for_each(|line| core.input(&config.plan, &line).map(drop))?;
        for (number, line) in input.frames().take(frames).enumerate() {
            let own = match barter::Frame::unwrap(line.payload) {
                barter::Frame::Quote(_) => Some((QUOTES, Table::Quotes)),
                barter::Frame::Trade(_) => Some((TRADES, Table::Trades)),
                barter::Frame::Delta(_) => Some((BOOKS, Table::Books)),
                barter::Frame::Other => None,
            };
            let rows = &mut core.input(&config.plan, &line)?.rows[0];
            let table = own.filter(|own| rows.iter_mut().any(|(place, _)| place.table == own.0)).map(|own| own.1);
            let mut wire = Vec::new();
            Frame::message(line.payload.to_owned(), OpCode::Data(Data::Text), true).format(&mut wire)?;
            script.steps.push(Step { wire, table, is_timed: number >= WARM_UP_FRAMES, follows: false });
        }
        Ok(script)
    }

    /// The metadata and first snapshots, which every stack gets before the first frame.
    pub fn set_up(&self) -> impl Iterator<Item = Line<'a>> + use<'a> {
        self.input.lines().take(SET_UP_LINES).filter(|line| line.kind == Kind::Http)
    }

    pub fn writes(&self) -> impl Iterator<Item = &[Step]> {
        self.steps.chunk_by(|_, next| next.follows)
    }
}
