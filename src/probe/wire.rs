//! What spawns really run on: the user's own Codex, tried against the scripted model.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::CodexRules;
use super::cases::{self, TrialSpawn};
use crate::agents::codex::hooks::PRE_TOOL_USE;
use crate::agents::codex::program::{Catalog, Program};
use crate::agents::codex::scripted::{ScriptedCodex, ScriptedError, SpawnOutcome};
use crate::agents::codex::spawn::Parent;
use crate::catalog::PriceList;
use crate::catalog::prices::price_day;
use crate::model::{Agent, History, SpawnRequest, SpawnTool};
use crate::policy::{Policy, SessionState, Verdict};
use crate::sys::process::Cancel;
use crate::workspace::{self, Cause, MissedSpawns, Notice, Obstacle, Records};

const UNREAD_BLOCK: &str = "The routing table is not in the instructions that Codex reads here, so a real parent will not \
    know the routes' names. `spawnwise check` says why.";

/// What the probe is to find out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Question {
    /// Is the policy in force?
    Policy,
    /// What does the agent do, there being no policy?
    Unaided,
    /// Is every spawn stopped, without the help of any hook?
    NoSpawn,
    /// Can a child be spawned?
    Spawn,
}

#[derive(Debug, Serialize)]
pub struct Probe {
    pub ok: bool,
    pub question: Question,
    pub agent: Agent,
    #[serde(flatten)]
    pub version: Version,
    pub parent: String,
    /// The `--set` flags.
    pub settings: Vec<String>,
    pub cases: Vec<Case>,
    /// Why the policy is not in force.
    pub reasons: Vec<Obstacle>,
    /// Real subagents that a policy which passed here did not reach. They do not fail the probe,
    /// because the user may have fixed the cause since.
    pub missed_spawns: Option<MissedSpawns>,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub cwd: PathBuf,
}

#[derive(Debug, Serialize)]
pub enum Version {
    #[serde(rename = "codex_version")]
    Codex(String),
    #[serde(rename = "claude_version")]
    Claude(String),
}

#[derive(Debug, Serialize)]
pub struct Case {
    pub name: String,
    pub expected: CaseResult,
    pub observed: CaseResult,
    pub ok: bool,
    /// What the parent was told about a spawn that did not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub said: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CaseResult {
    Runs {
        model: String,
        effort: Option<String>,
        inherits: bool,
    },
    Refused,
    AnyChild,
    NoChild,
    /// What became of a limit under `[context]`.
    Effect(String),
}

/// One Codex, with the setup that it is to run.
pub struct Prober<'a> {
    pub program: &'a Program,
    pub catalog: &'a Catalog,
    pub codex: CodexRules<'a>,
    pub prices: &'a PriceList,
    pub cancel: &'a Cancel,
}

