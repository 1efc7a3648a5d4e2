use super::Slot;

/// Something for `feed_events`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub slot: Option<Slot>,
    pub kind: EventKind,
    pub detail: String,
}

/// The `kind` of a row of `feed_events`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Connect,
    Disconnect,
    Failed,
    Gap,
    TradeGap,
    Recovered,
    Crossed,
    Resync,
    Stale,
    Late,
    Refused,
    Overflow,
    Skipped,
    Unlisted,
    Notice,
}

impl EventKind {
    /// The kind of this name, if it means that data was lost or withheld.
    pub fn trouble_named(name: &str) -> Option<Self> {
        use EventKind::*;
        [Disconnect, Failed, Gap, TradeGap, Crossed, Stale, Late, Refused, Overflow, Unlisted]
            .into_iter()
            .find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            EventKind::Connect => "connect",
            EventKind::Disconnect => "disconnect",
            EventKind::Failed => "failed",
            EventKind::Gap => "gap",
            EventKind::TradeGap => "trade_gap",
            EventKind::Recovered => "recovered",
            EventKind::Crossed => "crossed",
            EventKind::Resync => "resync",
            EventKind::Stale => "stale",
            EventKind::Late => "late",
            EventKind::Refused => "refused",
            EventKind::Overflow => "overflow",
            EventKind::Skipped => "skipped",
            EventKind::Unlisted => "unlisted",
            EventKind::Notice => "notice",
        }
    }
}
