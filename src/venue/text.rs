//! Times, ids, URLs and symbols as venues spell them.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::market::{Decimal, MAX_TIME, POWERS_OF_TEN, SECOND};

/// Milliseconds, or microseconds, since the epoch. No date that matters is valid in both.
#[inline(always)]
pub fn nanoseconds(time: u64) -> Option<i64> {
    const MILLISECONDS_END: u64 = MAX_TIME as u64 / 1_000_000;
    const MICROSECONDS_END: u64 = MAX_TIME as u64 / 1_000;
    match time {
        ..MILLISECONDS_END => Some(time as i64 * 1_000_000),
        100_000_000_000_000..MICROSECONDS_END => Some(time as i64 * 1_000),
        _ => None,
    }
}

/// Reads RFC 3339 times. Nearly all fall in the same second as the one before, and then only the fraction is new.
#[derive(Default)]
pub struct TimeParser {
    second: [u8; 19],
    second_began: i64,
}

impl TimeParser {
    /// `None` also for the placeholders that venues send for no time: the years 1 and 1970.
    #[inline(always)]
    pub fn parse(&mut self, text: &[u8]) -> Option<i64> {
        if let Some((second, [b'.', fraction @ .., b'Z'])) = text.split_first_chunk()
            && *second == self.second
            && let Some(nanoseconds) = fraction_of_second(&text[..text.len() - 1], fraction.len())
        {
            return Some(self.second_began + nanoseconds);
        }
        self.parse_whole(text)
    }

    #[inline(never)]
    fn parse_whole(&mut self, text: &[u8]) -> Option<i64> {
        let time = jiff::fmt::temporal::DateTimeParser::new().parse_timestamp(text).ok()?.as_nanosecond();
        let time = i64::try_from(time).ok().filter(|time| (SECOND..MAX_TIME).contains(time))?;
        if let Some((second, [b'.', .., b'Z'])) = text.split_first_chunk() {
            (self.second, self.second_began) = (*second, time - time % SECOND);
        }
        Some(time)
    }
}

/// The nanoseconds that the last `len` bytes of `text` spell, eight digits at a time.
#[inline(always)]
fn fraction_of_second(text: &[u8], len: usize) -> Option<i64> {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let ninth = if len == 9 { char::from(text[text.len() - 9]).to_digit(10)? } else { 0 };
    let kept = u64::MAX.checked_shl(8 * 8_u32.saturating_sub(len as u32)).filter(|_| len <= 9)?;
    let digits = (u64::from_le_bytes(*text.last_chunk()?) ^ (0x30 * ONES)) & kept;
    if (digits | digits.wrapping_add(0x76 * ONES)) & (0x80 * ONES) != 0 {
        return None;
    }
    let twos = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    let eight = fours.wrapping_mul(10_000 << 32 | 1) >> 32;
    Some((i64::from(ninth) * 100_000_000 + eight as i64) * POWERS_OF_TEN[9 - len])
}

pub fn decimal(text: &str) -> Option<Decimal> {
    Decimal::parse(text.as_bytes())
}

/// A trade id that comes as text. Digits are kept. Of a UUID it is the last 16 hexadecimal digits.
pub fn text_id(text: &[u8]) -> u64 {
    let radix = if text.len() < 20 && text.iter().all(u8::is_ascii_digit) { 10 } else { 16 };
    let digits = text[text.len().saturating_sub(19)..].iter().filter(|&&byte| byte != b'-');
    // The low four bits of a digit are its value, and those of a letter from a to f are nine less.
    digits.fold(0, |id, byte| id.wrapping_mul(radix).wrapping_add(u64::from((byte & 15) + 9 * (byte >> 6))))
}

pub fn escaped(text: &str) -> impl std::fmt::Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(text, ESCAPED)
}

pub fn query<'a>(url: &'a str, key: &str) -> Option<Cow<'a, str>> {
    let value = url.split_once('?')?.1.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))?;
    Some(percent_decode_str(value).decode_utf8_lossy())
}

/// The parts of a URL's path, last first.
pub fn resource(url: &str) -> impl Iterator<Item = &str> {
    url.split('?').next().unwrap_or("").rsplit('/')
}

/// The string after the first `"key":` in what may be broken JSON.
pub fn salvage<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("\"{key}\":\""))?.1.split_once('"')?.0)
}

/// The base and the quote of a symbol such as `BTCUSDT`, if it ends in a usual quote currency. Else both are empty.
pub fn split_joined(symbol: &str) -> (&str, &str) {
    const QUOTES: [&str; 10] = ["USDT", "USDC", "FDUSD", "USD1", "EUR", "TRY", "BRL", "JPY", "BTC", "ETH"];
    QUOTES.into_iter().find_map(|quote| Some((symbol.strip_suffix(quote)?, quote))).unwrap_or_default()
}

/// Whether a symbol has ASCII other than capitals, digits and `separators`.
pub fn is_misspelled(symbol: &str, separators: &str) -> bool {
    symbol.contains(|c: char| c.is_ascii() && !c.is_ascii_uppercase() && !c.is_ascii_digit() && !separators.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_the_same_with_and_without_the_remembered_second() {
        let (mut parser, midnight) = (TimeParser::default(), 1_798_848_000 * SECOND);
        let cases = [
            ("2027-01-02T00:00:00.15Z", Some(midnight + 150_000_000)),
            ("2027-01-02T00:00:00.151234567Z", Some(midnight + 151_234_567)),
            ("2027-01-02T00:00:00.000001Z", Some(midnight + 1_000)),
            ("2027-01-02T00:00:00.1x3Z", None),
            ("2027-01-02T00:00:00.Z", None),
            ("2027-01-02T00:00:01Z", Some(midnight + SECOND)),
            ("2027-01-02T01:00:00.5+01:00", Some(midnight + 500_000_000)),
            ("2027-01-02T01:00:00.5Z", Some(midnight + 3_600 * SECOND + 500_000_000)),
            ("0001-01-01T00:00:00.000000Z", None),
            ("1970-01-01T00:00:00.000000Z", None),
        ];
        for (text, expected) in cases {
            assert_eq!(parser.parse(text.as_bytes()), expected, "{text}");
            assert_eq!(TimeParser::default().parse(text.as_bytes()), expected, "{text}");
        }
    }
}
