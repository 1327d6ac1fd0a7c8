//! `spawnwise plan`

use std::path::PathBuf;

use super::output::{self, FormatArgs};
use super::run_args::{self, RunArgs};
use super::{CommandResult, Context, Failure};
use crate::agents::codex::config::Config;
use crate::agents::codex::program;
use crate::agents::codex::spawn::Parent;
use crate::catalog::models::Models;
use crate::plan::run::{self, Inputs, RuleChanges, SavedRun};
use crate::plan::{Assessment, Plan, Spec, assess};
use crate::policy::Policy;
use crate::report::plan::{PlanPreview, RunReport, describe_task_gates};
use crate::report::words::{count, shell_word};
use crate::rule::Severity;
use crate::run::DEFAULT_TIMEOUT;
use crate::run::gate::Gate;
use crate::sys::git::Git;
use crate::sys::text;
use crate::workspace::Workspace;

/// Check a Superpowers-style plan, or run it with a route for each task
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  spawnwise plan check docs/plan.md
  spawnwise plan run docs/plan.md --gate 'cargo test'")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Find a plan's faults, propose a route for each task and estimate the cost
    ///
    /// It spends nothing, and exits 1 if it finds an error.
    #[command(after_help = "Examples:
  spawnwise plan check docs/plan.md
  spawnwise plan check docs/plan.md --spec docs/design.md --strict --json")]
    Check {
        #[command(flatten)]
        plan: PlanArgs,
        /// Exit 1 on a warning too
        #[arg(long)]
        strict: bool,
    },
    /// Run a plan on a new branch, in a separate git worktree
    ///
    /// The gate runs once before any token is spent. For each task, a new agent implements it, then
    /// the gate, a check of the changed files and a review must pass, with up to five fix rounds.
    /// Each task is one commit. A review of the whole branch follows. Nothing is merged or pushed.
    #[command(after_help = "Examples:
  spawnwise plan run docs/plan.md --gate 'cargo test' --budget-usd 10
  spawnwise plan run docs/plan.md --setup 'npm ci' --gate 'npm test' --task-gates --dry-run
  spawnwise plan run docs/plan.md --resume
  spawnwise plan run docs/plan.md --resume --answer 'Keep the old column.'")]
    Run(RunPlanArgs),
}

#[derive(Debug, clap::Args)]
struct PlanArgs {
    /// The plan, in Markdown, with tasks headed `### Task N: name`
    file: PathBuf,
    /// The plan's spec [default: the one that it links]
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    #[command(flatten)]
    output: FormatArgs,
}

#[derive(Debug, clap::Args)]
struct RunPlanArgs {
    #[command(flatten)]
    plan: PlanArgs,
    /// The command that must pass after each task, run at the root of the worktree
    #[arg(long, value_name = "CMD", required_unless_present = "resume", value_parser = not_blank)]
    gate: Option<String>,
    /// A command that prepares the new worktree, such as `npm ci`; it runs once, before the gate
    #[arg(long, value_name = "CMD", value_parser = not_blank)]
    setup: Option<String>,
    /// Check each task with its own `Run:` lines, and the last task with --gate too; --dry-run shows them
    #[arg(long)]
    task_gates: bool,
    /// Fail an attempt that changes these files, and restore them; may be repeated
    #[arg(long, value_name = "GLOB")]
    protect: Vec<String>,
    /// Skip the check that the gate really tests the worktree's code
    #[arg(long)]
    trust_gate: bool,
    /// The branch to create [default: spawnwise/ and the plan's file name]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Continue the plan's latest run; finished tasks are not repeated
    #[arg(long)]
    resume: bool,
    /// Your answer to the question that stopped the run, or advice for a task that is stuck
    #[arg(long, value_name = "TEXT", requires = "resume", value_parser = not_blank)]
    answer: Option<String>,
    /// Run even if `plan check` finds errors
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    limits: RunArgs,
}

/// A plan with its spec, its policy and the result of `plan check`.
struct Loaded {
    plan: Plan,
    spec: Option<Spec>,
    config: Config,
    policy: Policy,
    assessment: Assessment,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    match args.command {
        Command::Check { plan, strict } => {
            let assessment = plan.load(context)?.assessment;
            plan.output.emit(&assessment)?;
            Ok((assessment.ok && !(strict && assessment.count(Severity::Warning) > 0)).into())
        }
        Command::Run(args) => carry_out(args, context),
    }
}

