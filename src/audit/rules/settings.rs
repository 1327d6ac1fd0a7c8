//! What a child ran on, against what was asked, configured or decided.

use super::requests;
use crate::audit::bill::Relief;
use crate::audit::case::{Case, Observation};
use crate::audit::setup::{Setup, agrees};
use crate::catalog::Tier;
use crate::ledger::Thread;
use crate::ledger::tree::Source;
use crate::policy::{Standing, Verdict};

pub(super) fn inherited_settings(case: &Case<'_>) -> Option<Observation> {
    let (spawn, got) = case.spawn()?;
    if case.thread.sources()? != (Source::Inherited, Source::Inherited) {
        return None;
    }
    let (setup, root) = (case.setup, case.root());
    let choices = [
        setup.pinned(&spawn.request, got),
        setup.defaulted(root, got),
    ];
    let is_chosen = choices.iter().any(|chosen| chosen.model || chosen.effort)
        || setup.is_routed(setup.policy_over(root), &spawn.request, got);
    if is_chosen {
        None
    } else {
        case.whole(format!("inherited {}", got.setting()))
    }
}

pub(super) fn model_without_effort(case: &Case<'_>) -> Option<Observation> {
    let (spawn, got) = case.spawn()?;
    if case.thread.sources()? != (Source::Asked, Source::Default) {
        return None;
    }
    let (setup, root) = (case.setup, case.root());
    let is_chosen = setup.pinned(&spawn.request, got).effort
        || setup.defaulted(root, got).effort
        || setup.is_routed(setup.policy_over(root), &spawn.request, got);
    if is_chosen {
        None
    } else {
        case.whole(format!(
            "asked for {} and got effort {}",
            got.model(),
            got.effort()
        ))
    }
}

pub(super) fn request_ignored(case: &Case<'_>) -> Option<Observation> {
    let (spawn, got) = case.spawn()?;
    let (asked, (model, effort)) = (&spawn.request, case.thread.sources()?);
    let pinned = case.setup.pinned(asked, got);
    let is_ignored = (model == Source::Overridden && !pinned.model)
        || (effort == Source::Overridden && !pinned.effort);
    // An earlier version of the policy may have been in force, so its age does not matter here.
    if is_ignored && !case.setup.is_routed(case.setup.policy.as_ref(), asked, got) {
        let wanted: Vec<&str> = [&asked.model, &asked.effort]
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect();
        return case.whole(format!(
            "was to run on {}, and ran on {}",
            wanted.join(":"),
            got.setting()
        ));
    }
    let history = asked
        .history
        .filter(|history| *history < case.thread.history)?;
    let message = format!(
        "was to have fork_turns {history}, and got {}",
        case.thread.history
    );
    Some(Observation::without_cost(None, message))
}

pub(super) fn off_policy(case: &Case<'_>) -> Option<Observation> {
    case.whole(case.setup.departure(case.root(), case.thread)?)
}

impl Setup {
    /// How `child`, in the session of `root`, ran against the policy's decision.
    pub fn departure(&self, root: &Thread, child: &Thread) -> Option<String> {
        let (spawn, got) = child
            .spawn
            .as_ref()
            .zip(child.first_conditions.as_deref())?;
        let standing = Standing {
            depth: child.depth.checked_sub(1),
            ..Standing::default()
        };
        let decision = self.decide(self.policy_over(root)?, &spawn.request, standing);
        let objection = match &decision.verdict {
            Verdict::Refuse(objection) | Verdict::Warn(objection) => Some(objection.code()),
            Verdict::Allow | Verdict::Rewrite(_) => None,
        };
        let mut departures = Vec::new();
        if !agrees(&decision, got) {
            let effort = decision.effort.as_deref().unwrap_or("default");
            departures.push(format!(
                "ran on {}, not {}:{effort}",
                got.setting(),
                decision.model
            ));
        } else if objection == Some("explicit") {
            departures.push(format!("ran on {}, which no route has", got.setting()));
        }
        if child.history > decision.history {
            departures.push(format!(
                "had fork_turns {}, not {}",
                child.history, decision.history
            ));
        }
        if objection == Some("max-depth") {
            departures.push(format!("ran at depth {}, beyond max_depth", child.depth));
        }
        (!departures.is_empty()).then(|| departures.join("; "))
    }
}

pub(super) fn fast_tier_child(case: &Case<'_>) -> Option<Observation> {
    let (spawn, _) = case.spawn()?;
    // Some releases log a child's tier but not that of a root's first turn. Without a preset to
    // change it, the child's was the parent's.
    let parents = spawn
        .parent
        .tier
        .or(case.thread.role.is_some().then_some(Tier::Standard))?;
    let dearer =
        case.requests_where(|request| request.tier() > parents && request.tier() != Tier::Unknown);
    let tier = case.thread.requests[*dearer.first()?].tier();
    let message = format!(
        "made {} on the {tier} tier, under a parent on {parents}",
        requests(&dearer)
    );
    Observation::of(dearer, Relief::OnTier(parents), message)
}
