use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use tickwell_tables::rows::{self, Quote, Trade};
use tickwell_tables::{Start, Tables};

use super::serve::{Signals, serve};
use super::sim::{default_markets, feed_sections};
use super::{duration, stop_on_signal};
use crate::config::{Config, DEFAULTS, Record};
use crate::monitor;
use crate::report::latency::Report;
use crate::runtime::{self, Appliance};
use crate::sim::{Options, Server, Source, Synthetic};

#[derive(clap::Args)]
pub struct Args {
    /// For how long to run
    #[arg(long, value_name = "D", default_value = "10s", value_parser = duration)]
    duration: Duration,
    /// The folder of the shared tables
    #[arg(long, value_name = "DIR", default_value = tickwell_tables::DEFAULT_DIR)]
    tables: PathBuf,
    /// Record the inputs in DIR, for `replay`
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let stop = stop_on_signal()?;
    // The appliance gets the last core if the simulator can have another.
    let own_core = runtime::allowed_cores().into_iter().skip(1).next_back();
    runtime::keep_off(own_core.as_slice())?;
    let market = Source::Synthetic(Synthetic { seed: 1, markets: default_markets(), duration: None });
    let server = Server::start(Options { tls: true, ..Options::new(market) })?;
    let certificate = tempfile::NamedTempFile::new()?;
    let shard = own_core.map_or(String::new(), |core| format!("[[shard]]\nfeed_core = {core}\n"));
    let text = feed_sections(&server, Some(certificate.path()))? + &shard + DEFAULTS;
    let config = Config { record: args.record.clone().map(Record::new), ..Config::parse(&text, Path::new("demo"))? };
    let appliance = Appliance::start(&config, &args.tables)?;

    let dir = args.tables.display();
    eprintln!("A simulated Binance is at {}, and the appliance is publishing it in {dir}.", server.ws_url());
    eprintln!("Try, in another terminal: tickwell tail cdm_trade_enriched --tables {dir}\n");
    std::thread::scope(|scope| {
        let serve = || serve(appliance, config, &args.tables, &Signals { stop: &stop, reload: None });
        let running = scope.spawn(|| (serve(), stop.store(true, Ordering::Relaxed)).0);
        let shown = show_live(&args, &stop);
        stop.store(true, Ordering::Relaxed);
        running.join().ok().context("the appliance panicked")?.and(shown)
    })?;
    summarise(&args.tables)
}

/// Reads the tables as a strategy would, once a second.
fn show_live(args: &Args, stop: &AtomicBool) -> anyhow::Result<()> {
    let tables = Tables::open(&args.tables)?;
    let mut quotes = tables.typed::<Quote>(rows::QUOTES, Start::Newest)?;
    let mut trades = tables.typed::<Trade>(rows::TRADES, Start::Newest)?;
    let (started, mut shown) = (Instant::now(), 0);
    writeln!(stdout(), "{:>4}  {:<21}{:>22}{:>24}{:>26}  safe", "", "instrument", "bid", "ask", "last trade")?;
    while started.elapsed() < args.duration && !stop.load(Ordering::Relaxed) {
        std::thread::sleep(Duration::from_millis(20));
        let seconds = started.elapsed().as_secs();
        if std::mem::replace(&mut shown, seconds) == seconds {
            continue;
        }
        for instrument in tables.instruments()? {
            let id = instrument.header.instrument;
            let Some(quote) = quotes.last_known(id)? else { continue };
            let trade = trades.last_known(id)?.map_or(String::new(), |trade| {
                format!(
                    "{} {} @ {:.2}",
                    if trade.trade_direction > 0 { "buy" } else { "sell" },
                    trade.size,
                    trade.price
                )
            });
            let name = format!("{}:{}", instrument.venue, instrument.symbol);
            let bid = format!("{} @ {:.2}", quote.best_bid_size, quote.best_bid_price);
            let ask = format!("{} @ {:.2}", quote.best_ask_size, quote.best_ask_price);
            let safe = tables.safe_to_act(id).map_or_else(|reason| format!("no: {reason}"), |()| "yes".into());
            writeln!(stdout(), "{seconds:>3}s  {name:<21}{bid:>22}{ask:>24}{trade:>26}  {safe}")?;
        }
    }
    Ok(())
}

fn summarise(dir: &Path) -> anyhow::Result<()> {
    let (tables, mut out) = (Tables::open(dir)?, stdout().lock());
    writeln!(out, "\nRows published")?;
    for name in tables.names()?.into_iter().filter(|name| !monitor::rows::TABLES.contains(&name.as_str())) {
        writeln!(out, "{name:<32}{:>8}", tables.reader(&name, Start::Newest)?.rows_written())?;
    }
    let report = Report::since_start(dir)?;
    ensure!(report.stages().next().is_some(), "no message arrived; `tickwell tail feed_events` may say why");
    Ok(write!(
        out,
        "\nLatency (`total` is from the socket read, TLS included, to rows published)\n{}",
        report.stage_grid()
    )?)
}
