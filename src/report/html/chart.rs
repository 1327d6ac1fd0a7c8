//! The charts of a page. Their numbers only place marks. The figures that people read come as text.

use jiff::civil::DateTime;
use serde::Serialize;

use super::PageCell;
use crate::catalog::Usd;

#[derive(Debug, Serialize)]
#[serde(tag = "chart", rename_all = "lowercase")]
pub(super) enum Chart {
    /// Dollars by day, stacked.
    Days {
        title: &'static str,
        series: Vec<Series>,
        days: Vec<Day>,
    },
    /// Wholes that are divided among the same series, one bar for each.
    Shares {
        series: Vec<Series>,
        bars: Vec<Shares>,
    },
    /// A percentage that holds from each time until the next.
    Steps {
        title: String,
        steps: Vec<(Clock, f64)>,
        peak: Peak,
    },
    /// A whole and its parts, in one or more ways of dividing it.
    Icicle { views: Vec<IcicleView> },
    /// The size of a context in each request, stacked by the page's `sources`.
    Context {
        /// The number of a request, from 1, its time, and its tokens from each source. A long
        /// session has only some of its requests here. Zeros at the end are left out.
        points: Vec<(usize, Clock, Vec<u64>)>,
        /// The numbers of the requests that follow a prompt.
        prompts: Vec<usize>,
        /// The numbers of the requests that follow a compaction.
        compactions: Vec<usize>,
    },
    /// Two estimates with their uncertainty in each row.
    Ranges {
        title: &'static str,
        unit: Unit,
        series: [&'static str; 2],
        rows: Vec<RangeRow>,
    },
    /// Completion against cost, cheapest first.
    Frontier {
        title: &'static str,
        points: Vec<Point>,
    },
}

/// An entry of a legend.
#[derive(Debug, Serialize)]
pub(super) struct Series {
    pub name: String,
    pub text: String,
}

/// The highest step of a chart.
#[derive(Debug, Serialize)]
pub(super) struct Peak {
    pub step: (Clock, f64),
    pub text: String,
    /// A link that follows `text`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<PageCell>,
}

#[derive(Debug, Serialize)]
pub(super) struct IcicleView {
    pub name: &'static str,
    pub root: Frame,
}

/// A box of an icicle chart.
#[derive(Debug, Serialize)]
pub(super) struct Frame {
    pub label: String,
    pub size: f64,
    pub figure: String,
    /// Of the root.
    pub share: String,
    pub note: String,
    /// Its colour, which its parts take too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub series: Option<usize>,
    pub parts: Vec<Frame>,
}

#[derive(Debug, Serialize)]
pub(super) struct Day {
    pub at: Clock,
    /// One for each series.
    pub values: Vec<f64>,
    pub total: String,
    pub text: String,
}

#[derive(Debug, Serialize)]
pub(super) struct Shares {
    pub label: &'static str,
    /// For each series, its share and that share in words.
    pub parts: Vec<(f64, String)>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Unit {
    /// From 0 to 1.
    Share,
    Seconds,
}

#[derive(Debug, Serialize)]
pub(super) struct RangeRow {
    pub label: String,
    pub ranges: [Range; 2],
}

#[derive(Debug, Serialize)]
pub(super) struct Range {
    pub low: f64,
    pub middle: f64,
    pub high: f64,
    pub text: String,
}

#[derive(Debug, Serialize)]
pub(super) struct Point {
    pub label: String,
    pub cost: Usd,
    pub completion: Range,
    pub on_frontier: bool,
}

/// A reading of the report's wall clock, as seconds since 1970. The script prints it as UTC, so a
/// page shows the same times wherever it is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(super) struct Clock(i64);

impl From<DateTime> for Clock {
    fn from(time: DateTime) -> Self {
        let epoch = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);
        Self(time.duration_since(epoch).as_secs())
    }
}
