//! Creates experiments: a template, the examples, tasks from commits, and better prompts.

mod add;
mod commit;
mod commit_check;
mod draft;
mod guess;
mod prompt;
mod template;

pub use add::{RejectionReason, Scan, TaskMaker, TaskProposal};
pub use commit::TaskOptions;
pub use draft::Drafts;
pub use prompt::PromptReview;
pub use template::{blank, examples};
