//! Keeps the start and the end of a stream of any length, in bounded memory.

use std::collections::VecDeque;

/// Drops the middle of a long stream, because a compiler's first error is at the start and a test
/// runner's summary is at the end.
pub(super) struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    limit: usize,
    omitted: usize,
}

impl Capture {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            head: Vec::new(),
            tail: VecDeque::new(),
            limit,
            omitted: 0,
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        let head_limit = self.limit / 4;
        let (head, tail) = bytes.split_at(bytes.len().min(head_limit - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.limit - head_limit);
        self.tail.drain(..excess);
        self.omitted += excess;
    }

    pub(super) fn into_text(self) -> String {
        let mut bytes = self.head;
        if self.omitted > 0 {
            bytes.extend(format!("\n[... {} bytes left out ...]\n", self.omitted).bytes());
        }
        bytes.extend(self.tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn keeps_both_ends_however_the_stream_is_cut(
            chunks in prop::collection::vec("[a-z]{0,30}", 0..8),
        ) {
            let mut capture = Capture::new(40);
            chunks.iter().for_each(|chunk| capture.push(chunk.as_bytes()));
            let whole = chunks.concat();
            let expected = match whole.len() {
                ..=40 => whole,
                n => format!("{}\n[... {} bytes left out ...]\n{}", &whole[..10], n - 40, &whole[n - 30..]),
            };
            prop_assert_eq!(capture.into_text(), expected);
        }
    }
}
