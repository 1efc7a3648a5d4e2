//! A book as a ladder, and bars as candles.

use std::collections::VecDeque;

use ratatui::prelude::*;
use tickwell_tables::rows::{Bar, Instrument};

use crate::monitor::display::number;
use crate::report::text::Grid;

/// Asks above bids, each with a bar for its size.
pub fn ladder([bids, asks]: &[Vec<[f64; 2]>; 2], listing: &Instrument, area: Rect) -> Vec<Line<'static>> {
    let depth = usize::from(area.height.saturating_sub(1)) / 2;
    let (bids, asks) = (&bids[..bids.len().min(depth)], &asks[..asks.len().min(depth)]);
    let levels = || asks.iter().rev().chain(bids);
    let cells =
        levels().map(|[price, size]| [number(*price, listing.price_decimals), number(*size, listing.size_decimals)]);
    let texts = Grid::new([">", ">"], cells).lines(area.width.into());
    let largest = levels().map(|level| level[1]).fold(0.0, f64::max);
    let lines = levels().zip(&texts[1..]).enumerate().map(|(place, ([_, size], text))| {
        let room = usize::from(area.width).saturating_sub(text.len() + 1);
        let bar = "■".repeat((size / largest * room as f64).ceil() as usize);
        Line::from(vec![Span::from(format!("{text} ")), bar.dim()]).fg(if place < asks.len() {
            Color::Red
        } else {
            Color::Green
        })
    });
    let mut lines: Vec<_> = lines.collect();
    if let (Some([bid, _]), Some([ask, _])) = (bids.first(), asks.first()) {
        lines.insert(asks.len(), format!("spread {}", number(ask - bid, listing.price_decimals)).dark_gray().into());
    }
    lines
}

/// The newest bars that fit, one to a column, with the range of prices on the right.
pub fn candles(bars: &VecDeque<Bar>, listing: &Instrument, area: Rect) -> Vec<Line<'static>> {
    let label = |price| number(price, listing.price_decimals);
    let label_width = bars.iter().map(|bar| label(bar.high).len()).max().unwrap_or(0) + 1;
    let columns = usize::from(area.width).saturating_sub(label_width);
    let shown = || bars.iter().skip(bars.len().saturating_sub(columns));
    let low = shown().map(|bar| bar.low).fold(f64::NAN, f64::min);
    let high = shown().map(|bar| bar.high).fold(f64::NAN, f64::max);
    // A cell has an upper and a lower half, counted from the top.
    let last_half = (2 * area.height).saturating_sub(1);
    let half = |price: f64| ((high - price) / (high - low) * f64::from(last_half)).round() as u16;
    let candle = |bar: &Bar, row: u16| {
        let weight = |at: u16| {
            let spans = |a: f64, b: f64| usize::from((half(a.max(b))..=half(a.min(b))).contains(&at));
            if bar.close.is_nan() { 0 } else { spans(bar.high, bar.low) + spans(bar.open, bar.close) }
        };
        let symbol = [[" ", "╷", "▄"], ["╵", "│", "▄"], ["▀", "▀", "█"]][weight(2 * row)][weight(2 * row + 1)];
        match bar.header.complete {
            0 => symbol.dark_gray(),
            _ if bar.close < bar.open => symbol.red(),
            _ => symbol.green(),
        }
    };
    let line = |row: u16| {
        let price = match row {
            0 => label(high),
            _ if row + 1 == area.height => label(low),
            _ => String::new(),
        };
        let candles = shown().map(|bar| candle(bar, row));
        candles.chain([format!("{price:>label_width$}").dark_gray()]).collect::<Line>().right_aligned()
    };
    (0..area.height).map(line).collect()
}
