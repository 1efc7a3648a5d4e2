//! The feature library as a user meets it. `tests/evidence` checks its values.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tickwell::config::{Config, built_in_library};

const TIME_BARS: &str = "[[bar]]\ntype = 'time'\ninterval = '1s'\n";
const TICK_BARS: &str = "[[bar]]\ntype = 'tick'\nthreshold = 5\n";

const OWN_LIBRARY: &str = r#"dimension = "house"

[[helper]]
name = "clipped"
arguments = ["x", "limit"]
meaning = "Held within a limit"
formula = "clip(x, -limit, limit)"

[[feature]]
name = "calm_flow"
input = "cdm_trade_enriched"
meaning = "Signed size, with large trades cut down"
formula = "rolling_sum(clipped(signed_volume, limit), window)"
params.limit = { type = "number", default = 1, min = 0, max = 100 }
params.window = { type = "window", default = "10s" }
"#;

fn parse(text: &str) -> Result<Config, String> {
    Config::parse(text, Path::new("tickwell.toml")).map_err(|error| error.0)
}

fn columns(config: &Config, input: &str) -> Vec<String> {
    let table = config.plan.tables.iter().find(|table| table.name == format!("{input}_features")).unwrap();
    let features = table.schema.columns.iter().filter(|column| column.kind == tickwell_tables::Kind::F64);
    features.map(|column| column.name.clone()).collect()
}

fn columns_of(feature: &str, input: &str) -> Vec<String> {
    columns(&parse(&format!("[[feature]]\n{feature}\n{TIME_BARS}")).unwrap(), input)
}

/// That there is one error, which says `message` and underlines `place`.
#[track_caller]
fn assert_points_at(error: &str, message: &str, place: &str) {
    assert!(error.contains(message) && error.matches("error: ").count() == 1, "{error}");
    let lines: Vec<_> = error.lines().collect();
    let marks = lines.iter().position(|line| line.ends_with('^')).unwrap();
    assert_eq!(&lines[marks - 1][lines[marks].find('^').unwrap()..lines[marks].len()], place, "{error}");
}

fn tickwell(folder: &Path, arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_tickwell")).args(arguments).current_dir(folder).output().unwrap()
}

fn features(arguments: &[&str]) -> String {
    let output = tickwell(tempfile::tempdir().unwrap().path(), &[&["features"], arguments].concat());
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

fn with_library(library: &str, config: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("my.toml"), library).unwrap();
    fs::write(folder.path().join("tickwell.toml"), format!("library = ['my.toml']\n{config}")).unwrap();
    folder
}

fn load(folder: &tempfile::TempDir) -> Result<Config, String> {
    Config::load(&folder.path().join("tickwell.toml")).map_err(|error| error.0)
}

#[test]
fn every_feature_compiles_with_its_defaults_and_all_fit_together() {
    let library = built_in_library();
    assert!(library.features.len() >= 133);
    assert_eq!(library.dimensions(), ["signal", "execution", "regime", "stability", "quality", "technical"]);
    let sections = library.features.iter().map(|feature| {
        let required = feature.params.iter().filter(|param| param.default.is_none());
        let params: String = required.map(|param| format!("params.{} = 'ETHUSDT'\n", param.name)).collect();
        format!("[[feature]]\nuse = '{}'\n{params}", feature.name)
    });
    let config = parse(&(sections.collect::<String>() + TIME_BARS)).unwrap_or_else(|error| panic!("{error}"));
    let inputs = ["cdm_quotes", "cdm_lob_l2", "cdm_trade_enriched", "cdm_time_bars"];
    assert_eq!(inputs.iter().map(|input| columns(&config, input).len()).sum::<usize>(), library.features.len());
}

