//! The lines that `notices = true` shows the user in the agent.

use std::fs::{self, File};
use std::io::ErrorKind;

use super::reservations::forget_old_files;
use super::{Hook, SessionSpending};
use crate::agents::codex::Home;
use crate::agents::hook::HookInput;
use crate::catalog::{Usd, thousands};
use crate::model::decision::Ruling;
use crate::model::{Agent, Request, Tally, Thread};
use crate::policy::{Reason, SessionState, spending_limits};

/// One folder for each session, with one empty file for each thing that it has been told.
const FOLDER: &str = "notices-v1";
const NEAR_LIMIT: f64 = 0.8;
const COSTLY_TURN_USD: f64 = 0.5;
/// A context this far above the one that a session begins with. With cached input at a tenth of the
/// price, a fresh session that reads a fifth of it again has paid for itself within a few requests.
const LARGE_GROWTH_TOKENS: u64 = 100_000;

/// Whether this session has yet to be told `what`. Creating a file decides, so of two hooks that run
/// at once only one shows it. Where nothing can be stored, the answer is always yes.
pub(super) fn is_first_time(home: &Home, input: &HookInput, what: &str) -> bool {
    let sessions = home.state_folder().join(FOLDER);
    let name = |text: &str| format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()));
    let folder = sessions.join(name(&input.session_id));
    if !folder.exists() {
        forget_old_files(&sessions);
    }
    fs::create_dir_all(&folder).is_err()
        || !File::create_new(folder.join(name(what)))
            .is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
}

impl Hook<'_> {
    pub(super) fn new_session_command(&self) -> &'static str {
        match self.context.agent {
            Agent::Codex => "/new",
            Agent::Claude => "/clear",
        }
    }

    fn note_once(&mut self, what: &str, line: String) {
        if self.policy.enforce.notices && is_first_time(self.context.home, self.input, what) {
            self.notices.push(line);
        }
    }

    pub(super) fn note_rewrite(&mut self, ruling: &Ruling, cuts_history: bool) {
        let name = ruling
            .asked
            .as_ref()
            .and_then(|asked| asked.task_name.as_deref())
            // Of a description in Claude Code, only the route is kept.
            .filter(|_| self.context.agent == Agent::Codex);
        let mut line = name.unwrap_or("The subagent").to_owned() + " runs";
        line.extend(ruling.given.as_ref().map(|given| format!(" on {given}")));
        line.extend(
            ruling
                .route
                .as_ref()
                .map(|route| format!(" (route {route})")),
        );
        let is_given = |model: &&String| {
            ruling
                .given
                .as_ref()
                .is_some_and(|given| given.starts_with(&format!("{model}:")))
        };
        line.extend(
            ruling
                .unaided_model
                .as_ref()
                .filter(|model| !is_given(model))
                .map(|model| format!(", not {model}")),
        );
        line.extend(cuts_history.then_some(", with less history than it asked for"));
        if self.policy.enforce.notices {
            self.notices.push(line + ".");
        }
    }

    /// Once when a limit is near, and once when it is reached. A raised limit gets both notices again.
    pub(super) fn note_limits(&mut self, state: SessionState) {
        let enforce = self.policy.enforce;
        let reached: Vec<_> = spending_limits(&enforce, state, 1.0).collect();
        for reason in spending_limits(&enforce, state, NEAR_LIMIT) {
            let consequence = match (reached.contains(&reason), enforce.stops_sessions()) {
                (false, _) => "That is at least 80% of the limit.",
                (true, true) => "The session stops here.",
                (true, false) => "This stops only new subagents: running agents keep spending.",
            };
            let limit = match reason {
                Reason::Budget { limit, .. } | Reason::DailyBudget { limit, .. } => {
                    limit.to_string()
                }
                Reason::Quota { limit, .. } => limit.to_string(),
                _ => continue,
            };
            let what = [reason.limit_key().unwrap_or_default(), &limit, consequence].join(" ");
            self.note_once(
                &what,
                format!("{} {consequence}", reason.reading().unwrap_or_default()),
            );
        }
    }

    pub(super) fn note_turn(&mut self, reading: &SessionSpending) {
        let ledger = &reading.ledger;
        let Some((root, turn)) = ledger
            .thread(&self.input.session_id)
            .and_then(|root| Some((root, root.turns.last()?)))
        else {
            return;
        };
        let in_turn = |thread: &Thread| -> Tally {
            thread
                .requests
                .iter()
                .filter(|request| request.at >= turn.start)
                .sum()
        };
        let (own, all) = (
            in_turn(root).cost,
            ledger
                .threads()
                .map(|thread| in_turn(thread).cost)
                .sum::<Usd>(),
        );
        if f64::from(all) >= COSTLY_TURN_USD {
            let children = (all > own).then(|| format!(", {} of it in subagents", all - own));
            let line = format!(
                "This turn cost {all}{}. The session has cost {} at list prices.",
                children.unwrap_or_default(),
                ledger.total().cost
            );
            self.note_once(&format!("turn {}", turn.start), line);
        }

        let own_requests = || {
            root.requests
                .iter()
                .filter(|request| request.kind == root.kind)
        };
        let size = |request: &Request| request.tokens.input;
        if let Some((first, last)) = own_requests().next().zip(own_requests().next_back())
            && size(last).saturating_sub(size(first)) >= LARGE_GROWTH_TOKENS
        {
            let line = format!(
                "Each request now reads {} tokens again; a fresh session begins with {}. If the next task is a new one, {} costs less.",
                thousands(size(last)),
                thousands(size(first)),
                self.new_session_command(),
            );
            self.note_once("large context", line);
        }
    }
}
