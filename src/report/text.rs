//! Quantities and tables as text for people.

use crate::market::timestamp;

/// Without the control characters that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Nanoseconds to three digits, in the unit that suits them.
pub fn duration(nanoseconds: f64) -> String {
    let units = [("ns", 1e3), ("µs", 1e3), ("ms", 1e3), ("s", 120.0)];
    match (nanoseconds / 1e9) as u64 {
        seconds @ 86_400.. => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
        seconds @ 3600.. => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
        seconds @ 120.. => format!("{}m {}s", seconds / 60, seconds % 60),
        _ => scaled(nanoseconds, &units),
    }
}

/// A [`duration`] that is a whole number of its unit.
pub fn whole_duration(nanoseconds: f64) -> String {
    duration(nanoseconds).replace(".00 ", " ").replace(".0 ", " ")
}

pub fn bytes(bytes: f64) -> String {
    scaled(bytes, &["B", "KiB", "MiB", "GiB", "TiB"].map(|unit| (unit, 1024.0)))
}

/// `units` are each with how many of it make the next.
fn scaled(mut value: f64, units: &[(&str, f64)]) -> String {
    if !value.is_finite() {
        return "-".into();
    }
    let mut place = 0;
    while place + 1 < units.len() && value.abs().round() >= units[place].1 {
        value /= units[place].1;
        place += 1;
    }
    let decimals = if place == 0 { 0 } else { usize::from(value.abs() < 9.995) + usize::from(value.abs() < 99.95) };
    format!("{value:.decimals$} {}", units[place].0)
}

/// Nanoseconds since the epoch, in UTC, by a `strftime` format.
pub fn time(nanoseconds: i64, format: &str) -> String {
    timestamp(nanoseconds).strftime(format).to_string()
}

/// For [`time`].
pub const RFC_3339: &str = "%Y-%m-%dT%H:%M:%S%.9fZ";

/// Between columns.
const GAP: &str = "  ";

/// A table of text, for the terminal, `top` or a page. Its first row is the headings.
pub struct Grid {
    pub rows: Vec<Vec<String>>,
    /// By column.
    pub is_number: Vec<bool>,
}

impl Grid {
    /// A heading that begins with `>` is that of a column of numbers.
    pub fn new<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        let first = headings.map(|heading| heading.trim_start_matches('>').to_owned());
        let rows = [first].into_iter().chain(rows).map(|row| row.iter().map(|cell| printable(cell)).collect());
        Self { rows: rows.collect(), is_number: headings.map(|heading| heading.starts_with('>')).into() }
    }

    /// Each row, with its cells aligned. A column that would reach past `room` is left out, with those after it:
    /// part of a number is a wrong number.
    pub fn lines(&self, room: usize) -> Vec<String> {
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let mut widths: Vec<_> = (0..self.is_number.len()).map(width).collect();
        while widths.iter().map(|width| width + GAP.len()).sum::<usize>().saturating_sub(GAP.len()) > room {
            widths.pop();
        }
        let line = |row: &Vec<String>| {
            let cells = row.iter().zip(&widths).zip(&self.is_number);
            let cells = cells.map(
                |((cell, width), is_number)| {
                    if *is_number { format!("{cell:>width$}") } else { format!("{cell:<width$}") }
                },
            );
            cells.collect::<Vec<_>>().join(GAP).trim_end().to_owned()
        };
        self.rows.iter().map(line).collect()
    }
}

impl std::fmt::Display for Grid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.lines(usize::MAX).iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_have_three_digits_and_a_unit() {
        let shown = [571.0, 999.7, 12_345.0, -2.5e6, 99.96e6, 119e9, 3599e9, 90_000e9, f64::NAN].map(duration);
        assert_eq!(shown, ["571 ns", "1.00 µs", "12.3 µs", "-2.50 ms", "100 ms", "119 s", "59m 59s", "1d 1h", "-"]);
        assert_eq!([0.0, 1536.0, 1048576.0].map(bytes), ["0 B", "1.50 KiB", "1.00 MiB"]);
    }

    #[test]
    fn a_column_is_shown_whole_or_not_at_all() {
        let grid = Grid::new(["µ", ">n"], [["ab".into(), "130".into()]]);
        assert_eq!([7, 6, 1].map(|room| grid.lines(room)), [["µ     n", "ab  130"], ["µ", "ab"], ["", ""]]);
    }
}
