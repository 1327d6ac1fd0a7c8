//! The rules by name, with what each finds, how it counts and what to do about it.

use clap::ValueEnum;
use serde::Serialize;

/// In the order in which rules claim money: parts of a request first, then whole children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    LongContext,
    FastTierChild,
    FullHistoryFork,
    CacheLost,
    WaitPolling,
    OffPolicy,
    RequestIgnored,
    InheritedSettings,
    ModelWithoutEffort,
    UltraFanout,
    SpawnInExec,
    ParallelWriters,
}

/// The words of a rule. The report and the manual both come from these.
#[derive(Clone, Copy, Debug)]
pub struct Description {
    pub name: &'static str,
    /// What one finding is, in the singular and the plural.
    pub subject: [&'static str; 2],
    /// What it did, to follow the subject.
    pub predicate: &'static str,
    /// What its dollars are.
    pub method: &'static str,
    pub remedy: &'static str,
}

const CHILD: [&str; 2] = ["child", "children"];
const THREAD: [&str; 2] = ["thread", "threads"];
const WHOLE_CHILD: &str = "All that the child spent, which is what was at stake and not a saving.";

impl Rule {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied()
    }

    pub fn name(self) -> &'static str {
        self.description().name
    }

    pub fn description(self) -> Description {
        match self {
            Self::LongContext => Description {
                name: "long-context",
                subject: THREAD,
                predicate: "paid the surcharge above 272,000 tokens",
                method: "The price of those requests, less their price at the ordinary rates.",
                remedy: "Set `model_auto_compact_token_limit = 240000` in config.toml.",
            },
            Self::FastTierChild => Description {
                name: "fast-tier-child",
                subject: CHILD,
                predicate: "ran on a dearer tier than the parent",
                method: "The price of the child's requests, less their price on its parent's tier.",
                remedy: "Take `service_tier` out of config.toml and the preset; use `/fast` when you are waiting.",
            },
            Self::FullHistoryFork => Description {
                name: "full-history-fork",
                subject: CHILD,
                predicate: "reread the parent's conversation",
                method: "An estimate. The history is the child's first input, less the first input of its session. \
                         It is charged for each request until a compaction, as cached as far as that request was.",
                remedy: "Have AGENTS.md ask for `fork_turns: \"none\"` and a self-contained message; \
                         `spawnwise setup` writes that and enforces it.",
            },
            Self::CacheLost => Description {
                name: "cache-lost",
                subject: ["request", "requests"],
                predicate: "paid again for a cached prefix",
                method: "An estimate. The prefix is the previous request's input. Where over 60% of it missed the \
                         cache after a change of model or effort or a pause of over 30 minutes, the price of the \
                         missed tokens, less their cached price.",
                remedy: "Keep one model and effort per session; `/compact` before a break.",
            },
            Self::WaitPolling => Description {
                name: "wait-polling",
                subject: THREAD,
                predicate: "spent requests on waits that timed out",
                method: "The price of each request whose `wait_agent` call timed out.",
                remedy: "Have AGENTS.md ask for `timeout_ms: 600000` on `wait_agent`.",
            },
            Self::OffPolicy => Description {
                name: "off-policy",
                subject: CHILD,
                predicate: "ran against the policy",
                method: "All that the child spent. Sessions begun before the policy last changed are not judged, \
                         and neither are the limits on budget and quota.",
                remedy: "Run `spawnwise probe`: it says why the policy is not in force.",
            },
            Self::RequestIgnored => Description {
                name: "request-ignored",
                subject: CHILD,
                predicate: "did not get what the spawn asked for",
                method: "All that the child spent, unless only its history differed. What a preset or today's \
                         policy explains is not counted, nor an older spawn that names one of its routes.",
                remedy: "Look for other hooks; `spawnwise probe` shows what a spawn gets. \
                         Newer releases take any count of turns for `all`, so ask for `none`.",
            },
            Self::InheritedSettings => Description {
                name: "inherited-settings",
                subject: CHILD,
                predicate: "inherited the parent's model and effort",
                method: WHOLE_CHILD,
                remedy: "Run `spawnwise setup` to route each kind of work, or set `default_subagent_model` and \
                         `default_subagent_reasoning_effort` under `[agents]` in config.toml.",
            },
            Self::ModelWithoutEffort => Description {
                name: "model-without-effort",
                subject: ["spawn", "spawns"],
                predicate: "gave a model and no effort",
                method: WHOLE_CHILD,
                remedy: "Have AGENTS.md ask for `reasoning_effort` with every `model`; \
                         `spawnwise setup` fills it in.",
            },
            Self::UltraFanout => Description {
                name: "ultra-fanout",
                subject: CHILD,
                predicate: "started under effort ultra",
                method: WHOLE_CHILD,
                remedy: "Set `model_reasoning_effort = \"xhigh\"` in config.toml: the same effort, without the fan-out.",
            },
            Self::SpawnInExec => Description {
                name: "spawn-in-exec",
                subject: CHILD,
                predicate: "ran unseen under `codex exec`",
                method: WHOLE_CHILD,
                remedy: "Add `-c agents.enabled=false` to it, or use `spawnwise exec`.",
            },
            Self::ParallelWriters => Description {
                name: "parallel-writers",
                subject: ["pair of agents", "pairs of agents"],
                predicate: "edited one file at once",
                method: "No dollars: the risk is lost work. Edits made through the shell are not logged as edits.",
                remedy: "Check those files, and give each writer files of its own.",
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_is_current() {
        let introduction = "# Audit rules\n\nGenerated from the rules, in the order in which they claim money. \
                            [audit.md](audit.md) says how they share it.\n";
        let section = |rule: Rule| {
            let Description {
                name,
                subject: [_, subjects],
                predicate,
                method,
                remedy,
            } = rule.description();
            format!(
                "\n## {name}\n\nFinds {subjects} that {predicate}.\n\n- **Dollars:** {method}\n- **Fix:** {remedy}\n"
            )
        };
        let page: String = [introduction.to_owned()]
            .into_iter()
            .chain(Rule::all().map(section))
            .collect();
        crate::testing::assert_generated("docs/audit-rules.md", &page);
    }

    #[test]
    fn a_rule_has_one_name_in_flags_json_and_text() {
        for rule in Rule::all() {
            assert_eq!(Rule::from_str(rule.name(), false), Ok(rule));
            assert_eq!(serde_json::to_value(rule).unwrap(), rule.name());
        }
    }
}
