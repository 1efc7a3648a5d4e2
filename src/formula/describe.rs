//! A program's graph, for people to read.

use super::Program;
use super::imports::HASH_MARK;
use super::program::Link;

/// One piece of work that is done for each row.
pub struct Operation {
    /// Such as `%3 = moments over 20 (%1)`.
    pub text: String,
    /// The places of the results that depend on it.
    pub users: Vec<usize>,
    pub bytes: usize,
    /// With a duration window at its bound.
    pub most_bytes: usize,
}

impl Program {
    /// Each after those that it uses.
    pub fn operations(&self) -> Vec<Operation> {
        let mut users = vec![Vec::new(); self.nodes.len()];
        for (result, output) in self.outputs.iter().enumerate() {
            let mut unvisited = vec![output.node.0];
            while let Some(id) = unvisited.pop() {
                if users[id].last() != Some(&result) {
                    users[id].push(result);
                    unvisited.extend(self.nodes[id].inputs.iter().map(|input| input.0));
                }
            }
        }
        let nodes = self.nodes.iter().zip(users).enumerate().filter(|(_, (node, _))| node.step.is_some());
        let operations = nodes.map(|(id, (node, users))| {
            let inputs: Vec<_> = node.inputs.iter().map(|&input| self.mention(input)).collect();
            let label = node.label.split(HASH_MARK).next().unwrap_or_default();
            let text = match &inputs[..] {
                [] => label.to_owned(),
                [a, b] if !label.starts_with(char::is_alphabetic) => format!("{a} {label} {b}"),
                _ => format!("{label} ({})", inputs.join(", ")),
            };
            Operation { text: format!("%{id} = {text}"), users, bytes: node.bytes, most_bytes: node.most_bytes }
        });
        operations.collect()
    }

    /// Which operation gives a result, as [`Operation::text`] would mention it.
    pub fn origin(&self, result: usize) -> String {
        self.mention(self.outputs[result].node)
    }

    fn mention(&self, (id, result): Link) -> String {
        match &self.nodes[id] {
            constant if constant.step.is_none() => constant.label.clone(),
            node => node.result_names.get(result).map_or(format!("%{id}"), |name| format!("%{id}.{name}")),
        }
    }
}
