//! What spawns really run on: the user's own Codex, tried against the scripted model.

use std::fmt;
use std::path::PathBuf;

use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::cases::{self, Trial};
use super::{Obstacle, Setup};
use crate::agents::codex::program::{Catalog, Program};
use crate::agents::codex::scripted::{Attempt, Rehearsal, ScriptedError};
use crate::agents::codex::spawn::Parent;
use crate::model::{History, SpawnRequest};
use crate::policy::{Policy, Verdict};
use crate::sys::process::Cancel;
use crate::workspace::Notice;

const UNREAD_BLOCK: &str = "The routing table is not in the instructions that Codex reads here, so a real parent will not \
    know the routes' names. `spawnwise check` says why.";

/// What the probe is to find out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Question {
    /// Is the policy in force?
    Policy,
    /// What does Codex do, there being no policy?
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
    pub codex_version: String,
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
}

/// One Codex, with the setup that it is to run.
pub struct Prober<'a> {
    pub program: &'a Program,
    pub catalog: &'a Catalog,
    pub setup: &'a Setup,
    pub cancel: &'a Cancel,
}

impl Prober<'_> {
    /// Tries each route and the usual ways of missing one. With no policy, what is expected is what
    /// `explain` would say, and there is nothing to fail.
    pub fn routing(&self) -> Result<Probe, ScriptedError> {
        let setup = self.setup;
        let parent = Parent::configured(&setup.config, &setup.models);
        let trials = cases::routing(setup, &parent);
        let cases = self.try_all(&trials, &parent)?;
        let all_ok = cases.iter().all(|case| case.ok);
        let tool = parent.tool(&setup.config, &setup.models);

        let mut probe = self.report(Question::Unaided, &parent, cases);
        probe.notes.extend(setup.other_hooks(tool).map(|hook| {
            format!(
                "The hook at {} also sees spawns. It was not run, and may change them.",
                hook.place
            )
        }));
        let Some(policy) = &setup.policy else {
            probe.ok = true;
            return Ok(probe);
        };
        probe.question = Question::Policy;
        probe
            .notes
            .extend((!setup.model_reads_the_block()).then(|| UNREAD_BLOCK.to_owned()));
        let counts = Notice::unhonoured_counts(policy, &setup.models);
        probe.notes.extend(counts.map(|notice| notice.to_string()));
        probe.reasons = setup.hook_obstacles(tool);
        if all_ok {
            // The shell that Codex starts may find a command that we cannot.
            probe
                .reasons
                .retain(|reason| !matches!(reason, Obstacle::CommandMissing { .. }));
        } else {
            let untrusted = setup
                .untrusted_project()
                .filter(|untrusted| !probe.reasons.contains(untrusted));
            probe.reasons.extend(untrusted);
        }
        for trial in trials.iter().filter(|trial| trial.is_by_the_book) {
            let decision = setup.decide(policy, &trial.request);
            let obstacle = setup
                .broken_route(&decision)
                .or_else(|| setup.overriding_preset(&trial.request, &decision));
            probe
                .reasons
                .extend(obstacle.filter(|obstacle| !probe.reasons.contains(obstacle)));
        }
        probe.reasons.extend(setup.not_enforced());
        probe.ok = all_ok && probe.reasons.is_empty();
        Ok(probe)
    }

    /// Tries to get any child at all, with every hook off so that a refusal is Codex's own.
    pub fn switch(&self, should_spawn: bool) -> Result<Probe, ScriptedError> {
        let config = &self.setup.config;
        let rehearsal = Rehearsal::prepare(self.program, config, self.catalog, &[], &[])?;
        let (question, expected) = if should_spawn {
            (Question::Spawn, Outcome::AnyChild)
        } else {
            (Question::NoSpawn, Outcome::NoChild)
        };
        let case = |(name, through_each_tool): (&str, [SpawnRequest; 2])| {
            let attempts = rehearsal.run(&through_each_tool, self.cancel)?;
            let child = attempts
                .iter()
                .find(|attempt| !matches!(attempt, Attempt::Refused(_)));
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
        let cases = cases::any_spawn(self.setup)
            .into_par_iter()
            .map(case)
            .collect::<Result<_, ScriptedError>>()?;
        Ok(self.report(
            question,
            &Parent::configured(config, &self.setup.models),
            cases,
        ))
    }

    fn try_all(&self, trials: &[Trial], parent: &Parent) -> Result<Vec<Case>, ScriptedError> {
        let Setup { config, policy, .. } = self.setup;
        let hooks: Vec<_> = self.setup.our_hooks().collect();
        let files = policy.as_ref().map(Policy::files).unwrap_or_default();
        let rehearsal = Rehearsal::prepare(self.program, config, self.catalog, &hooks, &files)?;

        // No session may have more children than the policy allows, or that limit would decide.
        let limit = policy
            .as_ref()
            .and_then(|policy| policy.enforce.max_children)
            .filter(|limit| *limit > 0);
        let requests: Vec<_> = trials.iter().map(|trial| trial.request.clone()).collect();
        let sessions = requests.par_chunks(limit.map_or(requests.len(), |limit| limit as usize));
        let attempts: Vec<_> = sessions
            .map(|spawns| rehearsal.run(spawns, self.cancel))
            .collect::<Result<_, _>>()?;

        let case = |(trial, attempt): (&Trial, Attempt)| {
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
        let Some(policy) = &self.setup.policy else {
            return self
                .setup
                .resolve(request, parent)
                .map_or(Outcome::Refused, |child| {
                    Outcome::runs(
                        child.model.value,
                        child.effort.map(|effort| effort.value),
                        child.history.value,
                    )
                });
        };
        let decision = self.setup.decide(policy, request);
        let is_blocked_route =
            trial.is_by_the_book && self.setup.overriding_preset(request, &decision).is_some();
        match decision.verdict {
            Verdict::Refuse(_) if !is_blocked_route => Outcome::Refused,
            _ => Outcome::runs(decision.model, decision.effort, decision.history),
        }
    }

    fn report(&self, question: Question, parent: &Parent, cases: Vec<Case>) -> Probe {
        let Setup { config, models, .. } = self.setup;
        let switched_off = parent.switched_off(config, models).map(|refusal| {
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
            codex_version: models.source.version().to_owned(),
            parent: parent.to_string(),
            settings: config.overrides.iter().map(ToString::to_string).collect(),
            cases,
            reasons: Vec::new(),
            notes: switched_off.into_iter().collect(),
            cwd: config.project.cwd.clone(),
        }
    }
}

fn said(attempt: &Attempt) -> Option<String> {
    match attempt {
        Attempt::Refused(words) => Some(words.clone()),
        Attempt::Silent => Some("the spawn was accepted, but the child made no request".to_owned()),
        Attempt::Ran { .. } => None,
    }
}

impl Outcome {
    pub fn inherits(&self) -> bool {
        matches!(self, Self::Runs { inherits: true, .. })
    }

    fn runs(model: String, effort: Option<String>, history: History) -> Self {
        Self::Runs {
            model,
            effort,
            inherits: history != History::None,
        }
    }

    fn of(attempt: &Attempt) -> Self {
        match attempt.clone() {
            Attempt::Ran {
                model,
                effort,
                history,
            } => Self::runs(model, effort, history),
            Attempt::Refused(_) => Self::Refused,
            Attempt::Silent => Self::AnyChild,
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
            Self::NoChild => f.write_str("no child"),
        }
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
