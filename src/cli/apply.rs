//! `spawnwise apply`: renders the policy into the files that Codex reads.

use super::output::{self, FormatArgs};
use super::{Answer, CommandResult, Context, Failure};
use crate::agents::codex::config::Config;
use crate::agents::codex::program::{self, Program};
use crate::agents::codex::spawn::Parent;
use crate::catalog::models::Models;
use crate::error::Hinted;
use crate::policy::{Policy, Scope};
use crate::report::changes::ChangeReport;
use crate::sys::edit::Changes;
use crate::sys::process::Cancel;
use crate::workspace::{self, Notice, Plan, Workspace};

/// Render the policy into AGENTS.md, config.toml, hooks.json and presets
///
/// It applies the project's policy, or your own if the project has none. Applying twice changes
/// nothing, and `spawnwise remove` undoes it.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise apply --dry-run       See the diff first
  spawnwise apply --trust-hook    Put the policy in force
  spawnwise apply --check         In CI: fail if the files have drifted")]
pub struct Args {
    /// Apply your own policy, to the Codex home
    #[arg(long)]
    global: bool,
    /// Also write one preset for each route, and remember that in the policy
    #[arg(long)]
    presets: bool,
    /// Have Codex trust our hook, and no other
    #[arg(long)]
    trust_hook: bool,
    /// Show the diff without writing anything
    #[arg(long)]
    dry_run: bool,
    /// Write nothing, and exit with 1 if anything would change
    #[arg(long, conflicts_with = "trust_hook")]
    check: bool,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let config = Config::load(context.home(), &context.folder)?;
    let scope = if args.global {
        Scope::User
    } else {
        Scope::nearest(&config)
    };
    let (mut plan, policy) = Plan::apply(&config, scope, Changes::default(), args.presets)?;
    let models = program::models(context.codex.as_deref(), &config)?;
    check_models(&policy, &models, args.check)?;
    if !args.check {
        policy.check_implied_routes(&models)?;
    }
    if args.trust_hook {
        workspace::check_trust_fits(&config)?;
    }
    plan.notices
        .extend(Notice::unhonoured_counts(&policy, &models));

    let is_current = plan.changes.is_empty();
    let preview = || ChangeReport::planned(&plan.changes, &context.folder);
    let report = if args.check {
        let cure = format!(
            "The files have drifted from the policy. Run `spawnwise apply{}`.",
            scope.flag()
        );
        preview().with_notes((!is_current).then_some(cure))
    } else if args.dry_run {
        let trust = "Codex would be asked to trust the hook, in your own config.toml.";
        preview()
            .with_notes(&plan.notices)
            .with_notes(args.trust_hook.then_some(trust))
    } else {
        let codex = args
            .trust_hook
            .then(|| Program::find(context.codex.as_deref()))
            .transpose()?;
        carry_out(&plan, codex.as_ref(), context)?.with_notes(still_to_do(&models, context)?)
    };
    args.output.emit(&report)?;
    Ok(Answer::from(is_current || !args.check))
}

/// Writes the plan, and has `trust_with` trust the hook.
pub fn carry_out(
    plan: &Plan,
    trust_with: Option<&Program>,
    context: &Context,
) -> Result<ChangeReport, Failure> {
    // Ctrl-C would leave some files written and others not, and this takes only a moment.
    Cancel::on_interrupt();
    plan.commit()?;
    let trusted = match trust_with {
        Some(codex) => workspace::trust_hook(
            codex,
            &Config::load(context.home(), &context.folder)?,
            plan.scope,
        )?,
        None => false,
    };
    Ok(ChangeReport::written(&plan.changes, &context.folder)
        .with_notes(trusted.then_some(Notice::HookTrusted))
        .with_notes(&plan.notices)
        .with_notes((trusted || !plan.changes.is_empty()).then_some(Notice::Restart)))
}

/// What keeps the files from taking effect, now that they are written.
fn still_to_do(models: &Models, context: &Context) -> Result<Vec<String>, Failure> {
    let workspace = Workspace::tolerant(Config::load(context.home(), &context.folder)?);
    let tool = Parent::configured(&workspace.config, models).tool(&workspace.config, models);
    let obstacles = workspace.hook_state(tool).into_obstacles();
    let verdict =
        (!obstacles.is_empty()).then(|| "Until that is done, nothing is enforced.".to_owned());
    let partial = workspace.coverage_obstacles(tool).into_iter().chain(
        workspace
            .untrusted_project()
            .filter(|one| !obstacles.contains(one)),
    );
    Ok((obstacles.iter().map(ToString::to_string))
        .chain(verdict)
        .chain(partial.map(|obstacle| obstacle.to_string()))
        .chain(
            workspace
                .doubtful_routes()
                .map(|obstacle| obstacle.to_string()),
        )
        .chain(workspace.unguarded_checkouts())
        .collect())
}

/// CI seldom has Codex, and must not fail over a model that is newer than our own catalog.
fn check_models(policy: &Policy, models: &Models, in_ci: bool) -> Result<(), Failure> {
    match policy.check_models(models) {
        Err(error) if in_ci && models.source.is_built_in() => output::warn(format_args!(
            "{error}; {}",
            error.hint().unwrap_or_default()
        )),
        checked => checked?,
    }
    Ok(())
}
