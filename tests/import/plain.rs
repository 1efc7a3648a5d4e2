//! The short ways for plain rows and plain cells give what the general way does.

use fastrand::Rng;

use crate::reading::try_read;

const ODD_CELLS: [&str; 20] = [
    "",
    "0",
    "0.0",
    "-1",
    "1.",
    ".5",
    "1.2.3",
    "1e3",
    "007",
    "TRUE",
    "tru",
    "falsey",
    "1x",
    "é",
    "+1",
    "1 2",
    "12345678901234567",
    "1234567890.1234567",
    "99999999999999999999999",
    "0.000000000000000001",
];

fn number(random: &mut Rng) -> String {
    let [whole, fraction] =
        [1..8, 0..9].map(|length| (0..random.usize(length)).map(|_| random.digit(10)).collect::<String>());
    let zeros = "0".repeat([0, 0, 1, 6, 9][random.usize(..5)]);
    if fraction.is_empty() && zeros.is_empty() { whole } else { format!("{whole}.{fraction}{zeros}") }
}

/// Most of its rows have the shape of an earlier one, or nearly.
#[test]
fn a_long_file_of_like_rows_reads_the_same_when_quoted() {
    let mut random = Rng::with_seed(2);
    let row = |id: u64| {
        let mut digits = |count| (0..count).map(|_| random.choice(['0', '0', '1', '7']).unwrap()).collect::<String>();
        let (price, size) = (format!("{}.{}", digits(2), digits(2)), format!("{}.{}", digits(1 + id % 9), digits(8)));
        let maker = random.choice(["True", "False", "TRUE"]).unwrap();
        [id.to_string(), price, size, "5".into(), "6".into(), (1_735_689_600_000 + id / 3).to_string(), maker.into()]
    };
    let rows: Vec<_> = (1..12_000).map(row).collect();
    let [plain, general] = ["", "\""].map(|quote| {
        let line = |cells: &[String; 7]| format!("{quote}{}{quote}\n", cells.join(&format!("{quote},{quote}")));
        try_read("X-aggTrades-2025-01.csv", rows.iter().map(line).collect::<String>(), "venue = 'binance-us'").unwrap()
    });
    assert!(plain == general);
}

#[test]
fn a_file_reads_the_same_with_every_cell_quoted_and_padded() {
    let (mut random, mut refusals) = (Rng::with_seed(1), 0);
    for _ in 0..300 {
        let (is_aggregated, is_spot, mut time) = (random.bool(), random.bool(), 1_735_689_600_000_u64);
        let mut row = |id: u64| {
            time += random.u64(..3);
            let mut cells = vec![id.to_string(), number(&mut random), number(&mut random), number(&mut random)];
            cells.extend(is_aggregated.then(|| "9".repeat(random.usize(..45))));
            cells.push((if is_spot { time * 1000 } else { time }).to_string());
            cells.push(random.choice(["true", "false", "True", "False"]).unwrap().into());
            cells.extend(is_spot.then(|| "True".into()));
            match random.u8(..60) {
                _ if id == 0 => {}
                0 | 1 => *random.choice(&mut cells).unwrap() = random.choice(ODD_CELLS).unwrap().into(),
                2 => time -= 9,
                3 if id == 9 => drop(cells.pop()),
                4 if id == 9 => cells.push("1".into()),
                _ => {}
            }
            (cells, random.choice(["\n", "\n", "\r\n", "\n\n"]).unwrap())
        };
        let rows: Vec<_> = (0..30).map(&mut row).collect();
        let name = if is_aggregated { "X-aggTrades-2025-01.csv" } else { "X-trades-2025-01.csv" };
        let [plain, general] = ["", "\" "].map(|open| {
            let close: String = open.chars().rev().collect();
            let line = |(cells, end): &(Vec<String>, &str)| {
                format!("{open}{}{close}{end}", cells.join(&format!("{close},{open}")))
            };
            let content = try_read(name, rows.iter().map(line).collect::<String>(), "venue = 'binance-us'");
            content.map_err(|error| error.to_string().split_once(name).unwrap().1.to_owned())
        });
        assert_eq!(plain, general, "{rows:?}");
        refusals += usize::from(plain.is_err());
    }
    assert!((30..270).contains(&refusals), "{refusals}");
}
