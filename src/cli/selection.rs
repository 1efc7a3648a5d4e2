use super::wrong_call;
use crate::research::{Day, Selection};

#[derive(clap::Args)]
pub struct SelectionArgs {
    /// Only these instruments, separated by commas
    #[arg(long, value_name = "S,...", value_delimiter = ',')]
    symbols: Vec<String>,
    /// One more instrument, whose name may have a comma
    #[arg(long, value_name = "S")]
    symbol: Vec<String>,
    /// The first day, in UTC
    #[arg(long, value_name = "YYYY-MM-DD")]
    start_date: Option<Day>,
    /// The last day, which is included
    #[arg(long, value_name = "YYYY-MM-DD")]
    end_date: Option<Day>,
}

impl SelectionArgs {
    pub fn selection(self) -> anyhow::Result<Selection> {
        let symbols = [self.symbols, self.symbol].concat();
        let selection = Selection { symbols, first_day: self.start_date, last_day: self.end_date };
        if selection.days().is_empty() { Err(wrong_call("--start-date is after --end-date")) } else { Ok(selection) }
    }
}
