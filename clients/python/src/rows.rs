use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCapsule;
use tickwell_tables::{Column, Schema, Tables};

use crate::errors::OrRaise;
use crate::names::{Label, Names};
use crate::{arrow, numpy};

/// What rows look like in Python: their labels, and then the table's columns.
pub struct Shape {
    pub schema: Schema,
    pub names: Arc<Names>,
    numpy: PyOnceLock<numpy::Layout>,
}

impl Shape {
    /// Those that the table has no column of its own for.
    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        self.names.labels.iter().filter(|label| self.schema.column(label.column).is_none())
    }

    pub fn columns(&self) -> &[Column] {
        &self.schema.columns
    }
}

/// Makes [`Rows`] for one table, and keeps their shape for as long as it fits.
pub struct Shaper {
    tables: Arc<Tables>,
    shape: Arc<Shape>,
}

impl Shaper {
    pub fn new(tables: &Arc<Tables>, schema: &Schema) -> PyResult<Self> {
        let names = Names::none().grown(tables).or_raise()?.unwrap_or_else(Names::none);
        Ok(Self { tables: tables.clone(), shape: shape(schema, Arc::new(names)) })
    }

    /// `words` are whole rows of `schema`.
    pub fn rows(&mut self, schema: &Schema, words: Vec<u64>) -> Rows {
        let names = &self.shape.names;
        // Instrument 0 is a whole feed.
        let has_strangers = words.iter().step_by(schema.row_words).any(|&id| id != 0 && names.place(id).is_none());
        // The rows are taken by now, and an error would lose them. They have their ids, if not their names.
        let grown = has_strangers.then(|| names.grown(&self.tables).ok().flatten()).flatten();
        if grown.is_some() || self.shape.schema != *schema {
            self.shape = shape(schema, grown.map_or_else(|| names.clone(), Arc::new));
        }
        Rows { shape: self.shape.clone(), words }
    }
}

fn shape(schema: &Schema, names: Arc<Names>) -> Arc<Shape> {
    Arc::new(Shape { schema: schema.clone(), names, numpy: PyOnceLock::new() })
}

/// A private copy of some rows.
#[pyclass(frozen, module = "tickwell._native")]
pub struct Rows {
    shape: Arc<Shape>,
    words: Vec<u64>,
}

#[pymethods]
impl Rows {
    fn __len__(&self) -> usize {
        self.words.len() / self.shape.schema.row_words
    }

    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.shape.numpy.get_or_try_init(py, || numpy::Layout::of(py, &self.shape))?.array(py, &self.shape, &self.words)
    }

    fn arrow<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        PyCapsule::new_with_value(py, py.detach(|| arrow::stream(&self.shape, &self.words)), c"arrow_array_stream")
    }
}
