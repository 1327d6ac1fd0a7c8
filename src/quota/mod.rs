//! Whether a subscription's quota will last, and what a point of it is worth.
//!
//! A *point* is one percent of a limit. Agents log the points used, as a whole number, beside each
//! request. `forecast` extends the recent readings to the reset. `worth` sets them against the
//! requests' list prices, and `change` compares one period's worth with those before it.

mod change;
mod forecast;
#[cfg(test)]
mod simulation;
mod spending;
mod status;
mod worth;

use std::cmp::Reverse;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

pub use change::LEAST_CHANGE_PERCENT;
use forecast::forecasts;
pub use forecast::{Forecast, Outlook, RECENT};
use spending::{QuotaSpending, Spend};
pub use status::Status;
use worth::{Estimate, Worth};

use crate::catalog::Usd;
use crate::ledger::{Coverage, Filter, QuotaPeriod, QuotaReadings, Selection, View};
use crate::store::StoreError;

#[derive(Debug, Serialize)]
pub struct QuotaReport {
    /// The time that the forecasts look ahead from.
    pub at: Timestamp,
    pub windows: Vec<Window>,
    /// Oldest first.
    pub periods: Vec<Period>,
    #[serde(flatten)]
    pub coverage: Coverage,
    #[serde(skip)]
    pub zone: TimeZone,
}

/// One limit, as it stands.
#[derive(Debug, Serialize)]
pub struct Window {
    #[serde(flatten)]
    pub forecast: Forecast,
    /// `points_per_day` at the latest known worth of a point.
    pub usd_per_day: Option<f64>,
    /// Those that ran in this period, with the most points first.
    pub sessions: Vec<SessionShare>,
}

#[derive(Debug, Serialize)]
pub struct SessionShare {
    pub session: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub repo: String,
    pub branch: Option<String>,
    /// The rises of the readings that it was the first to log.
    pub points: f64,
    pub cost_usd: Usd,
}

/// One limit between two resets.
#[derive(Debug, Serialize)]
pub struct Period {
    pub minutes: Option<u32>,
    pub resets_at: Option<Timestamp>,
    pub is_current: bool,
    /// The highest reading.
    pub used_percent: f64,
    /// Of the requests in these logs.
    pub cost_usd: Usd,
    /// `None` with too few readings.
    pub usd_per_point: Option<f64>,
    /// About a 95% interval.
    pub usd_per_point_range: Option<[f64; 2]>,
    /// The models that the readings can tell apart.
    pub models: Vec<ModelWorth>,
    /// The points that these logs do not account for. `None` if that cannot be told.
    pub elsewhere_points: Option<f64>,
    /// Against the earlier periods of the same plan. `None` if there is nothing to compare it with.
    pub change_percent: Option<f64>,
    /// The change is larger than rounding, the mix of models and use elsewhere can explain.
    pub changed: bool,
    /// The account was on another plan in the period before.
    pub is_new_plan: bool,
}

#[derive(Debug, Serialize)]
pub struct ModelWorth {
    pub model: String,
    pub usd_per_point: f64,
    pub usd_per_point_range: [f64; 2],
}

impl QuotaReport {
    /// The quota is the account's, so `filter` should name no project.
    pub fn new(view: &View<'_>, filter: &Filter, now: Timestamp) -> Result<Self, StoreError> {
        // A forecast uses the same readings, whatever period is asked for.
        let wider = Filter {
            since: filter.since.min(now.checked_sub(RECENT).ok()),
            ..filter.clone()
        };
        let gather =
            |selection: Selection<'_>| (QuotaReadings::of(selection), QuotaSpending::of(selection));
        let merge = |all: &mut (QuotaReadings, QuotaSpending), (readings, spending)| {
            all.0.merge(readings);
            all.1.merge(spending);
        };
        let ((mut readings, mut spending), coverage) = view.fold(&wider, gather, merge)?;
        spending.sort();
        let history = readings.periods();
        let periods = periods(&history, &spending, filter.since, now);
        let window = |forecast: Forecast| {
            let is_its = |minutes| minutes == forecast.minutes;
            let same_plan = periods.iter().rev().filter(|period| is_its(period.minutes));
            let mut has_left_plan = false;
            let worth = same_plan
                .take_while(|period| !std::mem::replace(&mut has_left_plan, period.is_new_plan))
                .find_map(|period| period.usd_per_point);
            let current = history
                .iter()
                .filter(|period| is_its(period.minutes))
                .max_by_key(|period| period.last_read());
            Window {
                usd_per_day: worth
                    .zip(forecast.points_per_day)
                    .map(|(worth, points)| worth * points),
                sessions: current
                    .map(|period| sessions(period, &spending))
                    .unwrap_or_default(),
                forecast,
            }
        };
        Ok(Self {
            at: now,
            windows: forecasts(&history, now).into_iter().map(window).collect(),
            periods,
            coverage,
            zone: filter.zone.clone(),
        })
    }
}

/// Spending is known only from `since` on.
fn periods(
    history: &[QuotaPeriod<'_>],
    spending: &QuotaSpending,
    since: Option<Timestamp>,
    now: Timestamp,
) -> Vec<Period> {
    let worths: Vec<Worth> = history
        .iter()
        .map(|period| Worth::of(period, spending))
        .collect();
    let changes = change::changes(history, &worths);
    let period = |(position, (period, worth)): (usize, (&QuotaPeriod<'_>, &Worth))| {
        let spends = spends_of(period, spending);
        let earlier = history[..position]
            .iter()
            .rfind(|other| other.minutes == period.minutes);
        let is_new_plan = earlier.is_some_and(|other| other.plan != period.plan);
        // After a change of plan, the first reading already holds what was used under the old one.
        let is_seen_whole = !is_new_plan && since <= period.began;
        let models = worth.by_model.iter().map(|(model, estimate)| ModelWorth {
            model: spending.models[usize::from(*model)].clone(),
            usd_per_point: estimate.value,
            usd_per_point_range: estimate.range(),
        });
        Period {
            minutes: period.minutes,
            resets_at: period.resets_at,
            is_current: period.resets_at > Some(now),
            used_percent: period.highest(),
            cost_usd: spending::cost(spends),
            usd_per_point: worth.overall.map(|estimate| estimate.value),
            usd_per_point_range: worth.overall.map(Estimate::range),
            models: models.collect(),
            elsewhere_points: worth
                .points_elsewhere(period.highest(), spends)
                .filter(|_| is_seen_whole),
            change_percent: changes[position].map(|change| change.percent),
            changed: changes[position].is_some_and(|change| change.is_real),
            is_new_plan,
        }
    };
    let all = history.iter().zip(&worths).enumerate();
    all.filter(|(_, (period, _))| Some(period.last_read()) >= since)
        .map(period)
        .collect()
}

/// The requests from the start of `period` to its last reading.
fn spends_of<'a>(period: &QuotaPeriod<'_>, spending: &'a QuotaSpending) -> &'a [Spend] {
    let first = period.readings[0].millisecond;
    let began = period
        .began
        .map_or(first, |at| at.as_millisecond().min(first));
    spending.between(began - 1, period.last_read().as_millisecond())
}

fn sessions(period: &QuotaPeriod<'_>, spending: &QuotaSpending) -> Vec<SessionShare> {
    let mut shares = spending.by_session(spends_of(period, spending));
    for (reading, rise) in period.rises() {
        if let Some(share) = shares.get_mut(period.session(reading)) {
            share.points += rise;
        }
    }
    let mut shares: Vec<SessionShare> = shares.into_values().collect();
    shares.sort_by_key(|share| Reverse((share.points.round() as u64, share.cost_usd)));
    shares
}
