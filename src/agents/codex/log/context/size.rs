//! Measures tool outputs, which are half of a log, without reading them.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::agents::skim::Json;

/// Codex's own fields after an output take less than this.
const TRAILER_BYTES: usize = 384;

// A quote inside a string is escaped, so these never match an output's own text.
static IMAGE: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(br#""input_image""#));
static TRAILERS: LazyLock<[Finder<'_>; 2]> = LazyLock::new(|| {
    [
        r#","internal_chat_message_metadata_passthrough":"#,
        r#","metadata":{"#,
    ]
    .map(Finder::new)
});

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    pub text_bytes: usize,
    pub images: usize,
}

impl Size {
    /// `output` is a string, or an array of texts and images.
    pub fn of_output(item: Json<'_>, output: Json<'_>) -> Self {
        if output.rest().starts_with(b"[") && IMAGE.find(output.rest()).is_some() {
            let mut size = Self::default();
            for part in output.elements() {
                size.text_bytes += part.raw_at("text").len();
                size.images += usize::from(part.raw_at("type") == b"input_image");
            }
            return size;
        }
        let is_codex_layout = item.rest().starts_with(br#"{"type":""#);
        let text_bytes = is_codex_layout
            .then(|| before_trailer(output.rest()))
            .flatten();
        Self {
            text_bytes: text_bytes
                .or_else(|| output.size())
                .unwrap_or(output.rest().len()),
            images: 0,
        }
    }
}

/// Codex writes the output last but for its own metadata, so the line's end says where it ends.
fn before_trailer(rest: &[u8]) -> Option<usize> {
    let start = rest.len().saturating_sub(TRAILER_BYTES);
    match TRAILERS
        .iter()
        .find_map(|trailer| trailer.find(&rest[start..]))
    {
        Some(position) => Some(start + position),
        None => (rest.ends_with(b"\"}}") || rest.ends_with(b"]}}")).then(|| rest.len() - 2),
    }
}
