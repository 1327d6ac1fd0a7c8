//! The one answer to "does Codex run our hook here?".

use std::ffi::OsStr;

use jiff::civil::Date;

use super::{Cause, Obstacle, Workspace, checkouts, is_rendered_hook};
use crate::agents::codex::config::{self, Trust};
use crate::agents::codex::hooks::{
    Hook, HookStatus, Hooks, PRE_TOOL_USE, STOP, USER_PROMPT_SUBMIT,
};
use crate::agents::codex::{app_server, plugin, program};
use crate::catalog::PriceList;
use crate::model::SpawnTool;
use crate::policy::{Route, Scope};
use crate::sys::shell::{Missing, Shell};
use crate::sys::text;
use crate::sys::{install, paths};

#[derive(Debug)]
pub enum HookState<'a> {
    Runs(&'a Hook),
    /// What keeps it from running; never empty.
    Blocked(Vec<Obstacle>),
}

impl HookState<'_> {
    pub fn into_obstacles(self) -> Vec<Obstacle> {
        match self {
            Self::Runs(_) => Vec::new(),
            Self::Blocked(obstacles) => obstacles,
        }
    }
}

impl Workspace {
    /// Read on first use, because the hook itself has no need of them.
    pub fn hooks(&self) -> &Hooks {
        self.hooks.get_or_init(|| Hooks::load(&self.config))
    }

    pub fn our_hooks(&self) -> impl DoubleEndedIterator<Item = &Hook> {
        self.hooks()
            .entries
            .iter()
            .filter(|hook| hook.is_spawnwise())
    }

    /// The hooks of other programs that Codex would run on a spawn.
    pub fn other_hooks(&self, tool: SpawnTool) -> impl Iterator<Item = &Hook> {
        self.hooks().entries.iter().filter(move |hook| {
            !hook.is_spawnwise()
                && hook.status == HookStatus::Trusted
                && hook.fires_for(tool.hook_name())
        })
    }

