//! `spawnwise apply`: renders the policy into the files that the agents read.

use super::output::{self, FormatArgs};
use super::{Answer, CommandResult, Context, Failure};
use crate::agents::claude;
use crate::agents::codex::config::Config;
use crate::agents::codex::program::{self, Program};
use crate::agents::codex::spawn::Parent;
use crate::catalog::models::Models;
use crate::error::Hinted;
use crate::model::{Agent, AgentChoice};
use crate::policy::{Policy, Scope};
use crate::report::changes::ChangeReport;
use crate::sys::edit::Changes;
use crate::sys::process::Cancel;
use crate::workspace::{self, ApplyOptions, ClaudeWorkspace, Notice, RenderPlan, Workspace};

/// Write the policy into the files that the agents read
///
/// For Codex these are AGENTS.md, config.toml, hooks.json and any presets. For Claude Code they are
/// CLAUDE.md and settings.json. It applies the project's policy, or your own if the project has none. Applying twice changes
/// nothing, and `spawnwise remove` undoes it.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise apply --dry-run       See the diff first
  spawnwise apply --trust-hook    Put the policy in force
  spawnwise apply --check         In CI: fail if the files have drifted")]
pub struct Args {
    /// The agents to apply it to; the policy remembers them [default: its `agent`, or else codex]
    #[arg(long, value_name = "AGENT")]
    agent: Option<AgentChoice>,
    /// Apply your own policy, to the agents' homes
    #[arg(long)]
    global: bool,
    /// Also write one Codex preset for each route, and remember that in the policy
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
    let options = ApplyOptions {
        agent: args.agent,
        presets: args.presets,
    };
    let claude_home = &context.claude_home();
    let (mut plan, policy) =
        RenderPlan::apply(&config, claude_home, scope, Changes::default(), options)?;
    reject_codex_flag(plan.agents, args.presets, "--presets")?;
    let has_codex = plan.agents.includes(Agent::Codex);
    let trusts_hook = args.trust_hook && has_codex;
    let models = has_codex.then(|| program::models(context.codex.as_deref(), &config));
    let models = models.transpose()?;
    if let Some(models) = &models {
        check_models(&policy, models, args.check)?;
        if !args.check {
            policy.check_implied_routes(models)?;
        }
        plan.notices
            .extend(Notice::unhonoured_counts(&policy, models));
    }
    if trusts_hook {
        workspace::check_trust_fits(&config)?;
    }

    let is_current = plan.changes.is_empty();
    let preview = || ChangeReport::planned(&plan.changes, &context.folder);
    let report = if args.check {
        let cure = format!(
            "The files have drifted from the policy. Run `spawnwise apply{}{}`.",
            args.agent
                .map(|it| format!(" --agent {}", it.id()))
                .unwrap_or_default(),
            scope.flag()
        );
        preview().with_notes((!is_current).then_some(cure))
    } else if args.dry_run {
        let trust = "Codex would be asked to trust the hook, in your own config.toml.";
        preview()
            .with_notes(&plan.notices)
            .with_notes(trusts_hook.then_some(trust))
    } else {
        let codex = trusts_hook
            .then(|| Program::find(context.codex.as_deref()))
            .transpose()?;
        let mut report = carry_out(&plan, codex.as_ref(), context)?;
        if let Some(models) = &models {
            report = report.with_notes(still_to_do_in_codex(models, context)?);
        }
        if plan.agents.includes(Agent::Claude) {
            report = report.with_notes(still_to_do_in_claude(&config, context));
        }
        report
    };
    args.output.emit(&report)?;
    Ok(Answer::from(is_current || !args.check))
}

/// Writes the plan, and has `trust_with` trust the hook.
pub fn carry_out(
    plan: &RenderPlan,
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
        .with_notes((trusted || !plan.changes.is_empty()).then_some(Notice::Restart(plan.agents))))
}

/// What keeps the files from taking effect, now that they are written.
fn still_to_do_in_codex(models: &Models, context: &Context) -> Result<Vec<String>, Failure> {
    let workspace = Workspace::tolerant(Config::load(context.home(), &context.folder)?);
    let tool = Parent::configured(&workspace.config, models).tool(&workspace.config, models);
    let obstacles = workspace.hook_state(tool).into_obstacles();
    let verdict = (!obstacles.is_empty())
        .then(|| "Until that is done, nothing is enforced in Codex.".to_owned());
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
        .chain(workspace::unguarded_checkouts(&workspace.config))
        .chain(workspace::profile_notes(&workspace, models))
        .collect())
}

fn still_to_do_in_claude(config: &Config, context: &Context) -> Vec<String> {
    let workspace = ClaudeWorkspace::tolerant(config, &context.claude_home());
    let version = claude::program::Program::installed_version(context.claude.as_deref());
    let version = version
        .inspect_err(|error| output::warn(error))
        .ok()
        .flatten();
    let obstacles = workspace.obstacles(version.as_deref());
    let verdict = (!obstacles.is_empty())
        .then(|| "Until that is done, the policy is not in force in Claude Code.".to_owned());
    (obstacles.iter().map(ToString::to_string))
        .chain(verdict)
        .chain(workspace.limits_of_enforcement())
        .collect()
}

/// Fails if a flag that only Codex has a use for `is_given`, and Codex is not among `agents`.
pub fn reject_codex_flag(agents: AgentChoice, is_given: bool, flag: &str) -> Result<(), Failure> {
    if is_given && !agents.includes(Agent::Codex) {
        let hint = format!("leave out {flag}, or use --agent codex");
        return Err(Failure::new(format!("{flag} applies only to Codex"), hint));
    }
    Ok(())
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
