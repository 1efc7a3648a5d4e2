//! Numbers as people write them: with decimal commas, marks between thousands and exponents.

use std::io::Write;

use super::shown;
use crate::market::Decimal;

const MAX_BYTES: usize = 96;

/// Between thousands, beside whichever of the point and the comma is not the decimal mark.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DecimalMark {
    /// A point is taken for the mark, and a comma is refused.
    #[default]
    Unknown,
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark, if the number can be read with only one of the two. `1,5` and `1,234.5` can, and `1,234` cannot.
    pub fn shown_by(text: &[u8]) -> Option<Self> {
        match (Self::Point.read(text), Self::Comma.read(text)) {
            (Ok(_), Err(_)) => Some(Self::Point),
            (Err(_), Ok(_)) => Some(Self::Comma),
            _ => None,
        }
    }

    /// Exactly, up to 17 digits and 18 decimals. A longer number is a printed float, and is read as that float.
    pub fn read(self, text: &[u8]) -> Result<Decimal, String> {
        if let Some(number) = if self == Self::Comma { plain_with_comma(text) } else { Decimal::parse(text) } {
            return Ok(number);
        }
        if self == Self::Unknown && text.contains(&b',') {
            return Err(format!(
                "it is not clear what the comma in {} means; set `decimal_comma` to true or false",
                shown(text)
            ));
        }
        let mut buffer = [0; MAX_BYTES];
        let plain = str::from_utf8(text).ok().and_then(|text| self.respell(text, &mut buffer));
        if let Some(number) = plain.and_then(Decimal::parse) {
            return Ok(number);
        }
        match plain.and_then(|plain| str::from_utf8(plain).ok()?.parse().ok()) {
            Some(float) => nearest(float).ok_or_else(|| format!("{} is beyond 17 digits or 18 decimals", shown(text))),
            None if self == Self::Comma => Err(format!("{} is not a number with a decimal comma", shown(text))),
            None => Err(format!("{} is not a number", shown(text))),
        }
    }

    /// With a point, a digit before it, and nothing between thousands. `None` if those are not in threes.
    fn respell<'a>(self, text: &str, buffer: &'a mut [u8; MAX_BYTES]) -> Option<&'a [u8]> {
        let (mark, grouping) = if self == Self::Comma { (',', '.') } else { ('.', ',') };
        let unsigned = text.strip_prefix(['-', '−']);
        let sign = if unsigned.is_some() { "-0" } else { "0" };
        let text = unsigned.or(text.strip_prefix('+')).unwrap_or(text);
        let (number, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
        let (whole, fraction) = number.split_once(mark).unwrap_or((number, ""));
        let groups = || whole.split(|letter| letter == grouping || SPACERS.contains(&letter));
        let first = groups().next()?;
        let is_grouped_well =
            (1..=3).contains(&first.len()) && !first.starts_with('0') && groups().skip(1).all(|group| group.len() == 3);
        if (first.len() < whole.len() && !is_grouped_well) || whole.len() + fraction.len() == 0 {
            return None;
        }
        let mut rest = &mut buffer[..];
        for part in [sign].into_iter().chain(groups()).chain([".", fraction, "0", exponent]) {
            rest.write_all(part.as_bytes()).ok()?;
        }
        let len = MAX_BYTES - rest.len();
        Some(&buffer[..len])
    }
}

/// `digits[,digits]`, which is most numbers, and needs no respelling.
fn plain_with_comma(text: &[u8]) -> Option<Decimal> {
    let mut parts = text.splitn(2, |&byte| byte == b',');
    let (whole, fraction) = (parts.next().filter(|whole| !whole.is_empty())?, parts.next().unwrap_or_default());
    let with = |units: i64, &digit: &u8| units.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into());
    Decimal::new(whole.iter().chain(fraction).try_fold(0, with)?, fraction.len().try_into().ok()?)
}

/// A whole number with something between its thousands, as a spreadsheet shows an id or a time.
pub fn grouped_whole(text: &[u8]) -> Option<u64> {
    let mark = if text.contains(&b'.') { DecimalMark::Comma } else { DecimalMark::Point };
    let mut buffer = [0; MAX_BYTES];
    let plain = mark.respell(str::from_utf8(text).ok()?, &mut buffer)?;
    str::from_utf8(plain).ok()?.strip_suffix(".0")?.parse().ok()
}

/// The shortest decimal that reads back as `float`, or else that rounded to 18 decimals.
fn nearest(float: f64) -> Option<Decimal> {
    let rounded = || Decimal::parse(format!("{float:.18}").as_bytes());
    let number = Decimal::parse(ryu::Buffer::new().format(float).as_bytes()).or_else(rounded)?;
    (number != Decimal::ZERO).then_some(number)
}
