//! The one function that decides a spawn. It reads no file and no clock, so `hook`, `explain`,
//! `probe` and `audit` cannot disagree.

use super::enforce::{Enforce, Explicit, Mode, OnFork};
use super::objection::{Objection, Reason};
use super::{Policy, Route};
use crate::agents::codex::presets::{BUILT_IN, Preset, Presets};
use crate::catalog::models::Models;
use crate::catalog::{Setting, Usd};
use crate::model::{History, SpawnRequest, SpawnTool};

/// A spawn, with all that bears on it.
#[derive(Clone, Copy)]
pub struct Spawn<'a> {
    pub request: &'a SpawnRequest,
    pub presets: &'a Presets,
    pub models: &'a Models,
    pub standing: Standing,
}

/// Where the session stands. A limit is not applied while its figure is unknown.
#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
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
    /// False if Codex cannot be made to run that setting. The spawn then keeps its own.
    pub is_deliverable: bool,
    pub history: History,
    pub verdict: Verdict,
}

impl Decision {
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

pub fn decide(policy: &Policy, spawn: &Spawn) -> Decision {
    let Spawn {
        request,
        presets,
        standing,
        ..
    } = *spawn;
    let enforce = &policy.enforce;
    let route = named_route(policy, request);
    let named_pins = Pins::of(
        request
            .agent_type
            .as_deref()
            .and_then(|name| presets.get(name)),
    );
    let choice = match route {
        Some(route) => Choice::of(route),
        None => choose(policy, spawn, named_pins),
    };

    let delivery = delivery(policy, spawn, &choice, named_pins);

    let mut wanted = request.clone();
    match delivery {
        Delivery::Arguments => {
            // No argument is needed for a value that the named preset supplies.
            let needs_argument = |pinned: Option<&str>, given: &Option<String>| {
                pinned.is_none() || (route.is_some() && given.is_some())
            };
            if needs_argument(named_pins.model, &request.model) {
                wanted.model = Some(choice.model.to_owned());
            }
            if needs_argument(named_pins.effort, &request.effort) {
                wanted.effort = choice.effort.map(str::to_owned);
            }
        }
        Delivery::Preset(name) => {
            (wanted.model, wanted.effort) = (None, None);
            wanted.agent_type = Some(name.to_owned());
        }
        Delivery::Impossible => {}
    }
    // Codex would refuse this `agent_type`, yet it is the V1 tool's only way to name a route.
    let mere_route = wanted
        .agent_type
        .take_if(|name| policy.find(name).is_some() && !presets.knows(name));
    let allowed = allowed_history(route.unwrap_or(policy.fallback()), request.tool, standing);
    let limits_history = enforce.on_fork != OnFork::Allow && policy.has_routes();
    let forks = limits_history && request.history_or_default() > allowed;
    if forks {
        wanted.history = Some(allowed);
    }

    let may_rewrite = enforce.mode == Mode::Rewrite;
    let mut reasons = Vec::new();
    if delivery != Delivery::Impossible {
        reasons.extend(forbidden_setting(policy, &choice));
        reasons.extend(overriding_preset(presets, &wanted, &choice));
    }
    if !may_rewrite {
        reasons.extend(mere_route.map(|agent_type| Reason::NotAPreset { agent_type }));
        let differs = (&wanted.model, &wanted.effort) != (&request.model, &request.effort);
        match delivery {
            Delivery::Preset(name) if differs || wanted.agent_type != request.agent_type => {
                let agent_type = name.to_owned();
                reasons.push(Reason::NeedsPreset { agent_type });
            }
            _ if differs => {
                let (model, effort) = (choice.model.to_owned(), choice.effort.map(str::to_owned));
                reasons.push(Reason::OffRoute { model, effort });
            }
            _ => {}
        }
    }
    if forks && !(may_rewrite && enforce.on_fork == OnFork::Rewrite) {
        reasons.push(Reason::Fork {
            tool: request.tool,
            allowed,
        });
    }
    // Advice on how to resend would only waste a turn once a limit is reached.
    if let Some(limit) = spending_limit(enforce, standing).or_else(|| tree_limit(enforce, standing))
    {
        reasons = vec![limit];
    }

    Decision {
        route: route.map(|route| route.name.clone()),
        model: choice.model.to_owned(),
        model_from: choice.model_from,
        effort: choice.effort.map(str::to_owned),
        effort_from: choice.effort_from,
        is_deliverable: delivery != Delivery::Impossible,
        history: wanted.history_or_default(),
        verdict: verdict(
            enforce.mode,
            reasons,
            (wanted != *request).then_some(wanted),
        ),
    }
}

/// Decides a call that sets an existing child to work again.
pub fn decide_follow_up(policy: &Policy, standing: Standing) -> Verdict {
    let reasons = spending_limit(&policy.enforce, standing)
        .into_iter()
        .collect();
    verdict(policy.enforce.mode, reasons, None)
}

fn verdict(mode: Mode, reasons: Vec<Reason>, rewritten: Option<SpawnRequest>) -> Verdict {
    match (mode, Objection::new(reasons)) {
        (Mode::Off, _) => Verdict::Allow,
        (Mode::Warn, Some(objection)) => Verdict::Warn(objection),
        (_, Some(objection)) => Verdict::Refuse(objection),
        (_, None) => rewritten.map_or(Verdict::Allow, Verdict::Rewrite),
    }
}

fn named_route<'a>(policy: &'a Policy, request: &SpawnRequest) -> Option<&'a Route> {
    let by_type = request
        .agent_type
        .as_deref()
        .and_then(|name| policy.find(name));
    by_type.or_else(|| policy.route_of_task(request.task_name.as_deref()?))
}

