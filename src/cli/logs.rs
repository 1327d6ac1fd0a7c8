//! The flags and the progress bar of the commands that read logs.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::agent::{AgentArg, LogHomes};
use super::output::Format;
use super::{Context, Failure, output};
use crate::catalog::PriceList;
use crate::ledger::{
    Bound, Coverage, Detail, Filter, IntakeProgress, Ledger, LedgerStore, ProjectFilter, Selection,
    Sources, Urgency,
};
use crate::model::{AgentChoice, Notice};

/// A scan that ends sooner than this shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(400);
/// At most this many warnings of each kind are printed. JSON has them all.
const WARNINGS_SHOWN: usize = 5;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Which logs")]
pub struct LogArgs {
    #[command(flatten)]
    agent: AgentArg,
    #[command(flatten)]
    filter: FilterArgs,
    /// Count the logs as they are on disk: read each in full, and neither use nor change the ledger
    #[arg(long)]
    no_cache: bool,
    /// Put words from the conversation, such as session titles, in every format and not only in tables
    #[arg(long)]
    titles: bool,
}

#[derive(Debug, clap::Args)]
pub struct FilterArgs {
    /// From this day or time on: 2026-10-02, today, yesterday, or 5h, 7d, 1mo ago [default: all time]
    #[arg(long, value_name = "WHEN")]
    since: Option<Bound>,
    /// Up to and including this day or time
    #[arg(long, value_name = "WHEN")]
    until: Option<Bound>,
    /// The time zone of days, such as UTC, Asia/Seoul or UTC+9 [default: the system's]
    #[arg(long, value_name = "ZONE", value_parser = time_zone, allow_hyphen_values = true)]
    timezone: Option<TimeZone>,
    /// Only sessions in this project and its worktrees: a folder, a folder's name, or owner/repo
    #[arg(long, value_name = "DIR|NAME")]
    project: Option<String>,
}

impl FilterArgs {
    pub fn bounds(&self) -> impl Iterator<Item = Bound> {
        self.since.into_iter().chain(self.until)
    }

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
            since_minutes: self.since.and_then(Bound::as_few_minutes),
        })
    }
}

/// One session in memory, with what its report must say about its logs.
pub struct FoundSession {
    pub ledger: Ledger,
    root: String,
    pub coverage: Coverage,
}

impl FoundSession {
    pub fn root(&self) -> &crate::model::Thread {
        self.ledger
            .thread(&self.root)
            .expect("the root was found in this ledger")
    }
}

impl LogArgs {
    pub fn filter(&self) -> Result<Filter, Failure> {
        self.filter.filter()
    }

