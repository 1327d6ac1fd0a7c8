//! The policy in force: the project's file over the user's.

mod claude;
mod partial;
mod roles;

use std::iter::successors;
use std::path::PathBuf;

use indexmap::IndexMap;

use super::context::ContextLimits;
use super::defaults::{DEFAULTS, fit};
use super::enforce::Enforce;
use super::error::{Mistake, PolicyError, Unknown};
use super::file::{PolicyFile, Scope};
use super::format::{Language, PolicyContents};
use super::route::{Route, SEPARATOR, same_name};
use crate::agents::codex::config::{Config, Trust};
use crate::catalog::Setting;
use crate::catalog::models::Models;
use crate::model::{Agent, AgentChoice, History};
use crate::sys::text::Place;

#[derive(Clone, Debug)]
pub struct Policy {
    /// Never empty: where no file defines a route, these are the default ones.
    pub routes: IndexMap<String, Route>,
    pub enforce: Enforce,
    pub context: ContextLimits,
    /// The keys of the project's `[enforce]` table that are ignored, being looser than the user's.
    pub overruled: Vec<(&'static str, Place)>,
    pub language: Language,
    pub superpowers: bool,
    pub invite: bool,
    pub presets: bool,
    /// The rules of `check` and `audit` that either file silences.
    pub ignored_rules: Vec<String>,
    /// An index into `routes`.
    fallback: usize,
    /// The user's, then the project's.
    pub(super) sources: Vec<PolicyFile>,
    project_is_trusted: bool,
    /// No file could be read whole, so no route applies.
    has_only_limits: bool,
    /// The agent whose settings the routes have.
    routes_agent: Agent,
}

/// A command that reviews.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reviewer {
    pub name: String,
    /// The program and its arguments; never empty.
    pub command: Vec<String>,
}

impl Policy {
    /// `None` if neither the user nor the project has a policy.
    pub fn load(config: &Config) -> Result<Option<Self>, PolicyError> {
        let policy = Self::load_or_default(config)?;
        Ok((!policy.sources.is_empty()).then_some(policy))
    }

    pub fn load_or_default(config: &Config) -> Result<Self, PolicyError> {
        let user = PolicyFile::read(Scope::User, config)?;
        let project = PolicyFile::read(Scope::Project, config)?;
        let mut policy = Self::merge(user.into_iter().chain(project).collect())?;
        policy.project_is_trusted = config.trust == Trust::Trusted;
        Ok(policy)
    }

    /// The default routes, each on a model that `models` has.
    pub fn built_in_for(models: &Models) -> Self {
        let mut policy = Self::built_in();
        for route in policy.routes.values_mut() {
            route.setting = fit(&route.setting, models);
        }
        policy
    }

    /// The default routes, with the default enforcement.
    pub fn built_in() -> Self {
        Self::unchecked(Vec::new())
    }

    /// `sources` go from the weakest to the strongest.
    pub fn merge(sources: Vec<PolicyFile>) -> Result<Self, PolicyError> {
        let policy = Self::unchecked(sources);
        policy.check_fallback()?;
        policy.check_escalations()?;
        policy.check_route_names()?;
        Ok(policy)
    }

    fn unchecked(sources: Vec<PolicyFile>) -> Self {
        let flag = |pick: fn(&PolicyContents) -> Option<bool>| strongest(&sources, pick);
        let language = strongest(&sources, |file| file.language).unwrap_or_default();
        let routes = merge_routes(&sources, language);
        let fallback = fallback_name(&sources);
        let (enforce, overruled) = merge_enforce(&sources);
        let has_project = sources.iter().any(|file| file.scope == Scope::Project);
        Self {
            fallback: routes
                .values()
                .position(|route| route.is_called(fallback))
                .unwrap_or(0),
            routes,
            enforce,
            context: sources
                .iter()
                .fold(ContextLimits::default(), |weaker, file| {
                    file.contents.context.over(weaker)
                }),
            overruled,
            language,
            superpowers: flag(|file| file.superpowers).unwrap_or(false),
            invite: flag(|file| file.invite).unwrap_or(has_project),
            presets: flag(|file| file.presets).unwrap_or(false),
            ignored_rules: sources
                .iter()
                .flat_map(|file| file.contents.check.ignore.clone())
                .collect(),
            sources,
            project_is_trusted: false,
            has_only_limits: false,
            routes_agent: Agent::Codex,
        }
    }

