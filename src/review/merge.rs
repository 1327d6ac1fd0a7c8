//! Joins the findings of several reviewers, and says where they disagree.

use std::collections::BTreeSet;

use super::finding::{Certainty, Claim, OtherReport, ReviewFinding, Severity};
use super::reviewer_run::ReviewerRun;

/// For the same fault, reviewers may cite a statement, its condition or its function.
const NEARBY_LINES: u32 = 5;
/// The share of words that two findings need in common to be merged: on the same line, nearby, and
/// far apart.
const SAME_LINE: f64 = 0.15;
const NEARBY: f64 = 0.3;
const FAR_APART: f64 = 0.8;

/// Merges the findings, most severe first. A merged finding uses the text of its most severe
/// confirmed report.
pub fn findings(runs: &[ReviewerRun]) -> Vec<ReviewFinding> {
    let mut claims: Vec<(&str, &Claim)> = runs
        .iter()
        .flat_map(|run| run.claims.iter().map(|claim| (run.name.as_str(), claim)))
        .collect();
    claims.sort_by_key(|(_, claim)| (claim.certainty, claim.severity));

    let mut findings: Vec<ReviewFinding> = Vec::new();
    for (reviewer, claim) in claims {
        // Two findings from one reviewer are never merged, however similar they are.
        let best = findings
            .iter_mut()
            .filter(|finding| !finding.found_by.iter().any(|name| name == reviewer))
            .filter_map(|finding| Some((similarity_margin(finding, claim)?, finding)))
            .max_by(|left, right| left.0.total_cmp(&right.0));
        match best {
            Some((_, finding)) => join(finding, reviewer, claim),
            None => findings.push(new_finding(reviewer, claim)),
        }
    }
    findings.sort_by(|a, b| (a.severity, &a.file, a.line).cmp(&(b.severity, &b.file, b.line)));
    findings
}

/// By how much `claim` is more similar to `finding` than merging requires. `None` if it is not
/// similar enough.
fn similarity_margin(finding: &ReviewFinding, claim: &Claim) -> Option<f64> {
    if finding.file != claim.file {
        return None;
    }
    let needed = match finding.line.zip(claim.line).map(|(a, b)| a.abs_diff(b)) {
        Some(0) => SAME_LINE,
        Some(..=NEARBY_LINES) => NEARBY,
        None if claim.file.is_some() => NEARBY,
        _ => FAR_APART,
    };
    let titles = overlap(&[&finding.title], &[&claim.title]);
    let accounts = overlap(
        &[&finding.title, &finding.evidence],
        &[&claim.title, &claim.evidence],
    );
    Some(titles.max(accounts) - needed).filter(|margin| *margin >= 0.0)
}

/// The Sørensen–Dice coefficient of two texts' words. Short words are ignored, and words are
/// compared by their first letters so that different forms match.
fn overlap(left: &[&str], right: &[&str]) -> f64 {
    const STEM: usize = 5;
    const FILLERS: [&str; 8] = ["the", "and", "when", "that", "this", "with", "for", "not"];
    let stems = |texts: &[&str]| -> BTreeSet<String> {
        let words = texts
            .iter()
            .flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
        words
            .map(str::to_lowercase)
            .filter(|word| word.len() > 2 && !FILLERS.contains(&word.as_str()))
            .map(|word| word.chars().take(STEM).collect())
            .collect()
    };
    let (left, right) = (stems(left), stems(right));
    2.0 * left.intersection(&right).count() as f64 / (left.len() + right.len()).max(1) as f64
}

fn new_finding(reviewer: &str, claim: &Claim) -> ReviewFinding {
    ReviewFinding {
        severity: claim.severity,
        certainty: claim.certainty,
        category: claim.category,
        title: claim.title.clone(),
        file: claim.file.clone(),
        line: claim.line,
        missing_place: None,
        evidence: claim.evidence.clone(),
        fix: claim.fix.clone(),
        remains: claim.repeats.is_some(),
        found_by: vec![reviewer.to_owned()],
        also: Vec::new(),
    }
}

fn join(finding: &mut ReviewFinding, reviewer: &str, claim: &Claim) {
    finding.remains |= claim.repeats.is_some();
    finding.found_by.push(reviewer.to_owned());
    finding.also.push(OtherReport {
        reviewer: reviewer.to_owned(),
        severity: claim.severity,
        certainty: claim.certainty,
        title: claim.title.clone(),
        evidence: claim.evidence.clone(),
    });
}