fn carry_out(args: RunPlanArgs, context: &Context) -> CommandResult {
    if !args.limits.dry_run {
        run_args::check_not_sandboxed("plan run", context.home())?;
    }
    let resume = args.resume_command();
    let Loaded {
        plan,
        spec,
        config,
        policy,
        assessment,
    } = args.plan.load(context)?;
    let repository = Git::discover(&context.folder)?;
    if !assessment.ok && !args.force {
        return Err(refusal(&assessment));
    }
    run_args::check_settings(run::settings(&assessment, &policy), context, &config)?;
    let saved = if args.resume {
        SavedRun::resume(repository, &plan, args.branch.as_deref())?
    } else {
        let models = program::models(context.codex.as_deref(), &config)
            .unwrap_or_else(|_| Models::built_in());
        let main_model =
            Some(Parent::configured(&config, &models).model.value).filter(|name| !name.is_empty());
        let saved = SavedRun::start(repository, &plan, args.branch, main_model)?;
        if saved.leaves_changes_behind() {
            output::warn("the branch starts at HEAD, without your uncommitted changes");
        }
        saved
    };
    let changes = RuleChanges {
        gate: args.gate,
        setup: args.setup,
        protect: args.protect,
        task_gates: args.task_gates,
        trust_gate: args.trust_gate,
    };
    let rules = saved.rules_with(&changes, &plan)?;
    // The setup may be what installs the gate's program.
    let gate = changes.gate.as_ref().filter(|_| rules.setup.is_none());
    if let Some(command) = changes.setup.as_ref().or(gate) {
        Gate::new(command).check()?;
    }
    if args.limits.dry_run {
        args.plan.output.emit(&PlanPreview {
            branch: saved.branch(),
            worktree: saved.worktree_path(),
            rules: &rules,
            plan: &plan,
            finished_tasks: saved.finished_tasks(),
            assessment: &assessment,
        })?;
        return Ok(true.into());
    }

    let runner = run_args::runner(context, args.limits.budget_usd)?;
    if args.task_gates {
        describe_task_gates(&rules, &plan)
            .iter()
            .for_each(output::inform);
    }
    let inputs = Inputs {
        plan: &plan,
        spec: spec.as_ref(),
        assessment: &assessment,
        policy: &policy,
        runner: &runner,
        rules,
        answer: args.answer,
        timeout: args.limits.timeout,
        allow_subagents: args.limits.allow_subagents,
    };
    let ended = run::run(inputs, saved)?;
    args.plan.output.emit(&RunReport {
        summary: &ended.summary,
        resume,
    })?;
    match ended.error {
        Some(error) => Err(error.into()),
        None => run_args::conclude(ended.summary.ok, ended.summary.failure()),
    }
}

impl RunPlanArgs {
    /// The command that continues this run, with the flags that are not saved in its state.
    fn resume_command(&self) -> String {
        let Self { plan, limits, .. } = self;
        let file = shell_word(&plan.file);
        let words = [
            Some(format!("spawnwise plan run {file} --resume")),
            plan.spec
                .as_ref()
                .map(|spec| format!("--spec {}", shell_word(spec))),
            self.branch
                .as_ref()
                .map(|branch| format!("--branch {}", shell_word(branch))),
            self.force.then(|| "--force".to_owned()),
            limits
                .budget_usd
                .map(|budget| format!("--budget-usd {}", f64::from(budget))),
            (limits.timeout != DEFAULT_TIMEOUT)
                .then(|| format!("--timeout {}s", limits.timeout.as_secs_f64())),
            limits
                .allow_subagents
                .then(|| "--allow-subagents".to_owned()),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

impl PlanArgs {
    fn load(&self, context: &Context) -> Result<Loaded, Failure> {
        let plan = Plan::parse(&self.file, &text::read(&self.file)?)?;
        let workspace = Workspace::load(context.home(), &context.folder)?;
        let policy = run_args::policy(&workspace, context);
        let config = workspace.config;
        let root = &config.project.root;
        let spec = match &self.spec {
            Some(path) => Some(Spec::read(path)?),
            None => Spec::linked(&plan, root)?,
        };
        let assessment = assess(&plan, spec.as_ref(), root, &policy)?;
        Ok(Loaded {
            plan,
            spec,
            config,
            policy,
            assessment,
        })
    }
}

fn refusal(assessment: &Assessment) -> Failure {
    let errors = assessment
        .diagnostics
        .iter()
        .filter(|fault| fault.severity == Severity::Error);
    let lines: Vec<_> = errors
        .map(|fault| format!("  {}: {}", fault.place, fault.message))
        .collect();
    Failure::new(
        format!(
            "the plan has {}:\n{}",
            count(lines.len(), "error"),
            lines.join("\n")
        ),
        "`spawnwise plan check` says how to fix each; --force runs the plan as it is",
    )
}

/// An empty gate would pass whatever was done, and is most likely an unset shell variable.
fn not_blank(text: &str) -> Result<String, &'static str> {
    Some(text.to_owned())
        .filter(|text| !text.trim().is_empty())
        .ok_or("it must not be empty")
}
