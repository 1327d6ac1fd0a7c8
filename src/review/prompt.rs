//! The words that a reviewer is given.

use std::path::Path;

use askama::Template;

use super::finding::Claim;
use super::lens::Lens;
use super::packet::{Packet, Target};

/// Raise this when the prompt or the answer changes so that an old thread should not be resumed.
pub const VERSION: u32 = 1;

/// The packet's content stays out of the prompt, in which some CLIs expand each `@name`.
#[derive(Template)]
#[template(path = "review-prompt.md", escape = "none")]
pub struct Prompt<'a> {
    pub packet: &'a Packet,
    pub content_file: &'a Path,
    pub lens: Option<&'a Lens>,
    pub instructions: Option<&'a str>,
    /// Present when a review is continued.
    pub earlier: Option<&'a [Claim]>,
}
