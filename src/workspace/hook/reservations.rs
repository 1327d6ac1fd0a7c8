//! Counting a session's children for `max_children`.
//!
//! A child's log appears only after its spawn, so two spawns at once would both find room. Each
//! spawn that is let through therefore reserves its place, under a lock.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::HookContext;
use crate::agents::claude;
use crate::agents::hook::HookInput;
use crate::catalog::PriceList;
use crate::ledger::SessionReader;
use crate::model::Agent;

/// The format's version is in the name, so that no release misreads another's files.
const FOLDER: &str = "children-v1";
/// A session that is resumed after longer than this has its children counted from the logs again.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// How far on in the log the agent's answer to a spawn is looked for.
const ANSWER_WITHIN_BYTES: u64 = 1 << 20;
/// The id of a call that a script makes in code mode. The log has no answer to such a call, and
/// mentions its id only if a child starts.
const SCRIPTED_CALL: &str = "exec-";
/// A child starts within a fraction of this, even on a busy machine.
const STARTS_WITHIN: SignedDuration = SignedDuration::from_secs(3);
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(50);

/// One line of a session's file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ReservationEntry {
    /// The children that the session had before its first reservation.
    Earlier(u32),
    Spawn(Reservation),
}

#[derive(Serialize, Deserialize)]
struct Reservation {
    call: String,
    /// The caller's log, and its length when the call was made.
    log: Option<(PathBuf, u64)>,
    #[serde(default)]
    at: Timestamp,
}

/// What became of a spawn that we let through.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SlotState {
    /// It started a child, or may have.
    Counts,
    /// The agent refused it, as Codex does when all its threads are busy.
    Refused,
    /// A script made it a moment ago, and no child has started yet.
    Undecided,
}

/// A session's file, locked until this is dropped.
pub struct Reservations<'a> {
    file: File,
    input: &'a HookInput,
    agent: Agent,
    children: u32,
    /// The user's hook and the project's both see each call.
    is_reserved: bool,
    /// The limit is reached only with a spawn whose result is not known yet.
    may_have_room: bool,
}

impl<'a> Reservations<'a> {
    /// Waits, without the lock, while the answer depends on a spawn that may yet be refused.
    pub fn lock(context: &HookContext, input: &'a HookInput, limit: u32) -> io::Result<Self> {
        let deadline = Timestamp::now() + STARTS_WITHIN;
        loop {
            let reservations = Self::count(context, input, limit)?;
            if !reservations.may_have_room || Timestamp::now() > deadline {
                return Ok(reservations);
            }
            drop(reservations);
            thread::sleep(LOOK_AGAIN_AFTER);
        }
    }

    fn count(context: &HookContext, input: &'a HookInput, limit: u32) -> io::Result<Self> {
        let agent = context.agent;
        let folder = context.home.state_folder().join(FOLDER);
        fs::create_dir_all(&folder)?;
        let name = input
            .session_id
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let path = folder.join(format!("{name}.jsonl"));
        let mut file = File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(path)?;
        file.lock()?;

        let mut lines = Vec::new();
        file.read_to_end(&mut lines)?;
        let lines = lines.split(|byte| *byte == b'\n');
        let mut entries: Vec<ReservationEntry> = lines
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect();
        if entries.is_empty() {
            forget_old_files(&folder);
            entries.push(ReservationEntry::Earlier(logged_children(context, input)));
            append(&mut file, &entries[0])?;
        }

        let (mut earlier, mut others, mut is_reserved) = (0, Vec::new(), false);
        for entry in entries {
            match entry {
                ReservationEntry::Earlier(count) => earlier = count,
                ReservationEntry::Spawn(own)
                    if own.call == input.tool_use_id && !own.call.is_empty() =>
                {
                    is_reserved = true
                }
                ReservationEntry::Spawn(other) => others.push(other),
            }
        }
        let mut children = earlier.saturating_add(others.len() as u32);
        let mut may_have_room = false;
        if is_reserved {
            // A call keeps the place that it was given, whatever has been reserved since.
            children = children.min(limit.saturating_sub(1));
        } else if children >= limit {
            let slot_states: Vec<_> = others
                .iter()
                .map(|other| other.slot_state(agent).unwrap_or(SlotState::Counts))
                .collect();
            let with = |slot_state| {
                slot_states
                    .iter()
                    .filter(|other| **other == slot_state)
                    .count() as u32
            };
            children -= with(SlotState::Refused);
            may_have_room = children >= limit && children - with(SlotState::Undecided) < limit;
            if children < limit {
                // The children's own logs catch a start that the parent's log does not show.
                children = children.max(logged_children(context, input));
            }
        } else if agent == Agent::Claude {
            // The agents of a workflow start without a reservation.
            children = children.max(logged_children(context, input));
        }
        Ok(Self {
            file,
            input,
            agent,
            children,
            is_reserved,
            may_have_room,
        })
    }

