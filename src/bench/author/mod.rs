//! Writes experiments for the user: a commented one, the examples, tasks made of commits, and prompts.

mod add;
mod commit;
mod draft;
mod guess;
mod prompt;
mod rehearsal;
mod template;

pub use add::{Author, Proposal, Reason, Scan};
pub use commit::Request;
pub use draft::Drafts;
pub use prompt::PromptReview;
pub use template::{blank, examples};
