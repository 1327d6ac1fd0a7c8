//! The flags and the progress bar of the commands that read logs.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Context, Failure, output};
use crate::catalog::PriceList;
use crate::ledger::{Bound, Filter, Ledger, Progress, ProjectFilter, Reader};
use crate::model::Notice;

/// A scan that ends sooner than this shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(400);
/// Of each sort of warning, so many are printed. JSON has them all.
const WARNINGS_SHOWN: usize = 5;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Which logs")]
pub struct LogArgs {
    /// From this day or time on: 2026-10-02, 20261002, or 7d, 5h ago [default: all time]
    #[arg(long, value_name = "WHEN")]
    since: Option<Bound>,
    /// Up to and including this day or time
    #[arg(long, value_name = "WHEN")]
    until: Option<Bound>,
    /// The time zone of days, such as UTC or Asia/Seoul [default: the system's]
    #[arg(long, value_name = "ZONE", value_parser = time_zone)]
    timezone: Option<TimeZone>,
    /// Only sessions in this project: a folder, or a folder's name
    #[arg(long, value_name = "DIR|NAME")]
    project: Option<String>,
    /// Read every log in full, and store nothing
    #[arg(long)]
    no_cache: bool,
}

impl LogArgs {
    pub fn filter(&self) -> Result<Filter, Failure> {
        let zone = self.timezone.clone().unwrap_or_else(TimeZone::system);
        let now = Timestamp::now();
        let since = self.since.map(|bound| bound.first_instant(now, &zone));
        let until = self.until.map(|bound| bound.last_instant(now, &zone));
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(Failure::new("--since is later than --until", "swap them"));
        }
        let project = self.project.as_ref().map(|typed| ProjectFilter {
            typed: typed.into(),
            folder: dunce::canonicalize(typed).ok(),
        });
        Ok(Filter {
            since,
            until,
            zone,
            project,
        })
    }

    pub fn read(&self, context: &Context, prices: &PriceList) -> &'static Ledger {
        read(context, prices, !self.no_cache)
    }
}

/// The ledger of every log.
pub fn read_all(context: &Context) -> Result<&'static Ledger, Failure> {
    Ok(read(context, &context.prices()?, true))
}

fn read(context: &Context, prices: &PriceList, use_cache: bool) -> &'static Ledger {
    let cache_folder = context.cache_folder().filter(|_| use_cache);
    let style = ProgressStyle::with_template("Reading logs {wide_bar} {human_pos}/{human_len}");
    let bar =
        ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let started = Instant::now();
    let show = |Progress { done, total }| {
        if started.elapsed() > PATIENCE {
            bar.update(|state| {
                state.set_len(total as u64);
                state.set_pos(done as u64);
            });
        }
    };
    let mut reader = Reader::everything(context.homes(), cache_folder.as_deref());
    let ledger = reader.read_with_progress(prices, &show);
    bar.finish_and_clear();
    // Freeing these would take a sixth of a cached run, and the ledger is needed until the exit.
    rayon::spawn(move || drop(reader));
    Box::leak(Box::new(ledger))
}

/// Prints `warnings`, which are sorted, without letting one sort fill the screen.
pub fn warn(warnings: &[Notice]) {
    for alike in warnings.chunk_by(|left, right| left.code == right.code) {
        alike
            .iter()
            .take(WARNINGS_SHOWN)
            .for_each(|notice| output::warn(&notice.message));
        if alike.len() > WARNINGS_SHOWN {
            output::warn(format!(
                "and {} more like that; --json lists them all",
                alike.len() - WARNINGS_SHOWN
            ));
        }
    }
}

fn time_zone(name: &str) -> Result<TimeZone, &'static str> {
    TimeZone::get(name)
        .or_else(|_| jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name))
        .map_err(|_| "not a time zone such as UTC, Asia/Seoul or +09:00")
}
