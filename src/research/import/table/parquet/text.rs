//! Some values of one column, as text. They are laid out, and read, as the cells of a row are.

use crate::cells::Row;

/// After the last cell, so that the scanners can read it too.
const PADDING: [u8; 32] = [b'\n'; _];

pub struct Text {
    bytes: Vec<u8>,
    starts: Vec<u32>,
}

impl Text {
    pub fn of<T>(
        values: impl ExactSizeIterator<Item = Option<T>>,
        write: impl Fn(T, &mut Vec<u8>) -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let (mut bytes, mut starts) = (Vec::with_capacity(16 * values.len()), Vec::with_capacity(values.len() + 1));
        starts.push(0);
        for value in values {
            value.map_or(Ok(()), |value| write(value, &mut bytes))?;
            bytes.push(b'\n');
            starts.push(bytes.len() as u32);
        }
        bytes.extend_from_slice(&PADDING);
        Ok(Self { bytes, starts })
    }

    #[cold]
    pub fn of_numbers<T: Copy>(numbers: &[Option<T>], write: fn(T, &mut Vec<u8>) -> anyhow::Result<()>) -> Self {
        Self::of(numbers.iter().copied(), write).expect("any number can be spelled")
    }

    pub fn size(&self) -> usize {
        self.bytes.len() - PADDING.len()
    }

    #[inline(always)]
    pub fn cells(&self) -> Row<'_> {
        Row { bytes: &self.bytes, starts: &self.starts }
    }
}
