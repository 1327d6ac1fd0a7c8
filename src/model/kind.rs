//! The kinds of thread and request.

use serde::{Deserialize, Serialize};

/// What a thread, or a single request, is for.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Main,
    Subagent,
    Review,
    /// An automatic review of a request for approval.
    Guardian,
    Compaction,
    /// A stronger model that the provider's server consulted during a request.
    Advisor,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Main => "main",
            Self::Subagent => "subagent",
            Self::Review => "review",
            Self::Guardian => "guardian",
            Self::Compaction => "compaction",
            Self::Advisor => "advisor",
        }
    }

    /// Whether a request of this kind went to a model of its own, with a context of its own.
    pub fn is_consultation(self) -> bool {
        matches!(self, Self::Guardian | Self::Advisor)
    }
}
