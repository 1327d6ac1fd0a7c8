//! Everything that the rules look at, read once.

use std::ops::Range;

use super::diagnostic::top_of;
use super::text::delegation::{self, Mention};
use super::{Diagnostic, Rule, Surroundings};
use crate::agents::codex::config::{self, Config, Located, TomlFile};
use crate::agents::codex::instructions::{Chain, InstructionFile, Shadowed};
use crate::agents::codex::presets::Presets;
use crate::agents::codex::spawn::Parent;
use crate::agents::hook::NO_SUCH_TOOL;
use crate::error::Hinted;
use crate::model::SpawnTool;
use crate::policy::{Mode, Policy, PolicyError};
use crate::sys::text::{self, Place};
use crate::workspace::{self, Cause, Workspace};

pub struct Inputs<'a> {
    pub surroundings: &'a Surroundings<'a>,
    /// The configuration as Codex loads it today.
    pub actual: &'a Config,
    /// The same with the project's layers loaded. A fresh checkout, as in CI, is never trusted,
    /// and its files still deserve checking.
    pub config: Config,
    pub main: Parent,
    pub presets: Presets,
    /// Loaded from `config`.
    pub workspace: Workspace,
    pub instructions: Vec<Instructions>,
    pub hidden_instructions: Vec<Shadowed>,
    pub policy: Option<Policy>,
}

/// An instruction file, and where the user's own text in it mentions subagents.
pub struct Instructions {
    pub file: InstructionFile,
    /// The text that reaches the model, with spawnwise's block replaced by spaces.
    pub own_text: String,
    /// As offsets in `own_text`.
    pub mentions: Vec<Mention>,
    /// The offset of each line break in `own_text`.
    line_breaks: Vec<usize>,
}

impl<'a> Inputs<'a> {
    /// Whatever cannot be read is left out, and comes back as a diagnostic.
    pub fn load(actual: &'a Config, surroundings: &'a Surroundings) -> (Self, Vec<Diagnostic>) {
        let mut faults = Vec::new();
        let mut config = actual.clone();
        for layer in config.layers.iter_mut().filter(|layer| !layer.loaded) {
            layer.loaded = true;
            let reread = text::optional(TomlFile::read(&layer.folder.join(config::FILE_NAME)));
            faults.extend(
                reread
                    .err()
                    .map(|error| Rule::InvalidConfig.for_file(&error)),
            );
        }
        let (files, hidden_instructions) = Chain::load(&config)
            .map(|chain| (chain.files, chain.shadowed))
            .inspect_err(|error| faults.push(Rule::InvalidConfig.for_file(error)))
            .unwrap_or_default();
        let workspace = Workspace::tolerant(config.clone());
        faults.extend(
            workspace
                .faults
                .iter()
                .map(|error| invalid_policy(error, actual)),
        );
        let policy = workspace.policy.clone().filter(Policy::has_routes);
        let presets = workspace.presets.clone();
        let inputs = Self {
            surroundings,
            actual,
            main: Parent::configured(&config, surroundings.models),
            workspace,
            instructions: files
                .into_iter()
                .map(|file| Instructions::new(file, &presets))
                .collect(),
            presets,
            hidden_instructions,
            policy,
            config,
        };
        (inputs, faults)
    }

    pub fn can_spawn(&self) -> bool {
        self.main
            .switched_off(&self.config, self.surroundings.models)
            .is_none()
    }

    pub fn spawn_tool(&self) -> SpawnTool {
        self.main.tool(&self.config, self.surroundings.models)
    }

    /// Whether a hook sees each spawn. For another program's hook we cannot know what it decides.
    pub fn spawns_are_guarded(&self) -> bool {
        let (workspace, tool) = (&self.workspace, self.spawn_tool());
        let policy = self.policy.as_ref();
        let is_enforced =
            policy.is_some_and(|policy| matches!(policy.enforce.mode, Mode::Rewrite | Mode::Deny));
        // A missing program is one fault, reported once, and no reason to advise pinning models.
        let obstacles = workspace.hook_state(tool).into_obstacles();
        let is_installed = obstacles.iter().all(|obstacle| {
            matches!(
                obstacle.cause,
                Cause::CommandMissing(_) | Cause::DaemonLacksCommand(_)
            )
        });
        // A hook on every tool is more likely to be about something else.
        (is_enforced && is_installed)
            || workspace
                .other_hooks(tool)
                .any(|hook| !hook.fires_for(NO_SUCH_TOOL))
    }

    /// The line of a key of the policy, or the top of its file if the value is a default.
    pub fn place_in_policy(&self, keys: &[&str]) -> Option<Place> {
        let policy = self.policy.as_ref()?;
        policy
            .place(keys)
            .or_else(|| Some(top_of(policy.files().last()?)))
    }
}

pub fn invalid_policy(error: &PolicyError, config: &Config) -> Diagnostic {
    let help = error.hint().unwrap_or_default();
    match error {
        PolicyError::Read(error) => Rule::InvalidPolicy.for_file(error),
        PolicyError::Mistake { place, mistake } => {
            Rule::InvalidPolicy.at(place, mistake.to_string(), help)
        }
        other => Rule::InvalidPolicy.in_file(&config.project.root, other.to_string(), help),
    }
}

impl Instructions {
    pub fn new(file: InstructionFile, presets: &Presets) -> Self {
        let mut own_text = file.text.clone();
        let blocks = [
            workspace::block_range(&file.text),
            workspace::claude_block_range(&file.text),
        ];
        for block in blocks.into_iter().flatten() {
            let blank = file.text[block.clone()]
                .bytes()
                .map(|byte| if byte == b'\n' { '\n' } else { ' ' });
            own_text.replace_range(block, &String::from_iter(blank));
        }
        let end = own_text.floor_char_boundary(file.bytes_read);
        let own_text = own_text[..end].trim_start_matches('\u{feff}').to_owned();
        let names = Vec::from_iter(presets.active.iter().map(|preset| preset.name.as_str()));
        Self {
            file,
            line_breaks: own_text.match_indices('\n').map(|(at, _)| at).collect(),
            mentions: delegation::mentions(&own_text, &names),
            own_text,
        }
    }

    /// The place and the first line of a span of `own_text`.
    pub fn locate(&self, span: Range<usize>) -> Located<String> {
        Located {
            place: Place {
                file: self.file.path.clone(),
                line: self.line_breaks.partition_point(|&at| at < span.start) + 1,
            },
            value: self.own_text[span]
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned(),
        }
    }

    /// All the text that reaches the model, including spawnwise's block.
    pub fn text_read(&self) -> &str {
        &self.file.text[..self.file.text.floor_char_boundary(self.file.bytes_read)]
    }
}
