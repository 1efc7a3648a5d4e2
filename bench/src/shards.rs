//! How the work of `pipeline_100` scales from one core to two, when 60 instruments are split between two shards.

use std::path::Path;
use std::sync::Barrier;

use tickwell::runtime;

use crate::hundred;
use crate::input::Input;
use crate::results::{Comparison, alternate};
use crate::throughput::LiveStages;

const SECONDS: u64 = 120;
const ROUNDS: usize = 7;

pub fn two_shards(_: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let cores = runtime::allowed_cores();
    anyhow::ensure!(cores.len() >= 2, "this benchmark needs two cores");
    let (whole, halves) =
        ([Input::coins(0..60, SECONDS)?], [Input::coins(0..30, SECONDS)?, Input::coins(30..60, SECONDS)?]);
    let totals = alternate(ROUNDS, || time_together(&halves, &cores), || time_together(&whole, &cores))?;
    let [ours_ns, peer_ns] = totals.map(|total| total / whole[0].frames().count() as f64);
    Ok(vec![Comparison { name: "two_shards".into(), ours_ns, peer_ns, peer: "one shard", target: None }])
}

/// Nanoseconds until the slowest shard has taken its input.
fn time_together(inputs: &[Input], cores: &[usize]) -> anyhow::Result<f64> {
    let start = Barrier::new(inputs.len());
    let time = |input, core| {
        let live = runtime::pin(core).and_then(|()| LiveStages::set_up(&hundred::config(input)?, input));
        start.wait();
        live?.time_frames(input)
    };
    std::thread::scope(|scope| {
        let shards = inputs.iter().zip(cores.iter().rev()).map(|(input, &core)| scope.spawn(move || time(input, core)));
        let times = Vec::from_iter(shards).into_iter().map(|shard| shard.join().expect("a panic ends the process"));
        Ok(times.collect::<anyhow::Result<Vec<_>>>()?.into_iter().fold(0.0, f64::max))
    })
}
