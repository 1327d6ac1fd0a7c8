//! Claude Code's session logs: where they are, and what each line says.
//!
//! A response is logged as one line for each of its blocks, all with its id and its usage so far.
//! Only those lines get a real parse. The others are skimmed, and only for what is needed.

mod context;
mod digester;
mod files;
mod header;
mod model_calls;
mod reader;
mod response;
mod titles;
mod tools;

pub use files::folder;
pub(in crate::agents) use files::{Location, list, list_session};
pub(in crate::agents) use reader::{Reader, header};
pub(in crate::agents) use titles::titles;
pub(in crate::agents) use tools::commands_in;
