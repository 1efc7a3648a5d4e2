//! A URL, a header or a path with placeholders.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::secrets::Secrets;
use crate::market::{MILLISECOND, SECOND, timestamp};

/// All but what RFC 3986 leaves unreserved.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

const NAMED: [(&str, Part); 7] = [
    ("symbol", Part::Symbol),
    ("since", Part::SinceWritten("%Y-%m-%dT%H:%M:%S%.fZ")),
    ("since_date", Part::SinceWritten("%Y-%m-%d")),
    ("since_s", Part::SinceIn(SECOND)),
    ("since_ms", Part::SinceIn(MILLISECOND)),
    ("since_us", Part::SinceIn(1_000)),
    ("since_ns", Part::SinceIn(1)),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    /// Text that is said to be no secret.
    Plain(String),
    Symbol,
    SinceWritten(&'static str),
    /// Rounded down to this unit, so that nothing is skipped.
    SinceIn(i64),
    Secret(String),
}

/// What the placeholders stand for.
pub(super) struct Placeholders<'a> {
    pub symbol: &'a str,
    pub since: i64,
    pub secrets: &'a Secrets,
}

pub(super) fn encoded(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, RESERVED).into()
}

impl Template {
    /// An error quotes nothing of `text`, which may hold a credential by mistake.
    pub fn parse(mut text: &str) -> Result<Self, String> {
        let mut parts = Vec::new();
        while let Some((before, rest)) = text.split_once('{') {
            let (name, after) = rest.split_once('}').ok_or("a `{` is not closed")?;
            parts.extend([Part::Text(before.to_owned()), Self::placeholder(name)?]);
            text = after;
        }
        parts.push(Part::Text(text.to_owned()));
        Ok(Self(parts))
    }

    fn placeholder(name: &str) -> Result<Part, String> {
        let is_name = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        match name.split_once(':') {
            Some(("secret", name)) if is_name(name) => Ok(Part::Secret(name.to_owned())),
            Some(("secret", _)) => {
                Err("a secret's name is a letter, and then letters, digits, `_`, `-` and `.`".into())
            }
            Some(("plain", text)) => Ok(Part::Plain(text.to_owned())),
            _ => NAMED.into_iter().find(|entry| entry.0 == name).map(|entry| entry.1).ok_or_else(|| {
                let known = NAMED.map(|entry| format!("{{{}}}", entry.0)).join(", ");
                format!("unknown placeholder; there are {known}, {{secret:NAME}} and {{plain:TEXT}}")
            }),
        }
    }

    pub fn has_symbol(&self) -> bool {
        self.0.contains(&Part::Symbol)
    }

    pub fn has_since(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::SinceIn(_) | Part::SinceWritten(_)))
    }

    /// Their names.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Secret(name) = part { Some(name.as_str()) } else { None })
    }

    /// Its own text, with `stand_in` for each placeholder.
    pub fn outline(&self, stand_in: &str) -> String {
        self.0.iter().map(|part| if let Part::Text(text) = part { text } else { stand_in }).collect()
    }

    pub(super) fn url(&self, values: &Placeholders) -> String {
        self.render(values, |part| !matches!(part, Part::Plain(_)))
    }

    /// A server takes a secret in a header as it is. It has no control characters.
    pub(super) fn header(&self, values: &Placeholders) -> String {
        self.render(values, |part| !matches!(part, Part::Plain(_) | Part::Secret(_)))
    }

    /// The configuration has made sure that no symbol leads to another folder.
    pub(super) fn path(&self, values: &Placeholders) -> String {
        self.render(values, |_| false)
    }

    fn render(&self, values: &Placeholders, is_encoded: impl Fn(&Part) -> bool) -> String {
        let render = |part: &Part| {
            let value = match part {
                Part::Text(text) => return text.clone(),
                Part::Plain(text) => text.clone(),
                Part::Symbol => values.symbol.to_owned(),
                Part::SinceIn(unit) => values.since.div_euclid(*unit).to_string(),
                Part::SinceWritten(format) => timestamp(values.since).strftime(format).to_string(),
                Part::Secret(name) => values.secrets.value(name).to_owned(),
            };
            if is_encoded(part) { encoded(&value).into_owned() } else { value }
        };
        self.0.iter().map(render).collect()
    }
}
