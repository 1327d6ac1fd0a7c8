//! What a spawn would run on, worked out from the files: our hook first, then the agent's precedence.

use std::path::PathBuf;

use serde::Serialize;

use super::{AssumedSpending, CodexRules};
use crate::agents::claude::spawn_arguments::FORK;
use crate::agents::spawn::{Child, Parent, SettingSource, Sourced};
use crate::error::Hinted;
use crate::model::{Agent, SpawnRequest, SpawnTool};
use crate::policy::{Decision, Objection, Origin, Policy, Reason, SessionState, Verdict};
use crate::sys::text::Place;
use crate::workspace::{Obstacle, OtherProvider};

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub agent: Agent,
    #[serde(flatten)]
    pub result: SpawnResult,
    /// Where the hook refuses it for its history: what it would run on with the history allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resent: Option<Child>,
    pub parent: Parent,
    /// Only Codex has more than one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<SpawnTool>,
    /// The route that the spawn names, whether or not the hook is there to enforce it.
    pub route: Option<String>,
    pub hook: HookAction,
    /// Why the policy, or the project's own settings, have no say.
    pub reasons: Vec<Obstacle>,
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catalog: Option<String>,
    #[serde(skip)]
    pub cwd: PathBuf,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum SpawnResult {
    Runs(Child),
    Refused {
        refused: String,
        help: Option<String>,
        #[serde(flatten)]
        place: Option<Place>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookAction {
    NoPolicy,
    /// The agent does not run it, or has no spawn tool to run it for.
    NotRun,
    Allows,
    Rewrites,
    Refuses,
    Warns,
}

impl SpawnResult {
    pub(super) fn refused(refusal: &impl Hinted, place: Option<Place>) -> Self {
        Self::Refused {
            refused: refusal.to_string(),
            help: refusal.hint(),
            place,
        }
    }
}

/// One agent's rules in one folder.
pub(super) trait SpawnRules {
    /// What the agent makes of `request`, after any hook has rewritten it.
    fn result(&self, request: &SpawnRequest, parent: &Parent) -> SpawnResult;
    /// The decision on the first spawn of a main agent.
    fn decision(&self, policy: &Policy, request: &SpawnRequest, spending: SessionState)
    -> Decision;
    fn place_of_preset(&self, _name: &str) -> Option<Place> {
        None
    }
}

impl SpawnRules for CodexRules<'_> {
    fn result(&self, request: &SpawnRequest, parent: &Parent) -> SpawnResult {
        self.resolve(request, parent).map_or_else(
            |it| SpawnResult::refused(&it, it.place().cloned()),
            SpawnResult::Runs,
        )
    }

    fn decision(
        &self,
        policy: &Policy,
        request: &SpawnRequest,
        spending: SessionState,
    ) -> Decision {
        self.decide(policy, request, spending).0
    }

    fn place_of_preset(&self, name: &str) -> Option<Place> {
        Some(self.workspace.presets.get(name)?.place.clone())
    }
}

/// Explains a spawn with these arguments, through whichever tool `parent` has.
pub fn explain(
    codex: CodexRules,
    parent: Parent,
    mut request: SpawnRequest,
    spending: AssumedSpending,
) -> Explanation {
    let mut notes = caveats(codex, &parent);
    request.tool = codex.tool_of(&parent);
    if request.tool == SpawnTool::V1 && request.task_name.take().is_some() {
        notes.push("The V1 tool has no task name. It names a route by `agent_type`.".to_owned());
    }
    let mut reasons = if codex.policy().is_some() {
        codex.workspace.hook_state(request.tool).into_obstacles()
    } else {
        Vec::new()
    };
    let hook_runs = reasons.is_empty() && codex.switched_off(&parent).is_none();
    reasons.extend(codex.workspace.policy_obstacles());
    notes.extend(codex.workspace.ignored_routes().map(str::to_owned));
    notes.extend(spending.notes);
    reasons.extend(
        codex
            .workspace
            .untrusted_project()
            .filter(|untrusted| !reasons.contains(untrusted)),
    );
    notes.extend(codex.workspace.other_hooks(request.tool).map(|hook| {
        format!(
            "The hook at {} also sees this spawn, and may change or refuse it.",
            hook.place.seen_from(&codex.workspace.config.project.cwd)
        )
    }));

    let mut explanation = Explanation {
        agent: Agent::Codex,
        result: codex.result(&request, &parent),
        resent: None,
        parent,
        tool: Some(request.tool),
        route: None,
        hook: HookAction::NoPolicy,
        reasons,
        notes,
        catalog: Some(codex.models.source.to_string()),
        cwd: codex.workspace.config.project.cwd.clone(),
    };
    if let Some(policy) = codex.policy() {
        let (model, provider) = (
            explanation.parent.model.value.clone(),
            codex.workspace.config.provider(),
        );
        let other =
            OtherProvider::of_session(codex.workspace, codex.models, Some(&provider), &model);
        let limits = other.as_ref().map(|_| policy.limits_alone());
        let policy = limits.as_ref().unwrap_or(policy);
        let (mut decision, passed_over) = codex.decide(policy, &request, spending.state);
        if let Some(other) = other {
            other.overrule(&mut decision, policy, &request);
            explanation.notes.push(format!(
                "The provider of `{model}` may not serve the routes' models, so only the limits apply."
            ));
        }
        explanation.route.clone_from(&decision.route);
        explanation.hook = HookAction::NotRun;
        if hook_runs {
            HookedSpawn {
                rules: &codex,
                policy,
                request: &request,
                decision: &decision,
                spending: spending.state,
            }
            .amend(&mut explanation);
            if passed_over.is_some() && explanation.hook == HookAction::Allows {
                explanation.hook = HookAction::Warns;
            }
            explanation.reasons.extend(passed_over);
        }
    }
    explanation
}

fn caveats(codex: CodexRules, parent: &Parent) -> Vec<String> {
    let (catalog, model) = (&codex.models.source, &parent.model.value);
    let no_codex = catalog
        .is_built_in()
        .then(|| format!("Codex is not on PATH, so this rests on {catalog}."));
    let is_known = codex.models.get(model).is_some() || codex.models.is_providers_own(model);
    let unknown_parent = (!is_known).then(|| {
        let nearest = codex
            .models
            .nearest(model)
            .map(|name| format!(" Did you mean `{name}`?"));
        format!(
            "The parent's model, `{model}`, is not in {catalog}.{}",
            nearest.unwrap_or_default()
        )
    });
    let odd_effort = parent
        .effort
        .as_ref()
        .zip(codex.models.describing(model))
        .filter(|(effort, known)| !known.supports(&effort.value))
        .map(|(effort, _)| {
            format!(
                "The parent's effort, `{}`, is not one that `{model}` takes.",
                effort.value
            )
        });
    [no_codex, unknown_parent, odd_effort]
        .into_iter()
        .flatten()
        .collect()
}

/// A spawn on which our hook runs.
#[derive(Clone, Copy)]
pub(super) struct HookedSpawn<'a> {
    pub rules: &'a dyn SpawnRules,
    pub policy: &'a Policy,
    pub request: &'a SpawnRequest,
    pub decision: &'a Decision,
    pub spending: SessionState,
}

