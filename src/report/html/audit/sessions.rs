//! Every session as a row that opens into its context, its threads and its findings.

use foldhash::HashMap;
use indexmap::IndexSet;

use super::timeline::Timeline;
use super::{ShortIds, agent_label, agents, context, lower_bounds};
use crate::audit::{Audit, Finding, Overview, SessionTotal};
use crate::catalog::PriceList;
use crate::ledger::{Coverage, Selection};
use crate::model::decision::Rulings;
use crate::model::{Provenance, Tally, Thread};
use crate::report::audit::{limits_of, points_column};
use crate::report::html::{CellExtras, Layout, PageBlock, PageCell, PageTable};
use crate::report::words::last_name;
use crate::report::{Column, words};

pub(super) const LEGEND: &str = "Open a session to see its context and its threads. The word under a subagent's model \
    or effort says where that value came from. In a timeline, each bar is a turn, and a dashed line marks a long \
    pause that was left out.";

/// All that one row is made from.
struct SessionRow<'a> {
    selection: Selection<'a>,
    total: &'a SessionTotal,
    root: &'a Thread,
    rulings: &'a Rulings,
    findings: Vec<&'a Finding>,
    /// What its logs lack, which makes its cost a lower bound.
    unlogged: Vec<String>,
}

pub(super) fn table(
    audit: &Audit,
    selection: Selection<'_>,
    prices: &PriceList,
    ids: &ShortIds<'_>,
) -> PageBlock {
    let overview = &audit.overview;
    let threads: HashMap<&str, &Thread> = selection
        .ledger
        .threads()
        .map(|thread| (thread.id.as_str(), thread))
        .collect();
    let mut findings: HashMap<&str, Vec<&Finding>> = HashMap::default();
    // A finding with a topic covers all sessions, so it is not listed under one.
    for finding in audit
        .findings
        .iter()
        .filter(|finding| finding.topic.is_none())
    {
        findings.entry(&finding.session).or_default().push(finding);
    }

    let mut columns = vec![
        Column::text("Session"),
        Column::text("Last used").optional(),
        Column::text("Repo and branch").elided(),
        Column::number("Threads").optional(),
        Column::number("Findings").optional(),
        Column::number("Tokens").optional(),
        Column::number("Subagents").optional(),
        Column::number("Cost"),
    ];
    let limits = limits_of(&overview.sessions);
    columns.extend(limits.iter().map(|limit| points_column(*limit).optional()));
    let mut table = PageTable::new(columns);
    for (rank, total) in overview.sessions.iter().enumerate() {
        let id = total.session.as_str();
        let Some(root) = threads.get(id) else {
            continue;
        };
        let findings = findings.remove(id).unwrap_or_default();
        let session = SessionRow {
            selection,
            total,
            root,
            rulings: &audit.rulings,
            findings,
            unlogged: lower_bounds::of_session(selection, root),
        };

        let origins = session.origins();
        let chart = context::chart(selection, root, prices, rank);
        let label = agent_label(audit, total.agent);
        let origin = match (
            origins.from_deleted_logs.requests,
            origins.from_imports.requests,
        ) {
            (0, 0) => "",
            (0, _) => "imported",
            _ => "log deleted",
        };
        let notes = [label.note.as_str(), origin]
            .into_iter()
            .filter(|note| !note.is_empty());
        let opener = CellExtras {
            opens: session.panel(overview, &origins, chart),
            anchor: id.to_owned(),
            keywords: session.keywords(),
            note: Vec::from_iter(notes).join(", "),
            ..label
        }
        .on(ids.of(id));
        let cells = [
            opener,
            overview.minute(total.last_request).into(),
            session.place(),
            words::thousands(total.threads).into(),
            words::thousands(session.findings.len()).into(),
            words::tokens(total.total.tokens.total()).into(),
            PageCell::noted(
                total.subagent_share(),
                session
                    .family()
                    .any(|thread| thread.missing_children > 0)
                    .then_some("logs missing"),
            ),
            session.cost(),
        ];
        table.row(
            cells
                .into_iter()
                .chain(total.points(&limits).map(PageCell::from)),
        );
    }
    table.into_block("sessions", Layout::List)
}

