//! What `build` and `views` do without dbt. `tests/extras/dbt` runs the project.

use std::fs;

use tickwell_tables::{Row, rows};

use crate::support::assert_contains;
use crate::support::process::{Scratch, eventually};

const SOURCES: &str = "dbt/models/tickwell_sources.yml";
const TRADES: &str = "time,price,size\n2024-10-18T00:00:01Z,100,1\n2024-10-18T00:00:02Z,101,1\n";

fn with_history(config: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("tickwell.toml", config);
    scratch.write("AAA.csv", TRADES);
    scratch.exits(0, "batch AAA.csv");
    scratch
}

#[test]
fn a_store_that_is_missing_or_has_no_files_is_refused() {
    let scratch = with_history("");
    assert_contains(&scratch.exits(1, "build --store other").stderr(), &["there is no store in other"]);
    let files = glob::glob(&format!("{}/**/*.parquet", scratch.path("store").display())).unwrap();
    files.for_each(|file| fs::remove_file(file.unwrap()).unwrap());
    assert_contains(&scratch.exits(1, "build").stderr(), &["the store store has no rows"]);
    assert!(!scratch.path("other").exists() && !scratch.path("dbt").exists());
}

#[test]
fn the_views_follow_a_store_that_has_moved() {
    let scratch = with_history("");
    fs::rename(scratch.path("store"), scratch.path("moved")).unwrap();
    assert_contains(&scratch.exits(2, "views").stderr(), &["there is no store in"]);
    scratch.exits(0, "views --store moved");
    assert_contains(&scratch.read("moved/views.sql"), &["/moved';"]);
}

#[test]
fn building_again_follows_the_store_and_destroys_nothing() {
    let scratch = with_history("");
    assert_contains(&scratch.exits(2, "build --out .").stderr(), &["is not empty"]);
    assert!(!scratch.path("models").exists());
    scratch.exits(0, "build");
    assert_contains(&scratch.read(SOURCES), &["name: \"cdm_trade_enriched\""]);

    let own = ["dbt/models/mine.sql", "dbt/dbt_project.yml", "dbt/profiles.yml"];
    own.iter().for_each(|name| _ = scratch.write(name, "mine"));
    fs::rename(scratch.path("store/cdm_trade_enriched"), scratch.path("store/trades \"old\"")).unwrap();
    assert_contains(&scratch.exits(0, "build").stderr(), &["is left out"]);
    assert!(!scratch.read(SOURCES).contains("cdm_trade_enriched") && !scratch.read(SOURCES).contains("trades \\\"old"));
    assert_eq!(own.map(|name| scratch.read(name)), ["mine"; 3]);

    scratch.write(SOURCES, "mine");
    assert_contains(&scratch.exits(2, "build").stderr(), &["did not write", SOURCES]);
    assert_eq!(scratch.read(SOURCES), "mine");
}

#[test]
fn only_archived_tables_must_be_fresh_by_default() {
    let archiving = "[store]\narchive = true\ninterval = '100ms'\nkeep_free = '0B'\n[tables]\ndir = 'tables'\n";
    let scratch = with_history(archiving);
    assert_contains(&scratch.exits(0, "build").stderr(), &["0 freshness limits"]);

    let poll = "[[poll]]\nname = 'p'\nvenue = 'v'\nsymbols = ['BBB']\nfile = 'BBB.csv'\ninto = 'quotes'\n\
                heartbeat = '1s'\ncolumns = { bid = 'bid', ask = 'ask' }\n";
    scratch.write("BBB.csv", "bid,ask\n99,101\n");
    scratch.write("tickwell.toml", format!("{archiving}{poll}"));
    let mut appliance = scratch.start("run");
    assert!(eventually(|| scratch.path("store/cdm_quotes").exists()), "{}", appliance.stderr());
    appliance.terminate();
    scratch.exits(0, "build");
    let sources = scratch.read(SOURCES);
    let limited: Vec<_> = sources.split("\n      - name: ").filter(|source| source.contains("freshness:")).collect();
    assert!(
        matches!(limited[..], [only] if only.starts_with("\"cdm_quotes\"") && only.contains("count: 60,")),
        "{sources}"
    );
}

#[test]
fn the_glossary_has_every_built_in_table_and_column() {
    let has = |term: &str| include_str!("../../src/research/dbt/glossary.txt").contains(&format!("\n{term}: "));
    for (table, schema) in [
        (rows::INSTRUMENTS, rows::Instrument::schema()),
        (rows::INSTRUMENT_STATUS, rows::InstrumentStatus::schema()),
        (rows::FEED_EVENTS, rows::FeedEvent::schema()),
        (rows::FEED_RACES, rows::FeedRace::schema()),
        (rows::QUOTES, rows::Quote::schema()),
        (rows::BOOKS, rows::Book::schema_with_levels(1)),
        (rows::BOOK_CHANGES, rows::BookChange::schema()),
        (rows::TRADES, rows::Trade::schema()),
        (rows::CONSOLIDATED_QUOTES, rows::ConsolidatedQuote::schema()),
        (rows::FUNDING, rows::Funding::schema()),
        (rows::LIQUIDATIONS, rows::Liquidation::schema()),
        ("bars", rows::Bar::schema()),
    ] {
        assert!(table == "bars" || has(table), "{table}");
        for name in schema.columns.iter().map(|column| &column.name) {
            assert!([table, "market", "all"].iter().any(|group| has(&format!("{group}.{name}"))), "{table}.{name}");
        }
    }
}
