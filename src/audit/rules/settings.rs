//! What a child ran on, against what was asked, configured or decided.

use super::requests;
use crate::audit::bill::Repricing;
use crate::audit::case::Case;
use crate::audit::observation::Observation;
use crate::catalog::Tier;
use crate::ledger::tree::LoggedSource;
use crate::model::{Agent, History};
use crate::policy::SessionState;

pub(super) fn inherited_settings(case: &Case<'_>) -> Option<Observation> {
    let (spawn, got) = case.spawn()?;
    // No setting moves a fork of Claude Code to another model. `full-history-fork` reports it.
    let cannot_move = case.thread.agent == Agent::Claude && case.thread.history == History::All;
    if cannot_move || case.thread.sources()? != (LoggedSource::Inherited, LoggedSource::Inherited) {
        return None;
    }
    let (configuration, root) = (case.configuration, case.root());
    let choices = [
        configuration.pinned(&spawn.request, got),
        configuration.defaulted(root, got),
    ];
    let is_chosen = choices.iter().any(|chosen| chosen.model || chosen.effort)
        || configuration.is_routed(root, &spawn.request, got);
    if is_chosen {
        None
    } else {
        case.whole(format!("inherited {}", got.setting()))
    }
}

pub(super) fn model_without_effort(case: &Case<'_>) -> Option<Observation> {
    let (spawn, got) = case.spawn()?;
    if case.thread.sources()? != (LoggedSource::Asked, LoggedSource::Default) {
        return None;
    }
    let (configuration, root) = (case.configuration, case.root());
    let is_chosen = configuration.pinned(&spawn.request, got).effort
        || configuration.defaulted(root, got).effort
        || configuration.is_routed(root, &spawn.request, got);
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
    let (configuration, asked) = (case.configuration, &spawn.request);
    // Any age of policy will do: an earlier version of it may have been in force.
    let decision = configuration
        .policy
        .as_ref()
        .map(|policy| configuration.decide(policy, asked, SessionState::default()));
    let route_may_have_changed = configuration.policy_over(case.root()).is_none();
    let is_routed = decision.as_ref().is_some_and(|decision| {
        configuration.agrees(decision, got) || (decision.route.is_some() && route_may_have_changed)
    });

    let ((model, effort), pinned) = (case.thread.sources()?, configuration.pinned(asked, got));
    let is_overridden = (model == LoggedSource::Overridden && !pinned.model)
        || (effort == LoggedSource::Overridden && !pinned.effort);
    if is_overridden && !is_routed {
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

    let had = case.thread.history;
    let wanted = asked.history.filter(|wanted| *wanted != had)?;
    let message = format!("was to have fork_turns {wanted}, and got {had}");
    decision
        .is_none_or(|decision| had > decision.history)
        .then(|| Observation::without_cost(None, message))
}

pub(super) fn off_policy(case: &Case<'_>) -> Option<Observation> {
    let ledger = case.selection.ledger;
    case.whole(
        case.configuration
            .departure_from_policy(ledger, case.thread, case.root())?,
    )
}

pub(super) fn fast_tier_child(case: &Case<'_>) -> Option<Observation> {
    let (spawn, _) = case.spawn()?;
    // Some releases log a child's tier but not that of a root's first turn. Without a preset or
    // the call to change it, the child's was the parent's.
    let parents = spawn
        .parent
        .tier
        .or((case.thread.role.is_some() || spawn.tier.is_some()).then_some(Tier::Standard))?;
    let expensive =
        case.requests_where(|request| request.tier() > parents && request.tier() != Tier::Unknown);
    let tier = case.thread.requests[*expensive.first()?].tier();
    let message = format!(
        "made {} on the {tier} tier, under a parent on {parents}",
        requests(&expensive)
    );
    Observation::of(expensive, Repricing::OnTier(parents), message)
}
