//! Carrying out the decision for a call that an agent is about to make.
//!
//! Whatever goes wrong here, the call goes ahead under the rest of the policy, and a warning says why.

mod catalog;
mod claude_spawns;
mod codex_spawns;
mod notices;
mod plugin;
mod reservations;
mod spawns;
mod spending;
mod stop_session;
pub mod warnings;

use std::path::Path;

use jiff::Timestamp;

use super::{ClaudeWorkspace, Workspace, policy_elsewhere, records};
use crate::agents::claude;
use crate::agents::codex::Home;
use crate::agents::codex::config::Config;
use crate::agents::codex::hooks::{self, HookStatus};
use crate::agents::hook::{Call, HookInput, HookOutput};
use crate::catalog::PriceList;
use crate::model::Agent;
use crate::model::decision::{HookCall, Ruling};
use crate::policy::{Mode, Policy, PolicyError};
use crate::sys::text;
pub use plugin::is_plugin_needed;
pub use spending::{SessionSpending, SpendingReader};
use warnings::HookProblem;

/// What the hook needs from the process that runs it.
pub struct HookContext<'a> {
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

    /// Whether Codex runs two entries of ours for this call. It does if a project's entry sees more
    /// tools than the user's. Both have to answer, since neither can know that the other will.
    fn runs_two_hooks(&self, input: &HookInput) -> bool {
        let Self::Codex(workspace) = self else {
            return false;
        };
        let runs = |hook: &&hooks::Hook| {
            hook.status == HookStatus::Trusted && hook.fires_for(&input.tool_name)
        };
        workspace.our_hooks().filter(runs).count() > 1
    }

    /// Whether to show `line`, which is about this one call.
    fn is_first_to_say(&self, line: &str, input: &HookInput, home: &Home) -> bool {
        !self.runs_two_hooks(input)
            || notices::is_first_time(home, input, &format!("{:?} {line}", input.tool_use_id))
    }

    fn take_faults(&mut self) -> Vec<PolicyError> {
        std::mem::take(match self {
            Self::Codex(workspace) => &mut workspace.faults,
            Self::Claude(workspace) => &mut workspace.faults,
        })
    }
}

/// The answer for the agent, and the warnings for the user.
pub fn answer(input: &HookInput, context: &HookContext) -> (HookOutput, Vec<HookProblem>) {
    let call = match context.agent {
        Agent::Codex => input.codex_call(),
        Agent::Claude => claude::hook::call(input),
    };
    let Some(call) = call else {
        return (HookOutput::pass(), vec![HookProblem::UnknownInput]);
    };
    let (mut output, mut problems, mut ruling) = (HookOutput::pass(), Vec::new(), None);
    let config =
        Config::load(context.home, &input.cwd)
            .or_else(|error| match context.agent {
                Agent::Codex => Err(error),
                // Claude Code needs only to find the policy, which a mistake in Codex's config must not stop.
                Agent::Claude => Config::load(&Home::new(context.home.state_folder()), &input.cwd)
                    .map(|empty| Config {
                        home: context.home.clone(),
                        ..empty
                    }),
            })
            .map_err(|error| problems.push(HookProblem::BrokenConfig(error)))
            .ok();
    let elsewhere = config.as_ref().and_then(policy_elsewhere);
    let mut caller = config.map(|config| match context.agent {
        Agent::Codex => Caller::Codex(Workspace::tolerant(config)),
        Agent::Claude => Caller::Claude(ClaudeWorkspace::tolerant(&config, context.claude_home)),
    });
    if let Some(caller) = &mut caller {
        problems.extend(
            caller
                .take_faults()
                .into_iter()
                .map(HookProblem::BrokenPolicy),
        );
        problems.extend(elsewhere.map(HookProblem::Obstacle));
        match caller.enforced_policy() {
            Some(policy) if policy.enforce.mode != Mode::Off => {
                let mut hook = Hook {
                    input,
                    context,
                    policy,
                    problems,
                    ruling,
                    notices: Vec::new(),
                };
                output = hook.answer(&call, caller);
                (problems, ruling) = (hook.problems, hook.ruling);
            }
            None if problems.is_empty() => problems.push(HookProblem::NoPolicy),
            _ => {}
        }
    }

    match call {
        Call::Spawn(_) | Call::FollowUp | Call::Workflow => {
            let call = HookCall {
                at: context.now,
                agent: context.agent,
                session: input.session_id.clone(),
                call: input.tool_use_id.clone(),
                folder: input.cwd.clone(),
                ruling,
            };
            let policy = caller.as_ref().and_then(Caller::policy);
            records::record(context.home, call, policy);
            if let Some(caller) = &caller {
                problems.retain(|it| caller.is_first_to_say(&it.to_string(), input, context.home));
            }
        }
        // These calls are frequent, so each warning is shown once in a session.
        _ => problems
            .retain(|problem| notices::is_first_time(context.home, input, &problem.to_string())),
    }
    (output, problems)
}

/// One call under a policy that is switched on.
struct Hook<'a> {
    input: &'a HookInput,
    context: &'a HookContext<'a>,
    policy: &'a Policy,
    problems: Vec<HookProblem>,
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
            .filter(|notice| caller.is_first_to_say(notice, self.input, self.context.home))
            .map(|notice| format!("spawnwise: {notice}"));
        lines.fold(output, HookOutput::with_message)
    }

    /// Reads the session's logs, and warns of a limit that is near.
    fn read_spending(&mut self) -> SessionSpending {
        let prices = (self.context.prices)().unwrap_or_else(|error| {
            self.problems.push(HookProblem::BrokenPrices(error));
            PriceList::new(None, None)
        });
        let reader = SpendingReader {
            agent: self.context.agent,
            codex_home: self.context.home,
            claude_home: self.context.claude_home,
            folder: self.context.data_folder,
            prices: &prices,
            now: self.context.now,
        };
        let mut reading = reader.read(&self.input.session_id, self.policy);
        self.problems.append(&mut reading.problems);
        self.note_limits(reading.state);
        reading
    }
}