#[test]
fn no_formula_stands_twice_and_no_helper_is_idle() {
    let library = built_in_library();
    let formulas = library.features.iter().map(|it| &it.formula).chain(library.helpers.iter().map(|it| &it.formula));
    let formulas: Vec<_> = formulas.collect();
    for formula in &formulas {
        assert_eq!(formulas.iter().filter(|other| other == &formula).count(), 1, "{formula}");
    }
    for helper in &library.helpers {
        let calls = |formula: &&String| tickwell::library::called(formula).iter().any(|call| call.text == helper.name);
        assert!(formulas.iter().any(calls), "{}", helper.name);
    }
}

#[test]
fn the_reference_page_is_current() {
    let page = include_str!("../docs/library.md");
    assert!(page == features(&["--markdown"]), "run: tickwell features --markdown > docs/library.md");
}

#[test]
fn a_column_is_named_after_its_feature_unless_that_is_taken_or_another_name_is_given() {
    assert_eq!(columns_of("use = 'ofi'", "cdm_quotes"), ["ofi"]);
    assert_eq!(columns_of("use = 'depth_imbalance'", "cdm_lob_l2"), ["top_depth_imbalance"]);
    let moved = "use = 'quoted_spread'\nname = 'at_trade'\ninput = 'cdm_trade_enriched'";
    assert_eq!(columns_of(moved, "cdm_trade_enriched"), ["at_trade"]);
}

#[test]
fn a_bar_feature_takes_the_time_bars_or_the_only_bars() {
    let with = |bars: &str| parse(&format!("[[feature]]\nuse = 'rsi'\n{bars}"));
    assert_eq!(columns(&with(&[TICK_BARS, TIME_BARS].concat()).unwrap(), "cdm_time_bars"), ["rsi"]);
    assert_eq!(columns(&with(TICK_BARS).unwrap(), "cdm_tick_bars"), ["rsi"]);
    let two = [TICK_BARS, &TICK_BARS.replace("tick", "volume")].concat();
    assert_points_at(&with(&two).err().unwrap(), "say which bar table", "'rsi'");
    assert_points_at(&with("").err().unwrap(), "needs a [[bar]]", "'rsi'");
}

#[test]
fn lists_give_a_column_for_each_combination() {
    assert_eq!(columns_of("use = 'ofi'\nparams.window = [20, '5s']", "cdm_quotes"), ["ofi_20", "ofi_5s"]);
    let two = "use = 'weighted_imbalance'\nname = 'w'\nparams = { decay = [0.5, 1], levels = [3, 5] }";
    assert_eq!(columns_of(two, "cdm_lob_l2"), ["w_3_0_5", "w_3_1", "w_5_0_5", "w_5_1"]);
    for (formula, expected) in [
        ("rolling_mean(bid_size[0], w)\"\nparams.w = ['5s', '1m']\n#", &["m_5s", "m_1m"][..]),
        ("rolling_mean(bid_size[0], [20, 100]) / rolling_std(spread, [20,100])", &["m_20", "m_100"]),
        ("ema(lag(spread, [1, 2]), ['1s', 9])", &["m_1_1s", "m_1_9", "m_2_1s", "m_2_9"]),
        ("book_pressure([2, 10])", &["m_2", "m_10"]),
    ] {
        let section = format!("name = 'm'\ninput = 'cdm_lob_l2'\nformula = \"{formula}\"");
        assert_eq!(columns_of(&section, "cdm_lob_l2"), expected);
    }
}

