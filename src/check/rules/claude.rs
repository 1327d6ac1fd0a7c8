//! Claude Code's setup, and the instructions that the two agents share.

use super::hooks::{as_message, current_warnings};
use crate::agents::claude::FACTS;
use crate::agents::claude::config::{AgentDefinition, Config, SETTINGS_FILE};
use crate::agents::claude::instructions::{self, InstructionFile};
use crate::check::inputs::invalid_policy;
use crate::check::{Diagnostic, Inputs, Rule};
use crate::error::nearest;
use crate::model::Agent;
use crate::policy::Mode;
use crate::rule::Severity;
use crate::sys::text::Place;
use crate::workspace::{self, Cause, ClaudeWorkspace, MissedSpawns, Obstacle, Records};

pub fn all(inputs: &Inputs) -> Vec<Diagnostic> {
    let claude = &ClaudeWorkspace::tolerant(inputs.actual, inputs.surroundings.claude_home);
    let is_checked = inputs.surroundings.agents.includes(Agent::Claude);
    let mut found: Vec<_> = overrides(claude)
        .chain(front_matter(&claude.config))
        .chain(unknown_model_ids(inputs, &claude.config))
        .chain(claude_reads_codex_table(&claude.config))
        // Someone who asks only about Codex still wants to know, but their check must not fail.
        .map(|diagnostic| diagnostic.severity_if(!is_checked, Severity::Note))
        .chain(codex_reads_claude_table(inputs))
        .collect();
    if is_checked {
        found.extend(
            claude
                .faults
                .iter()
                .map(|it| invalid_policy(it, inputs.actual)),
        );
        found.extend(claude.config.unreadable.iter().map(|(place, cause)| {
            let message = format!("Claude Code ignores this whole file: {cause}");
            Rule::InvalidConfig.at(
                place,
                message,
                "correct that line; comments and trailing commas are not allowed",
            )
        }));
        found.extend(inactive_hook(inputs, claude));
    }
    found
}

fn overrides(claude: &ClaudeWorkspace) -> impl Iterator<Item = Diagnostic> {
    claude.overrides().into_iter().map(
        |Obstacle {
             cause,
             place,
             advice,
         }| match place {
            Some(place) => Rule::RoutesOverridden.at(&place, cause.to_string(), advice),
            None => {
                let policy = claude.policy.as_ref().and_then(|it| it.files().pop());
                let file = policy.unwrap_or_else(|| claude.config.home.path().join(SETTINGS_FILE));
                Rule::RoutesOverridden.in_file(&file, format!("in this shell, {cause}"), advice)
            }
        },
    )
}

fn front_matter(config: &Config) -> impl Iterator<Item = Diagnostic> {
    // A plugin's files are not the user's to correct.
    let own = config.definitions.iter().filter(|it| !it.is_from_plugin);
    own.flat_map(|it| [misspelt_model(it, config), misspelt_effort(it)])
        .flatten()
}

/// Only a warning, since the id may be newer than our prices.
fn unknown_model_ids<'a>(
    inputs: &'a Inputs,
    config: &'a Config,
) -> impl Iterator<Item = Diagnostic> + 'a {
    let own = config.definitions.iter().filter(|it| !it.is_from_plugin);
    own.filter_map(|definition| {
        let field = definition.model.as_ref()?;
        let id = field.value.split('[').next()?;
        let price = inputs
            .surroundings
            .prices
            .price(id, inputs.surroundings.today());
        let is_doubtful =
            id.starts_with("claude-") && price.is_none() && !config.has_other_provider();
        (is_doubtful && misspelt_model(definition, config).is_none()).then_some(())?;
        let message = format!("`{id}` is not a model that spawnwise knows");
        let help = "check its spelling; if the model is new, run `spawnwise prices update`";
        let diagnostic = Rule::InvalidFrontMatter.at(&definition.place_of(field)?, message, help);
        Some(diagnostic.marking(id).with_severity(Severity::Warning))
    })
}

fn misspelt_model(definition: &AgentDefinition, config: &Config) -> Option<Diagnostic> {
    let field = definition.model.as_ref()?;
    let model = &field.value;
    // We cannot list every full id, but each has the maker, a family and a version in it.
    let is_full_id = model.contains("claude-")
        && FACTS.family(model).is_some()
        && model.contains(|c: char| c.is_ascii_digit());
    let suggestion = FACTS.nearest_model_name(model);
    let may_be_providers_own =
        config.has_other_provider() && !model.chars().all(char::is_alphabetic);
    if FACTS.is_model_name(model) || is_full_id || may_be_providers_own {
        return None;
    }
    let message =
        format!("`{model}` is not a model of Claude Code, so this agent's requests will fail");
    let help = match suggestion {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!(
            "use `inherit`, a full model id, or one of: {}",
            FACTS.aliases.join(", ")
        ),
    };
    let diagnostic = Rule::InvalidFrontMatter.at(&definition.place_of(field)?, message, help);
    Some(diagnostic.marking(model))
}