/// Lists the disagreements among reviewers that used the same lens.
pub fn disagreements(runs: &[ReviewerRun], findings: &[ReviewFinding]) -> Vec<String> {
    let answered: Vec<_> = runs
        .iter()
        .filter_map(|run| Some((run, run.verdict?)))
        .collect();
    let mut disagreements = Vec::new();
    for peers in answered.chunk_by(|a, b| a.0.lens == b.0.lens) {
        if peers.iter().any(|(_, verdict)| *verdict != peers[0].1) {
            let views: Vec<_> = peers
                .iter()
                .map(|(run, verdict)| format!("{} says {verdict}", run.name))
                .collect();
            disagreements.push(format!("The verdict: {}", views.join(", ")));
        }
    }
    for finding in findings {
        let Some((finder, _)) = answered
            .iter()
            .find(|(run, _)| finding.found_by.first() == Some(&run.name))
        else {
            continue;
        };
        let mut views = vec![view(&finder.name, finding.severity, finding.certainty)];
        let others = finding
            .also
            .iter()
            .filter(|other| other.severity != finding.severity);
        views.extend(others.map(|other| view(&other.reviewer, other.severity, other.certainty)));
        if finding.severity != Severity::Minor {
            let silent = answered.iter().filter(|(run, _)| {
                run.lens == finder.lens && !finding.found_by.contains(&run.name)
            });
            views.extend(silent.map(|(run, _)| format!("{} did not report it", run.name)));
        }
        if views.len() > 1 {
            disagreements.push(format!("{}: {}", finding.title, views.join(", ")));
        }
    }
    disagreements
}

fn view(reviewer: &str, severity: Severity, certainty: Certainty) -> String {
    match certainty {
        Certainty::Confirmed => format!("{reviewer} says {severity}"),
        Certainty::Guess => format!("{reviewer} guesses {severity}"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::review::{Category, ReviewVerdict};

    fn claim(severity: Severity, line: u32, title: &str) -> Claim {
        Claim {
            title: title.into(),
            file: Some("a.rs".into()),
            line: Some(line),
            evidence: String::new(),
            fix: String::new(),
            category: Category::Correctness,
            certainty: Certainty::Confirmed,
            severity,
            repeats: None,
        }
    }

    fn run(name: &str, verdict: ReviewVerdict, claims: Vec<Claim>) -> ReviewerRun {
        ReviewerRun {
            name: name.into(),
            verdict: Some(verdict),
            claims,
            ..ReviewerRun::default()
        }
    }

    #[test]
    fn one_fault_in_other_words_is_joined_and_two_on_one_line_are_not() {
        let runs = [
            run(
                "a",
                ReviewVerdict::WithFixes,
                vec![claim(
                    Severity::Important,
                    10,
                    "Divides by zero on an empty list",
                )],
            ),
            run(
                "b",
                ReviewVerdict::No,
                vec![
                    claim(Severity::Minor, 10, "Misleading variable name"),
                    claim(
                        Severity::Critical,
                        12,
                        "Empty input causes division by zero",
                    ),
                ],
            ),
            run("c", ReviewVerdict::Yes, Vec::new()),
        ];
        let findings = findings(&runs);
        let finders: Vec<_> = findings
            .iter()
            .map(|finding| finding.found_by.join("+"))
            .collect();
        assert_eq!(finders, ["b+a", "b"]);
        assert_eq!(
            disagreements(&runs, &findings),
            [
                "The verdict: a says with-fixes, b says no, c says yes",
                "Empty input causes division by zero: b says Critical, a says Important, c did not report it",
            ]
        );
    }

    #[test]
    fn reviewers_with_different_lenses_do_not_disagree() {
        let mut runs = [
            run(
                "a/tests",
                ReviewVerdict::No,
                vec![claim(Severity::Critical, 1, "Untested")],
            ),
            run("a/security", ReviewVerdict::Yes, Vec::new()),
        ];
        runs[0].lens = Some("tests".into());
        runs[1].lens = Some("security".into());
        assert_eq!(disagreements(&runs, &findings(&runs)), [""; 0]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn merging_loses_no_claim_and_joins_none_of_one_reviewer(
            reviews in prop::collection::vec(prop::collection::vec((1..12u32, "(leak|race|typo) (here|there)"), 0..5), 1..4),
        ) {
            let claims = |review: &[(u32, String)]| review.iter().map(|(line, title)| claim(Severity::Minor, *line, title)).collect();
            let runs: Vec<_> = reviews.iter().enumerate().map(|(name, review)| run(&name.to_string(), ReviewVerdict::Yes, claims(review))).collect();
            let findings = findings(&runs);
            for run in &runs {
                let credited = findings.iter().filter(|finding| finding.found_by.contains(&run.name));
                prop_assert_eq!(credited.count(), run.claims.len());
            }
        }
    }
}
