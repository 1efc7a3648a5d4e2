//! Rows as a structured array. Flags become booleans, a null time NaT, and text Unicode, so this is not a plain copy.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyTuple};
use tickwell_tables::{Column, Kind, Value};

use crate::names::Label;
use crate::rows::Shape;

const NOT_A_TIME: i64 = i64::MIN;

/// Rows are converted a column at a time, in blocks that stay in the first cache.
const BLOCK_ROWS: usize = 64;

pub struct Layout {
    dtype: Py<PyAny>,
    row_bytes: usize,
    /// Each label's offset, and its texts in UTF-32.
    labels: Vec<(usize, Vec<Vec<u8>>)>,
    /// Of each of the table's columns.
    offsets: Vec<usize>,
}

impl Layout {
    pub fn of(py: Python, shape: &Shape) -> PyResult<Self> {
        let texts = |label: &Label| label.texts.iter().flatten().map(utf32).collect::<Vec<_>>();
        let labels = shape.labels().map(|label| {
            let longest = texts(label).iter().map(|text| text.len() / 4).max().unwrap_or(0);
            (label.column, format!("U{}", longest.max(1)), None)
        });
        let columns = shape.columns().iter().map(|column| (column.name.as_str(), format(column.kind), column.len));
        let fields = labels.chain(columns).map(|(name, format, len)| Ok((name, format, PyTuple::new(py, len)?)));
        let is_aligned = true;
        let dtype = py.import("numpy")?.call_method1("dtype", (fields.collect::<PyResult<Vec<_>>>()?, is_aligned))?;
        let offset = |name: &str| dtype.getattr("fields")?.get_item(name)?.get_item(1)?.extract::<usize>();
        Ok(Self {
            labels: shape.labels().map(|it| Ok((offset(it.column)?, texts(it)))).collect::<PyResult<_>>()?,
            offsets: shape.columns().iter().map(|column| offset(&column.name)).collect::<PyResult<_>>()?,
            row_bytes: dtype.getattr("itemsize")?.extract()?,
            dtype: dtype.unbind(),
        })
    }

    pub fn array<'py>(&self, py: Python<'py>, shape: &Shape, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
        static FROM_BUFFER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let row_words = shape.schema.row_words;
        let bytes = PyByteArray::new_with(py, words.len() / row_words * self.row_bytes, |zeros| {
            let blocks = words.chunks(BLOCK_ROWS * row_words).zip(zeros.chunks_mut(BLOCK_ROWS * self.row_bytes));
            blocks.for_each(|(from, to)| self.fill(shape, Block { from, row_words, to, row_bytes: self.row_bytes }));
            Ok(())
        })?;
        FROM_BUFFER.import(py, "numpy", "frombuffer")?.call1((bytes, &self.dtype))
    }

    fn fill(&self, shape: &Shape, mut block: Block) {
        let places: Vec<_> = block.from.iter().step_by(block.row_words).map(|&id| shape.names.place(id)).collect();
        for (label, (offset, texts)) in shape.labels().zip(&self.labels) {
            for (place, to) in places.iter().zip(block.to.chunks_exact_mut(block.row_bytes)) {
                let text = place.map_or(&[][..], |place| &texts[label.keys[place] as usize]);
                to[*offset..][..text.len()].copy_from_slice(text);
            }
        }
        for (column, &offset) in shape.columns().iter().zip(&self.offsets) {
            (0..column.len.unwrap_or(1)).for_each(|index| block.convert(column, index, offset));
        }
    }
}

/// The same rows as the table has them and as NumPy will.
struct Block<'a> {
    from: &'a [u64],
    row_words: usize,
    to: &'a mut [u8],
    row_bytes: usize,
}

impl Block<'_> {
    /// One element of a column whose field is at `offset`.
    fn convert(&mut self, column: &Column, index: usize, offset: usize) {
        let source = column.offset + index * column.kind.width();
        match column.kind {
            Kind::F64 | Kind::I64 | Kind::U64 => self.map(source, offset + 8 * index, |word: [u8; 8]| word),
            Kind::Time => self
                .map(source, offset + 8 * index, |time| if time == [0; 8] { NOT_A_TIME.to_ne_bytes() } else { time }),
            Kind::Bool => self.map(source, offset + index, |[byte]| [u8::from(byte != 0)]),
            Kind::Flag { mask } => {
                self.map(source, offset + index, |flags| [u8::from(u32::from_ne_bytes(flags) & mask != 0)])
            }
            Kind::Text { bytes } => {
                for (from, to) in self.rows() {
                    let Value::Text(text) = column.value(from, index) else { continue };
                    let text = utf32(text);
                    to[offset + 4 * bytes as usize * index..][..text.len()].copy_from_slice(&text);
                }
            }
        }
    }

    #[inline]
    fn map<const N: usize, const M: usize>(
        &mut self,
        source: usize,
        target: usize,
        convert: impl Fn([u8; N]) -> [u8; M],
    ) {
        for (from, to) in self.rows() {
            let value = bytemuck::cast_slice::<u64, u8>(from)[source..].first_chunk().expect("it lies within the row");
            to[target..][..M].copy_from_slice(&convert(*value));
        }
    }

    #[inline]
    fn rows(&mut self) -> impl Iterator<Item = (&[u64], &mut [u8])> {
        self.from.chunks_exact(self.row_words).zip(self.to.chunks_exact_mut(self.row_bytes))
    }
}

fn format(kind: Kind) -> String {
    match kind {
        Kind::F64 => "f8".into(),
        Kind::I64 => "i8".into(),
        Kind::U64 => "u8".into(),
        Kind::Time => "M8[ns]".into(),
        Kind::Bool | Kind::Flag { .. } => "?".into(),
        Kind::Text { bytes } => format!("U{bytes}"),
    }
}

fn utf32(text: &str) -> Vec<u8> {
    text.chars().flat_map(|character| u32::from(character).to_ne_bytes()).collect()
}
