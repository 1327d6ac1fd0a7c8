//! What Claude Code loads in one folder, the policy there, and the one answer to "is it in force?".

use super::render::claude_block_range;
use super::{Cause, Obstacle, checkouts};
use crate::agents::claude::config::{
    Config, FOLDER, Hook, Owner, SHELL_PREFIX, SUBAGENT_EFFORT, SUBAGENT_MODEL, WORKFLOW_MODEL,
};
use crate::agents::claude::hook::{MESSAGE_TOOL, SPAWN_TOOL, WORKFLOW_TOOL};
use crate::agents::claude::{FACTS, Home, instructions};
use crate::agents::codex;
use crate::agents::hook::{NO_SUCH_TOOL, PRE_TOOL_USE, STOP, USER_PROMPT_SUBMIT};
use crate::model::SpawnRequest;
use crate::policy::{self, ContextLimits, Decision, Enforce, Policy, PolicyError, Scope};
use crate::policy::{SessionState, Spawn, Target};
use crate::sys::shell::{Missing, Shell};
use crate::sys::{install, paths};

#[derive(Debug)]
pub struct ClaudeWorkspace {
    pub config: Config,
    /// Both agents share the policy files, which are found through Codex's home and project.
    pub codex: codex::config::Config,
    /// With each route on its Claude Code setting, and without any part that `faults` is about.
    ///
    /// Claude Code runs hooks only in a folder that the user trusts with commands of its own, so a
    /// project's routes always count.
    pub policy: Option<Policy>,
    pub faults: Vec<PolicyError>,
}

impl ClaudeWorkspace {
    /// Goes on with the sound parts of a broken policy, as the hook does.
    pub fn tolerant(codex: &codex::config::Config, home: &Home) -> Self {
        let (policy, mut faults) = Policy::load_sound_parts(codex);
        let policy = policy.map(|policy| {
            let (policy, mistakes) = policy.for_claude();
            faults.extend(mistakes);
            policy
        });
        Self {
            config: Config::load(home, &codex.project.cwd, &codex.project.root),
            codex: codex.clone(),
            policy,
            faults,
        }
    }

    pub fn without_faults(mut self) -> Result<Self, PolicyError> {
        match self.faults.is_empty() {
            true => Ok(self),
            false => Err(self.faults.swap_remove(0)),
        }
    }

    pub fn decide(&self, policy: &Policy, request: &SpawnRequest, state: SessionState) -> Decision {
        let spawn = Spawn {
            request,
            target: Target::Claude(&self.config.definitions),
            state,
        };
        policy::decide(policy, &spawn)
    }

