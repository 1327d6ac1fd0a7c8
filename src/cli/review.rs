//! `spawnwise review`

use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};

use super::output::{self, Format, FormatArgs, offer};
use super::run_args::{self, Choice, RunArgs, sandbox};
use super::{Answer, CommandResult, Context, Failure};
use crate::catalog::Setting;
use crate::error::Hinted;
use crate::policy::{Policy, Role};
use crate::report::review::{ReviewPreview, ReviewReport};
use crate::review::{self, Homes, Lens, Match, Packet, Review, ReviewVerdict, Reviewer, Target};
use crate::run::project_folder::ProjectFolder;
use crate::sys::git::Git;
use crate::sys::{edit, text};
use crate::workspace::Workspace;

const FOLDER: &str = "reviews";
const FORMATS: &[Format] = &[
    Format::Table,
    Format::Json,
    Format::Markdown,
    Format::Github,
    Format::Sarif,
];

/// The value of one `--lens`. The alias stops clap from treating the `Vec` as several values.
type Lenses = Vec<Lens>;

/// Have one or more models review a change, a plan or documents, read-only
///
/// The verdict is `yes`, `with-fixes` or `no`, and only `yes` exits 0. A reviewer that fails never
/// counts as approval. The review is saved under .spawnwise/reviews/.
#[derive(Debug, clap::Args)]
#[command(
    mut_arg("format", offer(FORMATS)),
    after_help = "\
Examples:
  spawnwise review --base main --brief spec.md
  spawnwise review --base main --brief spec.md --resume
  spawnwise review --uncommitted --with codex,claude,gemini
  spawnwise review --commit HEAD --lens correctness,security,tests"
)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// The requirements that the work must meet: a file, or the text itself
    #[arg(long, value_name = "FILE|TEXT")]
    brief: Option<String>,
    /// The route, or MODEL:EFFORT, for the Codex reviewer [default: the policy's reviewer, usually tier-capable]
    #[arg(long)]
    route: Option<String>,
    /// The reviewers: codex, claude[:MODEL[:EFFORT]], gemini[:MODEL], or names from the policy
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        default_value = "codex"
    )]
    with: Vec<String>,
    /// Run one review for each topic: correctness, security, tests, requirements, compatibility,
    /// performance, maintainability, or your own as NAME=SCOPE
    #[arg(long, value_name = "NAMES", value_parser = Lens::list)]
    lens: Vec<Lenses>,
    /// Leave out the files that match, such as '*.lock'; may be repeated
    #[arg(long, value_name = "GLOB", conflicts_with = "plan")]
    exclude: Vec<String>,
    /// Continue the last review of the same target, and say which findings are fixed, remain or are new
    #[arg(long)]
    resume: bool,
    /// Let reviewers search the web, and Codex use your connectors
    #[arg(long)]
    allow_web: bool,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    output: FormatArgs,
}

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = false)]
struct TargetArgs {
    /// Review everything that changed since your branch left REF, committed or not
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Review staged, unstaged and untracked changes
    #[arg(long)]
    uncommitted: bool,
    /// Review one commit
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,
    /// Check an implementation plan against the code
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Check a document, or a folder of documents, against the code
    #[arg(long, value_name = "PATH")]
    docs: Option<PathBuf>,
}

impl TargetArgs {
    fn target(&self) -> Target {
        (self.base.clone().map(Target::Base))
            .or(self.commit.clone().map(Target::Commit))
            .or(self.plan.clone().map(Target::Plan))
            .or(self.docs.clone().map(Target::Docs))
            .unwrap_or(Target::Uncommitted)
    }
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    if args.run.dry_run && matches!(args.output.format(), Format::Github | Format::Sarif) {
        return Err(Failure::new(
            "a dry run has no findings, so it cannot use that format",
            "leave out --format, or use --json",
        ));
    }
    let git = Git::discover(&context.folder)?;
    let results = ProjectFolder::at(git.dir());
    let mut review = prepare(&args, context, &git, &results)?;
    if args.resume {
        let wanted = match args.route {
            Some(_) => Match::SameSettings,
            None => Match::AnyCodexSetting,
        };
        review.earlier = review.last_match(&results.path(FOLDER), wanted)?;
        if review.earlier.is_none() {
            output::inform(
                "No earlier review has the same target, branch, reviewers and lenses, so a new review starts.",
            );
        }
    }
    if args.run.dry_run {
        args.output.emit(&ReviewPreview::of(&review))?;
        return Ok(Answer::Yes);
    }
    let runner = if review.uses_codex() {
        run_args::runner(context, args.run.budget_usd)?
    } else {
        run_args::runner_without_codex(context, args.run.budget_usd)?
    };
    let path = results.new_file(FOLDER, "md")?;
    let result = review.run(&runner, |_| {})?;

    // Print before saving, so that a full disk cannot lose a paid review.
    let done = ReviewReport::new(
        &review,
        &result,
        run_args::shown_path(&path, context, &args.output),
    );
    let printed = match args.output.format() {
        Format::Github => output::print(&done.github(git.dir())),
        Format::Sarif => {
            let log = done.sarif(git.dir(), review.packet.files.first().map(Path::new));
            output::stream(|out| writeln!(out, "{log:#}"))
        }
        _ => args.output.emit(&done),
    };
    edit::write(&path, done.markdown())?;
    review.remember(&result, &path)?;
    printed?;
    conclude(&result)
}

