//! What a review would do.

use std::path::Path;

use serde::Serialize;

use crate::report::{Column, Document, Report, Table, words};
use crate::review::{LeftOut, Review};

/// `review --dry-run`
#[derive(Serialize)]
pub struct ReviewPreview<'a> {
    dry_run: bool,
    target: String,
    files: &'a [String],
    bytes: usize,
    not_examined: Vec<String>,
    left_out: &'a [LeftOut],
    resumed: Option<&'a Path>,
    reviewers: Vec<Planned>,
}

#[derive(Serialize)]
struct Planned {
    name: String,
    runs_on: String,
}

impl<'a> ReviewPreview<'a> {
    pub fn of(review: &'a Review) -> Self {
        let reviewer_lenses = review.reviewer_lenses().into_iter();
        Self {
            dry_run: true,
            target: review.packet.target.to_string(),
            files: &review.packet.files,
            bytes: review.packet.content.len(),
            not_examined: review.packet.left_out_lines(),
            left_out: &review.packet.left_out,
            resumed: review
                .earlier
                .as_ref()
                .map(|earlier| earlier.report.as_path()),
            reviewers: reviewer_lenses
                .map(|reading| Planned {
                    name: reading.name(),
                    runs_on: reading.reviewer.runs_on(),
                })
                .collect(),
        }
    }
}

impl Report for ReviewPreview<'_> {
    fn document(&self) -> Document {
        let mut table = Table::new([Column::text("Reviewer"), Column::text("Runs on").elided()]);
        for reviewer in &self.reviewers {
            table.row([&reviewer.name, &reviewer.runs_on]);
        }
        let size = format!(
            "{}, {} bytes",
            words::count(self.files.len(), "file"),
            words::thousands(self.bytes)
        );
        let mut document = Document::default();
        document
            .table(table)
            .fact("Target", &self.target)
            .fact("Size", size);
        for item in &self.not_examined {
            document.fact("Left out", item);
        }
        if let Some(earlier) = self.resumed {
            document.fact("Continues", format!("`{}`", earlier.display()));
        }
        document.note("Dry run: nothing was started.");
        document
    }
}
