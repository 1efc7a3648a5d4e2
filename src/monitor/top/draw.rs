//! The screen's layout.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::{Block, BorderType, Padding, Paragraph, RenderDirection, Sparkline, Wrap};
use tickwell_tables::rows::FeedEvent;

use super::Top;
use super::pictures::{candles, ladder};
use crate::market::EventKind;
use crate::monitor::display::number;
use crate::monitor::status::{Condition, InstrumentState};
use crate::report::latency::{Report, Stage};
use crate::report::text::{self, Grid, duration, printable};

const KEYS: &str = "↑↓ instrument  ←→ bars  q quit ";
const BARS_LISTED: usize = 4;
const MOST_QUEUE_LINES: usize = 8;
const QUEUES_WIDTH: u16 = 50;
const LONGEST_LIST_LINE: usize = 90;

/// The columns that a panel's border and padding take.
const MARGINS: u16 = 4;

/// A narrower screen has no room for three panels side by side, nor a shorter one for the latency of each stage.
const WIDE: u16 = 132;
const TALL: u16 = 30;

impl Top {
    pub fn draw(&self, frame: &mut Frame) {
        let (status, screen) = (&self.status, frame.area());
        let (is_wide, list) = (screen.width >= WIDE, status.instrument_grid());
        let venue_lines = lines(&status.venue_grid(), screen.width - if is_wide { QUEUES_WIDTH } else { 0 });
        let queue_grids = [status.ring_grid(), status.recorder_grid()].into_iter().filter(|grid| grid.rows.len() > 1);
        let queue_lines: Vec<_> = queue_grids.flat_map(|grid| lines(&grid, QUEUES_WIDTH)).collect();
        let top_height = venue_lines.len().max(if is_wide { queue_lines.len().min(MOST_QUEUE_LINES) } else { 0 }) + 2;
        let [title, top, middle, bottom] = screen.layout(&Layout::vertical([
            Length(1),
            Length(top_height as u16),
            Fill(1),
            Length(if screen.height < TALL { 3 } else { 9 }),
        ]));
        let if_wide = |width: u16| Length(if is_wide { width } else { 0 });
        let [venues, queues] = top.layout(&Layout::horizontal([Fill(1), if_wide(QUEUES_WIDTH)]));
        let list_width = list.lines(LONGEST_LIST_LINE).iter().map(String::len).fold(48, usize::max) as u16 + MARGINS;
        let [left, book, bars] = middle.layout(&Layout::horizontal([if_wide(list_width), Length(36), Fill(1)]));
        let list_height = (list.rows.len() as u16 + 2).min(left.height * 2 / 3);
        let [instruments, events] = left.layout(&Layout::vertical([Length(list_height), Fill(1)]));

        self.draw_title(frame, title);
        text_panel(frame, venues, "Venues", venue_lines);
        text_panel(frame, queues, "Queues", queue_lines);
        self.draw_list(frame, instruments, &list);
        self.draw_events(frame, events);
        if let Some(instrument) = status.instruments.get(self.place()) {
            self.draw_book(frame, book, instrument);
            self.draw_bars(frame, bars, instrument);
        }
        self.draw_latency(frame, bottom);
    }

    fn draw_title(&self, frame: &mut Frame, area: Rect) {
        let problems: Vec<_> = self.trouble.iter().map(|it| printable(it)).chain(self.status.problems()).collect();
        let verdict = if problems.is_empty() { " healthy ".on_green() } else { " UNHEALTHY ".on_red() };
        let [left, right] = area.layout(&Layout::horizontal([Fill(1), Length(KEYS.chars().count() as u16)]));
        let headline = format!(" {}  ", self.status.headline());
        let title = Line::from(vec![" tickwell ".bold(), verdict.black(), headline.into(), problems.join("; ").red()]);
        frame.render_widget(title, if problems.is_empty() { left } else { area });
        if problems.is_empty() {
            frame.render_widget(KEYS.dark_gray(), right);
        }
    }

    fn draw_events(&self, frame: &mut Frame, area: Rect) {
        let line = |event: &FeedEvent| {
            let listing =
                self.status.instruments.iter().find(|it| it.listing.header.instrument == event.header.instrument);
            let whose = listing.map_or(event.venue.to_string(), |it| it.listing.name());
            let text = Span::from(printable(&format!("{whose} {}: {}", event.kind, event.detail)));
            let text = if EventKind::trouble_named(event.kind.as_str()).is_some() { text.yellow() } else { text };
            Line::from(vec![text::time(event.header.recv_time, "%T ").dark_gray(), text])
        };
        let (inner, lines) = (panel(frame, area, "Events"), Text::from_iter(self.events.iter().rev().map(line)));
        frame.render_widget(Paragraph::new(lines).wrap(Wrap { trim: true }), inner);
    }

