//! What the hook has seen, and the policy that it saw it under.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One spawn or follow-up that the hook was asked about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookCall {
    pub at: Timestamp,
    /// The root thread.
    pub session: String,
    /// The agent's id for the tool call. With `session` it identifies the call.
    pub call: String,
    /// Where the agent was working.
    pub folder: PathBuf,
}

/// A policy file was seen with this content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicySighting {
    pub path: PathBuf,
    pub digest: String,
    /// The file's modification time when it was seen.
    pub modified: Timestamp,
}

impl PolicySighting {
    /// Since when the file has had this content: the earliest of `earlier` that has it, after the
    /// last one that has another. Touching the file, or checking it out again, changes nothing.
    pub fn unchanged_since(&self, earlier: &[Self]) -> Timestamp {
        let of_file = || {
            earlier
                .iter()
                .filter(|other| other.path == self.path && other.modified <= self.modified)
        };
        let others = of_file().filter(|other| other.digest != self.digest);
        let last_change = others.map(|other| other.modified).max();
        of_file()
            .filter(|other| other.digest == self.digest && Some(other.modified) > last_change)
            .map(|other| other.modified)
            .fold(self.modified, Timestamp::min)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn content_dates_from_the_start_of_its_latest_run(digests in prop::collection::vec("[ab]", 1..8)) {
            let seen: Vec<_> = digests.iter().zip(0..).map(|(digest, second)| PolicySighting {
                path: "policy".into(),
                digest: digest.clone(),
                modified: Timestamp::from_second(second).unwrap(),
            }).collect();
            let run = seen.chunk_by(|left, right| left.digest == right.digest).next_back().unwrap();
            prop_assert_eq!(run[run.len() - 1].unchanged_since(&seen), run[0].modified);
        }
    }
}
