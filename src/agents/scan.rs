//! Keeps the digest of one log up to date, reading only what was appended.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::codex::config::ProjectFolders;
use super::files::{is_compressed, open};
use super::lines::{Lines, LogLine, Unfinished};
use super::log_file::LogFile;
use super::{claude, codex};
use crate::model::{Agent, Checkout, Digest, LoggedContext, UnfinishedLine, stable_key};

/// Raise this with any change to how a log is counted or to what a [`Scan`] holds. The ledger then
/// reads every log that still exists again.
pub const RULES_VERSION: u64 = 1;
/// So many bytes before the place where reading stopped must be unchanged for it to go on there.
const SEAM_BYTES: u64 = 512;

/// One log, as far as it has been read. Its serialised form leaves out the digest and the context.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scan {
    /// `None` if the log must be read from its start.
    stamp: Option<Stamp>,
    offset: u64,
    /// A hash of the bytes just before `offset`.
    seam: u64,
    lines: u64,
    reader: AgentReader,
    reads_context: bool,
    #[serde(skip)]
    context: LoggedContext,
    /// It will not go on later, and so needs no seam.
    #[serde(skip)]
    is_for_once: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum AgentReader {
    Codex(Box<codex::log::Reader>),
    Claude(Box<claude::log::Reader>),
}

/// A file's size and modification time, which show whether it has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    length: u64,
    modified: Duration,
}

impl Stamp {
    pub fn of(log: &LogFile) -> io::Result<Self> {
        let metadata = log.path.metadata()?;
        let modified = metadata.modified()?.duration_since(SystemTime::UNIX_EPOCH);
        Ok(Self {
            length: metadata.len(),
            modified: modified.unwrap_or_default(),
        })
    }

    pub fn length(self) -> u64 {
        self.length
    }

    pub fn age(self) -> Duration {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        now.saturating_sub(self.modified)
    }

    /// One number that changes with the file at `path`, and with how it is read.
    pub fn key(self, path: &Path, with_context: bool) -> u64 {
        let (seconds, nanoseconds) = (self.modified.as_secs(), self.modified.subsec_nanos());
        stable_key(
            path.as_os_str().as_encoded_bytes(),
            &[
                RULES_VERSION,
                self.length,
                seconds,
                nanoseconds.into(),
                with_context.into(),
            ],
        )
    }
}

impl Scan {
    /// Reading what filled the context takes time, and only a profile needs it.
    pub fn new(agent: Agent, reads_context: bool) -> Self {
        Self {
            stamp: None,
            offset: 0,
            seam: 0,
            lines: 0,
            reader: match agent {
                Agent::Codex => AgentReader::Codex(Box::default()),
                Agent::Claude => AgentReader::Claude(Box::default()),
            },
            reads_context,
            context: LoggedContext::default(),
            is_for_once: false,
        }
    }

    /// For a scan that is not stored. If it is refreshed after all, it starts again.
    pub fn for_once(self) -> Self {
        Self {
            is_for_once: true,
            ..self
        }
    }

    /// Joins a deserialised scan with what it had read.
    pub fn resumed(mut self, digest: Digest, context: LoggedContext) -> Self {
        *self.digest_mut() = digest;
        Self { context, ..self }
    }

    pub fn reads_context(&self) -> bool {
        self.reads_context
    }

    /// Makes it read the context too. If it has not done that so far, it starts again.
    pub fn with_context(mut self) -> Self {
        if !self.reads_context {
            (self.stamp, self.reads_context) = (None, true);
        }
        self
    }

    pub fn digest(&self) -> &Digest {
        match &self.reader {
            AgentReader::Codex(reader) => reader.digest(),
            AgentReader::Claude(reader) => reader.digest(),
        }
    }

    fn digest_mut(&mut self) -> &mut Digest {
        match &mut self.reader {
            AgentReader::Codex(reader) => reader.digest_mut(),
            AgentReader::Claude(reader) => reader.digest_mut(),
        }
    }

    pub fn context(&self) -> &LoggedContext {
        &self.context
    }

    /// The state of the file that was read, unless reading failed.
    pub fn stamp(&self) -> Option<Stamp> {
        self.stamp
    }

    /// The bytes of text that were read.
    pub fn length(&self) -> u64 {
        self.offset
    }