    /// The files that the policy comes from, the weakest first.
    pub fn files(&self) -> Vec<PathBuf> {
        self.sources.iter().map(|file| file.path.clone()).collect()
    }

    /// False where only the limits of a broken file are left.
    pub fn has_routes(&self) -> bool {
        !self.has_only_limits
    }

    pub fn sources(&self) -> &[PolicyFile] {
        &self.sources
    }

    pub fn route(&self, name: &str) -> Result<&Route, PolicyError> {
        self.find(name)
            .ok_or_else(|| PolicyError::NoSuchRoute(self.unknown_route(name)))
    }

    /// The route of a spawn that names no route.
    pub fn fallback(&self) -> &Route {
        &self.routes[self.fallback]
    }

    /// The route to try when `route` fails. Following these always comes to an end.
    pub fn escalation(&self, route: &Route) -> Option<&Route> {
        self.find(route.escalate_to.as_deref()?)
    }

    pub(super) fn find(&self, name: &str) -> Option<&Route> {
        self.routes.values().find(|route| route.is_called(name))
    }

    /// The route of a task called `ROUTE` or `ROUTE__rest`.
    pub(super) fn route_of_task(&self, task_name: &str) -> Option<&Route> {
        self.find(task_name.split(SEPARATOR).next()?)
    }

    /// The scope whose `apply` renders the hooks that `keys` need: the user's if their policy decides
    /// any of them.
    pub fn scope_of(&self, keys: &[[&str; 2]]) -> Scope {
        let decides = |file: &&PolicyFile| {
            let mut places = keys.iter().map(|key| (file.place(key), self.place(key)));
            places.any(|(own, deciding)| own.is_some() && own == deciding)
        };
        self.sources
            .iter()
            .find(decides)
            .map_or(Scope::Project, |file| file.scope)
    }

    /// The line that decides a key, such as `["routes", "search", "model"]` or `["enforce", "mode"]`.
    /// `None` if the value is a default.
    pub fn place(&self, keys: &[&str]) -> Option<Place> {
        if let ["routes", name, rest @ ..] = keys {
            let route = self.find(name)?;
            if let (Agent::Claude, [key @ ("model" | "effort")]) = (self.routes_agent, rest) {
                let (file, name) = self.claude_table_of(route)?;
                return file.place(&["routes", name, "claude", key]);
            }
            return self
                .source_of(route)?
                .place(&[&["routes", &route.name], rest].concat());
        }
        let mut places = self
            .sources
            .iter()
            .rev()
            .filter_map(|file| file.place(keys));
        places.find(|place| {
            !self
                .overruled
                .iter()
                .any(|(key, at)| at == place && keys.ends_with(&[key]))
        })
    }

    /// The command of this name. It is an error if only an untrusted project defines it.
    pub fn reviewer(&self, name: &str) -> Result<Option<Reviewer>, PolicyError> {
        let mut untrusted = None;
        for file in self.sources.iter().rev() {
            let Some(table) = file.contents.reviewers.get(name) else {
                continue;
            };
            let name = name.to_owned();
            if file.scope == Scope::User || self.project_is_trusted {
                return Ok(Some(Reviewer {
                    name,
                    command: table.command.clone(),
                }));
            }
            untrusted = Some(PolicyError::UntrustedReviewer {
                name,
                file: file.path.clone(),
            });
        }
        untrusted.map_or(Ok(None), Err)
    }

    pub fn reviewer_names(&self) -> impl Iterator<Item = &str> {
        let names = self
            .sources
            .iter()
            .flat_map(|file| file.contents.reviewers.keys());
        names
            .map(String::as_str)
            .collect::<indexmap::IndexSet<_>>()
            .into_iter()
    }

