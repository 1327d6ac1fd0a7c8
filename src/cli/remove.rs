//! `spawnwise remove`: undoes `apply`.

use super::output::FormatArgs;
use super::{Answer, CommandResult, Context};
use crate::agents::codex::config::Config;
use crate::model::AgentChoice;
use crate::policy::{PolicyFile, Scope};
use crate::report::changes::ChangeReport;
use crate::workspace::{Notice, RenderError, RenderPlan};

/// Take out exactly what `apply` put in
///
/// The policy file stays. Files that you have not edited since come back byte for byte.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise remove --dry-run    See the diff first
  spawnwise remove --global     Undo `apply --global`")]
pub struct Args {
    /// The agents whose setup to undo [default: all]
    #[arg(long, value_name = "AGENT")]
    agent: Option<AgentChoice>,
    /// Take it out of the agents' homes
    #[arg(long)]
    global: bool,
    /// Show the diff without writing anything
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let config = Config::load(context.home(), &context.folder)?;
    let plan = plan(&args, &config, context)?;
    let kept = (plan.scope.has_policy(&config) && !plan.changes.is_empty()).then(|| {
        let policy = plan.scope.policy_path(&config);
        let is_edited = plan.changes.iter().any(|change| change.path() == policy);
        let edit = if is_edited {
            ", without the keys that `apply` added"
        } else {
            ""
        };
        let policy = policy.strip_prefix(&context.folder).unwrap_or(&policy);
        format!("The policy stays in {}{edit}.", policy.display())
    });
    let report = if args.dry_run {
        ChangeReport::planned(&plan.changes, &context.folder).with_notes(&plan.notices)
    } else {
        plan.commit()?;
        ChangeReport::written(&plan.changes, &context.folder)
            .with_notes(&plan.notices)
            .with_notes(kept)
            .with_notes((!plan.changes.is_empty()).then_some(Notice::Restart(plan.agents)))
    };
    args.output.emit(&report)?;
    Ok(Answer::Yes)
}

/// Chooses as `apply` does, but also finds a project's files after its policy has been deleted.
fn plan(args: &Args, config: &Config, context: &Context) -> Result<RenderPlan, RenderError> {
    let remove = |scope, usual| {
        RenderPlan::remove(
            config,
            &context.claude_home(),
            scope,
            args.agent.unwrap_or(usual),
        )
    };
    if !args.global && Scope::Project.exists(config) {
        let project = remove(Scope::Project, AgentChoice::All)?;
        if !project.changes.is_empty() || Scope::nearest(config) == Scope::Project {
            return Ok(project);
        }
    }
    // The files in Claude Code's home may come from the policy of another Codex home.
    let own = PolicyFile::read(Scope::User, config).ok().flatten();
    match own.is_some_and(|policy| policy.contents.agent.is_none()) {
        true => remove(Scope::User, AgentChoice::Codex),
        false => remove(Scope::User, AgentChoice::All),
    }
}
