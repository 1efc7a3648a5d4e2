use std::process::Command;

use bytemuck::{Zeroable, cast_slice};
use tickwell_tables::Row;
use tickwell_tables::rows::{self, BookChange, Header, Quote, flags};
use tickwell_tables::write::{Folder, TableWriter};

use crate::support::assert_contains;
use crate::support::process::{Scratch, eventually};
use crate::tools::{Linking, SYMBOL, compile, demo, in_checkout, succeed};

fn assert_example_trades_the_demo(source: &str, linking: Linking) {
    let scratch = Scratch::new();
    let program = compile(&scratch, &in_checkout(source), linking);
    let mut misled = scratch.start_program(&program, "nowhere");
    misled.exits(1);
    assert_contains(&misled.stderr(), &["nowhere: tickwell has not run there"]);

    let mut demo = demo(&scratch);
    let mut strategy = scratch.start_program(&program, &format!("tables {SYMBOL}"));
    let sides = ["buy", "sell"].map(|side| format!("{SYMBOL} {side}: "));
    assert!(eventually(|| sides.iter().all(|side| strategy.stdout().contains(side))), "{}", strategy.stderr());
    demo.kill();
    strategy.exits(0);
    assert_contains(&strategy.stderr(), &["the writer is dead"]);
}

#[test]
fn the_c_example_runs_with_the_static_library() {
    assert_example_trades_the_demo("clients/c/examples/strategy.c", Linking::Static);
}

#[test]
fn the_cpp_example_runs_with_the_shared_library() {
    assert_example_trades_the_demo("clients/c/examples/strategy.cpp", Linking::Shared);
}

#[test]
fn right_calls_give_the_golden_values_and_wrong_ones_their_cause() {
    let scratch = Scratch::new();
    let program = compile(&scratch, &in_checkout("tests/clients/programs/calls.c"), Linking::Shared);
    succeed(Command::new(program).arg(in_checkout("clients/golden/v1")));
}

#[test]
fn cpp_carries_on_over_an_overrun_a_dead_writer_a_restart_and_new_columns() {
    let scratch = Scratch::new();
    let program = compile(&scratch, &in_checkout("tests/clients/programs/watch.cpp"), Linking::Shared);
    let header = Header { instrument: 1, ..Header::default() };
    let start = |extra: &[u64], prices: &[f64]| {
        let (folder, mut schema) = (Folder::claim(&scratch.path("tables")).unwrap(), Quote::schema());
        extra.iter().for_each(|_| schema.push_f64("extra", None));
        let shard = folder.shard(0).unwrap();
        let (mut quotes, prepared) = folder.prepare(rows::QUOTES, 0, &schema, 2, 1).unwrap();
        for &mid_price in prices {
            quotes.publish(&[cast_slice(&[Quote { header, mid_price, ..Quote::zeroed() }]), extra].concat(), Some(0));
        }
        folder.publish([prepared]).unwrap();
        (shard, quotes, folder.table(rows::BOOK_CHANGES, 0, &BookChange::schema(), 8, 0).unwrap())
    };
    let write_book = |table: &mut TableWriter| {
        let (clear, level) = (BookChange::CLEAR, BookChange::SNAPSHOT);
        for (action, side, price) in [(clear, 1, 0.), (level, 1, 1.), (level, 1, 3.), (level, 1, 2.), (clear, -1, 0.)] {
            let header = Header { flags: if side < 0 { flags::LAST_IN_MESSAGE } else { 0 }, ..header };
            table.publish(cast_slice(&[BookChange { header, update_id: 0, action, side, price, size: 5.0 }]), None);
        }
    };

    let mut first = start(&[], &[1.0]);
    write_book(&mut first.2);
    let mut watch = scratch.start_program(program, "tables");
    let log = |shard: &tickwell_tables::write::ShardWriter, lines: &[&str]| {
        let _ = eventually(|| (shard.beat(), lines.iter().all(|line| watch.stderr().contains(line))).1);
        assert_contains(&watch.stderr(), lines);
    };
    log(&first.0, &["quote 1\n", "view 0 -> 1\n", "book 5@3 5@2 of 3 of 0\n"]);
    drop(first);
    let second = start(&[], &[2.0, 3.0, 4.0]);
    log(&second.0, &["3: the writer restarted\n", "2: missed 1 rows\n", "quote 3\n", "view 1 -> 4\n"]);
    drop(second);
    let third = start(&[0], &[5.0]);
    log(&third.0, &["4: the writer restarted, with other columns\n", "quote 5\n", "view 4 -> 5\n"]);
    watch.wait_for_log("5: the writer is hung");
    drop(third);
    watch.wait_for_log("6: the writer is dead");
}

#[test]
fn a_member_of_the_wrong_size_does_not_compile() {
    let scratch = Scratch::new();
    let compiles = |member: &str| {
        let row = format!("typedef struct {{ tickwell_header header; {member} flow; }} row;");
        let code =
            format!("#include <tickwell.h>\n{row}\nTICKWELL_LAYOUT(row, TICKWELL_COLUMN(row, flow, TICKWELL_F64))");
        let mut cc = Command::new("cc");
        cc.args(["-fsyntax-only", "-I"]).arg(in_checkout("clients/c/include")).arg(scratch.write("row.c", code));
        cc.output().unwrap().status.success()
    };
    assert_eq!((compiles("double"), compiles("float")), (true, false));
}