fn misspelt_effort(definition: &AgentDefinition) -> Option<Diagnostic> {
    let field = definition
        .effort
        .as_ref()
        .filter(|_| definition.pinned_effort().is_none())?;
    let effort = &field.value;
    let message = format!("`{effort}` is not an effort, so Claude Code ignores it");
    let help = match nearest(
        &effort.to_lowercase(),
        FACTS.efforts.iter().map(String::as_str),
    ) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("use one of: {}", FACTS.efforts.join(", ")),
    };
    let diagnostic = Rule::InvalidFrontMatter.at(&definition.place_of(field)?, message, help);
    Some(diagnostic.marking(effort))
}

fn claude_reads_codex_table(config: &Config) -> Vec<Diagnostic> {
    let files = instructions::read(config);
    let has_own_table = (files.iter()).any(|it| workspace::claude_block_range(&it.text).is_some());
    let diagnostic = |file: &InstructionFile| {
        let block = workspace::block_range(&file.text)?;
        let is_claudes_name = file.path.ends_with(instructions::FILE_NAME);
        let way = match &file.imported_at {
            Some(_) => "through this import",
            None if is_claudes_name => "because both agents read this file",
            // Every project with only an AGENTS.md is like this, whether or not anyone runs Claude Code.
            None if !has_own_table => return None,
            None => "because the project has no CLAUDE.md",
        };
        let place = (file.imported_at.clone())
            .unwrap_or_else(|| Place::at(&file.path, &file.text, block.start));
        let message = format!("Claude Code reads the routing table for Codex, {way}");
        let help = match has_own_table {
            true => {
                "its own table tells it to ignore that one; to save the tokens too, give CLAUDE.md its own copy of the shared rules"
            }
            false => {
                "run `spawnwise setup --agent claude`, which gives it a table of its own and tells it to ignore this one"
            }
        };
        let diagnostic = Rule::OtherAgentsTable.at(&place, message, help);
        Some(diagnostic.severity_if(has_own_table, Severity::Note))
    };
    files.iter().filter_map(diagnostic).collect()
}

fn codex_reads_claude_table<'a>(inputs: &'a Inputs) -> impl Iterator<Item = Diagnostic> + 'a {
    let is_checked = inputs.surroundings.agents.includes(Agent::Codex);
    inputs.instructions.iter().filter_map(move |read| {
        let block = workspace::claude_block_range(read.text_read())?;
        let diagnostic = Rule::OtherAgentsTable.at(
            &Place::at(&read.file.path, &read.file.text, block.start),
            "Codex reads the routing table for Claude Code, because both agents read this file",
            "run `spawnwise apply`, which moves that table to a file that only Claude Code reads",
        );
        Some(diagnostic.severity_if(!is_checked, Severity::Note))
    })
}

fn inactive_hook(inputs: &Inputs, claude: &ClaudeWorkspace) -> Vec<Diagnostic> {
    let policy = claude.policy.as_ref();
    let Some(policy_line) = (inputs.place_in_policy(&["agent"]))
        .filter(|_| policy.is_some_and(|policy| policy.enforce.mode != Mode::Off))
    else {
        return Vec::new();
    };
    let hook = claude.our_hooks().next().map(|hook| hook.place());
    let is_unapplied = hook.is_none() && workspace::was_removed(inputs.actual);
    let diagnostic = |Obstacle {
                          cause,
                          place,
                          advice,
                      }| {
        let (message, severity) = match cause {
            // Other rules report these, or the policy asks for them.
            Cause::RoutesOverridden(_) | Cause::SettingsIgnored(_) | Cause::NotEnforced(_) => {
                return None;
            }
            Cause::HookMissing => {
                let severity = if is_unapplied {
                    Severity::Note
                } else {
                    Severity::Warning
                };
                (
                    "no hook enforces this policy in Claude Code".to_owned(),
                    severity,
                )
            }
            Cause::CommandMissing(_) => (as_message(&cause), Severity::Error),
            _ => (as_message(&cause), Severity::Warning),
        };
        let place = place.as_ref().unwrap_or(&policy_line);
        Some(
            Rule::HookInactive
                .at(place, message, advice)
                .with_severity(severity),
        )
    };
    let obstacles = claude.obstacles(inputs.surroundings.claude_version);
    let mut found = Vec::from_iter(obstacles.into_iter().filter_map(diagnostic));
    if let Some(hook) = &hook {
        let records = Records::load(&inputs.config.home, inputs.surroundings.data_folder);
        // Where the hook is known not to run, the cause has been reported.
        let missed = records.missed_claude_spawns(claude, inputs.surroundings.now);
        found.extend(
            missed
                .filter(|_| claude.hook_obstacles().is_empty())
                .map(|missed| {
                    Rule::HookInactive.at(
                        hook,
                        missed.to_string(),
                        MissedSpawns::advice(Agent::Claude),
                    )
                }),
        );
        found.extend(current_warnings(inputs, &records, Agent::Claude, hook));
    }
    found
}
