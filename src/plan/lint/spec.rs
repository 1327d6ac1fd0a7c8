//! Whether a plan has a spec, and is in proportion to it.

use super::{Lint, Rule};
use crate::plan::Spec;
use crate::rule::Severity;

/// A plan is far longer than its spec at this many times the words, if it is also long in itself.
const FAR_LONGER: usize = 5;
const SHORT_PLAN_WORDS: usize = 400;

pub fn missing(lint: &mut Lint) {
    let (severity, line, message) = match &lint.plan.spec {
        Some(link) => (
            Severity::Warning,
            link.line,
            format!("the spec `{}` was not found", link.target),
        ),
        None => (Severity::Note, 1, "the plan links no spec".into()),
    };
    lint.report(
        Rule::NoSpec,
        line,
        format!("{message}, so no requirement was checked"),
    )
    .with_severity(severity);
}

pub fn length(lint: &mut Lint, spec: &Spec) {
    let [plan, spec] = [&lint.plan.text, &spec.text].map(|text| text.split_whitespace().count());
    if plan > SHORT_PLAN_WORDS && plan > spec * FAR_LONGER {
        lint.report(
            Rule::LongPlan,
            lint.plan.spec.as_ref().map_or(1, |link| link.line),
            format!("the plan is far longer than its spec: {plan} words to {spec}"),
        );
    }
}
