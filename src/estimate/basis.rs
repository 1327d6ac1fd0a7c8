//! What one agent's piece of work is taken to cost on a setting.

use std::fmt;

use jiff::civil::Date;
use serde::Serialize;

use super::Error;
use super::history::History;
use crate::catalog::benchmarks::{Benchmark, Benchmarks};
use crate::catalog::models::Models;
use crate::catalog::{PriceList, Setting, Usd};
use crate::ledger::Ledger;

/// Where the costs of an estimate come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Index,
    Deepswe,
    History,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Index => "index",
            Self::Deepswe => "deepswe",
            Self::History => "history",
        })
    }
}

/// The cost of one piece of work on one setting.
#[derive(Clone, Debug, Serialize)]
pub struct UnitCost {
    pub setting: Setting,
    #[serde(rename = "cost_usd")]
    pub cost: Usd,
    /// The share of tasks that it solves, where the basis measures that.
    pub solved: Option<f64>,
    pub source: String,
}

/// The figures of one basis.
pub struct Costs<'a> {
    pub basis: Basis,
    figures: Figures<'a>,
}

enum Figures<'a> {
    Published(&'static Benchmark),
    Own(History<'a>),
}

impl<'a> Costs<'a> {
    pub fn index() -> Self {
        Self {
            basis: Basis::Index,
            figures: Figures::Published(&Benchmarks::built_in().index),
        }
    }

    pub fn deepswe() -> Self {
        Self {
            basis: Basis::Deepswe,
            figures: Figures::Published(&Benchmarks::built_in().deepswe),
        }
    }

    pub fn history(
        ledger: &Ledger,
        models: Models,
        prices: &'a PriceList,
        today: Date,
    ) -> Result<Self, Error> {
        let figures = Figures::Own(History::new(ledger, models, prices, today)?);
        Ok(Self {
            basis: Basis::History,
            figures,
        })
    }

    pub fn of(&self, setting: &Setting) -> Result<UnitCost, Error> {
        let no_data = |with_data| Error::NoData {
            basis: self.basis,
            setting: setting.clone(),
            with_data,
        };
        match &self.figures {
            Figures::Own(history) => history
                .cost(setting)
                .ok_or_else(|| no_data(history.settings())),
            Figures::Published(benchmark) => {
                let measured = || {
                    benchmark
                        .results
                        .iter()
                        .map(|r| r.setting.clone())
                        .collect()
                };
                let result = benchmark.get(setting).ok_or_else(|| no_data(measured()))?;
                Ok(UnitCost {
                    setting: setting.clone(),
                    cost: result.cost,
                    solved: (self.basis == Basis::Deepswe).then_some(result.score / 100.0),
                    source: format!("{}, {}", benchmark.source, benchmark.date_of(result)),
                })
            }
        }
    }

    /// What the figures are, and how far they can be trusted.
    pub fn assumption(&self) -> String {
        match &self.figures {
            Figures::Published(benchmark) => format!(
                "The unit of work is {} of {}. These are not your dollars: go by the ratios.",
                benchmark.cost_is,
                benchmark.citation()
            ),
            Figures::Own(history) => history.assumption(),
        }
    }
}
