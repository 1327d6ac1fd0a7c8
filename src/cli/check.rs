//! `spawnwise check`

use std::path::PathBuf;

use jiff::Timestamp;

use super::output::{self, Format, FormatArgs, offer};
use super::{Answer, CommandResult, Context, Failure};
use crate::agents::claude;
use crate::agents::codex::config::Config;
use crate::agents::codex::program;
use crate::audit;
use crate::check::chain::Listing;
use crate::check::{self, Diagnosis, Rule, Surroundings};
use crate::error::nearest;
use crate::model::{Agent, AgentChoice};
use crate::report::changes::ChangeReport;
use crate::report::check::{ChainReport, CheckReport, Manual, github, sarif, snippets};
use crate::rule::Severity;

const FORMATS: &[Format] = &[
    Format::Table,
    Format::Json,
    Format::Markdown,
    Format::Sarif,
    Format::Github,
];

const AFTER_HELP: &str = "\
Exits 1 if it finds an error, or with --strict a warning. To silence a rule permanently, list it in
the policy: [check] ignore = [\"unused-preset\"]

Examples:
  spawnwise check
  spawnwise check --fix --dry-run
  spawnwise check --explain half-pinned
  spawnwise check --strict --format github --ignore project-untrusted,hook-inactive";

/// Lint the settings, agents, hooks, instructions and policy that an agent would load here
#[derive(Debug, clap::Args)]
#[command(mut_arg("format", offer(FORMATS)), after_help = AFTER_HELP)]
pub struct Args {
    /// The agents whose setups to check [default: the policy's `agent`; else codex, or claude if there is no Codex home]
    #[arg(long, value_name = "AGENT")]
    agent: Option<AgentChoice>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Make the repairs that are safe, then check again
    #[arg(long)]
    fix: bool,
    /// Show the repairs without making them
    #[arg(long, requires = "fix")]
    dry_run: bool,
    /// Silence these rules for this run
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    ignore: Vec<String>,
    /// List the instruction files in the order in which Codex reads them
    #[arg(long, conflicts_with_all = ["strict", "fix", "ignore"])]
    chain: bool,
    /// Describe a rule, or all of them
    #[arg(long, value_name = "RULE", num_args = 0.., conflicts_with_all = ["strict", "fix", "ignore", "chain"])]
    explain: Option<Vec<String>>,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let for_diagnostics = matches!(args.output.format(), Format::Sarif | Format::Github);
    if for_diagnostics && (args.chain || args.explain.is_some()) {
        return Err(Failure::new(
            "this format holds only diagnostics",
            "use --format table, json or markdown",
        ));
    }
    if let Some(names) = &args.explain {
        let named = rules(names)?;
        let rules = Rule::all().filter(|rule| named.is_empty() || named.contains(rule));
        args.output.emit(&Manual::of(rules))?;
        Ok(Answer::Yes)
    } else if args.chain {
        let listing = Listing::load(&Config::load(context.home(), &context.folder)?)?;
        args.output.emit(&ChainReport {
            listing,
            folder: &context.folder,
        })?;
        Ok(Answer::Yes)
    } else {
        lint(&args, context)
    }
}

fn lint(args: &Args, context: &Context) -> CommandResult {
    let ignored = rules(&args.ignore)?;
    let (mut findings, root) = examine(args.agent, context, &ignored)?;
    let mut fix = None;
    if args.fix {
        let changes = check::repairs(&findings.diagnostics)?;
        fix = Some(ChangeReport::planned(&changes, &context.folder));
        if !args.dry_run && !changes.is_empty() {
            changes.commit()?;
            fix = Some(ChangeReport::written(&changes, &context.folder));
            (findings, _) = examine(args.agent, context, &ignored)?;
        }
    }
    let failing = if args.strict {
        Severity::Warning
    } else {
        Severity::Error
    };
    let ok = findings
        .diagnostics
        .iter()
        .all(|diagnostic| diagnostic.severity < failing);
    let report = CheckReport {
        ok,
        findings: &findings,
        fix,
        folder: &context.folder,
    };
    match args.output.format() {
        Format::Table => output::print(&snippets::render(&report, output::width()))?,
        Format::Github => output::print(&github::render(&findings, &root))?,
        Format::Sarif => output::stream(|out| writeln!(out, "{:#}", sarif::log(&findings, &root)))?,
        _ => args.output.emit(&report)?,
    }
    Ok(ok.into())
}

/// The findings, and the root of the project that they are about.
fn examine(
    agents: Option<AgentChoice>,
    context: &Context,
    ignored: &[Rule],
) -> Result<(Diagnosis, PathBuf), Failure> {
    let config = match Config::load(context.home(), &context.folder) {
        Ok(config) => config,
        Err(error) => return Ok((Diagnosis::of_broken_config(&error), context.folder.clone())),
    };
    let user_folder = std::env::home_dir();
    let data_folder = context.data_folder();
    let audit_rules = Vec::from_iter(audit::Rule::all().map(audit::Rule::name));
    let agents = agents.unwrap_or_else(|| super::agent::of_setup(&config, context));
    let claude_version = match agents.includes(Agent::Claude) {
        true => claude::program::Program::installed_version(context.claude.as_deref())?,
        false => None,
    };
    let codex_starts = check::startup_faults(&config).diagnostics.is_empty();
    let surroundings = Surroundings {
        agents,
        claude_home: &context.claude_home(),
        claude_version: claude_version.as_deref(),
        models: &match agents.includes(Agent::Codex) && codex_starts {
            true => program::models(context.codex.as_deref(), &config)?,
            false => program::built_in_models(&config),
        },
        prices: &context.prices()?,
        now: Timestamp::now(),
        user_folder: user_folder.as_deref(),
        data_folder: data_folder.as_deref(),
        other_rules: &audit_rules,
    };
    Ok((
        check::run(&config, &surroundings, ignored),
        config.project.root,
    ))
}

fn rules(names: &[String]) -> Result<Vec<Rule>, Failure> {
    let unknown = |name: &String| {
        let all = Vec::from_iter(Rule::all().map(Rule::name));
        let hint = match nearest(name, all.iter().copied()) {
            Some(rule) => format!("did you mean `{rule}`?"),
            None => format!("the rules are {}", all.join(", ")),
        };
        Failure::new(format!("there is no rule `{name}`"), hint)
    };
    names
        .iter()
        .map(|name| Rule::named(name).ok_or_else(|| unknown(name)))
        .collect()
}
