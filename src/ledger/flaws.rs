//! The warnings about what could not be read in a log.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use crate::model::{Digest, SkippedLines, Warning};

/// A last line that has been unfinished for this long is torn, and not still being written.
const WRITING_TIME: SignedDuration = SignedDuration::from_hours(1);

pub(super) fn warnings(log: &Path, digest: &Digest) -> Vec<Warning> {
    let (flaws, file) = (&digest.flaws, || log.to_owned());
    let mut warnings = Vec::new();
    let mut broken = flaws.broken;
    if let Some(line) = flaws.unfinished
        && Timestamp::now().duration_since(line.written) > WRITING_TIME
    {
        broken.note(line.number);
    }
    if flaws.other_format.count > 0 && digest.life.is_none() {
        warnings.push(Warning::NoUsageFormat { file: file() });
    } else if flaws.other_format.count > 0 {
        broken.note(flaws.other_format.first);
        broken.count += flaws.other_format.count - 1;
    }
    if let SkippedLines {
        count: count @ 1..,
        first,
    } = broken
    {
        warnings.push(Warning::BrokenLines {
            file: file(),
            count,
            first,
        });
    }
    if let SkippedLines {
        count: count @ 1..,
        first,
    } = flaws.too_long
    {
        warnings.push(Warning::LongLines {
            file: file(),
            count,
            first,
        });
    }
    warnings.extend(
        flaws
            .unknown_records
            .iter()
            .map(|name| Warning::UnknownRecord {
                name: name.clone(),
                file: file(),
            }),
    );
    match &flaws.failure {
        Some(cause) => warnings.push(Warning::Unreadable {
            file: file(),
            cause: cause.clone(),
        }),
        None if digest.header.is_none() && flaws.unfinished.is_none() => {
            warnings.push(Warning::Empty { file: file() })
        }
        None => {}
    }
    warnings
}
