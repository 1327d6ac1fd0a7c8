//! The limits of time and project that a user can put on a report.

use std::str::FromStr;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, SpanRelativeTo, Timestamp, ToSpan};

use super::ProjectFilter;
use crate::model::{LONGEST_SILENCE, Span};

#[derive(Clone, Debug)]
pub struct Filter {
    pub since: Option<Timestamp>,
    /// Inclusive.
    pub until: Option<Timestamp>,
    /// Where days begin.
    pub zone: TimeZone,
    pub project: Option<ProjectFilter>,
    /// What was typed for `since`, if it is minutes and may have been meant as months.
    pub since_minutes: Option<String>,
}

impl Filter {
    pub fn everything() -> Self {
        Self {
            since: None,
            until: None,
            zone: TimeZone::UTC,
            project: None,
            since_minutes: None,
        }
    }

    pub fn is_narrowed(&self) -> bool {
        self.since.is_some() || self.until.is_some() || self.project.is_some()
    }

    pub fn period(&self) -> Span {
        Span {
            start: self.since.unwrap_or(Timestamp::MIN),
            end: self.until.unwrap_or(Timestamp::MAX),
        }
    }

    /// The time whose logs must be read, unless that is all time. The first rise of a quota in the
    /// period is measured from a reading just before it.
    pub(super) fn period_with_margin(&self) -> Option<Span> {
        let Span { start, end } = self.period();
        let start = start.checked_sub(LONGEST_SILENCE).unwrap_or(start);
        self.since.or(self.until).map(|_| Span { start, end })
    }
}

/// One end of a period, as it was typed.
#[derive(Clone, Copy, Debug)]
pub enum Bound {
    Day(Date),
    /// Today, or so many days before it.
    DaysBack(i8),
    Local(DateTime),
    Instant(Timestamp),
    Ago(jiff::Span),
}

#[derive(Debug, thiserror::Error)]
#[error(
    "expected a day such as 2026-10-02, today or yesterday, or a time ago such as 5h, 7d or 1mo"
)]
pub struct NotABound;

impl FromStr for Bound {
    type Err = NotABound;

    fn from_str(text: &str) -> Result<Self, NotABound> {
        let text = with_iso_day(text.trim());
        let ago = || {
            Some(Self::Ago(
                text.to_lowercase().parse::<jiff::Span>().ok()?.abs(),
            ))
        };
        match text.to_lowercase().as_str() {
            "today" => Some(Self::DaysBack(0)),
            "yesterday" => Some(Self::DaysBack(1)),
            _ if text.contains(':') => text
                .parse()
                .map(Self::Instant)
                .or_else(|_| text.parse().map(Self::Local))
                .ok(),
            _ => text.parse().map(Self::Day).ok().or_else(ago),
        }
        .ok_or(NotABound)
    }
}

/// Rewrites a leading `2026/12/6` or `2026.12.6`. With the year first, a day has only one reading.
fn with_iso_day(text: &str) -> String {
    let (day, time) = text.split_at(text.find([' ', 'T']).unwrap_or(text.len()));
    match day.split(['/', '.', '-']).collect::<Vec<_>>()[..] {
        [year, month, day] if year.len() == 4 => format!("{year}-{month:0>2}-{day:0>2}{time}"),
        _ => text.to_owned(),
    }
}

impl Bound {
    pub fn first_instant(self, now: Timestamp, zone: &TimeZone) -> Timestamp {
        let local = |time: DateTime| {
            let nearest_end = if time.year() < 0 {
                Timestamp::MIN
            } else {
                Timestamp::MAX
            };
            zone.to_timestamp(time).unwrap_or(nearest_end)
        };
        match self.resolved(now, zone) {
            Self::Day(day) => local(day.into()),
            Self::Local(time) => local(time),
            Self::Instant(instant) => instant,
            Self::Ago(span) => {
                // Only months and years need the calendar.
                let start = match span.to_duration(SpanRelativeTo::days_are_24_hours()) {
                    Ok(duration) => now.checked_sub(duration),
                    Err(_) => now
                        .to_zoned_datetime(zone.clone())
                        .checked_sub(span)
                        .map(|start| start.timestamp()),
                };
                start.unwrap_or(Timestamp::MIN)
            }
            Self::DaysBack(_) => now,
        }
    }

    pub fn last_instant(self, now: Timestamp, zone: &TimeZone) -> Timestamp {
        let Self::Day(day) = self.resolved(now, zone) else {
            return self.first_instant(now, zone);
        };
        let next = day.tomorrow().map_or(Timestamp::MAX, |next| {
            Self::Day(next).first_instant(now, zone)
        });
        next.checked_sub(SignedDuration::from_nanos(1))
            .unwrap_or(next)
    }

    fn resolved(self, now: Timestamp, zone: &TimeZone) -> Self {
        match self {
            Self::DaysBack(days) => {
                Self::Day(zone.to_datetime(now).date().saturating_sub(days.days()))
            }
            other => other,
        }
    }

    /// `1m`, if this is a few minutes, as somebody might type who means months.
    pub fn as_few_minutes(self) -> Option<String> {
        let Self::Ago(span) = self else { return None };
        let minutes = span.get_minutes();
        (minutes <= 24 && span.fieldwise() == minutes.minutes()).then(|| format!("{minutes}m"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_are_inclusive_in_the_chosen_zone() {
        let (now, seoul) = (
            "2026-10-09T16:00:00Z".parse().unwrap(),
            TimeZone::fixed(jiff::tz::offset(9)),
        );
        let bound = |text: &str| text.parse::<Bound>().unwrap();
        for (text, first) in [
            ("2026-10-02", "2026-10-01T15:00:00Z"),
            ("20261002", "2026-10-01T15:00:00Z"),
            ("2026/10/2", "2026-10-01T15:00:00Z"),
            ("2026.10.02", "2026-10-01T15:00:00Z"),
            ("2026/10/02 09:30", "2026-10-02T00:30:00Z"),
            ("2026-10-02T09:30:00.5-02:00", "2026-10-02T11:30:00.5Z"),
            ("Today", "2026-10-09T15:00:00Z"),
            ("yesterday", "2026-10-08T15:00:00Z"),
            ("5h", "2026-10-09T11:00:00Z"),
            ("7D", "2026-10-02T16:00:00Z"),
            ("2 weeks ago", "2026-09-25T16:00:00Z"),
            ("1mo", "2026-09-09T16:00:00Z"),
            ("1y", "2025-10-09T16:00:00Z"),
        ] {
            assert_eq!(
                bound(text).first_instant(now, &seoul).to_string(),
                first,
                "{text}"
            );
        }
        for (text, last) in [("2026-10-02", "2026-10-02"), ("yesterday", "2026-10-09")] {
            assert_eq!(
                bound(text).last_instant(now, &seoul).to_string(),
                format!("{last}T14:59:59.999999999Z")
            );
        }
    }

    #[test]
    fn what_could_mean_two_days_is_refused() {
        for text in ["01/02/2026", "2026-13-01", "7", "", "soon"] {
            assert!(text.parse::<Bound>().is_err(), "{text}");
        }
    }
}
