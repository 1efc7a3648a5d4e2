//! Readers of single values. Each error says what was expected.

use std::ops::RangeInclusive;

use jiff::SignedDuration;
use toml::de::DeValue;

use super::section::unknown;
use crate::market::Decimal;
pub use crate::market::parse_duration;

pub(super) fn expected(what: &str, found: &DeValue) -> String {
    format!(
        "expected {what}, found {} {}",
        if found.is_integer() || found.is_array() { "an" } else { "a" },
        found.type_str()
    )
}

pub(super) fn string<'a>(value: &'a DeValue) -> Result<&'a str, String> {
    value.as_str().ok_or_else(|| expected("text in quotes", value))
}

pub(super) fn boolean(value: &DeValue) -> Result<bool, String> {
    value.as_bool().ok_or_else(|| expected("true or false", value))
}

pub(super) fn whole(range: RangeInclusive<usize>) -> impl Fn(&DeValue) -> Result<usize, String> {
    move |value| {
        let integer = value.as_integer().ok_or_else(|| expected("a whole number", value))?;
        let number =
            usize::from_str_radix(integer.as_str(), integer.radix()).ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("must be from {} to {}", range.start(), range.end()))
    }
}

/// A number's digits, as written.
pub(super) fn digits<'a>(value: &'a DeValue) -> Result<&'a str, String> {
    match value {
        DeValue::Integer(integer) if integer.radix() == 10 => Ok(integer.as_str().trim_start_matches('+')),
        DeValue::Float(float) => Ok(float.as_str().trim_start_matches('+')),
        _ => Err(expected("a decimal number", value)),
    }
}

pub(super) fn number(value: &DeValue) -> Result<f64, String> {
    digits(value)?.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("must be finite".into())
}

pub(super) fn fraction(value: &DeValue) -> Result<f64, String> {
    Some(number(value)?).filter(|&number| number > 0.0 && number <= 1.0).ok_or("must be above 0 and at most 1".into())
}

/// The decimal as written, and not its binary neighbour.
pub(super) fn positive_decimal(value: &DeValue) -> Result<Decimal, String> {
    let number = Decimal::parse(digits(value)?.as_bytes()).filter(|number| number.is_positive());
    number.ok_or("must be above 0, with at most 17 digits and 18 decimals".into())
}

pub(super) fn duration(least: i64) -> impl Fn(&DeValue) -> Result<i64, String> {
    move |value| {
        let duration = parse_duration(value.as_str().ok_or_else(|| expected("a duration such as \"1s\"", value))?)?;
        if duration >= least {
            Ok(duration)
        } else {
            Err(format!("must be at least {:#}", SignedDuration::from_nanos(least)))
        }
    }
}

pub(super) fn choice<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&DeValue) -> Result<T, String> {
    move |value| {
        let name = string(value)?;
        let chosen = choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1);
        chosen.ok_or_else(|| unknown("value", name, &choices.iter().map(|choice| choice.0).collect::<Vec<_>>()))
    }
}
