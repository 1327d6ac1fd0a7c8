//! The one function that decides a spawn. It reads no file and no clock, so `hook`, `explain`,
//! `probe` and `audit` cannot disagree.

mod claude;
mod codex;

use super::enforce::{Enforce, Explicit, Mode, OnFork};
use super::objection::{Objection, Reason};
use super::{Policy, PolicyError, Route};
use crate::agents::claude::config::Definitions;
use crate::agents::codex::presets::Presets;
use crate::catalog::models::Models;
use crate::catalog::{Setting, Usd};
use crate::model::{Agent, History, SpawnRequest, SpawnTool};

/// A spawn, with everything that the decision depends on.
#[derive(Clone, Copy)]
pub struct Spawn<'a> {
    pub request: &'a SpawnRequest,
    pub target: Target<'a>,
    pub state: SessionState,
}

/// The agent that will run the spawn, with what it would use to choose a model.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Codex {
        presets: &'a Presets,
        models: &'a Models,
    },
    /// The policy has to come from [`Policy::for_claude`].
    Claude(&'a Definitions),
}

/// The session's figures that the policy can limit. A limit is not applied while its figure is unknown.
#[derive(Clone, Copy, Debug, Default)]
pub struct SessionState {
    /// Of the agent that calls; the root's is 0.
    pub depth: Option<u32>,
    /// Those that the session already has, at any depth.
    pub children: Option<u32>,
    pub spent: Option<Usd>,
    /// Over all sessions since midnight.
    pub spent_today: Option<Usd>,
    pub quota_percent: Option<f64>,
    /// This Codex version treats `fork_turns = N` as `all`.
    pub counts_fork_all: bool,
}

/// What the policy wants a child to run on, whatever the mode, and what the hook does about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// The route that the spawn names.
    pub route: Option<String>,
    pub model: String,
    pub model_from: Origin,
    /// `None` is the default of a model that the catalog does not have.
    pub effort: Option<String>,
    pub effort_from: Origin,
    /// False if the agent cannot be made to run that setting. The spawn then keeps its own.
    pub is_deliverable: bool,
    pub history: History,
    pub verdict: Verdict,
}

impl Decision {
    /// Fails if Codex would refuse the setting of the route that this decision draws on.
    pub fn check_route(&self, policy: &Policy, models: &Models) -> Result<(), PolicyError> {
        let route = match (&self.model_from, &self.effort_from) {
            (Origin::Route(name), _) | (_, Origin::Route(name)) => policy.find(name),
            _ => None,
        };
        route.map_or(Ok(()), |route| {
            policy.check_route(route, self.is_within(models), models)
        })
    }

    /// Whether the catalog has what the policy chose. What the spawn or its preset chose is for
    /// Codex to judge.
    pub fn is_within(&self, models: &Models) -> bool {
        if models.is_providers_own(&self.model) {
            return true;
        }
        let model = models.get(&self.model);
        match (&self.model_from, &self.effort_from) {
            (_, Origin::Route(_)) => model
                .zip(self.effort.as_ref())
                .is_some_and(|(model, effort)| model.supports(effort)),
            (Origin::Route(_), _) | (_, Origin::ModelDefault) => model.is_some(),
            _ => true,
        }
    }
}

/// What chose a model or an effort.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Spawn,
    /// A preset in Codex, or an agent definition in Claude Code.
    Preset,
    Route(String),
    ModelDefault,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allow,
    /// Run this request in its place.
    Rewrite(SpawnRequest),
    Refuse(Objection),
    /// Let it run as it is, and report.
    Warn(Objection),
}

/// How one agent can be made to run the setting that the policy chooses.
struct Routing<'a> {
    choice: Choice<'a>,
    is_deliverable: bool,
    /// The spawn as it has to be sent.
    wanted: SpawnRequest,
    /// What no rewrite can put right.
    conflict: Option<Reason>,
    /// What the parent has to change, if the hook may not rewrite.
    corrections: Vec<Reason>,
}

