//! Folds the records of one log into its digest. The state is stored, to go on when the log grows.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::counter::Counter;
use super::{Entry, Record, Response, birth};
use crate::catalog::Tokens;
use crate::model::{
    Compaction, Conditions, Digest, Edit, Evidence, Header, LoggedRequest, LoggedSpawn, Quota, Span,
};

/// A reading that has not changed is kept again after this long, to show that work went on.
const QUOTA_HEARTBEAT: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Digester {
    pub digest: Digest,
    stretch: Stretch,
    conditions: Conditions,
    counter: Counter,
    /// A hash of the turn's id, and the position of its first request.
    turn: (u64, usize),
    turn_is_imported: bool,
    /// The usage of the last record, until the `token_count` that says it again has come.
    unechoed: Option<Tokens>,
    /// That record belongs to the current turn.
    echo_is_due: bool,
    just_compacted: bool,
    /// Calls whose output has not come yet.
    open_calls: Vec<OpenCall>,
    /// A hash of the last rate limits and what they said, since they seldom change.
    limits: (u64, Option<Quota>),
}

/// Whose history the log is telling. A fork begins with a copy of its ancestors' records, under
/// new timestamps; but turn ids survive the copying, and hold the time at which they were made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Stretch {
    #[default]
    Own,
    /// A fork that has shown no turn id yet.
    Undecided,
    Copied,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OpenCall {
    id: String,
    /// For `wait_agent`, the position that the calling request will have.
    poll: Option<usize>,
}

