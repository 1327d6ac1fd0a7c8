//! Counting a session's children for `max_children`.
//!
//! A child's log appears only after its spawn, so two spawns at once would both find room. Each
//! spawn that is let through therefore reserves its place, under a lock.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agents::codex::Home;
use crate::agents::codex::hooks::HookInput;
use crate::agents::codex::log::{self};
use crate::model::Kind;

/// The format's version is in the name, so that no release misreads another's files.
const FOLDER: &str = "children-v1";
/// A session that is resumed after longer than this has its children counted from the logs again.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// How far on in the log Codex's answer to a spawn is looked for.
const ANSWER_WITHIN_BYTES: u64 = 1 << 20;

/// One line of a session's file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    /// The children that the session had before its first reservation.
    Earlier(u32),
    Spawn(Reservation),
}

#[derive(Serialize, Deserialize)]
struct Reservation {
    call: String,
    /// The caller's log, and its length when the call was made.
    log: Option<(PathBuf, u64)>,
}

/// A session's file, locked until this is dropped.
pub struct Reservations<'a> {
    file: File,
    input: &'a HookInput,
    children: u32,
    /// The user's hook and the project's both see each call.
    is_reserved: bool,
}

impl<'a> Reservations<'a> {
    pub fn lock(home: &Home, input: &'a HookInput, limit: u32) -> io::Result<Self> {
        let folder = home.state_folder().join(FOLDER);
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
        let mut entries: Vec<Entry> = lines
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect();
        if entries.is_empty() {
            forget_old_sessions(&folder);
            entries.push(Entry::Earlier(logged_children(home, &input.session_id)));
            append(&mut file, &entries[0])?;
        }

        let (mut earlier, mut others, mut is_reserved) = (0, Vec::new(), false);
        for entry in entries {
            match entry {
                Entry::Earlier(count) => earlier = count,
                Entry::Spawn(own) if own.call == input.tool_use_id && !own.call.is_empty() => {
                    is_reserved = true
                }
                Entry::Spawn(other) => others.push(other),
            }
        }
        let count = |others: &[Reservation]| earlier.saturating_add(others.len() as u32);
        if count(&others) >= limit {
            others.retain(|other| !other.was_refused().unwrap_or(false));
        }
        // A call keeps the place that it was given, whatever has been reserved since.
        let children = if is_reserved {
            count(&others).min(limit.saturating_sub(1))
        } else {
            count(&others)
        };
        Ok(Self {
            file,
            input,
            children,
            is_reserved,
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
        let log = self.input.transcript_path.as_ref().and_then(with_length);
        append(
            &mut self.file,
            &Entry::Spawn(Reservation {
                call: self.input.tool_use_id.clone(),
                log,
            }),
        )
    }
}

impl Reservation {
    /// Whether Codex refused the spawn after we had let it through, as it does when all its threads
    /// are busy. It answers a spawn with JSON, and a refusal with a sentence.
    fn was_refused(&self) -> Option<bool> {
        let (path, length) = self.log.as_ref()?;
        let mut log = File::open(path).ok()?;
        log.seek(SeekFrom::Start(*length)).ok()?;
        let lines = BufReader::new(log.take(ANSWER_WITHIN_BYTES))
            .split(b'\n')
            .map_while(Result::ok);
        let answer = lines
            .filter(|line| memchr::memmem::find(line, self.call.as_bytes()).is_some())
            .filter_map(|line| serde_json::from_slice::<Value>(&line).ok())
            .find(|record| {
                record["payload"]["type"] == "function_call_output"
                    && record["payload"]["call_id"] == self.call
            })?;
        Some(!answer["payload"]["output"].as_str()?.starts_with('{'))
    }
}

/// The newline comes first, so that a line torn by a kill cannot spoil the next.
fn append(file: &mut File, entry: &Entry) -> io::Result<()> {
    file.write_all(format!("\n{}", serde_json::to_string(entry)?).as_bytes())
}

fn logged_children(home: &Home, session: &str) -> u32 {
    let (logs, _) = log::list(home);
    let born = log::birth(session);
    let later = logs
        .iter()
        .filter(|file| file.named_thread().and_then(log::birth) >= born);
    let children = later
        .filter_map(|file| log::header(&file.path))
        .filter(|header| {
            header.kind == Kind::Subagent && header.session.as_deref() == Some(session)
        });
    children
        .map(|header| header.id)
        .collect::<foldhash::HashSet<_>>()
        .len() as u32
}

fn forget_old_sessions(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = entry
            .metadata()
            .and_then(|file| file.modified())
            .ok()
            .and_then(|at| at.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) {
            // A file that stays costs only its few bytes.
            let _ = fs::remove_file(entry.path());
        }
    }
}
