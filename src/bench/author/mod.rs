//! Writes experiments for the user: a commented one, the examples, tasks made of commits, and prompts.

mod add;
mod commit;
mod commit_check;
mod draft;
mod guess;
mod prompt;
mod template;

pub use add::{Proposal, Reason, Scan, TaskMaker};
pub use commit::Request;
pub use draft::Drafts;
pub use prompt::PromptReview;
pub use template::{blank, examples};