    /// Lets `work` use the ledger of the logs that were asked for.
    pub fn with_ledger<T>(
        &self,
        context: &Context,
        prices: &PriceList,
        detail: Detail,
        work: impl FnOnce(&mut LedgerStore<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        // This thread reads the database. As one of the workers, it does not compete with them
        // for a core. If the pool has been started already, it stays as it is.
        let _ = rayon::ThreadPoolBuilder::new()
            .use_current_thread()
            .build_global();
        with_ledger(
            context,
            &self.homes(context),
            prices,
            detail,
            !self.no_cache,
            work,
        )
    }

    pub fn homes(&self, context: &Context) -> LogHomes {
        self.agent.homes(context)
    }

    /// Whether a report in `format` may show words from the conversation.
    pub fn shows_titles(&self, format: Format) -> bool {
        self.titles || format == Format::Table
    }

    /// The titles of the sessions that are `wanted`, if a report in `format` may show them.
    pub fn titles(
        &self,
        context: &Context,
        format: Format,
        wanted: impl Fn(&str) -> bool + Sync,
    ) -> Option<HashMap<String, String>> {
        self.shows_titles(format).then(|| {
            let homes = self.homes(context).homes;
            homes.iter().flat_map(|home| home.titles(&wanted)).collect()
        })
    }

    /// The session in which some thread's id contains `id`, or else the latest one here.
    /// Its warnings are printed.
    pub fn session(
        &self,
        context: &Context,
        prices: &PriceList,
        detail: Detail,
        id: Option<&str>,
    ) -> Result<FoundSession, Failure> {
        let filter = self.filter()?;
        let project = context.project();
        let here = Filter {
            project: Some(ProjectFilter {
                typed: String::new(),
                folder: Some(project.clone()),
            }),
            ..filter.clone()
        };
        let (found, is_elsewhere, coverage) =
            self.with_ledger(context, prices, detail, |ledger| {
                Ok(ledger.ask(|view| {
                    let mut is_elsewhere = false;
                    let found = match id {
                        Some(id) => view.find_session(id)?.map_err(Failure::from),
                        None if filter.project.is_some() => {
                            view.latest_session(&filter)?.ok_or_else(no_session)
                        }
                        None => match view.latest_session(&here)? {
                            Some(found) => Ok(found),
                            None => {
                                is_elsewhere = true;
                                view.latest_session(&filter)?.ok_or_else(no_session)
                            }
                        },
                    };
                    let coverage = match &found {
                        Ok((ledger, root)) => {
                            view.coverage(Selection::new(ledger, &filter), Some(root))?
                        }
                        Err(_) => {
                            view.coverage(Selection::new(&Ledger::default(), &filter), None)?
                        }
                    };
                    Ok((found, is_elsewhere, coverage))
                })?)
            })?;
        warn(&coverage.warnings);
        let (ledger, root) = found?;
        if is_elsewhere {
            output::inform(format!(
                "No session ran in {}, so this is the latest session of any project.",
                project.display()
            ));
        }
        Ok(FoundSession {
            ledger,
            root,
            coverage,
        })
    }
}

fn no_session() -> Failure {
    Failure::new(
        "found no session to show",
        "`spawnwise usage --by session` lists the sessions",
    )
}

/// Every session of Codex, all in memory.
pub fn load_all(context: &Context) -> Result<Ledger, Failure> {
    with_ledger(
        context,
        &LogHomes::of(AgentChoice::Codex, context),
        &context.prices()?,
        Detail::Requests,
        true,
        |ledger| Ok(ledger.ask(|view| view.load(&Filter::everything()))?),
    )
}

pub fn with_ledger<T>(
    context: &Context,
    homes: &LogHomes,
    prices: &PriceList,
    detail: Detail,
    uses_database: bool,
    work: impl FnOnce(&mut LedgerStore<'_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let style = ProgressStyle::with_template("Reading logs {wide_bar} {human_pos}/{human_len}");
    let bar =
        ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let started = Instant::now();
    let progress = |IntakeProgress { done, total }| {
        if done == total {
            bar.finish_and_clear();
        } else if started.elapsed() > PATIENCE && !bar.is_finished() {
            bar.update(|state| {
                state.set_len(total as u64);
                state.set_pos(done as u64);
            });
        }
    };
    let data_folder = context.data_folder().filter(|_| uses_database);
    work(&mut LedgerStore::new(Sources {
        homes: &homes.homes,
        left_out_agent: homes.left_out,
        data_folder: data_folder.as_deref(),
        with_history: homes.with_history,
        prices,
        detail,
        urgency: Urgency::Patient,
        progress: &progress,
    }))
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

/// POSIX reads `UTC+9` as nine hours west. People mean east, so we read the offset ourselves.
pub fn time_zone(name: &str) -> Result<TimeZone, &'static str> {
    let name = name.trim();
    let upper = name.to_uppercase().replace(' ', "").replace('−', "-");
    let offset = ["UTC", "GMT", "UT", ""]
        .iter()
        .find_map(|prefix| upper.strip_prefix(prefix));
    let zone = match offset.and_then(|offset| offset.split_at_checked(1)) {
        Some((sign @ ("+" | "-"), size)) => fixed_zone(sign == "+", size),
        _ => TimeZone::get(name)
            .or_else(|_| jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name))
            .ok(),
    };
    zone.ok_or("not a time zone such as UTC, Asia/Seoul or UTC+9")
}

/// `size` is `9`, `5:30` or `0530`.
fn fixed_zone(is_east: bool, size: &str) -> Option<TimeZone> {
    let (hours, minutes) = match size.split_once(':') {
        None if size.len() > 2 => size.split_at_checked(size.len() - 2)?,
        parts => parts.unwrap_or((size, "0")),
    };
    let (hours, minutes) = (
        hours.parse::<u8>().ok()?,
        minutes.parse::<u8>().ok().filter(|minutes| *minutes < 60)?,
    );
    let seconds = (i32::from(hours) * 60 + i32::from(minutes)) * 60;
    Offset::from_seconds(if is_east { seconds } else { -seconds })
        .ok()
        .map(TimeZone::fixed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_means_what_people_mean_by_it() {
        let minutes = |name| {
            Some(
                time_zone(name)
                    .ok()?
                    .to_offset(Timestamp::UNIX_EPOCH)
                    .seconds()
                    / 60,
            )
        };
        for east in [
            "UTC+9",
            "GMT+9",
            "utc +09:00",
            "+0900",
            "+9",
            "Asia/Seoul",
            "KST-9",
        ] {
            assert_eq!(minutes(east), Some(540), "{east}");
        }
        assert_eq!(
            ["UTC-3:30", "GMT+0530", "UTC"].map(minutes),
            [Some(-210), Some(330), Some(0)]
        );
        assert_eq!(
            ["UTC+99", "UTC+5:75", "UTC+", "UTC+5.5"].map(minutes),
            [None; 4]
        );
    }
}
