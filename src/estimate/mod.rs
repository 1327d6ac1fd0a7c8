//! What work would cost before it is done, from published benchmarks or the user's own logs.

mod basis;
pub mod context;
mod history;
pub mod models;
pub mod plan;
pub mod rates;
pub mod retries;

use std::sync::LazyLock;

pub use basis::{Basis, Costs, Need, SettingOrigin};
use jiff::civil::Date;
use serde::Serialize;

use crate::catalog::benchmarks::Benchmarks;
use crate::catalog::successors::stand_in;
use crate::catalog::{PriceList, Setting, Usd};
use crate::error::{Hinted, nearest};

/// The cost of one piece of work on one setting.
#[derive(Clone, Debug, Serialize)]
pub struct UnitCost {
    pub setting: Setting,
    #[serde(rename = "cost_usd")]
    pub cost: Usd,
    /// The share of tasks that it solves, where the basis measures that.
    pub solved: Option<f64>,
    pub source: String,
    /// The setting whose figure this is, where `setting` has none of its own.
    pub stand_in: Option<Setting>,
}

/// Why there is no estimate. A figure is never made up.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the basis `{basis}` has no figure for {setting}")]
    NoData {
        basis: Basis,
        setting: Setting,
        with_data: Vec<Setting>,
    },
    #[error("the logs hold no subagent whose requests are all priced")]
    NoHistory,
    #[error("there is no price for `{model}`")]
    Unpriced { model: String, priced: Vec<String> },
}

impl Hinted for Error {
    fn hint(&self) -> Option<String> {
        Some(match self {
            Self::NoData { with_data, .. } => {
                let of_model = |settings: &[Setting]| {
                    let efforts: Vec<_> = settings.iter().map(|s| s.effort.as_str()).collect();
                    Some(format!(
                        "\n  {}: {}",
                        settings.first()?.model,
                        efforts.join(", ")
                    ))
                };
                let models = with_data
                    .chunk_by(|a, b| a.model == b.model)
                    .filter_map(of_model);
                format!(
                    "try another --basis (`history` needs a priced subagent in your logs), or a setting with data:{}",
                    String::from_iter(models)
                )
            }
            Self::NoHistory => "use --basis index-v5, index or deepswe".to_owned(),
            Self::Unpriced { model, priced } => {
                let guess = nearest(model, priced.iter().map(String::as_str));
                let guess = guess.map(|name| format!("did you mean `{name}`? "));
                format!(
                    "{}`spawnwise prices` lists the models with a price",
                    guess.unwrap_or_default()
                )
            }
        })
    }
}

/// The published cost of one coding task on `setting`, or on an earlier model of the same price.
pub fn task_cost(setting: &Setting) -> Option<Usd> {
    static PRICES: LazyLock<PriceList> = LazyLock::new(PriceList::built_in);
    let benchmark = &Benchmarks::built_in().deepswe;
    let earlier = || stand_in(benchmark, setting, &PRICES, Date::MAX);
    Some(benchmark.get(setting).or_else(earlier)?.cost)
}

/// The sentence that belongs with every figure made from [`task_cost`].
pub fn task_cost_basis() -> String {
    format!(
        "The estimate assumes that each agent run costs as much as one task of {}. A newer model gets the figure of its predecessor with the same price. \
         Your tasks may be much larger or smaller.",
        Benchmarks::built_in().deepswe.citation()
    )
}
