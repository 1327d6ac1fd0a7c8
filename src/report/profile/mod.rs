//! `profile` as tables, most expensive first.

mod chart;
mod session;

use serde::Serialize;

use super::{Column, Document, Report, Table, Tone, words};
use crate::catalog::Usd;
use crate::model::context::Part;
use crate::model::{Agent, Tally, names};
use crate::profile::{CostSource, FileRow, InstructionRow, Profile, SourceRow, ToolRow, WhatIf};

const BAR_WIDTH: f64 = 20.0;

#[derive(Debug, Serialize)]
pub struct ProfileReport {
    #[serde(flatten)]
    pub profile: Profile,
    /// The most rows of each table.
    #[serde(skip)]
    pub rows: usize,
}

impl Report for ProfileReport {
    const CSV_ROWS: &str = "tools";

    fn document(&self) -> Document {
        let profile = &self.profile;
        let mut document = Document::default();
        if profile.totals.requests == 0 {
            document.paragraph(words::nothing_found(&self.profile.coverage));
            return document;
        }
        self.describe(&mut document);
        // With --what-if, the tables are left out so that the answer is easy to find.
        if let Some(what_if) = &profile.what_if {
            describe_what_if(what_if, &profile.totals, &mut document);
            document.note(self.basis());
            return document;
        }
        document.table(self.sources());
        if let Some(session) = &profile.session {
            self.describe_session(session, &mut document);
        }
        self.list_tools(&mut document);
        self.list_files(&mut document);
        self.list_instructions(&mut document);
        self.close(&mut document);
        document
    }
}

impl ProfileReport {
    fn describe(&self, document: &mut Document) {
        let Profile {
            totals,
            period,
            zone,
            ..
        } = &self.profile;
        let ends = period.iter().flat_map(|period| [period.start, period.end]);
        let mut days = Vec::from_iter(ends.map(|at| zone.to_datetime(at).date().to_string()));
        days.dedup();
        document.heading(format!("Where the cost went, {}", days.join(" to ")));
        let scope = match &self.profile.session {
            Some(session) => {
                document.fact("Session", &session.session);
                if let Some(title) = &session.title {
                    document.fact("Title", words::title(title));
                }
                let branch = session
                    .branch
                    .as_ref()
                    .map(|branch| format!(", branch {branch}"));
                let repo =
                    (session.repo != session.project).then(|| format!(" ({})", session.repo));
                document.fact(
                    "Project",
                    format!(
                        "{}{}{}",
                        session.project,
                        repo.unwrap_or_default(),
                        branch.unwrap_or_default()
                    ),
                );
                words::count(session.turns.len(), "turn")
            }
            None => words::count(self.profile.sessions, "session"),
        };
        let requests = words::count(totals.requests as usize, "request");
        document.fact(
            "Total",
            Tone::Strong.on(format!("{} for {requests} in {scope}", words::cost(totals))),
        );
    }

    fn sources(&self) -> Table {
        let mut table = Table::new([
            Column::text("Source").wrapped(),
            Column::number("Cost"),
            Column::number("Share"),
            Column::text("").optional(),
        ]);
        let rows = self
            .profile
            .sources
            .iter()
            .filter(|row| row.cost_usd != Usd::ZERO || row.tokens_read > 0);
        for &SourceRow {
            source,
            cost_usd,
            tokens_read,
        } in rows
        {
            let [cost, percent] = cost_cells(cost_usd, tokens_read, &self.profile.totals);
            let bar = "█".repeat(
                (share(cost_usd, tokens_read, &self.profile.totals).clamp(0.0, 1.0) * BAR_WIDTH)
                    .round() as usize,
            );
            table.row([source_name(source).to_owned(), cost, percent, bar]);
        }
        table
    }

    /// Adds a table of the first `rows`, with a last row for the cost of the rest.
    fn list<T>(
        &self,
        document: &mut Document,
        columns: Vec<Column>,
        rows: &[T],
        cells: impl Fn(&T) -> Vec<String>,
        spent: impl Fn(&T) -> (Usd, u64),
    ) {
        if rows.is_empty() {
            return;
        }
        let width = columns.len();
        let mut table = Table::new(
            columns
                .into_iter()
                .chain([Column::number("Cost"), Column::number("Share")]),
        );
        let (shown, rest) = rows.split_at(self.rows.min(rows.len()));
        for row in shown {
            let (cost, tokens_read) = spent(row);
            table.row(cells(row).into_iter().chain(cost_cells(
                cost,
                tokens_read,
                &self.profile.totals,
            )));
        }
        if !rest.is_empty() {
            let mut cells = vec![String::new(); width];
            cells[0] = format!("{} more", words::thousands(rest.len()));
            cells.extend(cost_cells(
                rest.iter().map(|row| spent(row).0).sum(),
                rest.iter().map(|row| spent(row).1).sum(),
                &self.profile.totals,
            ));
            table.row(cells.into_iter().map(|cell| Tone::Quiet.on(cell)));
        }
        document.table(table);
    }

    fn list_tools(&self, document: &mut Document) {
        let tools = &self.profile.tools;
        let has_polls = tools
            .iter()
            .take(self.rows)
            .any(|tool| tool.figures.polls > 0);
        let mut columns = vec![
            Column::text("Output by tool or command").elided(),
            Column::number("Calls"),
        ];
        columns.extend(has_polls.then(|| Column::number("Polls").optional()));
        columns.push(Column::number("Tokens"));
        let cells = |ToolRow { label, figures }: &ToolRow| {
            let mut cells = vec![label.clone(), words::thousands(figures.calls)];
            cells.extend(has_polls.then(|| count_or_blank(figures.polls)));
            cells.push(words::tokens(figures.tokens));
            cells
        };
        self.list(document, columns, tools, cells, |tool| {
            (tool.figures.cost_usd, tool.figures.tokens_read)
        });
    }

