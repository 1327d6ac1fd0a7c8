//! Plain types that name no agent. An agent's adapter makes them, and every other layer reads them.

mod agent;
pub mod attempt;
pub mod context;
pub mod decision;
mod folder;
mod key;
mod kind;
mod log;
mod quota;
mod request;
mod spawn;
mod tally;
mod thread;
mod warning;

pub use agent::{Agent, AgentChoice};
pub use context::LoggedContext;
pub use folder::{Checkout, Project, WorkFolder, names, repository_name};
pub use key::stable_key;
pub use kind::Kind;
pub use log::{
    Compaction, Digest, Evidence, Header, LoggedRequest, LoggedSpawn, SideRequest, SkippedLines,
    StartedBy, Timeline, UnfinishedLine,
};
pub use quota::{LONGEST_SILENCE, Plan, Quota, Window};
pub use request::{Conditions, LogPlace, Provenance, Request};
pub use spawn::{History, SpawnRequest, SpawnTool};
pub use tally::{ExactTally, Tally};
pub use thread::{Edit, OWN_PERSON, Span, Spawn, Thread};
pub use warning::{Notice, Omission, Warning};
