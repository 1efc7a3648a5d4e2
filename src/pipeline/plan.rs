use tickwell_tables::rows;
use tickwell_tables::{Row, Schema};

use super::FeatureTable;
use super::polled::Layout;
use crate::market::{InstrumentName, Mix};
use crate::state::{BookRules, GroupRule, PollRules, PollTable, Rules, TableId, VenueRules};
use crate::stream::Queries;

/// What the core computes, and into which tables. It does not change while the core runs.
pub struct Plan {
    /// By [`TableId`].
    pub tables: Vec<Table>,
    pub rules: Rules,
    pub features: Vec<FeatureTable>,
    pub streams: Queries,
    /// Some table of `features` does.
    pub(super) reads_at_time_close: bool,
}

pub struct Table {
    pub name: String,
    pub schema: Schema,
    /// The length of its log in shared memory.
    pub log_rows: usize,
    /// Its place in [`Plan::features`], if it is the input of any or a formula reads it.
    pub features: Option<usize>,
}

pub(super) const MIB: usize = 1 << 20;

impl Plan {
    /// A plan of the tables that are always there, in the order of their ids.
    pub fn new(venues: Vec<VenueRules>, book: BookRules) -> Self {
        let levels = book.levels;
        let mut plan = Self {
            tables: Vec::new(),
            rules: Rules {
                venues,
                book,
                bars: Vec::new(),
                groups: Vec::new(),
                funding: None,
                liquidations: None,
                polls: PollRules::default(),
                has_streams: false,
            },
            features: Vec::new(),
            streams: Queries::default(),
            reads_at_time_close: false,
        };
        plan.add_table(rows::INSTRUMENTS, rows::Instrument::schema(), 2 * MIB);
        plan.add_table(rows::INSTRUMENT_STATUS, rows::InstrumentStatus::schema(), MIB);
        plan.add_table(rows::FEED_EVENTS, rows::FeedEvent::schema(), 2 * MIB);
        plan.add_table(rows::FEED_RACES, rows::FeedRace::schema(), MIB / 8);
        plan.add_table(rows::QUOTES, rows::Quote::schema(), 8 * MIB);
        plan.add_table(rows::BOOKS, rows::Book::schema_with_levels(levels), 8 * MIB);
        plan.add_table(rows::TRADES, rows::Trade::schema(), 8 * MIB);
        plan
    }

    pub fn add_book_changes(&mut self) {
        self.rules.book.changes = Some(self.add_table(rows::BOOK_CHANGES, rows::BookChange::schema(), 32 * MIB));
    }

    pub fn add_funding(&mut self) {
        self.rules.funding = Some(self.add_table(rows::FUNDING, rows::Funding::schema(), 2 * MIB));
    }

    pub fn add_liquidations(&mut self) {
        self.rules.liquidations = Some(self.add_table(rows::LIQUIDATIONS, rows::Liquidation::schema(), MIB));
    }

    pub fn add_group(&mut self, name: InstrumentName, members: Vec<InstrumentName>, mix: Mix) {
        let table = self.table_id(rows::CONSOLIDATED_QUOTES);
        let table = table
            .unwrap_or_else(|| self.add_table(rows::CONSOLIDATED_QUOTES, rows::ConsolidatedQuote::schema(), 8 * MIB));
        self.rules.groups.push(GroupRule { name, members, mix, table });
    }

    pub fn add_bar_table(&mut self, name: &str) -> TableId {
        self.add_table(name, rows::Bar::schema(), MIB)
    }

    pub fn add_poll_table(
        &mut self,
        name: &str,
        layout: &Layout,
        instruments: impl Iterator<Item = u64>,
        is_standing: bool,
    ) {
        let table = self.add_table(name, layout.schema(), 2 * MIB);
        self.rules.polls.tables.push(PollTable {
            table,
            name: name.to_owned(),
            layout: layout.id(),
            nulls: layout.nulls(),
            instruments: instruments.collect(),
            is_standing,
            preloaded: Default::default(),
        });
    }

    /// Its log gets the most rows, a power of two, that fit `log_bytes`.
    pub(super) fn add_table(&mut self, name: &str, schema: Schema, log_bytes: usize) -> TableId {
        let log_rows = 1 << (log_bytes / (schema.row_words * 8)).max(64).ilog2();
        self.tables.push(Table { name: name.to_owned(), schema, log_rows, features: None });
        (self.tables.len() - 1) as TableId
    }

    pub fn table_id(&self, name: &str) -> Option<TableId> {
        self.tables.iter().position(|table| table.name == name).map(|index| index as TableId)
    }
}