    pub fn our_hooks(&self) -> impl Iterator<Item = Hook<'_>> {
        self.config.hooks().into_iter().filter(Hook::is_spawnwise)
    }

    /// The hooks of other programs that see a spawn.
    pub fn other_hooks(&self) -> impl Iterator<Item = Hook<'_>> {
        self.config.hooks().into_iter().filter(|hook| {
            !hook.is_spawnwise() && hook.event == PRE_TOOL_USE && hook.fires_for(SPAWN_TOOL)
        })
    }

    /// Everything in the files and the environment that keeps the policy from being in force.
    /// `version` is that of the installed Claude Code, if there is one.
    pub fn obstacles(&self, version: Option<&str>) -> Vec<Obstacle> {
        let elsewhere = checkouts::policy_elsewhere(&self.codex);
        let Some(policy) = &self.policy else {
            return Vec::from_iter(elsewhere);
        };
        let mut obstacles = self.hook_obstacles();
        if obstacles.is_empty() {
            obstacles.extend(self.coverage_obstacles(policy));
            obstacles.extend(self.workflow_default(policy));
        }
        obstacles.extend(self.overrides());
        // A hook on every tool is more likely to be about something else, and gets only a note.
        let rivals = self
            .other_hooks()
            .filter(|hook| !hook.fires_for(NO_SUCH_TOOL));
        let advice = "remove that hook or disable its plugin; if it never returns `updatedInput`, the routes hold";
        obstacles.extend(rivals.map(|hook| Cause::OtherHook.at(hook.place(), advice)));
        obstacles.extend(self.config.variable(SHELL_PREFIX).map(|prefix| {
            let advice = format!(
                "{}; if the wrapper only runs the command, the routes hold",
                prefix.advice_to_remove()
            );
            Cause::ShellPrefix(prefix.name).at(prefix.place, advice)
        }));
        obstacles.extend(self.other_codex_home());
        obstacles.extend(version.and_then(|version| {
            let needed = FACTS.needed_release(version)?;
            let advice = format!("run `claude update`, to get {needed} or later");
            Some(Cause::OldRelease(version.to_owned()).at(None, advice))
        }));
        obstacles.extend(Obstacle::of_mode(policy).into_iter().chain(elsewhere));
        obstacles
    }

    /// What keeps Claude Code from running our hook before a spawn.
    pub fn hook_obstacles(&self) -> Vec<Obstacle> {
        self.obstacles_for(PRE_TOOL_USE, Some(SPAWN_TOOL))
            .unwrap_or_else(|| {
                let switches = self.switches(Owner::User);
                switches.chain([self.missing_hook()]).collect()
            })
    }

    /// The variables and settings that beat the routes, or with no policy, every call's own choice.
    pub fn overrides(&self) -> Vec<Obstacle> {
        let routes = self.policy.iter().flat_map(|policy| policy.routes.values());
        let overrides = self.config.overrides(routes.map(|route| &route.setting));
        let obstacles = overrides.into_iter().map(|found| {
            Cause::RoutesOverridden(found.to_string()).at(
                found.variable.place.clone(),
                found.variable.advice_to_remove(),
            )
        });
        obstacles.collect()
    }

    /// What the policy asks for and Claude Code gives no way to enforce, as sentences.
    pub fn limits_of_enforcement(&self) -> Vec<String> {
        let Some(policy) = &self.policy else {
            return Vec::new();
        };
        let workflows = match self.config.variable(WORKFLOW_MODEL) {
            Some(model) => format!("{WORKFLOW_MODEL} puts them all on `{}`.", model.value),
            None => "They default to the fallback route, but a workflow's script can choose any model and effort.".to_owned(),
        };
        let Enforce {
            max_depth,
            max_children,
            ..
        } = policy.enforce;
        let has_limits = policy.enforce.limits_spending() || max_depth.or(max_children).is_some();
        let limits = has_limits.then_some(
            " A limit can stop a workflow from starting, but not from starting more agents.",
        );
        let codex_only = [
            (
                policy.enforce.max_quota_percent.is_some(),
                "`max_quota_percent`",
            ),
            (policy.context != ContextLimits::default(), "`[context]`"),
            (policy.place(&["main"]).is_some(), "`[main]`"),
        ];
        let codex_only = codex_only.into_iter().filter(|(is_set, _)| *is_set);
        let codex_only = Vec::from_iter(codex_only.map(|(_, key)| key));
        let mut hooks = self.our_hooks().peekable();
        let is_only_at_root =
            hooks.peek().is_some() && hooks.all(|hook| hook.file.owner == Owner::Project);
        let sentences = [
            Some(format!(
                "The hook cannot see the agents of a workflow. {workflows}{}",
                limits.unwrap_or_default()
            )),
            Some("The hook cannot see a skill with `context: fork`. That subagent runs as the skill's front matter says, and no limit stops it.".to_owned()),
            (!codex_only.is_empty()).then(|| {
                format!("These apply to Codex only: {}.", codex_only.join(", "))
            }),
            is_only_at_root.then(|| {
                "Claude Code runs the project's hook only if you start it in the project's top folder, and in a worktree only \
                 once the files are committed. \
                 `spawnwise setup --agent claude --global` covers subfolders too.".to_owned()
            }),
        ];
        sentences.into_iter().flatten().collect()
    }

    /// Whether the routing table reaches the model.
    pub fn model_reads_the_table(&self) -> bool {
        let files = instructions::read(&self.config);
        files
            .iter()
            .any(|file| claude_block_range(&file.text).is_some())
    }

    /// The hook looks for the user's policy in the Codex home that Claude Code's settings name.
    fn other_codex_home(&self) -> Option<Obstacle> {
        let named = self.config.variable("CODEX_HOME")?;
        let home = paths::real_path(self.codex.home.path());
        let is_other = paths::real_path(named.value.as_ref()) != home;
        let advice = format!(
            "{}, or run `spawnwise setup --agent claude --global` with that CODEX_HOME",
            named.advice_to_remove()
        );
        let place = named.place?;
        (is_other && Scope::User.has_policy(&self.codex))
            .then(|| Cause::OtherCodexHome(Scope::User.policy_path(&self.codex)).at(place, advice))
    }

    /// What keeps a hook that sees spawns from seeing the other calls that the limits depend on.
    fn coverage_obstacles(&self, policy: &Policy) -> Vec<Obstacle> {
        const SPENDING: &[&str] = &["budget_usd", "daily_budget_usd"];
        const LIMITS: &[&str] = &[
            "budget_usd",
            "daily_budget_usd",
            "max_children",
            "max_depth",
        ];
        const CEILING: &[&str] = &["at_limit"];
        let enforce = policy.enforce;
        let has_tree_limit = enforce.max_children.or(enforce.max_depth).is_some();
        let tools = [
            (enforce.limits_spending() || has_tree_limit).then_some((WORKFLOW_TOOL, LIMITS)),
            enforce
                .limits_spending()
                .then_some((MESSAGE_TOOL, SPENDING)),
            enforce.stops_sessions().then_some(("Bash", CEILING)),
        ];
        let tools = tools.into_iter().flatten();
        let events = [USER_PROMPT_SUBMIT, STOP].into_iter();
        let events = events.filter(|_| enforce.stops_sessions());
        let obstacles = |(event, tool, keys): (_, _, &[&str])| {
            let missing = || vec![Cause::EventMissing(event).at(None, self.install_advice())];
            let obstacles = self.obstacles_for(event, tool).unwrap_or_else(missing);
            let keys = Vec::from_iter(keys.iter().map(|key| ["enforce", key]));
            let advice = apply_advice(policy.scope_of(&keys));
            let place = keys.iter().find_map(|key| policy.place(key));
            (obstacles.into_iter()).map(move |one| one.for_gap(place.as_ref(), &advice))
        };
        (tools.map(|(tool, keys)| (PRE_TOOL_USE, Some(tool), keys)))
            .chain(events.map(|event| (event, None, CEILING)))
            .flat_map(obstacles)
            .collect()
    }

    /// One entry that runs is enough, so these are the obstacles of the entry that has the fewest.
    /// `None` if we have no entry for `event`.
    fn obstacles_for(&self, event: &str, tool: Option<&'static str>) -> Option<Vec<Obstacle>> {
        let hooks = self.our_hooks().filter(|hook| hook.event == event);
        hooks
            .map(|hook| self.obstacles_of(&hook, tool))
            .min_by_key(Vec::len)
    }

    fn obstacles_of(&self, hook: &Hook, tool: Option<&'static str>) -> Vec<Obstacle> {
        let scope = match hook.file.owner {
            Owner::Project => Scope::Project,
            _ => Scope::User,
        };
        let repair = |cause: Cause| cause.at(hook.place(), apply_advice(scope));
        let missed_tool = tool.filter(|tool| !hook.fires_for(tool));
        let (home, inherited) = (std::env::home_dir(), paths::search_path());
        let configured = self.config.setting("/env/PATH");
        let configured = configured.and_then(|(path, _)| path.as_str());
        let shell = Shell {
            cwd: &self.config.cwd,
            search_path: configured.map(AsRef::as_ref).or(inherited.as_deref()),
            home: home.as_deref(),
        };
        let missing = shell.missing(hook.command());
        self.switches(hook.file.owner)
            .chain(missed_tool.map(Cause::MatcherMisses).map(repair))
            .chain(hook.is_async().then(|| repair(Cause::InBackground)))
            .chain(hook.has_condition().then(|| repair(Cause::Conditional)))
            .chain(
                missing.map(|(Missing::Program(name) | Missing::Script(name))| {
                    let advice = install::advice_for_missing_command();
                    Cause::CommandMissing(name).at(hook.place(), advice)
                }),
            )
            .collect()
    }

    /// The settings that switch off every hook of `owner`.
    fn switches(&self, owner: Owner) -> impl Iterator<Item = Obstacle> + use<> {
        let ban = self.config.managed_hook_ban(owner).map(|(key, place)| {
            let advice = "ask your administrator to allow hooks, or to add `spawnwise hook --agent claude` as a managed hook";
            Cause::Managed(key).at(place, advice)
        });
        let switch = self.config.hook_switch(owner).map(|(name, place)| {
            let advice = match place {
                Some(_) => format!("remove `{name}` from that file"),
                None => format!("run `unset {name}`"),
            };
            Cause::AllHooksOff(name).at(place, advice)
        });
        ban.into_iter().chain(switch)
    }

    fn missing_hook(&self) -> Obstacle {
        let Config {
            home, cwd, root, ..
        } = &self.config;
        if let Some((place, cause)) = self.config.unreadable.first() {
            let advice = format!("correct that file, then {}", self.install_advice());
            return Cause::SettingsIgnored(cause.clone()).at(place.clone(), advice);
        }
        let at_root = (cwd != root).then(|| Config::load(home, root, root));
        let at_root = at_root.as_ref().map(Config::hooks).unwrap_or_default();
        match at_root.iter().find(|hook| hook.is_spawnwise()) {
            Some(hook) if hook.file.json.path.starts_with(root.join(FOLDER)) => {
                let advice = format!(
                    "start Claude Code in {}, or run `spawnwise setup --agent claude --global`",
                    root.display()
                );
                Cause::StartedInSubfolder.at(hook.place(), advice)
            }
            _ => Cause::HookMissing.at(None, self.install_advice()),
        }
    }

    /// Set if the variables that `apply` wrote are missing, or another file's beat them.
    fn workflow_default(&self, policy: &Policy) -> Option<Obstacle> {
        let fallback = &policy.fallback().setting;
        let wanted = [
            (SUBAGENT_MODEL, &fallback.model),
            (SUBAGENT_EFFORT, &fallback.effort),
        ];
        wanted.into_iter().find_map(|(name, wanted)| {
            let Some(found) = self.config.variable(name) else {
                let cause = Cause::WorkflowDefault(name, "not set".to_owned());
                return Some(cause.at(None, self.install_advice()));
            };
            let advice = format!(
                "set it to `{wanted}`, or remove it and {}",
                self.install_advice()
            );
            let cause = Cause::WorkflowDefault(name, format!("`{}`", found.value));
            (found.value != *wanted).then(|| cause.at(found.place, advice))
        })
    }

    fn install_advice(&self) -> String {
        apply_advice(Scope::nearest(&self.codex))
    }
}

fn apply_advice(scope: Scope) -> String {
    format!("run `spawnwise apply --agent claude{}`", scope.flag())
}