impl SessionRow<'_> {
    fn family(&self) -> impl Iterator<Item = &Thread> {
        self.selection.ledger.family(self.root)
    }

    /// `shop@fix-cart`, with the title under it.
    fn place(&self) -> PageCell {
        let text = words::session_name(&self.total.repo, self.total.branch.as_deref(), None);
        PageCell::noted(text, self.total.title.as_deref().map(words::title))
    }

    fn cost(&self) -> PageCell {
        let mark = (!self.unlogged.is_empty()).then_some(lower_bounds::MARK);
        PageCell::noted(words::cost(&self.total.total), mark)
    }

    /// The parts of its total that are not from the logs on disk.
    fn origins(&self) -> Coverage {
        let from = |provenance| -> Tally {
            let requests = self
                .family()
                .flat_map(|thread| self.selection.requests_of(thread));
            requests
                .filter(|request| request.provenance == provenance)
                .sum()
        };
        Coverage {
            from_deleted_logs: from(Provenance::DeletedLog),
            from_imports: from(Provenance::Import),
            ..Coverage::default()
        }
    }

    fn panel(
        &self,
        overview: &Overview,
        origins: &Coverage,
        chart: Option<PageBlock>,
    ) -> Vec<PageBlock> {
        let timeline = Timeline::new(
            self.family()
                .flat_map(|thread| &thread.turns)
                .copied()
                .collect(),
        );
        let ran = timeline.extent().map(|extent| {
            format!(
                "{} to {}",
                overview.minute(extent.start),
                overview.minute(extent.end)
            )
        });
        let has_remote = self.total.repo != self.total.project;
        let lower_bound = (!self.unlogged.is_empty()).then(|| {
            format!(
                "A lower bound. The logs lack {}.",
                self.unlogged.join(", and ")
            )
        });
        let facts = [
            ("Session", Some(self.root.id.clone())),
            ("Folder", Some(self.root.folder.clone())),
            ("Repo", has_remote.then(|| self.total.repo.to_string())),
            ("Title", self.total.title.clone()),
            ("Ran", ran),
            ("Cost", lower_bound),
        ];
        let mut blocks = vec![PageBlock::facts(
            facts
                .into_iter()
                .filter_map(|(label, text)| Some((label, text?))),
        )];
        blocks.extend(words::coverage(origins).map(PageBlock::note));
        blocks.extend(chart);
        blocks.push(agents::table(
            self.selection,
            self.root,
            &timeline,
            self.rulings,
        ));
        if !self.findings.is_empty() {
            let line =
                |finding: &&Finding| format!("{}: {}", finding.rule.name(), finding.sentence());
            let items = self.findings.iter().map(line).collect();
            blocks.push(PageBlock::fold(
                words::count(self.findings.len(), "finding"),
                vec![PageBlock::Bullets { items }],
            ));
        }
        blocks
    }

    /// What the filter finds it by, besides the text of its row.
    fn keywords(&self) -> String {
        let settings = self
            .family()
            .flat_map(|thread| agents::settings(self.selection, thread));
        let names = self
            .family()
            .flat_map(|thread| [Some(last_name(&thread.path)), thread.role.as_deref()]);
        let rules = self.findings.iter().map(|finding| finding.rule.name());
        let own = [self.root.folder.as_str(), &self.total.repo]
            .into_iter()
            .chain(self.total.title.as_deref());
        let keywords: IndexSet<String> =
            (names.flatten().chain(rules).chain(own).map(str::to_owned))
                .chain(settings.map(|setting| setting.join(":")))
                .collect();
        Vec::from_iter(keywords).join(" ")
    }
}
