//! The limits of time and project that a user can put on a report.

use std::path::PathBuf;
use std::str::FromStr;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, SpanRelativeTo, Timestamp};

#[derive(Clone, Debug)]
pub struct Filter {
    pub since: Option<Timestamp>,
    /// Inclusive.
    pub until: Option<Timestamp>,
    /// Where days begin.
    pub zone: TimeZone,
    pub project: Option<ProjectFilter>,
}

#[derive(Clone, Debug)]
pub struct ProjectFilter {
    /// A path, or the name of a folder. The logs may be from another machine.
    pub typed: String,
    /// What it names on this machine, if anything.
    pub folder: Option<PathBuf>,
}

impl ProjectFilter {
    /// Whether a session that ran in `folder` is in the project.
    pub fn covers(&self, folder: &str) -> bool {
        let wanted: Vec<&str> = names(&self.typed).collect();
        let own: Vec<&str> = names(folder).collect();
        let is_named = !wanted.is_empty() && own.windows(wanted.len()).any(|part| part == wanted);
        is_named
            || self
                .folder
                .as_ref()
                .is_some_and(|project| PathBuf::from(folder).starts_with(project))
    }
}

/// The parts of a path that was logged on any system.
pub fn names(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split(['/', '\\']).filter(|name| !name.is_empty())
}

/// One end of a period, as it was typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Day(Date),
    Local(DateTime),
    Instant(Timestamp),
    Ago(SignedDuration),
}

#[derive(Debug, thiserror::Error)]
#[error("expected a day such as 2026-10-02 or 20261002, or a time ago such as 7d or 5h")]
pub struct NotABound;

impl FromStr for Bound {
    type Err = NotABound;

    fn from_str(text: &str) -> Result<Self, NotABound> {
        let text = text.trim();
        let ago = || {
            let span: jiff::Span = text.parse().ok()?;
            Some(Self::Ago(
                span.to_duration(SpanRelativeTo::days_are_24_hours())
                    .ok()?
                    .abs(),
            ))
        };
        let moment = || {
            text.parse()
                .map(Self::Instant)
                .or_else(|_| text.parse().map(Self::Local))
                .ok()
        };
        let day = || text.parse().map(Self::Day).ok();
        if text.contains(':') {
            moment()
        } else {
            day().or_else(ago)
        }
        .ok_or(NotABound)
    }
}

impl Bound {
    pub fn first_instant(self, now: Timestamp, zone: &TimeZone) -> Timestamp {
        let local = |time: DateTime| {
            zone.to_timestamp(time).unwrap_or(if time.year() < 0 {
                Timestamp::MIN
            } else {
                Timestamp::MAX
            })
        };
        match self {
            Self::Day(day) => local(day.into()),
            Self::Local(time) => local(time),
            Self::Instant(instant) => instant,
            Self::Ago(duration) => now.checked_sub(duration).unwrap_or(Timestamp::MIN),
        }
    }

    pub fn last_instant(self, now: Timestamp, zone: &TimeZone) -> Timestamp {
        let Self::Day(day) = self else {
            return self.first_instant(now, zone);
        };
        let next = day.tomorrow().map_or(Timestamp::MAX, |next| {
            Self::Day(next).first_instant(now, zone)
        });
        next.checked_sub(SignedDuration::from_nanos(1))
            .unwrap_or(next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_are_inclusive_in_the_chosen_zone() {
        let (now, seoul) = (
            "2026-10-09T12:00:00Z".parse().unwrap(),
            TimeZone::fixed(jiff::tz::offset(9)),
        );
        let first = |text: &str| {
            text.parse::<Bound>()
                .unwrap()
                .first_instant(now, &seoul)
                .to_string()
        };
        assert_eq!(first("2026-10-02"), "2026-10-01T15:00:00Z");
        assert_eq!(first("20261002"), "2026-10-01T15:00:00Z");
        assert_eq!(first("7d"), "2026-10-02T12:00:00Z");
        assert_eq!(first("5h"), "2026-10-09T07:00:00Z");
        assert_eq!(first("2026-10-02 09:30"), "2026-10-02T00:30:00Z");
        let last = "2026-10-02"
            .parse::<Bound>()
            .unwrap()
            .last_instant(now, &seoul);
        assert_eq!(last.to_string(), "2026-10-02T14:59:59.999999999Z");
    }

    #[test]
    fn what_could_mean_two_days_is_refused() {
        for text in ["01/02/2026", "2026-13-01", "7", "", "soon"] {
            assert!(text.parse::<Bound>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_project_is_matched_by_whole_names() {
        let covers = |typed: &str, folder| {
            ProjectFilter {
                typed: typed.into(),
                folder: None,
            }
            .covers(folder)
        };
        assert!(covers("shop", "/home/dev/shop/web") && covers("shop", r"C:\code\shop"));
        assert!(covers("/home/dev/shop/", "/home/dev/shop"));
        assert!(!covers("shop", "/home/dev/workshop"));
    }
}
