//! The fuzzer's target for what comes from Kafka.

use tickwell::capture::{Kind, Line};
use tickwell::config::Config;
use tickwell::kafka::{Consumed, Follower, Inflow, Ledger, Polled, Role};
use tickwell::poll::Watermarks;

use super::{CAPTURES, busy_config, run_core};
use crate::support::SECOND;
use crate::support::inputs::{Input, text};

const BETWEEN_MESSAGES: char = '\x1e';

thread_local! {
    static CONFIG: Config = {
        let poll = |into: &str, columns: &str| {
            let source = "venue = 'otc'\nsymbols = ['A', 'B']\ntopic = 'in'\nsymbol = 's'\ntime = 't'";
            format!("[[poll]]\nname = 'of_{into}'\n{source}\ninto = '{into}'\ncolumns = {{ {columns} }}\n")
        };
        let polls = poll("trades", "id = 'i', price = 'p', size = 'q', side = 'd'") + &poll("quotes", "bid = 'q', ask = 'p'");
        crate::support::config(&format!("{polls}[kafka]\nbrokers = ['a:1']\ngroup = 'g'\n{}", busy_config()))
    };
}

/// The first byte picks a followed topic, or one of trades or of quotes, and the rest is its messages. The core takes
/// every input that is made of them, in order of time, and gives no impossible row.
pub fn messages(bytes: &[u8]) {
    let Some((&choice, messages)) = bytes.split_first() else { return };
    let (now, ledger) = (CAPTURES[0][0].recv_time + 10 * SECOND, Ledger::new(Role::Follow, "", "in"));
    CONFIG.with(|config| {
        let poll = config.polls.get(usize::from(choice % 3));
        let mut flow: Box<dyn Inflow> = match poll {
            Some(poll) => Box::new(Polled::new(poll.clone(), &Watermarks::new())),
            None => Box::new(Follower::new(&[0])),
        };
        for (value, offset) in messages.split(|&byte| byte == BETWEEN_MESSAGES as u8).zip(0..) {
            flow.take(&Consumed { partition: 0, offset, value }, now, &ledger);
        }
        let batches = flow.batches();
        let lines = || batches.iter().flat_map(|batch| batch.lines());
        assert!(lines().is_sorted_by_key(|line| line.recv_time));
        assert!(lines().all(|line| line.event_ids() == 1 && !matches!(line.kind, Kind::Config | Kind::End)));
        let mut lines = lines().map(|line| if poll.is_some() { Line { recv_time: now, ..line } } else { line });
        let rows = run_core(config, |core, sink| {
            sink.take(core.input(&config.plan, &lines.next()?).unwrap());
            Some(())
        });
        rows.assert_possible();
        let is_unreadable =
            rows.events("refused").iter().any(|event| event.text("detail").starts_with("a `poll` input"));
        assert!(poll.is_none() || !is_unreadable);
    });
}

pub fn seeds() -> Vec<Vec<u8>> {
    let json = [
        r#"{"s":"A","i":1,"t":1700000000,"p":"10.5","q":2,"d":"buy"}"#,
        r#"[{"s":"B","i":"x","t":"2026-01-02T03:04:05Z","p":1e2,"q":0.5,"d":null},{"s":"A","i":null,"t":1700000060,"p":3,"q":1,"d":"s"}]"#,
        r#"{"s":"A","i":2,"t":1700000030000,"p":9,"q":0,"d":"sell"}"#,
    ];
    let json = [json, json].concat().join(&BETWEEN_MESSAGES.to_string());
    let followed = |inputs: &Vec<Input>| {
        let lines = text(&inputs[..inputs.len().min(30)]);
        let (first, rest) = lines.split_at(lines.len() / 2);
        let again = format!("#again\t{}\t{}\t0\tlistings\t{{}}\n", inputs[0].recv_time, inputs[0].venue);
        let stamped = [("7 0 line", first), ("7 1 rest", rest), ("7 3 line", &again), ("8 0 line", first)];
        let stamped = stamped.map(|(stamp, text)| format!("#forwarded 0 {stamp}\n{text}{BETWEEN_MESSAGES}"));
        [stamped.concat(), lines].map(|messages| format!("\x02{messages}"))
    };
    CAPTURES.iter().flat_map(followed).chain([format!("\0{json}"), format!("\x01{json}")]).map(Vec::from).collect()
}
