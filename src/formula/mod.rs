//! Formulas: text in, a program that computes features row by row out.
//!
//! Each formula is parsed to postfix terms. The formulas of one table are lowered, dependencies first, into one graph
//! in which equal subexpressions are one node. Each node is a step of the table's program.

pub(crate) mod aggregates;
pub(crate) mod builder;
mod columns;
mod compile;
mod describe;
mod functions;
mod graph;
mod history;
mod imports;
mod lanes;
mod lexer;
mod lower;
mod math;
mod nearest;
mod order;
mod parser;
mod program;
mod reduce;
mod repeat;
mod schedule;
mod scope;
mod sorted;
mod state;
mod steps;
mod timed;
mod window;

use std::collections::BTreeMap;
use std::ops::Range;

pub use compile::{Placed, Setting, compile, compile_tables};
pub use describe::Operation;
pub use functions::{function_names, is_function};
pub use imports::{Import, Source};
pub use lexer::is_name;
pub use nearest::nearest;
pub(crate) use nearest::unknown;
pub use program::{Overflow, Program};
pub use reduce::{Partial, Reduce};
pub use state::State;

/// One feature, as configured.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    pub formula: String,
    /// Named constants for this formula alone. They hide columns and features of the same name.
    pub params: BTreeMap<String, Param>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Param {
    Number(f64),
    /// In nanoseconds.
    Duration(i64),
    /// `venue:symbol`, or a bare symbol.
    Instrument(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct FormulaError {
    /// An index into the definitions.
    pub feature: usize,
    /// Bytes of that feature's formula; all of them when the fault is in the feature as a whole.
    pub span: Range<usize>,
    pub message: String,
}

/// An error within one formula.
#[derive(Debug)]
pub struct Fault {
    pub span: Range<usize>,
    pub message: String,
}

impl Fault {
    pub fn new(span: &Range<usize>, message: impl Into<String>) -> Self {
        Self { span: span.clone(), message: message.into() }
    }
}

pub type Checked<T> = Result<T, Fault>;
