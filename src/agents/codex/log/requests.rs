//! Lists the requests of one log, from its usage records and its running totals.
//!
//! Where a request has a record, the `token_count` beside it only repeats it. We call that an echo.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::counter::{Count, Counter};
use super::header::Beginning;
use super::record::Response;
use super::speaker::Speaker;
use crate::catalog::Tokens;
use crate::model::{
    Compaction, Conditions, Digest, Evidence, Kind, LoggedRequest, SideRequest, stable_key,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct RequestLog {
    pub beginning: Beginning,
    /// What the next request runs on.
    pub conditions: Conditions,
    pub counter: Counter,
    pub turn: OpenTurn,
    /// The usage of the last record, until its echo has come.
    unechoed: Option<Tokens>,
    /// That record belongs to the current turn.
    echo_is_due: bool,
    just_compacted: bool,
    /// Positions of the answered turns whose total did not move. They are requests if the thread
    /// turns out to have several writers.
    unmoved: Vec<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct OpenTurn {
    /// A hash of its id.
    key: u64,
    /// The position of its first request.
    first: usize,
    /// It was brought in from another tool, and is not Codex's spend.
    is_imported: bool,
    /// The digest's last repeat key is this turn's.
    has_repeat_key: bool,
    /// Tracked only until the model's first output in the turn.
    pub last_speaker: Option<Speaker>,
}

impl RequestLog {
    pub fn is_in_turn(&self, turn: &str) -> bool {
        self.turn.key == stable_key(turn.as_bytes(), &[])
    }

    pub fn enter_turn(&mut self, digest: &Digest, turn: &str) {
        self.turn = OpenTurn {
            key: stable_key(turn.as_bytes(), &[]),
            first: digest.requests.len(),
            is_imported: turn.starts_with("external-import-turn-"),
            ..OpenTurn::default()
        };
        self.echo_is_due = false;
    }

    /// Notes that the digest was emptied, because all so far was an ancestor's.
    pub fn forget_copied(&mut self) {
        self.counter.disown();
        self.unmoved.clear();
        (self.turn.first, self.turn.has_repeat_key) = (0, false);
    }

    pub fn expect_echo(&mut self, tokens: Tokens) {
        (self.unechoed, self.echo_is_due) = (Some(tokens), true);
    }

    pub fn record(
        &mut self,
        digest: &mut Digest,
        at: Timestamp,
        response: Response,
        names_thread: bool,
    ) {
        let key = response_key(at, &response);
        // A record that names its thread is in no other thread's log, unless the whole log was copied.
        if !names_thread || digest.shared_keys.is_empty() {
            digest.shared_keys.push(key);
        }
        let mut request = self.request(digest, at, response.tokens, key, Evidence::Record);
        if response.model.is_some() && response.model != self.conditions.model {
            let conditions = Conditions {
                model: response.model,
                ..self.conditions.clone()
            };
            request.conditions = intern(digest, &conditions);
        }
        match self.last_of_turn(digest) {
            // The echo came first.
            Some(count) if count.evidence == Evidence::Count && count.tokens == request.tokens => {
                request.follows_compaction = count.follows_compaction;
                *count = request;
                (self.unechoed, self.echo_is_due) = (None, false);
            }
            _ => self.push(digest, request),
        }
    }

    pub fn guardian(digest: &mut Digest, at: Timestamp, response: Response) {
        let (key, tokens) = (response_key(at, &response), response.tokens);
        let mut guardian = Self::default();
        guardian.conditions.model = response.model;
        let request = guardian.request(digest, at, tokens, key, Evidence::Record);
        digest.side_requests.push(SideRequest {
            request,
            kind: Kind::Guardian,
            thread: None,
        });
    }

    pub fn count(&mut self, digest: &mut Digest, at: Timestamp, count: Count, may_be_copied: bool) {
        let is_first = !self.counter.has_total();
        let step = self.counter.step(count);
        self.correct_for_other_writers(digest, &step.retracted_jumps);
        let is_answered = self.turn.last_speaker == Some(Speaker::Model);
        let is_unmoved = step.is_repeat && is_answered && self.last_of_turn(digest).is_none();
        let tokens = step
            .request
            .or(count.last.filter(|last| is_unmoved && last.total() > 0));
        let Some(tokens) = tokens.filter(|_| !self.turn.is_imported) else {
            return;
        };
        let is_echo =
            (self.unechoed.take() == Some(tokens)) | std::mem::take(&mut self.echo_is_due);
        let repeat_key = count_key(0, count.total, tokens);
        // Where its first request is refused, a log that continues another repeats that one's last count.
        let may_be_repeat =
            is_first && self.beginning.continues_history && !is_answered && !is_echo;
        if may_be_repeat && (self.beginning.has_records || self.turn.last_speaker.is_some()) {
            return;
        }
        // A fork can begin at the end of any turn.
        if std::mem::replace(&mut self.turn.has_repeat_key, true) {
            digest.repeat_keys.pop();
        }
        digest.repeat_keys.push(repeat_key);
        if is_echo {
            return;
        }

        let key = match may_be_repeat {
            true => repeat_key,
            false => count_key(self.turn.key, count.total, tokens),
        };
        let mut request = self.request(digest, at, tokens, key, Evidence::Count);
        request.may_be_copied = may_be_copied || may_be_repeat;
        if is_unmoved {
            self.counter.expect_second_series();
        }
        if is_unmoved && !self.counter.has_several_writers() {
            request.evidence = Evidence::Retracted;
            self.unmoved.push(digest.requests.len());
        }
        self.push(digest, request);
        if let Some(tokens) = step.unlogged {
            let key = growth_key(count.total);
            let mut growth = self.request(digest, at, tokens, key, Evidence::Growth);
            growth.may_be_copied = may_be_copied;
            self.push(digest, growth);
        }
    }

    fn correct_for_other_writers(&mut self, digest: &mut Digest, retracted_jumps: &[Tokens]) {
        for key in retracted_jumps.iter().copied().map(growth_key) {
            if let Some(growth) = digest
                .requests
                .iter_mut()
                .rfind(|request| request.key == key)
            {
                growth.evidence = Evidence::Retracted;
            }
        }
        if self.counter.has_several_writers() {
            for position in self.unmoved.drain(..) {
                digest.requests[position].evidence = Evidence::Count;
            }
        }
    }

    /// A compaction's request is the one just before it. On the server it has no `token_count`.
    pub fn compacted(&mut self, digest: &mut Digest, on_server: bool) {
        let is_logged = !on_server || self.echo_is_due;
        match self.last_of_turn(digest) {
            Some(request) if is_logged => {
                request.compaction = Some(match on_server {
                    true => Compaction::Server,
                    false => Compaction::Local,
                });
            }
            _ => digest.unlogged_compactions += u32::from(on_server),
        }
        if on_server {
            (self.unechoed, self.echo_is_due) = (None, false);
        }
        self.just_compacted = true;
    }

    pub fn current_conditions(&self, digest: &mut Digest) -> u32 {
        intern(digest, &self.conditions)
    }

    fn request(
        &self,
        digest: &mut Digest,
        at: Timestamp,
        tokens: Tokens,
        key: u64,
        evidence: Evidence,
    ) -> LoggedRequest {
        LoggedRequest {
            at,
            tokens,
            extras: Default::default(),
            key,
            conditions: self.current_conditions(digest),
            evidence,
            compaction: None,
            follows_compaction: self.just_compacted,
            may_be_copied: false,
            is_undercounted: false,
        }
    }

    fn push(&mut self, digest: &mut Digest, request: LoggedRequest) {
        self.just_compacted &= request.evidence == Evidence::Retracted;
        digest.requests.push(request);
    }

    fn last_of_turn<'a>(&self, digest: &'a mut Digest) -> Option<&'a mut LoggedRequest> {
        digest.requests.get_mut(self.turn.first..)?.last_mut()
    }
}

fn intern(digest: &mut Digest, conditions: &Conditions) -> u32 {
    let known = &mut digest.conditions;
    let position = known.iter().rposition(|known| **known == *conditions);
    position.unwrap_or_else(|| {
        known.push(Arc::new(conditions.clone()));
        known.len() - 1
    }) as u32
}

/// Some providers give every response the same id, or none.
fn response_key(at: Timestamp, response: &Response) -> u64 {
    let Tokens {
        input,
        cached,
        output,
        ..
    } = response.tokens;
    let time = if response.id.is_empty() {
        at.as_millisecond()
    } else {
        0
    };
    stable_key(
        response.id.as_bytes(),
        &[input, cached, output, time as u64],
    )
}

fn count_key(turn: u64, total: Tokens, last: Tokens) -> u64 {
    let numbers = [
        turn,
        total.input,
        total.cached,
        total.output,
        last.input,
        last.output,
    ];
    stable_key(b"count", &numbers)
}

fn growth_key(total: Tokens) -> u64 {
    stable_key(b"growth", &[total.input, total.cached, total.output])
}
