//! Carrying out the decision for a call that Codex is about to make.
//!
//! Whatever goes wrong here, the call goes ahead and a warning says why: nobody's Codex is wedged.

mod catalog;
mod reservations;
pub mod warnings;

use std::path::Path;

use jiff::Timestamp;

use crate::agents::codex::config::Config;
use crate::agents::codex::hooks::{Call, HookInput, HookOutput};
use crate::agents::codex::presets::Presets;
use crate::agents::codex::program::Program;
use crate::agents::codex::{Home, log, spawn};
use crate::catalog::PriceList;
use crate::catalog::models::Models;
use crate::ledger::Reader;
use crate::model::{History, SpawnRequest};
use crate::policy::{
    Decision, Enforce, Mode, Policy, Spawn, Standing, Verdict, decide, decide_follow_up,
};
use crate::sys::text;
use reservations::Reservations;
use warnings::Trouble;

/// What the hook needs from the process that runs it.
pub struct Surroundings<'a> {
    pub home: &'a Home,
    /// The Codex program, if it is not the one on `PATH`.
    pub codex: Option<&'a Path>,
    pub cache_folder: Option<&'a Path>,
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
    let output = match hook.verdict() {
        Ok(Verdict::Allow) => HookOutput::pass(),
        Ok(Verdict::Rewrite(request)) => HookOutput::rewrite(input.rewritten(&request)),
        Ok(Verdict::Refuse(objection)) => HookOutput::deny(format!("spawnwise: {objection}")),
        Ok(Verdict::Warn(objection)) => hook.let_through(Trouble::OffPolicy(objection)),
        Err(trouble) => hook.let_through(trouble),
    };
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

    fn verdict(&mut self) -> Result<Verdict, Trouble> {
        let request = match self.input.call() {
            Call::Spawn(request) => Some(request),
            Call::FollowUp => None,
            Call::Other => return Ok(Verdict::Allow),
        };
        let config =
            Config::load(self.surroundings.home, &self.input.cwd).map_err(Trouble::BrokenConfig)?;
        let policy = Policy::load(&config)
            .map_err(Trouble::BrokenPolicy)?
            .ok_or(Trouble::NoPolicy)?;
        if policy.enforce.mode == Mode::Off {
            return Ok(Verdict::Allow);
        }
        let spending = self.spending(&policy.enforce);
        Ok(match request {
            Some(request) => self.spawn(&config, &policy, &request, spending)?,
            None => decide_follow_up(&policy, spending),
        })
    }

    fn spawn(
        &mut self,
        config: &Config,
        policy: &Policy,
        request: &SpawnRequest,
        spending: Standing,
    ) -> Result<Verdict, Trouble> {
        let presets = &Presets::load(config);
        let decide_by = |models: &Models, standing| {
            decide(
                policy,
                &Spawn {
                    request,
                    presets,
                    models,
                    standing,
                },
            )
        };
        let models = self.models(config, policy, |models| {
            decide_by(models, Standing::default())
        })?;
        let counts_fork_all = policy.routes_with_turn_counts().next().is_some()
            && self
                .codex_version(request)
                .is_some_and(|version| spawn::counts_fork_all(&version));
        let depth = policy.enforce.max_depth.map(|limit| self.depth(limit));
        // The lock is held from the count to the reservation, since threads spawn at the same time.
        let reservations = policy.enforce.max_children.and_then(|limit| {
            let opened = Reservations::lock(self.surroundings.home, self.input, limit);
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
        let verdict = decide_by(&models, standing).verdict;
        if let Some(reservations) = reservations.filter(|_| !matches!(verdict, Verdict::Refuse(_)))
        {
            self.troubles
                .extend(reservations.reserve().err().map(Trouble::Uncounted));
        }
        Ok(verdict)
    }

    /// The quickest catalog that has the outcome. If even Codex's own lacks a route's setting, the
    /// policy is at fault, and to enforce it would have Codex refuse every spawn on that route.
    fn models(
        &self,
        config: &Config,
        policy: &Policy,
        decide_by: impl Fn(&Models) -> Decision,
    ) -> Result<Models, Trouble> {
        let suffices = |models: &Models| decide_by(models).is_within(models);
        let built_in = Models::built_in();
        if suffices(&built_in) {
            return Ok(built_in);
        }
        if let Some(remembered) = self.surroundings.remembered_models(config).filter(suffices) {
            return Ok(remembered);
        }
        let Some(installed) = self.surroundings.installed_models(config) else {
            return Ok(built_in);
        };
        policy
            .check_decision(&decide_by(&installed), &installed)
            .map_err(Trouble::BrokenPolicy)?;
        Ok(installed)
    }

    /// Asking Codex is slow, so it is done only where there is no log and the answer counts.
    fn codex_version(&self, request: &SpawnRequest) -> Option<String> {
        let may_inherit = request.history != Some(History::None);
        let ask = || Program::find(self.surroundings.codex).ok()?.version().ok();
        self.input
            .codex_version()
            .or_else(|| may_inherit.then(ask)?)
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
        let limit = match (enforce.budget_usd, enforce.max_quota_percent) {
            (Some(_), _) => "budget_usd",
            (None, Some(_)) => "max_quota_percent",
            (None, None) => return Standing::default(),
        };
        let Surroundings {
            home,
            cache_folder,
            prices,
            now,
            ..
        } = *self.surroundings;
        let prices = prices().unwrap_or_else(|error| {
            self.troubles.push(Trouble::BrokenPrices(error));
            PriceList::new(None, None)
        });
        let ledger = Reader::session(home, &self.input.session_id, cache_folder).read(&prices);
        let total = ledger.total();
        if ledger.threads().next().is_none() {
            self.troubles.push(Trouble::NoLog(limit));
        } else if enforce.budget_usd.is_some() && !total.unpriced_models.is_empty() {
            self.troubles.push(Trouble::Unpriced(
                total.unpriced_models.into_iter().collect(),
            ));
        }
        let quota_percent = ledger.quota().and_then(|quota| quota.used_percent_at(now));
        Standing {
            spent: Some(total.cost),
            quota_percent,
            ..Standing::default()
        }
    }
}
