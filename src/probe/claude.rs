//! `explain` and `probe` for Claude Code.

use jiff::Timestamp;
use rayon::prelude::*;

use super::explain::{Explanation, HookAction, HookedSpawn, SpawnResult, SpawnRules};
use super::wire::{Case, CaseResult, Probe, Question, Version};
use super::{AssumedSpending, at_first_spawn};
use crate::agents::claude::config::WORKFLOW_MODEL;
use crate::agents::claude::program::Program;
use crate::agents::claude::scripted::{PolicyFiles, ScriptedClaude, ScriptedError, Start, Started};
use crate::agents::claude::spawn_arguments::FORK;
use crate::agents::claude::{FACTS, config, spawn};
use crate::agents::spawn::{Child, Parent, SettingSource, Sourced};
use crate::model::{Agent, History, SpawnRequest, SpawnTool};
use crate::policy::{Decision, Mode, Policy, Route, SessionState, Verdict, decide_workflow};
use crate::sys::process::Cancel;
use crate::sys::text::Place;
use crate::workspace::{self, Cause, ClaudeWorkspace, Records};

/// Claude Code limits how many subagents run at a time.
const MOST_IN_ONE_SESSION: usize = 16;
/// A built-in agent that ignores the default model for subagents.
const INHERITING_AGENT: &str = "Plan";
const UNREAD_SETTINGS: &str = "`explain` cannot see some causes. Look in your settings for `modelSettings`, for an exact \
    model in `availableModels`, and for an `Agent(...)` rule under `permissions.deny`.";

impl SpawnRules for ClaudeWorkspace {
    fn result(&self, request: &SpawnRequest, parent: &Parent) -> SpawnResult {
        spawn::resolve(request, parent, &self.config).map_or_else(
            |refusal| SpawnResult::refused(&refusal, None),
            SpawnResult::Runs,
        )
    }

    fn decision(
        &self,
        policy: &Policy,
        request: &SpawnRequest,
        spending: SessionState,
    ) -> Decision {
        self.decide(policy, request, at_first_spawn(spending))
    }
}

/// `version` is that of the installed Claude Code, if there is one.
pub fn explain_claude(
    workspace: &ClaudeWorkspace,
    version: Option<&str>,
    parent: Parent,
    request: &SpawnRequest,
    spending: AssumedSpending,
) -> Explanation {
    let other_hooks = workspace.other_hooks().map(|hook| {
        let place = hook.place().seen_from(&workspace.config.cwd);
        format!("The hook at {place} also sees this spawn, and may change or refuse it.")
    });
    let mut explanation = Explanation {
        agent: Agent::Claude,
        result: workspace.result(request, &parent),
        resent: None,
        parent,
        tool: None,
        route: None,
        hook: HookAction::NoPolicy,
        reasons: workspace.obstacles(version),
        notes: spending.notes.into_iter().chain(other_hooks).collect(),
        catalog: None,
        cwd: workspace.config.cwd.clone(),
    };
    if let Some(policy) = &workspace.policy {
        let decision = &workspace.decision(policy, request, spending.state);
        explanation.route.clone_from(&decision.route);
        explanation.hook = HookAction::NotRun;
        if workspace.hook_obstacles().is_empty() {
            let hooked = HookedSpawn {
                rules: workspace,
                policy,
                request,
                decision,
                spending: spending.state,
            };
            hooked.amend(&mut explanation);
        }
    }
    explanation
}

/// One Claude Code, with the setup that it is to run.
pub struct ClaudeProber<'a> {
    pub program: &'a Program,
    pub version: &'a str,
    pub workspace: &'a ClaudeWorkspace,
    pub cancel: &'a Cancel,
}

