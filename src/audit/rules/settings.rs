//! What a child ran on, against what was asked, configured or decided.

use super::requests;
use crate::audit::bill::Relief;
use crate::audit::case::{Case, Observation};
use crate::audit::setup::{Setup, agrees};
use crate::catalog::Tier;
use crate::ledger::Ledger;
use crate::ledger::tree::Source;
use crate::model::Thread;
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
        || setup.is_routed(root, &spawn.request, got);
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
        || setup.is_routed(root, &spawn.request, got);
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
    let (setup, asked) = (case.setup, &spawn.request);
    // Any age of policy will do: an earlier version of it may have been in force.
    let decision = setup
        .policy
        .as_ref()
        .map(|policy| setup.decide(policy, asked, Standing::default()));
    let route_may_have_changed = setup.policy_over(case.root()).is_none();
    let is_routed = decision.as_ref().is_some_and(|decision| {
        agrees(decision, got) || (decision.route.is_some() && route_may_have_changed)
    });

    let ((model, effort), pinned) = (case.thread.sources()?, setup.pinned(asked, got));
    let is_overridden = (model == Source::Overridden && !pinned.model)
        || (effort == Source::Overridden && !pinned.effort);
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
    case.whole(case.setup.departure(ledger, case.thread, case.root())?)
}

impl Setup {
    /// How `child` ran against the policy's decision, if the policy is older than `since`.
    ///
    /// The budget and the quota are not judged, since logs cannot show what the hook had read.
    pub fn departure(&self, ledger: &Ledger, child: &Thread, since: &Thread) -> Option<String> {
        let policy = self.policy_over(since)?;
        let (spawn, got) = child
            .spawn
            .as_ref()
            .zip(child.first_conditions.as_deref())?;
        let is_elder = |other: &&Thread| {
            other.is_spawned && (other.started(), &other.id) < (child.started(), &child.id)
        };
        let elders = || ledger.family(ledger.root(child)).filter(is_elder).count() as u32;
        let standing = Standing {
            depth: child.depth.checked_sub(1),
            children: policy.enforce.max_children.map(|_| elders()),
            ..Standing::default()
        };
        let decision = self.decide(policy, &spawn.request, standing);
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
        departures.extend(match objection {
            Some("max-depth") => Some(format!("ran at depth {}, beyond max_depth", child.depth)),
            Some("max-children") => {
                Some(format!("was child {}, beyond max_children", elders() + 1))
            }
            _ => None,
        });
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
