//! Keeps the digest of one log up to date, reading only what was appended.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::context::ContextReader;
use super::digester::{Digester, fingerprint};
use super::{Broken, Entry, Line, Lines, LogFile, Record, parse};
use crate::model::{Digest, Warning};

/// So many bytes before the place where reading stopped must be unchanged for it to go on there.
const SEAM_BYTES: u64 = 512;
/// A last line that has been unfinished for this long is torn, and not still being written.
const WRITING_TIME: Duration = Duration::from_secs(3600);

/// One log, as far as it has been read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scan {
    /// `None` if the log must be read from its start.
    stamp: Option<Stamp>,
    offset: u64,
    /// A hash of the bytes just before `offset`.
    seam: u64,
    lines: u64,
    digester: Digester,
    context_reader: ContextReader,
    broken: Skipped,
    too_long: Skipped,
    unwrapped: Skipped,
    has_unfinished_line: bool,
    failure: Option<String>,
}

/// What tells that a file has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    length: u64,
    modified: Duration,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Skipped {
    count: u64,
    first: u64,
}

impl Skipped {
    fn note(&mut self, line: u64) {
        if self.count == 0 {
            self.first = line;
        }
        self.count += 1;
    }
}

impl Stamp {
    pub fn of(log: &LogFile) -> io::Result<Self> {
        let metadata = log.path.metadata()?;
        let modified = metadata
            .modified()?
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        Ok(Self {
            length: metadata.len(),
            modified,
        })
    }

    pub fn age(self) -> Duration {
        SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .saturating_sub(self.modified)
    }
}

impl Scan {
    pub fn digest(&self) -> &Digest {
        &self.digester.digest
    }

    /// Reads what is new in `log`, and says whether there was anything.
    pub fn refresh(&mut self, log: &LogFile) -> bool {
        let stamp = Stamp::of(log);
        if stamp.as_ref().is_ok_and(|stamp| self.stamp == Some(*stamp)) {
            return false;
        }
        if let Err(error) = stamp.and_then(|stamp| self.read(log, stamp)) {
            // What came before the damage still counts, and the next run tries again.
            (self.stamp, self.failure) = (None, Some(error.to_string()));
        }
        true
    }

    fn read(&mut self, log: &LogFile, stamp: Stamp) -> io::Result<()> {
        let has_only_grown = !log.is_compressed()
            && self.stamp.is_some_and(|known| known.length < stamp.length)
            && self.seam == seam(log, self.offset)?;
        if !has_only_grown {
            *self = Self::default();
        }
        self.has_unfinished_line = false;
        Lines::new(log.open(self.offset)?).visit(|line| {
            self.take(line, log);
            ControlFlow::Continue(())
        })?;
        self.digester.digest.requests.shrink_to_fit();
        if !log.is_compressed() {
            self.seam = seam(log, self.offset)?;
        }
        self.stamp = Some(stamp);
        Ok(())
    }

    fn take(&mut self, line: Line<'_>, log: &LogFile) {
        let parsed = parse(line, self.digester.awaits_output());
        // No beginning of a JSON object is valid JSON, so a last line that parses is whole.
        if line.is_last && (line.is_cut || matches!(parsed, Err(Broken::Malformed))) {
            self.has_unfinished_line = true;
            return;
        }
        let number = self.lines + 1;
        self.lines += u64::from(!line.is_last);
        self.offset += line.length;
        let names_thread = matches!(
            parsed,
            Ok(Some(Entry {
                record: Record::Header(_),
                ..
            }))
        );
        if self.digest().header.is_none() && !names_thread && !line.text.is_empty() {
            self.digester
                .assume_thread(log.named_thread().unwrap_or(&log.path.to_string_lossy()));
        }
        match parsed {
            Ok(Some(entry)) => self.digester.take(entry),
            Ok(None) => {}
            Err(Broken::TooLong) => self.too_long.note(number),
            Err(Broken::NoEnvelope) => self.unwrapped.note(number),
            Err(Broken::Malformed) => {
                self.broken.note(number);
                self.salvage(line);
            }
        }
        let mut context = std::mem::take(&mut self.digester.digest.context);
        let (digest, is_copied) = (&self.digester.digest, self.digester.is_in_copy());
        self.context_reader
            .take(line, digest, is_copied, &mut context);
        self.digester.digest.context = context;
    }

    /// After a crash, the next record is appended to the torn line.
    fn salvage(&mut self, line: Line<'_>) {
        if let Some(start) =
            memchr::memmem::rfind(line.text, br#"{"timestamp":"#).filter(|start| *start > 0)
            && let Ok(Some(entry)) = parse(
                Line {
                    text: &line.text[start..],
                    ..line
                },
                true,
            )
        {
            self.digester.take(entry);
        }
    }

    pub fn warnings(&self, log: &LogFile) -> Vec<Warning> {
        let file = || log.path.clone();
        let mut warnings = Vec::new();
        let mut broken = self.broken;
        if self.has_unfinished_line && self.stamp.is_some_and(|stamp| stamp.age() > WRITING_TIME) {
            broken.note(self.lines + 1);
        }
        if self.unwrapped.count > 0 && self.digest().life.is_none() {
            warnings.push(Warning::NoUsageFormat { file: file() });
        } else if self.unwrapped.count > 0 {
            broken.note(self.unwrapped.first);
            broken.count += self.unwrapped.count - 1;
        }
        if broken.count > 0 {
            warnings.push(Warning::BrokenLines {
                file: file(),
                count: broken.count,
                first: broken.first,
            });
        }
        if self.too_long.count > 0 {
            let Skipped { count, first } = self.too_long;
            warnings.push(Warning::LongLines {
                file: file(),
                count,
                first,
            });
        }
        match &self.failure {
            Some(cause) => warnings.push(Warning::Unreadable {
                file: file(),
                cause: cause.clone(),
            }),
            None if self.digest().header.is_none() && !self.has_unfinished_line => {
                warnings.push(Warning::Empty { file: file() });
            }
            None => {}
        }
        warnings
    }
}

fn seam(log: &LogFile, offset: u64) -> io::Result<u64> {
    let mut bytes = vec![0; offset.min(SEAM_BYTES) as usize];
    log.open(offset - bytes.len() as u64)?
        .read_exact(&mut bytes)?;
    Ok(fingerprint(bytes))
}
