//! The profile as an icicle chart: the total, its sources, and the commands or files of each.

use crate::catalog::{PriceList, Usd};
use crate::ledger::{Coverage, Selection};
use crate::profile::{CostSource, Profile, Profiler, SourceRow};
use crate::report::html::chart::{Chart, Frame, IcicleView};
use crate::report::html::{Layout, Page, PageBlock, PageTable};
use crate::report::profile::{part_name, source_name};
use crate::report::{Column, words};

/// The sources in the order in which a context is stacked, each with its colour and pattern.
pub(super) const SERIES: [(CostSource, usize); 8] = [
    (CostSource::Instructions, 2),
    (CostSource::Inherited, 4),
    (CostSource::Summary, 6),
    (CostSource::Prompts, 7),
    (CostSource::ModelHistory, 1),
    (CostSource::ToolOutput, 0),
    (CostSource::Unattributed, 5),
    (CostSource::Generation, 3),
];
/// A frame shows this many parts. One more frame holds the rest, and can be zoomed into.
const PARTS_SHOWN: usize = 8;
const MOST_PARTS: usize = 12 * PARTS_SHOWN;

/// A row of the profile.
struct Part {
    label: String,
    cost: Usd,
    tokens_read: u64,
    note: String,
}

/// What the size of a frame stands for.
#[derive(Clone, Copy)]
struct Measure {
    /// With no price at all, frames are sized by the tokens that requests read.
    is_cost: bool,
    total: f64,
}

pub(super) fn icicle(page: &mut Page, selection: Selection<'_>, prices: &PriceList) {
    let profiler = Profiler::of_period(selection, prices, None);
    let profile = profiler.finish(None, selection.zone().clone(), Coverage::default());
    let measure = Measure::of(&profile);
    let view = |name, outputs: fn(&Profile) -> Vec<Part>| {
        let parts = |source| match source {
            CostSource::ToolOutput => outputs(&profile),
            CostSource::Instructions => instructions(&profile),
            _ => Vec::new(),
        };
        IcicleView {
            name,
            root: measure.tree(&profile, parts),
        }
    };
    let mut views = vec![view("By command", commands)];
    if !profile.files.is_empty() {
        views.push(view("By file", files));
    }
    let titled = |view: &IcicleView| {
        [
            PageBlock::Heading {
                text: view.name.to_owned(),
            },
            as_table(view),
        ]
    };
    let tables = views.iter().flat_map(titled).collect();
    let method = match (measure.is_cost, profile.totals.unpriced_models.is_empty()) {
        (true, true) => "a box shows what that text cost over all the requests that read it",
        (true, false) => {
            "a box shows what that text cost over all the priced requests that read it"
        }
        (false, _) => {
            "a box shows the tokens of that text over all the requests that read it (no model here has a price)"
        }
    };
    page.section("Where the cost went")
        .push(PageBlock::Chart(Chart::Icicle { views }))
        .push(PageBlock::note(format!(
            "Every request reads the whole context again, so {method}. The split is an estimate from \
             the logged token counts. Select a box marked › to zoom in."
        )))
        .push(PageBlock::fold("As tables", tables));
}

impl Measure {
    fn of(profile: &Profile) -> Self {
        let is_cost = profile.totals.cost > Usd::ZERO;
        let measure = Self {
            is_cost,
            total: 0.0,
        };
        let total = profile
            .sources
            .iter()
            .map(|row| measure.size(&Part::from(row)))
            .sum();
        Self { is_cost, total }
    }

    fn size(self, part: &Part) -> f64 {
        match self.is_cost {
            true => part.cost.into(),
            false => part.tokens_read as f64,
        }
    }

    fn tree(self, profile: &Profile, parts_of: impl Fn(CostSource) -> Vec<Part>) -> Frame {
        let sources = profile.sources.iter().map(|row| Frame {
            series: SERIES
                .iter()
                .find(|(source, _)| *source == row.source)
                .map(|(_, series)| *series),
            ..self.frame(&row.into(), self.frames(&parts_of(row.source), 0))
        });
        let all = Vec::from_iter(profile.sources.iter().map(Part::from));
        let sources = sources.filter(|frame| frame.size > 0.0).collect();
        self.frame(&Part::sum("Total".to_owned(), &all), sources)
    }

