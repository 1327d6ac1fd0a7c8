//! `spawnwise init`: writes a commented policy.

use super::output::FormatArgs;
use super::{Answer, CommandResult, Context, Failure};
use crate::agents::codex::config::Config;
use crate::agents::codex::program;
use crate::model::AgentChoice;
use crate::policy::{self, Choices, Language, Scope, Starter};
use crate::report::changes::ChangeReport;
use crate::sys::edit::Changes;

/// Write a commented routing policy for this project, or for yourself
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise init                           Write .codex/spawnwise.toml
  spawnwise init --agent all               With a setting for Claude Code on each route too
  spawnwise init --global --language ko    Write your own policy, in the Codex home")]
pub struct Args {
    #[command(flatten)]
    starter: StarterArgs,
    /// Show the policy without writing it
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

/// The choices behind a new policy.
#[derive(Debug, clap::Args)]
pub struct StarterArgs {
    /// The agents that the policy is for [default: the policy's `agent`, or else codex]
    #[arg(long, value_name = "AGENT")]
    pub agent: Option<AgentChoice>,
    /// Your own policy for every project, in the Codex home
    #[arg(long)]
    global: bool,
    /// The language of the routing table that the agent reads [default: en]
    #[arg(long, value_enum)]
    language: Option<LanguageArg>,
    /// Add the table that maps Superpowers' tiers to routes
    #[arg(long)]
    superpowers: bool,
    /// Have the routing table ask the agent to use subagents [default for a project]
    #[arg(long, overrides_with = "no_invite")]
    invite: bool,
    /// Route only the subagents that you or a skill ask for [default with --global]
    #[arg(long)]
    no_invite: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum LanguageArg {
    En,
    Ko,
}

impl StarterArgs {
    pub fn scope(&self, config: &Config) -> Result<Scope, Failure> {
        match self.global {
            true => Ok(Scope::User),
            false if Scope::Project.exists(config) => Ok(Scope::Project),
            false => Err(Failure::new(
                "this folder's `.codex` is the Codex home, so it cannot hold a project's policy",
                "change to a project, or add --global for a policy of your own",
            )),
        }
    }

    pub fn choices(&self) -> Choices {
        Choices {
            agent: self.agent,
            language: self.language.map(|language| match language {
                LanguageArg::En => Language::En,
                LanguageArg::Ko => Language::Ko,
            }),
            superpowers: self.superpowers.then_some(true),
            invite: (self.invite || self.no_invite).then_some(self.invite),
        }
    }
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let config = Config::load(context.home(), &context.folder)?;
    let scope = args.starter.scope(&config)?;
    let has_codex = args.starter.agent != Some(AgentChoice::Claude);
    let models = match has_codex {
        true => program::models(context.codex.as_deref(), &config)?,
        false => program::built_in_models(&config),
    };
    let Starter { file, note } = policy::starter(&config, scope, args.starter.choices(), &models)?;
    let source = format!("Its models for Codex were chosen by {}.", models.source);
    let checked = [source].into_iter().chain(note).filter(|_| has_codex);

    let changes = Changes::from(file);
    let report = if args.dry_run {
        ChangeReport::planned(&changes, &context.folder).with_notes(checked)
    } else {
        changes.commit()?;
        let flag = scope.flag();
        let trust = if has_codex { " --trust-hook" } else { "" };
        let next = format!("Read it over, then run `spawnwise apply{flag}{trust}`.");
        ChangeReport::written(&changes, &context.folder).with_notes(checked.chain([next]))
    };
    args.output.emit(&report)?;
    Ok(Answer::Yes)
}