    /// Reads what is new in `log`, and says whether there was anything.
    pub fn refresh(&mut self, log: &LogFile) -> bool {
        let stamp = Stamp::of(log);
        if stamp.as_ref().is_ok_and(|stamp| self.stamp == Some(*stamp)) {
            return false;
        }
        let earlier = self.digest().header.as_ref();
        let earlier = earlier.map(|header| header.folder.clone());
        if let Err(error) = stamp.and_then(|stamp| self.read(log, stamp)) {
            // What came before the damage still counts, and the next run tries again.
            self.stamp = None;
            self.digest_mut().flaws.failure = Some(error.to_string());
        }
        if let Some(header) = &mut self.digest_mut().header {
            // A worktree is often deleted long before its log.
            let known = earlier.filter(|earlier| earlier.path == header.folder.path);
            header.folder.checkout = known
                .and_then(|known| known.checkout)
                .or_else(|| checkout_of(Path::new(&header.folder.path)))
                .or(header.folder.checkout.take());
        }
        true
    }

    fn read(&mut self, log: &LogFile, stamp: Stamp) -> io::Result<()> {
        let (path, is_plain) = (&log.path, !is_compressed(&log.path));
        let has_only_grown = is_plain
            && self.stamp.is_some_and(|known| known.length < stamp.length)
            && self.seam == seam(path, self.offset)?;
        let needs_seam = is_plain && !self.is_for_once;
        if !has_only_grown {
            *self = Self::new(log.agent, self.reads_context);
        }
        self.digest_mut().flaws.unfinished = None;
        Lines::new(open(path, self.offset)?).visit(|line| {
            self.take(line, path, stamp);
            ControlFlow::Continue(())
        })?;
        if needs_seam {
            self.seam = seam(path, self.offset)?;
        }
        self.stamp = Some(stamp);
        Ok(())
    }

    fn take(&mut self, line: LogLine<'_>, log: &Path, stamp: Stamp) {
        let number = self.lines + 1;
        let context = self.reads_context.then_some(&mut self.context);
        let taken = match &mut self.reader {
            AgentReader::Codex(reader) => reader.take(line, number, log, context),
            AgentReader::Claude(reader) => reader.take(line, number, log, context),
        };
        match taken {
            Ok(()) => {
                self.lines += u64::from(!line.is_last);
                self.offset += line.length;
            }
            Err(Unfinished) => {
                let written = Timestamp::UNIX_EPOCH
                    .checked_add(stamp.modified)
                    .unwrap_or_default();
                self.digest_mut().flaws.unfinished = Some(UnfinishedLine { number, written });
            }
        }
    }
}

fn seam(log: &Path, offset: u64) -> io::Result<u64> {
    let mut bytes = vec![0; offset.min(SEAM_BYTES) as usize];
    open(log, offset - bytes.len() as u64)?.read_exact(&mut bytes)?;
    Ok(stable_key(&bytes, &[]))
}

/// The git checkout that `folder` is in, if it is a folder on this machine.
fn checkout_of(folder: &Path) -> Option<Checkout> {
    if !folder.is_absolute() || !folder.is_dir() {
        return None;
    }
    let project = ProjectFolders::find(folder, &[".git".to_owned()]);
    let text = |path: &Path| path.to_string_lossy().into_owned();
    project.root.join(".git").exists().then(|| Checkout {
        root: text(project.main_checkout.as_ref().unwrap_or(&project.root)),
        counterpart: text(&project.in_main_checkout(folder)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_that_only_counted_reads_the_same_context_later() {
        let recorded =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/recorded/0.177.3-fork");
        let log = LogFile {
            agent: Agent::Codex,
            path: (codex::log::list(&codex::Home::new(recorded), None).logs).remove(0),
        };
        let read = |mut scan: Scan| {
            scan.refresh(&log);
            scan
        };
        let contents = |scan: &Scan| serde_json::to_value((scan.digest(), scan.context())).unwrap();
        let [counted, whole] = [false, true].map(|context| read(Scan::new(log.agent, context)));
        assert_ne!(contents(&counted), contents(&whole));
        assert_eq!(contents(&read(counted.with_context())), contents(&whole));
    }
}
