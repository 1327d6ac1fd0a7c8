//! What a point was worth in list-price dollars during one period.
//!
//! A reading hides a fraction of a point, except at the moment when it goes up. So the requests
//! are added up from one rise to the next: over such a *step*, both points and dollars are known.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::spending::{self, QuotaSpending, Spend};
use crate::ledger::QuotaPeriod;

const LEAST_STEPS: usize = 4;
const LEAST_POINTS: f64 = 5.0;
/// If a step is worth less than this share of similar steps, we assume that part of it was used
/// elsewhere.
const LEAST_USUAL_SHARE: f64 = 0.6;
/// Steps are joined up to this size for telling models apart, so that rounding counts for little.
const BLOCK_POINTS: f64 = 3.0;
/// A model with less of the cost than this is not told apart.
const LEAST_MODEL_SHARE: f64 = 0.05;
/// A model's share must vary by this much between blocks, or any split would fit.
const LEAST_SHARE_RANGE: f64 = 0.4;
/// A model's worth is not given if its margin is a larger part of it than this.
const MOST_MODEL_MARGIN: f64 = 0.35;

/// A value, and the half-width of its 95% interval.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: f64,
    pub margin: f64,
}

impl Estimate {
    pub fn range(self) -> [f64; 2] {
        [
            (self.value - self.margin).max(0.0),
            self.value + self.margin,
        ]
    }
}

/// Dollars for a point.
#[derive(Clone, Debug, Default)]
pub(super) struct Worth {
    pub overall: Option<Estimate>,
    pub by_model: BTreeMap<u16, Estimate>,
    /// The steps that the estimates rest on.
    pub steps: Vec<QuotaStep>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct QuotaStep {
    pub points: f64,
    /// By model.
    pub usd: BTreeMap<u16, f64>,
    /// What the last request cost. Either end of a step is uncertain by about that much.
    last_usd: f64,
    /// The rise came after a silence, so it may all be from elsewhere.
    follows_silence: bool,
}

impl QuotaStep {
    pub fn total_usd(&self) -> f64 {
        self.usd.values().sum()
    }

    pub fn worth(&self) -> f64 {
        self.total_usd() / self.points
    }

    pub fn joined<'a>(steps: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut whole = Self::default();
        for step in steps {
            whole.points += step.points;
            for (model, usd) in &step.usd {
                *whole.usd.entry(*model).or_default() += usd;
            }
        }
        whole
    }

    pub fn share_of(&self, model: u16) -> f64 {
        self.usd
            .get(&model)
            .map_or(0.0, |usd| usd / self.total_usd())
    }

    fn main_model(&self) -> Option<u16> {
        let main = self
            .usd
            .iter()
            .max_by(|left, right| left.1.total_cmp(right.1));
        main.map(|(model, _)| *model)
    }
}

impl Worth {
    pub fn of(period: &QuotaPeriod<'_>, spending: &QuotaSpending) -> Self {
        let mut steps = steps(period, spending);
        // With sparse readings, every step follows a silence.
        if steps.iter().filter(|step| !step.follows_silence).count() >= LEAST_STEPS {
            steps.retain(|step| !step.follows_silence);
        }
        let mut worths: BTreeMap<Option<u16>, Vec<f64>> = BTreeMap::new();
        for step in &steps {
            worths
                .entry(step.main_model())
                .or_default()
                .push(step.worth());
        }
        let usual: BTreeMap<_, _> = worths
            .into_iter()
            .map(|(model, all)| (model, quantile(all, 0.6)))
            .collect();
        // One expensive request can make a step short by itself.
        steps.retain(|step| {
            step.worth() + step.last_usd / step.points
                >= LEAST_USUAL_SHARE * usual[&step.main_model()]
        });
        Self::from_steps(steps)
    }

    pub fn from_steps(steps: Vec<QuotaStep>) -> Self {
        let overall = ratio(&steps);
        let by_model = overall
            .map(|overall| by_model(&steps, overall))
            .unwrap_or_default();
        Self {
            overall,
            by_model,
            steps,
        }
    }

    /// Of the `used` points, those that `spends` cannot account for even at the low end of the worth.
    pub fn points_elsewhere(&self, used: f64, spends: &[Spend]) -> Option<f64> {
        let overall = self.overall.filter(|_| spending::are_priced(spends))?;
        let worth = |spend: &Spend| self.by_model.get(&spend.model).unwrap_or(&overall).value;
        let here: f64 = spends.iter().map(|spend| spend.usd / worth(spend)).sum();
        let doubt = 1.0 + here * overall.margin / overall.value;
        Some(if used - here > doubt {
            (used - here).round()
        } else {
            0.0
        })
    }
}

/// The steps in which priced requests were made.
fn steps(period: &QuotaPeriod<'_>, spending: &QuotaSpending) -> Vec<QuotaStep> {
    let (mut steps, mut start) = (Vec::new(), None);
    let mut highest = period.readings[0].used_percent;
    for pair in period.readings.windows(2) {
        let (before, reading) = (pair[0], pair[1]);
        if reading.used_percent <= highest {
            continue;
        }
        let points = f64::from(reading.used_percent - highest);
        highest = reading.used_percent;
        // The reading stops at 100, however much the last request took.
        let Some(start) = start
            .replace(reading.millisecond)
            .filter(|_| highest < 100.0)
        else {
            continue;
        };
        let spends = spending.between(start, reading.millisecond);
        let mut step = QuotaStep {
            points,
            usd: BTreeMap::new(),
            last_usd: spends.last().map_or(0.0, |spend| spend.usd),
            follows_silence: reading.follows_silence(before),
        };
        for spend in spends.iter().filter(|spend| spend.usd > 0.0) {
            *step.usd.entry(spend.model).or_default() += spend.usd;
        }
        steps.extend((!step.usd.is_empty() && spending::are_priced(spends)).then_some(step));
    }
    steps
}

