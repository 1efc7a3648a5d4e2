//! Help for `man` and for shells, made from the commands' own definitions.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

use super::Command;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell that will read it
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// The folder for the pages
    dir: PathBuf,
}

pub fn completions(CompletionsArgs { shell }: CompletionsArgs) -> anyhow::Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "tickwell", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub fn man(ManArgs { dir }: ManArgs) -> anyhow::Result<()> {
    std::fs::create_dir_all(&dir)
        .and_then(|()| clap_mangen::generate_to(Command::command(), &dir))
        .with_context(|| format!("cannot write the pages to {}", dir.display()))
}
