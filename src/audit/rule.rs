//! The rules by name, with what each finds, how it counts and what to do about it.

use clap::ValueEnum;
use serde::Serialize;

/// In the order in which rules claim money: faults first, then loops, then what depends on
/// assumptions about the work.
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
    GoalLoop,
    CompactionLoop,
    CommandPolling,
    ApprovalReviews,
    LargeOutput,
    HeavyInstructions,
    LongThread,
    DelegableReading,
    OutclassedSetting,
}

/// The words of a rule. The report and the manual both come from these.
#[derive(Debug)]
pub struct Description {
    pub name: &'static str,
    /// What one finding is, in the singular and the plural.
    pub subject: [&'static str; 2],
    /// What it did, to follow the subject.
    pub predicate: &'static str,
    /// What its dollars are, and when it stays silent.
    pub method: &'static str,
    pub remedy: Remedy,
}

#[derive(Debug, Serialize)]
pub struct Remedy {
    pub advice: &'static str,
    /// What following the advice risks.
    pub catch: &'static str,
    /// The lines to add to the policy, where that is the fix.
    pub policy_lines: Option<&'static str>,
}

const CHILD: [&str; 2] = ["child", "children"];
const THREAD: [&str; 2] = ["thread", "threads"];
const WHOLE_CHILD: &str = "All that the child spent, which is what was at stake and not a saving.";
const LOSES_DETAIL: &str = "The model loses detail, and may have to read files again.";

/// A remedy that is one line under `[context]` in the policy.
macro_rules! context_limit {
    ($line:literal, $catch:expr) => {
        Remedy {
            advice: concat!(
                "Add `",
                $line,
                "` to the policy's `[context]`, and run `spawnwise apply`."
            ),
            catch: $catch,
            policy_lines: Some(concat!("[context]\n", $line)),
        }
    };
}

impl Rule {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied()
    }