impl ClaudeProber<'_> {
    /// Tries each route, the usual ways of missing one, and a workflow. With no policy, what is
    /// expected is what `explain` would say, and there is nothing to fail.
    pub fn routing(&self, records: &Records, now: Timestamp) -> Result<Probe, ScriptedError> {
        let (workspace, policy) = (self.workspace, self.workspace.policy.as_ref());
        let files = PolicyFiles {
            codex_home: workspace.codex.home.path(),
            files: &policy.map(Policy::files).unwrap_or_default(),
        };
        let claude = ScriptedClaude::prepare(self.program, &workspace.config, files, self.cancel)?;
        let (names, starts): (Vec<_>, Vec<_>) = starts(policy).into_iter().unzip();
        // No session may have more children than the policy allows, or that limit would decide.
        let limit = policy.and_then(|policy| policy.enforce.max_children);
        let limit = limit.filter(|limit| *limit > 0).unwrap_or(u32::MAX) as usize;
        let sessions = starts.par_chunks(limit.min(MOST_IN_ONE_SESSION));
        let (sessions, rejected) = rayon::join(
            || {
                sessions
                    .map(|it| claude.run(it))
                    .collect::<Result<Vec<_>, _>>()
            },
            || claude.rejected_files(),
        );
        let (sessions, rejected) = (sessions?, rejected?);

        let of_parent = |value: &String| Sourced::new(value.clone(), SettingSource::Parent);
        let parent = Parent {
            model: of_parent(&sessions[0].main_model),
            effort: sessions[0].main_effort.as_ref().map(of_parent),
        };
        let (mut cases, mut notes) = (Vec::new(), Vec::new());
        let results = sessions.into_iter().flat_map(|session| session.results);
        for ((name, start), result) in names.into_iter().zip(&starts).zip(results) {
            match (start, result) {
                (Start::Workflow, Started::NoTool) => {
                    notes.push("Workflows were not tried, because they are off.".to_owned());
                }
                (_, result) => cases.push(self.case(name, self.expected(start, &parent), result)),
            }
        }

        let all_ok = cases.iter().all(|case| case.ok);
        let mut reasons = workspace.obstacles(Some(self.version));
        // What ran is better evidence than a version number.
        reasons.retain(|reason| !(all_ok && matches!(reason.cause, Cause::OldRelease(_))));
        if rejected.is_none() {
            notes.push("`claude doctor` failed, so the settings files were not checked for invalid values. Claude Code ignores a file that has one.".to_owned());
        }
        for (file, words) in rejected.into_iter().flatten() {
            let advice = "correct that value; `claude doctor` lists every mistake";
            let obstacle = Cause::SettingsIgnored(words).at(Place::at(&file, "", 0), advice);
            match workspace
                .our_hooks()
                .any(|hook| hook.file.json.path == file)
            {
                true => reasons.push(obstacle),
                false => notes.push(obstacle.to_string()),
            }
        }
        let question = match (policy, reasons.is_empty()) {
            (None, true) => Question::Unaided,
            _ => Question::Policy,
        };
        let ok = reasons.is_empty() && (all_ok || policy.is_none());
        notes.extend((!ok && reasons.is_empty()).then(|| UNREAD_SETTINGS.to_owned()));
        notes.extend(self.notes());
        Ok(Probe {
            ok,
            question,
            agent: Agent::Claude,
            version: Version::Claude(self.version.to_owned()),
            parent: parent.to_string(),
            settings: Vec::new(),
            cases,
            reasons,
            missed_spawns: records.missed_claude_spawns(workspace, now).filter(|_| ok),
            notes,
            cwd: workspace.config.cwd.clone(),
        })
    }

    fn expected(&self, start: &Start, parent: &Parent) -> CaseResult {
        let (workspace, config) = (self.workspace, &self.workspace.config);
        let runs = |child: Child| {
            let effort = child.effort.map(|effort| effort.value);
            CaseResult::runs(child.model.value, effort, child.history.value)
        };
        let unaided =
            |request| spawn::resolve(request, parent, config).map_or(CaseResult::Refused, runs);
        match (start, &workspace.policy) {
            (Start::Workflow, None) => runs(spawn::workflow_agent(parent, config)),
            (Start::Agent(request), None) => unaided(request),
            (Start::Workflow, Some(policy)) => {
                if let Verdict::Refuse(_) =
                    decide_workflow(policy, at_first_spawn(SessionState::default()))
                {
                    return CaseResult::Refused;
                }
                let fallback = policy.fallback().setting.clone();
                let chosen = config.variable(WORKFLOW_MODEL).map(|model| model.value);
                let model = chosen.unwrap_or(fallback.model);
                CaseResult::runs(model, Some(fallback.effort), History::None)
            }
            (Start::Agent(request), Some(policy)) => {
                let decision = workspace.decision(policy, request, SessionState::default());
                match decision.verdict {
                    Verdict::Refuse(_) => CaseResult::Refused,
                    _ if !decision.is_deliverable => unaided(request),
                    _ => CaseResult::runs(decision.model, decision.effort, decision.history),
                }
            }
        }
    }

    fn case(&self, name: String, expected: CaseResult, result: Started) -> Case {
        let (observed, said) = match result {
            Started::Ran {
                model,
                effort,
                inherits,
            } => (
                CaseResult::Runs {
                    model,
                    effort,
                    inherits,
                },
                None,
            ),
            Started::Refused(words) => (CaseResult::Refused, Some(words)),
            Started::NoTool => (
                CaseResult::Refused,
                Some("there is no Agent tool".to_owned()),
            ),
            Started::Silent => (CaseResult::AnyChild, None),
        };
        let config = &self.workspace.config;
        let ok = match (&expected, &observed) {
            (
                CaseResult::Runs {
                    model: wanted,
                    effort: wanted_effort,
                    inherits: may_inherit,
                },
                CaseResult::Runs {
                    model,
                    effort,
                    inherits,
                },
            ) => {
                // An alias may be pointed at an older model, which is sent no effort.
                let takes_no_effort =
                    effort.is_none() && config.variable(&config::alias_variable(wanted)).is_some();
                config.is_model(wanted, model)
                    && (effort == wanted_effort || takes_no_effort)
                    && inherits == may_inherit
            }
            _ => expected == observed,
        };
        Case {
            name,
            expected,
            observed,
            ok,
            said,
        }
    }

    fn notes(&self) -> Vec<String> {
        let workspace = self.workspace;
        let other_hooks = workspace.other_hooks().map(|hook| {
            format!(
                "The hook at {} also sees spawns, and may change them.",
                hook.place().seen_from(&workspace.config.cwd)
            )
        });
        let is_unread = workspace.policy.is_some() && !workspace.model_reads_the_table();
        let notes = [
            is_unread.then(|| "The routing table is not in the instructions that Claude Code reads here, so it will not know the routes' names.".to_owned()),
            workspace::unguarded_checkouts(&workspace.codex),
        ];
        other_hooks
            .chain(notes.into_iter().flatten())
            .chain(workspace.limits_of_enforcement())
            .collect()
    }
}

