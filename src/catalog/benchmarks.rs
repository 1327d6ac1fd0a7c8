//! Published benchmark results: what a setting scored, and what that cost.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Setting, Usd};

/// The benchmarks that ship with this program.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Benchmarks {
    /// A broad index of ability, in points.
    pub index: Benchmark,
    /// The index's next version, whose scores and costs cannot be compared with those of `index`.
    pub index_v5: Benchmark,
    /// Coding tasks, in percent solved.
    pub deepswe: Benchmark,
    /// What the scores do not show, by model.
    #[serde(skip_serializing)]
    pub cautions: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Benchmark {
    pub title: String,
    pub source: String,
    pub date: Date,
    /// What a score counts, as a noun phrase.
    pub score_is: String,
    /// What a cost covers, as a noun phrase.
    pub cost_is: String,
    /// The results of each model, from its lowest effort to its highest.
    #[serde(skip_serializing)]
    pub results: Vec<Measurement>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Measurement {
    pub setting: Setting,
    pub score: f64,
    #[serde(rename = "cost_usd")]
    pub cost: Usd,
    /// The result's date, if it differs from the benchmark's.
    date: Option<Date>,
}

impl Benchmarks {
    pub fn built_in() -> &'static Self {
        static BUILT_IN: LazyLock<Benchmarks> = LazyLock::new(|| {
            toml::from_str(include_str!("../../data/benchmarks.toml"))
                .expect("a test parses this file")
        });
        &BUILT_IN
    }

    /// Every benchmark, the most recent first.
    pub fn all(&self) -> [&Benchmark; 3] {
        [&self.index_v5, &self.deepswe, &self.index]
    }

    /// The most recent benchmark that measured both settings, with their results.
    pub fn comparing(
        &self,
        one: &Setting,
        other: &Setting,
    ) -> Option<(&Benchmark, &Measurement, &Measurement)> {
        let mut all = self.all().into_iter();
        all.find_map(|benchmark| Some((benchmark, benchmark.get(one)?, benchmark.get(other)?)))
    }
}

impl Benchmark {
    pub fn get(&self, setting: &Setting) -> Option<&Measurement> {
        self.results
            .iter()
            .find(|result| result.setting == *setting)
    }

    pub fn date_of(&self, result: &Measurement) -> Date {
        result.date.unwrap_or(self.date)
    }

    /// The title with its source and date.
    pub fn citation(&self) -> String {
        format!("{} ({}, {})", self.title, self.source, self.date)
    }

    /// The result of the same model at the next lower effort.
    pub fn step_below(&self, result: &Measurement) -> Option<&Measurement> {
        self.results
            .iter()
            .take_while(|other| other.setting != result.setting)
            .filter(|other| other.setting.model == result.setting.model)
            .last()
    }

    /// The extra cost of each extra point, compared with the next lower effort. `None` without a
    /// gain.
    pub fn cost_of_one_more_point(&self, result: &Measurement) -> Option<Usd> {
        let below = self.step_below(result)?;
        // Scores have one decimal, so in tenths the division stays exact.
        let tenths = ((result.score - below.score) * 10.0).round().max(0.0) as u64;
        (result.cost - below.cost) * 10 / tenths
    }

    /// The results that cost less than `result`, cheapest first.
    pub fn cheaper_than(&self, result: &Measurement) -> Vec<&Measurement> {
        let cheaper = self.results.iter().filter(|other| other.cost < result.cost);
        let mut cheaper: Vec<_> = cheaper.collect();
        cheaper.sort_by_key(|other| other.cost);
        cheaper
    }

    /// The cheapest available setting that costs less than `setting` and scores at least as well.
    pub fn outclassing(
        &self,
        setting: &Setting,
        is_available: impl Fn(&Setting) -> bool,
    ) -> Option<&Measurement> {
        let result = self.get(setting)?;
        self.cheaper_than(result)
            .into_iter()
            .find(|other| other.score >= result.score && is_available(&other.setting))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(benchmark: &Benchmark, model: &str) -> Vec<String> {
        let results = benchmark
            .results
            .iter()
            .filter(|r| r.setting.model == model);
        let step = |result| benchmark.cost_of_one_more_point(result);
        results
            .map(|result| step(result).map_or("-".into(), |cost| cost.to_string()))
            .collect()
    }

    #[test]
    fn each_further_index_point_costs_more() {
        assert_eq!(
            steps(&Benchmarks::built_in().index, "gpt-6.1-sol"),
            ["-", "$10.00", "$50.00", "$110.00", "$310.00"]
        );
    }

    #[test]
    fn a_step_that_gains_nothing_has_no_price() {
        assert_eq!(
            steps(&Benchmarks::built_in().deepswe, "gpt-6.1-sol"),
            ["-", "$0.029", "$0.10", "-", "-"]
        );
    }

    #[test]
    fn a_setting_is_outclassed_only_by_one_that_is_available() {
        let better = |setting: &str, missing: &str| {
            let index = &Benchmarks::built_in().index_v5;
            let found = index.outclassing(&setting.parse().unwrap(), |s| s.model != missing);
            found.map(|result| result.setting.to_string())
        };
        assert_eq!(
            better("gpt-6-astra:xhigh", "").unwrap(),
            "gpt-6.2-sol:xhigh"
        );
        assert_eq!(
            better("gpt-6-astra:xhigh", "gpt-6.2-sol").unwrap(),
            "gpt-6.2-astra:medium"
        );
        assert_eq!(better("gpt-6.2-sol:medium", ""), None);
        assert_eq!(better("unmeasured:low", ""), None);
    }

    #[test]
    fn results_are_listed_once_and_in_order_of_effort() {
        for benchmark in Benchmarks::built_in().all() {
            for result in &benchmark.results {
                assert!(std::ptr::eq(
                    benchmark.get(&result.setting).unwrap(),
                    result
                ));
                let below = benchmark.step_below(result).map(|below| below.cost);
                assert!(
                    below.unwrap_or_default() < result.cost,
                    "{}",
                    result.setting
                );
            }
        }
    }
}
