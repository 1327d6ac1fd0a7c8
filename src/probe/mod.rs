//! What becomes of a spawn here: worked out from the files by `explain`, and tried by `probe`.

mod cases;
mod claude;
mod context;
mod explain;
mod spending;
mod wire;

pub use claude::{ClaudeProber, explain_claude};
pub use explain::{Explanation, HookAction, SpawnResult, explain};
pub use spending::AssumedSpending;
pub use wire::{Probe, Prober, Question, Version};

use crate::agents::codex::instructions::{Chain, InstructionFile};
use crate::agents::codex::spawn::{self, Child, Parent, Refusal};
use crate::catalog::models::Models;
use crate::model::{SpawnRequest, SpawnTool};
use crate::policy::{Decision, Policy, Reason, SessionState, Verdict};
use crate::workspace::{self, Cause, Obstacle, Workspace};

/// Everything that decides one of Codex's spawns in one folder.
#[derive(Clone, Copy)]
pub struct CodexRules<'a> {
    pub workspace: &'a Workspace,
    pub models: &'a Models,
}

impl<'a> CodexRules<'a> {
    fn policy(self) -> Option<&'a Policy> {
        self.workspace.enforced_policy()
    }

    fn main_agent(self) -> Parent {
        Parent::configured(&self.workspace.config, self.models)
    }

    fn tool_of(self, parent: &Parent) -> SpawnTool {
        parent.tool(&self.workspace.config, self.models)
    }

    fn switched_off(self, parent: &Parent) -> Option<Refusal> {
        parent.switched_off(&self.workspace.config, self.models)
    }

    fn resolve(self, request: &SpawnRequest, parent: &Parent) -> Result<Child, Refusal> {
        let Workspace {
            config, presets, ..
        } = self.workspace;
        spawn::resolve(request, parent, config, presets, self.models)
    }

    /// The decision on the first spawn of a main agent, in a session that has spent `spending`.
    fn decide(
        self,
        policy: &Policy,
        request: &SpawnRequest,
        spending: SessionState,
    ) -> (Decision, Option<Obstacle>) {
        let state = SessionState {
            counts_fork_all: self.counts_fork_all(),
            ..at_first_spawn(spending)
        };
        self.workspace.decide(policy, request, self.models, state)
    }

    fn counts_fork_all(self) -> bool {
        spawn::counts_fork_all(self.models.source.version())
    }

    /// Whether the whole routing table reaches the model. The scripted one does not need it.
    fn model_reads_the_block(self) -> bool {
        let is_whole = |file: &InstructionFile| {
            workspace::block_range(&file.text).is_some_and(|block| block.end <= file.bytes_read)
        };
        Chain::load(&self.workspace.config).is_ok_and(|chain| chain.files.iter().any(is_whole))
    }

    /// Set if the hook has to refuse `request` because a preset would undo the decision.
    fn overriding_preset(self, request: &SpawnRequest, decision: &Decision) -> Option<Obstacle> {
        let Verdict::Refuse(objection) = &decision.verdict else {
            return None;
        };
        let is_cause = matches!(objection.reason(), Reason::PresetWins { .. });
        let preset = self
            .workspace
            .presets
            .applying_to(request)
            .filter(|_| is_cause)?;
        let advice = "rename that preset, or run `spawnwise apply --presets`";
        Some(Cause::PresetWins(preset.name.clone()).at(preset.place.clone(), advice))
    }
}

/// The figures at the first spawn of a main agent, in a session that has spent `spending`.
fn at_first_spawn(spending: SessionState) -> SessionState {
    SessionState {
        depth: Some(0),
        children: Some(0),
        spent: Some(spending.spent.unwrap_or_default()),
        spent_today: Some(spending.spent_today.unwrap_or_default()),
        ..spending
    }
}
