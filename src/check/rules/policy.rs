//! spawnwise's policy: keys without effect, outdated rendered files, and routes too weak to write code.

use crate::catalog::benchmarks::Benchmarks;
use crate::check::{Diagnostic, Inputs, Rule, Severity};
use crate::error::{Hinted, nearest};
use crate::policy::Route;
use crate::sys::text::{self, Place};
use crate::workspace::{self, Drift};

/// The percent of DeepSWE's tasks below which a setting fails at writing code. The published
/// scores leave a wide gap around it: one is 2.4, and the next is 37.2.
const FAILING_SCORE: f64 = 25.0;

pub fn ineffective_keys(inputs: &Inputs) -> Vec<Diagnostic> {
    let Some(policy) = &inputs.policy else {
        return Vec::new();
    };
    let overruled = policy.overruled.iter().map(|(key, place)| {
        let message = format!("`{key}` is looser than in your own policy, so it is ignored");
        Rule::InvalidPolicy.at(
            place,
            message,
            "remove it: a project can only tighten `[enforce]`",
        )
    });
    let rules: Vec<&str> = Rule::all()
        .map(Rule::name)
        .chain(inputs.surroundings.other_rules.iter().copied())
        .collect();
    let unknown = policy
        .ignored_rules
        .iter()
        .filter(|name| !rules.contains(&name.as_str()))
        .filter_map(|name| {
            let help = match nearest(name, rules.iter().copied()) {
                Some(rule) => format!("did you mean `{rule}`?"),
                None => "`spawnwise check --explain` lists the rules".to_owned(),
            };
            let place = inputs.place_in_policy(&["check", "ignore"])?;
            Some(
                Rule::InvalidPolicy
                    .at(&place, format!("there is no rule `{name}` to ignore"), help)
                    .marking(name),
            )
        });
    overruled
        .chain(unknown)
        .map(|diagnostic| diagnostic.with_severity(Severity::Warning))
        .collect()
}

pub fn drift(inputs: &Inputs) -> Vec<Diagnostic> {
    let Some(policy_file) = inputs
        .policy
        .as_ref()
        .and_then(|policy| policy.files().pop())
        .filter(|_| inputs.workspace.faults.is_empty())
    else {
        return Vec::new();
    };
    let diagnostic = |drift: Drift| {
        let message = format!("{} {}", drift.path.display(), drift.what);
        let help = format!(
            "run `spawnwise apply{}`; `--dry-run` shows the difference",
            drift.scope.flag()
        );
        let text = text::read(&drift.path);
        match text.as_ref().map(|text| {
            (
                text,
                workspace::block_range(text).or(workspace::claude_block_range(text)),
            )
        }) {
            Ok((text, Some(block))) => {
                Rule::PolicyDrift.at(&Place::at(&drift.path, text, block.start), message, help)
            }
            Ok(_) => Rule::PolicyDrift.in_file(&drift.path, message, help),
            Err(_) => Rule::PolicyDrift.in_file(&policy_file, message, help),
        }
    };
    match workspace::drift(inputs.actual, inputs.surroundings.claude_home) {
        Ok(drift) => drift.into_iter().map(diagnostic).collect(),
        Err(error) => {
            let message = format!("the policy cannot be applied: {error}");
            vec![Rule::PolicyDrift.in_file(&policy_file, message, error.hint().unwrap_or_default())]
        }
    }
}

pub fn weak_routes(inputs: &Inputs) -> Vec<Diagnostic> {
    let benchmark = &Benchmarks::built_in().deepswe;
    let weak = |route: &Route| {
        let result = benchmark
            .get(&route.setting)
            .filter(|result| result.score < FAILING_SCORE)?;
        let message = format!(
            "the route `{}` may write code on `{}`, which solves {}% of {}",
            route.name,
            route.setting,
            result.score,
            benchmark.citation()
        );
        let cheapest_adequate = benchmark
            .results
            .iter()
            .filter(|other| other.score >= FAILING_SCORE)
            .min_by_key(|other| other.cost)?;
        let help = format!(
            "use `{}` ({}%) or better, or set `read_only = true`",
            cheapest_adequate.setting, cheapest_adequate.score
        );
        Some(Rule::WeakRoute.at(
            &inputs.place_in_policy(&["routes", &route.name, "effort"])?,
            message,
            help,
        ))
    };
    let routes = inputs
        .policy
        .iter()
        .flat_map(|policy| policy.routes.values());
    routes
        .filter(|route| !route.read_only)
        .filter_map(weak)
        .collect()
}
