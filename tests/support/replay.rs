//! The deterministic core, with everything that it publishes kept.

use std::ops::Deref;
use std::sync::Arc;

use tickwell::config::Config;
use tickwell::pipeline::{Core, Output};
use tickwell_tables::Schema;

use super::inputs::Input;
use super::rows::{Published, Row};

pub struct Replay {
    pub core: Core,
    config: Config,
    sink: Sink,
}

struct Sink {
    /// Names and schemas, by table id.
    tables: Vec<(String, Arc<Schema>)>,
    published: Published,
    requests: usize,
}

impl Replay {
    pub fn new(config: &str) -> Self {
        let config = super::config(config);
        let tables: Vec<_> =
            config.plan.tables.iter().map(|it| (it.name.clone(), Arc::new(it.schema.clone()))).collect();
        let published = Published(tables.iter().map(|table| (table.0.clone(), Vec::new())).collect());
        Self { core: Core::new(config.wanted(None)), config, sink: Sink { tables, published, requests: 0 } }
    }

    /// All of `inputs`, and the end of input.
    pub fn all(config: &str, inputs: &[Input]) -> Published {
        let mut replay = Self::new(config);
        inputs.iter().for_each(|input| replay.feed(input));
        replay.end()
    }

    pub fn feed(&mut self, input: &Input) {
        self.sink.take(self.core.input(&self.config.plan, &input.line()).unwrap());
    }

    pub fn end(mut self) -> Published {
        self.sink.take(self.core.end(&self.config.plan));
        self.sink.published
    }

    /// How many snapshots the core has asked for.
    pub fn requests(&self) -> usize {
        self.sink.requests
    }
}

impl Deref for Replay {
    type Target = Published;

    fn deref(&self) -> &Published {
        &self.sink.published
    }
}

impl Sink {
    fn take(&mut self, output: &mut Output) {
        self.requests += output.requests.len();
        for (place, words) in output.rows.iter_mut().flat_map(|rows| rows.iter_mut()) {
            let (name, schema) = &self.tables[usize::from(place.table)];
            self.published.0.get_mut(name).unwrap().push(Row::new(schema, words));
        }
    }
}
