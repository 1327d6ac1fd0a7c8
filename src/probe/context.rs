//! Whether the limits under `[context]` hold on the wire.

use super::wire::{Case, CaseResult};
use super::{Prober, cases};
use crate::agents::codex::scripted::{Compaction, ScriptedCodex, ScriptedError};
use crate::model::SpawnTool;
use crate::policy::{Mode, Policy};

/// Codex counts four bytes as a token, and allows a fifth more than the limit for its own framing.
const BYTES_PER_TOKEN: usize = 4;
const SLACK_PERCENT: usize = 25;
/// The notice that Codex puts in place of what it cuts.
const NOTICE_TOKENS: usize = 50;

impl Prober<'_> {
    /// One case for each limit that is set, and a note for each that cannot be tried. A wait is
    /// tried only if `children_run`, since nothing else would end it.
    pub(super) fn try_context(
        &self,
        codex: &ScriptedCodex,
        policy: &Policy,
        tool: SpawnTool,
        children_run: bool,
    ) -> Result<(Vec<Case>, Option<String>), ScriptedError> {
        let (limits, mut cases, mut note) = (policy.context, Vec::new(), None);
        if let Some(limit) = limits.tool_output_tokens {
            let limit = limit as usize;
            let sent = codex
                .output_bytes_sent(2 * (limit + NOTICE_TOKENS) * BYTES_PER_TOKEN, self.cancel)?
                / BYTES_PER_TOKEN;
            let ok = sent.abs_diff(limit) <= limit * SLACK_PERCENT / 100 + NOTICE_TOKENS;
            cases.push(case(
                "long output",
                format!("cut to about {limit} tokens"),
                format!("{sent} tokens"),
                ok,
            ));
        }
        if let Some(limit) = limits.compact_at_tokens {
            let compaction = codex.compaction_near(limit.into(), self.cancel)?;
            let expected = format!("compacted at {limit} tokens");
            let observed = match compaction {
                Compaction::Earlier => "compacted earlier".to_owned(),
                Compaction::AtLimit => expected.clone(),
                Compaction::Never => "not compacted".to_owned(),
            };
            cases.push(case(
                "long thread",
                expected,
                observed,
                compaction == Compaction::AtLimit,
            ));
        }
        let is_enforced = matches!(policy.enforce.mode, Mode::Rewrite | Mode::Deny);
        if limits.min_wait_seconds.is_some() && is_enforced {
            if children_run {
                let spawn = cases::as_instructed(self.codex, policy, policy.fallback(), tool);
                let ok = codex.wait_is_rewritten(&spawn, self.cancel)?;
                let observed = if ok { "lengthened" } else { "left as it was" };
                cases.push(case(
                    "short wait",
                    "lengthened".to_owned(),
                    observed.to_owned(),
                    ok,
                ));
            } else {
                note = Some(
                    "`min_wait_seconds` was not tried, because that needs a child that runs."
                        .to_owned(),
                );
            }
        }
        Ok((cases, note))
    }
}

fn case(name: &str, expected: String, observed: String, ok: bool) -> Case {
    Case {
        name: name.to_owned(),
        expected: CaseResult::Effect(expected),
        observed: CaseResult::Effect(observed),
        ok,
        said: None,
    }
}
