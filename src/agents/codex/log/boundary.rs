//! Finds where a fork's copy of its ancestors' records ends and its own work begins.
//!
//! The copy has new timestamps. But a turn's id and `started_at` survive the copying and say when
//! the turn began, and some records name their thread.

use serde::{Deserialize, Serialize};

use super::files::birth;

/// Whose history the current part of the log is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Stretch {
    #[default]
    Own,
    /// The start of a child that claims to be no fork. We take the records to be the child's own
    /// until one says otherwise.
    Presumed,
    /// A part of a fork's log where no record has shown yet whether it is a copy.
    Undecided,
    Copied,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Boundary {
    pub stretch: Stretch,
    /// The millisecond in which the thread was made.
    pub born: Option<u64>,
    /// Some turn since the last copied record could not be dated.
    has_undated_turn: bool,
}

impl Boundary {
    /// Notes a new turn, and says whether all that came before it is now known to be a copy.
    pub fn turn(&mut self, id: Option<&str>, started_second: Option<u64>, is_child: bool) -> bool {
        if self.stretch == Stretch::Own {
            return false;
        }
        let by_id = || Some(birth(id?)? < self.born?);
        // A turn from the second in which the thread was created may be copied or the thread's own.
        let by_start = || {
            let (started, born) = (started_second?, self.born? / 1000);
            (started != born).then_some(started < born)
        };
        match by_id().or_else(by_start) {
            Some(true) => self.copied(),
            Some(false) => {
                // Releases that can fork a child give every turn an id. A user's own fork may be
                // older than that and have been resumed since, so its early requests may or may not
                // be copies.
                let was_presumed = self.stretch == Stretch::Presumed;
                self.stretch = Stretch::Own;
                is_child && !was_presumed && !self.has_undated_turn
            }
            None => {
                self.doubt_copy();
                self.has_undated_turn = true;
                false
            }
        }
    }

    /// Notes a record that names its thread, and says the same as [`Self::turn`]. Only usage proves
    /// that the copy is over: Codex may write a fork's settings before the copy.
    pub fn named(&mut self, is_own: bool, is_usage: bool) -> bool {
        match (self.stretch, is_own) {
            (Stretch::Own, _) => {}
            (_, false) => return self.copied(),
            (_, true) if is_usage => self.stretch = Stretch::Own,
            (_, true) => self.doubt_copy(),
        }
        false
    }

    fn copied(&mut self) -> bool {
        (self.stretch, self.has_undated_turn) = (Stretch::Copied, false);
        true
    }

    fn doubt_copy(&mut self) {
        if self.stretch == Stretch::Copied {
            self.stretch = Stretch::Undecided;
        }
    }
}