fn allowed_history(route: &Route, tool: SpawnTool, standing: Standing) -> History {
    let is_all_or_nothing = tool == SpawnTool::V1 || standing.counts_fork_all;
    match route.fork_turns {
        History::Turns(_) if is_all_or_nothing => History::None,
        allowed => allowed,
    }
}

/// What a preset fixes.
#[derive(Clone, Copy)]
struct Pins<'a> {
    model: Option<&'a str>,
    effort: Option<&'a str>,
}

impl<'a> Pins<'a> {
    fn of(preset: Option<&'a Preset>) -> Self {
        Self {
            model: preset.and_then(|preset| Some(preset.model.as_ref()?.value.as_str())),
            effort: preset.and_then(|preset| Some(preset.effort.as_ref()?.value.as_str())),
        }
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
}

/// How a child is given the setting that was chosen for it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Delivery<'a> {
    Arguments,
    /// Codex refuses a model outside its catalog as an argument, but accepts it from a preset.
    Preset(&'a str),
    Impossible,
}

fn delivery<'a>(
    policy: &'a Policy,
    spawn: &Spawn<'a>,
    choice: &Choice,
    named: Pins,
) -> Delivery<'a> {
    let Spawn {
        request,
        presets,
        models,
        ..
    } = *spawn;
    if !policy.has_routes() {
        return Delivery::Impossible;
    }
    let is_implied =
        matches!(choice.model_from, Origin::Route(_)) && policy.fallback().file.is_none();
    if is_implied && (policy.doubts(choice.model, models) || models.is_providers_own(choice.model))
    {
        return Delivery::Impossible;
    }
    if !models.is_providers_own(choice.model) {
        let is_routed = [&choice.model_from, &choice.effort_from]
            .iter()
            .any(|origin| matches!(origin, Origin::Route(_)));
        let is_lacking = match (&choice.effort_from, choice.effort) {
            (Origin::Route(_), Some(effort)) => !models.can_run(choice.model, effort),
            _ => models.get(choice.model).is_none(),
        };
        // The built-in catalog may be older than the user's Codex, so it cannot rule a model out.
        return if is_routed && is_lacking && !models.source.is_built_in() {
            Delivery::Impossible
        } else {
            Delivery::Arguments
        };
    }
    let agent_type = request.agent_type.as_deref();
    let states_effort = choice.effort_from == Origin::Spawn;
    if let Some(name) = agent_type.filter(|_| named.model == Some(choice.model) && !states_effort) {
        return Delivery::Preset(name);
    }
    // Another preset in its place would lose the instructions of the user's own.
    if agent_type.is_some_and(|name| presets.get(name).is_some() && !BUILT_IN.contains(&name)) {
        return Delivery::Impossible;
    }
    let pins_choice = |route: &&Route| {
        let pins = Pins::of(presets.get(&route.name));
        (pins.model, pins.effort) == (Some(choice.model), choice.effort)
    };
    let own = named_route(policy, request).unwrap_or(policy.fallback());
    let mut routes = [own].into_iter().chain(policy.routes.values());
    routes
        .find(pins_choice)
        .map_or(Delivery::Impossible, |route| Delivery::Preset(&route.name))
}

