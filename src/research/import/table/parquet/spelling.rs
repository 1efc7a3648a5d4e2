//! Parquet's values as the text of a cell.

use std::io::Write;

use anyhow::{Context, bail, ensure};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::schema::types::ColumnDescriptor;

use crate::cells::{MAX_LINE_BYTES, TimeReader, TimeStyle};
use crate::market::{DAY, MILLISECOND};

/// What a column's values stand for, beyond their physical type. A unit is in nanoseconds.
pub enum Meaning {
    Plain,
    Unsigned,
    Decimal {
        scale: i32,
    },
    Date,
    TimeOfDay {
        unit: i64,
    },
    /// `counts` says which of them will be read right as bare nanoseconds, which is quicker than a date.
    Time {
        unit: i64,
        is_utc: bool,
        counts: Option<Box<TimeReader>>,
    },
}

impl Meaning {
    pub fn of(column: &ColumnDescriptor, style: &TimeStyle) -> anyhow::Result<Self> {
        ensure!(column.max_rep_level() == 0, "the column `{:.80}` holds lists", column.path().string());
        let nanoseconds = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => MILLISECOND,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        };
        let time = |unit, is_utc| {
            let counts = (is_utc || style.zone.is_none()).then(|| Box::new(TimeReader::new(style.clone())));
            Self::Time { unit, is_utc, counts }
        };
        Ok(match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(it)), _) => time(nanoseconds(&it.unit), it.is_adjusted_to_u_t_c),
            (Some(LogicalType::Time(it)), _) => Self::TimeOfDay { unit: nanoseconds(&it.unit) },
            (Some(LogicalType::Float16), _) => bail!("the column `{:.80}` holds half floats", column.name()),
            (_, ConvertedType::TIMESTAMP_MILLIS) => time(MILLISECOND, true),
            (_, ConvertedType::TIMESTAMP_MICROS) => time(1_000, true),
            (_, ConvertedType::TIME_MILLIS) => Self::TimeOfDay { unit: MILLISECOND },
            (_, ConvertedType::TIME_MICROS) => Self::TimeOfDay { unit: 1_000 },
            (_, ConvertedType::DATE) => Self::Date,
            (_, ConvertedType::DECIMAL) => Self::Decimal { scale: column.type_scale() },
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Self::Unsigned,
            _ if column.physical_type() == parquet::basic::Type::INT96 => time(1, false),
            _ => Self::Plain,
        })
    }

    pub fn integer(&self, value: i64, unsigned: u64, out: &mut Vec<u8>) -> anyhow::Result<()> {
        let civil = |nanoseconds: i128| {
            let time = Timestamp::from_nanosecond(nanoseconds).context("a time is out of range")?;
            anyhow::Ok(Offset::UTC.to_datetime(time))
        };
        match *self {
            Self::Plain => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
            Self::Unsigned => out.extend_from_slice(itoa::Buffer::new().format(unsigned).as_bytes()),
            Self::Decimal { scale } => decimal(value.into(), scale, out)?,
            Self::Date => write!(out, "{}", civil(i128::from(value) * i128::from(DAY))?.date())?,
            Self::TimeOfDay { unit } => {
                let since_midnight = SignedDuration::from_nanos(value.saturating_mul(unit));
                write!(out, "{}", jiff::civil::Time::MIN.checked_add(since_midnight)?)?;
            }
            Self::Time { unit, is_utc, ref counts } => {
                let time = value.saturating_mul(unit);
                if counts.as_ref().is_some_and(|counts| counts.count(time as u64) == Some(time)) {
                    // Up to 16 digits are read faster.
                    let micros = time / 1_000;
                    let is_same = counts.as_ref().is_some_and(|counts| counts.count(micros as u64) == Some(time));
                    out.extend_from_slice(itoa::Buffer::new().format(if is_same { micros } else { time }).as_bytes());
                    return Ok(());
                }
                write!(out, "{}{}", civil(time.into())?, if is_utc { "Z" } else { "" })?;
            }
        }
        Ok(())
    }

    pub fn bytes(&self, bytes: &[u8], out: &mut Vec<u8>) -> anyhow::Result<()> {
        if let Self::Decimal { scale } = *self {
            let sign = if bytes.first().is_some_and(|&first| first >= 0x80) { -1 } else { 0 };
            let units =
                bytes.iter().try_fold(sign, |units: i128, &byte| Some(units.checked_mul(256)? | i128::from(byte)));
            return decimal(units.context("a decimal is out of range")?, scale, out);
        }
        ensure!(bytes.len() < MAX_LINE_BYTES, "a text is longer than {} KiB", MAX_LINE_BYTES >> 10);
        if bytes.iter().any(|byte| matches!(byte, b',' | b'"' | b'\r' | b'\n')) {
            write!(out, "\"{}\"", String::from_utf8_lossy(bytes).replace('"', "\"\"").replace(['\r', '\n'], " "))?;
        } else {
            out.extend_from_slice(bytes);
        }
        Ok(())
    }
}