    /// `before` is the number of larger parts that frames further out have shown.
    fn frames(self, parts: &[Part], before: usize) -> Vec<Frame> {
        let count = if parts.len() > PARTS_SHOWN + 1 {
            PARTS_SHOWN
        } else {
            parts.len()
        };
        let (shown, rest) = parts.split_at(count);
        let mut frames = Vec::from_iter(shown.iter().map(|part| self.frame(part, Vec::new())));
        let inner = match before + count {
            done if done < MOST_PARTS && !rest.is_empty() => self.frames(rest, done),
            _ => Vec::new(),
        };
        let label = format!("{} more", words::thousands(rest.len()));
        frames.push(self.frame(&Part::sum(label, rest), inner));
        frames.retain(|frame| frame.size > 0.0);
        frames
    }

    fn frame(self, part: &Part, parts: Vec<Frame>) -> Frame {
        let size = self.size(part);
        Frame {
            label: part.label.clone(),
            size,
            figure: match self.is_cost {
                true => part.cost.to_string(),
                false => words::tokens(part.tokens_read),
            },
            share: words::percent((self.total > 0.0).then(|| size / self.total)),
            note: part.note.clone(),
            series: None,
            parts,
        }
    }
}

impl Part {
    fn sum(label: String, parts: &[Self]) -> Self {
        Self {
            label,
            cost: parts.iter().map(|part| part.cost).sum(),
            tokens_read: parts.iter().map(|part| part.tokens_read).sum(),
            note: String::new(),
        }
    }
}

impl From<&SourceRow> for Part {
    fn from(row: &SourceRow) -> Self {
        Self {
            label: source_name(row.source).to_owned(),
            cost: row.cost_usd,
            tokens_read: row.tokens_read,
            note: String::new(),
        }
    }
}

fn commands(profile: &Profile) -> Vec<Part> {
    let parts = profile.tools.iter().map(|row| {
        let figures = row.figures;
        let polls = match figures.polls {
            0 => String::new(),
            polls => format!(" and {}", words::count(polls as usize, "poll")),
        };
        Part {
            label: row.label.clone(),
            cost: figures.cost_usd,
            tokens_read: figures.tokens_read,
            note: format!(
                "{} tokens from {}{polls}",
                words::tokens(figures.tokens),
                words::count(figures.calls as usize, "call")
            ),
        }
    });
    parts.collect()
}

/// The files, and the output that showed no file, so that they add up to all tool output.
fn files(profile: &Profile) -> Vec<Part> {
    let parts = profile.files.iter().map(|row| Part {
        label: match words::last_name(&row.project) {
            "" => row.path.clone(),
            project => format!("{project}/{}", row.path),
        },
        cost: row.figures.cost_usd,
        tokens_read: row.figures.tokens_read,
        note: format!(
            "{} tokens from {}",
            words::tokens(row.figures.tokens),
            words::count(row.figures.calls as usize, "read")
        ),
    });
    let mut parts = Vec::from_iter(parts);
    let shown = Part::sum(String::new(), &parts);
    let all = profile
        .sources
        .iter()
        .filter(|row| row.source == CostSource::ToolOutput);
    parts.splice(
        ..0,
        all.map(|all| Part {
            label: "Output that shows no file".to_owned(),
            cost: all.cost_usd - shown.cost,
            tokens_read: all.tokens_read.saturating_sub(shown.tokens_read),
            note: "searches, tests, diffs and other tools".to_owned(),
        }),
    );
    parts
}

fn instructions(profile: &Profile) -> Vec<Part> {
    let parts = profile.instructions.iter().map(|row| Part {
        label: part_name(row.part, &row.name),
        cost: row.cost_usd,
        tokens_read: row.tokens * row.requests,
        note: format!(
            "{} tokens in each of {}",
            words::tokens(row.tokens),
            words::count(row.requests as usize, "request")
        ),
    });
    parts.collect()
}

/// A view's innermost frames, including those too small to see. They add up to the total.
fn as_table(view: &IcicleView) -> PageBlock {
    let columns = [
        Column::text("Part").wrapped(),
        Column::text("Source").optional(),
        Column::text("Detail").optional(),
        Column::number("Amount"),
        Column::number("Share"),
    ];
    let mut table = PageTable::new(columns);
    for source in &view.root.parts {
        let mut waiting = vec![source];
        while let Some(frame) = waiting.pop() {
            waiting.extend(frame.parts.iter().rev());
            if frame.parts.is_empty() {
                let row = [
                    &frame.label,
                    &source.label,
                    &frame.note,
                    &frame.figure,
                    &frame.share,
                ];
                table.row(row.map(String::clone));
            }
        }
    }
    table.into_block("parts", Layout::List)
}
