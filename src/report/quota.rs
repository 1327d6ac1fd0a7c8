//! The report of `quota`.

use std::time::Duration;

use jiff::Timestamp;

use super::words::{self, NONE};
use super::{Cell, Column, Document, Report, Table, Tone};
use crate::catalog::Usd;
use crate::quota::{Forecast, LEAST_CHANGE_PERCENT, Outlook, Period, QuotaReport, Window};

const SESSIONS_SHOWN: usize = 5;
const PERIODS_SHOWN: usize = 6;
const DAY_IN_MINUTES: u32 = 24 * 60;

impl Report for QuotaReport {
    const CSV_ROWS: &str = "periods";

    fn document(&self) -> Document {
        let mut document = Document::default();
        let Some(longest) = self.windows.last() else {
            document.paragraph(words::no_quota_readings(&self.coverage));
            return document;
        };
        for window in self.windows.iter().rev() {
            self.describe(window, &mut document);
        }
        self.list_sessions(longest, &mut document);
        self.list_periods(&mut document);
        document.note(format!(
            "A point is 1% of a limit. Readings are whole numbers, last logged {}, so all figures here are estimates. \
             Dollars are API list prices, not a subscription's bill.",
            self.minute(longest.forecast.read_at)
        ));
        document
    }
}

impl QuotaReport {
    fn minute(&self, at: Timestamp) -> String {
        self.zone
            .to_datetime(at)
            .strftime("%a %Y-%m-%d %H:%M")
            .to_string()
    }

    fn describe(&self, window: &Window, document: &mut Document) {
        let forecast = &window.forecast;
        let (name, used) = (words::window(forecast.minutes), forecast.used_percent);
        let reset = forecast
            .resets_at
            .map(|at| self.minute(at))
            .unwrap_or_default();
        document.heading(format!("The {name} limit"));
        if forecast.outlook == Outlook::Reset {
            document.fact(
                "Used",
                format!("No reading since the reset on {reset}. The last one was {used:.0}%."),
            );
            return;
        }
        let gone = forecast
            .elapsed_percent
            .map(|gone| format!(", with {gone:.0}% of the time gone"));
        document.fact("Used", format!("{used:.0}%{}", gone.unwrap_or_default()));
        if let Some(at) = forecast.resets_at {
            document.fact("Resets", format!("{reset}, in {}", span(self.at, at)));
        }
        document.fact("Forecast", self.verdict(forecast));
        if let Some(allowed) = forecast.points_per_day.filter(|points| *points > 0.0) {
            let has_days = forecast
                .resets_at
                .is_some_and(|at| at.duration_since(self.at).as_hours() >= 24);
            let when = if has_days { "a day" } else { "until the reset" };
            let dollars = window
                .usd_per_day
                .map(|usd| format!(", about {}", dollars(usd)));
            document.fact(
                "To last",
                format!(
                    "Use at most {} {when}{}.",
                    points(allowed),
                    dollars.unwrap_or_default()
                ),
            );
        }
    }

    fn verdict(&self, forecast: &Forecast) -> Cell {
        let pace = match (
            forecast.points_per_hour.unwrap_or(0.0),
            forecast.minutes > Some(DAY_IN_MINUTES),
        ) {
            (hourly, true) => format!("{} a day", points(hourly * 24.0)),
            (hourly, false) => format!("{} an hour", points(hourly)),
        };
        match (
            forecast.outlook,
            forecast.runs_out_at.zip(forecast.resets_at),
        ) {
            (Outlook::RunsOut, Some((out, reset))) => Tone::Bad.on(format!(
                "Runs out {}, {} before the reset, at the recent pace of {pace}.",
                self.minute(out),
                span(out, reset)
            )),
            (Outlook::UsedUp, Some((out, _))) => {
                Tone::Bad.on(format!("Used up since {}.", self.minute(out)))
            }
            (Outlook::Lasts, _) if is_ahead_of_time(forecast) => Tone::Caution.on(format!(
                "Lasts at the recent pace of {pace}, but not at this period's average pace."
            )),
            (Outlook::Lasts, _) => Tone::Good.on(format!(
                "Lasts until the reset, at the recent pace of {pace}."
            )),
            _ => Tone::Quiet.on("Too few recent readings to tell."),
        }
    }

    fn list_sessions(&self, window: &Window, document: &mut Document) {
        if window.sessions.is_empty() {
            return;
        }
        let mut table = Table::new([
            Column::text("Session"),
            Column::text("Repo and title").cut_short(),
            Column::number("% of limit"),
            Column::number("Cost"),
        ]);
        for share in window.sessions.iter().take(SESSIONS_SHOWN) {
            table.row([
                words::short_id(&share.session).to_owned(),
                words::session_name(&share.repo, share.branch.as_deref(), share.title.as_deref()),
                format!("~{:.0}", share.points),
                share.cost_usd.to_string(),
            ]);
        }
        let name = words::window(window.forecast.minutes);
        let shown = match window.sessions.len() {
            ..=SESSIONS_SHOWN => String::new(),
            all => format!(" ({SESSIONS_SHOWN} of {})", words::thousands(all)),
        };
        document
            .heading(format!("Sessions that used the {name} limit{shown}"))
            .table(table);
    }

