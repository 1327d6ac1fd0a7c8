//! What spawns really run on: the user's own Codex, tried against the scripted model.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::Scene;
use super::cases::{self, Trial};
use crate::agents::codex::hooks::PRE_TOOL_USE;
use crate::agents::codex::program::{Catalog, Program};
use crate::agents::codex::scripted::{ScriptedCodex, ScriptedError, SpawnOutcome};
use crate::agents::codex::spawn::Parent;
use crate::model::{Agent, History, SpawnRequest, SpawnTool};
use crate::policy::{Policy, Standing, Verdict};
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
    pub expected: Outcome,
    pub observed: Outcome,
    pub ok: bool,
    /// What the parent was told about a spawn that did not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub said: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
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
    pub scene: Scene<'a>,
    pub cancel: &'a Cancel,
}

impl Prober<'_> {
    /// Tries each route and the usual ways of missing one. With no policy, what is expected is what
    /// `explain` would say, and there is nothing to fail.
    pub fn routing(&self, records: &Records, now: Timestamp) -> Result<Probe, ScriptedError> {
        let (scene, workspace) = (self.scene, self.scene.workspace);
        let parent = scene.main_agent();
        let tool = scene.tool_of(&parent);
        // Our hooks on prompts and stops have no say in a spawn.
        let hooks: Vec<_> = workspace
            .our_hooks()
            .filter(|hook| hook.event == PRE_TOOL_USE)
            .collect();
        let files = scene.policy().map(Policy::files).unwrap_or_default();
        let codex = ScriptedCodex::prepare(
            self.program,
            &workspace.config,
            self.catalog,
            &hooks,
            &files,
        )?;
        let trials = cases::routing(scene, &parent);
        let cases = self.try_all(&codex, &trials, &parent)?;

        let mut probe = self.report(Question::Unaided, &parent, cases);
        probe.notes.extend(workspace.other_hooks(tool).map(|hook| {
            format!(
                "The hook at {} also sees spawns. It was not run, and may change them.",
                hook.place
            )
        }));
        let Some(policy) = scene.policy() else {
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
                .any(|case| case.observed != Outcome::Refused);
        let (limits, notes) = self.try_context(&codex, policy, tool, children_run)?;
        probe.cases.extend(limits);
        probe.notes.extend(notes);
        let all_ok = probe.cases.iter().all(|case| case.ok);
        probe.reasons = self.obstacles(policy, tool, &trials, all_ok);
        probe.ok = all_ok && probe.reasons.is_empty();

        let counts = Notice::unhonoured_counts(policy, scene.models);
        let missed = records.missed_spawns(workspace, now).filter(|_| probe.ok);
        let notes = [
            (!scene.model_reads_the_block()).then(|| UNREAD_BLOCK.to_owned()),
            workspace.ignored_routes().map(str::to_owned),
            workspace::unguarded_checkouts(&workspace.config),
            missed.map(|missed| {
                format!(
                    "In your recent sessions, {missed}. If you have not done so since, {}.",
                    MissedSpawns::ADVICE
                )
            }),
        ];
        probe.notes.extend(
            notes
                .into_iter()
                .flatten()
                .chain(counts.map(|notice| notice.to_string())),
        );
        Ok(probe)
    }

    /// Why the policy is not in force, as far as the files tell.
    fn obstacles(
        &self,
        policy: &Policy,
        tool: SpawnTool,
        trials: &[Trial],
        all_ok: bool,
    ) -> Vec<Obstacle> {
        let (scene, workspace) = (self.scene, self.scene.workspace);
        let mut of_hook = workspace.hook_state(tool).into_obstacles();
        // The shell that Codex starts may find a command that we cannot.
        of_hook.retain(|obstacle| !(all_ok && matches!(obstacle.cause, Cause::CommandMissing(_))));
        let of_routes = trials
            .iter()
            .filter(|trial| trial.is_by_the_book)
            .filter_map(|trial| {
                let (decision, passed_over) =
                    scene.decide(policy, &trial.request, Standing::default());
                passed_over.or_else(|| scene.overriding_preset(&trial.request, &decision))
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
        let config = &self.scene.workspace.config;
        let codex = ScriptedCodex::prepare(self.program, config, self.catalog, &[], &[])?;
        let (question, expected) = if should_spawn {
            (Question::Spawn, Outcome::AnyChild)
        } else {
            (Question::NoSpawn, Outcome::NoChild)
        };
        let case = |(name, through_each_tool): (&str, [SpawnRequest; 2])| {
            let attempts = codex.run(&through_each_tool, self.cancel)?;
            let child = attempts
                .iter()
                .find(|attempt| !matches!(attempt, SpawnOutcome::Refused(_)));
            Ok(Case {
                name: name.to_owned(),
                expected: expected.clone(),
                observed: child.map_or(Outcome::NoChild, Outcome::of),
                ok: child.is_some() == should_spawn,
                said: attempts
                    .iter()
                    .filter(|_| child.is_none())
                    .filter_map(said)
                    .max_by_key(String::len),
            })
        };
        let cases = cases::any_spawn(self.scene)
            .into_par_iter()
            .map(case)
            .collect::<Result<_, ScriptedError>>()?;
        Ok(self.report(question, &self.scene.main_agent(), cases))
    }

    fn try_all(
        &self,
        codex: &ScriptedCodex,
        trials: &[Trial],
        parent: &Parent,
    ) -> Result<Vec<Case>, ScriptedError> {
        // No session may have more children than the policy allows, or that limit would decide.
        let limit = self
            .scene
            .policy()
            .and_then(|policy| policy.enforce.max_children)
            .filter(|limit| *limit > 0);
        let requests: Vec<_> = trials.iter().map(|trial| trial.request.clone()).collect();
        let sessions = requests.par_chunks(limit.map_or(requests.len(), |limit| limit as usize));
        let attempts: Vec<_> = sessions
            .map(|spawns| codex.run(spawns, self.cancel))
            .collect::<Result<_, _>>()?;

        let case = |(trial, attempt): (&Trial, SpawnOutcome)| {
            let (expected, observed) = (self.expected(trial, parent), Outcome::of(&attempt));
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

    fn expected(&self, trial: &Trial, parent: &Parent) -> Outcome {
        let request = &trial.request;
        let Some(policy) = self.scene.policy() else {
            return self
                .scene
                .resolve(request, parent)
                .map_or(Outcome::Refused, |child| {
                    Outcome::runs(
                        child.model.value,
                        child.effort.map(|effort| effort.value),
                        child.history.value,
                    )
                });
        };
        let (decision, _) = self.scene.decide(policy, request, Standing::default());
        let is_blocked_route =
            trial.is_by_the_book && self.scene.overriding_preset(request, &decision).is_some();
        match decision.verdict {
            Verdict::Refuse(_) if !is_blocked_route => Outcome::Refused,
            _ => Outcome::runs(decision.model, decision.effort, decision.history),
        }
    }

    fn report(&self, question: Question, parent: &Parent, cases: Vec<Case>) -> Probe {
        let (config, models) = (&self.scene.workspace.config, self.scene.models);
        let switched_off = self.scene.switched_off(parent).map(|refusal| {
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

impl Outcome {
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

impl fmt::Display for Outcome {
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

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
