//! `spawnwise models`

use super::output::{Format, FormatArgs, offer};
use super::prices::today;
use super::{Answer, CommandResult, Context, Failure};
use crate::catalog::models::{Model, Models};
use crate::estimate::models::compare;
use crate::workspace::Workspace;

const AFTER_HELP: &str = "\
Examples:
  spawnwise models
  spawnwise models --format csv > models.csv";

/// Compare the models and efforts that Codex offers, by price and benchmark results
#[derive(Debug, clap::Args)]
#[command(
    mut_arg("format", offer(&[Format::Table, Format::Json, Format::Csv, Format::Markdown])),
    after_help = AFTER_HELP
)]
pub struct Args {
    /// Show only these models
    #[arg(value_name = "MODEL")]
    models: Vec<String>,
    /// Include the models that Codex hides from its picker
    #[arg(long, conflicts_with = "models")]
    all: bool,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    let workspace = Workspace::load(context.home(), &context.folder)?;
    let models = workspace.models(context.codex.as_deref())?;
    let policy = workspace.policy_or_default(&models);
    let shown = if args.models.is_empty() {
        let routed = |model: &Model| {
            policy
                .routes
                .values()
                .any(|route| route.setting.model == model.name)
        };
        models
            .iter()
            .filter(|model| args.all || model.listed || routed(model))
            .collect()
    } else {
        args.models
            .iter()
            .map(|name| named(name, &models))
            .collect::<Result<Vec<_>, _>>()?
    };
    args.output.emit(&compare(
        &shown,
        &models,
        &policy,
        &context.prices()?,
        today(),
    ))?;
    Ok(Answer::Yes)
}

fn named<'a>(name: &str, models: &'a Models) -> Result<&'a Model, Failure> {
    models.get(name).ok_or_else(|| {
        let hint = match models.nearest(name) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "`spawnwise models --all` lists them".to_owned(),
        };
        Failure::new(format!("`{name}` is not in {}", models.source), hint)
    })
}