impl HookedSpawn<'_> {
    pub fn amend(self, explanation: &mut Explanation) {
        explanation.hook = match &self.decision.verdict {
            Verdict::Allow => HookAction::Allows,
            Verdict::Warn(objection) => {
                explanation
                    .notes
                    .push(format!("The hook would warn: {objection}"));
                HookAction::Warns
            }
            Verdict::Rewrite(_) => {
                explanation.result = self.result(&explanation.parent);
                HookAction::Rewrites
            }
            Verdict::Refuse(objection) => {
                let place = self.rule_behind(objection);
                explanation.result = SpawnResult::Refused {
                    refused: objection.to_string(),
                    help: None,
                    place,
                };
                explanation.resent = self.resent(&explanation.parent);
                HookAction::Refuses
            }
        };
    }

    /// The agent's precedence over what the hook passes on, with the hook credited for what it wrote.
    fn result(self, parent: &Parent) -> SpawnResult {
        let Verdict::Rewrite(rewritten) = &self.decision.verdict else {
            return self.rules.result(self.request, parent);
        };
        let mut child = match self.rules.result(rewritten, parent) {
            SpawnResult::Runs(child) => child,
            refused => return refused,
        };
        if rewritten.model != self.request.model {
            self.credit(&mut child.model, &self.decision.model_from, "model");
        }
        if let Some(effort) = child
            .effort
            .as_mut()
            .filter(|_| rewritten.effort != self.request.effort)
        {
            self.credit(effort, &self.decision.effort_from, "effort");
        }
        if rewritten.history != self.request.history {
            self.credit(
                &mut child.history,
                &Origin::Route(self.history_route().to_owned()),
                "fork_turns",
            );
        }
        SpawnResult::Runs(child)
    }

    fn credit<T>(self, value: &mut Sourced<T>, origin: &Origin, key: &str) {
        if !matches!(
            value.source,
            SettingSource::Argument | SettingSource::AgentType
        ) {
            return;
        }
        let Origin::Route(route) = origin else {
            value.source = SettingSource::Hook("the model's default".to_owned());
            return;
        };
        value.source = SettingSource::Hook(match &self.decision.route {
            Some(_) => format!("route `{route}`"),
            None if *route == self.policy.fallback().name => {
                format!("fallback route `{route}`")
            }
            None => format!("as route `{route}`, which has the same model"),
        });
        value.place = self
            .policy
            .place(&["routes", route, key])
            .or_else(|| self.policy.place(&["routes", route]));
    }

    fn history_route(&self) -> &str {
        self.decision
            .route
            .as_ref()
            .unwrap_or(&self.policy.fallback().name)
    }

    fn resent(self, parent: &Parent) -> Option<Child> {
        let mut request = SpawnRequest {
            history: Some(self.decision.history),
            ..self.request.clone()
        };
        // In Claude Code it is the type that makes a fork.
        let is_cut = request.history != self.request.history;
        request.agent_type.take_if(|name| is_cut && name == FORK);
        let request = &request;
        let decision = &self.rules.decision(self.policy, request, self.spending);
        let resent = HookedSpawn {
            request,
            decision,
            ..self
        };
        match (&decision.verdict, resent.result(parent)) {
            (Verdict::Refuse(_), _) | (_, SpawnResult::Refused { .. }) => None,
            (_, SpawnResult::Runs(child)) => Some(child),
        }
    }

    /// The line of the policy, or of a preset, that `objection` rests on.
    fn rule_behind(self, objection: &Objection) -> Option<Place> {
        let enforce = |key| self.policy.place(&["enforce", key]);
        match objection.reason() {
            Reason::Fork { .. } => {
                let keys = ["routes", self.history_route(), "fork_turns"];
                self.policy.place(&keys).or_else(|| enforce("on_fork"))
            }
            Reason::PresetWins { preset, .. } => self.rules.place_of_preset(preset),
            Reason::OffRoute { .. } | Reason::NotAType { .. } | Reason::NeedsPreset { .. } => {
                enforce("mode")
            }
            Reason::Explicit { .. } => enforce("explicit"),
            limit => enforce(limit.limit_key()?),
        }
    }
}