    /// The session's children, not counting the one that is asked for now.
    pub fn children(&self) -> u32 {
        self.children
    }

    pub fn reserve(mut self) -> io::Result<()> {
        if self.is_reserved {
            return Ok(());
        }
        let with_length = |log: &PathBuf| Some((log.clone(), fs::metadata(log).ok()?.len()));
        let log = match self.agent {
            Agent::Codex => self.input.transcript_path.as_ref().and_then(with_length),
            // Claude Code writes its log with a delay, so the file may not exist yet.
            Agent::Claude => claude::hook::caller_log(self.input)
                .map(|log| with_length(&log).unwrap_or((log, 0))),
        };
        append(
            &mut self.file,
            &ReservationEntry::Spawn(Reservation {
                call: self.input.tool_use_id.clone(),
                log,
                at: Timestamp::now(),
            }),
        )
    }
}

impl Reservation {
    /// `None` if the log cannot tell. Codex answers a spawn with JSON, and a refusal with a sentence.
    fn slot_state(&self, agent: Agent) -> Option<SlotState> {
        let (path, length) = self.log.as_ref()?;
        let mut log = File::open(path).ok()?;
        log.seek(SeekFrom::Start(*length)).ok()?;
        let lines = BufReader::new(log.take(ANSWER_WITHIN_BYTES))
            .split(b'\n')
            .map_while(Result::ok);
        let mut mentions =
            lines.filter(|line| memchr::memmem::find(line, self.call.as_bytes()).is_some());
        if agent == Agent::Claude {
            let mut records = mentions.filter_map(|line| serde_json::from_slice(&line).ok());
            let has_failed = records.any(|record| claude::hook::is_failure(&record, &self.call));
            return has_failed.then_some(SlotState::Refused);
        }
        if self.call.starts_with(SCRIPTED_CALL) {
            return Some(match mentions.find(|line| is_start(line)) {
                Some(_) => SlotState::Counts,
                None if Timestamp::now().duration_since(self.at) < STARTS_WITHIN => {
                    SlotState::Undecided
                }
                None => SlotState::Refused,
            });
        }
        let answer = mentions
            .filter_map(|line| serde_json::from_slice::<Value>(&line).ok())
            .find(|record| {
                record["payload"]["type"] == "function_call_output"
                    && record["payload"]["call_id"] == self.call
            })?;
        let is_json = answer["payload"]["output"].as_str()?.starts_with('{');
        Some(if is_json {
            SlotState::Counts
        } else {
            SlotState::Refused
        })
    }
}

/// Whether a line of the log names a child that a call has started, through either tool.
fn is_start(line: &[u8]) -> bool {
    [
        "\"agent_thread_id\":\"",
        "\"new_thread_id\":\"",
        "\"receiver_thread_ids\":[\"",
    ]
    .iter()
    .any(|field| memchr::memmem::find(line, field.as_bytes()).is_some())
}

/// The newline comes first, so that a line torn by a kill cannot spoil the next.
fn append(file: &mut File, entry: &ReservationEntry) -> io::Result<()> {
    file.write_all(format!("\n{}", serde_json::to_string(entry)?).as_bytes())
}

fn logged_children(context: &HookContext, input: &HookInput) -> u32 {
    if context.agent == Agent::Claude {
        let main_log = input.transcript_path.as_deref();
        return main_log.map_or(0, |log| claude::hook::child_records(log).count() as u32);
    }
    let ledger = SessionReader::session(
        &context.home.clone().into(),
        &input.session_id,
        context.data_folder,
    )
    .read(&PriceList::new(None, None));
    ledger.threads().filter(|thread| thread.is_spawned).count() as u32
}

pub(super) fn forget_old_files(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = entry
            .metadata()
            .and_then(|file| file.modified())
            .ok()
            .and_then(|at| at.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) {
            // A file that stays costs only its few bytes.
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
    }
}
