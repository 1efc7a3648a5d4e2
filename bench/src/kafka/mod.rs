//! Whether the Kafka sinks keep up with a capture. The script does the measuring.

use std::path::Path;

use anyhow::ensure;

use crate::input::Input;
use crate::results::Comparison;

pub fn kafka_sink(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let input = Input::binance(capture)?.to_plain_file()?;
    let mut python = crate::python::with(&["confluent-kafka".as_ref()])?;
    let script = crate::root().join("bench/src/kafka/sink_pace.py");
    let status = python.arg(script).arg(std::env::current_exe()?).arg(input.path()).status()?;
    ensure!(status.success(), "sink_pace.py failed");
    Ok(Vec::new())
}