    pub fn name(self) -> &'static str {
        self.description().name
    }

    pub fn description(self) -> &'static Description {
        match self {
            Self::LongContext => &Description {
                name: "long-context",
                subject: THREAD,
                predicate: "paid the surcharge for a long context",
                method: "The price of those requests, less their price at the ordinary rates.",
                remedy: context_limit!("compact_at_tokens = 240000", LOSES_DETAIL),
            },
            Self::FastTierChild => &Description {
                name: "fast-tier-child",
                subject: CHILD,
                predicate: "ran on a more expensive tier than the parent",
                method: "The price of the child's requests, less their price on its parent's tier.",
                remedy: Remedy {
                    advice: "Take `service_tier` out of config.toml and the preset; use `/fast` when you are waiting.",
                    catch: "Children answer more slowly.",
                    policy_lines: None,
                },
            },
            Self::FullHistoryFork => &Description {
                name: "full-history-fork",
                subject: CHILD,
                predicate: "reread the parent's conversation",
                method: "An estimate. The history is the child's first input, less the first input of its \
                         session. It is charged for each request until a compaction, as cached as far as that \
                         request was.",
                remedy: Remedy {
                    advice: "Have AGENTS.md ask for `fork_turns: \"none\"` and a self-contained message; `spawnwise \
                         setup` writes that and enforces it.",
                    catch: "The child knows only what the message tells it.",
                    policy_lines: None,
                },
            },
            Self::CacheLost => &Description {
                name: "cache-lost",
                subject: ["request", "requests"],
                predicate: "paid again for a cached prefix",
                method: "An estimate. The prefix is the previous request's input. Where over 60% of it missed the \
                         cache, the price of the missed tokens, less their cached price. The cause is a change of \
                         model or effort, a pause of over 30 minutes, or unknown. Losses of unknown cause are not \
                         reported for a provider that never caches.",
                remedy: Remedy {
                    advice: "Keep one model and effort per session; `/compact` before a break.",
                    catch: "Compacting loses detail. A loss of unknown cause may be beyond your control.",
                    policy_lines: None,
                },
            },
            Self::WaitPolling => &Description {
                name: "wait-polling",
                subject: THREAD,
                predicate: "spent requests on waits that timed out",
                method: "The price of each request whose `wait_agent` call timed out.",
                remedy: context_limit!(
                    "min_wait_seconds = 300",
                    "The parent notices a stuck child later. A wait still ends as soon as a child has news."
                ),
            },
            Self::OffPolicy => &Description {
                name: "off-policy",
                subject: CHILD,
                predicate: "ran against the policy",
                method: "All that the child spent. Sessions begun before the policy last changed are not judged, \
                         and neither are the limits on budget and quota.",
                remedy: Remedy {
                    advice: "Run `spawnwise probe`: it says why the policy is not in force.",
                    catch: "Once the policy is in force, it may refuse spawns that now go through.",
                    policy_lines: None,
                },
            },
            Self::RequestIgnored => &Description {
                name: "request-ignored",
                subject: CHILD,
                predicate: "did not get what the spawn asked for",
                method: "All that the child spent, unless only its history differed. What a preset or today's \
                         policy explains is not counted, nor an older spawn that names one of its routes.",
                remedy: Remedy {
                    advice: "Look for other hooks; `spawnwise probe` shows what a spawn gets. Newer releases take any \
                         count of turns for `all`, so ask for `none`.",
                    catch: "What the spawn asked for may cost more than what it got.",
                    policy_lines: None,
                },
            },
            Self::InheritedSettings => &Description {
                name: "inherited-settings",
                subject: CHILD,
                predicate: "inherited the parent's model and effort",
                method: WHOLE_CHILD,
                remedy: Remedy {
                    advice: "Run `spawnwise setup` to route each kind of work, or set `default_subagent_model` and \
                         `default_subagent_reasoning_effort` under `[agents]` in config.toml.",
                    catch: "A cheaper model may need more turns, or fail.",
                    policy_lines: None,
                },
            },
            Self::ModelWithoutEffort => &Description {
                name: "model-without-effort",
                subject: ["spawn", "spawns"],
                predicate: "gave a model and no effort",
                method: WHOLE_CHILD,
                remedy: Remedy {
                    advice: "Have AGENTS.md ask for `reasoning_effort` with every `model`; `spawnwise setup` fills it \
                         in.",
                    catch: "The right effort may be higher than the default, and cost more.",
                    policy_lines: None,
                },
            },
            Self::UltraFanout => &Description {
                name: "ultra-fanout",
                subject: CHILD,
                predicate: "started under effort ultra",
                method: WHOLE_CHILD,
                remedy: Remedy {
                    advice: "Set `model_reasoning_effort = \"xhigh\"` in config.toml: the same effort, without the \
                         fan-out.",
                    catch: "Work that ran in parallel then runs in turn, unless you ask for subagents.",
                    policy_lines: None,
                },
            },
            Self::SpawnInExec => &Description {
                name: "spawn-in-exec",
                subject: CHILD,
                predicate: "ran unseen under `codex exec`",
                method: "All that the child spent, which is what was at stake and not a saving. A child that the \
                         policy invited and routed is not counted.",
                remedy: Remedy {
                    advice: "Add `-c agents.enabled=false` to it, or use `spawnwise exec`.",
                    catch: "The main agent then does that work itself, in its own context.",
                    policy_lines: None,
                },
            },
            Self::ParallelWriters => &Description {
                name: "parallel-writers",
                subject: ["file", "files"],
                predicate: "had several agents editing at once",
                method: "No dollars: the risk is lost work. Edits made through the shell are not logged as edits.",
                remedy: Remedy {
                    advice: "Check those files, and give each writer files of its own.",
                    catch: "Work on one file then has to run in turn.",
                    policy_lines: None,
                },
            },
            Self::GoalLoop => &Description {
                name: "goal-loop",
                subject: THREAD,
                predicate: "pursued a goal for many turns and changed no file",
                method: "All that those turns cost, for runs of 8 or more. It is what was at stake and not a \
                         saving.",
                remedy: Remedy {
                    advice: "Pause or clear the goal with `/goal`, and give the next one a condition that ends it. \
                         `budget_usd` in the policy limits a session.",
                    catch: "A goal that only watches or researches changes no file, and edits by a program are not \
                         seen.",
                    policy_lines: None,
                },
            },
            Self::CompactionLoop => &Description {
                name: "compaction-loop",
                subject: THREAD,
                predicate: "kept compacting and freed little",
                method: "The price of those compactions and of the cache that they lost. A compaction counts if \
                         it left at least half of the context and another was within 20 requests.",
                remedy: Remedy {
                    advice: "Start a fresh session without the images or pasted text that survive compaction, or \
                         raise `compact_at_tokens`.",
                    catch: "A fresh session needs a briefing, and a higher limit makes each request larger.",
                    policy_lines: None,
                },
            },
            Self::CommandPolling => &Description {
                name: "command-polling",
                subject: THREAD,
                predicate: "polled a running command",
                method: "The price of each request that only asked a running command for more output, in threads \
                         with 3 or more.",
                remedy: Remedy {
                    advice: "Have AGENTS.md ask for `yield_time_ms: 300000` on `write_stdin`.",
                    catch: "Nothing enforces it, and a hung command is noticed later.",
                    policy_lines: None,
                },
            },
            Self::ApprovalReviews => &Description {
                name: "approval-reviews",
                subject: ["session", "sessions"],
                predicate: "spent much on automatic approval reviews",
                method: "The price of the reviews, where there were 3 or more and they took a tenth of the \
                         session. If their model has no price, the share is of tokens.",
                remedy: Remedy {
                    advice: "Allow the commands that you always approve in your Codex rules, or set \
                         `approvals_reviewer = \"user\"` in config.toml.",
                    catch: "An allowed command runs without any review, and otherwise Codex stops to ask you.",
                    policy_lines: None,
                },
            },
            Self::LargeOutput => &Description {
                name: "large-output",
                subject: ["command", "commands"],
                predicate: "went over 4,000 tokens",
                method: "An upper bound. The part of each output above 4,000 tokens, in every request that read \
                         it. Images, web searches and the reports of subagents are left out, since the limit \
                         does not cut them.",
                remedy: context_limit!(
                    "tool_output_tokens = 4000",
                    "The model misses the middle, and may read it again in pieces."
                ),
            },
            Self::HeavyInstructions => &Description {
                name: "heavy-instructions",
                subject: ["part of the instructions", "parts of the instructions"],
                predicate: "added much to every request",
                method: "For an AGENTS.md, the list of skills or an MCP server's tools of over 3,000 tokens: the \
                         part above 2,000 tokens, in every request that read it.",
                remedy: Remedy {
                    advice: "Move rarely needed text into files that AGENTS.md points to, and turn off the skills and \
                         MCP servers that you do not use.",
                    catch: "The model may miss a rule or a tool that it no longer sees.",
                    policy_lines: None,
                },
            },
            Self::LongThread => &Description {
                name: "long-thread",
                subject: THREAD,
                predicate: "kept a long context",
                method: "An estimate. The thread is replayed with a compaction at 150,000 tokens, paying for each \
                         compaction, the lost cache and 20,000 tokens read again. If that saves under 15% of the \
                         thread, it is replayed with a fresh session at the best prompt, which must save as much.",
                remedy: Remedy {
                    advice: "Start a fresh session for each task, or add `compact_at_tokens = 150000` to \
                         the policy's `[context]` and run `spawnwise apply`.",
                    catch: LOSES_DETAIL,
                    policy_lines: Some("[context]\ncompact_at_tokens = 150000"),
                },
            },
            Self::DelegableReading => &Description {
                name: "delegable-reading",
                subject: THREAD,
                predicate: "read at length on an expensive model",
                method: "An estimate, for 6 or more read-only requests in a row that read 20,000 tokens. A child \
                         on the explorer's route reads the same with 3 times the turns. The main agent gets a \
                         summary of 2,000 tokens and reads a third of the text itself. That must save a tenth of \
                         the thread.",
                remedy: Remedy {
                    advice: "Ask for an `explore` subagent for wide searches; `spawnwise setup` routes it and tells \
                         Codex when to use it.",
                    catch: "A summary can miss what the main model would have noticed.",
                    policy_lines: None,
                },
            },
            Self::OutclassedSetting => &Description {
                name: "outclassed-setting",
                subject: ["main setting", "main settings"],
                predicate: "scored no better than a cheaper one",
                method: "An estimate. What the setting cost, less the same at the ratio of the two published \
                         costs. The other setting must score at least as well for a fifth less, in the latest \
                         benchmark that measured yours.",
                remedy: Remedy {
                    advice: "Try the cheaper setting as `model` and `model_reasoning_effort` in config.toml; \
                         `spawnwise models` has the results.",
                    catch: "A benchmark is not your code, and your account may lack the model. `spawnwise bench` \
                         compares the two on your own tasks.",
                    policy_lines: None,
                },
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
                remedy: Remedy { advice, catch, .. },
            } = rule.description();
            format!(
                "\n## {name}\n\nFinds {subjects} that {predicate}.\n\n- **Dollars:** {method}\n- **Fix:** {advice}\n- **Catch:** {catch}\n"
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
