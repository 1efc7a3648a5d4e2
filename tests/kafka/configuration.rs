use tickwell::config::kafka::Setting;
use tickwell::config::{Config, Seating};

use crate::support::{assert_contains, config};

const TEXT: &str = "
[[feed]]
venue = 'okx'
symbols = ['BTC-USDT']

[[poll]]
name = 'desk'
venue = 'otc'
symbols = ['A']
topic = 'fills'
into = 'trades'
time = 't'
columns = { price = 'p', size = 'q' }

[kafka]
brokers = ['kafka-1:9093', '[::1]:9093']
group = 'box'
forward = 'raw'
sinks.cdm_quotes = 'quotes'
settings.sasl.password = '{secret:KAFKA}'
";

fn errors(from: &str, to: &str) -> String {
    let text = TEXT.replace(from, to);
    Config::parse(&text, "test.toml".as_ref()).err().unwrap_or_else(|| panic!("accepted:\n{text}")).to_string()
}

#[test]
fn each_mistake_is_named() {
    for (from, to, message) in [
        ("kafka-1:9093", "kafka-1", "host:port"),
        ("kafka-1:9093", "a:1,b:2", "host:port"),
        ("group = 'box'", "", "`group` is missing"),
        ("sinks.cdm_quotes", "sinks.cdm_quote", "did you mean `cdm_quotes`?"),
        ("'quotes'", "'raw'", "already reads or writes that topic"),
        ("'raw'", "'fills'", "already reads or writes that topic"),
        ("'raw'", "'a b'", "1 to 249 letters"),
        ("'raw'", &format!("'{}'", "a".repeat(250)), "1 to 249 letters"),
        ("forward", "buffer = '2GiB'\nforward", "must be from"),
        ("forward", "settings.acks = 0\nforward", "acks: tickwell sets this itself"),
        ("forward", "settings.'enable.auto.commit' = true\nforward", "tickwell sets this itself"),
        ("'{secret:KAFKA}'", "'a{secret:KAFKA}'", "must be the whole value"),
        ("time = 't'", "time = 't'\nheartbeat = '1s'", "not for a `topic`"),
        ("into = 'trades'", "", "a `topic` gives JSON"),
        ("topic =", "file = 'f'\ntopic =", "or else a `topic`"),
        (&TEXT[TEXT.find("[kafka]").unwrap()..], "", "needs a [kafka] section"),
        #[cfg(feature = "kafka")]
        ("forward", "settings.security.protocl = 'ssl'\nforward", "No such configuration property"),
    ] {
        assert_contains(&errors(from, to), &[message]);
    }
}

#[test]
fn there_are_32_sinks_at_most() {
    let text = |count| {
        let bars = (0..count).map(|it| format!("[[bar]]\ntype = 'tick'\nthreshold = {}\nname = 'b{it}'\n", it + 1));
        let sinks = (0..count).map(|it| format!("sinks.b{it} = 't{it}'\n"));
        bars.chain(["[kafka]\nbrokers = ['a:1']\n".to_owned()]).chain(sinks).collect::<String>()
    };
    assert_eq!(config(&text(32)).kafka.unwrap().sinks.len(), 32);
    assert_contains(&errors(TEXT, &text(33)), &["more than 32 sinks"]);
}

#[test]
fn a_credential_is_refused_without_being_shown() {
    for key in
        ["sasl.password", "'ssl.key.password'", "ssl.key.pem", "sasl.oauthbearer.client.secret", "sasl.jaas.config"]
    {
        let message = errors("sasl.password = '{secret:KAFKA}'", &format!("{key} = 'hunter2'"));
        assert_contains(&message, &["this is a credential"]);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn files_are_found_beside_the_configuration() {
    let text = format!("{TEXT}settings.ssl.ca.location = 'ca.pem'");
    let settings = Config::parse(&text, "/etc/tickwell/tickwell.toml".as_ref()).unwrap().kafka.unwrap().fixed.settings;
    let expected = [
        ("sasl.password".to_owned(), Setting::Secret("KAFKA".into())),
        ("ssl.ca.location".to_owned(), Setting::Plain("/etc/tickwell/ca.pem".into())),
    ];
    assert_eq!(settings, expected);
}

#[test]
fn a_reload_can_change_only_the_sinks() {
    let old = config(TEXT);
    let check = |from, to| config(&TEXT.replace(from, to)).check_replaces(&old, &Seating::at_start(&old));
    check("sinks.cdm_quotes", "sinks.cdm_lob_l2").unwrap();
    assert_contains(&check("'raw'", "'other'").unwrap_err().0, &["[kafka]", "takes a restart"]);
    assert_contains(&check("'p'", "'px'").unwrap_err().0, &["a poll of a `topic` takes a restart"]);
}

#[test]
fn stored_rows_do_not_depend_on_it() {
    assert_eq!(config(TEXT).computation, config(&TEXT.replace("'raw'", "'other'")).computation);
}
