//! The one sentence that a report begins with.

use serde::Serialize;

use crate::bench::arm::Arm;
use crate::bench::recommend::{MoreTrials, Outlook, Recommendation, Sufficiency};
use crate::bench::sample::{Series, Wins, whole_cost};
use crate::bench::trial::ScopeRule;

/// What `bench recommend` would say with its default standard.
#[derive(Debug, Serialize)]
pub struct BenchAnswer {
    /// `None` if there is no clear winner.
    #[serde(flatten)]
    pub winner: Option<Arm>,
    pub sentence: String,
}

impl BenchAnswer {
    pub(super) fn of(recommendation: &Recommendation, balanced: &[Series]) -> Self {
        let sentence = match (&recommendation.winner, &recommendation.more) {
            (Some(winner), _) => advise(winner, recommendation, balanced),
            (None, Some(more)) => format!("There is no clear winner yet: {}.", next_step(more)),
            (None, None) => "No setting completes enough of these tasks: try a stronger setting, or check the failures for a problem with the tasks.".to_owned(),
        };
        Self {
            winner: recommendation.winner.clone(),
            sentence,
        }
    }
}

fn advise(winner: &Arm, recommendation: &Recommendation, balanced: &[Series]) -> String {
    let candidates = &recommendation.candidates;
    let own = candidates.iter().find(|candidate| candidate.arm == *winner);
    let complete = own.map_or(0, |own| own.complete);
    let cost = own
        .and_then(|own| own.cost_per_trial_usd)
        .map_or(String::new(), |cost| format!(" at {cost} each"));
    let is_priced = candidates
        .iter()
        .all(|candidate| candidate.cost_per_trial_usd.is_some());
    let rank = if is_priced && candidates.len() > 1 {
        "the cheapest setting shown"
    } else {
        "shown"
    };

    let outcomes = |arm: &Arm| {
        balanced
            .iter()
            .find(|series| series.arm == *arm)
            .map(|series| &series.outcomes)
    };
    let strictly = outcomes(winner)
        .into_iter()
        .flatten()
        .filter(|outcome| outcome.complete(ScopeRule::Strict));
    let rule = if strictly.count() == complete {
        ""
    } else {
        " (with related files allowed)"
    };
    let runner_up = candidates
        .iter()
        .find(|rival| rival.verdict == Sufficiency::Enough && rival.arm != *winner);
    let close = runner_up.filter(|rival| {
        let both = outcomes(winner).zip(outcomes(&rival.arm));
        let wins = both.and_then(|(ours, theirs)| {
            Wins::by(ours, theirs, |outcome| whole_cost(&outcome.usage))
        });
        wins.is_some_and(|wins| !wins.is_shown() || wins.losses > wins.wins)
    });
    let caveat = match (&recommendation.more, close) {
        (Some(more), _) => format!(
            "; {} would show whether the cheaper {} is too",
            more_trials(more),
            more.decides
        ),
        (None, Some(rival)) => format!(", though its saving over {} may be chance", rival.arm),
        (None, None) => String::new(),
    };
    format!(
        "Use {winner}: it completed {complete} of {} trials{rule}{cost} and is {rank} to be enough{caveat}.",
        recommendation.blocks
    )
}

fn more_trials(more: &MoreTrials) -> String {
    format!(
        "{} with `bench run --repeats {}`",
        more.amount(),
        more.repeats
    )
}

fn next_step(more: &MoreTrials) -> String {
    let trials = more_trials(more);
    match more.outlook {
        Outlook::Untried => format!(
            "{} cannot be compared until `bench run` has finished the planned trials",
            more.decides
        ),
        Outlook::Decisive => format!(
            "{trials} would show whether {} is enough, if the completion rates stay the same",
            more.decides
        ),
        Outlook::Borderline => format!(
            "{trials} may show whether {} is enough, since its results are borderline",
            more.decides
        ),
    }
}
