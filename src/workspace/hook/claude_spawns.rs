//! Deciding a spawn in Claude Code.

use super::warnings::HookProblem;
use super::{Hook, notices};
use crate::agents::claude::config::{AgentDefinition, GENERAL_PURPOSE};
use crate::agents::hook::HookOutput;
use crate::model::SpawnRequest;
use crate::workspace::ClaudeWorkspace;

impl Hook<'_> {
    pub(super) fn claude_spawn(
        &mut self,
        workspace: &ClaudeWorkspace,
        request: &SpawnRequest,
    ) -> HookOutput {
        // Only the hook sees the environment that Claude Code really has.
        let overrides = workspace.overrides().into_iter().filter(|found| {
            notices::is_first_time(self.context.home, self.input, &found.to_string())
        });
        self.problems.extend(overrides.map(HookProblem::Obstacle));

        let (state, reservations) = self.state();
        let decision = workspace.decide(self.policy, request, state);
        let config = &workspace.config;
        let agent_type = request.agent_type.as_deref().unwrap_or(GENERAL_PURPOSE);
        let definition = config.definitions.get(agent_type);
        let stated =
            (request.model.as_deref()).or(definition.and_then(AgentDefinition::pinned_model));
        // An alias of the parent's own family stands for the parent's exact model.
        let parents = self.input.model.as_deref();
        let parents = parents.filter(|id| stated.is_none_or(|name| config.is_model(name, id)));
        let unaided_model = (parents.or(stated))
            .filter(|model| !config.is_model(&decision.model, model))
            .map(str::to_owned);
        self.conclude(request, decision, reservations, unaided_model)
    }
}
