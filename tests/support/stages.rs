//! The live stages with their tables, fed by hand instead of from sockets.

use std::path::Path;

use tickwell::runtime::{FeedStage, Outlets};
use tickwell_tables::write::Folder;

use super::inputs::Input;
use super::live::Follower;
use super::process::Scratch;
use super::rows::Published;

/// The `[[shard]]` of each way to put three stages on threads, fused first.
pub const LAYOUTS: [&str; 4] = [
    "[[shard]]\n",
    "[[shard]]\nstate_core = 'any'\n",
    "[[shard]]\nfeature_core = 'any'\n",
    "[[shard]]\nstate_core = 'any'\nfeature_core = 'any'\n",
];

/// The tables of each of the [`LAYOUTS`] are `expected`, bit for bit.
#[track_caller]
pub fn assert_every_layout_gives(config: &str, inputs: &[Input], expected: &Published) {
    for layout in LAYOUTS {
        let scratch = Scratch::new();
        let mut stages = Stages::new(&format!("{layout}{config}"), &scratch.path("tables"));
        stages.feed(inputs);
        stages.end();
        Follower::open(&scratch.path("tables")).published.assert_same_as(expected);
    }
}

pub struct Stages {
    first: FeedStage,
    outlets: Outlets,
    counter: quanta::Clock,
    _folder: Folder,
}

impl Stages {
    /// Takes every instrument in its input, up to 16.
    pub fn new(config: &str, dir: &Path) -> Self {
        let (config, folder) = (super::config(config), Folder::claim(dir).unwrap());
        let (first, outlets) = FeedStage::new(&config.plan, 16, Vec::new(), &folder, 0, &config.shards[0]).unwrap();
        Self { first, outlets, counter: quanta::Clock::new(), _folder: folder }
    }

    pub fn feed(&mut self, inputs: &[Input]) {
        inputs.iter().for_each(|input| self.first.input(&input.line(), self.counter.raw()).unwrap());
    }

    /// Returns when the last stage has taken all of `inputs`, none of which may be a tick.
    pub fn feed_and_wait(&mut self, inputs: &[Input]) {
        for batch in inputs.chunks(4096) {
            self.feed(batch);
            for _ in batch {
                while self.outlets.samples.pop().is_err() {
                    std::thread::yield_now();
                }
            }
        }
    }

    pub fn end(self) {
        self.first.end();
        self.outlets.threads.into_iter().for_each(|thread| thread.join().unwrap().unwrap());
    }
}
