//! Whether a run trusts its project. No run may change the user's saved choice.

use super::Codex;
use crate::agents::codex::config::{Config, ConfigScope, Layer, Trust, trust_override};
use crate::agents::codex::exec::trusts_without_asking;
use crate::run::runner::{Backend, Job, Runner, Sandbox};

impl Codex {
    /// The override of the project's trust that `job` needs, if any.
    pub(super) fn trust_for(&self, job: &Job, runner: &Runner) -> Option<String> {
        if job.distrust_project {
            return Some(trust_override(job.dir.ancestors(), false));
        }
        if job.sandbox == Sandbox::ReadOnly || !trusts_without_asking(self.version()?) {
            return None;
        }
        // If the config cannot be read, Codex gives a better error than we could.
        let config = Config::load(&self.home, &job.dir).ok()?;
        let trusted = match config.trust {
            Trust::Unknown => is_safe_to_trust(&config, runner),
            decided if job.ignore_user_config => decided == Trust::Trusted,
            _ => return None,
        };
        let project = &config.project;
        let folders = project
            .folders()
            .into_iter()
            .chain(project.main_checkout.as_deref());
        Some(trust_override(folders, trusted))
    }
}

/// Older Codex releases trust a new project permanently, unless the run overrides the trust.
///
/// Trusting is safe if the project has no config or rules to load. It is preferred, because Codex
/// skips AGENTS.md in an untrusted project.
fn is_safe_to_trust(config: &Config, runner: &Runner) -> bool {
    let harmless = !config.layers.iter().any(can_run_commands);
    if !harmless {
        runner.note(
            "Codex does not trust this project yet, so its .codex/ and AGENTS.md are left out",
        );
    }
    harmless
}

fn can_run_commands(layer: &Layer) -> bool {
    layer.scope == ConfigScope::Project
        && (layer.file.is_some() || layer.folder.join("rules").exists())
}
