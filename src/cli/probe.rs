//! `spawnwise probe`: tries the user's own Codex and setup against a scripted model.

use jiff::Timestamp;

use super::output::FormatArgs;
use super::{CommandResult, Context, Failure};
use crate::agents::codex::config::{Config, Override};
use crate::agents::codex::program::Program;
use crate::probe::{Probe, Prober, Scene};
use crate::sys::process::Cancel;
use crate::workspace::{Records, Workspace};

/// Run your own Codex against a scripted model, and see what each spawn really runs on
///
/// It exits with 1 if a policy is not in force, and says why. It spends no tokens, reads no
/// credentials, starts no MCP server and changes none of your settings.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise probe                                                 Is the policy in force?
  spawnwise probe --set agents.enabled=false --expect no-spawn    Does this stop subagents?")]
pub struct Args {
    /// Try it with a setting, as Codex's own -c takes it; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<Override>,
    /// Ask only whether any child can run, with all hooks off
    #[arg(long, value_enum, value_name = "WHAT")]
    expect: Option<Expect>,
    #[command(flatten)]
    output: FormatArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Expect {
    /// Every spawn is stopped
    NoSpawn,
    /// Children run
    Spawn,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let program = Program::find(context.codex.as_deref())?;
    let probe = probe(&program, args.overrides, args.expect, context)?;
    args.output.emit(&probe)?;
    Ok(probe.ok.into())
}

pub fn probe(
    program: &Program,
    overrides: Vec<Override>,
    expect: Option<Expect>,
    context: &Context,
) -> Result<Probe, Failure> {
    // From here on Ctrl-C winds down, so that the scratch home is removed.
    let cancel = &Cancel::on_interrupt();
    let config = Config {
        overrides,
        ..Config::load(context.home(), &context.folder)?
    };
    let workspace = &Workspace::tolerant(config).without_faults()?;
    let catalog = &program.catalog(&workspace.config)?;
    let models = &catalog.models(&workspace.config)?;
    let prober = Prober {
        program,
        catalog,
        scene: Scene { workspace, models },
        cancel,
    };
    Ok(match expect {
        Some(expect) => prober.switch(expect == Expect::Spawn),
        None => prober.routing(&Records::load(context.home(), None), Timestamp::now()),
    }?)
}
