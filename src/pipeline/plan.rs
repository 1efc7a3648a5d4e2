use tickwell_tables::rows::{self, Header};
use tickwell_tables::{Row, Schema};

use crate::formula::Program;
use crate::market::{InstrumentName, Mix};
use crate::state::{BookRules, GroupRule, Rules, TableId, VenueRules};

/// What the core computes, and into which tables. It does not change while the core runs.
pub struct Plan {
    /// By [`TableId`].
    pub tables: Vec<Table>,
    pub rules: Rules,
    pub features: Vec<FeatureTable>,
}

pub struct Table {
    pub name: String,
    pub schema: Schema,
    /// The length of its log in shared memory.
    pub log_rows: usize,
    /// Its place in [`Plan::features`], if it is the input of any.
    pub features: Option<usize>,
}

pub struct FeatureTable {
    pub output: TableId,
    /// Where the input has its `revision`, in words.
    pub revision_word: Option<usize>,
    pub program: Program,
    /// For instruments with parameters of their own.
    pub per_instrument: Vec<(String, Program)>,
}

impl FeatureTable {
    /// `own` is a place in `per_instrument`.
    #[inline]
    pub fn program(&self, own: Option<usize>) -> &Program {
        own.map_or(&self.program, |own| &self.per_instrument[own].1)
    }
}

const MIB: usize = 1 << 20;

impl Plan {
    /// A plan of the tables that are always there, in the order of their ids.
    pub fn new(venues: Vec<VenueRules>, book: BookRules) -> Self {
        let levels = book.levels;
        let mut plan = Self {
            tables: Vec::new(),
            rules: Rules { venues, book, bars: Vec::new(), groups: Vec::new(), funding: None, liquidations: None },
            features: Vec::new(),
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

    pub fn add_features(
        &mut self,
        input: TableId,
        names: &[&str],
        program: Program,
        per_instrument: Vec<(String, Program)>,
    ) {
        let source = &self.tables[usize::from(input)];
        let mut schema = Header::schema();
        schema.columns.extend(["valid", "complete"].iter().filter_map(|name| source.schema.column(name).cloned()));
        for name in names {
            schema.push_f64(name, None);
        }
        let revision_word = source.schema.column("revision").map(|column| column.offset / 8);
        let (name, log_rows) = (format!("{}_features", source.name), source.log_rows);
        let output = self.add_table(&name, schema, 8 * MIB);
        let table = &mut self.tables[usize::from(output)];
        table.log_rows = table.log_rows.min(log_rows);
        self.tables[usize::from(input)].features = Some(self.features.len());
        self.features.push(FeatureTable { output, revision_word, program, per_instrument });
    }

    /// Its log gets the most rows, a power of two, that fit `log_bytes`.
    fn add_table(&mut self, name: &str, schema: Schema, log_bytes: usize) -> TableId {
        let log_rows = 1 << (log_bytes / (schema.row_words * 8)).max(64).ilog2();
        self.tables.push(Table { name: name.to_owned(), schema, log_rows, features: None });
        (self.tables.len() - 1) as TableId
    }

    pub fn table_id(&self, name: &str) -> Option<TableId> {
        self.tables.iter().position(|table| table.name == name).map(|index| index as TableId)
    }
}
