use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::ValueEnum;

use super::{duration, speed, stop_on_signal};
use crate::sim::{Fault, Options, ServedFeed, Server, Source, Synthetic};

#[derive(clap::Args)]
pub struct Args {
    /// Serve this capture instead of a synthetic market
    capture: Option<PathBuf>,
    /// Port 0 takes any that is free
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9443")]
    listen: SocketAddr,
    /// A multiple of real time, or `max` for as fast as clients read
    #[arg(long, value_name = "X", default_value = "1", value_parser = speed)]
    speed: f64,
    /// Of the synthetic market
    #[arg(long, default_value_t = 1, conflicts_with = "capture")]
    seed: u64,
    /// An instrument of the synthetic market. Can be repeated [default: BTCUSDT and ETHUSDT on each Binance market]
    #[arg(long, value_name = "VENUE:SYMBOL", value_parser = market, conflicts_with = "capture")]
    market: Vec<(String, String)>,
    /// Speak TLS, and write the certificate that clients must trust to this file
    #[arg(long, value_name = "CA_FILE")]
    tls: Option<PathBuf>,
    /// Misbehave about this often [default: every 10s]. Can be repeated
    #[arg(long, value_name = "KIND[:EVERY]", value_parser = fault)]
    fault: Vec<(Fault, Duration)>,
    /// Close each WebSocket connection at this age
    #[arg(long, value_name = "AGE", value_parser = duration)]
    lifetime: Option<Duration>,
    /// What the throttle fault asks for
    #[arg(long, value_name = "SECONDS", default_value_t = 2)]
    retry_after: u32,
}

fn market(text: &str) -> Result<(String, String), String> {
    let (venue, symbol) = text.split_once(':').ok_or("expected VENUE:SYMBOL")?;
    Ok((venue.to_owned(), symbol.to_owned()))
}

fn fault(text: &str) -> Result<(Fault, Duration), String> {
    let (kind, every) = text.split_once(':').unwrap_or((text, "10s"));
    let kinds: Vec<_> = Fault::value_variants().iter().filter_map(Fault::to_possible_value).collect();
    let kinds: Vec<_> = kinds.iter().map(|kind| kind.get_name()).collect();
    let kind = Fault::from_str(kind, false).map_err(|_| crate::config::unknown("fault", kind, &kinds))?;
    Ok((kind, duration(every)?.max(Duration::from_millis(1))))
}

pub fn default_markets() -> Vec<(String, String)> {
    let of_venue = |venue: &'static str| ["BTCUSDT", "ETHUSDT"].map(|symbol| (venue.to_owned(), symbol.to_owned()));
    ["binance-usdm", "binance-spot"].into_iter().flat_map(of_venue).collect()
}

/// The `[[feed]]` sections that connect to `server`. Its certificate, if it has one, is written to `ca_file`.
pub fn feed_sections(server: &Server, ca_file: Option<&Path>) -> anyhow::Result<String> {
    let mut trust = String::new();
    if let Some((path, pem)) = ca_file.zip(server.ca_pem()) {
        std::fs::write(path, pem).with_context(|| format!("cannot write {}", path.display()))?;
        // JSON's strings and lists are also TOML's.
        trust = format!("ca_file = {}\n", serde_json::to_string(&std::path::absolute(path)?)?);
    }
    let sections = server.feeds().into_iter().map(|feed| {
        let ServedFeed { venue, symbols, trades, ws_url, rest_url } = feed;
        let symbols = serde_json::json!(symbols);
        format!(
            "[[feed]]\nvenue = \"{venue}\"\nsymbols = {symbols}\ntrades = \"{trades}\"\n\
             ws_url = \"{ws_url}\"\nrest_url = \"{rest_url}\"\n{trust}\n"
        )
    });
    Ok(sections.collect())
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let markets = if args.market.is_empty() { default_markets() } else { args.market };
    let source =
        args.capture.map_or(Source::Synthetic(Synthetic { seed: args.seed, markets, duration: None }), Source::Capture);
    let stop = stop_on_signal()?;
    let options = Options {
        listen: args.listen,
        tls: args.tls.is_some(),
        speed: args.speed,
        faults: args.fault,
        lifetime: args.lifetime,
        retry_after: args.retry_after,
        ..Options::new(source)
    };
    let server = Server::start(options)?;
    print!("{}", feed_sections(&server, args.tls.as_deref())?);
    tracing::info!("serving {}", server.ws_url());
    let mut finished = false;
    while !stop.load(Ordering::Relaxed) {
        if let Some(failure) = server.failure() {
            bail!(failure);
        }
        if !finished && server.finished() {
            finished = true;
            tracing::info!("the capture has ended; connections stay open");
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
