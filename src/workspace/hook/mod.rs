//! Carrying out the decision for a call that Codex is about to make.
//!
//! Whatever goes wrong here, the call goes ahead under the rest of the policy, and a warning says why.

mod catalog;
mod ceiling;
mod journal;
mod notices;
mod plugin;
mod reservations;
mod spawns;
mod spending;
pub mod warnings;

use std::path::Path;

use jiff::Timestamp;

use super::{Workspace, records};
use crate::agents::codex::Home;
use crate::agents::codex::config::Config;
use crate::agents::hook::{Call, HookInput, HookOutput};
use crate::catalog::PriceList;
use crate::model::Agent;
use crate::model::decision::{HookCall, Ruling};
use crate::policy::{Mode, Policy};
use crate::sys::text;
pub(super) use journal::Journal;
pub use plugin::is_plugin_needed;
pub use spending::{Meter, Reading};
use warnings::Trouble;

/// What the hook needs from the process that runs it.
pub struct Surroundings<'a> {
    pub home: &'a Home,
    /// The Codex program, if it is not the one on `PATH`.
    pub codex: Option<&'a Path>,
    pub cache_folder: Option<&'a Path>,
    pub data_folder: Option<&'a Path>,
    /// Called only when the logs have to be priced.
    pub prices: &'a dyn Fn() -> Result<PriceList, text::Error>,
    pub now: Timestamp,
}

/// The answer for Codex, and what the user should hear.
pub fn answer(input: &HookInput, surroundings: &Surroundings) -> (HookOutput, Vec<Trouble>) {
    let Some(call) = input.codex_call() else {
        return (HookOutput::pass(), vec![Trouble::UnknownInput]);
    };
    let (mut output, mut troubles, mut ruling) = (HookOutput::pass(), Vec::new(), None);
    let config = Config::load(surroundings.home, &input.cwd);
    let mut workspace = config
        .map_err(|error| troubles.push(Trouble::BrokenConfig(error)))
        .ok()
        .map(Workspace::tolerant);
    if let Some(workspace) = &mut workspace {
        troubles.extend(workspace.faults.drain(..).map(Trouble::BrokenPolicy));
        troubles.extend(workspace.policy_elsewhere().map(Trouble::Obstacle));
        match workspace.enforced_policy() {
            Some(policy) if policy.enforce.mode != Mode::Off => {
                let mut hook = Hook {
                    input,
                    surroundings,
                    workspace,
                    policy,
                    troubles,
                    ruling,
                    notices: Vec::new(),
                };
                output = hook.answer(&call);
                (troubles, ruling) = (hook.troubles, hook.ruling);
            }
            None if troubles.is_empty() => troubles.push(Trouble::NoPolicy),
            _ => {}
        }
    }

    match call {
        Call::Spawn(_) | Call::FollowUp => {
            let call = HookCall {
                at: surroundings.now,
                agent: Agent::Codex,
                session: input.session_id.clone(),
                call: input.tool_use_id.clone(),
                folder: input.cwd.clone(),
                ruling,
            };
            let policy = workspace
                .as_ref()
                .and_then(|workspace| workspace.policy.as_ref());
            records::record(surroundings.home, call, policy);
        }
        // These come all the time, so a session hears of each trouble once.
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
    workspace: &'a Workspace,
    policy: &'a Policy,
    troubles: Vec<Trouble>,
    /// Lines for the user. The model sees none of them.
    notices: Vec<String>,
    ruling: Option<Ruling>,
}

impl Hook<'_> {
    fn answer(&mut self, call: &Call) -> HookOutput {
        let output = match call {
            Call::Spawn(request) => self.spawn(request),
            Call::FollowUp | Call::Workflow => self.follow_up(),
            // Even at a limit, a parent has to collect what its children have summed up.
            Call::Wait(asked) => self.wait(*asked),
            Call::OtherTool => self.other_tool(),
            Call::Prompt => self.prompt(),
            Call::Stop => self.stop(),
        };
        let lines = self
            .notices
            .iter()
            .map(|notice| format!("spawnwise: {notice}"));
        lines.fold(output, HookOutput::with_message)
    }

    fn wait(&self, asked: u64) -> HookOutput {
        // Codex refuses a wait that is longer than this.
        let longest =
            self.workspace
                .config
                .integer(&["features", "multi_agent_v2", "max_wait_timeout_ms"]);
        let longest = longest.and_then(|longest| longest.value.try_into().ok());
        match self.policy.context.lengthened_wait(asked) {
            Some(wanted) if self.policy.enforce.mode != Mode::Warn => HookOutput::rewrite(
                Agent::Codex,
                self.input
                    .with_timeout(wanted.min(longest.unwrap_or(wanted))),
            ),
            _ => HookOutput::pass(),
        }
    }

    /// Reads the session's logs, and warns of a limit that is near.
    fn read_spending(&mut self) -> Reading {
        let prices = (self.surroundings.prices)().unwrap_or_else(|error| {
            self.troubles.push(Trouble::BrokenPrices(error));
            PriceList::new(None, None)
        });
        let meter = Meter {
            home: self.surroundings.home,
            folder: self.surroundings.data_folder,
            prices: &prices,
            now: self.surroundings.now,
        };
        let mut reading = meter.read(&self.input.session_id, &self.policy.enforce);
        self.troubles.append(&mut reading.troubles);
        self.note_limits(reading.standing);
        reading
    }
}
