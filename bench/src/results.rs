use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};

pub struct Comparison {
    pub name: String,
    pub ours_ns: f64,
    pub peer_ns: f64,
    pub peer: &'static str,
    /// The least ratio that is aimed for.
    pub target: Option<f64>,
}

impl Comparison {
    fn ratio(&self) -> f64 {
        self.peer_ns / self.ours_ns
    }
}

pub fn print(comparisons: &[Comparison]) {
    println!("\n{:<32}{:>10}{:>11}{:>8}  {:<12}peer", "benchmark", "ours, ns", "peer, ns", "ratio", "target");
    for it @ Comparison { name, ours_ns, peer_ns, peer, target } in comparisons {
        let verdict = |target| format!("{target}x {}", if it.ratio() >= target { "met" } else { "MISSED" });
        let target = target.map_or(String::new(), verdict);
        println!("{name:<32}{ours_ns:>10.1}{peer_ns:>11.1}{:>7.2}x  {target:<12}{peer}", it.ratio());
    }
}

/// Results of benchmarks that did not run this time stay in the file.
pub fn merge_into(path: &Path, comparisons: &[Comparison]) -> anyhow::Result<()> {
    let mut all: Map<String, Value> =
        fs::read(path).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
    for it in comparisons {
        all.insert(
            it.name.clone(),
            json!({ "ours_ns": it.ours_ns, "peer_ns": it.peer_ns, "peer": it.peer, "ratio": it.ratio() }),
        );
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    Ok(fs::write(path, format!("{:#}\n", Value::Object(all)))?)
}

/// Runs the two in turn, and gives the median of what each returns.
pub fn alternate(
    rounds: usize,
    mut ours: impl FnMut() -> anyhow::Result<f64>,
    mut peer: impl FnMut() -> anyhow::Result<f64>,
) -> anyhow::Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        times[0].push(ours()?);
        times[1].push(peer()?);
    }
    Ok(times.map(|mut times| *times.select_nth_unstable_by(rounds / 2, f64::total_cmp).1))
}
