//! Splitting a log into lines without ever holding a huge one.

use std::cell::Cell;
use std::io::{self, Read};
use std::ops::ControlFlow;

/// Only this much of a line is kept. Records that matter to us are a thousand times shorter.
pub const MOST_LINE_MIB: usize = 8;
/// Small enough to stay in the processor's cache between being read and being searched.
const BUFFER_BYTES: usize = 96 << 10;

/// A line without its line end or byte-order mark.
#[derive(Clone, Copy, Debug)]
pub struct LogLine<'a> {
    pub text: &'a [u8],
    /// `text` is only the beginning of the line.
    pub is_cut: bool,
    /// The line has no newline yet.
    pub is_last: bool,
    /// The bytes that the line takes in the file.
    pub length: u64,
}

impl<'a> LogLine<'a> {
    fn new(kept: &'a [u8], length: usize, is_last: bool) -> Self {
        Self {
            text: kept
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(kept)
                .trim_ascii(),
            is_cut: kept.len() < length,
            is_last,
            length: length as u64,
        }
    }
}

/// A last line that is not whole yet. It is read again when the log has grown.
#[derive(Debug)]
pub struct Unfinished;

thread_local! {
    /// Kept from one log to the next. The allocator would give them back to the system each time.
    static BUFFERS: Cell<(Vec<u8>, Spanning)> = Cell::default();
}

pub struct Lines<R>(R);

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Self {
        Self(source)
    }

    /// Shows each line to `visit`, until the end or until it breaks.
    pub fn visit(self, visit: impl FnMut(LogLine<'_>) -> ControlFlow<()>) -> io::Result<()> {
        let (mut buffer, mut spanning) = BUFFERS.take();
        buffer.resize(BUFFER_BYTES, 0);
        let visited = self.visit_with(&mut buffer, &mut spanning, visit);
        spanning.clear();
        BUFFERS.set((buffer, spanning));
        visited
    }

    /// Lines are read in place. Only one that spans two fillings of the buffer is copied.
    fn visit_with(
        mut self,
        buffer: &mut [u8],
        spanning: &mut Spanning,
        mut visit: impl FnMut(LogLine<'_>) -> ControlFlow<()>,
    ) -> io::Result<()> {
        loop {
            let filled = self.0.read(buffer)?;
            let buffer = &buffer[..filled];
            if buffer.is_empty() {
                if spanning.length > 0 {
                    let _ = visit(LogLine::new(&spanning.kept, spanning.length, true));
                }
                return Ok(());
            }
            let mut start = 0;
            for newline in memchr::memchr_iter(b'\n', buffer) {
                let piece = &buffer[start..=newline];
                start = newline + 1;
                let line = if spanning.length == 0 {
                    LogLine::new(piece, piece.len(), false)
                } else {
                    spanning.extend(piece);
                    LogLine::new(&spanning.kept, std::mem::take(&mut spanning.length), false)
                };
                if visit(line).is_break() {
                    return Ok(());
                }
            }
            spanning.extend(&buffer[start..]);
        }
    }
}

#[derive(Default)]
struct Spanning {
    kept: Vec<u8>,
    length: usize,
}

impl Spanning {
    fn clear(&mut self) {
        self.length = 0;
        self.kept.clear();
        self.kept.shrink_to(4 * BUFFER_BYTES);
    }

    fn extend(&mut self, piece: &[u8]) {
        self.kept.truncate(self.length);
        let room = (MOST_LINE_MIB << 20) - self.kept.len();
        self.kept.extend_from_slice(&piece[..piece.len().min(room)]);
        self.length += piece.len();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn split(source: impl Read) -> Vec<(usize, u64, bool, bool)> {
        let mut lines = Vec::new();
        let note = |line: LogLine<'_>| {
            lines.push((line.text.len(), line.length, line.is_cut, line.is_last));
            ControlFlow::Continue(())
        };
        Lines::new(source).visit(note).unwrap();
        lines
    }

    #[test]
    fn a_huge_line_is_cut_and_the_next_is_whole() {
        let huge = io::repeat(b'x').take(20 << 20);
        let lines = split(huge.chain(&b"\nab\r\nc"[..]));
        assert_eq!(
            lines,
            [
                (8 << 20, (20 << 20) + 1, true, false),
                (2, 4, false, false),
                (1, 1, false, true)
            ]
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(32))]

        #[test]
        fn buffer_boundaries_do_not_show(lengths in prop::collection::vec(0..2 * BUFFER_BYTES, 0..8)) {
            let text: String = lengths.iter().map(|&length| "x".repeat(length) + "\n").collect();
            let expected: Vec<_> = lengths.iter().map(|&length| (length, length as u64 + 1, false, false)).collect();
            prop_assert_eq!(split(text.as_bytes()), expected);
        }
    }
}
