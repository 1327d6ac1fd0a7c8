//! Plain types that name no agent. An agent's adapter makes them, and every other layer reads them.

pub mod attempt;
pub mod context;
pub mod decision;
mod log;
mod quota;
mod request;
mod spawn;
mod tally;
mod thread;
mod warning;

pub use context::LoggedContext;
pub use log::{Compaction, Digest, Evidence, Header, LoggedRequest, LoggedSpawn};
pub use quota::{Quota, Window};
pub use request::{Conditions, LogPlace, Request};
pub use spawn::{History, SpawnRequest, SpawnTool};
pub use tally::Tally;
pub use thread::{Edit, Kind, Span, Spawn, Thread};
pub use warning::{Notice, Warning};