    /// Fails on the first model or effort that Codex would refuse.
    pub fn check_models(&self, models: &Models) -> Result<(), PolicyError> {
        self.sources
            .iter()
            .try_for_each(|file| file.check_models(models, |_| true))
    }

    /// Fails on a route of the user's own that has a setting only for Claude Code.
    pub fn check_codex_settings(&self) -> Result<(), PolicyError> {
        for route in self.routes.values() {
            if let Some(file) = self.source_of(route)
                && file.contents.routes[&route.name].model.is_none()
                && DEFAULTS.claude_setting(&route.name).is_none()
            {
                let mistake = Mistake::NoSetting {
                    route: route.name.clone(),
                    agent: Agent::Codex,
                };
                return Err(file.mistake(&["routes", &route.name], mistake));
            }
        }
        Ok(())
    }

    /// Fails if the policy defines no routes, and a default one cannot be counted on here.
    pub fn check_implied_routes(&self, models: &Models) -> Result<(), PolicyError> {
        self.routes
            .values()
            .try_for_each(|route| self.check_implied(route, models))
    }

    fn check_implied(&self, route: &Route, models: &Models) -> Result<(), PolicyError> {
        let Setting { model, effort } = &route.setting;
        let can_run = models
            .get(model)
            .is_some_and(|known| known.supports(effort))
            && !self.doubts(model, models);
        match self
            .sources
            .last()
            .filter(|_| route.file.is_none() && !can_run)
        {
            Some(file) => Err(file.mistake(
                &["routes"],
                Mistake::ImpliedRoute {
                    route: route.name.clone(),
                    model: model.clone(),
                },
            )),
            None => Ok(()),
        }
    }

    /// Whether neither Codex's config nor the policy says that the user's provider serves `model`.
    pub fn doubts(&self, model: &str, models: &Models) -> bool {
        models.is_doubtful(model) && !self.provider_serves(model)
    }

    pub fn provider_serves(&self, model: &str) -> bool {
        let mut files = self.sources.iter();
        files.any(|file| file.contents.provider_serves.iter().any(|it| it == model))
    }

    /// Fails if Codex would refuse the setting of `route`. Its own file is checked only if
    /// `is_in_catalog` is false.
    pub(super) fn check_route(
        &self,
        route: &Route,
        is_in_catalog: bool,
        models: &Models,
    ) -> Result<(), PolicyError> {
        self.check_implied(route, models)?;
        let file = self.source_of(route).filter(|_| !is_in_catalog);
        file.map_or(Ok(()), |file| {
            file.check_models(models, |table| table == ["routes", route.name.as_str()])
        })
    }

    /// Whether any of the policy's files is for `agent`.
    pub fn covers(&self, agent: Agent) -> bool {
        let mut choices = self.sources.iter().map(|file| file.contents.agent);
        choices.any(|choice| choice.unwrap_or(AgentChoice::Codex).includes(agent))
    }

    /// The routes whose `fork_turns` is a number, which not every Codex can honour.
    pub fn routes_with_turn_counts(&self) -> impl Iterator<Item = &Route> {
        self.routes
            .values()
            .filter(|route| matches!(route.fork_turns, History::Turns(_)))
    }

    fn check_fallback(&self) -> Result<(), PolicyError> {
        let name = fallback_name(&self.sources);
        let stating = self
            .sources
            .iter()
            .rfind(|file| file.contents.fallback.is_some());
        match (stating, self.sources.last()) {
            _ if self.fallback().is_called(name) => Ok(()),
            (Some(file), _) => Err(file.mistake(&["fallback"], self.route_mistake(name))),
            (None, Some(file)) => Err(file.mistake(&["routes"], Mistake::NoFallback)),
            (None, None) => Ok(()),
        }
    }

