//! Parameters: how a library declares them, and the values that a `[[feature]]` gives them.

use toml::de::DeValue;

use crate::config::section::Section;
use crate::config::value::{choice, digits, duration, number, parse_duration, string, whole};
use crate::formula::Param;
use crate::library::{Kind, Parameter, Setting};
use crate::market::MILLISECOND;

/// The longest window that the formulas take.
const MAX_ROWS: usize = 1_000_000;

/// `params.<name> = { type = ..., default = ..., min = ..., max = ... }`
pub fn declaration(name: &str, section: Section) -> Option<Parameter> {
    type ReadKind = fn(&Section) -> Option<Kind>;
    let types: [(&str, ReadKind); 5] = [
        ("window", |section| Some(Kind::Window(whole_bounds(section, 1)))),
        ("whole", |section| Some(Kind::Whole(whole_bounds(section, 0)))),
        ("number", |section| {
            let (min, max) = (section.require("min", number), section.require("max", number));
            Some(Kind::Number(min?..=max?))
        }),
        ("duration", |_| Some(Kind::Duration)),
        ("instrument", |_| Some(Kind::Instrument)),
    ];
    let kind = section.require("type", choice(&types))?(&section)?;
    if kind.bounds().is_some_and(|(min, max)| min > max) {
        section.error("min", "`min` is above `max`");
        return None;
    }
    let default = section.get("default", |value| setting(Some(&kind), value));
    section.finish();
    Some(Parameter { name: name.to_owned(), kind, default })
}

fn whole_bounds(section: &Section, least: usize) -> std::ops::RangeInclusive<usize> {
    let bound = |key| section.get(key, whole(least..=u32::MAX as usize));
    bound("min").unwrap_or(1)..=bound("max").unwrap_or(MAX_ROWS)
}

/// One value. The parameters of a configuration's own formula have no `kind`, and take anything.
pub fn setting(kind: Option<&Kind>, value: &DeValue) -> Result<Setting, String> {
    let param = match (kind, value.as_str()) {
        (None, None) => number(value).map(Param::Number),
        (None, Some(text)) => Ok(parse_duration(text).map_or_else(|_| Param::Instrument(text.into()), Param::Duration)),
        (Some(Kind::Window(_)), Some(_)) | (Some(Kind::Duration), _) => {
            duration(MILLISECOND)(value).map(Param::Duration)
        }
        (Some(Kind::Window(range) | Kind::Whole(range)), _) => {
            whole(range.clone())(value).map(|number| Param::Number(number as f64))
        }
        (Some(kind @ Kind::Number(range)), _) => match number(value)? {
            number if range.contains(&number) => Ok(Param::Number(number)),
            _ => Err(format!("must be {kind}")),
        },
        (Some(Kind::Instrument), _) => string(value).map(|name| Param::Instrument(name.into())),
    }?;
    Ok(Setting { value: param, text: value.as_str().map_or_else(|| digits(value), Ok)?.to_owned() })
}

pub enum Given {
    One(Setting),
    List(Vec<Setting>),
}

/// `None` if the key is absent or has an error, which is reported at the item.
pub fn given(params: &Section, name: &str, kind: Option<&Kind>) -> Option<Given> {
    let Some(items) = params.raw(name)?.get_ref().as_array() else {
        return params.get(name, |value| setting(kind, value)).map(Given::One);
    };
    if items.is_empty() {
        params.error(name, format!("`{name}`: the list is empty"));
        return None;
    }
    let read = items.iter().map(|item| {
        setting(kind, item.get_ref()).map_err(|cause| params.problems.error(item.span(), format!("`{name}`: {cause}")))
    });
    let settings: Vec<_> = read.flatten().collect();
    (settings.len() == items.len()).then_some(Given::List(settings))
}
