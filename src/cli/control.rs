//! `reload`, `pause`, `resume` and `stop`

use super::TablesArg;
use crate::config::ConfigError;
use crate::service::socket;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: TablesArg,
}

#[derive(clap::Args)]
pub struct NameArgs {
    /// Its `name`, which for a feed is by default its venue
    name: String,
    #[command(flatten)]
    rest: Args,
}

pub fn call(request: &str, Args { place }: Args) -> anyhow::Result<()> {
    match socket::call(&place.dir()?, request)? {
        (0, message) => eprintln!("{message}"),
        (2, message) => return Err(ConfigError(message).into()),
        (_, message) => anyhow::bail!("{}", message.trim_start_matches("error: ")),
    }
    Ok(())
}

pub fn call_named(verb: &str, NameArgs { name, rest }: NameArgs) -> anyhow::Result<()> {
    call(&format!("{verb} {}", name.escape_debug()), rest)
}
