use std::io::{self, Write};

use serde_json::{Value, json};

use super::{ConfigArg, wrong_call};
use crate::config::{built_in_library, unknown};
use crate::formula::{Param, nearest};
use crate::library::{Feature, Parameter, one_line, page};

#[derive(clap::Args)]
pub struct Args {
    /// Only the features that mention all of these; one that is named exactly is described in full
    words: Vec<String>,
    /// Only this dimension, such as signal, execution, regime, stability, quality or technical
    #[arg(long, value_name = "D")]
    dimension: Option<String>,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
    /// Print the reference page
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let library = args.config.load_if_any()?.map_or_else(built_in_library, |config| config.library);
    let dimensions = library.dimensions();
    if let Some(dimension) = args.dimension.as_deref().filter(|dimension| !dimensions.contains(dimension)) {
        return Err(wrong_call(unknown("dimension", dimension, &dimensions)));
    }
    let in_dimension = |feature: &&Feature| args.dimension.as_ref().is_none_or(|only| *only == feature.dimension);
    let found: Vec<_> = library.features.iter().filter(in_dimension).filter(|it| it.matches(&args.words)).collect();
    let query = args.words.join("_").to_lowercase();
    if found.is_empty() {
        let near = nearest(&query, library.features.iter().map(|feature| feature.name.as_str()));
        eprintln!("no feature matches{}", near.map_or(String::new(), |name| format!("; did you mean `{name}`?")));
    }
    let out = &mut io::stdout().lock();
    if args.json {
        writeln!(out, "{:#}", found.into_iter().map(feature_json).collect::<Value>())?;
    } else if args.markdown {
        page::write(&library, &found, out)?;
    } else {
        list(&found, out)?;
        found.iter().filter(|feature| feature.name == query).try_for_each(|feature| describe(feature, out))?;
    }
    Ok(())
}

fn list(features: &[&Feature], out: &mut impl Write) -> io::Result<()> {
    let width = |field: fn(&Feature) -> &str| features.iter().map(|feature| field(feature).len()).max().unwrap_or(0);
    let (names, dimensions, inputs) = (width(|it| &it.name), width(|it| &it.dimension), width(|it| &it.input));
    features.iter().try_for_each(|Feature { name, dimension, input, meaning, .. }| {
        writeln!(out, "{name:names$}  {dimension:dimensions$}  {input:inputs$}  {meaning}")
    })
}

fn describe(feature: &Feature, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "\nuse = \"{}\"\n  column     {}", feature.name, feature.column)?;
    writeln!(out, "  formula    {}", one_line(&feature.formula))?;
    feature.params.iter().try_for_each(|param| writeln!(out, "  parameter  {param}"))?;
    feature.source.iter().try_for_each(|source| writeln!(out, "  source     {source}"))
}

fn feature_json(feature: &Feature) -> Value {
    json!({
        "name": feature.name,
        "dimension": feature.dimension,
        "input": feature.input,
        "column": feature.column,
        "meaning": feature.meaning,
        "formula": one_line(&feature.formula),
        "params": feature.params.iter().map(param_json).collect::<Value>(),
        "source": feature.source,
    })
}

fn param_json(param: &Parameter) -> Value {
    let number = |x: f64| if x == x as i64 as f64 { json!(x as i64) } else { json!(x) };
    let default = param.default.as_ref().map(|default| match default.value {
        Param::Number(value) => number(value),
        _ => json!(default.text),
    });
    let (min, max) = param.kind.bounds().map(|(min, max)| (number(min), number(max))).unzip();
    json!({ "name": param.name, "type": param.kind.name(), "default": default, "min": min, "max": max })
}
