//! The reference page, `docs/library.md`.

use std::io::{self, Write};

use super::{Feature, Helper, Library, one_line};

const INTRODUCTION: &str = include_str!("introduction.md");

/// Of `features`, in the library's dimensions, and of every helper.
pub fn write(library: &Library, features: &[&Feature], out: &mut impl Write) -> io::Result<()> {
    out.write_all(INTRODUCTION.as_bytes())?;
    for dimension in library.dimensions() {
        let members: Vec<_> = features.iter().filter(|feature| feature.dimension == dimension).collect();
        if !members.is_empty() {
            writeln!(out, "\n## Dimension `{dimension}`: {} features\n", members.len())?;
            writeln!(out, "| Feature and input | Meaning and formula | Parameters |\n|---|---|---|")?;
            members.into_iter().try_for_each(|feature| write_feature(feature, out))?;
        }
    }
    writeln!(out, "\n## Helpers\n\n| Call | Meaning | Formula |\n|---|---|---|")?;
    library.helpers.iter().try_for_each(|Helper { name, arguments, meaning, formula }| {
        writeln!(out, "| `{name}({})` | {} | `{}` |", arguments.join(", "), cell(meaning), one_line(formula))
    })
}

fn write_feature(feature: &Feature, out: &mut impl Write) -> io::Result<()> {
    let Feature { name, column, input, .. } = feature;
    let mut about = vec![cell(&feature.meaning), format!("`{}`", one_line(&feature.formula))];
    about.extend((column != name).then(|| format!("Its column is `{column}`, as the input has a `{name}`")));
    about.extend(feature.source.iter().map(|source| format!("*{}*", cell(source))));
    let params: Vec<_> = feature.params.iter().map(ToString::to_string).collect();
    writeln!(out, "| **`{name}`**<br>{input} | {} | {} |", about.join("<br>"), params.join("<br>"))
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}
