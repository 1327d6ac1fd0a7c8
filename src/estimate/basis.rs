//! The assumed cost of one unit of work on a setting.

use std::fmt;

use jiff::civil::Date;
use serde::Serialize;

use super::history::ChildHistory;
use super::{Error, UnitCost};
use crate::catalog::benchmarks::{Benchmark, Benchmarks, Measurement};
use crate::catalog::models::Models;
use crate::catalog::successors::stand_in;
use crate::catalog::{PriceList, Setting};
use crate::ledger::Ledger;

/// Where the costs of an estimate come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Index,
    IndexV5,
    Deepswe,
    History,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Index => "index",
            Self::IndexV5 => "index-v5",
            Self::Deepswe => "deepswe",
            Self::History => "history",
        })
    }
}

/// A setting that an estimate needs a figure for.
#[derive(Clone, Copy, Debug)]
pub struct Need<'a> {
    pub setting: &'a Setting,
    pub origin: SettingOrigin,
}

/// Who chose a setting. This decides whether an earlier model with the same price may be used
/// instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingOrigin {
    /// The user asked about exactly this setting, so no other is used instead.
    Question,
    /// A route of the user's policy. A basis with its own figure is preferred to one that needs a
    /// substitute.
    Policy,
    /// Codex's default model, or a default route.
    Default,
}

/// The figures of one basis.
pub struct Costs<'a> {
    pub basis: Basis,
    figures: Figures<'a>,
}

enum Figures<'a> {
    Published(&'static Benchmark, &'a PriceList, Date),
    Own(ChildHistory<'a>),
}

impl<'a> Costs<'a> {
    /// `None` for the one basis that is not a benchmark.
    pub fn published(basis: Basis, prices: &'a PriceList, today: Date) -> Option<Self> {
        let benchmarks = Benchmarks::built_in();
        let benchmark = match basis {
            Basis::Index => &benchmarks.index,
            Basis::IndexV5 => &benchmarks.index_v5,
            Basis::Deepswe => &benchmarks.deepswe,
            Basis::History => return None,
        };
        let figures = Figures::Published(benchmark, prices, today);
        Some(Self { basis, figures })
    }

    pub fn history(
        ledger: &Ledger,
        models: Models,
        prices: &'a PriceList,
        today: Date,
    ) -> Result<Self, Error> {
        let figures = Figures::Own(ChildHistory::new(ledger, models, prices, today)?);
        Ok(Self {
            basis: Basis::History,
            figures,
        })
    }

    /// Whether this basis has a figure of its own for every setting that the user chose, and at
    /// least a stand-in for the rest.
    pub fn suits(&self, needs: &[Need]) -> bool {
        needs.iter().all(|&need| {
            self.of(need)
                .is_ok_and(|unit| unit.stand_in.is_none() || need.origin == SettingOrigin::Default)
        })
    }

    /// How many of `needs` have no figure at all.
    pub fn gaps(&self, needs: &[Need]) -> usize {
        needs.iter().filter(|&&need| self.of(need).is_err()).count()
    }

    pub fn of(&self, Need { setting, origin }: Need) -> Result<UnitCost, Error> {
        let no_data = |with_data| Error::NoData {
            basis: self.basis,
            setting: setting.clone(),
            with_data,
        };
        match self.figures {
            Figures::Own(ref history) => history
                .cost(setting)
                .ok_or_else(|| no_data(history.settings())),
            Figures::Published(benchmark, prices, today) => {
                let earlier = || {
                    stand_in(benchmark, setting, prices, today)
                        .filter(|_| origin != SettingOrigin::Question)
                };
                let measured = benchmark.results.iter().map(|other| other.setting.clone());
                let result = benchmark.get(setting).or_else(earlier);
                let result = result.ok_or_else(|| no_data(measured.collect()))?;
                Ok(self.unit(setting, benchmark, result))
            }
        }
    }

    fn unit(&self, setting: &Setting, benchmark: &Benchmark, result: &Measurement) -> UnitCost {
        UnitCost {
            setting: setting.clone(),
            cost: result.cost,
            solved: (self.basis == Basis::Deepswe).then_some(result.score / 100.0),
            source: format!("{}, {}", benchmark.source, benchmark.date_of(result)),
            stand_in: (result.setting != *setting).then(|| result.setting.clone()),
        }
    }

    /// What the figures are, and how far they can be trusted.
    pub fn assumption(&self) -> String {
        match &self.figures {
            Figures::Published(benchmark, ..) => format!(
                "One unit of work is {} of {}. Your tasks have a different size, so rely only on the ratios.",
                benchmark.cost_is,
                benchmark.citation()
            ),
            Figures::Own(history) => history.assumption(),
        }
    }
}