    fn draw_list(&self, frame: &mut Frame, area: Rect, list: &Grid) {
        let (inner, mut lines, chosen) = (panel(frame, area, "Instruments"), lines(list, area.width), self.place());
        for (place, (line, instrument)) in lines[1..].iter_mut().zip(&self.status.instruments).enumerate() {
            let style = Style::new().fg(colour(instrument.condition));
            line.style = if place == chosen { style.reversed() } else { style };
        }
        let scrolled = (chosen + 2).saturating_sub(inner.height.max(2).into());
        lines.drain(1..=scrolled);
        frame.render_widget(Paragraph::new(lines), inner);
    }

    fn draw_book(&self, frame: &mut Frame, area: Rect, InstrumentState { listing, condition, .. }: &InstrumentState) {
        let inner = panel(frame, area, &listing.name());
        frame.render_widget(Paragraph::new(ladder(&self.market.sides, listing, inner)), inner);
        if *condition != Condition::Safe {
            let warning = format!(" {} ", condition.name()).fg(colour(*condition)).reversed();
            frame.render_widget(Block::new().title_bottom(Line::from(warning).centered()), area);
        }
    }

    fn draw_bars(&self, frame: &mut Frame, area: Rect, InstrumentState { listing, .. }: &InstrumentState) {
        let (bars, inner) = (&self.market.bars, panel(frame, area, self.market.bar_table.as_deref().unwrap_or("Bars")));
        if bars.is_empty() {
            return frame.render_widget("no bar has closed yet".dark_gray(), inner);
        }
        let rows = bars.iter().rev().take(BARS_LISTED).map(|bar| {
            let [open, close] = [bar.open, bar.close].map(|price| number(price, listing.price_decimals));
            let volume = number(bar.volume, listing.size_decimals);
            [text::time(bar.close_time, "%T"), open, close, volume, bar.trade_count.to_string()]
        });
        let list = lines(&Grid::new(["closed", ">open", ">close", ">volume", ">trades"], rows), area.width);
        let [chart, below] =
            inner.layout(&Layout::vertical([Fill(1), Length((list.len() as u16).min(inner.height / 3))]));
        frame.render_widget(Paragraph::new(candles(bars, listing, chart)), chart);
        frame.render_widget(Paragraph::new(list), below);
    }

    fn draw_latency(&self, frame: &mut Frame, area: Rect) {
        let title = "Latency, last minute";
        match self.latency.as_ref().map(|(_, report)| report) {
            Some(Ok(report)) if area.height > 3 => {
                let chart_width = area.width.saturating_sub(68).min(64);
                let [table, chart] = area.layout(&Layout::horizontal([Fill(1), Length(chart_width)]));
                text_panel(frame, table, title, lines(&report.stage_grid(), table.width));
                draw_p99(frame, chart, report);
            }
            Some(Ok(report)) => {
                let total = report.stages().filter(|entry| entry.0 == Stage::Total).map(|(_, histogram)| {
                    let [p50, p99, max] = [0.5, 0.99, 1.0].map(|at| duration(histogram.value_at_quantile(at) as f64));
                    format!("total  p50 {p50}  p99 {p99}  max {max}").into()
                });
                text_panel(frame, area, title, total.collect());
            }
            Some(Err(cause)) => text_panel(frame, area, title, vec![printable(&cause.to_string()).red().into()]),
            None => {}
        }
    }
}

fn draw_p99(frame: &mut Frame, area: Rect, report: &Report) {
    let newest_first = report.timeline.iter().rev().take(area.width.saturating_sub(MARGINS).into());
    let p99: Vec<_> = newest_first.map(|point| point.p99[Stage::Total as usize].unwrap_or(0)).collect();
    let highest = duration(p99.iter().max().map_or(f64::NAN, |it| *it as f64));
    let inner = panel(frame, area, &format!("Total p99 each second, up to {highest}"));
    frame.render_widget(Sparkline::default().data(p99).direction(RenderDirection::RightToLeft).cyan(), inner);
}

/// Draws a titled border, and gives what is inside.
fn panel(frame: &mut Frame, area: Rect, title: &str) -> Rect {
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(Color::DarkGray);
    let block = block.title(format!(" {} ", printable(title)).cyan().bold()).padding(Padding::horizontal(1));
    frame.render_widget(&block, area);
    block.inner(area)
}

fn text_panel(frame: &mut Frame, area: Rect, title: &str, lines: Vec<Line>) {
    let inner = panel(frame, area, title);
    frame.render_widget(Paragraph::new(lines), inner);
}

/// For a panel of `width`.
fn lines(grid: &Grid, width: u16) -> Vec<Line<'static>> {
    let line = |(place, text)| if place == 0 { Line::from(text).bold() } else { Line::from(text) };
    grid.lines(width.saturating_sub(MARGINS).into()).into_iter().enumerate().map(line).collect()
}

fn colour(condition: Condition) -> Color {
    match condition {
        Condition::Safe => Color::Reset,
        Condition::Paused | Condition::Halted => Color::Yellow,
        _ => Color::Red,
    }
}
