//! Folds the records of one log into its digest. The state is stored, to go on when the log grows.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::boundary::{Boundary, Stretch};
use super::files::birth;
use super::header::Beginning;
use super::record::{Record, TimedRecord};
use super::requests::RequestLog;
use super::speaker::Speaker;
use crate::model::{Digest, Edit, Header, LoggedSpawn, Quota, Span, stable_key};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Digester {
    #[serde(skip)]
    pub digest: Digest,
    boundary: Boundary,
    requests: RequestLog,
    /// Calls whose output has not come yet.
    open_calls: Vec<OpenCall>,
    /// A hash of the last rate limits and what they said, since they seldom change.
    limits: (u64, Option<Quota>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OpenCall {
    id: String,
    /// For `wait_agent`, the position that the calling request will have.
    poll: Option<usize>,
}

impl Digester {
    pub fn awaits_output(&self) -> bool {
        !self.open_calls.is_empty()
    }

    /// Whether the model has yet to say anything in a turn that may be the thread's own.
    pub fn awaits_answer(&self) -> bool {
        self.requests.turn.last_speaker != Some(Speaker::Model) && !self.is_in_copy()
    }

    pub fn note_speaker(&mut self, speaker: Speaker) {
        self.requests.turn.last_speaker = Some(speaker);
    }

    pub fn is_in_copy(&self) -> bool {
        self.boundary.stretch == Stretch::Copied
    }

    /// Gives an id to a log whose first line has none. Such a log may be a fork's.
    pub fn assume_thread(&mut self, id: &str) {
        (self.boundary.stretch, self.boundary.born) = (Stretch::Undecided, birth(id));
        self.digest.header.get_or_insert_with(|| Header {
            id: id.to_owned(),
            ..Header::default()
        });
    }

    pub fn take(&mut self, TimedRecord { at, record }: TimedRecord<'_>) {
        match record {
            Record::Header(header, beginning) => self.header(at, *header, beginning),
            Record::TurnStarted { turn, second } => {
                self.enter_turn(turn.as_deref(), second);
                self.open_calls.clear();
                if !self.is_in_copy() {
                    self.digest.timeline.turns.push(Span::instant(at));
                    self.digest.in_turn = true;
                }
            }
            Record::Context {
                turn,
                model,
                effort,
            } => {
                self.enter_turn(turn.as_deref(), None);
                let conditions = &mut self.requests.conditions;
                conditions.model = model.or(conditions.model.take());
                conditions.effort = effort;
                if !self.is_in_copy() {
                    self.requests.current_conditions(&mut self.digest);
                }
            }
            Record::Settings {
                thread,
                model,
                tier,
            } => {
                if self.names_own_thread(thread.as_deref(), false) {
                    let conditions = &mut self.requests.conditions;
                    conditions.tier = Some(tier);
                    conditions.model = conditions.model.take().or(model);
                }
            }
            Record::Usage { thread, response } => {
                let is_own = self.names_own_thread(thread.as_deref(), true);
                self.requests.expect_echo(response.tokens);
                if is_own && !self.is_in_copy() {
                    self.requests
                        .record(&mut self.digest, at, response, thread.is_some());
                }
            }
            Record::TokenCount {
                count: Some(count), ..
            } if self.is_in_copy() => self.requests.counter.inherit(count.total),
            Record::Unknown(name) => {
                let name = name.chars().take(60).collect();
                self.digest.flaws.unknown_records.insert(name);
            }
            _ if self.is_in_copy() => {}
            own => self.take_own(at, own),
        }
        self.digest.lived_at(at);
    }

    fn take_own(&mut self, at: Timestamp, record: Record<'_>) {
        let digest = &mut self.digest;
        if let Some(turn) = digest.timeline.turns.last_mut().filter(|_| digest.in_turn) {
            turn.end = turn.end.max(at);
        }
        match record {
            Record::TurnEnded => digest.in_turn = false,
            Record::TokenCount { count, limits } => {
                if let Some(count) = count {
                    let may_be_copied = self.boundary.stretch == Stretch::Undecided;
                    self.requests.count(digest, at, count, may_be_copied);
                }
                self.quota(at, limits);
            }
            Record::GuardianUsage(response) => RequestLog::guardian(digest, at, response),
            Record::SpawnCall {
                call,
                request,
                tier,
            } => {
                let conditions = self.requests.current_conditions(digest);
                self.open_calls.push(OpenCall {
                    id: call.clone(),
                    poll: None,
                });
                digest.spawns.push(LoggedSpawn {
                    call,
                    request,
                    tier,
                    conditions,
                    child: None,
                    child_path: None,
                });
            }
            Record::WaitCall { call } => self.open_calls.push(OpenCall {
                id: call,
                poll: Some(digest.requests.len()),
            }),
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
                let poll = closed.and_then(|open| open.poll);
                digest.idle_polls.extend(poll.filter(|_| timed_out));
                self.child_started(&call, child, child_path);
            }
            Record::ChildStarted { call, child } => self.child_started(&call, Some(child), None),
            Record::Edited { files } => {
                digest
                    .timeline
                    .edits
                    .extend(files.into_iter().map(|file| Edit {
                        at,
                        file: file.into(),
                    }));
            }
            Record::Compacted { on_server } => self.requests.compacted(digest, on_server),
            _ => {}
        }
    }

    /// Whether a record is about this thread. One that names no thread is.
    fn names_own_thread(&mut self, thread: Option<&str>, is_usage: bool) -> bool {
        let Some((thread, own)) = thread.zip(self.digest.thread()) else {
            return true;
        };
        let is_own = thread == own;
        if self.boundary.named(is_own, is_usage) {
            self.forget_copied();
        }
        is_own
    }

    fn header(&mut self, at: Timestamp, header: Header, beginning: Beginning) {
        let boundary = &mut self.boundary;
        match &mut self.digest.header {
            None => {
                boundary.born = birth(&header.id).or(at.as_millisecond().try_into().ok());
                if header.forked_from.is_some() {
                    boundary.stretch = Stretch::Undecided;
                } else if header.depth > 0 {
                    boundary.stretch = Stretch::Presumed;
                }
                self.requests.beginning = beginning;
                self.digest.header = Some(header);
            }
            Some(own) if own.id != header.id => {
                own.forked_from.get_or_insert(header.id);
                self.digest.has_whole_copy = true;
                if boundary.stretch != Stretch::Copied && self.digest.requests.is_empty() {
                    boundary.stretch = Stretch::Undecided;
                }
            }
            Some(_) => {}
        }
    }

    fn enter_turn(&mut self, turn: Option<&str>, started_second: Option<u64>) {
        let is_new = match turn {
            Some(turn) => !self.requests.is_in_turn(turn),
            None => started_second.is_some(),
        };
        if !is_new {
            return;
        }
        let is_child = (self.digest.header.as_ref()).is_some_and(|own| own.parent.is_some());
        if self.boundary.turn(turn, started_second, is_child) {
            self.forget_copied();
        }
        self.requests
            .enter_turn(&self.digest, turn.unwrap_or_default());
    }

    fn forget_copied(&mut self) {
        let read = std::mem::take(&mut self.digest);
        self.digest = Digest {
            header: read.header,
            has_whole_copy: read.has_whole_copy,
            flaws: read.flaws,
            life: read.life,
            ..Digest::default()
        };
        if let Some(own) = &mut self.digest.header {
            own.forked_from = own.forked_from.take().or_else(|| own.parent.clone());
        }
        self.requests.forget_copied();
    }

    fn child_started(&mut self, call: &str, child: Option<String>, path: Option<String>) {
        let mut spawns = self.digest.spawns.iter_mut();
        if let Some(spawn) = spawns.rfind(|spawn| spawn.call == call) {
            spawn.child = spawn.child.take().or(child);
            spawn.child_path = spawn.child_path.take().or(path);
        }
    }

    fn quota(&mut self, at: Timestamp, limits: &[u8]) {
        let hash = stable_key(limits, &[]);
        if self.limits.0 != hash {
            self.limits = (hash, super::quota::parse(at, limits));
        }
        let Some(mut reading) = self.limits.1 else {
            return;
        };
        reading.at = at;
        match self.digest.timeline.quotas.as_mut_slice() {
            // The first and the last of a run of like readings are enough.
            [.., first, last] if reading.repeats(first) && reading.repeats(last) => *last = reading,
            _ => self.digest.timeline.quotas.push(reading),
        }
    }
}
