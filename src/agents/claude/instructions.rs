//! The instruction files that Claude Code reads when it starts.

use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use walkdir::WalkDir;

use super::config::{Config, FOLDER};
use crate::agents::codex::instructions::FILE_NAME as AGENTS_FILE;
use crate::sys::paths::real_path;
use crate::sys::text::{self, Place};

pub const FILE_NAME: &str = "CLAUDE.md";
/// Claude Code reads every Markdown file in a folder of this name.
pub const RULES_FOLDER: &str = "rules";
const MOST_IMPORT_STEPS: usize = 4;

#[derive(Clone, Debug)]
pub struct InstructionFile {
    pub path: PathBuf,
    pub text: String,
    /// The line with the `@path` that brings this file in.
    pub imported_at: Option<Place>,
}

/// The user's files, then the project's from its root down, each followed by its imports.
pub fn read(config: &Config) -> Vec<InstructionFile> {
    if config.switch("CLAUDE_CODE_DISABLE_CLAUDE_MDS").is_some() {
        return Vec::new();
    }
    let mut folders = Vec::from_iter(config.folders());
    folders.reverse();
    let own_files = |folder: &Path| {
        let names = [FILE_NAME, ".claude/CLAUDE.md", "CLAUDE.local.md"];
        names.map(|name| folder.join(name))
    };
    // Claude Code reads AGENTS.md only in a project that has none of its own files.
    let has_own = (folders.iter().flat_map(|folder| own_files(folder))).any(|file| file.is_file());
    let mut paths = vec![config.home.path().join(FILE_NAME)];
    paths.extend(rules(config.home.path()));
    for folder in folders {
        paths.extend(own_files(folder));
        paths.extend((!has_own).then(|| folder.join(AGENTS_FILE)));
        paths.extend(rules(&folder.join(FOLDER)));
    }
    let mut files = Vec::new();
    for path in paths {
        add(&mut files, path, None, 0);
    }
    files
}

fn add(files: &mut Vec<InstructionFile>, path: PathBuf, imported_at: Option<Place>, steps: usize) {
    let real = real_path(&path);
    let is_new = path.is_file() && files.iter().all(|file| real_path(&file.path) != real);
    let Some(text) = is_new.then(|| text::read(&path).ok()).flatten() else {
        return;
    };
    files.push(InstructionFile {
        path: path.clone(),
        text: text.clone(),
        imported_at,
    });
    if steps < MOST_IMPORT_STEPS {
        for (offset, target) in imports(&text) {
            let in_home = |rest| Some(std::env::home_dir()?.join(rest));
            let target = (target.strip_prefix("~/").and_then(in_home))
                .unwrap_or_else(|| path.with_file_name("").join(target));
            let place = Place::at(&path, &text, offset);
            add(files, target.components().collect(), Some(place), steps + 1);
        }
    }
}

fn rules(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(folder.join(RULES_FOLDER)).follow_links(true);
    let entries = entries.sort_by_file_name().into_iter().flatten();
    entries
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|kind| kind == "md"))
}

/// Each `@path` outside code, with its offset.
pub fn imports(text: &str) -> Vec<(usize, &str)> {
    let (mut found, mut is_code) = (Vec::new(), false);
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(_) if !is_code => {
                let signs = text[range.clone()].match_indices('@');
                let signs = signs.map(|(offset, _)| range.start + offset);
                let begins_word = |at: &usize| !text[..*at].ends_with(char::is_alphanumeric);
                found.extend(signs.filter(begins_word).filter_map(|at| {
                    Some((at, text[at + 1..].split(char::is_whitespace).next()?))
                }));
            }
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_comments_and_addresses_import_nothing() {
        let text = "@a_b.md\n\n- see @./b.md `@c` me@d\n\n```\n@e\n```\n<!-- @f -->\n@g.md";
        let targets = imports(text).into_iter().map(|(_, target)| target);
        assert_eq!(Vec::from_iter(targets), ["a_b.md", "./b.md", "g.md"]);
    }
}
