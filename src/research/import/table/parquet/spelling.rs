//! Parquet's values as the text of a cell.

use std::hint::select_unpredictable;
use std::io::Write;

use anyhow::{Context, bail, ensure};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::schema::types::ColumnDescriptor;

use crate::cells::{MAX_LINE_BYTES, TimeReader, TimeStyle};
use crate::market::{DAY, Decimal, MILLISECOND};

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

    /// The whole number that an integer is spelled as, if it is one. `unsigned` has the same bits as `value`.
    #[inline(always)]
    pub fn whole(&self, value: i64, unsigned: u64) -> Option<u64> {
        match self {
            Self::Plain => value.try_into().ok(),
            Self::Unsigned => Some(unsigned),
            Self::Time { unit, counts, .. } => {
                let time = value.saturating_mul(*unit);
                (counts.as_ref()?.count(time as u64)? == time).then_some(time as u64)
            }
            _ => None,
        }
    }

    pub fn integer(&self, value: i64, unsigned: u64, out: &mut Vec<u8>) -> anyhow::Result<()> {
        let civil = |nanoseconds: i128| {
            let time = Timestamp::from_nanosecond(nanoseconds).context("a time is out of range")?;
            anyhow::Ok(Offset::UTC.to_datetime(time))
        };
        if let Some(whole) = self.whole(value, unsigned) {
            return Ok(out.write_all(itoa::Buffer::new().format(whole).as_bytes())?);
        }
        match *self {
            Self::Plain | Self::Unsigned => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
            Self::Decimal { scale } => decimal(value.into(), scale, out)?,
            Self::Date => write!(out, "{}", civil(i128::from(value) * i128::from(DAY))?.date())?,
            Self::TimeOfDay { unit } => {
                let since_midnight = SignedDuration::from_nanos(value.saturating_mul(unit));
                write!(out, "{}", jiff::civil::Time::MIN.checked_add(since_midnight)?)?;
            }
            Self::Time { unit, is_utc, .. } => {
                write!(out, "{}{}", civil(value.saturating_mul(unit).into())?, if is_utc { "Z" } else { "" })?;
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
        out.extend_from_slice(bytes);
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

/// What that text says, where the value is like most prices and sizes. No two decimals of up to 15 digits read as the
/// same double, so one that reads as this double is the shortest.
#[inline(always)]
pub fn short_decimal(value: f64) -> Option<Decimal> {
    let (scale, mut decimals) = if value < 1e7 { (1e8, 8) } else { (1e2, 2) };
    let mut units = (value * scale + 0.5) as i64 as u64;
    if units >= 10_u64.pow(15) || (units as i64 as f64 / scale).to_bits() != value.to_bits() {
        return None;
    }
    // Without branches, as the number of zeros cannot be foreseen.
    for zeros in [4, 2, 1, 1] {
        let (shorter, ends_so) = (units / 10_u64.pow(zeros), units.is_multiple_of(10_u64.pow(zeros)));
        (units, decimals) = select_unpredictable(
            ends_so & (decimals >= zeros),
            (shorter, decimals.wrapping_sub(zeros)),
            (units, decimals),
        );
    }
    Some(Decimal::from_trimmed(units as i64, decimals))
}

#[test]
fn a_short_decimal_is_what_the_standard_library_prints() {
    let mut random = fastrand::Rng::with_seed(1);
    let edges =
        [0.0, -0.0, -1.5, -1e-9, 1e-8, 9e-9, 0.1 + 0.2, 9_999_999.999_999_99, 1e7, 1e13, f64::NAN, f64::INFINITY];
    let seeded = (0..50_000).map(|_| (random.u64(..) >> random.u32(8..64)) as f64 / 10_f64.powi(random.i32(0..11)));
    for value in edges.into_iter().chain(seeded) {
        let text = value.to_string();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let is_short = whole.len() <= 7 && fraction.len() <= 8 || whole.len() <= 13 && fraction.len() <= 2;
        let expected = Decimal::parse(text.as_bytes()).filter(|_| is_short && value.is_sign_positive());
        assert_eq!(short_decimal(value), expected, "{text}");
    }
}
