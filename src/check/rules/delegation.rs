//! Instructions that make Codex spawn.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::agents::codex::config::Scope;
use crate::check::setup::Instructions;
use crate::check::text::delegation::{asks_for_clean_context, first_mention};
use crate::check::{Diagnostic, Rule, Setup, Severity};
use crate::model::SpawnTool;
use crate::sys::text;

const CLAUDE_FILE: &str = "CLAUDE.md";
const CLAUDE_FOLDER: &str = ".claude";

pub fn triggers(setup: &Setup) -> Vec<Diagnostic> {
    let help = if setup.spawns_are_guarded() {
        "keep it if you mean it: a hook sees what it spawns"
    } else {
        "delete it, or keep it and route what it spawns with `spawnwise setup`"
    };
    let mut found = Vec::new();
    for instructions in asking(setup) {
        let global = instructions.file.scope == Scope::User;
        let message = if global {
            "this asks Codex to spawn subagents, in every project"
        } else {
            "this asks Codex to spawn subagents"
        };
        found.extend(instructions.requests.iter().map(|request| {
            let diagnostic = Rule::DelegationTrigger.at(&request.place, message, help);
            diagnostic
                .marking(&request.value)
                .severity_if(global, Severity::Warning)
        }));
    }
    found
}

pub fn forks_by_default(setup: &Setup) -> Vec<Diagnostic> {
    let Some(request) = asking(setup).find_map(|instructions| instructions.requests.first()) else {
        return Vec::new();
    };
    let developer = setup.config.string(&["developer_instructions"]);
    let texts = setup.instructions.iter().map(Instructions::text_read);
    let mut texts = texts.chain(developer.as_ref().map(|text| text.value.as_str()));
    if setup.spawn_tool() == SpawnTool::V1
        || setup.spawns_are_guarded()
        || texts.any(asks_for_clean_context)
    {
        return Vec::new();
    }
    let diagnostic = Rule::ForkByDefault.at(
        &request.place,
        "the instructions ask for subagents, and never for a clean context",
        "add a line that asks for `fork_turns: \"none\"` and a self-contained message",
    );
    vec![diagnostic.marking(&request.value)]
}

pub fn shared_with_claude(setup: &Setup) -> Vec<Diagnostic> {
    let shared = |instructions: &Instructions| {
        let mention = || Some(instructions.locate(first_mention(&instructions.own_text)?));
        let line = instructions.requests.first().cloned().or_else(mention)?;
        let message = sharing(instructions, &line.value, setup.world.user_folder)?;
        let help = "keep shared rules in a plain AGENTS.md; let CLAUDE.md import it with `@AGENTS.md` and add its delegation rules";
        Some(
            Rule::SharedInstructions
                .at(&line.place, message, help)
                .marking(line.value),
        )
    };
    let files = setup.instructions.iter().filter(|_| setup.can_spawn());
    files.filter_map(shared).collect()
}

/// The files whose requests Codex can act on.
fn asking<'a>(setup: &'a Setup) -> impl Iterator<Item = &'a Instructions> {
    setup
        .instructions
        .iter()
        .filter(|file| !file.requests.is_empty() && setup.can_spawn())
}

/// How the file is also Claude Code's, if it is. `words` are those of it that speak of delegating.
fn sharing(instructions: &Instructions, words: &str, user_folder: Option<&Path>) -> Option<String> {
    let path = &instructions.file.path;
    if path.ends_with(CLAUDE_FILE) {
        return Some(
            "Codex reads this CLAUDE.md as a fallback, and it speaks of delegating".to_owned(),
        );
    }
    let real = dunce::canonicalize(path).ok()?;
    let folder = path.parent()?;
    let candidates = [
        Some(real.clone()).filter(|target| target.ends_with(CLAUDE_FILE)),
        Some(folder.join(CLAUDE_FILE)),
        Some(folder.join(CLAUDE_FOLDER).join(CLAUDE_FILE)),
        user_folder.map(|home| home.join(CLAUDE_FOLDER).join(CLAUDE_FILE)),
    ];
    let relation = |claude: PathBuf| {
        let relation = if dunce::canonicalize(&claude).ok()? == real {
            "the same file as"
        } else if is_copy(instructions, words, &text::read(&claude).ok()?) {
            "a copy of"
        } else {
            return None;
        };
        Some(format!(
            "this is {relation} {}, which speaks of delegating",
            claude.display()
        ))
    };
    candidates.into_iter().flatten().find_map(relation)
}

/// Copies drift, starting with their titles, so four lines in five are enough. The `words` about
/// delegating must be among them.
fn is_copy(instructions: &Instructions, words: &str, original: &str) -> bool {
    fn lines(text: &str) -> HashSet<&str> {
        text.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .collect()
    }
    let own = lines(&instructions.own_text);
    own.intersection(&lines(original)).count() * 5 >= own.len() * 4 && original.contains(words)
}
