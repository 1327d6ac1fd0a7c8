//! What only the profile of one session shows.

use std::cmp::Reverse;

use super::{ProfileReport, chart, cost_cells};
use crate::catalog::Usd;
use crate::profile::{BRIEFING_TOKENS, CostlyOutput, SessionProfile, TurnCost};
use crate::report::{Column, Document, Table, words};

/// A script can be pages long, and its start is enough to recognise it.
const LONGEST_COMMAND: usize = 160;

impl ProfileReport {
    pub(super) fn describe_session(&self, session: &SessionProfile, document: &mut Document) {
        if session.context.len() > 1 {
            document.heading("The main agent's context in each request (^ prompt, C compaction)");
            document.code(chart::context(&session.context));
        }
        if session.turns.len() > 1 {
            document.paragraph(self.fresh_session(session));
        }
        self.list_turns(&session.turns, document);
        self.list_outputs(&session.outputs, document);
    }

    fn fresh_session(&self, session: &SessionProfile) -> String {
        let briefing = words::tokens(BRIEFING_TOKENS);
        let Some(fresh) = &session.fresh_session else {
            return format!(
                "A fresh session would not have paid off at any turn, if it needed {briefing} tokens to catch up."
            );
        };
        format!(
            "A fresh session at turn {} would have saved about {} ({}): {} fewer tokens in each of {}. \
             This assumes that it needs {briefing} tokens to catch up.",
            fresh.turn,
            fresh.saving_usd,
            words::percent(fresh.saving_usd.ratio(self.profile.totals.cost)),
            words::tokens(fresh.dropped_tokens),
            words::count(fresh.requests, "request"),
        )
    }

    /// The most expensive turns, in their own order.
    fn list_turns(&self, turns: &[TurnCost], document: &mut Document) {
        let mut ranked = Vec::from_iter(turns);
        ranked.sort_by_key(|turn| Reverse((turn.tally.cost, turn.tally.tokens.input)));
        let shown = self.rows.min(ranked.len());
        ranked[..shown].sort_by_key(|turn| turn.turn);
        let has_subagents = turns.iter().any(|turn| turn.subagents_usd > Usd::ZERO);
        let mut columns = vec![
            Column::text("Turn"),
            Column::text("Started").optional(),
            Column::number("Requests"),
            Column::number("Context at end"),
        ];
        columns.extend(has_subagents.then(|| Column::number("Subagents")));
        let cells = |turn: &&TurnCost| {
            let mut cells = vec![
                format!(
                    "{}{}",
                    turn.turn,
                    if turn.compactions > 0 { " C" } else { "" }
                ),
                self.profile
                    .zone
                    .to_datetime(turn.started)
                    .strftime("%m-%d %H:%M")
                    .to_string(),
                words::thousands(turn.tally.requests),
                words::tokens(turn.context_tokens),
            ];
            cells.extend(has_subagents.then(|| turn.subagents_usd.to_string()));
            cells
        };
        self.list(document, columns, &ranked, cells, |turn| {
            (turn.tally.cost, turn.tally.tokens.input)
        });
    }

    fn list_outputs(&self, outputs: &[CostlyOutput], document: &mut Document) {
        if outputs.is_empty() {
            return;
        }
        let has_subagents = outputs.iter().any(|output| output.path != outputs[0].path);
        let mut columns = vec![Column::text("Most expensive outputs").elided()];
        columns.extend(has_subagents.then(|| Column::text("Agent").optional()));
        columns.extend([
            Column::number("Turn"),
            Column::number("Tokens"),
            Column::number("Requests"),
            Column::number("Cost"),
        ]);
        let mut table = Table::new(columns);
        for output in outputs.iter().take(self.rows) {
            let mut cells = vec![title(output)];
            cells.extend(has_subagents.then(|| output.path.clone()));
            let [cost, _] = cost_cells(output.cost_usd, 0, &self.profile.totals);
            cells.extend([
                output.turn.to_string(),
                words::tokens(output.tokens),
                words::thousands(output.requests),
                cost,
            ]);
            table.row(cells);
        }
        document.table(table);
    }
}

fn title(output: &CostlyOutput) -> String {
    match (&output.command, &output.file) {
        (Some(command), _) => crate::report::terminal::elide(
            &Vec::from_iter(command.split_whitespace()).join(" "),
            LONGEST_COMMAND,
        ),
        (None, Some(file)) => format!("{} {file}", output.label),
        (None, None) => output.label.clone(),
    }
}