fn decimal(mut units: i128, mut scale: i32, out: &mut Vec<u8>) -> anyhow::Result<()> {
    while scale > 0 && units % 10 == 0 {
        (units, scale) = (units / 10, scale - 1);
    }
    Ok(write!(out, "{units}e{}", -i64::from(scale))?)
}

/// The shortest text that reads back as the same float. A time may be one, so it has no exponent.
pub fn float(value: impl ryu::Float + std::fmt::Display, out: &mut Vec<u8>) -> anyhow::Result<()> {
    match ryu::Buffer::new().format(value) {
        text if text.contains('e') => write!(out, "{value}")?,
        text => out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes()),
    }
    Ok(())
}

/// The same text, without the search for the shortest where the value is like most prices and sizes. No two decimals
/// of up to 15 digits read as the same double, so one that reads as this double is the shortest.
#[inline]
pub fn double(value: f64, out: &mut Vec<u8>) -> anyhow::Result<()> {
    const SCALE: i64 = 100_000_000;
    let units = (value * SCALE as f64 + 0.5) as i64;
    if !(1..10_000_000 * SCALE).contains(&units) || units as f64 / SCALE as f64 != value {
        return float(value, out);
    }
    let (whole, fraction) = (eight_digits((units / SCALE) as u64), eight_digits((units % SCALE) as u64));
    let (unused, decimals) = ((whole.trailing_zeros() / 8).min(7) as usize, 8 - fraction.leading_zeros() as usize / 8);
    let as_text = |digits: u64| (digits | u64::from_le_bytes([b'0'; 8])).to_le_bytes();
    let point = out.len() + 8 - unused;
    out.extend_from_slice(&as_text(whole >> (8 * unused)));
    out.truncate(point);
    out.push(b'.');
    out.extend_from_slice(&as_text(fraction));
    out.truncate(point + decimals + usize::from(decimals > 0));
    Ok(())
}

/// Of a number below 10⁸: a digit in each byte, the first in the lowest. Each step halves every group of digits.
#[inline]
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let twos = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | ((twos - 10 * tens) << 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_double_is_spelled_as_the_standard_library_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let edges = [0.0, -0.0, -1.5, 1e-8, 9e-9, 0.1 + 0.2, 9_999_999.999_999_99, 1e7, f64::NAN, f64::INFINITY];
        let every_four_digits = (0..10_000).map(|digits| f64::from(digits * 10_001) / 1e8);
        let seeded = (0..50_000).map(|_| (random.u64(..) >> random.u32(8..64)) as f64 / 10_f64.powi(random.i32(0..11)));
        for value in edges.into_iter().chain(every_four_digits).chain(seeded) {
            let mut text = b"before".to_vec();
            double(value, &mut text).unwrap();
            let text = str::from_utf8(&text).unwrap().strip_prefix("before").unwrap();
            // Two spellings of 16 or 17 digits can be equally near.
            let is_tied = text.len() > 16 && text.len() == value.to_string().len() && text.parse() == Ok(value);
            assert!(text == value.to_string() || is_tied, "{text} is not {value}");
        }
    }
}
