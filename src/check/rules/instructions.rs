//! Instructions that do not reach the model.

use std::path::Path;

use crate::agents::codex::config::ConfigScope;
use crate::agents::codex::instructions::{FILE_NAME, OVERRIDE_NAME};
use crate::catalog::thousands;
use crate::check::{Diagnostic, Inputs, Rule};
use crate::sys::paths::real_path;
use crate::sys::text::Place;

pub fn truncated(inputs: &Inputs) -> Vec<Diagnostic> {
    // A budget of zero switches project instructions off on purpose.
    if inputs
        .config
        .integer(&["project_doc_max_bytes"])
        .is_some_and(|budget| budget.value == 0)
    {
        return Vec::new();
    }
    let files = || {
        inputs
            .instructions
            .iter()
            .map(|instructions| &instructions.file)
    };
    let needed: usize = files()
        .filter(|file| file.scope == ConfigScope::Project)
        .map(|file| file.bytes)
        .sum();
    let cut = inputs.instructions.iter().filter_map(|instructions| {
        let (file, read) = (&instructions.file, instructions.text_read().len());
        let lost = file.text[read..].trim_start();
        let place = Place::at(&file.path, &file.text, file.bytes - lost.len());
        let message = match file.bytes_read {
            0 => "the files above this one use up the budget, so Codex reads none of it".to_owned(),
            _ => format!(
                "Codex stops reading here, and loses {} of this file's {} bytes",
                thousands(file.bytes - file.bytes_read),
                thousands(file.bytes)
            ),
        };
        let help = format!("shorten the instructions, or set `project_doc_max_bytes = {needed}` or more in config.toml");
        Some(Rule::InstructionsTruncated.at(&place, message, help).marking(lost.lines().next()?))
    });
    cut.collect()
}

pub fn shadowed(inputs: &Inputs) -> Vec<Diagnostic> {
    // A file that is read under another name, through a link, is not lost.
    let base = inputs
        .config
        .string(&["model_instructions_file"])
        .map(|file| file.path());
    let chain = inputs.instructions.iter().map(|read| &read.file.path);
    let read: Vec<_> = chain.chain(&base).map(|path| real_path(path)).collect();
    let is_lost = |file: &Path| file.is_file() && !read.contains(&real_path(file));
    // A fallback file is meant to be hidden by AGENTS.md, so only overrides are reported.
    let overridden = inputs
        .hidden_instructions
        .iter()
        .filter(|hidden| hidden.by.ends_with(OVERRIDE_NAME) && is_lost(&hidden.path));
    let overridden = overridden.map(|hidden| {
        Rule::InstructionsShadowed.in_file(
            &hidden.path,
            format!("the {OVERRIDE_NAME} beside this file hides it"),
            "move what you need into the override, or delete the override",
        )
    });
    let project = &inputs.config.project;
    let layers = inputs
        .config
        .layers
        .iter()
        .filter(|layer| layer.scope == ConfigScope::Project);
    let misplaced = layers
        .filter(|layer| !project.cwd.starts_with(&layer.folder))
        .map(|layer| layer.folder.join(FILE_NAME));
    let misplaced = misplaced.filter(|file| is_lost(file)).map(|file| {
        Rule::InstructionsShadowed.in_file(
            &file,
            format!("Codex does not read an {FILE_NAME} inside a project's `.codex/`"),
            format!("move its text into the {FILE_NAME} one folder up"),
        )
    });
    overridden.chain(misplaced).collect()
}
