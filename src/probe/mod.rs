//! What becomes of a spawn here: worked out from the files by `explain`, and tried by `probe`.

mod cases;
mod explain;
mod obstacle;
mod wire;

pub use explain::{Explanation, Fate, HookAction, explain};
pub use obstacle::Obstacle;
pub use wire::{Probe, Prober, Question};

use crate::agents::codex::config::Config;
use crate::agents::codex::hooks::{Hook, HookStatus, Hooks};
use crate::agents::codex::instructions::{Chain, InstructionFile};
use crate::agents::codex::presets::Presets;
use crate::agents::codex::spawn::{self, Child, Parent, Refusal};
use crate::catalog::Usd;
use crate::catalog::models::Models;
use crate::model::{SpawnRequest, SpawnTool};
use crate::policy::{self, Decision, Policy, PolicyError, Spawn, Standing};

/// Everything that bears on a spawn in one folder.
pub struct Setup {
    pub config: Config,
    pub models: Models,
    presets: Presets,
    hooks: Hooks,
    policy: Option<Policy>,
}

impl Setup {
    pub fn load(config: Config, models: Models) -> Result<Self, PolicyError> {
        Ok(Self {
            presets: Presets::load(&config),
            hooks: Hooks::load(&config),
            policy: Policy::load(&config)?,
            config,
            models,
        })
    }

    fn resolve(&self, request: &SpawnRequest, parent: &Parent) -> Result<Child, Refusal> {
        spawn::resolve(request, parent, &self.config, &self.presets, &self.models)
    }

    /// The decision on the first spawn of a new session's main agent.
    fn decide(&self, policy: &Policy, request: &SpawnRequest) -> Decision {
        let standing = Standing {
            depth: Some(0),
            children: Some(0),
            spent: Some(Usd::default()),
            quota_percent: None,
            counts_fork_all: self.counts_fork_all(),
        };
        let spawn = Spawn {
            request,
            presets: &self.presets,
            models: &self.models,
            standing,
        };
        policy::decide(policy, &spawn)
    }

    fn counts_fork_all(&self) -> bool {
        spawn::counts_fork_all(self.models.source.version())
    }

    /// Whether the whole routing table reaches the model. The scripted one does not need it.
    fn model_reads_the_block(&self) -> bool {
        let is_whole = |file: &InstructionFile| {
            crate::workspace::block_range(&file.text)
                .is_some_and(|block| block.end <= file.bytes_read)
        };
        Chain::load(&self.config).is_ok_and(|chain| chain.files.iter().any(is_whole))
    }

    fn our_hooks(&self) -> impl Iterator<Item = &Hook> {
        self.hooks.entries.iter().filter(|hook| hook.is_spawnwise())
    }

    /// The hooks of others that Codex would run on a spawn.
    fn other_hooks(&self, tool: SpawnTool) -> impl Iterator<Item = &Hook> {
        let runs = move |hook: &&Hook| {
            hook.status == HookStatus::Trusted && hook.fires_for(tool.hook_name())
        };
        self.hooks
            .entries
            .iter()
            .filter(|hook| !hook.is_spawnwise())
            .filter(runs)
    }
}