/// The setting of a spawn that names no route.
fn choose<'a>(policy: &'a Policy, spawn: &Spawn<'a>, pins: Pins<'a>) -> Choice<'a> {
    let stated = |pinned: Option<&'a str>, given: &'a Option<String>| {
        let given = given.as_deref().map(|value| (value, Origin::Spawn));
        pinned.map(|value| (value, Origin::Preset)).or(given)
    };
    let mut choice = Choice::of(policy.fallback());
    if let Some((model, model_from)) = stated(pins.model, &spawn.request.model) {
        if model != choice.model {
            choice = on_model(policy, model, spawn.models);
        }
        choice.model_from = model_from;
    }
    if let Some((effort, effort_from)) = stated(pins.effort, &spawn.request.effort) {
        (choice.effort, choice.effort_from) = (Some(effort), effort_from);
    }
    choice
}

/// The highest effort that any route uses with `model`, or else the model's default.
fn on_model<'a>(policy: &'a Policy, model: &'a str, models: &'a Models) -> Choice<'a> {
    let known = models.get(model);
    // Catalogs list efforts in rising order, and models share their names for them.
    let ladder = known
        .or(models.default_model())
        .map_or(&[][..], |model| &model.efforts);
    let rank = |route: &&Route| {
        ladder
            .iter()
            .position(|effort| *effort == route.setting.effort)
    };
    let routes = policy
        .routes
        .values()
        .filter(|route| route.setting.model == model);
    routes
        .max_by_key(rank)
        .map(Choice::of)
        .unwrap_or_else(|| Choice {
            model,
            model_from: Origin::Spawn,
            effort: known.and_then(|model| model.default_effort.as_deref()),
            effort_from: Origin::ModelDefault,
        })
}

fn forbidden_setting(policy: &Policy, choice: &Choice) -> Option<Reason> {
    use Origin::{Preset, Spawn};
    let is_explicit = matches!(
        (&choice.model_from, &choice.effort_from),
        (Spawn, Spawn | Preset) | (Preset, Spawn)
    );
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

/// Codex applies a preset after our rewrite, so the only way to stop one is to refuse.
fn overriding_preset(presets: &Presets, wanted: &SpawnRequest, choice: &Choice) -> Option<Reason> {
    let preset = presets.applying_to(wanted)?;
    let pins = Pins::of(Some(preset));
    let pairs = [
        pins.model.zip(Some(choice.model)),
        pins.effort.zip(choice.effort),
    ];
    let (pinned, chosen) = pairs
        .into_iter()
        .flatten()
        .find(|(pinned, chosen)| pinned != chosen)?;
    Some(Reason::PresetWins {
        preset: preset.name.clone(),
        pinned: pinned.to_owned(),
        wanted: chosen.to_owned(),
        was_named: wanted.agent_type.is_some(),
    })
}

fn spending_limit(enforce: &Enforce, standing: Standing) -> Option<Reason> {
    spending_limits(enforce, standing, 1.0).next()
}

/// The limits on spending of which at least `share` is used.
pub fn spending_limits(
    enforce: &Enforce,
    standing: Standing,
    share: f64,
) -> impl Iterator<Item = Reason> + use<> {
    let dollars = |spent: Option<Usd>, limit| {
        spent
            .zip(limit)
            .filter(|&(spent, limit)| spent >= limit || spent >= limit.scaled(share))
    };
    let quota = standing.quota_percent.zip(enforce.max_quota_percent);
    [
        dollars(standing.spent, enforce.budget_usd)
            .map(|(spent, limit)| Reason::Budget { spent, limit }),
        dollars(standing.spent_today, enforce.daily_budget_usd)
            .map(|(spent, limit)| Reason::DailyBudget { spent, limit }),
        quota
            .filter(|(used, limit)| *used >= limit * share)
            .map(|(used, limit)| Reason::Quota { used, limit }),
    ]
    .into_iter()
    .flatten()
}

fn tree_limit(enforce: &Enforce, standing: Standing) -> Option<Reason> {
    let depth =
        reached(standing.depth, enforce.max_depth).map(|(_, limit)| Reason::Depth { limit });
    let children = reached(standing.children, enforce.max_children);
    depth.or(children.map(|(_, limit)| Reason::Children { limit }))
}

fn reached<T: PartialOrd>(figure: Option<T>, limit: Option<T>) -> Option<(T, T)> {
    figure.zip(limit).filter(|(figure, limit)| figure >= limit)
}

#[cfg(test)]
mod tests;
