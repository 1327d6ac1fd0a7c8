//! Lints the setup that an agent would load: config, presets, hooks, instructions and our policy.
//!
//! [`inputs`] reads everything once, and each family of [`rules`] turns that into diagnostics.

pub mod chain;
mod diagnostic;
mod inputs;
mod repair;
mod rule;
mod rules;
mod text;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

pub use diagnostic::{Diagnostic, repairs};
use inputs::{Inputs, Instructions};
pub use repair::Repair;
pub use rule::Rule;
use text::delegation::Mention;

use crate::agents::claude;
use crate::agents::codex::Home;
use crate::agents::codex::config::Config;
use crate::agents::codex::instructions::Chain;
use crate::agents::codex::presets::Presets;
use crate::catalog::PriceList;
use crate::catalog::models::Models;
use crate::catalog::prices::price_day;
use crate::model::{Agent, AgentChoice};
use crate::rule::Severity;
use crate::sys::paths::real_path;
use crate::sys::secrets;
use crate::sys::text::{self as files, Place};

/// The data that the rules compare a setup with.
pub struct Surroundings<'a> {
    /// The agents whose setups have to be sound.
    pub agents: AgentChoice,
    pub claude_home: &'a claude::Home,
    /// That of the installed Claude Code, if it is checked.
    pub claude_version: Option<&'a str>,
    pub models: &'a Models,
    pub prices: &'a PriceList,
    pub now: Timestamp,
    /// The user's own home folder, where Claude Code keeps its instructions.
    pub user_folder: Option<&'a Path>,
    /// Where spawnwise keeps its own data.
    pub data_folder: Option<&'a Path>,
    /// The rules of other commands, which a policy may silence too.
    pub other_rules: &'a [&'static str],
}

impl Surroundings<'_> {
    fn today(&self) -> Date {
        price_day(self.now)
    }
}

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// The most severe first, then in the order of their files.
    pub diagnostics: Vec<Diagnostic>,
    pub silenced: usize,
    /// What model names were checked against.
    pub catalog: Option<String>,
}

/// Runs every rule that neither the policy nor `ignored` silences.
pub fn run(config: &Config, surroundings: &Surroundings, ignored: &[Rule]) -> Diagnosis {
    let (inputs, mut diagnostics) = Inputs::load(config, surroundings);
    let has_codex = surroundings.agents.includes(Agent::Codex);
    let families = rules::FOR_CODEX.iter().filter(|_| has_codex);
    diagnostics.extend(
        families
            .chain(rules::FOR_ALL)
            .flat_map(|family| family(&inputs)),
    );
    let by_policy = inputs
        .policy
        .iter()
        .flat_map(|policy| &policy.ignored_rules);
    let ignored: Vec<Rule> = by_policy
        .filter_map(|name| Rule::named(name))
        .chain(ignored.iter().copied())
        .collect();
    let found = diagnostics.len();
    diagnostics.retain(|diagnostic| !ignored.contains(&diagnostic.rule));
    Diagnosis {
        silenced: found - diagnostics.len(),
        catalog: has_codex.then(|| surroundings.models.source.to_string()),
        ..Diagnosis::new(diagnostics)
    }
}

/// The values with which Codex does not start.
pub fn startup_faults(config: &Config) -> Diagnosis {
    Diagnosis::new(rules::refused_values(config))
}

/// The lines that mention subagents in the instructions of a Codex started in `folder`, with plain
/// requests first. spawnwise's own block and files that cannot be read are left out.
pub fn delegation_triggers(home: &Home, folder: &Path) -> Vec<Place> {
    let Ok(config) = Config::load(home, folder) else {
        return Vec::new();
    };
    let presets = Presets::load(&config);
    let mut lines = Vec::new();
    for file in Chain::load(&config)
        .into_iter()
        .flat_map(|chain| chain.files)
    {
        let file = Instructions::new(file, &presets);
        let line = |it: &Mention| (!it.is_request, file.locate(it.span.clone()).place);
        lines.extend(file.mentions.iter().map(line));
    }
    lines.sort_by_key(|(is_only_mention, _)| *is_only_mention);
    lines.into_iter().map(|(_, place)| place).collect()
}

impl Diagnosis {
    /// The only finding that is possible when the config does not load.
    pub fn of_broken_config(error: &files::Error) -> Self {
        Self::new(vec![Rule::InvalidConfig.for_file(error)])
    }

    fn new(mut diagnostics: Vec<Diagnostic>) -> Self {
        diagnostics
            .sort_by(|a, b| (b.severity, &a.place, a.rule).cmp(&(a.severity, &b.place, b.rule)));
        // A fault can be found twice: hooks may share a matcher, and a link may repeat a file.
        let mut seen = HashSet::new();
        diagnostics.retain(|found| {
            seen.insert((
                real_path(&found.place.file),
                found.place.line,
                found.message.clone(),
            ))
        });
        // A line that stops Codex from starting gets no other diagnostic.
        let is_fatal = |found: &Diagnostic| found.rule == Rule::InvalidConfig;
        let fatal = diagnostics.iter().filter(|found| is_fatal(found));
        let fatal: BTreeSet<Place> = fatal.map(|found| found.place.clone()).collect();
        diagnostics.retain(|found| is_fatal(found) || !fatal.contains(&found.place));
        let mut lines: HashMap<PathBuf, Vec<String>> = HashMap::new();
        for diagnostic in &mut diagnostics {
            let Place { file, line } = &diagnostic.place;
            let lines = lines.entry(file.clone()).or_insert_with(|| {
                files::read(file)
                    .unwrap_or_default()
                    .lines()
                    .map(str::to_owned)
                    .collect()
            });
            let source = lines.get(line.saturating_sub(1));
            diagnostic
                .repair
                .take_if(|repair| source.and_then(|line| repair.applied_to(line)).is_none());
            diagnostic.source = source
                .filter(|_| !diagnostic.whole_file)
                .map(|line| secrets::redact_line(file, line));
            diagnostic.message = secrets::redact_prose(&diagnostic.message);
            diagnostic.help = secrets::redact_prose(&diagnostic.help);
        }
        Self {
            diagnostics: diagnostic::fold_repeats(diagnostics),
            silenced: 0,
            catalog: None,
        }
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.severity == severity)
            .count()
    }
}
