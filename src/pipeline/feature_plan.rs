//! The features' part of the plan.

use tickwell_tables::Row;
use tickwell_tables::rows::Header;

use super::plan::{MIB, Plan};
use crate::formula::{Definition, Placed, Program, Reduce, Source};
use crate::market::InstrumentName;
use crate::state::TableId;
use crate::state::bars::{BarRule, BarTable, TimeRule};

/// The work for the rows of one table: it has features, or formulas read it.
pub struct FeatureTable {
    pub input: TableId,
    /// None if it has no columns.
    pub output: Option<TableId>,
    /// Of the program's results: first the output's columns, then the features that are reduced.
    pub names: Vec<String>,
    pub columns: usize,
    /// Of the output's columns.
    pub definitions: Vec<Definition>,
    /// For each feature that is reduced, its bar table.
    pub reduced: Vec<(TableId, Reduce)>,
    pub is_bars: bool,
    /// Its input is time bars, and it reads other tables.
    pub reads_at_time_close: bool,
    /// Formulas read its input's columns.
    pub keeps_row: bool,
    pub program: Program,
    /// For instruments that have parameters of their own, or that formulas name.
    pub per_instrument: Vec<(String, Program)>,
}

impl FeatureTable {
    /// `own` is a place in `per_instrument`.
    #[inline]
    pub fn program(&self, own: Option<usize>) -> &Program {
        own.map_or(&self.program, |own| &self.per_instrument[own].1)
    }

    pub fn program_of(&self, instrument: &InstrumentName) -> &Program {
        self.program(instrument.position_in(&self.per_instrument))
    }
}

impl Plan {
    /// Each list of programs has one for each table so far.
    pub fn add_features(&mut self, features: &[Placed], programs: Vec<Program>, own: Vec<(String, Vec<Program>)>) {
        let (mut is_read, mut keeps_row) = (vec![false; programs.len()], vec![false; programs.len()]);
        for import in own.iter().flat_map(|own| &own.1).chain(&programs).flat_map(Program::imports) {
            is_read[import.table] = true;
            keeps_row[import.table] |= matches!(import.source, Source::Column(_));
        }
        // The next row may be long in coming, and a formula that a reload adds should not have to wait for it.
        for table in self.rules.polls.tables.iter().map(|it| usize::from(it.table)) {
            (is_read[table], keeps_row[table]) = (true, true);
        }
        let mut own: Vec<_> = own.into_iter().map(|(name, programs)| (name, programs.into_iter())).collect();
        for (index, program) in programs.into_iter().enumerate() {
            let per_instrument: Vec<_> =
                own.iter_mut().filter_map(|(name, rest)| Some((name.clone(), rest.next()?))).collect();
            let name = |feature: &Placed| feature.definition.name.clone();
            let mut names: Vec<_> = features.iter().filter(|feature| feature.home() == index).map(name).collect();
            if names.is_empty() && !is_read[index] {
                continue;
            }
            let (input, columns) = (index as TableId, names.len());
            let output = (columns > 0).then(|| self.add_feature_table(index, &names));
            let reduced = features.iter().filter(|feature| feature.input == index && feature.reduced.is_some());
            names.extend(reduced.clone().map(name));
            let has_imports =
                per_instrument.iter().map(|own| &own.1).chain([&program]).any(|it| !it.imports().is_empty());
            let rule = self.bar_table(input).map(|bars| bars.rule);
            let reads_at_time_close = has_imports && matches!(rule, Some(BarRule::Time(_)));
            self.reads_at_time_close |= reads_at_time_close;
            self.tables[index].features = Some(self.features.len());
            self.features.push(FeatureTable {
                input,
                output,
                names,
                columns,
                definitions: features.iter().filter(|it| it.home() == index).map(|it| it.definition.clone()).collect(),
                reduced: reduced.filter_map(|it| it.reduced).map(|(bars, reduce)| (bars as TableId, reduce)).collect(),
                is_bars: rule.is_some(),
                reads_at_time_close,
                keeps_row: keeps_row[index],
                program,
                per_instrument,
            });
        }
    }

    fn add_feature_table(&mut self, input: usize, names: &[String]) -> TableId {
        let source = &self.tables[input];
        let mut schema = Header::schema();
        schema.columns.extend(["valid", "complete"].iter().filter_map(|name| source.schema.column(name).cloned()));
        for name in names {
            schema.push_f64(name, None);
        }
        let (name, log_rows) = (format!("{}_features", source.name), source.log_rows);
        let output = self.add_table(&name, schema, 8 * MIB);
        let table = &mut self.tables[usize::from(output)];
        table.log_rows = table.log_rows.min(log_rows);
        output
    }

    /// The work for the rows of `input`, with its place in [`Plan::features`].
    #[inline(always)]
    pub fn features_of(&self, input: TableId) -> Option<(usize, &FeatureTable)> {
        self.tables[usize::from(input)].features.map(|index| (index, &self.features[index]))
    }

    pub fn bar_table(&self, table: TableId) -> Option<&BarTable> {
        self.rules.bars.iter().find(|bars| bars.table == table)
    }

    pub(super) fn time_rule(&self, table: TableId, instrument: &InstrumentName) -> Option<TimeRule> {
        if let BarRule::Time(rule) = self.bar_table(table)?.rule_of(instrument) { Some(rule) } else { None }
    }

    /// The other instruments that the formulas of `instrument` read, as they are named there.
    pub fn instruments_read_by(&self, instrument: &InstrumentName) -> impl Iterator<Item = &str> {
        let imports = self.features.iter().flat_map(|table| table.program_of(instrument).imports());
        imports.filter_map(|import| import.instrument.as_deref())
    }
}
