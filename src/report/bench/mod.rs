//! The results of the `bench` commands.

mod advice;
mod run;
mod summary;
mod tables;
mod tasks;

use std::time::Duration;

pub use advice::Advice;
pub use summary::BenchReport;
pub use tasks::{Added, Drafted, Examples, Scanned};

use super::words::{NONE, duration, percent};
use super::{Document, Tone};
use crate::bench::warnings::Warning;
use crate::catalog::Usd;

pub(super) fn dollars(amount: Option<Usd>) -> String {
    amount.map_or(NONE.to_owned(), |amount| amount.to_string())
}

pub(super) fn seconds(seconds: f64) -> String {
    duration(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

pub(super) fn interval([low, high]: [f64; 2]) -> String {
    format!("{} to {}", percent(low), percent(high))
}

pub(super) fn warn(document: &mut Document, warnings: &[Warning]) {
    for warning in warnings {
        document.paragraph(Tone::Caution.on(format!("Warning: {}", warning.message)));
    }
}