#[test]
fn a_wrong_use_is_refused_at_its_place() {
    for (section, message, place) in [
        ("use = 'book_presure'\nparams.levels = 3", "did you mean `book_pressure`?", "'book_presure'"),
        ("use = 'true_range'", "is a helper", "'true_range'"),
        ("use = 'ofi'\nformula = 'spread'", "either a `formula` or", "'spread'"),
        ("use = 'ofi'\nparams.widow = 5", "did you mean `window`?", "widow"),
        ("use = 'ofi'\nparams.window = 0", "from 1 to 1000000", "0"),
        ("use = 'ofi'\nparams.window = 2.5", "expected a whole number", "2.5"),
        ("use = 'ofi'\nparams.window = 'soon'", "is not a duration", "'soon'"),
        ("use = 'ofi'\nparams.window = [5, -1]", "from 1 to 1000000", "-1"),
        ("use = 'ofi'\nparams.window = []", "is empty", "[]"),
        ("use = 'ofi'\nparams.window = [5, 5]", "`ofi_5` twice", "'ofi'"),
        ("use = 'ofi'\ninstruments.BTCUSDT.window = 0", "from 1 to 1000000", "0"),
        ("use = 'ofi'\nparams.window = [5, 6]\ninstruments.BTCUSDT.window = 7", "the same columns", "7"),
        ("use = 'rsi'\nparams.period = '5s'", "expected a whole number", "'5s'"),
        ("use = 'rsi'\ninput = 'cdm_quotes'", "needs a bar table", "'cdm_quotes'"),
        ("use = 'trade_intensity'\nparams.window = 10", "expected a duration", "10"),
        ("use = 'weighted_imbalance'\nparams.decay = 1.5", "from 0.0 to 1.0", "1.5"),
        ("use = 'book_pressure'\nparams.levels = 11", "10", "'book_pressure'"),
        ("use = 'basis'", "needs `params.other`", "'basis'"),
    ] {
        assert_points_at(&parse(&format!("[[feature]]\n{section}\n{TIME_BARS}")).err().unwrap(), message, place);
    }
}

#[test]
fn a_wrong_list_or_call_in_a_formula_is_refused_at_its_place() {
    for (formula, message, place) in [
        ("ema(close, [5, x])", "expected a list", "[5, x]"),
        ("ema(close, [5, 6)", "expected a list", "[5, 6)"),
        ("1 + rsi(14, 2)", "expected `rsi(period)`, found 2 arguments", "rsi(14, 2)"),
        ("1 + parkinson_volatilty(9)", "did you mean `parkinson_volatility`?", "parkinson_volatilty"),
        ("rsi(14) + rolling_mena(close, 3)", "did you mean `rolling_mean`?", "rolling_mena"),
        ("rsi(14) + clsoe", "did you mean `close`?", "clsoe"),
        ("rsi(10) + ema(close, [20, 0])", "from 1 to 1000000, not 0", "0"),
        (
            "1 + historical_var(0.05, 50)",
            "`confidence` of `historical_var` must be from 0.5 to 1",
            "historical_var(0.05, 50)",
        ),
        (
            "1 + cdm_lob_l2.book_pressure",
            "add a [[feature]] with `use = \"book_pressure\"`",
            "cdm_lob_l2.book_pressure",
        ),
        ("atr(14) > low", "reads `low`, which a parameter of that name hides", "atr(14)"),
    ] {
        let section = format!("name = 'm'\ninput = 'cdm_time_bars'\nformula = '{formula}'\nparams.low = 30");
        assert_points_at(&parse(&format!("[[feature]]\n{section}\n{TIME_BARS}")).err().unwrap(), message, place);
    }
}

#[test]
fn expansion_has_limits() {
    let error = |formula: String| {
        parse(&format!("[[feature]]\nname = 'm'\ninput = 'cdm_quotes'\nformula = '{formula}'")).err().unwrap()
    };
    let doubling = "imbalance(1, ".repeat(60) + "spread" + &")".repeat(60);
    assert!(error(doubling).contains("over 8192 bytes"));
    let lists: Vec<_> = (2..40).map(|lag| format!("lag(spread, [1, {lag}])")).collect();
    assert!(error(lists.join(" + ")).contains("more than 256 columns"));
}

#[test]
fn a_call_keeps_its_arguments_and_its_result_whole() {
    let written = built_in_library().callables.write_out("2 ** bps(a - b, max(c, d[0])) + 1", &[]).unwrap();
    assert_eq!(written, "2 ** (1e4 * (a - b) / (max(c, d[0]))) + 1");
}