pub fn decide(policy: &Policy, spawn: &Spawn) -> Decision {
    let (request, state, enforce) = (spawn.request, spawn.state, &policy.enforce);
    let (agent, route) = match spawn.target {
        Target::Codex { .. } => (Agent::Codex, codex::named_route(policy, request)),
        Target::Claude(_) => (Agent::Claude, claude::named_route(policy, request)),
    };
    let allowed = allowed_history(route.unwrap_or(policy.fallback()), request.tool, state);
    let limits_history = enforce.on_fork != OnFork::Allow && policy.has_routes();
    let forks = limits_history && request.history_or_default() > allowed;
    let history = forks.then_some(allowed).or(request.history);
    let routing = match spawn.target {
        Target::Codex { presets, models } => {
            codex::route(policy, route, request, history, presets, models)
        }
        Target::Claude(definitions) => claude::route(policy, route, request, history, definitions),
    };
    let Routing { choice, wanted, .. } = routing;

    let may_rewrite = enforce.mode == Mode::Rewrite;
    let mut reasons = Vec::new();
    if routing.is_deliverable {
        reasons.extend(forbidden_setting(policy, &choice, agent));
        reasons.extend(routing.conflict);
    }
    if !may_rewrite {
        reasons.extend(routing.corrections);
    }
    if forks && !(may_rewrite && enforce.on_fork == OnFork::Rewrite) {
        let argument = match (agent, request.tool) {
            (Agent::Claude, _) => format!("subagent_type: \"{}\"", claude::GENERAL_PURPOSE),
            (_, SpawnTool::V1) => "fork_context: false".to_owned(),
            (_, SpawnTool::V2) => format!("fork_turns: \"{allowed}\""),
        };
        reasons.push(Reason::Fork { argument });
    }
    // Advice on how to resend would only waste a turn once a limit is reached.
    if let Some(limit) = any_limit(enforce, state) {
        reasons = vec![limit];
    }

    Decision {
        route: route.map(|route| route.name.clone()),
        model: choice.model.to_owned(),
        model_from: choice.model_from,
        effort: choice.effort.map(str::to_owned),
        effort_from: choice.effort_from,
        is_deliverable: routing.is_deliverable,
        history: wanted.history_or_default(),
        verdict: verdict(
            enforce.mode,
            reasons,
            (wanted != *request).then_some(wanted),
        ),
    }
}

/// Decides a call that gives an existing child more work.
pub fn decide_follow_up(policy: &Policy, state: SessionState) -> Verdict {
    let limit = spending_limit(&policy.enforce, state);
    verdict(policy.enforce.mode, Vec::from_iter(limit), None)
}

/// Decides a call that starts a workflow. The hook sees none of the workflow's own spawns.
pub fn decide_workflow(policy: &Policy, state: SessionState) -> Verdict {
    let limit = any_limit(&policy.enforce, state);
    verdict(policy.enforce.mode, Vec::from_iter(limit), None)
}

fn verdict(mode: Mode, reasons: Vec<Reason>, rewritten: Option<SpawnRequest>) -> Verdict {
    match (mode, Objection::new(reasons)) {
        (Mode::Off, _) => Verdict::Allow,
        (Mode::Warn, Some(objection)) => Verdict::Warn(objection),
        (_, Some(objection)) => Verdict::Refuse(objection),
        (_, None) => rewritten.map_or(Verdict::Allow, Verdict::Rewrite),
    }
}

fn allowed_history(route: &Route, tool: SpawnTool, state: SessionState) -> History {
    let is_all_or_nothing = tool == SpawnTool::V1 || state.counts_fork_all;
    match route.fork_turns {
        History::Turns(_) if is_all_or_nothing => History::None,
        allowed => allowed,
    }
}

struct Choice<'a> {
    model: &'a str,
    model_from: Origin,
    effort: Option<&'a str>,
    effort_from: Origin,
}

