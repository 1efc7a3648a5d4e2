//! Single values as files and spreadsheets spell them. Each reader takes text without white space around it, and its
//! error quotes the value. What has two readings is refused, with the setting that would decide.

mod date;
mod name;
mod number;
mod row;
mod time;

pub use name::{check_symbol, check_venue};
pub use number::{DecimalMark, grouped_whole};
pub use row::{Cells, DELIMITERS, MAX_LINE_BYTES, MAX_LINES_ABOVE, Row, Unquoted, line_length, named_width};
pub use time::{TIME_UNITS, TimeReader, TimeStyle, time_zone};

/// The start of a value, fit for a message.
pub fn shown(text: &[u8]) -> String {
    let start = String::from_utf8_lossy(&text[..text.len().min(200)]).replace(char::is_control, " ");
    if text.is_empty() { "an empty value".into() } else { format!("`{start:.48}`") }
}

fn is_any(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text))
}

/// Whether it stands for no value.
pub fn is_null(text: &[u8]) -> bool {
    is_any(text, &["", "nan", "null", "none", "na", "n/a", "\\N"])
}

pub fn boolean(text: &[u8]) -> Result<bool, String> {
    let is_true = is_any(text, &["true", "1", "t", "yes", "y"]);
    let is_known = is_true || is_any(text, &["false", "0", "f", "no", "n"]);
    is_known.then_some(is_true).ok_or_else(|| format!("{} is neither true nor false", shown(text)))
}

/// Whether the aggressor bought, or `None` where the text says that this is not known.
///
/// `bid`, `ask` and 0 are refused: some vendors mean the aggressor by them, and others the opposite, or nobody.
pub fn side(text: &[u8]) -> Result<Option<bool>, String> {
    match text {
        _ if is_any(text, &["buy", "b", "1", "+1", "1.0", "buyer", "bought"]) => Ok(Some(true)),
        _ if is_any(text, &["sell", "s", "-1", "-1.0", "seller", "sold"]) => Ok(Some(false)),
        _ if is_null(text) || is_any(text, &["unknown", "n", "u"]) => Ok(None),
        _ => Err(format!("{} does not say whether the aggressor bought or sold", shown(text))),
    }
}
