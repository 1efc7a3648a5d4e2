//! Formulas: text in, a program that computes features row by row out.
//!
//! Each formula is parsed to postfix terms. The formulas of one table are lowered, dependencies first, into one graph
//! in which equal subexpressions are one node. The nodes, in the order of their creation, are the program's steps.

mod aggregates;
mod columns;
mod compile;
mod functions;
mod graph;
mod history;
mod lexer;
mod lower;
mod math;
mod nearest;
mod order;
mod parser;
mod program;
mod sorted;
mod steps;
mod timed;
mod window;

use std::collections::BTreeMap;
use std::ops::Range;

pub use compile::compile;
pub use nearest::nearest;
pub use program::{Overflow, Program, State};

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
struct Fault {
    span: Range<usize>,
    message: String,
}

impl Fault {
    fn new(span: &Range<usize>, message: impl Into<String>) -> Self {
        Self { span: span.clone(), message: message.into() }
    }
}

type Checked<T> = Result<T, Fault>;
