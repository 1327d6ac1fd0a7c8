//! What the comparisons support and what they do not, in plain words.

use serde::Serialize;

use super::figures::Paired;
use super::rows::{Pair, Strategy};
use crate::bench::arm::Arm;
use crate::bench::sample::Wins;

/// Fewer blocks cannot give a p-value below 0.05 even if one side wins them all.
const LEAST_BLOCKS: usize = 6;

#[derive(Debug, Default, Serialize)]
pub struct Conclusions {
    pub supported: Vec<String>,
    pub unsupported: Vec<String>,
}

impl Conclusions {
    /// With `focus`, only the pairs that include that arm are compared.
    pub(super) fn draw(
        pairs: &[Pair],
        strategies: &[Strategy],
        tasks: usize,
        focus: Option<&Arm>,
    ) -> Self {
        let mut conclusions = Self::default();
        match pairs.first().map(|pair| pair.paired.blocks) {
            None => conclusions.add_unsupported("Any comparison, because no two settings have finished the same task and repeat.".to_owned()),
            Some(blocks @ ..LEAST_BLOCKS) => conclusions.add_unsupported(format!(
                "Any difference between settings. Showing one takes at least {LEAST_BLOCKS} blocks, and this sample has {blocks}."
            )),
            Some(_) => {
                for pair in pairs.iter().filter(|pair| focus.is_none_or(|arm| [&pair.first, &pair.second].contains(&arm))) {
                    conclusions.compare([pair.first.to_string(), pair.second.to_string()], &pair.paired);
                }
                for Strategy { first, repair, versus_at_once, .. } in strategies {
                    if let Some(paired) = versus_at_once {
                        conclusions.compare([format!("{first} with repairs by {repair}"), format!("starting on {}", first.on(repair))], paired);
                    }
                }
            }
        }
        if !pairs.is_empty() {
            conclusions.add_unsupported("Calling two settings equal because no difference was found. A larger sample may find one.".to_owned());
        }
        if pairs.len() > 1 && !conclusions.supported.is_empty() {
            conclusions.add_unsupported("Relying on one narrow result. Even between equal settings, about one comparison in twenty shows a difference by chance.".to_owned());
        }
        let these = if tasks == 1 {
            "this one task".to_owned()
        } else {
            format!("these {tasks} tasks")
        };
        conclusions.add_unsupported(format!(
            "Any claim about work unlike {these}. More repeats add certainty, but only more tasks add variety."
        ));
        conclusions
    }

    fn compare(&mut self, sides: [String; 2], paired: &Paired) {
        let (strict, related) = (paired.completion, paired.completion_with_related);
        let rules_agree = (strict.wins, strict.losses) == (related.wins, related.losses)
            || !(strict.is_shown() || related.is_shown());
        let mut measures = if rules_agree {
            vec![(Some(strict), "completes more often", "completion")]
        } else {
            vec![
                (
                    Some(strict),
                    "completes more often under the strict scope",
                    "completion under the strict scope",
                ),
                (
                    Some(related),
                    "completes more often with related files allowed",
                    "completion with related files allowed",
                ),
            ]
        };
        measures.extend([
            (
                Some(paired.model_time),
                "is faster in model time",
                "model time",
            ),
            (
                Some(paired.whole_time),
                "is faster in whole time",
                "whole time",
            ),
            (Some(paired.tokens), "uses fewer tokens", "tokens"),
            (paired.cost, "costs less", "cost"),
        ]);

        let mut claims = [Vec::new(), Vec::new()];
        let mut open = Vec::new();
        for (wins, claim, subject) in measures {
            match wins.filter(Wins::is_shown) {
                Some(Wins { wins, losses, .. }) => {
                    claims[usize::from(losses > wins)].push(format!(
                        "{claim} ({} to {})",
                        wins.max(losses),
                        wins.min(losses)
                    ));
                }
                None => open.push(subject.to_owned()),
            }
        }
        for (side, claims) in claims
            .iter()
            .enumerate()
            .filter(|(_, claims)| !claims.is_empty())
        {
            self.supported.push(format!(
                "{} {} than {}.",
                sides[side],
                listed(claims, "and"),
                sides[1 - side]
            ));
        }
        if !open.is_empty() {
            self.add_unsupported(format!(
                "A difference between {} and {} in {}.",
                sides[0],
                sides[1],
                listed(&open, "or")
            ));
        }
    }

    fn add_unsupported(&mut self, claim: String) {
        self.unsupported.push(claim);
    }
}

/// `a, b and c`
fn listed(items: &[String], conjunction: &str) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => {
            format!("{} {conjunction} {last}", most.join(", "))
        }
        _ => items.concat(),
    }
}
