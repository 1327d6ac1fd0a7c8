//! What is left of a policy when a part of it is broken or comes from an untrusted project.

use super::{Policy, PolicyError, PolicyFile, Scope, same_name};
use crate::agents::codex::config::{Config, Trust};
use crate::catalog::models::Models;
use crate::model::History;
use crate::policy::Mode;
use crate::policy::format::PolicyContents;

impl Policy {
    /// Loads all that is sound, and returns the mistakes in the rest. The default routes are used
    /// only for a file without mistakes.
    pub fn load_sound_parts(config: &Config) -> (Option<Self>, Vec<PolicyError>) {
        let (mut files, mut faults, mut has_whole_file) = (Vec::new(), Vec::new(), false);
        for scope in [Scope::User, Scope::Project] {
            let fits = |file: PolicyFile| {
                Self::merge([&files[..], std::slice::from_ref(&file)].concat()).map(|_| file)
            };
            match PolicyFile::read(scope, config).and_then(|file| file.map(fits).transpose()) {
                Ok(file) => {
                    has_whole_file |= file.is_some();
                    files.extend(file);
                }
                // The user's file may name a route that only the project defines.
                Err(_)
                    if scope == Scope::User
                        && let Ok(whole) = Self::load(config) =>
                {
                    return (whole, faults);
                }
                Err(fault) => {
                    faults.push(fault);
                    let mut sound = PolicyFile::sound_parts(scope, config);
                    if let (Some(project), Some(user)) = (&mut sound, files.first()) {
                        project.defer_to(user);
                    }
                    files.extend(sound);
                }
            }
        }
        let policy = (!files.is_empty()).then(|| {
            let policy = Self::unchecked(files);
            let has_routes = (has_whole_file || policy.fallback().file.is_some())
                && policy.check_fallback().is_ok();
            Self {
                project_is_trusted: config.trust == Trust::Trusted,
                has_only_limits: !has_routes,
                ..policy
            }
        });
        (policy, faults)
    }

    /// What is enforced in a project that Codex does not trust: the user's policy as the project
    /// tightens it, by its `[enforce]` table and by allowing a route less history. Without a policy
    /// of the user's that can be read, only limits are left. `None` for any other project.
    pub fn only_tightened_by_project(&self) -> Option<Self> {
        let project = self
            .sources
            .last()
            .filter(|file| file.scope == Scope::Project && !self.project_is_trusted)?;
        let mut reduced = project.clone();
        reduced.contents = PolicyContents {
            enforce: project.contents.enforce,
            ..PolicyContents::default()
        };
        let [user, _] = &self.sources[..] else {
            return Some(self.with_sources(vec![reduced]).limits_alone());
        };
        let mut user = user.clone();
        user.contents.enforce.get_or_insert_default();
        let mut policy = self.with_sources(vec![user, reduced]);
        policy.has_only_limits |= policy.check_fallback().is_err();
        let tables = project.contents.routes.iter();
        for (name, table) in tables.filter(|(_, table)| !table.has_only_claude()) {
            for route in policy
                .routes
                .values_mut()
                .filter(|route| route.is_called(name))
            {
                route.fork_turns = route
                    .fork_turns
                    .min(table.fork_turns.unwrap_or(History::None));
            }
        }
        Some(policy)
    }

    /// The same limits, and no routes.
    pub fn limits_alone(&self) -> Self {
        Self {
            has_only_limits: true,
            ..self.clone()
        }
    }

    /// The policy without the project's routes that cannot run, so that the user's own apply in
    /// their place. `None` unless both have a policy.
    pub fn without_broken_project_routes(&self, models: &Models) -> Option<Self> {
        let [user, project] = &self.sources[..] else {
            return None;
        };
        let mut project = project.clone();
        let PolicyContents {
            routes, fallback, ..
        } = &mut project.contents;
        routes.retain(|_, route| {
            let setting = route.codex_setting();
            setting.is_none_or(|setting| models.can_run(&setting.model, &setting.effort))
        });
        let mut names = routes.keys().chain(user.contents.routes.keys());
        fallback.take_if(|fallback| !names.any(|name| same_name(name, fallback)));
        Some(self.with_sources(vec![user.clone(), project]))
    }

    fn with_sources(&self, sources: Vec<PolicyFile>) -> Self {
        Self {
            project_is_trusted: self.project_is_trusted,
            has_only_limits: self.has_only_limits,
            ..Self::unchecked(sources)
        }
    }
}

impl PolicyFile {
    /// Keeps what is left of a broken project file from switching off the user's policy.
    fn defer_to(&mut self, user: &Self) {
        let PolicyContents {
            routes,
            fallback,
            enforce,
            ..
        } = &mut self.contents;
        let mut names = routes.keys().chain(user.contents.routes.keys());
        fallback.take_if(|fallback| !names.any(|name| same_name(name, fallback)));
        if let Some(enforce) = enforce {
            enforce.mode.take_if(|mode| *mode < Mode::default());
        }
    }
}
