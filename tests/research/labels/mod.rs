//! The stage `label`. `tests/evidence` holds every type to an independent computation on real trades.

mod configuration;
pub mod splits;
mod worked;

use parquet::record::Field;

use crate::stored::{Contents, Row, select};

/// The rows of one label, in the partitions whose paths have `part`.
fn labelled<'a>(store: &'a Contents, name: &str, part: &str) -> Vec<&'a Row> {
    let rows = select(store, &["cdm_labels/", part]);
    rows.into_iter().filter(|row| row["label_name"] == Field::Str(name.into())).collect()
}
