//! Finds a session by a part of an id.

use super::Ledger;
use crate::error::Hinted;
use crate::model::Thread;

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("no thread has an id that contains `{0}`")]
    NoMatch(String),
    #[error("`{part}` is in the ids of several sessions")]
    Ambiguous { part: String, sessions: Vec<String> },
}

impl Hinted for LookupError {
    fn hint(&self) -> Option<String> {
        Some(match self {
            Self::NoMatch(_) => "`spawnwise usage --by session` lists the sessions".to_owned(),
            Self::Ambiguous { sessions, .. } => {
                format!(
                    "give more of the id, such as {}",
                    sessions[..sessions.len().min(3)].join(" or ")
                )
            }
        })
    }
}

/// What to search ids for. An id that was copied from a narrow table has `…` in its middle.
pub(super) fn part_of_id(typed: &str) -> String {
    let end = typed.rsplit_once('…').map_or(typed, |(_, end)| end);
    end.trim().to_lowercase()
}

impl Ledger {
    /// The root of the one session in which some thread's id contains `part`.
    pub fn find_session(&self, part: &str) -> Result<&Thread, LookupError> {
        let part = part_of_id(part);
        let matches = self
            .threads()
            .filter(|thread| thread.id.to_lowercase().contains(&part));
        let mut roots: Vec<&Thread> = matches.map(|thread| self.root(thread)).collect();
        roots.sort_unstable_by_key(|root| &root.id);
        roots.dedup_by_key(|root| &root.id);
        match roots[..] {
            [root] => Ok(root),
            [] => Err(LookupError::NoMatch(part)),
            _ => Err(LookupError::Ambiguous {
                part,
                sessions: roots.iter().map(|root| root.id.clone()).collect(),
            }),
        }
    }
}
