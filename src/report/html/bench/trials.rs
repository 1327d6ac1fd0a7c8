//! The grid of tasks and settings, whose cells open to each trial's findings and diff.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::bench::summary::{BenchSummary, CellRow, TrialRow};
use crate::bench::trial::{ScopeRule, TrialAttempt};
use crate::report::bench::seconds;
use crate::report::html::{CellExtras, Layout, PageBlock, PageCell, PageTable};
use crate::report::{Column, Tone, words};

/// An agent that commits a build folder should not make the page too large to open.
const MOST_DIFF_KIB: usize = 128;

pub(super) fn grid(summary: &BenchSummary) -> PageBlock {
    let settings = summary
        .settings
        .iter()
        .map(|row| Column::number(row.arm.to_string()));
    let columns = [Column::text("Task").elided()].into_iter().chain(settings);
    let mut table = PageTable::new(columns);
    for cells in summary
        .cells
        .chunk_by(|left, right| left.task == right.task)
    {
        let task = PageCell::from(cells[0].task.to_owned());
        table.row(
            [task]
                .into_iter()
                .chain(cells.iter().map(|row| cell(summary, row))),
        );
    }
    table.into_block("tasks", Layout::Grid)
}

fn cell(summary: &BenchSummary, CellRow { task, row, .. }: &CellRow) -> PageCell {
    let is_here =
        |trial: &&TrialRow| trial.trial.slot.task == *task && trial.trial.slot.arm == row.arm;
    let attempts: Vec<PageBlock> = summary
        .trials
        .iter()
        .filter(is_here)
        .flat_map(attempts)
        .collect();
    if attempts.is_empty() {
        return words::NONE.to_owned().into();
    }
    let figures = &row.figures;
    let mut note = words::cost(&figures.usage);
    if figures.complete_with_related != figures.complete {
        note += &format!(", {} with related files", figures.complete_with_related);
    }
    let text = format!("{task} on {}", row.arm);
    CellExtras {
        note,
        share: Some(figures.complete as f64 / figures.trials.max(1) as f64),
        opens: [PageBlock::Heading { text }]
            .into_iter()
            .chain(attempts)
            .collect(),
        ..CellExtras::default()
    }
    .on(format!("{}/{}", figures.complete, figures.trials))
}

fn attempts(row: &TrialRow) -> Vec<PageBlock> {
    let extra = if row.extra { " (extra)" } else { "" };
    let name = format!("Trial {}{extra}", row.trial.slot.repeat);
    let first = row
        .trial
        .first
        .iter()
        .map(|first| card(name.clone(), first));
    let repair =
        |repair: &TrialAttempt| card(format!("{name}, repair on {}", repair.setting), repair);
    first.chain(row.trial.repairs.iter().map(repair)).collect()
}

fn card(title: String, attempt: &TrialAttempt) -> PageBlock {
    let (verdict, tone) =
        match [ScopeRule::Strict, ScopeRule::Related].map(|rule| attempt.axes.complete(rule)) {
            [true, _] => ("Complete", Tone::Good),
            [false, true] => ("Related", Tone::Caution),
            [false, false] => ("Failed", Tone::Bad),
        };
    let met = attempt
        .contracts
        .iter()
        .filter(|contract| contract.passed)
        .count();
    let mut blocks = vec![PageBlock::note(format!(
        "{met} of {} met, in {}, for {} tokens and {}",
        words::count(attempt.contracts.len(), "contract"),
        seconds(attempt.whole_seconds),
        words::tokens(attempt.usage.tokens.total()),
        words::cost(&attempt.usage),
    ))];
    if !attempt.findings.is_empty() {
        let facts = attempt.findings.iter();
        blocks.push(PageBlock::facts(
            facts.map(|finding| (finding.axis.to_string(), &finding.message)),
        ));
    }
    let changes = &attempt.changes;
    blocks.push(match changes.files.len() {
        0 => PageBlock::note("No file was changed."),
        files => PageBlock::fold(
            format!(
                "Diff: {}, +{} −{}",
                words::count(files, "file"),
                changes.lines_added,
                changes.lines_removed
            ),
            diff(&attempt.diff),
        ),
    });
    PageBlock::Card {
        figure: verdict.to_owned(),
        tone,
        title,
        blocks,
    }
}

fn diff(path: &Path) -> Vec<PageBlock> {
    let most = MOST_DIFF_KIB << 10;
    let remark = |text| PageBlock::paragraph(Tone::Caution, text);
    match beginning(path, most + 1) {
        Err(error) => vec![remark(format!("Cannot read {}: {error}", path.display()))],
        Ok(bytes) => {
            let text = String::from_utf8_lossy(&bytes[..bytes.len().min(most)]).into_owned();
            let cut = (bytes.len() > most).then(|| {
                remark(format!(
                    "Cut after {MOST_DIFF_KIB} KiB. All of it is in {}",
                    path.display()
                ))
            });
            [PageBlock::Diff { text }].into_iter().chain(cut).collect()
        }
    }
}

fn beginning(path: &Path, length: usize) -> io::Result<Vec<u8>> {
    // Results may come from elsewhere, and a link could draw a private file into a page that is shared.
    if !fs::symlink_metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?
        .take(length as u64)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