impl Prober<'_> {
    /// Tries each route and the usual ways of missing one. With no policy, what is expected is what
    /// `explain` would say, and there is nothing to fail.
    pub fn routing(&self, records: &Records, now: Timestamp) -> Result<Probe, ScriptedError> {
        let (codex, workspace) = (self.codex, self.codex.workspace);
        let parent = codex.main_agent();
        let tool = codex.tool_of(&parent);
        // Our hooks on prompts and stops have no say in a spawn.
        let hooks: Vec<_> = workspace
            .our_hooks()
            .filter(|hook| hook.event == PRE_TOOL_USE)
            .collect();
        let files = codex.policy().map(Policy::files).unwrap_or_default();
        let scripted = ScriptedCodex::prepare(
            self.program,
            &workspace.config,
            self.catalog,
            &hooks,
            &files,
        )?;
        let trials = cases::routing(codex, &parent);
        let cases = self.try_all(&scripted, &trials, &parent)?;

        let mut probe = self.report(Question::Unaided, &parent, cases);
        probe.notes.extend(workspace.other_hooks(tool).map(|hook| {
            format!(
                "The hook at {} also sees spawns. It was not run, and may change them.",
                hook.place.seen_from(&workspace.config.project.cwd)
            )
        }));
        let Some(policy) = codex.policy() else {
            probe.reasons = workspace.policy_obstacles();
            probe.ok = probe.reasons.is_empty();
            if !probe.ok {
                probe.question = Question::Policy;
            }
            return Ok(probe);
        };
        probe.question = Question::Policy;
        let children_run = probe.ok
            && probe
                .cases
                .iter()
                .any(|case| case.observed != CaseResult::Refused);
        let (limits, notes) = self.try_context(&scripted, policy, tool, children_run)?;
        probe.cases.extend(limits);
        probe.notes.extend(notes);
        let all_ok = probe.cases.iter().all(|case| case.ok);
        probe.reasons = self.obstacles(policy, tool, &trials, all_ok);
        let unpriced = workspace.unpriced_budget(&parent.model.value, self.prices, price_day(now));
        probe.reasons.extend(unpriced);
        probe.ok = all_ok && probe.reasons.is_empty();
        probe.missed_spawns = records.missed_spawns(workspace, now).filter(|_| probe.ok);

        let counts = Notice::unhonoured_counts(policy, codex.models);
        let notes = [
            (!codex.model_reads_the_block()).then(|| UNREAD_BLOCK.to_owned()),
            workspace.ignored_routes().map(str::to_owned),
            workspace::unguarded_checkouts(&workspace.config),
        ];
        probe.notes.extend(
            notes
                .into_iter()
                .flatten()
                .chain(workspace::profile_notes(workspace, codex.models))
                .chain(counts.map(|notice| notice.to_string())),
        );
        Ok(probe)
    }

    /// Why the policy is not in force, according to the files.
    fn obstacles(
        &self,
        policy: &Policy,
        tool: SpawnTool,
        trials: &[TrialSpawn],
        all_ok: bool,
    ) -> Vec<Obstacle> {
        let (codex, workspace) = (self.codex, self.codex.workspace);
        let mut of_hook = workspace.hook_state(tool).into_obstacles();
        // The shell that Codex starts may find a command that we cannot.
        of_hook.retain(|obstacle| !(all_ok && matches!(obstacle.cause, Cause::CommandMissing(_))));
        let of_routes = trials
            .iter()
            .filter(|trial| trial.is_as_instructed)
            .filter_map(|trial| {
                let (decision, passed_over) =
                    codex.decide(policy, &trial.request, SessionState::default());
                passed_over.or_else(|| codex.overriding_preset(&trial.request, &decision))
            });
        let is_ignored = !all_ok || workspace.ignored_routes().is_some();
        let all = (of_hook.into_iter())
            .chain(workspace.untrusted_project().filter(|_| is_ignored))
            .chain(workspace.coverage_obstacles(tool))
            .chain(of_routes)
            .chain(workspace.policy_obstacles());
        let mut obstacles: Vec<Obstacle> = Vec::new();
        for obstacle in all {
            // Routes that share a model share its fault.
            if obstacles
                .iter()
                .all(|earlier| earlier.cause != obstacle.cause)
            {
                obstacles.push(obstacle);
            }
        }
        obstacles
    }

    /// Tries to get any child at all, with every hook off so that a refusal is Codex's own.
    pub fn switch(&self, should_spawn: bool) -> Result<Probe, ScriptedError> {
        let config = &self.codex.workspace.config;
        let codex = ScriptedCodex::prepare(self.program, config, self.catalog, &[], &[])?;
        let (question, expected) = if should_spawn {
            (Question::Spawn, CaseResult::AnyChild)
        } else {
            (Question::NoSpawn, CaseResult::NoChild)
        };
        let case = |(name, through_each_tool): (&str, [SpawnRequest; 2])| {
            let attempts = codex.run(&through_each_tool, self.cancel)?;
            let child = attempts
                .iter()
                .find(|attempt| !matches!(attempt, SpawnOutcome::Refused(_)));
            Ok(Case {
                name: name.to_owned(),
                expected: expected.clone(),
                observed: child.map_or(CaseResult::NoChild, CaseResult::of),
                ok: child.is_some() == should_spawn,
                said: attempts
                    .iter()
                    .filter(|_| child.is_none())
                    .filter_map(said)
                    .max_by_key(String::len),
            })
        };
        let cases = cases::any_spawn(self.codex)
            .into_par_iter()
            .map(case)
            .collect::<Result<_, ScriptedError>>()?;
        Ok(self.report(question, &self.codex.main_agent(), cases))
    }

    fn try_all(
        &self,
        codex: &ScriptedCodex,
        trials: &[TrialSpawn],
        parent: &Parent,
    ) -> Result<Vec<Case>, ScriptedError> {
        // No session may have more children than the policy allows, or that limit would decide.
        let limit = self
            .codex
            .policy()
            .and_then(|policy| policy.enforce.max_children)
            .filter(|limit| *limit > 0);
        let requests: Vec<_> = trials.iter().map(|trial| trial.request.clone()).collect();
        let sessions = requests.par_chunks(limit.map_or(requests.len(), |limit| limit as usize));
        let attempts: Vec<_> = sessions
            .map(|spawns| codex.run(spawns, self.cancel))
            .collect::<Result<_, _>>()?;

        let case = |(trial, attempt): (&TrialSpawn, SpawnOutcome)| {
            let (expected, observed) = (self.expected(trial, parent), CaseResult::of(&attempt));
            Case {
                name: trial.name.clone(),
                ok: expected == observed,
                expected,
                observed,
                said: said(&attempt),
            }
        };
        Ok(trials
            .iter()
            .zip(attempts.into_iter().flatten())
            .map(case)
            .collect())
    }

    fn expected(&self, trial: &TrialSpawn, parent: &Parent) -> CaseResult {
        let request = &trial.request;
        let Some(policy) = self.codex.policy() else {
            return self
                .codex
                .resolve(request, parent)
                .map_or(CaseResult::Refused, |child| {
                    CaseResult::runs(
                        child.model.value,
                        child.effort.map(|effort| effort.value),
                        child.history.value,
                    )
                });
        };
        let (decision, _) = self.codex.decide(policy, request, SessionState::default());
        let is_blocked_route =
            trial.is_as_instructed && self.codex.overriding_preset(request, &decision).is_some();
        match decision.verdict {
            Verdict::Refuse(_) if !is_blocked_route => CaseResult::Refused,
            _ => CaseResult::runs(decision.model, decision.effort, decision.history),
        }
    }

    fn report(&self, question: Question, parent: &Parent, cases: Vec<Case>) -> Probe {
        let (config, models) = (&self.codex.workspace.config, self.codex.models);
        let switched_off = self.codex.switched_off(parent).map(|refusal| {
            let place = refusal.place().filter(|place| place.file.exists());
            format!(
                "Here {refusal}{}.",
                place
                    .map(|place| format!(" at {place}"))
                    .unwrap_or_default()
            )
        });
        Probe {
            ok: cases.iter().all(|case| case.ok),
            question,
            agent: Agent::Codex,
            version: Version::Codex(models.source.version().to_owned()),
            parent: parent.to_string(),
            settings: config.overrides.iter().map(ToString::to_string).collect(),
            cases,
            reasons: Vec::new(),
            missed_spawns: None,
            notes: switched_off.into_iter().collect(),
            cwd: config.project.cwd.clone(),
        }
    }
}

