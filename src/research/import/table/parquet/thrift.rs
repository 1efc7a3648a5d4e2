//! As much of Thrift's compact protocol as it takes to find the numbers in a Parquet footer or a page's header.

use std::io::{self, Read};

use anyhow::{bail, ensure};

/// Of the schema, and of the structures that describe the file.
pub const MAX_NESTING: usize = 64;

/// The types of Thrift's compact protocol that need a name.
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
pub const STRUCT: u8 = 12;

/// Gets the ids of the fields that lead to each whole number, with that number, and to the end of each struct.
pub type Visit<'a> = &'a mut dyn FnMut(&[i64], Option<i64>) -> anyhow::Result<()>;

/// Reads one value of Thrift's compact protocol. Parquet has no maps, and no lists of lists.
pub fn walk(bytes: &mut impl Read, kind: u8, path: &mut Vec<i64>, visit: Visit) -> anyhow::Result<()> {
    ensure!(path.len() <= MAX_NESTING, "its description is nested more than {MAX_NESTING} deep");
    let skipped = match kind {
        TRUE | FALSE => 0,
        BYTE => 1,
        4..=6 => return visit(path, Some(signed(bytes)?)),
        7 => 8,
        8 => unsigned(bytes)?,
        9 | 10 => {
            let head = byte(bytes)?;
            let count = if head >> 4 == 15 { unsigned(bytes)? } else { (head >> 4).into() };
            let kind = if matches!(head & 15, TRUE | FALSE) { BYTE } else { head & 15 };
            ensure!(count == 0 || !matches!(kind, 9 | 10), "a list holds lists");
            return (0..count).try_for_each(|_| walk(bytes, kind, path, visit));
        }
        STRUCT => {
            let mut id = 0_i64;
            while let head @ 1.. = byte(bytes)? {
                id = if head >> 4 == 0 { signed(bytes)? } else { id.saturating_add((head >> 4).into()) };
                path.push(id);
                walk(bytes, head & 15, path, visit)?;
                path.pop();
            }
            return visit(path, None);
        }
        _ => bail!("a value is of no known type"),
    };
    ensure!(io::copy(&mut bytes.take(skipped), &mut io::sink())? == skipped, "a value is cut off");
    Ok(())
}

fn byte(bytes: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    bytes.read_exact(&mut byte).map(|()| byte[0])
}

pub fn unsigned(bytes: &mut impl Read) -> io::Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = byte(bytes)?;
        number |= u64::from(byte & 127) << shift;
        if byte < 128 {
            return Ok(number);
        }
    }
    Err(io::Error::other("a number has no end"))
}

pub fn signed(bytes: &mut impl Read) -> io::Result<i64> {
    unsigned(bytes).map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
}
