//! The prompt for a reviewer.

use std::path::Path;

use askama::Template;

use super::finding::Claim;
use super::lens::Lens;
use super::packet::Packet;
use super::target::Target;
use crate::run::answer::fenced_verbatim;

/// Raise this when the prompt or the answer changes so that an old thread should not be resumed.
pub const VERSION: u32 = 1;

/// The packet is part of the prompt, so a reviewer cannot answer without receiving it.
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

impl Prompt<'_> {
    fn fenced_content(&self) -> String {
        fenced_verbatim(&self.packet.content)
    }
}
