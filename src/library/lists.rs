//! Lists written in a formula, as in `rolling_mean(price, [20, 100])`.

use std::ops::Range;

use super::scan::{Mistake, pieces};

pub struct List<'a> {
    /// As written, quotes included.
    pub items: Vec<&'a str>,
    /// Equal lists are one: they take each item together.
    pub places: Vec<Range<usize>>,
}

pub fn find(formula: &str) -> Result<Vec<List<'_>>, Mistake> {
    let pieces = pieces(formula);
    let mut lists = Vec::<List>::new();
    // Any other `[` is an index.
    for open in (1..pieces.len()).filter(|&at| pieces[at].text == "[" && matches!(pieces[at - 1].text, "," | "(")) {
        let rest = &pieces[open + 1..];
        let inner = &rest[..rest.iter().take_while(|piece| !matches!(piece.text, "[" | "]")).count()];
        let close = rest.get(inner.len());
        let span = pieces[open].start..close.map_or(formula.len(), |close| close.end());
        let items = inner.split(|piece| piece.text == ",").map(|item| match item {
            [only] if only.text.starts_with(|first: char| first.is_ascii_digit() || "\"'".contains(first)) => {
                Some(only.text)
            }
            _ => None,
        });
        let Some(items) = items.collect::<Option<Vec<_>>>().filter(|_| close.is_some_and(|close| close.text == "]"))
        else {
            let message = "expected a list of numbers or durations, such as [20, 100] or ['5s', '1m']".into();
            return Err(Mistake { span, message });
        };
        match lists.iter_mut().find(|list| list.items == items) {
            Some(list) => list.places.push(span),
            None => lists.push(List { items, places: vec![span] }),
        }
    }
    Ok(lists)
}

impl List<'_> {
    /// Blanks all but one item, so that every place in `formula` stays where it was.
    pub fn choose(&self, item: usize, formula: &mut String) {
        for place in &self.places {
            let kept = pieces(&formula[place.clone()])[1 + 2 * item];
            let (before, after) = (" ".repeat(kept.start), " ".repeat(place.len() - kept.end()));
            let blanked = [&before, kept.text, &after].concat();
            formula.replace_range(place.clone(), &blanked);
        }
    }
}
