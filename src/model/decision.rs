//! What the hook has seen, and the policy that it saw it under.

use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Agent, SpawnRequest, Thread};

/// One spawn or follow-up that the hook was asked about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookCall {
    pub at: Timestamp,
    #[serde(default)]
    pub agent: Agent,
    /// The root thread.
    pub session: String,
    /// The call's `tool_use_id`. With `session` it identifies the call.
    pub call: String,
    /// Where the agent was working.
    pub folder: PathBuf,
    /// `None` where no policy could be applied.
    #[serde(default)]
    pub ruling: Option<Ruling>,
}

/// What was asked, what was given, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ruling {
    pub outcome: Handling,
    /// The thread that made the call.
    pub caller: String,
    /// `None` for a follow-up task.
    pub asked: Option<SpawnRequest>,
    /// The route that chose the setting.
    pub route: Option<String>,
    /// The setting that a rewrite gave, as `model:effort`.
    pub given: Option<String>,
    /// The model that a rewritten spawn would have run on without the policy.
    pub unaided_model: Option<String>,
    /// The code of the objection.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Handling {
    Allowed,
    Rewritten,
    /// Let through under `mode = "warn"`, against the policy.
    Warned,
    /// Sent back with instructions for resending it.
    Bounced,
    /// Stopped by a limit.
    Refused,
}

/// A call that was bounced or refused, and so left no child in the logs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct StoppedCall {
    pub at: Timestamp,
    pub call: String,
    #[serde(flatten)]
    pub ruling: Ruling,
}

/// The hook's rulings, by session and in order of time.
#[derive(Debug, Default)]
pub struct Rulings(HashMap<String, Vec<HookCall>>);

/// A call that several copies of the hook saw, or that is in several places, counts once.
impl FromIterator<HookCall> for Rulings {
    fn from_iter<T: IntoIterator<Item = HookCall>>(calls: T) -> Self {
        let mut calls: Vec<_> = calls
            .into_iter()
            .filter(|call| call.ruling.is_some())
            .collect();
        calls.sort_by_key(|call| call.at);
        let (mut sessions, mut seen) = (HashMap::<_, Vec<_>>::default(), HashSet::default());
        for call in calls {
            if seen.insert((call.session.clone(), call.call.clone())) {
                sessions.entry(call.session.clone()).or_default().push(call);
            }
        }
        Self(sessions)
    }
}

impl Rulings {
    pub fn of_session(
        &self,
        session: &str,
    ) -> impl DoubleEndedIterator<Item = (&HookCall, &Ruling)> {
        let calls = self.0.get(session).into_iter().flatten();
        calls.filter_map(|call| Some((call, call.ruling.as_ref()?)))
    }

    /// The ruling on the call with this `tool_use_id`.
    fn of_call(&self, session: &str, call_id: &str) -> Option<&Ruling> {
        self.of_session(session)
            .find_map(|(call, ruling)| (call.call == call_id).then_some(ruling))
    }

    pub fn stopped(&self, session: &str) -> Vec<StoppedCall> {
        self.of_session(session)
            .filter(|(_, ruling)| matches!(ruling.outcome, Handling::Bounced | Handling::Refused))
            .map(|(call, ruling)| StoppedCall {
                at: call.at,
                call: call.call.clone(),
                ruling: ruling.clone(),
            })
            .collect()
    }

    /// The ruling that let `child` start. A spawn from a script is not in the parent's log, so it is
    /// known by its task's name.
    pub fn of_child(&self, session: &str, parent: &Thread, child: &Thread) -> Option<&Ruling> {
        let by_id = (child.spawn.as_ref()).and_then(|spawn| self.of_call(session, &spawn.call));
        if by_id.is_some() || child.agent == Agent::Claude {
            return by_id;
        }
        let is_its_call = |asked: &SpawnRequest| match &child.spawn {
            Some(spawn) if asked.task_name.is_none() => spawn.request == *asked,
            _ => asked.task_name.as_deref() == child.path.rsplit('/').next(),
        };
        let mut rulings = self.of_session(session).map(|(_, ruling)| ruling);
        rulings.rfind(|ruling| {
            !matches!(ruling.outcome, Handling::Bounced | Handling::Refused)
                && ruling.caller == parent.id
                && ruling.asked.as_ref().is_some_and(is_its_call)
        })
    }
}

/// A policy file, or a file with our hooks, was seen with this content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicySighting {
    pub path: PathBuf,
    pub digest: String,
    /// The file's modification time when it was seen.
    pub modified: Timestamp,
}

impl PolicySighting {
    /// Since when the file has had this content: the earliest of `earlier` that has it, after the
    /// last one that has another. Touching the file, or checking it out again, changes nothing.
    pub fn unchanged_since(&self, earlier: &[Self]) -> Timestamp {
        let of_file = || {
            earlier
                .iter()
                .filter(|other| other.path == self.path && other.modified <= self.modified)
        };
        let others = of_file().filter(|other| other.digest != self.digest);
        let last_change = others.map(|other| other.modified).max();
        of_file()
            .filter(|other| other.digest == self.digest && Some(other.modified) > last_change)
            .map(|other| other.modified)
            .fold(self.modified, Timestamp::min)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn content_dates_from_the_start_of_its_latest_run(digests in prop::collection::vec("[ab]", 1..8)) {
            let seen: Vec<_> = digests.iter().zip(0..).map(|(digest, second)| PolicySighting {
                path: "policy".into(),
                digest: digest.clone(),
                modified: Timestamp::from_second(second).unwrap(),
            }).collect();
            let run = seen.chunk_by(|left, right| left.digest == right.digest).next_back().unwrap();
            prop_assert_eq!(run[run.len() - 1].unchanged_since(&seen), run[0].modified);
        }
    }
}
