//! Turns one table's definitions into a program: resolves names, and gathers each feature's first error.

use std::collections::HashMap;
use std::ops::Range;

use tickwell_tables::Schema;

use super::graph::{Graph, Node};
use super::lexer::is_name;
use super::lower::{Operand, Value, lower};
use super::nearest::unknown;
use super::order::{Reference, dependencies_first};
use super::parser::{Term, TermKind, parse};
use super::{Checked, Definition, Fault, FormulaError, Param, Program, columns};

const MAX_STATE_MIB: usize = 256;
/// Exported tables have these columns in place of the instrument id.
const EXPORTED_COLUMNS: [&str; 2] = ["venue", "symbol"];

/// Compiles the features of the table whose rows are `input`.
///
/// Fails with one error for each feature that has a fault of its own, in the order of `features`.
pub fn compile(input: &Schema, features: &[Definition]) -> Result<Program, Vec<FormulaError>> {
    let scope = Scope::new(input, features);
    let parsed = (0..features.len()).map(|feature| match scope.parse(feature) {
        Ok(terms) => (terms, None),
        Err(fault) => (Vec::new(), Some(fault)),
    });
    let (formulas, mut faults): (Vec<_>, Vec<_>) = parsed.unzip();
    let references: Vec<_> =
        formulas.iter().enumerate().map(|(feature, terms)| scope.references(feature, terms)).collect();

    let mut graph = Graph::default();
    graph.program.valid_byte = input.column("valid").map(|column| column.offset);
    graph.program.time_word = input.column("event_time").map(|column| column.offset / 8);
    let mut results = vec![None; features.len()];
    for feature in dependencies_first(features, &references, &mut faults) {
        if faults[feature].is_none() {
            graph.user = feature;
            match scope.lower(feature, &formulas[feature], &results, &mut graph) {
                Ok(result) => results[feature] = result,
                Err(fault) => faults[feature] = Some(fault),
            }
        }
    }

    let errors = faults
        .into_iter()
        .enumerate()
        .filter_map(|(feature, fault)| fault.map(|Fault { span, message }| FormulaError { feature, span, message }));
    match results.into_iter().collect::<Option<Vec<_>>>() {
        Some(outputs) => Ok(graph.into_program(&outputs)),
        None => Err(errors.collect()),
    }
}

struct Scope<'a> {
    input: &'a Schema,
    features: &'a [Definition],
    /// The first feature of each name that no column has.
    by_name: HashMap<&'a str, usize>,
}

impl<'a> Scope<'a> {
    fn new(input: &'a Schema, features: &'a [Definition]) -> Self {
        let names = features.iter().enumerate().rev().map(|(index, feature)| (feature.name.as_str(), index));
        Self { input, features, by_name: names.filter(|(name, _)| input.column(name).is_none()).collect() }
    }

    fn parse(&self, feature: usize) -> Checked<Vec<Term<'a>>> {
        let Definition { name, formula, .. } = &self.features[feature];
        let message = if !is_name(name) {
            format!("`{name}` cannot name a feature: use letters, digits and `_`, with no digit first and no keyword")
        } else if self.input.column(name).is_some() || EXPORTED_COLUMNS.contains(&name.as_str()) {
            format!("the input already has a column `{name}`; give the feature another name")
        } else if self.by_name[name.as_str()] != feature {
            format!("this input already has a feature `{name}`")
        } else {
            return parse(formula);
        };
        Err(self.whole(feature, message))
    }

    fn references(&self, feature: usize, terms: &[Term]) -> Vec<Reference> {
        let reference = |term: &Term| match term.kind {
            TermKind::Name(name) if !self.features[feature].params.contains_key(name) => {
                self.by_name.get(name).map(|&feature| Reference { feature, span: term.span.clone() })
            }
            _ => None,
        };
        terms.iter().filter_map(reference).collect()
    }

    /// The feature's node, or none if it uses a feature that failed.
    fn lower(
        &self,
        feature: usize,
        terms: &[Term],
        results: &[Option<Node>],
        graph: &mut Graph,
    ) -> Checked<Option<Node>> {
        let too_large = |graph: &Graph| graph.program.state_bytes() > MAX_STATE_MIB << 20;
        let already_reported = too_large(graph);
        let result = lower(terms, graph, &|name, span, graph| {
            Ok(Operand { value: self.resolve(feature, name, span, results, graph)?, span: span.clone() })
        })?;
        if too_large(graph) && !already_reported {
            let message = format!("this input's features need more than {MAX_STATE_MIB} MiB for each instrument");
            return Err(self.whole(feature, message));
        }
        if let Value::Failed = result.value { Ok(None) } else { result.number(graph).map(Some) }
    }

    fn resolve(
        &self,
        feature: usize,
        name: &str,
        span: &Range<usize>,
        results: &[Option<Node>],
        graph: &mut Graph,
    ) -> Checked<Value> {
        let params = &self.features[feature].params;
        if let Some(param) = params.get(name) {
            Ok(match param {
                Param::Number(number) => Value::Number(graph.constant(*number)),
                Param::Duration(span) => Value::Duration(*span),
                Param::Instrument(name) => Value::Text(name.clone()),
            })
        } else if let Some(&used) = self.by_name.get(name) {
            Ok(results[used].map_or(Value::Failed, Value::Number))
        } else if let Some(column) = self.input.column(name) {
            match columns::refusal(column) {
                Some(reason) => Err(Fault::new(span, format!("formulas cannot use `{name}`: {reason}"))),
                None => Ok(Value::Column(column.clone())),
            }
        } else {
            let usable = self.input.columns.iter().filter(|column| columns::refusal(column).is_none());
            let others = self.features.iter().filter(|other| other.name != self.features[feature].name);
            let known = params.keys().chain(usable.map(|column| &column.name)).chain(others.map(|other| &other.name));
            Err(Fault::new(span, unknown("name", name, known.map(String::as_str))))
        }
    }

    fn whole(&self, feature: usize, message: String) -> Fault {
        Fault::new(&(0..self.features[feature].formula.len()), message)
    }
}
