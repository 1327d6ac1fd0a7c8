//! Lints the setup that Codex would load: config, presets, hooks, instructions and our policy.
//!
//! [`setup`] reads everything once, and each family of [`rules`] turns that into diagnostics.

pub mod chain;
mod diagnostic;
mod repair;
mod rule;
mod rules;
mod setup;
mod text;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

pub use diagnostic::Diagnostic;
pub use repair::{Repair, repairs};
pub use rule::Rule;
use setup::{Instructions, Setup};

use crate::agents::codex::Home;
use crate::agents::codex::config::Config;
use crate::agents::codex::instructions::Chain;
use crate::agents::codex::presets::Presets;
use crate::catalog::PriceList;
use crate::catalog::models::Models;
use crate::catalog::prices::price_day;
use crate::rule::Severity;
use crate::sys::paths::real_path;
use crate::sys::secrets;
use crate::sys::text::{self as files, Place};

/// What a setup is judged against.
pub struct Surroundings<'a> {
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
pub struct Findings {
    /// The most severe first, then in the order of their files.
    pub diagnostics: Vec<Diagnostic>,
    pub silenced: usize,
    /// What model names were checked against.
    pub catalog: Option<String>,
}

/// Runs every rule that neither the policy nor `ignored` silences.
pub fn run(config: &Config, surroundings: &Surroundings, ignored: &[Rule]) -> Findings {
    let (setup, mut diagnostics) = Setup::load(config, surroundings);
    diagnostics.extend(rules::ALL.iter().flat_map(|family| family(&setup)));
    let by_policy = setup.policy.iter().flat_map(|policy| &policy.ignored_rules);
    let ignored: Vec<Rule> = by_policy
        .filter_map(|name| Rule::named(name))
        .chain(ignored.iter().copied())
        .collect();
    let found = diagnostics.len();
    diagnostics.retain(|diagnostic| !ignored.contains(&diagnostic.rule));
    Findings {
        silenced: found - diagnostics.len(),
        catalog: Some(surroundings.models.source.to_string()),
        ..Findings::new(diagnostics)
    }
}

/// The lines that ask a Codex started in `folder` to delegate, outside our own block, as the files
/// are now. Files that cannot be read have none.
pub fn delegation_triggers(home: &Home, folder: &Path) -> Vec<Place> {
    let Ok(config) = Config::load(home, folder) else {
        return Vec::new();
    };
    let presets = Presets::load(&config);
    Chain::load(&config)
        .into_iter()
        .flat_map(|chain| chain.files)
        .flat_map(|file| Instructions::new(file, &presets).requests)
        .map(|request| request.place)
        .collect()
}

impl Findings {
    /// All that can be said of a setup whose config does not load.
    pub fn of_broken_config(error: &files::Error) -> Self {
        Self::new(vec![Rule::InvalidConfig.for_file(error)])
    }

    fn new(mut diagnostics: Vec<Diagnostic>) -> Self {
        diagnostics
            .sort_by(|a, b| (b.severity, &a.place, a.rule).cmp(&(a.severity, &b.place, b.rule)));
        // The commands under one matcher share its faults, and links bring a file in twice.
        let mut seen = HashSet::new();
        diagnostics.retain(|found| {
            seen.insert((
                real_path(&found.place.file),
                found.place.line,
                found.message.clone(),
            ))
        });
        // What else follows from a line that stops Codex from starting is beside the point.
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