impl<'a> Choice<'a> {
    fn of(route: &'a Route) -> Self {
        Self {
            model: &route.setting.model,
            model_from: Origin::Route(route.name.clone()),
            effort: Some(&route.setting.effort),
            effort_from: Origin::Route(route.name.clone()),
        }
    }

    /// The fallback's setting, with the model and the effort that a spawn states in its place.
    /// `on_model` chooses the effort for a model other than the fallback's.
    fn stated(
        policy: &'a Policy,
        model: Option<(&'a str, Origin)>,
        effort: Option<(&'a str, Origin)>,
        on_model: impl FnOnce(&'a str) -> Self,
    ) -> Self {
        let mut choice = Self::of(policy.fallback());
        if let Some((model, model_from)) = model {
            if model != choice.model {
                choice = on_model(model);
            }
            choice.model_from = model_from;
        }
        if let Some((effort, effort_from)) = effort {
            (choice.effort, choice.effort_from) = (Some(effort), effort_from);
        }
        choice
    }

    /// Tells the parent to resend the spawn with this setting.
    fn off_route(&self, effort_argument: &'static str) -> Reason {
        Reason::OffRoute {
            model: self.model.to_owned(),
            effort: self.effort.map(|it| (effort_argument, it.to_owned())),
        }
    }
}

fn forbidden_setting(policy: &Policy, choice: &Choice, agent: Agent) -> Option<Reason> {
    use Origin::{ModelDefault, Preset, Spawn};
    let is_explicit = match (&choice.model_from, &choice.effort_from) {
        (Spawn, Spawn | Preset) | (Preset, Spawn) => true,
        // Claude Code tells a parent to give only what it must, so there one value alone counts.
        (Spawn, ModelDefault) | (_, Spawn) => agent == Agent::Claude,
        _ => false,
    };
    let setting = Setting::new(choice.model, choice.effort?);
    let has_route = policy.routes.values().any(|route| route.setting == setting);
    (policy.enforce.explicit == Explicit::Deny && is_explicit && !has_route).then(|| {
        let routes = policy
            .routes
            .values()
            .map(|route| format!("{} ({})", route.name, route.setting));
        Reason::Explicit {
            setting,
            routes: routes.collect(),
        }
    })
}

fn any_limit(enforce: &Enforce, state: SessionState) -> Option<Reason> {
    spending_limit(enforce, state).or_else(|| tree_limit(enforce, state))
}

fn spending_limit(enforce: &Enforce, state: SessionState) -> Option<Reason> {
    spending_limits(enforce, state, 1.0).next()
}

/// The limits on spending of which at least `share` is used.
pub fn spending_limits(
    enforce: &Enforce,
    state: SessionState,
    share: f64,
) -> impl Iterator<Item = Reason> + use<> {
    let dollars = |spent: Option<Usd>, limit| {
        spent
            .zip(limit)
            .filter(|&(spent, limit)| spent >= limit || spent >= limit.scaled(share))
    };
    let quota = state.quota_percent.zip(enforce.max_quota_percent);
    [
        dollars(state.spent, enforce.budget_usd)
            .map(|(spent, limit)| Reason::Budget { spent, limit }),
        dollars(state.spent_today, enforce.daily_budget_usd)
            .map(|(spent, limit)| Reason::DailyBudget { spent, limit }),
        quota
            .filter(|(used, limit)| *used >= limit * share)
            .map(|(used, limit)| Reason::Quota { used, limit }),
    ]
    .into_iter()
    .flatten()
}

fn tree_limit(enforce: &Enforce, state: SessionState) -> Option<Reason> {
    let depth = reached(state.depth, enforce.max_depth).map(|(_, limit)| Reason::Depth { limit });
    let children = reached(state.children, enforce.max_children);
    depth.or(children.map(|(_, limit)| Reason::Children { limit }))
}

fn reached<T: PartialOrd>(figure: Option<T>, limit: Option<T>) -> Option<(T, T)> {
    figure.zip(limit).filter(|(figure, limit)| figure >= limit)
}

#[cfg(test)]
mod tests;
