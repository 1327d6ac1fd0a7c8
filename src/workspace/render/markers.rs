//! Our block in an instruction file: finding it, putting it in and taking it out.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::RenderError;
use crate::model::Agent;
use crate::sys::edit::Change;
use crate::sys::text::Place;

const BEGIN: &str = "<!-- spawnwise:begin";
const END: &str = "<!-- spawnwise:end";
/// Follows both markers of Claude Code's block, so that neither agent's block is taken for the other's.
const OF_CLAUDE: &str = ":claude";
const NOTICE: &str = "(written by `spawnwise apply`; edit spawnwise.toml instead)";

/// The bytes of Codex's block, markers included, if the text has a sound one.
pub fn block_range(text: &str) -> Option<Range<usize>> {
    locate(text, Agent::Codex).ok().flatten()
}

/// The same for Claude Code's block.
pub fn claude_block_range(text: &str) -> Option<Range<usize>> {
    locate(text, Agent::Claude).ok().flatten()
}

/// Replaces the block, or adds it at the end, where its words prevail.
pub fn put(file: &mut Change, agent: Agent, body: &str) -> Result<(), RenderError> {
    let mut text = file.text();
    let block = marked(agent, body);
    match find(file, agent)? {
        Some(old) => text.replace_range(old, &block),
        // The blank line also tells `take_out` that the file was there before us, even if empty.
        None if file.exists() => text.extend(["\n", &block]),
        None => text = block,
    }
    if !matches!(locate(&text, agent), Ok(Some(_))) {
        return Err(RenderError::OpenFence(file.path().to_owned()));
    }
    file.set(text);
    Ok(())
}

/// Whether the file's block for Codex is exactly this one.
pub fn holds(file: &Change, body: &str) -> bool {
    let text = file.text();
    block_range(&text).is_some_and(|block| text[block] == marked(Agent::Codex, body))
}

fn marked(agent: Agent, body: &str) -> String {
    let owner = if agent == Agent::Claude {
        OF_CLAUDE
    } else {
        ""
    };
    format!(
        "{BEGIN}{owner} {NOTICE} -->\n{}\n{END}{owner} -->\n",
        body.trim_end()
    )
}

pub fn take_out(file: &mut Change, agent: Agent) -> Result<(), RenderError> {
    let text = file.text();
    let Some(block) = find(file, agent)? else {
        return Ok(());
    };
    if block.len() == text.len() {
        file.delete();
    } else {
        file.set(super::without_paragraph(&text, block));
    }
    Ok(())
}

pub fn find(file: &Change, agent: Agent) -> Result<Option<Range<usize>>, RenderError> {
    let text = file.text();
    locate(&text, agent)
        .map_err(|offset| RenderError::DamagedMarkers(Place::at(file.path(), &text, offset)))
}

/// The error is the offset of a marker that is out of place.
fn locate(text: &str, agent: Agent) -> Result<Option<Range<usize>>, usize> {
    let fences: Vec<_> = Parser::new(text)
        .into_offset_iter()
        .filter(|(event, _)| {
            matches!(
                event,
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))
            )
        })
        .map(|(_, range)| range)
        .collect();
    let (mut begun, mut block, mut offset) = (None, None, 0);
    for line in text.split_inclusive('\n') {
        let start = offset;
        offset += line.len();
        let line = line.trim_start_matches('\u{feff}').trim();
        let is_marker = (line.strip_prefix(BEGIN).or(line.strip_prefix(END)))
            .is_some_and(|rest| rest.starts_with(OF_CLAUDE) == (agent == Agent::Claude));
        if !is_marker || fences.iter().any(|fence| fence.contains(&start)) {
            continue;
        }
        // Text that has run onto a marker's line is the user's, and would go with the block.
        let stands_alone = line
            .split_once("-->")
            .is_some_and(|(_, rest)| rest.is_empty());
        match (line.starts_with(BEGIN), begun.take()) {
            (true, None) if stands_alone && block.is_none() => begun = Some(start),
            (false, Some(begin)) if stands_alone => block = Some(begin..offset),
            _ => return Err(start),
        }
    }
    begun.map_or(Ok(block), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_whole_pair_of_markers_is_a_block() {
        let (begin, end) = (format!("{BEGIN} -->\n"), format!("{END} -->\n"));
        let locate = |text: &str| locate(text, Agent::Codex);
        let pair = format!("{begin}{end}");
        assert_eq!(
            locate(&format!("a\n{pair}b\n")),
            Ok(Some(2..2 + pair.len()))
        );
        assert_eq!(locate(&format!("```\n{begin}```\n")), Ok(None));
        assert_eq!(locate(&marked(Agent::Claude, "a")), Ok(None));
        assert_eq!(locate(&format!("a\n{begin}")), Err(2));
        assert_eq!(locate(&format!("{end}{begin}")), Err(0));
        assert_eq!(locate(&format!("{begin}{pair}")), Err(begin.len()));
        assert_eq!(locate(&format!("{pair}{pair}")), Err(pair.len()));
        assert_eq!(locate(&format!("{begin}{END} -->mine\n")), Err(begin.len()));
    }
}
