//! Carrying out the decision for a call that Codex is about to make.
//!
//! Whatever goes wrong here, the call goes ahead under the rest of the policy, and a warning says why.

mod catalog;
mod journal;
mod reservations;
mod spending;
pub mod warnings;

use std::path::Path;

use jiff::Timestamp;

use super::{Workspace, records};
use crate::agents::codex::config::Config;
use crate::agents::codex::hooks::{Call, HookInput, HookOutput};
use crate::agents::codex::program::Program;
use crate::agents::codex::{Home, log, spawn};
use crate::catalog::PriceList;
use crate::catalog::models::{Models, Provider};
use crate::model::decision::HookCall;
use crate::model::{History, SpawnRequest};
use crate::policy::{Enforce, Mode, Policy, Standing, Verdict, decide_follow_up};
use crate::sys::text;
pub(super) use journal::Journal;
use reservations::Reservations;
pub use spending::Meter;
use warnings::Trouble;

/// What the hook needs from the process that runs it.
pub struct Surroundings<'a> {
    pub home: &'a Home,
    /// The Codex program, if it is not the one on `PATH`.
    pub codex: Option<&'a Path>,
    pub cache_folder: Option<&'a Path>,
    pub data_folder: Option<&'a Path>,
    /// Called only under a budget or a quota limit.
    pub prices: &'a dyn Fn() -> Result<PriceList, text::Error>,
    pub now: Timestamp,
}

/// The answer for Codex, and what the user should hear.
pub fn answer(input: &HookInput, surroundings: &Surroundings) -> (HookOutput, Vec<Trouble>) {
    let mut hook = Hook {
        input,
        surroundings,
        troubles: Vec::new(),
    };
    let output = hook
        .answer()
        .unwrap_or_else(|trouble| hook.let_through(trouble));
    (output, hook.troubles)
}

struct Hook<'a> {
    input: &'a HookInput,
    surroundings: &'a Surroundings<'a>,
    troubles: Vec<Trouble>,
}