    fn list_files(&self, document: &mut Document) {
        let columns = vec![
            Column::text("Output by file read").elided(),
            Column::number("Reads"),
            Column::number("Tokens"),
        ];
        let cells = |FileRow {
                         path,
                         project,
                         figures,
                     }: &FileRow| {
            let path = match names(project)
                .next_back()
                .filter(|_| self.profile.session.is_none())
            {
                Some(project) => format!("{project}/{path}"),
                None => path.clone(),
            };
            vec![
                path,
                words::thousands(figures.calls),
                words::tokens(figures.tokens),
            ]
        };
        self.list(document, columns, &self.profile.files, cells, |file| {
            (file.figures.cost_usd, file.figures.tokens_read)
        });
    }

    fn list_instructions(&self, document: &mut Document) {
        let columns = vec![
            Column::text("Instructions by part").elided(),
            Column::number("Tokens"),
            Column::number("Requests").optional(),
        ];
        let cells = |row: &InstructionRow| {
            vec![
                part_name(row.part, &row.name),
                words::tokens(row.tokens),
                words::thousands(row.requests),
            ]
        };
        self.list(
            document,
            columns,
            &self.profile.instructions,
            cells,
            |row| (row.cost_usd, row.tokens * row.requests),
        );
    }

    fn basis(&self) -> String {
        words::small_print(&self.profile.coverage, &self.profile.totals)
    }

    fn close(&self, document: &mut Document) {
        let profile = &self.profile;
        document.note(format!(
            "Every request pays again for the whole context, so a row's cost is that of all the requests that \
             read it. The split is an estimate from the logged token counts. {}",
            self.basis()
        ));
        let id = words::short_id(profile.costliest_session.as_deref().unwrap_or_default());
        // The limits that can be replayed are Codex's.
        let replay = match profile.coverage.agents.contains(&Agent::Codex) {
            true => "--what-if tool_output_token_limit=4000",
            false => "--what-if model=MODEL",
        };
        document.heading("Next").code(match profile.session {
            Some(_) => format!("spawnwise profile {id} {replay}"),
            None => format!(
                "spawnwise profile {id}    # the most expensive session\nspawnwise profile {replay}"
            ),
        });
    }
}

fn describe_what_if(what_if: &WhatIf, actual: &Tally, document: &mut Document) {
    let (outcome, saving) = (what_if.outcome, what_if.saving_usd);
    let difference = |amount: Usd, direction| {
        format!(
            "{amount} {direction} ({})",
            words::percent(amount.ratio(actual.cost))
        )
    };
    let verdict = match saving.cmp(&Usd::ZERO) {
        std::cmp::Ordering::Greater => difference(saving, "less"),
        std::cmp::Ordering::Less => difference(Usd::ZERO - saving, "more"),
        std::cmp::Ordering::Equal => "the same".to_owned(),
    };
    document.fact("With", what_if.settings.join("\n"));
    document.fact(
        "Estimate",
        Tone::Strong.on(format!("{}, which is {verdict}", outcome.cost_usd)),
    );
    if outcome.added_compactions > 0 {
        document.fact(
            "Compactions",
            format!(
                "{} more, paid for in the estimate",
                words::thousands(outcome.added_compactions)
            ),
        );
    }
    document.heading("This assumes");
    for assumption in &what_if.assumptions {
        document.bullet(assumption);
    }
}

/// A cost and its share of the total.
pub(super) fn cost_cells(cost: Usd, tokens_read: u64, totals: &Tally) -> [String; 2] {
    let shown = if totals.cost == Usd::ZERO {
        words::NONE.to_owned()
    } else {
        cost.to_string()
    };
    [shown, words::percent(share(cost, tokens_read, totals))]
}

/// By cost, or by input tokens where nothing has a price.
fn share(cost: Usd, tokens_read: u64, totals: &Tally) -> f64 {
    cost.ratio(totals.cost)
        .unwrap_or(tokens_read as f64 / totals.tokens.input.max(1) as f64)
}

fn count_or_blank(count: u64) -> String {
    if count == 0 {
        String::new()
    } else {
        words::thousands(count)
    }
}

pub fn source_name(source: CostSource) -> &'static str {
    match source {
        CostSource::Instructions => "Instructions, tools and skills",
        CostSource::Prompts => "Prompts",
        CostSource::ToolOutput => "Tool output, carried through later requests",
        CostSource::ModelHistory => "The model's earlier output, read again",
        CostSource::Inherited => "History copied into forks",
        CostSource::Summary => "Summaries from compactions",
        CostSource::Generation => "Generating output",
        CostSource::Unattributed => "Unattributed",
    }
}

pub fn part_name(part: Part, name: &str) -> String {
    match part {
        Part::Base => "The agent's own instructions".to_owned(),
        Part::BuiltInTools => "Built-in tools".to_owned(),
        Part::Environment => "Environment, permissions and modes".to_owned(),
        Part::InstructionFile => name.to_owned(),
        Part::SkillList => "The list of skills".to_owned(),
        Part::Skill => format!("Skill {name}"),
        Part::Plugins => "Plugins and apps".to_owned(),
        Part::McpServer => format!("Tools of MCP server {name}"),
        Part::Developer => "Developer instructions and hooks".to_owned(),
        Part::NotLogged => "Not in the log, such as tool definitions".to_owned(),
    }
}
