//! The lines that `codex exec --json` prints.

use serde::Deserialize;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(tag = "type")]
pub enum Event {
    #[serde(rename = "thread.started")]
    ThreadStarted { thread_id: String },
    #[serde(rename = "item.started")]
    ItemStarted { item: Item },
    #[serde(rename = "item.completed")]
    ItemCompleted { item: Item },
    /// Its `usage` is left unread: it omits children, and after a resume it is a running total.
    #[serde(rename = "turn.completed")]
    TurnCompleted {},
    #[serde(rename = "turn.failed")]
    TurnFailed { error: Message },
    /// An error does not always end the turn: Codex reports each retry this way too.
    #[serde(rename = "error")]
    Error(Message),
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Message {
    pub message: String,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Item {
    AgentMessage {
        text: String,
    },
    CommandExecution {
        id: String,
        command: String,
    },
    FileChange {
        changes: Vec<FileChange>,
    },
    #[serde(other)]
    Other,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct FileChange {
    pub path: String,
}

impl Event {
    /// `None` for the many events that we have no use for.
    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }
}
