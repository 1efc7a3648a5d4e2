//! What can be had of a poll where nothing is polled.

use std::sync::Arc;

use anyhow::anyhow;

use super::secrets::Secrets;
use super::{Load, Poll, Target};

#[derive(Default)]
pub struct StaticTable {
    /// The cells of each instrument's row.
    pub rows: Vec<(u64, Vec<u64>)>,
    /// The same, a line for each symbol.
    pub text: String,
}

/// `None` unless it is a static table in a local file. Any other poll would have to leave the machine, or would show
/// the past what came later.
pub fn read_static(poll: &Arc<Poll>) -> anyhow::Result<Option<StaticTable>> {
    let Poll { source, heartbeat, mapping, .. } = &**poll;
    let is_static = heartbeat.is_none() && mapping.time.is_none();
    if !(is_static && source.endpoint().is_none() && matches!(mapping.target, Target::Table(_))) {
        return Ok(None);
    }
    let (mut table, secrets) = (StaticTable::default(), Secrets::default());
    for load in Load::first(poll, 0) {
        let bytes = load.fetch(None, &secrets).map(|content| content.map(|it| it.bytes).unwrap_or_default());
        let reply = bytes.and_then(|bytes| load.read(&bytes, &secrets));
        let reply = reply.map_err(|fault| anyhow!("the poll {}: {}", poll.name, secrets.conceal(fault).reason))?;
        for (member, mut records) in load.members().iter().zip(reply.records) {
            let Some(record) = records.pop() else {
                tracing::warn!("the poll {}: the source has no row of {}", poll.name, member.spelling);
                continue;
            };
            table.text.extend([&member.symbol, &record.fields, "\n"]);
            table.rows.push((member.id, record.cells));
        }
    }
    Ok(Some(table))
}
