//! Sums of segments by source, tool, file and part of the instructions. They merge, so that a period
//! can be profiled a few sessions at a time.

use std::cmp::Reverse;
use std::hash::Hash;
use std::ops::AddAssign;

use foldhash::HashMap;
use serde::Serialize;

use super::stack::ContextOrigin;
use super::{BySource, CostSource, Trace};
use crate::catalog::Usd;
use crate::model::context::{Activity, Part};
use crate::model::{Tally, Thread};

/// A table that grows past twice this many rows keeps only this many, which bounds the memory.
const ROWS_KEPT: usize = 20_000;

/// What some segments add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct OutputFigures {
    /// The cost of carrying them through every request that read them.
    pub cost_usd: Usd,
    /// Their tokens, counted once for each of those requests.
    pub tokens_read: u64,
    /// Their tokens, counted once.
    pub tokens: u64,
    /// How often they entered a context. Polls are not counted here.
    pub calls: u64,
    /// Calls that only asked a running command for more output.
    pub polls: u64,
}

impl AddAssign for OutputFigures {
    fn add_assign(&mut self, other: Self) {
        self.cost_usd += other.cost_usd;
        self.tokens_read += other.tokens_read;
        self.tokens += other.tokens;
        self.calls += other.calls;
        self.polls += other.polls;
    }
}

#[derive(Debug, Serialize)]
pub struct SourceRow {
    pub source: CostSource,
    pub cost_usd: Usd,
    pub tokens_read: u64,
}

#[derive(Debug, Serialize)]
pub struct ToolRow {
    pub label: String,
    #[serde(flatten)]
    pub figures: OutputFigures,
}

#[derive(Debug, Serialize)]
pub struct FileRow {
    /// Relative to `project` if it is inside it.
    pub path: String,
    /// Empty for a file outside the project.
    pub project: String,
    #[serde(flatten)]
    pub figures: OutputFigures,
}

#[derive(Debug, Serialize)]
pub struct InstructionRow {
    pub part: Part,
    /// The file, skill or server, or nothing.
    pub name: String,
    /// Its average size in the requests that read it.
    pub tokens: u64,
    pub requests: u64,
    pub cost_usd: Usd,
}

/// The cost of each source. They add up to the cost of the requests exactly.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sources {
    pub cost: BySource<Usd>,
    tokens_read: BySource<u64>,
}

impl Sources {
    pub fn add(&mut self, trace: &Trace<'_>) {
        for segment in &trace.segments {
            self.cost[segment.origin.source()] += segment.cost;
            self.tokens_read[segment.origin.source()] += segment.tokens_read;
        }
        self.cost[CostSource::Generation] += trace.generation;
        self.cost[CostSource::Unattributed] += trace.unexplained;
    }

    /// Every source, most expensive first.
    pub fn rows(&self) -> Vec<SourceRow> {
        let row = |(source, cost_usd)| SourceRow {
            source,
            cost_usd,
            tokens_read: self.tokens_read[source],
        };
        let mut rows = Vec::from_iter(self.cost.iter().map(row));
        rows.sort_by_key(|row| Reverse((row.cost_usd, row.tokens_read)));
        rows
    }
}

impl AddAssign for Sources {
    fn add_assign(&mut self, other: Self) {
        self.cost += other.cost;
        self.tokens_read += other.tokens_read;
    }
}

/// The sums behind a profile.
#[derive(Debug, Default)]
pub struct Breakdown {
    pub totals: Tally,
    pub sources: Sources,
    tools: Sums<String>,
    /// By project and path.
    files: Sums<(String, String)>,
    /// Here `calls` counts the requests that read the part.
    instructions: Sums<(Part, String)>,
}

