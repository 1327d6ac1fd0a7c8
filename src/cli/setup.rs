//! `spawnwise setup`: `init`, `apply --trust-hook` and `probe` in one.

use std::io::{self, IsTerminal};

use super::init::StarterArgs;
use super::output::{self, Format, FormatArgs};
use super::probe::Programs;
use super::{Answer, CommandResult, Context, Failure, apply, probe};
use crate::agents::codex::config::Config;
use crate::agents::codex::program;
use crate::catalog::models::Models;
use crate::model::AgentChoice;
use crate::policy::{self, PolicyFile, Scope, Starter};
use crate::report::Report;
use crate::report::changes::ChangeReport;
use crate::report::probe::SetupReport;
use crate::sys::edit::Change;
use crate::sys::install::PendingCopy;
use crate::workspace::{self, ApplyOptions, RenderPlan};

const WILL_TRUST: &str = "Codex will be asked to trust this one hook, in your own config.toml.";
const NEW_DEFAULT: &str = "Your own policy's `agent` also chooses whose logs the reports read, so their totals will change. \
    A script can keep its totals with --agent.";
const INVITE: &str = "Should the agent use subagents without being asked, also in unattended runs?\n\
    If not, the policy only routes the subagents that you or a skill ask for.";

/// Write a policy, put it in force and prove that it holds
///
/// It shows every change and asks before it writes anything. An existing policy is kept, and only the
/// keys that you set with flags change. It exits with 1 if you decline, or if the policy is not in force at the end.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  spawnwise setup                   For this project
  spawnwise setup --agent claude    For Claude Code; `--agent all` is for both agents
  spawnwise setup --global --yes    For all your projects, without asking")]
pub struct Args {
    #[command(flatten)]
    starter: StarterArgs,
    /// Also write one Codex preset for each route
    #[arg(long)]
    presets: bool,
    /// Show the `status` line in Codex's footer, which is experimental in Codex
    #[arg(long)]
    footer: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Show the changes and stop
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let config = Config::load(context.home(), &context.folder)?;
    let scope = args.starter.scope(&config)?;
    let agents = args.starter.agent.unwrap_or_else(|| scope.agents(&config));
    apply::reject_codex_flag(agents, args.presets, "--presets")?;
    apply::reject_codex_flag(agents, args.footer, "--footer")?;
    let programs = Programs::find(agents, context)?;
    let models = match &programs.codex {
        Some(codex) => {
            probe::check_codex_starts(&config)?;
            codex.models(&config)?
        }
        None => program::built_in_models(&config),
    };
    let (policy_file, note) = policy_file(&args, &config, scope, &models)?;
    let note = note.filter(|_| programs.codex.is_some());
    let changes_reports = scope == Scope::User && agents != scope.agents(&config);
    let notes = Vec::from_iter(
        note.into_iter()
            .chain(changes_reports.then(|| NEW_DEFAULT.to_owned())),
    );
    let options = ApplyOptions {
        agent: args.starter.agent,
        presets: args.presets,
    };
    let claude_home = &context.claude_home();
    let (mut plan, policy) =
        RenderPlan::apply(&config, claude_home, scope, policy_file.into(), options)?;
    if programs.codex.is_some() {
        policy.check_models(&models)?;
        policy.check_implied_routes(&models)?;
        plan.reconcile_with_user(&config)?;
        if args.footer {
            plan.add_footer(&config, models.source.version())?;
        }
        workspace::check_trust_fits(&config)?;
    }

    let copy = PendingCopy::find();
    let preview = ChangeReport::planned(&plan.changes, &context.folder)
        .with_notes(&copy)
        .with_notes(&notes)
        .with_notes(&plan.notices)
        .with_notes(programs.codex.as_ref().map(|_| WILL_TRUST))
        .with_notes((!plan.changes.is_empty()).then(|| summary(agents)));
    if args.dry_run {
        args.output.emit(&preview)?;
        return Ok(Answer::Yes);
    }
    if !args.yes && !is_accepted(&preview, args.output.format())? {
        output::inform("Nothing was changed.");
        return Ok(Answer::No);
    }
    if !args.yes {
        // The preview has shown them.
        plan.notices.clear();
    }
    copy.iter().try_for_each(PendingCopy::make)?;
    let mut report = carry_out_and_probe(&plan, &programs, context)?;
    report.changes = report.changes.with_notes(copy).with_notes(notes);
    args.output.emit(&report)?;
    Ok(report.ok.into())
}

fn summary(agents: AgentChoice) -> String {
    let readers = match agents {
        AgentChoice::Codex => "Codex",
        AgentChoice::Claude => "Claude Code",
        AgentChoice::All => "Codex and Claude Code each",
    };
    format!(
        "This gives {readers} a routing table, and a hook that enforces it. `spawnwise remove` undoes it."
    )
}

/// Writes `plan`, has Codex trust the hook, and probes the result.
pub fn carry_out_and_probe(
    plan: &RenderPlan,
    programs: &Programs,
    context: &Context,
) -> Result<SetupReport, Failure> {
    let changes = apply::carry_out(plan, programs.codex.as_ref(), context)?;
    let probe = probe::probe(programs, Vec::new(), None, context).inspect_err(|_| {
        output::warn(
            "the files are written, but could not be probed; `spawnwise remove` takes them out",
        );
    })?;
    Ok(SetupReport {
        ok: probe.ok(),
        changes,
        probe,
    })
}

/// A new policy with a note on its models, or the existing one with what the flags change in it.
fn policy_file(
    args: &Args,
    config: &Config,
    scope: Scope,
    models: &Models,
) -> Result<(Change, Option<String>), Failure> {
    let mut choices = args.starter.choices();
    if scope.has_policy(config) {
        let mut file = Change::open(scope.policy_path(config))?;
        choices.write_into(&mut file)?;
        let verb = file.action().map_or("Keeping", |_| "Updating");
        output::inform(format!("{verb} the policy in {}.", file.path().display()));
        return Ok((file, None));
    }
    if choices.invite.is_none() {
        // A project should not contradict the user's own block unless they say so.
        let users = PolicyFile::read(Scope::User, config)?;
        let usual = users.map_or(scope == Scope::Project, |file| {
            file.contents.invite == Some(true)
        });
        let may_ask = !args.yes
            && !args.dry_run
            && args.output.format() == Format::Table
            && io::stdin().is_terminal();
        choices.invite = may_ask
            .then(|| ask(INVITE, usual))
            .flatten()
            .or(Some(usual));
    }
    let Starter { file, note } = policy::starter(config, scope, choices, models)?;
    Ok((file, note))
}

/// `None` if the input has ended.
fn ask(question: &str, usual: bool) -> Option<bool> {
    output::inform(format!(
        "{question} {}",
        if usual { "[Y/n]" } else { "[y/N]" }
    ));
    let answer = io::stdin().lines().next()?.ok()?.trim().to_lowercase();
    Some(["y", "yes"].contains(&answer.as_str()) || (usual && answer.is_empty()))
}

pub fn is_accepted(preview: &impl Report, format: Format) -> Result<bool, Failure> {
    let unanswered = |why: &str| {
        Failure::new(
            why.to_owned(),
            "add --yes to go ahead, or --dry-run to look first",
        )
    };
    if format != Format::Table {
        return Err(unanswered(
            "spawnwise cannot ask while its output is for a program",
        ));
    }
    output::show(&preview.document())?;
    ask("\nGo ahead?", false).ok_or_else(|| unanswered("no answer came, so nothing was changed"))
}
