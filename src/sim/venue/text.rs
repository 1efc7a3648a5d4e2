//! Pieces of JSON that several venues write alike.

use std::fmt::{self, Display, Formatter};

use jiff::Timestamp;

/// Appends formatted text to a `String`.
macro_rules! put {
    ($out:expr, $($format:tt)+) => {
        std::fmt::Write::write_fmt($out, format_args!($($format)+)).expect("writing to a String cannot fail")
    };
}
pub(super) use put;

/// The items as a JSON array.
pub fn array<T>(
    items: impl Iterator<Item = T> + Clone,
    write: impl Fn(T, &mut Formatter) -> fmt::Result,
) -> impl Display {
    fmt::from_fn(move |out| {
        out.write_str("[")?;
        for (index, item) in items.clone().enumerate() {
            out.write_str(if index == 0 { "" } else { "," })?;
            write(item, out)?;
        }
        out.write_str("]")
    })
}

pub fn millis(nanoseconds: i64) -> i64 {
    nanoseconds / 1_000_000
}

/// Prints as RFC 3339 without trailing zeros, or with as many digits as a precision asks for.
pub fn timestamp(nanoseconds: i64) -> Timestamp {
    Timestamp::from_nanosecond(nanoseconds.into()).expect("64 bits of nanoseconds are in range")
}

/// Looks random, but its last twelve hex digits are `id`.
pub fn uuid(id: u64) -> impl Display {
    let noise = fastrand::Rng::with_seed(id).u64(..);
    let (first, second, third) = (noise >> 32, (noise >> 16) & 0xffff, noise & 0xfff);
    fmt::from_fn(move |out| write!(out, "{first:08x}-{second:04x}-5{third:03x}-8000-{id:012x}"))
}
