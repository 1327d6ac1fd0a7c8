//! Takes the lines of one log, in order.

use std::ops::ControlFlow;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::context::ContextReader;
use super::digester::Digester;
use super::files::named_thread;
use super::parse::parse;
use super::record::{Broken, Record, TimedRecord};
use super::speaker;
use crate::agents::files;
use crate::agents::lines::{Lines, LogLine, Unfinished};
use crate::model::{Digest, Header, LoggedContext};

/// Its state is stored, to go on when the log grows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reader {
    digester: Digester,
    context_reader: ContextReader,
}

/// Reads only the first line of the log at `path`.
pub fn header(path: &Path) -> Option<Header> {
    let mut found = None;
    let visited = Lines::new(files::open(path, 0).ok()?).visit(|line| {
        if let Ok(Some(TimedRecord {
            record: Record::Header(header, _),
            ..
        })) = parse(line, false)
        {
            found = Some(*header);
        }
        if line.text.is_empty() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    });
    visited.ok().and(found)
}

impl Reader {
    pub fn digest(&self) -> &Digest {
        &self.digester.digest
    }

    pub fn digest_mut(&mut self) -> &mut Digest {
        &mut self.digester.digest
    }

    /// Takes line `number` of `log`. Without a `context`, it only counts.
    pub fn take(
        &mut self,
        line: LogLine<'_>,
        number: u64,
        log: &Path,
        context: Option<&mut LoggedContext>,
    ) -> Result<(), Unfinished> {
        let parsed = parse(line, self.digester.awaits_output());
        // No beginning of a JSON object is valid JSON, so a last line that parses is whole.
        if line.is_last && (line.is_cut || matches!(parsed, Err(Broken::Malformed))) {
            return Err(Unfinished);
        }
        let names_thread = matches!(
            parsed,
            Ok(Some(TimedRecord {
                record: Record::Header(..),
                ..
            }))
        );
        if self.digest().header.is_none() && !names_thread && !line.text.is_empty() {
            self.digester
                .assume_thread(named_thread(log).unwrap_or(&log.to_string_lossy()));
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
        if let Some(context) = context {
            let (digest, is_copied) = (&self.digester.digest, self.digester.is_in_copy());
            self.context_reader.take(line, digest, is_copied, context);
        }
        Ok(())
    }

    /// After a crash, the next record is appended to the torn line.
    fn salvage(&mut self, line: LogLine<'_>) {
        if let Some(start) =
            memchr::memmem::rfind(line.text, br#"{"timestamp":"#).filter(|start| *start > 0)
            && let text = &line.text[start..]
            && let Ok(Some(entry)) = parse(LogLine { text, ..line }, true)
        {
            self.digester.take(entry);
        }
    }
}
