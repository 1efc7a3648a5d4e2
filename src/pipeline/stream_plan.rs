//! The streams' part of the plan.

use tickwell_tables::rows::Header;

use super::plan::{MIB, Plan};
use crate::state::bars::BarRule;
use crate::state::{FEED_EVENTS, TableId};
use crate::stream::{Query, Select, Settings, Sliding, Window};

/// The most rows that wait for one stream, however long its input's log is.
const MAX_BACKLOG_BYTES: usize = 256 * MIB;

/// What a time column says of its row.
#[derive(Clone, Copy, PartialEq)]
enum Stamp {
    /// Its `event_time`.
    End,
    /// The start of an interval of a known length.
    Start,
}

impl Plan {
    /// Whether a row of `input` comes within a known time of the one that its windows go by.
    pub fn can_wait_for(&self, input: TableId, select: &Select) -> bool {
        select.grouping.is_none() || self.stamp(input, select.time_word()).is_some()
    }

    /// A time or session window also waits for as long as its input does.
    pub fn add_stream(&mut self, name: &str, input: TableId, select: Select, mut settings: Settings) {
        let by_start = self.stamp(input, select.time_word()) == Some(Stamp::Start);
        if let Some(window) = select.window().filter(|window| window.is_timed()) {
            let pane = if let Window::Time(sliding) = window { sliding.pane } else { 1 };
            let overhang = |(size, step): (i64, i64)| if pane % step == 0 { size - step } else { size };
            let overhang = self.tilings(input).into_iter().filter(|_| by_start).map(overhang).max().unwrap_or(0);
            settings.patience.grace += self.grace_of(input) + overhang;
            settings.polled_grace += self.wait_for(input, true) + overhang;
        }
        let (root, source) = (self.root_of(input), &self.tables[usize::from(input)]);
        let columns: Vec<_> = select.used.iter().map(|column| self.meaning(input, column)).collect();
        let key = format!("{} <{}> {}", select.canonical, self.identity(input), columns.join(" "));
        let layout = crc32fast::hash(format!("{:?}", source.schema).as_bytes());
        let log_bytes = if select.grouping.is_some() { 2 * MIB } else { 8 * MIB };
        let query = Query {
            name: name.to_owned(),
            input,
            output: self.add_table(name, select.schema.clone(), log_bytes),
            parent: self.streams.all.iter().position(|query| query.output == input),
            select,
            settings,
            key,
            layout,
            by_start,
            follows_trades: self.is_of_trades(input) || self.rules.liquidations == Some(root),
            is_polled: self.is_polled(input),
            retained_rows: 0,
        };
        self.streams.push(query, input > FEED_EVENTS && self.features_of(input).is_none());
        self.rules.has_streams = true;
    }

    /// Lets each stream keep as many rows waiting as its input's log has, once those lengths are settled.
    pub fn size_backlogs(&mut self) {
        for query in &mut self.streams.all {
            let input = &self.tables[usize::from(query.input)];
            query.retained_rows =
                input.log_rows.next_power_of_two().min(MAX_BACKLOG_BYTES / (input.schema.row_words * 8));
        }
    }

    /// Whether its rows come from a poll's own table.
    pub fn is_polled(&self, table: TableId) -> bool {
        self.rules.polls.table(self.root_of(table)).is_some()
    }

    fn bar_rules(&self, table: TableId) -> impl Iterator<Item = (&str, BarRule)> {
        self.bar_table(table).into_iter().flat_map(|bars| {
            [("", bars.rule)].into_iter().chain(bars.per_instrument.iter().map(|own| (own.0.as_str(), own.1)))
        })
    }

    /// For how long after its `event_time` a row of the table may still be published for the first time.
    pub(super) fn grace_of(&self, table: TableId) -> i64 {
        self.wait_for(table, false)
    }

