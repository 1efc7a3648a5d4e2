//! The feature library: named formulas with typed parameters. `config` reads it from files.

mod calls;
pub mod lists;
pub mod page;
mod scan;

use std::fmt;
use std::ops::RangeInclusive;

pub use calls::{Callables, called};
pub use scan::{Mistake, is_word, one_line, only_place};

use crate::formula::Param;
use crate::market::SECOND;

macro_rules! embed {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../config/library/", $name)))),*] };
}

/// The built-in files, by name. An entry can call those before it.
pub const FILES: [(&str, &str); 7] = embed!(
    "helpers.toml",
    "signal.toml",
    "execution.toml",
    "regime.toml",
    "stability.toml",
    "quality.toml",
    "technical.toml"
);

/// The `input` of a feature that suits any bar table.
pub const ANY_BARS: &str = "bars";

#[derive(Clone, Default)]
pub struct Library {
    pub features: Vec<Feature>,
    pub helpers: Vec<Helper>,
    pub callables: Callables,
}

#[derive(Clone)]
pub struct Feature {
    pub name: String,
    /// What its column is called unless the configuration says: its name, unless its input has such a column.
    pub column: String,
    pub dimension: String,
    pub input: String,
    pub meaning: String,
    pub formula: String,
    /// With its calls of other entries written out.
    pub expanded: String,
    /// In the order in which a call gives them.
    pub params: Vec<Parameter>,
    pub source: Option<String>,
}

/// A part of formulas that is no feature by itself.
#[derive(Clone)]
pub struct Helper {
    pub name: String,
    pub arguments: Vec<String>,
    pub meaning: String,
    pub formula: String,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub kind: Kind,
    /// Without one, the configuration has to give a value.
    pub default: Option<Setting>,
}

#[derive(Clone)]
pub enum Kind {
    /// So many rows, or any duration.
    Window(RangeInclusive<usize>),
    Whole(RangeInclusive<usize>),
    Number(RangeInclusive<f64>),
    Duration,
    Instrument,
}

/// A parameter's value.
#[derive(Clone)]
pub struct Setting {
    pub value: Param,
    /// As written, without quotes.
    pub text: String,
}

impl Library {
    pub fn feature(&self, name: &str) -> Option<&Feature> {
        self.features.iter().find(|feature| feature.name == name)
    }

    pub fn dimensions(&self) -> Vec<&str> {
        let mut dimensions = Vec::new();
        for feature in &self.features {
            if !dimensions.contains(&feature.dimension.as_str()) {
                dimensions.push(&feature.dimension);
            }
        }
        dimensions
    }
}

impl Feature {
    /// Whether each word starts a word of its description, whatever the case, and with -ise or -ize.
    pub fn matches(&self, words: &[String]) -> bool {
        let spaced = |text: &str| {
            let plain = format!(" {text}").to_lowercase().replace("'s", "").replace("iz", "is");
            plain.replace(|c: char| !c.is_alphanumeric(), " ")
        };
        let source = self.source.as_deref().unwrap_or("");
        let text = spaced(&[&self.name, &self.dimension, &self.input, &self.meaning, source].join(" "));
        words.iter().all(|word| text.contains(&spaced(word)))
    }
}

impl Parameter {
    /// The default, or else some value that it takes.
    pub fn example(&self) -> Param {
        match (&self.default, self.kind.bounds()) {
            (Some(default), _) => default.value.clone(),
            (None, Some((min, _))) => Param::Number(min),
            (None, None) if matches!(self.kind, Kind::Duration) => Param::Duration(SECOND),
            (None, None) => Param::Instrument("OTHER".into()),
        }
    }
}

impl Kind {
    /// As a library file spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Window(_) => "window",
            Self::Whole(_) => "whole",
            Self::Number(_) => "number",
            Self::Duration => "duration",
            Self::Instrument => "instrument",
        }
    }

    pub fn bounds(&self) -> Option<(f64, f64)> {
        match self {
            Self::Window(range) | Self::Whole(range) => Some((*range.start() as f64, *range.end() as f64)),
            Self::Number(range) => Some((*range.start(), *range.end())),
            Self::Duration | Self::Instrument => None,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Window(rows) => write!(f, "{} to {} rows, or a duration", rows.start(), rows.end()),
            Self::Whole(range) => write!(f, "a whole number from {} to {}", range.start(), range.end()),
            Self::Number(range) => write!(f, "a number from {:?} to {:?}", range.start(), range.end()),
            Self::Duration => f.write_str("a duration"),
            Self::Instrument => f.write_str("an instrument"),
        }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.default {
            Some(Setting { value: Param::Number(_), text }) => write!(f, "{} = {text} ({})", self.name, self.kind),
            Some(Setting { text, .. }) => write!(f, "{} = \"{text}\" ({})", self.name, self.kind),
            None => write!(f, "{} ({}; required)", self.name, self.kind),
        }
    }
}