impl Breakdown {
    pub fn add(&mut self, trace: &Trace<'_>) {
        let (mut tools, mut files, mut instructions) =
            (Sums::default(), Sums::default(), Sums::default());
        // The position up to which the requests that read each part have been counted.
        let mut counted: HashMap<(Part, &str), usize> = HashMap::default();
        for segment in &trace.segments {
            let is_new = trace.selected.contains(&segment.first);
            if !is_new && segment.tokens_read == 0 {
                continue;
            }
            let mut figures = OutputFigures {
                cost_usd: segment.cost,
                tokens_read: segment.tokens_read,
                tokens: if is_new { segment.tokens } else { 0 },
                ..OutputFigures::default()
            };
            match segment.origin {
                ContextOrigin::Output {
                    tool, file, logged, ..
                } => {
                    let is_poll = logged.activity == Activity::Poll;
                    (figures.calls, figures.polls) =
                        ((is_new && !is_poll).into(), (is_new && is_poll).into());
                    tools.add(tool, figures);
                    if !file.is_empty() {
                        files.add(in_project(file, trace.thread), figures);
                    }
                }
                ContextOrigin::Instructions { part, name } => {
                    let counted = counted.entry((part, name)).or_insert(trace.selected.start);
                    let end = segment.end.min(trace.selected.end);
                    figures.calls = end.saturating_sub(segment.first.max(*counted)) as u64;
                    *counted = end.max(*counted);
                    instructions.add((part, name), figures);
                }
                _ => {}
            }
        }
        self.tools.absorb(tools, str::to_owned);
        self.files.absorb(files, |(project, path)| {
            (project.to_owned(), path.to_owned())
        });
        self.instructions
            .absorb(instructions, |(part, name)| (part, name.to_owned()));
        self.sources.add(trace);
        trace.thread.requests[trace.selected.clone()]
            .iter()
            .for_each(|request| self.totals += request);
    }

    pub fn merge(&mut self, other: Self) {
        self.totals += other.totals;
        self.sources += other.sources;
        self.tools.absorb(other.tools, |key| key);
        self.files.absorb(other.files, |key| key);
        self.instructions.absorb(other.instructions, |key| key);
    }

    pub fn tools(&self) -> Vec<ToolRow> {
        let row = |(label, figures): (&String, _)| ToolRow {
            label: label.clone(),
            figures,
        };
        self.tools.ranked().map(row).collect()
    }

    pub fn files(&self) -> Vec<FileRow> {
        let row = |((project, path), figures): (&(String, String), _)| FileRow {
            path: path.clone(),
            project: project.clone(),
            figures,
        };
        self.files.ranked().map(row).collect()
    }

    pub fn instructions(&self) -> Vec<InstructionRow> {
        let row = |((part, name), figures): (&(Part, String), OutputFigures)| InstructionRow {
            part: *part,
            name: name.clone(),
            tokens: figures.tokens_read / figures.calls.max(1),
            requests: figures.calls,
            cost_usd: figures.cost_usd,
        };
        self.instructions.ranked().map(row).collect()
    }
}

/// The project and the path within it, or no project for a file elsewhere. The worktrees of a
/// project have the same files.
pub(super) fn in_project<'a>(file: &'a str, thread: &'a Thread) -> (&'a str, &'a str) {
    let inside = file
        .strip_prefix(&thread.folder)
        .and_then(|rest| rest.strip_prefix(['/', '\\']));
    match inside.filter(|_| !thread.folder.is_empty()) {
        Some(path) => (&thread.project.name, path),
        None if file.starts_with(['/', '\\', '~']) || file.get(1..2) == Some(":") => ("", file),
        None => (&thread.project.name, file),
    }
}

#[derive(Debug)]
struct Sums<K>(HashMap<K, OutputFigures>);

impl<K> Default for Sums<K> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Hash + Ord> Sums<K> {
    fn add(&mut self, key: K, figures: OutputFigures) {
        *self.0.entry(key).or_default() += figures;
    }

    fn absorb<J>(&mut self, other: Sums<J>, key: impl Fn(J) -> K) {
        other
            .0
            .into_iter()
            .for_each(|(own, figures)| self.add(key(own), figures));
        if self.0.len() > 2 * ROWS_KEPT {
            let mut rows = Vec::from_iter(self.0.drain());
            rows.select_nth_unstable_by_key(ROWS_KEPT, |(_, figures)| Reverse(*figures));
            self.0.extend(rows.drain(..ROWS_KEPT));
        }
    }

    /// Most expensive first.
    fn ranked(&self) -> impl Iterator<Item = (&K, OutputFigures)> {
        let mut rows = Vec::from_iter(self.0.iter().map(|(key, figures)| (key, *figures)));
        rows.sort_unstable_by_key(|&(key, figures)| (Reverse(figures), key));
        rows.into_iter()
    }
}