impl Hook<'_> {
    fn let_through(&mut self, trouble: Trouble) -> HookOutput {
        self.troubles.push(trouble);
        HookOutput::pass()
    }

    fn answer(&mut self) -> Result<HookOutput, Trouble> {
        let call = self.input.call();
        if call == Call::Other {
            return Ok(HookOutput::pass());
        }
        let config = Config::load(self.surroundings.home, &self.input.cwd);
        let mut workspace = config.map(Workspace::tolerant);
        if !matches!(call, Call::Wait(_)) {
            self.record(workspace.as_ref().ok());
        }
        let faults = workspace
            .iter_mut()
            .flat_map(|workspace| workspace.faults.drain(..));
        self.troubles.extend(faults.map(Trouble::BrokenPolicy));
        let workspace = workspace.map_err(Trouble::BrokenConfig)?;
        self.troubles
            .extend(workspace.policy_elsewhere().map(Trouble::Obstacle));
        let policy = match workspace.enforced_policy() {
            Some(policy) if policy.enforce.mode != Mode::Off => policy,
            None if self.troubles.is_empty() => return Err(Trouble::NoPolicy),
            _ => return Ok(HookOutput::pass()),
        };

        let verdict = match call {
            Call::Spawn(request) => self.spawn(&workspace, policy, &request),
            Call::Wait(asked) => return Ok(self.wait(&workspace.config, policy, asked)),
            Call::FollowUp | Call::Other => {
                decide_follow_up(policy, self.spending(&policy.enforce))
            }
        };
        match verdict {
            Verdict::Allow => Ok(HookOutput::pass()),
            Verdict::Rewrite(request) => Ok(HookOutput::rewrite(self.input.rewritten(&request))),
            Verdict::Refuse(objection) => Ok(HookOutput::deny(format!("spawnwise: {objection}"))),
            Verdict::Warn(objection) => Err(Trouble::OffPolicy(objection)),
        }
    }

    fn record(&self, workspace: Option<&Workspace>) {
        let call = HookCall {
            at: self.surroundings.now,
            session: self.input.session_id.clone(),
            call: self.input.tool_use_id.clone(),
            folder: self.input.cwd.clone(),
        };
        let policy = workspace.and_then(|workspace| workspace.policy.as_ref());
        records::record(self.surroundings.home, call, policy);
    }

    fn wait(&self, config: &Config, policy: &Policy, asked: u64) -> HookOutput {
        // Codex refuses a wait that is longer than this.
        let longest = config.integer(&["features", "multi_agent_v2", "max_wait_timeout_ms"]);
        let longest = longest.and_then(|longest| longest.value.try_into().ok());
        match policy.context.lengthened_wait(asked) {
            Some(wanted) if policy.enforce.mode != Mode::Warn => HookOutput::rewrite(
                self.input
                    .with_timeout(wanted.min(longest.unwrap_or(wanted))),
            ),
            _ => HookOutput::pass(),
        }
    }

    fn spawn(&mut self, workspace: &Workspace, policy: &Policy, request: &SpawnRequest) -> Verdict {
        let version = self.input.codex_version();
        let suffices = |models: &Models| {
            let (decision, fault) = workspace.decide(policy, request, models, Standing::default());
            // A name that the catalog lacks may be a new model, and not the provider's own.
            let is_settled = decision.is_deliverable || models.provider == Provider::OwnNames;
            !policy.has_routes() || (decision.is_within(models) && is_settled && fault.is_none())
        };
        let models = self
            .surroundings
            .models(&workspace.config, version.as_deref(), suffices);
        let counts_fork_all = policy.routes_with_turn_counts().next().is_some()
            && version
                .or_else(|| self.installed_version(request))
                .is_some_and(|version| spawn::counts_fork_all(&version));
        let spending = self.spending(&policy.enforce);
        let depth = policy.enforce.max_depth.map(|limit| self.depth(limit));
        // The lock is held from the count to the reservation, since threads spawn at the same time.
        let reservations = policy.enforce.max_children.and_then(|limit| {
            let opened = Reservations::lock(self.surroundings, self.input, limit);
            opened
                .map_err(|error| self.troubles.push(Trouble::Uncounted(error)))
                .ok()
        });
        let children = reservations.as_ref().map(Reservations::children);
        let standing = Standing {
            depth,
            children,
            counts_fork_all,
            ..spending
        };
        let (decision, obstacle) = workspace.decide(policy, request, &models, standing);
        self.troubles.extend(obstacle.map(Trouble::Obstacle));
        if let Some(reservations) =
            reservations.filter(|_| !matches!(decision.verdict, Verdict::Refuse(_)))
        {
            self.troubles
                .extend(reservations.reserve().err().map(Trouble::Uncounted));
        }
        decision.verdict
    }

    /// Asking Codex is slow, so it is done only for a spawn that may inherit history.
    fn installed_version(&self, request: &SpawnRequest) -> Option<String> {
        let ask = || Program::find(self.surroundings.codex).ok()?.version().ok();
        (request.history != Some(History::None)).then(ask)?
    }

    /// The depth of the calling agent, as far as `limit` needs it to be known.
    fn depth(&mut self, limit: u32) -> u32 {
        if self.input.agent_id.is_none() {
            return 0;
        }
        let header = self.input.transcript_path.as_deref().and_then(log::header);
        if header.is_none() && limit > 1 {
            self.troubles.push(Trouble::NoLog("max_depth"));
        }
        header.map_or(1, |header| header.depth.max(1))
    }

    fn spending(&mut self, enforce: &Enforce) -> Standing {
        if !enforce.limits_spending() {
            return Standing::default();
        }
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
        let (standing, troubles) = meter.read(&self.input.session_id, enforce);
        self.troubles.extend(troubles);
        standing
    }
}
