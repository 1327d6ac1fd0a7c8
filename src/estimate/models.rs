//! Joins the model catalog with prices and benchmark results.

use jiff::civil::Date;
use serde::Serialize;

use super::rates::{Rate, days_old, old_prices};
use crate::catalog::benchmarks::{Benchmark, Benchmarks};
use crate::catalog::models::{Model, Models};
use crate::catalog::successors::Offer;
use crate::catalog::{PriceList, Setting, Usd};
use crate::policy::Policy;

#[derive(Debug, Serialize)]
pub struct Comparison {
    /// Where the list of models comes from.
    pub catalog: String,
    pub benchmarks: &'static Benchmarks,
    /// One for each model and effort.
    pub rows: Vec<ModelRow>,
    pub successors: Vec<Successor>,
    pub notices: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct ModelRow {
    pub model: String,
    pub effort: String,
    pub default_effort: bool,
    pub routes: Vec<String>,
    /// This and the next two are for a million tokens.
    pub input_usd: Option<Usd>,
    pub cached_input_usd: Option<Usd>,
    pub output_usd: Option<Usd>,
    pub price_source: Option<String>,
    pub index: Standing,
    pub deepswe: Standing,
    pub index_v5: Standing,
}

/// How a setting did on one benchmark. Every field is `None` if it was not measured.
#[derive(Debug, Default, Serialize)]
pub struct Standing {
    pub score: Option<f64>,
    pub cost_usd: Option<Usd>,
    /// The points gained over the next lower effort, and what each of them costs.
    pub gain: Option<f64>,
    pub point_cost_usd: Option<Usd>,
    /// The cheapest setting of the catalog that scores more and costs less.
    pub beaten_by: Option<Setting>,
    /// The cheapest setting of the catalog that scores the same and costs less.
    pub matched_by: Option<Setting>,
    pub source: Option<String>,
    pub date: Option<Date>,
}

/// A later model that could take the place of one that routes use.
#[derive(Debug, Serialize)]
pub struct Successor {
    pub routes: Vec<String>,
    pub model: String,
    pub successor: String,
    /// The successor's price as a multiple of the model's.
    pub input_price_ratio: Option<f64>,
    pub output_price_ratio: Option<f64>,
    pub benchmarked: bool,
}

impl Standing {
    fn on(benchmark: &Benchmark, setting: &Setting, models: &Models) -> Self {
        let Some(result) = benchmark.get(setting) else {
            return Self::default();
        };
        let mut cheaper = benchmark.cheaper_than(result);
        cheaper.retain(|other| models.get(&other.setting.model).is_some());
        let cheapest_that = |scores: fn(&f64, &f64) -> bool| {
            let found = cheaper
                .iter()
                .find(|other| scores(&other.score, &result.score));
            found.map(|other| other.setting.clone())
        };
        Self {
            score: Some(result.score),
            cost_usd: Some(result.cost),
            gain: benchmark
                .step_below(result)
                .map(|below| ((result.score - below.score) * 10.0).round() / 10.0),
            point_cost_usd: benchmark.cost_of_one_more_point(result),
            beaten_by: cheapest_that(f64::gt),
            matched_by: cheapest_that(f64::eq),
            source: Some(format!("{}, {}", benchmark.title, benchmark.source)),
            date: Some(benchmark.date_of(result)),
        }
    }
}

/// Compares `shown`, which are models of the catalog `models`.
pub fn compare(
    shown: &[&Model],
    models: &Models,
    policy: &Policy,
    prices: &PriceList,
    today: Date,
) -> Comparison {
    let benchmarks = Benchmarks::built_in();
    let offer = Offer {
        models,
        prices,
        day: today,
    };
    let routes = |uses: &dyn Fn(&Setting) -> bool| -> Vec<String> {
        let routes = policy.routes.values().filter(|route| uses(&route.setting));
        routes.map(|route| route.name.clone()).collect()
    };
    let (mut rows, mut successors) = (Vec::new(), Vec::new());
    for model in shown {
        let rate = Rate::find(prices, &model.name, today);
        rows.extend(model.efforts.iter().map(|effort| {
            let setting = Setting::new(&model.name, effort);
            ModelRow {
                default_effort: Some(effort) == model.default_effort.as_ref(),
                routes: routes(&|used| *used == setting),
                input_usd: rate.as_ref().map(|rate| rate.input_usd),
                cached_input_usd: rate.as_ref().map(|rate| rate.cached_input_usd),
                output_usd: rate.as_ref().map(|rate| rate.output_usd),
                price_source: rate.as_ref().map(Rate::citation),
                index: Standing::on(&benchmarks.index, &setting, models),
                deepswe: Standing::on(&benchmarks.deepswe, &setting, models),
                index_v5: Standing::on(&benchmarks.index_v5, &setting, models),
                model: setting.model,
                effort: setting.effort,
            }
        }));
        let routes = routes(&|used| used.model == model.name);
        for next in offer
            .successors(&model.name)
            .into_iter()
            .filter(|_| !routes.is_empty())
        {
            let pair = prices
                .price(next, today)
                .zip(prices.price(&model.name, today));
            successors.push(Successor {
                routes: routes.clone(),
                model: model.name.clone(),
                successor: next.to_owned(),
                input_price_ratio: pair.and_then(|(new, old)| new.input.ratio(old.input)),
                output_price_ratio: pair.and_then(|(new, old)| new.output.ratio(old.output)),
                benchmarked: benchmarks
                    .all()
                    .iter()
                    .flat_map(|b| &b.results)
                    .any(|r| r.setting.model == next),
            });
        }
    }
    let old_results = benchmarks
        .all()
        .iter()
        .map(|benchmark| benchmark.date)
        .min()
        .and_then(|day| days_old(day, today));
    let old_results = old_results.map(|days| {
        format!("The oldest benchmark results are {days} days old. `spawnwise bench` measures any model on your own code.")
    });
    Comparison {
        catalog: models.source.to_string(),
        benchmarks,
        rows,
        successors,
        notices: old_prices(prices, today)
            .into_iter()
            .chain(old_results)
            .collect(),
    }
}