    fn list_periods(&self, document: &mut Document) {
        document.heading("What a point (1% of a limit) was worth");
        let mut shown: Vec<&Period> = Vec::new();
        for window in self.windows.iter().rev() {
            let own = self
                .periods
                .iter()
                .filter(|period| period.minutes == window.forecast.minutes);
            let measured: Vec<&Period> = own
                .filter(|period| period.usd_per_point.is_some())
                .collect();
            shown.extend(&measured[measured.len().saturating_sub(PERIODS_SHOWN)..]);
        }
        if shown.is_empty() {
            document.paragraph("Too few readings to tell. It takes a period in which a limit rose by 6 points or more during your sessions.");
            return;
        }
        let mut table = Table::new([
            Column::text("Limit"),
            Column::text("Reset"),
            Column::number("Used"),
            Column::number("Cost").optional(),
            Column::number("A point"),
            Column::text("95% range"),
            Column::number("Elsewhere"),
            Column::number("Change").optional(),
        ]);
        for period in &shown {
            table.row(self.cells(period));
        }
        document.table(table).paragraph(self.change(&shown));
        if let Some(period) = shown
            .iter()
            .filter(|period| period.models.len() > 1)
            .max_by_key(|period| (period.minutes, period.resets_at))
        {
            let models = period.models.iter().map(|worth| {
                format!(
                    "{} on {} ({})",
                    dollars(worth.usd_per_point),
                    worth.model,
                    range(worth.usd_per_point_range)
                )
            });
            document.paragraph(format!(
                "By model, a {} point bought {}.",
                words::window(period.minutes),
                Vec::from_iter(models).join(" and ")
            ));
        }
        if shown
            .iter()
            .any(|period| period.elsewhere_points > Some(0.0))
        {
            document.note("Elsewhere: points that these logs do not account for, such as cloud tasks or another machine.");
        }
    }

    fn cells(&self, period: &Period) -> [String; 8] {
        let form = if period.minutes > Some(DAY_IN_MINUTES) {
            "%Y-%m-%d"
        } else {
            "%m-%d %H:%M"
        };
        let or_none = |text: Option<String>| text.unwrap_or_else(|| NONE.to_owned());
        [
            words::window(period.minutes),
            or_none(
                period
                    .resets_at
                    .map(|at| self.zone.to_datetime(at).strftime(form).to_string()),
            ),
            format!("{:.0}%", period.used_percent),
            period.cost_usd.to_string(),
            or_none(period.usd_per_point.map(dollars)),
            or_none(period.usd_per_point_range.map(range)),
            or_none(
                period
                    .elsewhere_points
                    .map(|points| format!("{points:.0}%")),
            ),
            match period.change_percent {
                Some(percent) if period.changed => format!("{percent:+.0}%"),
                Some(percent) if percent.abs() < LEAST_CHANGE_PERCENT => "same".to_owned(),
                Some(_) => "unclear".to_owned(),
                None if period.is_new_plan => "new plan".to_owned(),
                None => NONE.to_owned(),
            },
        ]
    }

    fn change(&self, shown: &[&Period]) -> Cell {
        let changed = shown
            .iter()
            .filter(|period| period.changed)
            .max_by_key(|period| (period.minutes, period.resets_at));
        let compared = shown
            .iter()
            .filter(|period| period.change_percent.is_some());
        let latest_change = compared
            .max_by_key(|period| (period.minutes, period.resets_at))
            .and_then(|period| period.change_percent);
        match changed.and_then(|period| Some((period, period.change_percent?, period.resets_at?))) {
            Some((period, percent, reset)) => Tone::Caution.on(format!(
                "The quota has changed: a {} point bought {:.0}% {} in the period to {} than before. \
                 A change in list prices, or steady use elsewhere at the same time, would look the same.",
                words::window(period.minutes),
                percent.abs(),
                if percent < 0.0 { "less" } else { "more" },
                self.zone.to_datetime(reset).date(),
            )),
            None if latest_change.is_some_and(|percent| percent.abs() < LEAST_CHANGE_PERCENT) => {
                Tone::Good.on(format!("The quota has not changed by {LEAST_CHANGE_PERCENT}% or more, as far as the readings show."))
            }
            None if latest_change.is_some() => {
                Tone::Quiet.on("The latest period differs from those before it, but the readings are too uneven to call that a change.")
            }
            None => Tone::Quiet.on("No two periods have enough readings on the same models, so a change cannot be judged."),
        }
    }
}

/// A forecast in a few words, for a line that has little room. `None` if there is nothing to say.
pub(super) fn short_outlook(forecast: &Forecast, now: Timestamp) -> Option<String> {
    match forecast.outlook {
        Outlook::Lasts if is_ahead_of_time(forecast) => Some("lasts at this pace".to_owned()),
        Outlook::Lasts => Some("lasts".to_owned()),
        Outlook::RunsOut => Some(format!("runs out in {}", span(now, forecast.runs_out_at?))),
        Outlook::UsedUp => Some(format!("resets in {}", span(now, forecast.resets_at?))),
        Outlook::TooFewReadings | Outlook::Reset => None,
    }
}

/// More is used than the time gone allows, by more than rounding.
fn is_ahead_of_time(forecast: &Forecast) -> bool {
    forecast
        .elapsed_percent
        .is_some_and(|gone| forecast.used_percent > gone + 1.0)
}

fn points(amount: f64) -> String {
    words::count(amount.round() as usize, "point")
}

fn span(from: Timestamp, to: Timestamp) -> String {
    match Duration::try_from(to.duration_since(from)).unwrap_or_default() {
        short if short < Duration::from_hours(1) => format!("{}m", short.as_secs().div_ceil(60)),
        long => words::duration(long),
    }
}

fn dollars(amount: f64) -> String {
    Usd::DOLLAR.scaled(amount).to_string()
}

fn range([low, high]: [f64; 2]) -> String {
    format!("{} to {}", dollars(low), dollars(high))
}
