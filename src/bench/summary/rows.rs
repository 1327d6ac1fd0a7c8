//! The rows of a summary.

use serde::Serialize;

use super::figures::{Conversions, Efficiency, Paired, TrialFigures, Weights};
use crate::bench::arm::Arm;
use crate::bench::trial::Trial;
use crate::catalog::Setting;
use crate::model::Tally;

#[derive(Debug, Serialize)]
pub struct SettingRow {
    #[serde(flatten)]
    pub arm: Arm,
    #[serde(flatten)]
    pub figures: TrialFigures,
    pub repairs: Conversions,
    pub efficiency: Efficiency,
}

#[derive(Debug, Serialize)]
pub struct TaskRow<'a> {
    pub task: &'a str,
    #[serde(flatten)]
    pub figures: TrialFigures,
    pub repairs: Conversions,
    pub pairs: Vec<Pair>,
}

#[derive(Debug, Serialize)]
pub struct CellRow<'a> {
    pub task: &'a str,
    /// Its efficiency is relative to the other settings on this task.
    #[serde(flatten)]
    pub row: SettingRow,
    /// The cell with its extra trials, if it has any.
    pub extended: Option<TrialFigures>,
}

#[derive(Debug, Serialize)]
pub struct Pair {
    #[serde(serialize_with = "Arm::serialize_label")]
    pub first: Arm,
    #[serde(serialize_with = "Arm::serialize_label")]
    pub second: Arm,
    #[serde(flatten)]
    pub paired: Paired,
}

/// A first attempt on one setting and, where it fails, a repair on another. It is charged for both.
#[derive(Debug, Serialize)]
pub struct Strategy {
    #[serde(serialize_with = "Arm::serialize_label")]
    pub first: Arm,
    pub repair: Setting,
    #[serde(flatten)]
    pub figures: TrialFigures,
    pub repairs: Conversions,
    /// The comparison with starting on the repairing setting, if the experiment includes that
    /// setting.
    pub versus_at_once: Option<Paired>,
}

/// A weighted total. Other weights give another order, so it is never a conclusion.
#[derive(Debug, Serialize)]
pub struct Exploratory {
    pub weights: Weights,
    pub totals: Vec<WeightedTotal>,
}

#[derive(Debug, Serialize)]
pub struct WeightedTotal {
    #[serde(flatten)]
    pub arm: Arm,
    pub total: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct TrialRow<'a> {
    pub id: String,
    pub extra: bool,
    /// Whether the first attempt was complete.
    pub complete: bool,
    pub complete_with_related: bool,
    /// The usage of all the trial's attempts and setbacks.
    pub usage: Tally,
    /// Each attempt holds its findings and the path of its diff.
    #[serde(flatten)]
    pub trial: &'a Trial,
}