fn said(attempt: &SpawnOutcome) -> Option<String> {
    match attempt {
        SpawnOutcome::Refused(words) => Some(words.clone()),
        SpawnOutcome::Silent => {
            Some("the spawn was accepted, but the child made no request".to_owned())
        }
        SpawnOutcome::Ran { .. } => None,
    }
}

impl CaseResult {
    pub fn inherits(&self) -> bool {
        matches!(self, Self::Runs { inherits: true, .. })
    }

    pub(super) fn runs(model: String, effort: Option<String>, history: History) -> Self {
        Self::Runs {
            model,
            effort,
            inherits: history != History::None,
        }
    }

    fn of(attempt: &SpawnOutcome) -> Self {
        match attempt.clone() {
            SpawnOutcome::Ran {
                model,
                effort,
                history,
            } => Self::runs(model, effort, history),
            SpawnOutcome::Refused(_) => Self::Refused,
            SpawnOutcome::Silent => Self::AnyChild,
        }
    }
}

impl fmt::Display for CaseResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Runs {
                model,
                effort,
                inherits,
            } => {
                let effort = effort
                    .as_ref()
                    .map(|effort| format!(":{effort}"))
                    .unwrap_or_default();
                write!(
                    f,
                    "{model}{effort}{}",
                    if *inherits { " +history" } else { "" }
                )
            }
            Self::Refused => f.write_str("refused"),
            Self::AnyChild => f.write_str("a child"),
            Self::Effect(effect) => f.write_str(effect),
            Self::NoChild => f.write_str("no child"),
        }
    }
}

impl Serialize for CaseResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
