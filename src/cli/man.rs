//! `spawnwise man`

use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;

use super::failure::OutputError;
use super::{Answer, Cli, CommandResult, Context, output};

/// Print the man page, or write one for every command
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise man | man -l -
  spawnwise man --out ~/.local/share/man/man1")]
pub struct Args {
    /// Write every page into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: Args, _: &Context) -> CommandResult {
    let cli = Cli::command().disable_help_subcommand(true);
    match args.out {
        Some(folder) => fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(cli, &folder))
            .map_err(OutputError)?,
        None => output::stream(|out| clap_mangen::Man::new(cli).render(out))?,
    }
    Ok(Answer::Yes)
}