#[test]
fn a_users_library_is_used_and_listed_like_the_built_in_one() {
    let folder = with_library(OWN_LIBRARY, "[[feature]]\nuse = 'calm_flow'\nparams.limit = [1, 2]");
    assert_eq!(columns(&load(&folder).unwrap(), "cdm_trade_enriched"), ["calm_flow_1", "calm_flow_2"]);
    let listed = tickwell(folder.path(), &["features", "--dimension", "house"]).stdout;
    assert_eq!(listed, b"calm_flow  house  cdm_trade_enriched  Signed size, with large trades cut down\n");
}

#[test]
fn a_fault_in_a_users_library_is_shown_in_that_file_even_if_unused() {
    for (right, wrong, line, message, place) in [
        ("default = 1,", "default = 101,", 14, "from 0.0 to 100.0", "101"),
        ("min = 0,", "min = 200,", 14, "`min` is above `max`", "200"),
        ("\"window\", d", "\"windw\", d", 15, "did you mean `window`?", "\"windw\""),
        ("\"calm_flow\"", "\"ofi\"", 10, "already has `ofi`", "\"ofi\""),
        ("\"calm_flow\"", "\"ema\"", 10, "is a function", "\"ema\""),
        ("enriched", "enrichd", 11, "did you mean", "\"cdm_trade_enrichd\""),
        ("clipped(signed_volume, limit)", "signed_volum", 13, "did you mean `signed_volume`?", "signed_volum"),
        ("volume, limit)", "volume)", 13, "expected `clipped(x, limit)`", "clipped(signed_volume)"),
        ("clip(x, -limit, limit)", "calm_flow(x, limit)", 7, "not defined above", "calm_flow"),
        ("dimension", "dimensoin", 1, "did you mean `dimension`?", "dimensoin"),
    ] {
        let error = load(&with_library(&OWN_LIBRARY.replace(right, wrong), "")).err().unwrap();
        assert!(error.contains(&format!("my.toml:{line}:")), "{error}");
        assert_points_at(&error, message, place);
    }
    assert_points_at(&parse("library = ['absent.toml']").err().unwrap(), "cannot read absent.toml", "'absent.toml'");
}

#[test]
fn the_example_library_of_the_reference_page_loads() {
    let examples: Vec<_> =
        include_str!("../docs/library.md").split("```").filter_map(|it| it.strip_prefix("toml")).collect();
    let bars = [TIME_BARS, &TICK_BARS.replace("tick", "dollar")].concat();
    let config = load(&with_library(examples[1], &format!("{}[[feature]]\nuse = 'calm_flow'\n{bars}", examples[0])));
    assert_eq!(columns(&config.unwrap(), "cdm_trade_enriched"), ["calm"]);
}

#[test]
fn features_are_found_by_every_word_and_by_dimension() {
    let names = |arguments: &[&str]| {
        let found: Vec<serde_json::Value> =
            serde_json::from_str(&features(&[arguments, &["--json"]].concat())).unwrap();
        assert!(found.iter().all(|feature| feature["dimension"].is_string() && feature["formula"].is_string()));
        found.iter().map(|feature| feature["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(names(&["SWEEP", "buy"]), ["buy_sweep_cost"]);
    assert_eq!(names(&["wilder", "--dimension", "regime"]), ["adx"]);
    assert_eq!(names(&["Kyle's", "lambda"]), ["kyle_lambda"]);
    assert_eq!(names(&["normalized", "ofi"]), ["normalised_ofi"]);
    assert_eq!(names(&["moving", "average", "cross"]), ["sma_cross", "ema_cross"]);
    assert!(names(&["no such thing"]).is_empty());
    assert!(!names(&["ofi"]).contains(&"profit_factor".to_owned()));
    assert!(features(&["rsi"]).contains("parameter  period = 14"));
    let refused = tickwell(tempfile::tempdir().unwrap().path(), &["features", "--dimension", "signl"]);
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8(refused.stderr).unwrap().contains("did you mean `signal`?"));
}
