use std::cell::RefCell;
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::problems::Problems;
use super::value::expected;
use crate::formula::nearest;

pub type Value<'a> = Spanned<DeValue<'a>>;

/// A TOML table that remembers which keys were asked for, so that any other can be reported.
pub struct Section<'a> {
    table: &'a DeTable<'a>,
    pub span: Range<usize>,
    pub problems: &'a Problems<'a>,
    known: RefCell<Vec<String>>,
}

impl<'a> Section<'a> {
    pub fn new(table: &'a DeTable<'a>, span: Range<usize>, problems: &'a Problems<'a>) -> Self {
        Self { table, span, problems, known: RefCell::default() }
    }

    pub fn raw(&self, key: &str) -> Option<&'a Value<'a>> {
        self.known.borrow_mut().push(key.to_owned());
        self.table.get(key)
    }

    /// Whether the key is there, even with a bad value.
    pub fn has(&self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    /// The place of a key's value, or else of the section.
    pub fn span_of(&self, key: &str) -> Range<usize> {
        self.table.get(key).map_or(self.span.clone(), Spanned::span)
    }

    pub fn error(&self, key: &str, message: impl Into<String>) {
        self.problems.error(self.span_of(key), message);
    }

    /// `None` if the key is absent, or if `read` refuses its value, which is then reported.
    pub fn get<T>(&self, key: &str, read: impl FnOnce(&'a DeValue<'a>) -> Result<T, String>) -> Option<T> {
        read(self.raw(key)?.get_ref()).map_err(|cause| self.error(key, format!("`{key}`: {cause}"))).ok()
    }

    pub fn require<T>(&self, key: &str, read: impl FnOnce(&'a DeValue<'a>) -> Result<T, String>) -> Option<T> {
        if !self.has(key) {
            self.error(key, format!("`{key}` is missing"));
        }
        self.get(key, read)
    }

    fn child(&self, value: &'a Value<'a>) -> Result<Section<'a>, String> {
        let table = value.get_ref().as_table().ok_or_else(|| expected("a table", value.get_ref()))?;
        Ok(Section::new(table, value.span(), self.problems))
    }

    /// `[key]`
    pub fn section(&self, key: &str) -> Option<Section<'a>> {
        let value = self.raw(key)?;
        self.get(key, |_| self.child(value))
    }

    /// `[[key]]`
    pub fn sections(&self, key: &str) -> Vec<Section<'a>> {
        let read = |value: &'a DeValue<'a>| {
            let items = value.as_array().ok_or_else(|| format!("write it as [[{key}]], with two pairs of brackets"))?;
            items.iter().map(|item| self.child(item)).collect()
        };
        self.get(key, read).unwrap_or_default()
    }

    /// For a table whose keys are the user's own.
    pub fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.table.keys().map(|key| key.get_ref().as_ref())
    }

    /// Reports the keys that nothing asked for.
    pub fn finish(self) {
        let (known, mut asked) = (self.known.into_inner(), foldhash::HashSet::default());
        let known: Vec<_> = known.iter().map(String::as_str).filter(|&key| asked.insert(key)).collect();
        for key in self.table.keys().filter(|key| !asked.contains(key.get_ref().as_ref())) {
            self.problems.error(key.span(), unknown("key", key.get_ref(), &known));
        }
    }
}

/// The message for a name that is none of `known`.
pub fn unknown(what: &str, name: &str, known: &[&str]) -> String {
    match nearest(name, known.iter().copied()) {
        Some(nearest) => format!("unknown {what} `{name:.80}`; did you mean `{nearest}`?"),
        None if known.is_empty() => format!("unknown {what} `{name:.80}`; there is none yet"),
        None => format!("unknown {what} `{name:.80}`; expected one of: {:.400}", known.join(", ")),
    }
}
