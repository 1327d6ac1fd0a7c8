//! Instructions that may make Codex spawn.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::agents::codex::config::ConfigScope;
use crate::check::inputs::Instructions;
use crate::check::text::delegation::{Mention, asks_for_clean_context};
use crate::check::{Diagnostic, Inputs, Rule, Severity};
use crate::model::SpawnTool;
use crate::sys::text;

const CLAUDE_FILE: &str = "CLAUDE.md";
const CLAUDE_FOLDER: &str = ".claude";

pub fn triggers(inputs: &Inputs) -> Vec<Diagnostic> {
    let help = if inputs.spawns_are_guarded() {
        "keep the line if you want subagents: a hook checks each spawn"
    } else {
        "if you want subagents, route them with `spawnwise setup`; otherwise delete any request for them"
    };
    let diagnostic = |(instructions, mention): (&Instructions, &Mention)| {
        let is_global = instructions.file.scope == ConfigScope::User;
        let message = match (mention.is_request, is_global) {
            (true, true) => "this line asks Codex to spawn subagents, in every project",
            (true, false) => "this line asks Codex to spawn subagents",
            (false, _) => {
                "this line mentions subagents, so Codex may read it as a request to spawn"
            }
        };
        let words = instructions.locate(mention.span.clone());
        Rule::DelegationTrigger
            .at(&words.place, message, help)
            .marking(words.value)
            .severity_if(mention.is_request && is_global, Severity::Warning)
    };
    mentions(inputs).map(diagnostic).collect()
}

pub fn forks_by_default(inputs: &Inputs) -> Vec<Diagnostic> {
    let Some((instructions, mention)) = mentions(inputs).min_by_key(|(_, it)| !it.is_request)
    else {
        return Vec::new();
    };
    let developer = inputs.config.string(&["developer_instructions"]);
    let texts = inputs.instructions.iter().map(Instructions::text_read);
    let mut texts = texts.chain(developer.as_ref().map(|text| text.value.as_str()));
    if inputs.spawn_tool() == SpawnTool::V1
        || inputs.spawns_are_guarded()
        || texts.any(asks_for_clean_context)
    {
        return Vec::new();
    }
    let verb = if mention.is_request {
        "ask for"
    } else {
        "mention"
    };
    let words = instructions.locate(mention.span.clone());
    let diagnostic = Rule::ForkByDefault.at(
        &words.place,
        format!("the instructions {verb} subagents, and no line asks for a clean context"),
        "add a line that asks for `fork_turns: \"none\"` and a self-contained message",
    );
    vec![
        diagnostic
            .marking(words.value)
            .severity_if(!mention.is_request, Severity::Note),
    ]
}

pub fn shared_with_claude(inputs: &Inputs) -> Vec<Diagnostic> {
    let shared = |instructions: &Instructions| {
        let mention = instructions
            .mentions
            .iter()
            .min_by_key(|it| !it.is_request)?;
        let words = instructions.locate(mention.span.clone());
        let line = instructions.own_text.lines().nth(words.place.line - 1)?;
        let message = sharing(instructions, line.trim(), inputs.surroundings.user_folder)?;
        let help = "keep shared rules in a plain AGENTS.md; let CLAUDE.md import it with `@AGENTS.md` and add its delegation rules";
        Some(
            Rule::SharedInstructions
                .at(&words.place, message, help)
                .marking(words.value)
                .severity_if(!mention.is_request, Severity::Note),
        )
    };
    let files = inputs.instructions.iter().filter(|_| inputs.can_spawn());
    files.filter_map(shared).collect()
}

/// Each mention of subagents with its file. There are none if Codex cannot spawn.
fn mentions<'a>(inputs: &'a Inputs) -> impl Iterator<Item = (&'a Instructions, &'a Mention)> {
    let files = inputs.instructions.iter().filter(|_| inputs.can_spawn());
    files.flat_map(|file| file.mentions.iter().map(move |mention| (file, mention)))
}

/// Says how the file is also a CLAUDE.md, if it is. `line` is its line that mentions subagents.
fn sharing(instructions: &Instructions, line: &str, user_folder: Option<&Path>) -> Option<String> {
    let path = &instructions.file.path;
    if path.ends_with(CLAUDE_FILE) {
        return Some(
            "Codex reads this CLAUDE.md as a fallback, and it mentions subagents".to_owned(),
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
        } else if is_copy(instructions, line, &text::read(&claude).ok()?) {
            "a copy of"
        } else {
            return None;
        };
        Some(format!(
            "this is {relation} {}, which mentions subagents",
            claude.display()
        ))
    };
    candidates.into_iter().flatten().find_map(relation)
}

/// Copies drift, starting with their titles, so four equal lines in five are enough. The `line`
/// that mentions subagents must be one of them.
fn is_copy(instructions: &Instructions, line: &str, original: &str) -> bool {
    fn lines(text: &str) -> HashSet<&str> {
        text.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .collect()
    }
    let own = lines(&instructions.own_text);
    own.intersection(&lines(original)).count() * 5 >= own.len() * 4 && original.contains(line)
}
