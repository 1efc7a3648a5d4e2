//! The payloads of `stream` inputs. What an operator does to a stream changes its rows, so it is recorded like market data.

use std::fmt;

use base64::display::Base64Display;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::stream::Query;

/// Each but for the names of its streams, which follow the verb.
pub enum Order {
    Pause,
    Resume,
    /// A new stream is to keep its input waiting until it has had its history.
    Hold,
    /// Rows that its input had before, with that table's layout.
    History(u32, Vec<u64>),
    Release,
}

impl Order {
    /// One input holds them all, as any input may bring rows to a stream that is not yet held.
    pub fn hold(queries: &[&Query]) -> Option<String> {
        let names: Vec<_> = queries.iter().map(|query| query.name.as_str()).collect();
        (!names.is_empty()).then(|| Self::Hold.payload(&names.join(",")))
    }

    pub fn payload(&self, name: &str) -> String {
        match self {
            Self::History(layout, rows) => {
                format!("{self} {name} {layout} {}", Base64Display::new(bytemuck::cast_slice(rows), &BASE64_STANDARD))
            }
            _ => format!("{self} {name}"),
        }
    }

    pub(super) fn parse(payload: &str) -> Option<(Self, impl Iterator<Item = &str>)> {
        let mut fields = payload.splitn(4, ' ');
        let (verb, names) = (fields.next()?, fields.next()?);
        let order = match verb {
            "pause" => Self::Pause,
            "resume" => Self::Resume,
            "hold" => Self::Hold,
            "release" => Self::Release,
            "history" => {
                let (layout, bytes) = (fields.next()?.parse().ok()?, BASE64_STANDARD.decode(fields.next()?).ok()?);
                Self::History(layout, bytemuck::pod_collect_to_vec(&bytes))
            }
            _ => return None,
        };
        Some((order, names.split(',')))
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pause => "pause",
            Self::Resume => "resume",
            Self::Hold => "hold",
            Self::History(..) => "history",
            Self::Release => "release",
        })
    }
}