pub(super) fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values
        .get((values.len() as f64 * share) as usize)
        .copied()
        .unwrap_or(0.0)
}

/// The ratio estimator (Cochran, *Sampling Techniques*, chapter 6), with the rounding of the two ends added.
fn ratio(steps: &[QuotaStep]) -> Option<Estimate> {
    let (whole, count) = (QuotaStep::joined(steps), steps.len() as f64);
    if steps.len() < LEAST_STEPS || whole.points < LEAST_POINTS {
        return None;
    }
    let value = whole.worth();
    let squares: f64 = steps
        .iter()
        .map(|step| (step.total_usd() - value * step.points).powi(2))
        .sum();
    let scatter = t_value(count - 1.0)? * (squares * count / (count - 1.0)).sqrt();
    let rounding = (steps.iter().map(|step| step.last_usd).sum::<f64>() / count).min(value);
    Some(Estimate {
        value,
        margin: scatter.hypot(rounding) / whole.points,
    })
}

fn t_value(degrees_of_freedom: f64) -> Option<f64> {
    Some(
        StudentsT::new(0.0, 1.0, degrees_of_freedom)
            .ok()?
            .inverse_cdf(0.975),
    )
}

/// Least squares of the points on each model's dollars.
fn by_model(steps: &[QuotaStep], overall: Estimate) -> BTreeMap<u16, Estimate> {
    let whole = QuotaStep::joined(steps);
    let models: Vec<u16> = whole
        .usd
        .keys()
        .copied()
        .filter(|&model| whole.share_of(model) >= LEAST_MODEL_SHARE)
        .collect();
    if let [only] = models[..] {
        return [(only, overall)].into();
    }
    let mut blocks: Vec<QuotaStep> = Vec::new();
    for step in steps {
        match blocks
            .last_mut()
            .filter(|block| block.points < BLOCK_POINTS)
        {
            Some(block) => *block = QuotaStep::joined([&*block, step]),
            None => blocks.push(step.clone()),
        }
    }
    // The rare models are taken to be worth the overall figure.
    let row = |block: &QuotaStep| {
        let usd: Vec<f64> = models
            .iter()
            .map(|model| block.usd.get(model).copied().unwrap_or(0.0))
            .collect();
        let rare = block.total_usd() - usd.iter().sum::<f64>();
        (usd, block.points - rare / overall.value)
    };
    let fitted =
        least_squares(&Vec::from_iter(blocks.iter().map(row)), models.len()).unwrap_or_default();
    let varies = |model| {
        let shares = || blocks.iter().map(|block| block.share_of(model));
        shares().fold(0.0, f64::max) - shares().fold(1.0, f64::min) >= LEAST_SHARE_RANGE
    };
    let worth = |(model, points_per_usd): (u16, Estimate)| {
        let (value, relative) = (
            1.0 / points_per_usd.value,
            points_per_usd.margin / points_per_usd.value,
        );
        let is_told = varies(model) && (0.0..=MOST_MODEL_MARGIN).contains(&relative) && value > 0.0;
        is_told.then_some((
            model,
            Estimate {
                value,
                margin: value * relative.max(overall.margin / overall.value),
            },
        ))
    };
    models
        .iter()
        .copied()
        .zip(fitted)
        .filter_map(worth)
        .collect()
}

/// The coefficients of `y = b · x` for rows of `(x, y)`, by Gauss-Jordan elimination on the normal equations.
fn least_squares(rows: &[(Vec<f64>, f64)], size: usize) -> Option<Vec<Estimate>> {
    let freedom = rows
        .len()
        .checked_sub(size)
        .filter(|freedom| *freedom >= 2)? as f64;
    // Each line is a row of XᵀX, then of the identity, then of Xᵀy.
    let line = |i: usize| {
        let products = (0..size).map(|j| rows.iter().map(|(x, _)| x[i] * x[j]).sum());
        let identity = (0..size).map(|j| f64::from(i == j));
        Vec::from_iter(
            products
                .chain(identity)
                .chain([rows.iter().map(|(x, y)| x[i] * y).sum::<f64>()]),
        )
    };
    let mut lines: Vec<Vec<f64>> = (0..size).map(line).collect();
    for pivot in 0..size {
        let scale = Some(lines[pivot][pivot]).filter(|scale| *scale > 1e-9)?;
        let unit: Vec<f64> = lines[pivot].iter().map(|value| value / scale).collect();
        for line in &mut lines {
            let factor = line[pivot];
            line.iter_mut()
                .zip(&unit)
                .for_each(|(value, unit)| *value -= factor * unit);
        }
        lines[pivot] = unit;
    }
    let fit = |x: &[f64]| {
        x.iter()
            .zip(&lines)
            .map(|(x, line)| x * line[2 * size])
            .sum::<f64>()
    };
    let variance = rows.iter().map(|(x, y)| (y - fit(x)).powi(2)).sum::<f64>() / freedom;
    let t = t_value(freedom)?;
    let estimate = |(i, line): (usize, &Vec<f64>)| Estimate {
        value: line[2 * size],
        margin: t * (variance * line[size + i]).sqrt(),
    };
    Some(lines.iter().enumerate().map(estimate).collect())
}
