//! Reads what each line of a log adds to the context.

use serde::{Deserialize, Serialize};

use super::Line;
use crate::model::{Digest, LoggedContext};

/// Its state is stored, to go on when the log grows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ContextReader {}

impl ContextReader {
    /// Takes a line that `digest` has just taken. `is_copied` marks an ancestor's history.
    pub fn take(&mut self, _: Line<'_>, _digest: &Digest, _is_copied: bool, _: &mut LoggedContext) {
    }
}