/// A hash that is the same in every run of one build.
pub fn fingerprint(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

impl Digester {
    pub fn awaits_output(&self) -> bool {
        !self.open_calls.is_empty()
    }

    pub fn is_in_copy(&self) -> bool {
        self.stretch == Stretch::Copied
    }

    /// Names the thread of a log whose first line does not. For all we know, it is a fork.
    pub fn assume_thread(&mut self, id: &str) {
        self.stretch = Stretch::Undecided;
        self.digest.header.get_or_insert_with(|| Header {
            id: id.to_owned(),
            ..Header::default()
        });
    }

    pub fn take(&mut self, Entry { at, record }: Entry<'_>) {
        match record {
            Record::Header(header) => self.header(*header),
            Record::TurnStarted { turn } => self.turn_started(at, turn.as_deref()),
            Record::Context {
                turn,
                model,
                effort,
            } => {
                self.enter_turn(turn.as_deref());
                self.conditions.model = model.or(self.conditions.model.take());
                self.conditions.effort = effort;
                if self.stretch != Stretch::Copied {
                    self.current_conditions();
                }
            }
            Record::Settings {
                thread,
                model,
                tier,
            } if self.is_own(thread.as_deref()) => {
                self.conditions.tier = Some(tier);
                self.conditions.model = self.conditions.model.take().or(model);
            }
            Record::Usage { thread, response } => self.usage(at, thread.as_deref(), response),
            Record::TokenCount {
                total: Some(total), ..
            } if self.stretch == Stretch::Copied => {
                self.counter.inherit(total);
            }
            Record::Unknown(name) => {
                self.digest
                    .unknown_records
                    .insert(name.chars().take(60).collect());
            }
            _ if self.stretch == Stretch::Copied => {}
            own => self.take_own(at, own),
        }
        self.digest.life = Some(
            self.digest
                .life
                .map_or(Span::instant(at), |life| life.union(Span::instant(at))),
        );
    }

    fn take_own(&mut self, at: Timestamp, record: Record<'_>) {
        if let Some(turn) = self.digest.turns.last_mut().filter(|_| self.digest.in_turn) {
            turn.end = turn.end.max(at);
        }
        match record {
            Record::TurnEnded => self.digest.in_turn = false,
            Record::TokenCount {
                total,
                last,
                limits,
            } => {
                self.quota(at, limits);
                if let Some(total) = total {
                    self.token_count(at, total, last);
                }
            }
            Record::GuardianUsage(response) => {
                let conditions = self.intern(&Conditions {
                    model: response.model.clone(),
                    ..Conditions::default()
                });
                let key = response_key(at, &response);
                let request = LoggedRequest {
                    conditions,
                    ..self.request(at, response.tokens, key, Evidence::Record)
                };
                self.digest.guardian_requests.push(request);
            }
            Record::SpawnCall { call, request } => {
                let conditions = self.current_conditions();
                self.open_calls.push(OpenCall {
                    id: call.clone(),
                    poll: None,
                });
                self.digest.spawns.push(LoggedSpawn {
                    call,
                    request,
                    conditions,
                    child: None,
                    child_path: None,
                });
            }
            Record::WaitCall { call } => {
                self.open_calls.push(OpenCall {
                    id: call,
                    poll: Some(self.digest.requests.len()),
                });
            }
            Record::CallOutput {
                call,
                child,
                child_path,
                timed_out,
            } => {
                let closed = self
                    .open_calls
                    .extract_if(.., |open| open.id == call)
                    .last();
                self.digest
                    .idle_polls
                    .extend(closed.and_then(|open| open.poll).filter(|_| timed_out));
                self.child_started(&call, child, child_path);
            }
            Record::ChildStarted { call, child } => self.child_started(&call, Some(child), None),
            Record::Edited { files } => {
                self.digest.edits.extend(files.into_iter().map(|file| Edit {
                    at,
                    file: file.into(),
                }));
            }
            Record::Compacted { on_server } => self.compacted(on_server),
            _ => {}
        }
    }

    fn is_own(&self, thread: Option<&str>) -> bool {
        thread
            .zip(self.digest.header.as_ref())
            .is_none_or(|(thread, own)| thread == own.id)
    }

    fn header(&mut self, header: Header) {
        if self.digest.header.is_none() {
            if header.forked_from.is_some() {
                self.stretch = Stretch::Undecided;
            }
            self.digest.header = Some(header);
        } else if let Some(own) = self
            .digest
            .header
            .as_mut()
            .filter(|own| own.id != header.id)
        {
            own.forked_from.get_or_insert(header.id);
            self.digest.has_copied_header = true;
            if self.stretch == Stretch::Own && self.digest.requests.is_empty() {
                self.stretch = Stretch::Undecided;
            }
        }
    }

    fn turn_started(&mut self, at: Timestamp, turn: Option<&str>) {
        self.enter_turn(turn);
        self.open_calls.clear();
        if self.stretch != Stretch::Copied {
            self.digest.turns.push(Span::instant(at));
            self.digest.in_turn = true;
        }
    }

    fn enter_turn(&mut self, turn: Option<&str>) {
        let Some(turn) = turn else { return };
        self.turn_is_imported = turn.starts_with("external-import-turn-");
        let Some(began) = birth(turn) else { return };
        if let Some(own) = self
            .digest
            .header
            .as_ref()
            .filter(|_| self.stretch != Stretch::Own)
            && let Some(born) = birth(&own.id)
        {
            let stretch = if began < born {
                Stretch::Copied
            } else {
                Stretch::Own
            };
            // Releases that can fork a child give every turn an id. A user's own fork may be
            // older than that and have been resumed since, so its early requests stay in doubt.
            if stretch == Stretch::Copied || own.parent.is_some() {
                self.forget_copied();
            }
            self.stretch = stretch;
        }
        if self.turn.0 != fingerprint(turn) {
            self.turn = (fingerprint(turn), self.digest.requests.len());
            self.echo_is_due = false;
        }
    }

    fn forget_copied(&mut self) {
        let Digest {
            header,
            has_copied_header,
            unknown_records,
            life,
            context,
            ..
        } = std::mem::take(&mut self.digest);
        self.digest = Digest {
            header,
            has_copied_header,
            unknown_records,
            life,
            context,
            ..Digest::default()
        };
        self.counter.disown();
        self.turn.1 = 0;
    }

    fn usage(&mut self, at: Timestamp, thread: Option<&str>, response: Response) {
        (self.unechoed, self.echo_is_due) = (Some(response.tokens), true);
        if !self.is_own(thread) || (thread.is_none() && self.stretch == Stretch::Copied) {
            return;
        }
        let mut request = self.request(
            at,
            response.tokens,
            response_key(at, &response),
            Evidence::Record,
        );
        request.may_be_copied = false;
        if response.model.is_some() && response.model != self.conditions.model {
            request.conditions = self.intern(&Conditions {
                model: response.model,
                ..self.conditions.clone()
            });
        }
        match self.requests_of_turn().last_mut() {
            // The echo came first.
            Some(count) if count.evidence == Evidence::Count && count.tokens == request.tokens => {
                *count = LoggedRequest {
                    follows_compaction: count.follows_compaction,
                    ..request
                };
                (self.unechoed, self.echo_is_due) = (None, false);
            }
            _ => self.push(request),
        }
    }

    fn token_count(&mut self, at: Timestamp, total: Tokens, last: Option<Tokens>) {
        let step = self.counter.step(total, last);
        if step.retracts_jump
            && let Some(jump) = self
                .digest
                .requests
                .iter_mut()
                .rfind(|request| request.evidence == Evidence::Growth)
        {
            jump.evidence = Evidence::Retracted;
        }
        let Some(tokens) = step.request.filter(|_| !self.turn_is_imported) else {
            return;
        };
        let is_echo =
            (self.unechoed.take() == Some(tokens)) | std::mem::take(&mut self.echo_is_due);
        if is_echo {
            return;
        }
        let spent = [
            (Some(tokens), Evidence::Count),
            (step.unlogged, Evidence::Growth),
        ];
        for (tokens, evidence) in spent {
            if let Some(tokens) = tokens {
                let request = self.request(
                    at,
                    tokens,
                    fingerprint((self.turn.0, total, tokens)),
                    evidence,
                );
                self.push(request);
            }
        }
    }

    /// A compaction's request is the one just before it. On the server it has no `token_count`.
    fn compacted(&mut self, on_server: bool) {
        let is_logged = !on_server || self.echo_is_due;
        match self.requests_of_turn().last_mut() {
            Some(request) if is_logged => {
                request.compaction = Some(if on_server {
                    Compaction::Server
                } else {
                    Compaction::Local
                });
            }
            _ => self.digest.unlogged_compactions += u32::from(on_server),
        }
        if on_server {
            (self.unechoed, self.echo_is_due) = (None, false);
        }
        self.just_compacted = true;
    }

    fn child_started(&mut self, call: &str, child: Option<String>, path: Option<String>) {
        if let Some(spawn) = self
            .digest
            .spawns
            .iter_mut()
            .rfind(|spawn| spawn.call == call)
        {
            spawn.child = spawn.child.take().or(child);
            spawn.child_path = spawn.child_path.take().or(path);
        }
    }

    fn quota(&mut self, at: Timestamp, limits: &[u8]) {
        if self.limits.0 != fingerprint(limits) {
            self.limits = (fingerprint(limits), super::quota::parse(at, limits));
        }
        let Some(mut reading) = self.limits.1 else {
            return;
        };
        reading.at = at;
        let adds_nothing = |kept: &Quota| {
            kept.windows().eq(reading.windows()) && at.duration_since(kept.at) < QUOTA_HEARTBEAT
        };
        match self.digest.quotas.as_mut_slice() {
            // The first and the last of a run of like readings are enough.
            [.., first, last] if adds_nothing(first) && adds_nothing(last) => *last = reading,
            _ => self.digest.quotas.push(reading),
        }
    }

    fn request(
        &mut self,
        at: Timestamp,
        tokens: Tokens,
        key: u64,
        evidence: Evidence,
    ) -> LoggedRequest {
        LoggedRequest {
            at,
            tokens,
            key,
            conditions: self.current_conditions(),
            evidence,
            compaction: None,
            follows_compaction: self.just_compacted,
            may_be_copied: self.stretch == Stretch::Undecided,
        }
    }

    fn push(&mut self, request: LoggedRequest) {
        self.just_compacted = false;
        self.digest.requests.push(request);
    }

    fn requests_of_turn(&mut self) -> &mut [LoggedRequest] {
        self.digest
            .requests
            .get_mut(self.turn.1..)
            .unwrap_or_default()
    }

    fn current_conditions(&mut self) -> u32 {
        intern(&mut self.digest.conditions, &self.conditions)
    }

    fn intern(&mut self, conditions: &Conditions) -> u32 {
        intern(&mut self.digest.conditions, conditions)
    }
}

fn intern(known: &mut Vec<Arc<Conditions>>, conditions: &Conditions) -> u32 {
    let position = known
        .iter()
        .rposition(|known| **known == *conditions)
        .unwrap_or_else(|| {
            known.push(Arc::new(conditions.clone()));
            known.len() - 1
        });
    position as u32
}

/// Some providers give every response the same id, or none.
fn response_key(at: Timestamp, response: &Response) -> u64 {
    fingerprint((
        &response.id,
        response.tokens,
        response.id.is_empty().then_some(at),
    ))
}
