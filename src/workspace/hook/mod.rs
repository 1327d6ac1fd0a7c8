//! Carrying out the decision for a call that an agent is about to make.
//!
//! Whatever goes wrong here, the call goes ahead under the rest of the policy, and a warning says why.

mod catalog;
mod ceiling;
mod claude_spawns;
mod codex_spawns;
mod notices;
mod plugin;
mod reservations;
mod spawns;
mod spending;
pub mod warnings;

use std::path::Path;

use jiff::Timestamp;

use super::{ClaudeWorkspace, Workspace, policy_elsewhere, records};
use crate::agents::claude;
use crate::agents::codex::Home;
use crate::agents::codex::config::Config;
use crate::agents::hook::{Call, HookInput, HookOutput};
use crate::catalog::PriceList;
use crate::model::Agent;
use crate::model::decision::{HookCall, Ruling};
use crate::policy::{Mode, Policy, PolicyError};
use crate::sys::text;
pub use plugin::is_plugin_needed;
pub use spending::{Meter, Reading};
use warnings::Trouble;

/// What the hook needs from the process that runs it.
pub struct Surroundings<'a> {
    /// The agent that runs the hook.
    pub agent: Agent,
    /// The user's policy and the hook's records are here for both agents.
    pub home: &'a Home,
    pub claude_home: &'a claude::Home,
    /// The Codex program, if it is not the one on `PATH`.
    pub codex: Option<&'a Path>,
    pub cache_folder: Option<&'a Path>,
    pub data_folder: Option<&'a Path>,
    /// Called only when the logs have to be priced.
    pub prices: &'a dyn Fn() -> Result<PriceList, text::Error>,
    pub now: Timestamp,
}

/// What the calling agent has loaded.
#[expect(clippy::large_enum_variant, reason = "the hook makes only one")]
enum Caller {
    Codex(Workspace),
    Claude(ClaudeWorkspace),
}

impl Caller {
    fn policy(&self) -> Option<&Policy> {
        match self {
            Self::Codex(workspace) => workspace.policy.as_ref(),
            Self::Claude(workspace) => workspace.policy.as_ref(),
        }
    }

    fn enforced_policy(&self) -> Option<&Policy> {
        match self {
            Self::Codex(workspace) => workspace.enforced_policy(),
            Self::Claude(_) => self.policy(),
        }
    }

    fn take_faults(&mut self) -> Vec<PolicyError> {
        std::mem::take(match self {
            Self::Codex(workspace) => &mut workspace.faults,
            Self::Claude(workspace) => &mut workspace.faults,
        })
    }
}

/// The answer for the agent, and the warnings for the user.
pub fn answer(input: &HookInput, surroundings: &Surroundings) -> (HookOutput, Vec<Trouble>) {
    let call = match surroundings.agent {
        Agent::Codex => input.codex_call(),
        Agent::Claude => claude::hook::call(input),
    };
    let Some(call) = call else {
        return (HookOutput::pass(), vec![Trouble::UnknownInput]);
    };
    let (mut output, mut troubles, mut ruling) = (HookOutput::pass(), Vec::new(), None);
    let config = Config::load(surroundings.home, &input.cwd)
        .map_err(|error| troubles.push(Trouble::BrokenConfig(error)))
        .ok();
    let elsewhere = config.as_ref().and_then(policy_elsewhere);
    let mut caller = config.map(|config| match surroundings.agent {
        Agent::Codex => Caller::Codex(Workspace::tolerant(config)),
        Agent::Claude => {
            Caller::Claude(ClaudeWorkspace::tolerant(&config, surroundings.claude_home))
        }
    });
    if let Some(caller) = &mut caller {
        troubles.extend(caller.take_faults().into_iter().map(Trouble::BrokenPolicy));
        troubles.extend(elsewhere.map(Trouble::Obstacle));
        match caller.enforced_policy() {
            Some(policy) if policy.enforce.mode != Mode::Off => {
                let mut hook = Hook {
                    input,
                    surroundings,
                    policy,
                    troubles,
                    ruling,
                    notices: Vec::new(),
                };
                output = hook.answer(&call, caller);
                (troubles, ruling) = (hook.troubles, hook.ruling);
            }
            None if troubles.is_empty() => troubles.push(Trouble::NoPolicy),
            _ => {}
        }
    }

    match call {
        Call::Spawn(_) | Call::FollowUp | Call::Workflow => {
            let call = HookCall {
                at: surroundings.now,
                agent: surroundings.agent,
                session: input.session_id.clone(),
                call: input.tool_use_id.clone(),
                folder: input.cwd.clone(),
                ruling,
            };
            let policy = caller.as_ref().and_then(Caller::policy);
            records::record(surroundings.home, call, policy);
        }
        // These calls are frequent, so each warning is shown once in a session.
        _ => troubles.retain(|trouble| {
            notices::is_first_time(surroundings.home, input, &trouble.to_string())
        }),
    }
    (output, troubles)
}

/// One call under a policy that is switched on.
struct Hook<'a> {
    input: &'a HookInput,
    surroundings: &'a Surroundings<'a>,
    policy: &'a Policy,
    troubles: Vec<Trouble>,
    /// Lines for the user. The model sees none of them.
    notices: Vec<String>,
    ruling: Option<Ruling>,
}

impl Hook<'_> {
    fn answer(&mut self, call: &Call, caller: &Caller) -> HookOutput {
        let output = match (call, caller) {
            (Call::Spawn(request), Caller::Codex(codex)) => self.codex_spawn(codex, request),
            (Call::Spawn(request), Caller::Claude(claude)) => self.claude_spawn(claude, request),
            (Call::FollowUp, _) => self.follow_up(),
            (Call::Workflow, _) => self.workflow(),
            // Even at a limit, a parent has to collect its children's summaries.
            (Call::Wait(asked), Caller::Codex(codex)) => self.wait(codex, *asked),
            (Call::Wait(_) | Call::OtherTool, _) => self.other_tool(),
            (Call::Prompt, _) => self.prompt(),
            (Call::Stop, _) => self.stop(),
        };
        let lines = self
            .notices
            .iter()
            .map(|notice| format!("spawnwise: {notice}"));
        lines.fold(output, HookOutput::with_message)
    }

    /// Reads the session's logs, and warns of a limit that is near.
    fn read_spending(&mut self) -> Reading {
        let prices = (self.surroundings.prices)().unwrap_or_else(|error| {
            self.troubles.push(Trouble::BrokenPrices(error));
            PriceList::new(None, None)
        });
        let meter = Meter {
            agent: self.surroundings.agent,
            codex_home: self.surroundings.home,
            claude_home: self.surroundings.claude_home,
            folder: self.surroundings.data_folder,
            prices: &prices,
            now: self.surroundings.now,
        };
        let mut reading = meter.read(&self.input.session_id, self.policy);
        self.troubles.append(&mut reading.troubles);
        self.note_limits(reading.standing);
        reading
    }
}
