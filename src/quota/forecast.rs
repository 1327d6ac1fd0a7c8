//! When each limit runs out at the recent pace.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::ledger::QuotaPeriod;

/// A forecast uses only the readings of this long, and the latest one. So `status` need not read
/// more than that to agree with `quota`.
pub const RECENT: SignedDuration = SignedDuration::from_hours(48);
/// The recent pace is that of a fifth of the window, within these bounds. A whole day has the
/// user's pauses in it as well as their work.
const PACE_MINUTES: [u32; 2] = [30, 24 * 60];
const LEAST_READINGS: usize = 3;
/// A single point may be all rounding.
const LEAST_RISE: f64 = 2.0;
/// This many points are enough for a forecast, even early in a period.
const BURST: f64 = 10.0;
const HOUR: f64 = 3_600_000.0;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Forecast {
    pub minutes: Option<u32>,
    pub used_percent: f64,
    pub resets_at: Option<Timestamp>,
    /// `None` if it lasts, or if that cannot be told.
    pub runs_out_at: Option<Timestamp>,
    pub outlook: Outlook,
    pub read_at: Timestamp,
    /// How much of the window's time has gone.
    pub elapsed_percent: Option<f64>,
    /// The recent pace.
    pub points_per_hour: Option<f64>,
    /// What can be used a day from now on and still last. No more than is left.
    pub points_per_day: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outlook {
    Lasts,
    RunsOut,
    UsedUp,
    TooFewReadings,
    /// The limit was reset after the last reading.
    Reset,
}

impl Forecast {
    /// Whether the readings are enough for a verdict.
    pub fn has_verdict(&self) -> bool {
        !matches!(self.outlook, Outlook::TooFewReadings | Outlook::Reset)
    }
}

/// One forecast for each window of the latest reading up to `now`, the shortest window first.
pub fn forecasts(history: &[QuotaPeriod<'_>], now: Timestamp) -> Vec<Forecast> {
    let latest = history.iter().map(QuotaPeriod::last_read).max();
    let current = history
        .iter()
        .filter(|period| Some(period.last_read()) == latest);
    let mut forecasts: Vec<Forecast> = current.map(|period| forecast(period, now)).collect();
    forecasts.sort_by_key(|forecast| forecast.minutes);
    forecasts.dedup_by_key(|forecast| forecast.minutes);
    forecasts
}

fn forecast(period: &QuotaPeriod<'_>, now: Timestamp) -> Forecast {
    let hours_from_now = |at: Timestamp| (at.as_millisecond() - now.as_millisecond()) as f64 / HOUR;
    // Hours from now, and the highest reading by then. Sessions that run at the same time log
    // outdated readings.
    let mut curve: Vec<(f64, f64)> = Vec::new();
    let oldest = period
        .last_read()
        .as_millisecond()
        .min(now.as_millisecond() - RECENT.as_millis() as i64);
    for reading in period
        .readings
        .iter()
        .filter(|reading| reading.millisecond >= oldest)
    {
        let highest = curve.last().map_or(0.0, |(_, used)| *used);
        curve.push((
            hours_from_now(reading.at()),
            highest.max(reading.used_percent.into()),
        ));
    }
    let used = curve.last().map_or(0.0, |(_, used)| *used);
    let mut forecast = Forecast {
        minutes: period.minutes,
        used_percent: used,
        resets_at: period.resets_at,
        runs_out_at: None,
        outlook: Outlook::TooFewReadings,
        read_at: period.last_read(),
        elapsed_percent: None,
        points_per_hour: None,
        points_per_day: None,
    };
    let (Some(minutes), Some(reset)) = (period.minutes, period.resets_at) else {
        return forecast;
    };
    let (left, length) = (hours_from_now(reset), f64::from(minutes) / 60.0);
    if left <= 0.0 {
        return Forecast {
            outlook: Outlook::Reset,
            ..forecast
        };
    }
    let (gone, rest) = ((length - left).max(0.0), (100.0 - used).max(0.0));
    forecast.elapsed_percent = Some(100.0 * gone / length);
    forecast.points_per_day = Some(rest / (left / 24.0).max(1.0));
    let in_hours = |hours: f64| {
        now.checked_add(SignedDuration::from_secs((hours * 3600.0) as i64))
            .ok()
    };
    if let Some((reached, _)) = curve.iter().find(|(_, used)| *used >= 100.0) {
        return Forecast {
            outlook: Outlook::UsedUp,
            runs_out_at: in_hours(*reached),
            ..forecast
        };
    }

    let full_span = f64::from((minutes / 5).clamp(PACE_MINUTES[0], PACE_MINUTES[1])) / 60.0;
    let age = period.began.map_or(gone, |began| -hours_from_now(began));
    let span = full_span.min(age);
    if curve.len() < LEAST_READINGS || span <= 0.0 || (span < full_span / 4.0 && used < BURST) {
        return forecast;
    }
    let rise = used - used_at(-span, (-age, 0.0), &curve);
    forecast.points_per_hour = Some(rise / span);
    let hours_to_limit = rest * span / rise;
    if hours_to_limit >= left {
        forecast.outlook = Outlook::Lasts;
    } else if rise >= LEAST_RISE {
        (forecast.outlook, forecast.runs_out_at) = (Outlook::RunsOut, in_hours(hours_to_limit));
    }
    forecast
}

/// Between two readings, and from the `start` of the period to the first, use is taken to be even.
fn used_at(hour: f64, start: (f64, f64), curve: &[(f64, f64)]) -> f64 {
    let next = curve.partition_point(|(at, _)| *at <= hour);
    let (from, low) = next
        .checked_sub(1)
        .map_or(start, |previous| curve[previous]);
    match curve.get(next) {
        Some((to, high)) => low + (high - low) * ((hour - from) / (to - from)).max(0.0),
        None => low,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::QuotaReadings;
    use crate::model::{Quota, Window};

    fn hour(hours: f64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + (hours * 3600.0) as i64).unwrap()
    }

    /// The outlook of a week that began at hour 0, and the hour at which it runs out.
    fn week(readings: &[(f64, f64)], now: f64) -> (Outlook, Option<f64>) {
        let reading = |&(at, used_percent): &(f64, f64)| Quota {
            at: hour(at),
            plan: None,
            windows: [
                Some(Window {
                    used_percent,
                    minutes: Some(10_080),
                    resets: Some(hour(168.0).as_second()),
                }),
                None,
            ],
        };
        let mut readings = QuotaReadings::of_session("s", readings.iter().map(reading));
        let forecast = forecasts(&readings.periods(), hour(now)).remove(0);
        let runs_out = forecast
            .runs_out_at
            .map(|at| at.duration_since(hour(0.0)).as_secs_f64() / 3600.0);
        (forecast.outlook, runs_out.map(f64::round))
    }

    #[test]
    fn the_last_day_sets_the_pace_and_not_the_whole_week() {
        let late_rush = [(10.0, 5.0), (48.0, 10.0), (60.0, 25.0), (72.0, 40.0)];
        assert_eq!(week(&late_rush, 72.0), (Outlook::RunsOut, Some(120.0)));
        let early_rush = [(10.0, 50.0), (48.0, 70.0), (60.0, 71.0), (72.0, 72.0)];
        assert_eq!(week(&early_rush, 72.0), (Outlook::Lasts, None));
    }

    #[test]
    fn a_pause_slows_the_pace_and_a_stale_reading_changes_nothing() {
        let readings = [(48.0, 10.0), (60.0, 25.0), (72.0, 40.0), (72.1, 39.0)];
        assert_eq!(week(&readings, 84.0), (Outlook::Lasts, None));
    }

    #[test]
    fn too_few_readings_or_too_little_time_give_no_verdict() {
        assert_eq!(
            week(&[(20.0, 80.0), (21.0, 90.0)], 21.0),
            (Outlook::TooFewReadings, None)
        );
        assert_eq!(
            week(&[(0.1, 1.0), (0.5, 3.0), (1.0, 5.0)], 1.0),
            (Outlook::TooFewReadings, None)
        );
    }

    #[test]
    fn a_burst_gets_a_verdict_at_once() {
        assert_eq!(
            week(&[(0.1, 1.0), (0.5, 12.0), (1.0, 25.0)], 1.0),
            (Outlook::RunsOut, Some(4.0))
        );
    }

    #[test]
    fn a_lasting_drop_is_a_reset_even_if_the_end_stays() {
        let readings = [
            (20.0, 90.0),
            (30.0, 100.0),
            (100.0, 0.0),
            (110.0, 1.0),
            (120.0, 2.0),
        ];
        assert_eq!(week(&readings, 120.0), (Outlook::Lasts, None));
    }

    #[test]
    fn a_limit_is_used_up_from_its_first_full_reading_until_its_reset() {
        let readings = [(20.0, 90.0), (30.0, 100.0), (31.0, 100.0)];
        assert_eq!(week(&readings, 40.0), (Outlook::UsedUp, Some(30.0)));
        assert_eq!(week(&readings, 169.0), (Outlook::Reset, None));
    }
}
