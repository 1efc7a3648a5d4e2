//! What a scheduler needs to know to split the work of `batch`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::cli::wrong_call;
use crate::config::Config;
use crate::config::labels::definition::TABLE as LABELS;
use crate::market::InstrumentName;
use crate::research::history::{History, Inputs, hash};
use crate::research::{Selection, import, ingest, preload_polls};

pub fn of(mut config: Config, selection: &Selection, is_of_input: bool) -> anyhow::Result<Value> {
    let fingerprint = format!("{:016x}", fingerprint(&mut config)?);
    let mut names = configured(&config);
    if !names.is_empty() {
        check_symbols(selection, &names, "no [[feed]] or [[group]] has")?;
    }
    if is_of_input {
        let mut needed = selection.clone();
        if !selection.symbols.is_empty() {
            needed.symbols.extend(sets(&config, &names, selection).flatten().map(|name| name.to_string()));
        }
        names = in_input(&config, &needed)?;
        if config.feeds.is_empty() {
            check_symbols(selection, &names, "the input has no instrument")?;
        }
    }
    let has_start = selection.first_day.or(config.ingest.first_day).is_some();
    let downloaded: BTreeSet<_> = ingest::instruments(&config).filter(|_| has_start).collect();
    let sets = sets(&config, &names, selection).map(|set| {
        let those = |keep: &dyn Fn(&InstrumentName) -> bool| -> Vec<_> {
            set.iter().filter(|name| keep(name)).map(ToString::to_string).collect()
        };
        json!({
            "instruments": those(&|name| selection.takes(name)),
            "downloads": those(&|name| downloaded.contains(name)),
        })
    });
    let labels = Vec::from_iter((!config.labels.is_empty()).then_some(LABELS));
    Ok(json!({
        "fingerprint": fingerprint,
        "store": std::path::absolute(&config.store.dir)?.to_string_lossy(),
        "start_date": config.ingest.first_day.map(|day| day.to_string()),
        "end_date": config.ingest.last_day.map(|day| day.to_string()),
        "tables": { "state": tables(&config, false), "feature": tables(&config, true), "label": labels },
        "sets": sets.collect::<Vec<_>>(),
    }))
}

/// Machines that agree on it have the same release and settings, and imported files of the same names and sizes.
fn fingerprint(config: &mut Config) -> anyhow::Result<u64> {
    preload_polls(config, &Inputs::Files(Vec::new()))?;
    // They may be yet to come.
    let files = import::files_of(&config.imports).unwrap_or_default();
    let files: Vec<_> = files.iter().map(|path| (path.file_name(), path.metadata().map(|it| it.len()).ok())).collect();
    Ok(hash(format!("{:?}", (env!("CARGO_PKG_VERSION"), &config.source, files))))
}

/// None without feeds, when any instrument may turn up.
fn configured(config: &Config) -> Vec<InstrumentName> {
    let groups = config.plan.rules.groups.iter().filter(|_| !config.feeds.is_empty()).map(|group| group.name.clone());
    config.feeds.iter().flat_map(|feed| feed.instruments()).chain(groups).collect()
}

fn in_input(config: &Config, selection: &Selection) -> anyhow::Result<Vec<InstrumentName>> {
    let Inputs::Files(files) = Inputs::configured(config, None, selection)? else {
        return Err(wrong_call("only files of history can be split by instrument, not captures or recordings"));
    };
    if files.is_empty() {
        return Ok(Vec::new());
    }
    Ok(History::new(files, config, |file, _| file.survey())?.names(config))
}

fn check_symbols(selection: &Selection, known: &[InstrumentName], complaint: &str) -> anyhow::Result<()> {
    selection
        .unknown_among(known.iter())
        .map_or(Ok(()), |symbol| Err(wrong_call(format!("{complaint} `{symbol:.80}`"))))
}

/// The tied sets that have a selected instrument.
fn sets(config: &Config, names: &[InstrumentName], selection: &Selection) -> impl Iterator<Item = Vec<InstrumentName>> {
    config.plan.tied(names).into_iter().filter(|set| set.iter().any(|name| selection.takes(name)))
}

/// Those that the store keeps, of the feature stage or of the state stage.
fn tables(config: &Config, are_derived: bool) -> Vec<&str> {
    let tables = (0..).zip(&config.plan.tables).filter(|it| config.plan.input_of(it.0).is_some() == are_derived);
    tables.map(|it| it.1.name.as_str()).filter(|name| config.store.keeps(name)).collect()
}
