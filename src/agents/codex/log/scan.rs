//! Keeps the digest of one log up to date, reading only what was appended.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::context::ContextReader;
use super::digester::Digester;
use super::{Broken, Entry, Line, Lines, LogFile, Record, parse, speaker};
use crate::agents::codex::config::Project;
use crate::model::{Checkout, Digest, LoggedContext, UnfinishedLine, stable_key};

/// Raise this with any change to how a log is counted or to what a [`Scan`] holds. The ledger then
/// reads every log that still exists again.
pub const RULES_VERSION: u64 = 1;
/// So many bytes before the place where reading stopped must be unchanged for it to go on there.
const SEAM_BYTES: u64 = 512;

/// One log, as far as it has been read. Its serialised form leaves out the digest and the context.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scan {
    /// `None` if the log must be read from its start.
    stamp: Option<Stamp>,
    offset: u64,
    /// A hash of the bytes just before `offset`.
    seam: u64,
    lines: u64,
    digester: Digester,
    /// `None` where nobody will ask what filled the context.
    context_reader: Option<ContextReader>,
    #[serde(skip)]
    context: LoggedContext,
}

/// What tells that a file has changed.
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
    pub fn new(reads_context: bool) -> Self {
        Self {
            context_reader: reads_context.then(ContextReader::default),
            ..Self::default()
        }
    }

    /// Joins a deserialised scan with what it had read.
    pub fn resumed(mut self, digest: Digest, context: LoggedContext) -> Self {
        (self.digester.digest, self.context) = (digest, context);
        self
    }

    pub fn reads_context(&self) -> bool {
        self.context_reader.is_some()
    }

    /// Has it read the context too. If it has not so far, it starts again.
    pub fn with_context(mut self) -> Self {
        if !self.reads_context() {
            (self.stamp, self.context_reader) = (None, Some(ContextReader::default()));
        }
        self
    }

    pub fn digest(&self) -> &Digest {
        &self.digester.digest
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
        let earlier = self.digester.digest.header.as_ref();
        let earlier = earlier.map(|header| header.folder.clone());
        if let Err(error) = stamp.and_then(|stamp| self.read(log, stamp)) {
            // What came before the damage still counts, and the next run tries again.
            self.stamp = None;
            self.digester.digest.flaws.failure = Some(error.to_string());
        }
        if let Some(header) = &mut self.digester.digest.header {
            // A worktree is often deleted long before its log.
            let known = earlier.filter(|earlier| earlier.path == header.folder.path);
            header.folder.checkout = known
                .and_then(|known| known.checkout)
                .or_else(|| checkout_of(Path::new(&header.folder.path)));
        }
        true
    }

    fn read(&mut self, log: &LogFile, stamp: Stamp) -> io::Result<()> {
        let has_only_grown = !log.is_compressed()
            && self.stamp.is_some_and(|known| known.length < stamp.length)
            && self.seam == seam(log, self.offset)?;
        if !has_only_grown {
            *self = Self::new(self.reads_context());
        }
        self.digester.digest.flaws.unfinished = None;
        Lines::new(log.open(self.offset)?).visit(|line| {
            self.take(line, log, stamp);
            ControlFlow::Continue(())
        })?;
        if !log.is_compressed() {
            self.seam = seam(log, self.offset)?;
        }
        self.stamp = Some(stamp);
        Ok(())
    }

    fn take(&mut self, line: Line<'_>, log: &LogFile, stamp: Stamp) {
        let parsed = parse(line, self.digester.awaits_output());
        let number = self.lines + 1;
        // No beginning of a JSON object is valid JSON, so a last line that parses is whole.
        if line.is_last && (line.is_cut || matches!(parsed, Err(Broken::Malformed))) {
            let written = Timestamp::UNIX_EPOCH
                .checked_add(stamp.modified)
                .unwrap_or_default();
            self.digester.digest.flaws.unfinished = Some(UnfinishedLine { number, written });
            return;
        }
        self.lines += u64::from(!line.is_last);
        self.offset += line.length;
        let names_thread = matches!(
            parsed,
            Ok(Some(Entry {
                record: Record::Header(..),
                ..
            }))
        );
        if self.digest().header.is_none() && !names_thread && !line.text.is_empty() {
            self.digester
                .assume_thread(log.named_thread().unwrap_or(&log.path.to_string_lossy()));
        }
        let flaws = &mut self.digester.digest.flaws;
        match parsed {
            Ok(Some(entry)) => self.digester.take(entry),
            Ok(None) => {}
            Err(Broken::TooLong) => flaws.too_long.note(number),
            Err(Broken::NoEnvelope) => flaws.other_format.note(number),
            Err(Broken::Malformed) => {
                flaws.broken.note(number);
                self.salvage(line);
            }
        }
        if self.digester.awaits_answer()
            && let Some(speaker) = speaker::of(line.text)
        {
            self.digester.note_speaker(speaker);
        }
        if let Some(reader) = &mut self.context_reader {
            let (digest, is_copied) = (&self.digester.digest, self.digester.is_in_copy());
            reader.take(line, digest, is_copied, &mut self.context);
        }
    }

    /// After a crash, the next record is appended to the torn line.
    fn salvage(&mut self, line: Line<'_>) {
        if let Some(start) =
            memchr::memmem::rfind(line.text, br#"{"timestamp":"#).filter(|start| *start > 0)
            && let text = &line.text[start..]
            && let Ok(Some(entry)) = parse(Line { text, ..line }, true)
        {
            self.digester.take(entry);
        }
    }
}

fn seam(log: &LogFile, offset: u64) -> io::Result<u64> {
    let mut bytes = vec![0; offset.min(SEAM_BYTES) as usize];
    log.open(offset - bytes.len() as u64)?
        .read_exact(&mut bytes)?;
    Ok(stable_key(&bytes, &[]))
}

/// The git checkout that `folder` is in, if it is a folder on this machine.
fn checkout_of(folder: &Path) -> Option<Checkout> {
    if !folder.is_absolute() || !folder.is_dir() {
        return None;
    }
    let project = Project::find(folder, &[".git".to_owned()]);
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
        let (logs, _) = super::super::list(&crate::agents::codex::Home::new(recorded));
        let read = |mut scan: Scan| {
            scan.refresh(&logs[0]);
            scan
        };
        let contents = |scan: &Scan| serde_json::to_value((scan.digest(), scan.context())).unwrap();
        let (counted, whole) = (read(Scan::new(false)), read(Scan::new(true)));
        assert_ne!(contents(&counted), contents(&whole));
        assert_eq!(contents(&read(counted.with_context())), contents(&whole));
    }
}