    /// Whether Codex runs our hook before a spawn through `tool`.
    pub fn hook_state(&self, tool: SpawnTool) -> HookState<'_> {
        self.state_for(PRE_TOOL_USE, Some(tool.hook_name()))
    }

    /// One entry that runs is enough. Otherwise the nearest to running is the one to repair.
    fn state_for(&self, event: &'static str, tool_name: Option<&'static str>) -> HookState<'_> {
        // A hook that was written by hand may be under the wrong event. Ours never is.
        let candidates = self
            .our_hooks()
            .rev()
            .filter(|hook| hook.event == event || (tool_name.is_some() && !is_rendered_hook(hook)));
        let each = candidates.map(|hook| (hook, self.obstacles_of(hook, tool_name)));
        match each
            .min_by_key(|(hook, obstacles)| (obstacles.len(), hook.status == HookStatus::Disabled))
        {
            Some((hook, obstacles)) if obstacles.is_empty() => HookState::Runs(hook),
            Some((_, obstacles)) => HookState::Blocked(obstacles),
            None if tool_name.is_none() => {
                let install = self.install_advice(Scope::nearest(&self.config));
                HookState::Blocked(vec![Cause::EventMissing(event).at(None, install)])
            }
            None => HookState::Blocked(
                self.managed_ban(false)
                    .into_iter()
                    .chain([self.missing_hook()])
                    .collect(),
            ),
        }
    }

    /// What keeps a hook that sees spawns from seeing the waits, tool calls, prompts and stops that
    /// `min_wait_seconds` and `at_limit` depend on. Notices are no part of enforcement.
    pub fn coverage_obstacles(&self, tool: SpawnTool) -> Vec<Obstacle> {
        let (HookState::Runs(_), Some(policy)) = (self.hook_state(tool), self.enforced_policy())
        else {
            return Vec::new();
        };
        const WAITS: [&str; 2] = ["context", "min_wait_seconds"];
        const CEILING: [&str; 2] = ["enforce", "at_limit"];
        let tools = [
            (policy.context.min_wait_seconds).map(|_| (tool.wait_hook_name(), WAITS)),
            policy.enforce.stops_sessions().then_some(("Bash", CEILING)),
        ];
        let tools = tools.into_iter().flatten();
        let events = [USER_PROMPT_SUBMIT, STOP]
            .into_iter()
            .filter(|_| policy.enforce.stops_sessions());
        let obstacles = |(event, tool_name, key): (_, _, [&str; 2])| {
            let obstacles = self.state_for(event, tool_name).into_obstacles();
            let advice = self.install_advice(policy.scope_of(&[key]));
            let place = policy.place(&key);
            (obstacles.into_iter()).map(move |one| one.for_gap(place.as_ref(), &advice))
        };
        (tools.map(|(name, key)| (PRE_TOOL_USE, Some(name), key)))
            .chain(events.map(|event| (event, None, CEILING)))
            .flat_map(obstacles)
            .collect()
    }

    /// Set if a limit in dollars cannot count the main agent or a route, since its model has no price.
    pub fn unpriced_budget(
        &self,
        main_model: &str,
        prices: &PriceList,
        day: Date,
    ) -> Option<Obstacle> {
        let policy = self.enforced_policy()?;
        let limits = [
            policy.enforce.budget_usd.map(|_| "budget_usd"),
            policy.enforce.daily_budget_usd.map(|_| "daily_budget_usd"),
        ];
        let limit = limits.into_iter().flatten().next()?;
        let routes = policy.routes.values().filter(|_| policy.has_routes());
        let mut models = (routes.map(|route| route.setting.model.as_str())).chain([main_model]);
        let model = models.find(|model| prices.price(model, day).is_none())?;
        let advice = "run `spawnwise prices update`, or add its price to spawnwise-prices.toml in Codex's home";
        Some(Cause::Unpriced(limit, model.to_owned()).at(policy.place(&["enforce", limit]), advice))
    }

    /// What keeps a hook that runs from enforcing the policy that the user expects.
    pub fn policy_obstacles(&self) -> Vec<Obstacle> {
        let not_enforced = self.enforced_policy().and_then(Obstacle::of_mode);
        not_enforced
            .into_iter()
            .chain(checkouts::policy_elsewhere(&self.config))
            .chain(self.doubtful_routes())
            .collect()
    }

    /// Set if a route has one of OpenAI's model names, under a provider with names of its own.
    pub fn doubtful_routes(&self) -> Option<Obstacle> {
        let policy = self
            .enforced_policy()
            .filter(|policy| policy.has_routes())?;
        let models = program::built_in_models(&self.config);
        let route = policy
            .routes
            .values()
            .find(|route| policy.doubts(&route.setting.model, &models))?;
        let model = &route.setting.model;
        let advice = format!(
            "give the routes your provider's models, or add `provider_serves = [\"{model}\"]` at the top of the policy"
        );
        Some(
            Cause::ProviderMayLack(model.clone())
                .at(policy.place(&["routes", &route.name, "model"]), advice),
        )
    }

    /// Set if the project has settings of its own that Codex leaves out.
    pub fn untrusted_project(&self) -> Option<Obstacle> {
        let left_out = self.config.layers.iter().any(|layer| !layer.loaded);
        (left_out && self.config.trust != Trust::Trusted).then(|| self.project_untrusted())
    }

    /// Says so if the hook ignores routes because Codex does not trust the project.
    pub fn ignored_routes(&self) -> Option<&'static str> {
        let (declared, enforced) = self.policy.as_ref().zip(self.restricted.as_ref())?;
        let is_kept = |route: &Route| {
            let kept = enforced.route(&route.name);
            kept.is_ok_and(|kept| {
                (&kept.setting, kept.fork_turns) == (&route.setting, route.fork_turns)
            })
        };
        let has_same_fallback = declared.fallback().name == enforced.fallback().name;
        (!has_same_fallback || declared.has_routes() != enforced.has_routes() || !declared.routes.values().all(is_kept)).then_some(
            "Codex does not trust this project, so its policy can only tighten your own, and the hook ignores its routes.",
        )
    }

    /// What a hook's command needs and does not find, under the `PATH` of this process.
    pub fn missing_for(&self, hook: &Hook) -> Option<Missing> {
        self.missing_under(hook, paths::search_path().as_deref())
    }

    fn missing_under(&self, hook: &Hook, search_path: Option<&OsStr>) -> Option<Missing> {
        let home = std::env::home_dir();
        let shell = Shell {
            cwd: &self.config.project.cwd,
            search_path,
            home: home.as_deref(),
        };
        shell.missing(&hook.command)
    }

    fn obstacles_of(&self, hook: &Hook, tool_name: Option<&'static str>) -> Vec<Obstacle> {
        let at = |cause: Cause, advice: &str| cause.at(hook.place.clone(), advice);
        let install = self.install_advice(match hook.scope {
            config::ConfigScope::Project => Scope::Project,
            _ => Scope::User,
        });
        let (trust, repair) = if is_rendered_hook(hook) {
            (
                format!("{install}, or trust it under `/hooks` in Codex"),
                install,
            )
        } else {
            let replace = format!("delete it and {install}");
            (
                format!("trust it with `/hooks` in Codex, or {replace}"),
                replace,
            )
        };

        let mut obstacles = Vec::new();
        let ban = self.managed_ban(hook.scope == config::ConfigScope::System);
        match hook.status {
            HookStatus::Trusted => {}
            HookStatus::NotLoaded => {
                obstacles.push(self.project_untrusted());
                obstacles.extend((!hook.is_approved).then(|| at(Cause::HookUntrusted, &trust)));
            }
            HookStatus::Untrusted => obstacles.push(at(Cause::HookUntrusted, &trust)),
            HookStatus::Modified => obstacles.push(at(Cause::HookModified, &trust)),
            HookStatus::Disabled if ban.is_some() => {}
            HookStatus::Disabled => {
                let all_off = self.config.feature("hooks").filter(|hooks| !hooks.value);
                obstacles.push(match all_off {
                    Some(switch) => {
                        Cause::HookDisabled.at(switch.place, "remove `features.hooks = false`")
                    }
                    None => at(Cause::HookDisabled, "switch it on with `/hooks` in Codex"),
                });
            }
        }
        obstacles.extend(ban);
        match tool_name {
            Some(_) if hook.event != PRE_TOOL_USE => {
                obstacles.push(at(Cause::WrongEvent(hook.event.clone()), &repair))
            }
            Some(name) if !hook.fires_for(name) => {
                obstacles.push(at(Cause::MatcherMisses(name), &repair))
            }
            _ => {}
        }
        obstacles.extend(hook.in_background.then(|| at(Cause::InBackground, &repair)));

        let for_daemon = || {
            let path = app_server::daemon_search_path(&self.config.home)?;
            self.missing_under(hook, Some(&path))
        };
        if let Some(Missing::Program(name) | Missing::Script(name)) = self.missing_for(hook) {
            let advice = install::advice_for_missing_command();
            obstacles.push(at(Cause::CommandMissing(name), &advice));
        } else if let Some(Missing::Program(name)) = for_daemon() {
            let advice = "close Codex and run `codex app-server daemon stop`; the next start takes this terminal's PATH";
            obstacles.push(at(Cause::DaemonLacksCommand(name), advice));
        }
        obstacles
    }

    fn missing_hook(&self) -> Obstacle {
        let install = self.install_advice(Scope::nearest(&self.config));
        let unreadable = self
            .hooks()
            .unreadable
            .iter()
            .find_map(|error| match error {
                text::Error::Invalid { place, cause } => Some(
                    Cause::HooksUnreadable(cause.clone())
                        .at(place.clone(), format!("correct that file, then {install}")),
                ),
                _ => None,
            });
        unreadable.unwrap_or_else(|| match plugin::enabled_at(&self.config) {
            Some(place) => Cause::OnlyPlugin.at(place, install),
            None => Cause::HookMissing.at(None, install),
        })
    }

    fn managed_ban(&self, is_administrators: bool) -> Option<Obstacle> {
        let ban = self.config.managed.hook_ban(is_administrators)?;
        let advice =
            "ask your administrator to allow hooks, or to add `spawnwise hook` as a managed hook";
        Some(Cause::Managed(ban.value).at(ban.place, advice))
    }

    fn project_untrusted(&self) -> Obstacle {
        let root = self.config.project.root.display();
        Cause::ProjectUntrusted.at(
            None,
            format!("start `codex` in {root} and trust the folder"),
        )
    }

    /// A worktree takes its hooks from the main checkout.
    fn install_advice(&self, scope: Scope) -> String {
        let main = self.config.project.main_checkout.as_ref();
        let place = main
            .filter(|_| scope == Scope::Project)
            .map(|main| format!(" in the main checkout, {}", main.display()));
        format!(
            "run `spawnwise apply{} --trust-hook`{}",
            scope.flag(),
            place.unwrap_or_default()
        )
    }
}