    /// The same for an instrument that may be polled, whose bars wait for no clock.
    fn wait_for(&self, table: TableId, is_polled: bool) -> i64 {
        let inherited = self.input_of(table).map_or(0, |input| self.wait_for(input, is_polled));
        let of_bars = self.bar_rules(table).map(|(_, rule)| match rule {
            BarRule::Time(rule) if !is_polled => rule.grace,
            _ => 0,
        });
        match self.streams.of_table(table).and_then(|query| Some((query.select.window()?, query.settings))) {
            Some((window, settings)) => settings.grace(is_polled) + if window.is_timed() { 0 } else { inherited },
            None => of_bars.max().unwrap_or(inherited),
        }
    }

    /// Of the column at `word`. `None` if its time says nothing of when the row comes.
    fn stamp(&self, table: TableId, word: usize) -> Option<Stamp> {
        if word * 8 == std::mem::offset_of!(Header, event_time) {
            return Some(Stamp::End);
        }
        let query = self.streams.of_table(table);
        if let Some(query) = query.filter(|query| query.select.grouping.is_none()) {
            return self.stamp(query.input, query.select.source_of(word)?);
        }
        let column = self.tables[usize::from(table)].schema.columns.iter().find(|column| column.offset == word * 8)?;
        let is_bars = self.bar_table(table).is_some();
        match (query.and_then(|query| query.select.window()), column.name.as_str()) {
            (Some(Window::Time(_)), "window_start") => Some(Stamp::Start),
            (Some(Window::Time(_)), "window_end") => Some(Stamp::End),
            (None, "open_time") if is_bars => {
                self.bar_rules(table).all(|(_, rule)| matches!(rule, BarRule::Time(_))).then_some(Stamp::Start)
            }
            (None, "close_time") if is_bars => Some(Stamp::End),
            _ => None,
        }
    }

    /// The sizes and steps of the intervals that its rows stand for.
    fn tilings(&self, table: TableId) -> Vec<(i64, i64)> {
        match (self.streams.of_table(table).and_then(|query| query.select.window()), self.input_of(table)) {
            (Some(Window::Time(Sliding { size, step, .. })), _) => vec![(size, step)],
            (Some(_), _) => Vec::new(),
            (None, Some(input)) => self.tilings(input),
            (None, None) => {
                let tiling = |(_, rule)| {
                    if let BarRule::Time(rule) = rule { Some((rule.interval, rule.interval)) } else { None }
                };
                self.bar_rules(table).filter_map(tiling).collect()
            }
        }
    }

    /// What decides which rows the table has.
    fn identity(&self, table: TableId) -> String {
        if let Some(query) = self.streams.of_table(table) {
            return query.key.clone();
        }
        let cut = |(instrument, rule): (&str, BarRule)| match rule {
            BarRule::Time(rule) => format!("{instrument} {} {};", rule.interval, rule.fill),
            rule => format!("{instrument} {rule:?};"),
        };
        // With other columns, a poll publishes its last rows again.
        let polled = self.rules.polls.table(self.root_of(table)).map(|poll| poll.layout.to_string());
        self.bar_rules(self.root_of(table)).map(cut).chain(polled).collect()
    }

    /// What decides the values of a column.
    fn meaning(&self, table: TableId, name: &str) -> String {
        let shape = self.tables[usize::from(table)].schema.column(name).map(|column| (column.kind.code(), column.len));
        let features = self.features.iter().filter(|features| features.output == Some(table));
        let formulas = features.flat_map(|features| {
            let result = features.names[..features.columns].iter().position(|feature| feature == name);
            let usual = result.map(|result| features.program.fingerprint(result));
            let own = features
                .per_instrument
                .iter()
                .map(move |(whose, it)| (whose.as_str(), result.map(|at| it.fingerprint(at))));
            own.filter(move |own| own.1 != usual).chain([("", usual)])
        });
        format!("{name}{shape:?}{:x?}", formulas.collect::<Vec<_>>())
    }
}