/// Once any reviewer has answered, the review has run, even if the others failed.
fn conclude(result: &review::ReviewResult) -> CommandResult {
    if result.runs.iter().all(|run| run.failure.is_some()) {
        return run_args::conclude(false, result.failure());
    }
    for run in &result.runs {
        if let Some(failure) = &run.failure {
            let hint = failure.hint().map(|hint| format!("; {hint}"));
            output::warn(format_args!(
                "{} gave no review ({}){}",
                run.name,
                failure.kind,
                hint.unwrap_or_default()
            ));
        }
    }
    run_args::conclude(
        result.verdict == ReviewVerdict::Yes,
        result.tree_changed.as_ref(),
    )
}

fn prepare(
    args: &Args,
    context: &Context,
    git: &Git,
    results: &ProjectFolder,
) -> Result<Review, Failure> {
    let workspace = Workspace::load(context.home(), &context.folder)?;
    let policy = workspace.policy.clone().unwrap_or_else(Policy::built_in);
    let (mut setting, mut reviewers) = choose(args, &policy, git, context)?;
    let lenses = args.lens.concat();
    named_once(reviewers.iter().map(Reviewer::name), "--with")?;
    named_once(lenses.iter().map(|lens| lens.name.as_str()), "--lens")?;

    let starting = if args.run.dry_run {
        &[]
    } else {
        reviewers.as_slice()
    };
    check_sandbox(starting, context, results)?;
    // Ask Codex for its models only after the sandbox check, because in a sandbox it may wait for
    // the network.
    if reviewers.iter().any(Reviewer::is_codex) {
        run_args::warn_of_untrusted_routes(&workspace);
        if let Ok(models) = workspace.models(context.codex.as_deref()) {
            (setting, reviewers) =
                choose(args, &workspace.policy_or_default(&models), git, context)?;
        }
        run_args::check_settings([&setting], context, &workspace.config)?;
    }

    let brief = args.brief.as_deref().map(brief).transpose()?;
    let packet = Packet::build(git, args.target.target(), brief, &args.exclude)?;
    Ok(Review {
        reviewers,
        lenses,
        allow_subagents: args.run.allow_subagents,
        allow_web: args.allow_web,
        timeout: args.run.timeout,
        ..Review::new(packet, setting)
    })
}

/// Returns Codex's setting and the reviewers.
fn choose(
    args: &Args,
    policy: &Policy,
    git: &Git,
    context: &Context,
) -> Result<(Setting, Vec<Reviewer>), Failure> {
    let setting = match &args.route {
        Some(route) => Choice::parse(route, policy)?.setting,
        None => policy.route_for(Role::Reviewer).setting.clone(),
    };
    // A missing program keeps its bare name, so that only its own reviewer fails.
    let locate = |name: &str| {
        which::which_in(name, env::var_os("PATH"), git.dir()).unwrap_or_else(|_| name.into())
    };
    let choose =
        |typed: &String| Reviewer::choose(typed, &setting, policy, &homes(context), locate);
    let reviewers = args.with.iter().map(choose).collect::<Result<_, _>>()?;
    Ok((setting, reviewers))
}

fn check_sandbox(
    starting: &[Reviewer],
    context: &Context,
    results: &ProjectFolder,
) -> Result<(), Failure> {
    let reviews = results.path(FOLDER);
    let saved_in = reviews.ancestors().find(|folder| folder.exists());
    let homes = starting.iter().filter_map(|reviewer| match reviewer {
        Reviewer::Codex(_) => Some(context.home().path()),
        Reviewer::Gemini { home, .. } => Some(home.as_path()),
        Reviewer::Claude { .. } | Reviewer::Command { .. } => None,
    });
    sandbox::check(&sandbox::Needs {
        command: "review",
        // A user's own command may work without the network.
        network: starting
            .iter()
            .any(|reviewer| !matches!(reviewer, Reviewer::Command { .. })),
        folders: homes
            .chain(saved_in.filter(|_| !starting.is_empty()))
            .collect(),
    })
}

fn homes(context: &Context) -> Homes {
    let named = env::var_os("GEMINI_CLI_HOME").filter(|folder| !folder.is_empty());
    let parent = named
        .map(|folder| context.folder.join(folder))
        .or_else(env::home_dir);
    Homes {
        claude: context.claude_home(),
        gemini: parent.unwrap_or_default().join(".gemini"),
    }
}

fn named_once<'a>(names: impl IntoIterator<Item = &'a str>, flag: &str) -> Result<(), Failure> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(Failure::new(
            format!("{flag} names `{name}` twice"),
            "name each once",
        )),
        None => Ok(()),
    }
}

/// One word that looks like a path is always read as one, so that a typo is not sent as the brief.
fn brief(given: &str) -> Result<String, Failure> {
    let path = Path::new(given);
    let has_extension = path
        .extension()
        .is_some_and(|extension| !extension.is_empty());
    let looks_like_a_path =
        !given.contains(char::is_whitespace) && (has_extension || path.components().count() > 1);
    let brief = if looks_like_a_path || path.is_file() {
        text::read(path)?
    } else {
        given.to_owned()
    };
    if brief.trim().is_empty() {
        return Err(Failure::new(
            "the brief is empty",
            "say what the work must do, or leave out --brief",
        ));
    }
    Ok(brief)
}