    fn check_escalations(&self) -> Result<(), PolicyError> {
        for route in self.routes.values() {
            let (Some(next), Some(file)) = (&route.escalate_to, self.source_of(route)) else {
                continue;
            };
            let wrong =
                |mistake| Err(file.mistake(&["routes", &route.name, "escalate_to"], mistake));
            let Some(next) = self.find(next) else {
                return wrong(self.route_mistake(next));
            };
            let chain = successors(Some(next), |later| self.escalation(later));
            if chain
                .take(self.routes.len())
                .any(|later| later.name == route.name)
            {
                return wrong(Mistake::Cycle(route.name.clone()));
            }
        }
        Ok(())
    }

    /// Checks the routes that `[roles]` and each route's `attempts` name.
    fn check_route_names(&self) -> Result<(), PolicyError> {
        for file in &self.sources {
            let roles = file.contents.roles.iter();
            let roles = roles.map(|(role, name)| (vec!["roles", role.key()], name));
            let attempts = file.contents.routes.iter().flat_map(|(route, table)| {
                let keys = move |name| (vec!["routes", route.as_str(), "attempts"], name);
                table.attempts.keys().map(keys)
            });
            if let Some((keys, name)) = roles
                .chain(attempts)
                .find(|(_, name)| self.find(name).is_none())
            {
                return Err(file.mistake(&keys, self.route_mistake(name)));
            }
        }
        Ok(())
    }

    fn source_of(&self, route: &Route) -> Option<&PolicyFile> {
        self.sources
            .iter()
            .find(|file| Some(&file.path) == route.file.as_ref())
    }

    fn unknown_route(&self, name: &str) -> Unknown {
        Unknown::new(name, self.routes.keys())
    }

    fn route_mistake(&self, name: &str) -> Mistake {
        Mistake::Unknown {
            kind: "route",
            name: self.unknown_route(name),
        }
    }
}

fn strongest<'a, T>(
    files: &'a [PolicyFile],
    pick: impl Fn(&'a PolicyContents) -> Option<T>,
) -> Option<T> {
    files.iter().rev().find_map(|file| pick(&file.contents))
}

fn fallback_name(files: &[PolicyFile]) -> &str {
    strongest(files, |file| file.fallback.as_deref()).unwrap_or_else(|| &DEFAULTS.fallback)
}

fn merge_routes(files: &[PolicyFile], language: Language) -> IndexMap<String, Route> {
    let tables = || {
        let files = files.iter();
        files.flat_map(|file| file.contents.routes.iter().map(move |it| (file, it)))
    };
    let mut routes: Vec<Route> = Vec::new();
    if files.is_empty() {
        routes.extend(DEFAULTS.routes(language));
    } else if tables().all(|(_, (_, table))| table.has_only_claude()) {
        routes.extend(DEFAULTS.implied_routes(language));
    }
    for (file, (name, table)) in tables() {
        let route = DEFAULTS.route(name, table, Some(&file.path));
        match routes.iter_mut().find(|weaker| weaker.is_called(name)) {
            Some(weaker) if table.has_only_claude() => weaker.claude = route.claude,
            Some(weaker) => *weaker = route,
            None => routes.push(route),
        }
    }
    routes
        .into_iter()
        .map(|route| (route.name.clone(), route))
        .collect()
}

/// The first table counts with its defaults, or a project could switch off a user's budget by
/// setting a `mode` that the user had left unsaid.
fn merge_enforce(files: &[PolicyFile]) -> (Enforce, Vec<(&'static str, Place)>) {
    let mut tables = files
        .iter()
        .filter_map(|file| Some((file, file.contents.enforce?)));
    let mut enforce = tables
        .next()
        .map(|(_, table)| Enforce::from(table))
        .unwrap_or_default();
    let mut overruled = Vec::new();
    for (file, table) in tables {
        let keys = enforce.tighten(table).into_iter();
        overruled.extend(keys.filter_map(|key| Some((key, file.place(&["enforce", key])?))));
    }
    (enforce, overruled)
}

#[cfg(test)]
mod tests;
