//! `spawnwise prices`

use jiff::Timestamp;
use jiff::civil::Date;

use super::output::{self, Format, FormatArgs, offer};
use super::{Answer, CommandResult, Context, Failure};
use crate::catalog::litellm::{PUBLIC_ADDRESS, PriceSource, Update};
use crate::catalog::prices::{PriceFile, price_day};
use crate::estimate::rates::Rates;
use crate::report::prices::Updated;
use crate::sys::{edit, text};

const AFTER_HELP: &str = "\
Examples:
  spawnwise prices
  spawnwise prices --date 2026-09-01
  spawnwise prices update --dry-run";

const AFTER_UPDATE_HELP: &str = "\
Earlier days keep their prices, and a download that fails or makes no sense changes nothing.
This is the only command that uses the network.

Examples:
  spawnwise prices update
  spawnwise prices update --from model_prices_and_context_window.json";

/// Show the API list prices of a day, or update them
#[derive(Debug, clap::Args)]
#[command(
    mut_arg("format", offer(&[Format::Table, Format::Json, Format::Csv, Format::Markdown])),
    after_help = AFTER_HELP
)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The day, in UTC, such as 2026-10-02 [default: today]
    #[arg(long, alias = "day", value_name = "DAY", value_parser = day)]
    date: Option<Date>,
    /// Show only this model; may be repeated
    #[arg(long, value_name = "MODEL")]
    model: Vec<String>,
    #[command(flatten)]
    output: FormatArgs,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Update(UpdateArgs),
}

/// Download current prices from LiteLLM. They apply from today
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_UPDATE_HELP)]
struct UpdateArgs {
    /// Where to get the file
    #[arg(long, value_name = "URL|FILE", default_value = PUBLIC_ADDRESS)]
    from: PriceSource,
    /// Show what would change, and store nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: FormatArgs,
}

pub fn run(args: Args, context: &Context) -> CommandResult {
    match args.command {
        Some(_) if args.date.is_some() || !args.model.is_empty() => Err(Failure::new(
            "an update covers every model, from today on",
            "leave out --date and --model",
        )),
        Some(Command::Update(args)) => update(&args, context),
        None => {
            let day = args.date.unwrap_or_else(today);
            args.output
                .emit(&Rates::on(day, &args.model, &context.prices()?, today())?)?;
            Ok(Answer::Yes)
        }
    }
}

fn update(args: &UpdateArgs, context: &Context) -> CommandResult {
    if let PriceSource::Address(_) = args.from {
        output::inform(format_args!("Downloading {}", args.from));
    }
    let json = args.from.read()?;
    let path = context.home().downloaded_prices();
    let earlier = text::optional(PriceFile::read(&path))?;
    let update = Update::new(&json, &args.from, earlier, today())?;
    if !args.dry_run {
        let stored = toml::to_string(&update.file)
            .map_err(|error| Failure::new(error, "no price was changed; please report this"))?;
        edit::write(&path, stored)?;
    }
    args.output.emit(&Updated {
        update: &update,
        dry_run: args.dry_run,
    })?;
    Ok(Answer::Yes)
}

fn day(text: &str) -> Result<Date, &'static str> {
    text.parse().map_err(|_| "write a day such as 2026-10-02")
}

/// The day whose prices hold now.
pub(super) fn today() -> Date {
    price_day(Timestamp::now())
}
