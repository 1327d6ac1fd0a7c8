//! `spawnwise probe`: tries the user's own agent and setup against a scripted model.

use jiff::Timestamp;

use super::output::FormatArgs;
use super::{CommandResult, Context, Failure, apply};
use crate::agents::claude;
use crate::agents::codex::config::{Config, Override};
use crate::agents::codex::program::{Program, ProgramError};
use crate::check;
use crate::model::{Agent, AgentChoice};
use crate::probe::{ClaudeProber, CodexRules, Prober};
use crate::report::probe::ProbeReport;
use crate::sys::process::Cancel;
use crate::workspace::{ClaudeWorkspace, Records, Workspace};

/// Run your own agent against a scripted model, and see what each subagent really runs on
///
/// It exits with 1 if a policy is not in force, and says why. It spends no tokens, uses no
/// credentials, starts no MCP server and changes none of your settings.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise probe                                                 Is the policy in force?
  spawnwise probe --agent claude                                  The same in Claude Code
  spawnwise probe --set agents.enabled=false --expect no-spawn    Does this stop subagents?")]
pub struct Args {
    /// The agents to try [default: the policy's `agent`; else codex, or claude if there is no Codex home]
    #[arg(long, value_name = "AGENT")]
    agent: Option<AgentChoice>,
    /// Try it with a setting, as Codex's own -c takes it; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<Override>,
    /// Ask only whether Codex can run any subagent, with all hooks off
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

/// The installed program of each agent that a command is for.
pub struct Programs {
    pub codex: Option<Program>,
    pub claude: Option<claude::program::Program>,
}

impl Programs {
    pub fn find(agents: AgentChoice, context: &Context) -> Result<Self, Failure> {
        let find_claude = || claude::program::Program::find(context.claude.as_deref());
        let find_codex = || match Program::find(context.codex.as_deref()) {
            Err(missing @ ProgramError::NotInstalled) if find_claude().is_ok() => {
                Err(Failure::new(
                    missing,
                    "for Claude Code alone, use --agent claude; otherwise install Codex, or name it with --codex",
                ))
            }
            found => Ok(found?),
        };
        Ok(Self {
            codex: agents.includes(Agent::Codex).then(find_codex).transpose()?,
            claude: agents
                .includes(Agent::Claude)
                .then(find_claude)
                .transpose()?,
        })
    }
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let is_for_codex = args.expect.is_some() || !args.overrides.is_empty();
    let agents = match args.agent.or(is_for_codex.then_some(AgentChoice::Codex)) {
        Some(agents) => agents,
        None => {
            let config = Config::load(context.home(), &context.folder)?;
            super::agent::of_setup(&config, context)
        }
    };
    apply::reject_codex_flag(agents, args.expect.is_some(), "--expect")?;
    apply::reject_codex_flag(agents, !args.overrides.is_empty(), "--set")?;
    let programs = Programs::find(agents, context)?;
    let report = probe(&programs, args.overrides, args.expect, context)?;
    args.output.emit(&report)?;
    Ok(report.ok().into())
}

pub fn probe(
    programs: &Programs,
    overrides: Vec<Override>,
    expect: Option<Expect>,
    context: &Context,
) -> Result<ProbeReport, Failure> {
    // From here on Ctrl-C winds down, so that the scratch home is removed.
    let cancel = &Cancel::on_interrupt();
    let config = Config::load(context.home(), &context.folder)?;
    let (records, now) = (&Records::load(context.home(), None), Timestamp::now());
    let mut probes = Vec::new();
    if let Some(program) = &programs.codex {
        let config = Config {
            overrides,
            ..config.clone()
        };
        check_codex_starts(&config)?;
        let workspace = &Workspace::tolerant(config).without_faults()?;
        let catalog = &program.catalog(&workspace.config)?;
        let models = &catalog.models(&workspace.config)?;
        let prober = Prober {
            program,
            catalog,
            codex: CodexRules { workspace, models },
            prices: &context.prices()?,
            cancel,
        };
        probes.push(match expect {
            Some(expect) => prober.switch(expect == Expect::Spawn),
            None => prober.routing(records, now),
        }?);
    }
    if let Some(program) = &programs.claude {
        let prober = ClaudeProber {
            program,
            version: &program.version()?,
            workspace: &ClaudeWorkspace::tolerant(&config, &context.claude_home())
                .without_faults()?,
            cancel,
        };
        probes.push(prober.routing(records, now)?);
    }
    Ok(ProbeReport(probes))
}

/// A probe copies only some keys, so it would pass on a config that Codex refuses.
pub fn check_codex_starts(config: &Config) -> Result<(), Failure> {
    let faults = check::startup_faults(config).diagnostics;
    // Codex itself judges the values of `--set`.
    match faults.iter().find(|fault| fault.place.file.is_file()) {
        Some(fault) => Err(Failure::new(
            format!("{}: {}", fault.place, fault.message),
            &fault.help,
        )),
        None => Ok(()),
    }
}