/// Each route by its name alone, then the ways in which a parent ignores the routing table.
fn starts(policy: Option<&Policy>) -> Vec<(String, Start)> {
    let bare = || SpawnRequest {
        tool: SpawnTool::V1,
        ..SpawnRequest::default()
    };
    let of_type = |name: &str| SpawnRequest {
        agent_type: Some(name.to_owned()),
        ..bare()
    };
    let on_route = |route: &Route| SpawnRequest {
        task_name: Some(format!("{}__", route.name)),
        ..bare()
    };
    let usual = policy.map_or(&FACTS.default_model, |it| &it.fallback().setting.model);
    let model = FACTS.aliases.iter().find(|alias| *alias != usual).cloned();

    let mut requests = Vec::new();
    if let Some(policy) = policy {
        for route in policy.routes.values() {
            let mut request = on_route(route);
            if policy.enforce.mode == Mode::Deny {
                // The hook will fill nothing in, so the parent has to.
                request.model = Some(route.setting.model.clone());
                request.effort = Some(route.setting.effort.clone());
            }
            requests.push((route.name.as_str(), request));
        }
        // No variable can put these two right: only the hook can.
        let wrong = SpawnRequest {
            model: model.clone(),
            ..on_route(policy.fallback())
        };
        requests.push(("wrong model", wrong));
        requests.push(("route as type", of_type(&policy.fallback().name)));
    }
    let fork = SpawnRequest {
        history: Some(History::All),
        ..of_type(FORK)
    };
    requests.extend([
        ("bare spawn", bare()),
        ("built-in agent", of_type(INHERITING_AGENT)),
        ("model alone", SpawnRequest { model, ..bare() }),
        ("full fork", fork),
    ]);
    (requests.into_iter())
        .map(|(name, request)| (name.to_owned(), Start::Agent(request)))
        .chain([("workflow agent".to_owned(), Start::Workflow)])
        .collect()
}
