//! `spawnwise completions`

use clap::CommandFactory;
use clap_complete::{Generator, Shell};

use super::{Answer, Cli, CommandResult, Context, output};

/// Print a script that completes commands and flags in your shell
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise completions bash > ~/.local/share/bash-completion/completions/spawnwise
  spawnwise completions zsh > ~/.zfunc/_spawnwise
  spawnwise completions fish > ~/.config/fish/completions/spawnwise.fish")]
pub struct Args {
    /// The shell that the script is for
    shell: Shell,
}

pub fn run(args: Args, _: &Context) -> CommandResult {
    let mut cli = Cli::command().bin_name(env!("CARGO_PKG_NAME"));
    cli.build();
    output::stream(|out| args.shell.try_generate(&cli, out))?;
    Ok(Answer::Yes)
}
