//! What is left of a policy when a part of it is broken or may not be believed.

use super::{Policy, PolicyError, PolicyFile, Scope, same_name};
use crate::agents::codex::config::{Config, Trust};
use crate::catalog::models::Models;
use crate::model::History;
use crate::policy::format::Contents;

impl Policy {
    /// Loads all that is sound, and returns the mistakes in the rest. Of a broken file, the limits
    /// under `[enforce]` still hold if they can be read.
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
                    files.extend(PolicyFile::limits_alone(scope, config));
                }
            }
        }
        let policy = (!files.is_empty()).then(|| Self {
            project_is_trusted: config.trust == Trust::Trusted,
            has_only_limits: !has_whole_file,
            ..Self::unchecked(files)
        });
        (policy, faults)
    }

    /// The user's policy as an untrusted project may tighten it: by its `[enforce]` table, and by
    /// allowing a route less history. `None` unless such a project is over a user's policy.
    pub fn only_tightened_by_project(&self) -> Option<Self> {
        let ([user, project], false) = (&self.sources[..], self.project_is_trusted) else {
            return None;
        };
        let (mut user, mut reduced) = (user.clone(), project.clone());
        user.contents.enforce.get_or_insert_default();
        reduced.contents = Contents {
            enforce: project.contents.enforce,
            ..Contents::default()
        };
        let mut policy = self.with_sources(vec![user, reduced]);
        for (name, table) in &project.contents.routes {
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

    /// The policy without the project's routes that cannot run, so that the user's own apply in
    /// their place. `None` unless both have a policy.
    pub fn without_broken_project_routes(&self, models: &Models) -> Option<Self> {
        let [user, project] = &self.sources[..] else {
            return None;
        };
        let mut project = project.clone();
        let Contents {
            routes, fallback, ..
        } = &mut project.contents;
        routes.retain(|_, route| models.can_run(&route.model, &route.effort));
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
