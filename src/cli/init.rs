//! `spawnwise init`: writes a commented policy.

use super::output::FormatArgs;
use super::{Answer, Context, Failure, Outcome};
use crate::agents::codex::config::Config;
use crate::agents::codex::program;
use crate::error::Hinted;
use crate::policy::{self, Language, Policy, Scope};
use crate::report::changes::ChangeReport;
use crate::sys::edit::{Change, Changes};

/// Write a commented routing policy for this project, or for yourself
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise init                           Write .codex/spawnwise.toml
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
    /// Your own policy for every project, in the Codex home
    #[arg(long)]
    global: bool,
    /// The language of the block in AGENTS.md
    #[arg(long, value_enum, default_value = "en")]
    language: LanguageArg,
    /// Add the table that maps Superpowers' tiers to routes
    #[arg(long)]
    superpowers: bool,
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

    /// The new policy file, not yet written. It is an error if there is one already.
    pub fn draft(&self, config: &Config) -> Result<(Change, Policy), Failure> {
        let language = match self.language {
            LanguageArg::En => Language::En,
            LanguageArg::Ko => Language::Ko,
        };
        Ok(policy::starter(
            config,
            self.scope(config)?,
            language,
            self.superpowers,
        )?)
    }
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let config = Config::load(context.home(), &context.folder)?;
    let (file, policy) = args.starter.draft(&config)?;
    let models = program::models(context.codex.as_deref(), &config)?;
    // The file is written all the same, since editing it is the cure.
    let checked = match policy.check_models(&models) {
        Ok(()) => format!("Its models and efforts are all in {}.", models.source),
        Err(error) => format!(
            "Edit it, or update Codex. {error}; {}",
            error.hint().unwrap_or_default()
        ),
    };

    let changes = Changes::from(file);
    let report = if args.dry_run {
        ChangeReport::planned(&changes, &context.folder).with_notes([checked])
    } else {
        changes.commit()?;
        let flag = args.starter.scope(&config)?.flag();
        let next = format!("Read it over, then run `spawnwise apply{flag} --trust-hook`.");
        ChangeReport::written(&changes, &context.folder).with_notes([checked, next])
    };
    args.output.emit(&report)?;
    Ok(Answer::Yes)
}
