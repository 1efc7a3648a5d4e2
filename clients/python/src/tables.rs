use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use tickwell_tables::{Row, WriterState, rows};

use crate::errors::OrRaise;
use crate::rows::{Rows, Shaper};

#[pyclass(frozen, module = "tickwell._native")]
pub struct Tables(pub Arc<tickwell_tables::Tables>);

#[pymethods]
impl Tables {
    #[new]
    fn new(folder: PathBuf) -> PyResult<Self> {
        Ok(Self(Arc::new(tickwell_tables::Tables::open(folder).or_raise()?)))
    }

    fn names(&self) -> PyResult<Vec<String>> {
        self.0.names().or_raise()
    }

    fn writer(&self) -> &'static str {
        match self.0.writer() {
            WriterState::Alive => "alive",
            WriterState::Hung => "hung",
            WriterState::Dead => "dead",
        }
    }

    fn find(&self, name: &str) -> PyResult<u64> {
        self.0.find(name).or_raise()
    }

    fn instrument(&self, id: u64) -> PyResult<Instrument> {
        self.0.instrument(id).map(Instrument).or_raise()
    }

    fn instruments(&self) -> PyResult<Rows> {
        let (schema, instruments) = (rows::Instrument::schema(), self.0.instruments().or_raise()?);
        Ok(Shaper::new(&self.0, &schema)?.rows(&schema, bytemuck::cast_slice(&instruments).to_vec()))
    }

    fn why_unsafe(&self, id: u64) -> Option<String> {
        self.0.safe_to_act(id).err().map(|reason| reason.to_string())
    }
}

/// An instrument, as it was described when this was asked for.
#[pyclass(frozen, module = "tickwell")]
pub struct Instrument(rows::Instrument);

#[pymethods]
impl Instrument {
    #[getter]
    fn id(&self) -> u64 {
        self.0.header.instrument
    }

    /// `venue:symbol`.
    #[getter]
    fn name(&self) -> String {
        self.0.name()
    }

    #[getter]
    fn price_decimals(&self) -> u64 {
        self.0.price_decimals
    }

    #[getter]
    fn size_decimals(&self) -> u64 {
        self.0.size_decimals
    }

    /// `price` as a whole number of 10^-`price_decimals`, or None if it is not exactly one.
    fn price_units(&self, price: f64) -> Option<i64> {
        self.0.price_units(price)
    }

    /// `size` as a whole number of 10^-`size_decimals`, or None if it is not exactly one.
    fn size_units(&self, size: f64) -> Option<i64> {
        self.0.size_units(size)
    }

    fn __repr__(&self) -> String {
        format!("<Instrument {:?}>", self.0.name())
    }
}
