//! A bad edit of the configuration does not lock the operator out, and never sends a command to another appliance.

use std::path::PathBuf;

use tickwell::config::{CRYPTO_TEMPLATE, salvage_tables_dir};

use crate::site::Site;
use crate::support::assert_contains;
use crate::support::process::Scratch;

#[test]
fn the_appliance_can_be_inspected_and_stopped_after_a_bad_edit() {
    let instruments = ["binance-usdm:BTCUSDT"];
    let mut site = Site::new(&instruments, 5.0);
    let feeds = site.feeds(&instruments, "");
    site.start(&feeds);
    for fault in ["[[bar]]\ntype = 'tik'", "[[bar]\ntype = 'tick"] {
        site.configure(&format!("{feeds}{fault}"));
        let listing = site.scratch.exits(0, "tables");
        assert_contains(&listing.stdout(), &["cdm_trade_enriched"]);
        assert_contains(&listing.stderr(), &["tickwell.toml is invalid; using the tables in tables"]);
    }
    site.stop();
}

#[test]
fn the_folder_is_taken_only_where_the_fault_leaves_no_doubt() {
    let scratch = Scratch::new();
    let (named, default) = (Some(scratch.path("here")), Some(PathBuf::from("/dev/shm/tickwell")));
    for (text, expected) in [
        ("nonesuch = 1\n[tables]\ndir = 'here'\nrows = 'many'", &named),
        ("[[feed]\nvenue = 'okx\n[tables]\ndir = 'here'\n[recrod]\ndir = 'there'\nbudget =", &named),
        ("note = '''open\n[tables]\ndir = 'here' # ours\nrows =", &named),
        ("tables.dir = 'here'\n[book", &named),
        ("[[feed]]\nvenue = okx\n[record]\ndir = 'there'\n# [tables]\n# dir = 'here'", &default),
        ("[[bar]]\ntype = 'tik'\n[tables]\nrows = 64\n[tables.cdm_lob_l2]\nrows = 64", &default),
        ("[tabels]\ndir = 'here'", &None),
        ("[book]\nlevels = 5\ndir = 'here'", &None),
        ("[record]\ndir = 'there'\ndir = 'here'", &None),
        ("[tables.cdm_lob_l2]\nrows = 64\ndir = 'here'", &None),
        ("[tables]\ndri = 'here'", &None),
        ("[tables]\ndri 'here'", &None),
        ("[tables]\ndir = 5", &None),
        ("[tables]\ndir = here", &None),
        ("[tables]\ndir = 'here\n", &None),
        ("[tables]\ndir = 'he're'\n", &None),
        ("[tables]\ndir = 'here'\ndir = 'there'", &None),
        ("[tables]\ndir = 'here'\n[tables]\ndir = 'there'", &None),
        ("[tables]\nrows = 64\nrecord]\ndir = 'there'", &None),
        ("[[tables]]\ndir = 'here'", &None),
        ("[tables\ndir = 'here'", &None),
    ] {
        assert_eq!(&salvage_tables_dir(&scratch.write("tickwell.toml", text)), expected, "{text}");
    }
    let template = scratch.write("tickwell.toml", format!("[[bar]\n{CRYPTO_TEMPLATE}"));
    assert_eq!(salvage_tables_dir(&template), default);
    assert_eq!(salvage_tables_dir(&scratch.path("missing.toml")), None);
}
