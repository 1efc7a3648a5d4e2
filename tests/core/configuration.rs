use tickwell::config::{CRYPTO_TEMPLATE, Config};

use crate::support::{assert_contains, config};

fn errors(text: &str) -> String {
    Config::parse(text, "desk/test.toml".as_ref()).err().unwrap_or_else(|| panic!("accepted:\n{text}")).to_string()
}

#[test]
fn the_template_has_no_warning_and_all_nine_bars() {
    let config = config(CRYPTO_TEMPLATE);
    assert_eq!(config.warnings, "");
    assert_eq!(config.plan.tables.iter().filter(|table| table.name.ends_with("_bars")).count(), 9);
}

#[test]
fn every_error_is_reported_at_once_with_its_file_line_and_suggestion() {
    let text = "[[feed]]\nvenue = 'binance-usdn'\nsymbols = ['BTCUSDT']\n[book]\nlevles = 5\n\
        [[bar]]\ntype = 'dollar'\nthreshold = -1\n\
        [[feature]]\nname = 'f'\ninput = 'cdm_quotes'\nformula = 'spread / mid_prise'";
    let errors = errors(text);
    assert_contains(&errors, &["desk/test.toml:2:9", "did you mean `binance-usdm`?"]);
    assert_contains(&errors, &["desk/test.toml:5:1", "did you mean `levels`?", "desk/test.toml:8:13", "above 0"]);
    assert_contains(&errors, &["desk/test.toml:12:21", "`mid_price`"]);
    assert_eq!(errors.matches("error:").count(), 4, "{errors}");
}

#[test]
fn pasted_quotes_and_spaces_are_named() {
    for line in ["type =\u{a0}'time'", "type\u{a0}= 'time'", "\u{a0}type = 'time'", "type = 'time'\u{a0}"] {
        assert_contains(&errors(&format!("[[bar]]\n{line}")), &["U+00A0, and not a plain space", "test.toml:2:"]);
    }
    assert_contains(&errors("[[bar]]\ntype = “time”"), &["`“` is no quote in TOML"]);
}

#[test]
fn each_mistake_is_named() {
    let feed = "[[feed]]; venue = 'binance-spot'; symbols = ['BTCUSDT']";
    let feature = "[[feature]]; input = 'cdm_quotes'";
    let cases = [
        ("[book]; levels = = 3".into(), "test.toml:2:"),
        ("[book]; levels = 5001".into(), "from 1 to 5000"),
        ("[book]; levels = '10'".into(), "expected a whole number"),
        ("[feed]; venue = 'binance-spot'".into(), "[[feed]]"),
        ("[[feed]]; venue = 'binance-spot'; symbols = ['btc-usdt']".into(), "capitals"),
        ("[[feed]]; venue = 'binance-spot'; symbols = []".into(), "empty"),
        (format!("{feed}; {feed}"), "listed twice"),
        (format!("{feed}; ws_url = 'https://localhost'"), "wss://"),
        (format!("{feed}; ca_file = 'none.pem'"), "desk/none.pem"),
        (format!("{feed}; depth = 7"), "offers"),
        (format!("{feed}; shard = 1"), "from 0 to 0"),
        (format!("{feed}; [[bar]]; type = 'tick'; threshold = 1; instruments.BTCUSD.threshold = 2"), "`BTCUSDT`"),
        ("[[bar]]; type = 'time'".into(), "needs an `interval`"),
        ("[[bar]]; type = 'time'; interval = 5".into(), "a duration"),
        ("[[bar]]; type = 'time'; interval = '0s'".into(), "at least"),
        ("[[bar]]; type = 'tick'".into(), "`threshold` or a `target`"),
        ("[[bar]]; type = 'tick'; threshold = 1; target = 5".into(), "not both"),
        ("[[bar]]; type = 'tick'; threshold = nan".into(), "above 0"),
        ("[[bar]]; type = 'tick'; threshold = 1; decay = 0.5".into(), "unknown key `decay`"),
        ("[[bar]]; type = 'tick'; threshold = 1; [[bar]]; type = 'tick'; threshold = 2".into(), "another `name`"),
        ("[[bar]]; type = 'tick'; threshold = 1; name = '../up'".into(), "letters, digits"),
        ("[[bar]]; type = 'volatility'; threshold = 1; decay = 1.5".into(), "at most 1"),
        ("[[shard]]; feed_core = 1; [[shard]]; feed_core = 1".into(), "another thread"),
        ("[[feature]]; name = 'f'; input = 'cdm_quote'; formula = '1'".into(), "`cdm_quotes`"),
        (format!("{feature}; name = 'a'; formula = 'b'; {feature}; name = 'b'; formula = 'a'"), "cycle"),
        ("[tables.cdm_quote]; rows = 64".into(), "`cdm_quotes`"),
    ];
    for (text, cause) in cases {
        assert_contains(&errors(&str::replace(&text, "; ", "\n")), &[cause, "desk/test.toml:"]);
    }
}

#[test]
fn plain_traffic_is_a_warning_unless_it_stays_on_loopback() {
    let warnings =
        |url| config(&format!("[[feed]]\nvenue = 'binance-spot'\nsymbols = ['A']\nws_url = '{url}'")).warnings;
    assert_contains(&warnings("ws://venue.invalid"), &["warning", "test.toml:4:"]);
    assert_eq!(warnings("ws://127.0.0.1:1") + &warnings("ws://[::1]:1"), "");
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let text = format!("\u{feff}{}", CRYPTO_TEMPLATE.replace('\n', "\r\n"));
    assert_eq!(config(&text).wanted(None), config(CRYPTO_TEMPLATE).wanted(None));
}

#[test]
fn a_damaged_configuration_is_accepted_or_refused_with_a_place() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let text = crate::mutation::mutate(CRYPTO_TEMPLATE, &mut random);
        if let Err(error) = Config::parse(&text, "test.toml".as_ref()) {
            assert_contains(&error.to_string(), &["test.toml:"]);
        }
    }
}
