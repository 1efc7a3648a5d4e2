//! What made a stored table. A store outlives configurations, so names and columns decide where the plan cannot.

use tickwell_tables::{Row, rows};

use crate::config::labels::definition::TABLE as LABELS;
use crate::pipeline::{FeatureTable, Plan};
use crate::research::store::View;
use crate::stream::Query;

pub enum Origin<'a> {
    /// Its name and its columns are fixed.
    BuiltIn(&'a str),
    Bars,
    /// The name of the input, and the features if they are configured.
    Features(&'a str, Option<&'a FeatureTable>),
    Stream(&'a Query),
    Poll,
    /// A stream or a poll of another configuration.
    Unknown,
}

const BUILT_IN: [&str; 12] = [
    rows::INSTRUMENTS,
    rows::INSTRUMENT_STATUS,
    rows::FEED_EVENTS,
    rows::FEED_RACES,
    rows::QUOTES,
    rows::BOOKS,
    rows::BOOK_CHANGES,
    rows::TRADES,
    rows::CONSOLIDATED_QUOTES,
    rows::FUNDING,
    rows::LIQUIDATIONS,
    LABELS,
];

impl<'a> Origin<'a> {
    pub fn of(view: &'a View, plan: &'a Plan) -> Self {
        let (name, id) = (view.table.as_str(), plan.table_id(&view.table));
        let has = |column: &tickwell_tables::Column| view.columns.iter().any(|own| own.0 == column.name);
        if BUILT_IN.contains(&name) {
            Self::BuiltIn(name)
        } else if let Some(input) = name.strip_suffix("_features") {
            Self::Features(input, id.and_then(|id| plan.features.iter().find(|it| it.output == Some(id))))
        } else if let Some(query) = id.and_then(|id| plan.streams.of_table(id)) {
            Self::Stream(query)
        } else if id.is_some_and(|id| plan.rules.polls.table(id).is_some()) {
            Self::Poll
        } else if rows::Bar::schema().columns.iter().all(has) {
            Self::Bars
        } else {
            Self::Unknown
        }
    }
}
