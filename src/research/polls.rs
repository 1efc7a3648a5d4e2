//! Polls in `batch`, and in a `replay` of anything but a recording, which has its own rows.

use std::sync::Arc;

use anyhow::Context;

use super::history::Inputs;
use crate::config::Config;
use crate::poll::{StaticTable, read_static};
use crate::recording::Input;

/// Reads the static tables that are local files, so that each instrument has its row from the start.
pub fn preload_polls(config: &mut Config, inputs: &Inputs) -> anyhow::Result<()> {
    if matches!(inputs, Inputs::Captured(Input::Recordings(_))) {
        return Ok(());
    }
    for poll in &config.polls {
        let Some(StaticTable { rows, text }) = read_static(poll)? else {
            tracing::warn!(
                "the poll {} has no rows here: only a static table in a file, without `time`, is read",
                poll.name
            );
            continue;
        };
        let rules = &mut Arc::get_mut(&mut config.plan).context("the plan is in use")?.rules.polls;
        let table = rules.tables.iter_mut().find(|it| it.name == poll.name).context("the poll has no table")?;
        table.preloaded.extend(rows);
        // Results depend on it as they do on a library, and saved state must not pass for having been made with it.
        rules.edition = rules.edition.wrapping_add(crc32fast::hash(text.as_bytes())).max(1);
        config.source.libraries.insert(format!("poll {}", poll.name), text);
    }
    Ok(())
}
