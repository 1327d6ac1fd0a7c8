//! The lines on top of `watch`: the total, the budget, the quota and a count of the agents.

use std::time::Duration;

use jiff::Timestamp;

use super::Row;
use crate::audit::QuotaWindow;
use crate::catalog::Usd;
use crate::model::Tally;
use crate::quota::Forecast;
use crate::report::quota::short_outlook;
use crate::report::terminal::elide;
use crate::report::{Cell, Tone, words};
use crate::watch::{AgentState, Board, WatchScope, WatchedSession};

const LABEL_WIDTH: usize = 9;
const GAUGE_WIDTH: usize = 10;
/// From this share of a limit on, it is close.
const CLOSE: f64 = 0.8;

pub(super) fn rows(board: &Board, scope: &WatchScope, width: usize, now: Timestamp) -> Vec<Row> {
    let room = width.saturating_sub(LABEL_WIDTH);
    let (mut rows, only) = match (scope, &board.sessions[..]) {
        (_, []) => return waiting(scope, width),
        (WatchScope::All, all) => (
            vec![fact("Sessions", format!("{} active", all.len()))],
            None,
        ),
        (_, [session, ..]) => (vec![fact("Session", name(session, room))], Some(session)),
    };
    rows.push(fact("Total", Tone::Strong.on(total(board))));
    if let Some(session) = only {
        let unset = || Tone::Quiet.on("none");
        rows.push(fact("Budget", budget(session).unwrap_or_else(unset)));
    }
    let limit = board.max_quota_percent();
    match &board.quota {
        None => rows.push(fact("Quota", Tone::Quiet.on("no reading"))),
        Some(reading) => {
            let labels = ["Quota", ""].into_iter().zip(&reading.windows);
            rows.extend(labels.map(|(label, window)| fact(label, quota(window, limit, now))));
        }
    }
    let outlook = |window: &Forecast| {
        Some(format!(
            "{} {}",
            words::window(window.minutes),
            short_outlook(window, now)?
        ))
    };
    let outlooks: Vec<String> = board.account.forecasts.iter().filter_map(outlook).collect();
    if !outlooks.is_empty() {
        let runs_out = board
            .account
            .forecasts
            .iter()
            .any(|window| window.runs_out_at.is_some());
        rows.push(fact(
            "Forecast",
            if runs_out { Tone::Caution } else { Tone::Plain }.on(outlooks.join("; ")),
        ));
    }
    if let Some(tokens) = only.and_then(|session| session.agents.first()?.context_tokens) {
        rows.push(fact(
            "Context",
            format!(
                "{} tokens, read again by each request",
                words::tokens(tokens)
            ),
        ));
    }
    rows.push(census(board));
    rows
}

fn waiting(scope: &WatchScope, width: usize) -> Vec<Row> {
    let (wanted, place) = match scope {
        WatchScope::Project(root) => ("Waiting for a session in", root.display().to_string()),
        WatchScope::All => ("Waiting for a session", String::new()),
        WatchScope::Session(part) => ("Waiting for the logs of session", part.clone()),
    };
    vec![
        vec![Tone::Strong.on(wanted)],
        vec![elide(&place, width).into()],
    ]
}

fn fact(label: &str, value: impl Into<Cell>) -> Row {
    vec![format!("{label:LABEL_WIDTH$}").into(), value.into()]
}

/// The session's short id and its project, in `width` columns.
pub(super) fn name(session: &WatchedSession, width: usize) -> String {
    let id = words::short_id(&session.id);
    let project = elide(&session.project, width.saturating_sub(id.len() + 2));
    format!("{id}  {project}")
}

fn total(board: &Board) -> String {
    let sessions = || board.sessions.iter();
    let total: Tally = sessions().map(|session| &session.total).sum();
    let subagents: Tally = sessions().map(|session| &session.subagents).sum();
    let tokens = words::tokens(total.tokens.total());
    let spent = format!("{} for {tokens} tokens", words::cost(&total));
    if subagents.cost == Usd::ZERO {
        return spent;
    }
    let share = words::percent(subagents.cost.ratio(total.cost));
    format!("{spent}; subagents {} ({share})", words::cost(&subagents))
}

pub(super) fn budget(session: &WatchedSession) -> Option<Cell> {
    let limit = session.budget_usd?;
    let share = session.total.cost.ratio(limit).unwrap_or(1.0);
    let figures = format!("{} {} of {limit:#}", gauge(share), words::percent(share));
    Some(against_limit(figures, share))
}

fn quota(window: &QuotaWindow, limit: Option<f64>, now: Timestamp) -> Cell {
    let name = words::window(window.minutes);
    if window.has_reset {
        return Tone::Quiet.on(format!("the {name} limit was reset after the last reading"));
    }
    let used = window.used_percent;
    let mut figures = format!("{} {used:.0}% {name}", gauge(used / 100.0));
    let left = |reset: Timestamp| Duration::try_from(reset.duration_since(now)).ok();
    if let Some(left) = window.resets_at.and_then(left) {
        figures += &format!(", resets in {}", words::duration(left));
    }
    if let Some(limit) = limit {
        figures += &format!("; limit {limit}%");
    }
    against_limit(figures, used / limit.unwrap_or(100.0))
}

fn against_limit(figures: String, share: f64) -> Cell {
    match share {
        ..CLOSE => Tone::Plain.on(figures),
        ..1.0 => Tone::Caution.on(figures),
        _ => Tone::Bad.on(figures + "  ! reached"),
    }
}

fn gauge(share: f64) -> String {
    let full = (share.clamp(0.0, 1.0) * GAUGE_WIDTH as f64) as usize;
    "█".repeat(full) + &"░".repeat(GAUGE_WIDTH - full)
}

fn census(board: &Board) -> Row {
    let counts: Vec<String> = [AgentState::Working, AgentState::Idle, AgentState::Silent]
        .into_iter()
        .filter_map(|state| {
            let count = board.agents().filter(|agent| agent.state == state).count();
            (count > 0).then(|| format!("{count} {}", state.cell().text))
        })
        .collect();
    let mut row = fact("Agents", counts.join(", "));
    let strays = board.agents().filter(|agent| agent.off_policy.is_some());
    if let strays @ 1.. = strays.count() {
        row.push(Tone::Bad.on(format!("  ! {strays} off policy")));
    }
    row
}
