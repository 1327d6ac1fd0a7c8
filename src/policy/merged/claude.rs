//! The policy as Claude Code sees it: the same routes and limits, on Claude's models.

use super::{Policy, PolicyError, PolicyFile};
use crate::agents::claude::FACTS;
use crate::catalog::Setting;
use crate::model::Agent;
use crate::policy::Route;
use crate::policy::defaults::DEFAULTS;
use crate::policy::error::{Mistake, Unknown};

impl Policy {
    /// This policy with each route on its Claude Code setting, and the mistakes in those settings.
    /// A route with a mistake gets a default setting, because a bad value would fail its calls.
    pub fn for_claude(&self) -> (Self, Vec<PolicyError>) {
        let mut policy = Self {
            routes_agent: Agent::Claude,
            presets: false,
            ..self.clone()
        };
        let mut mistakes = Vec::new();
        for route in policy.routes.values_mut() {
            let mistake = self.claude_mistake(route);
            let own = route.claude.as_ref().filter(|_| mistake.is_none());
            let setting = own
                .or(DEFAULTS.claude_setting(&route.name))
                .or(DEFAULTS.claude_setting(&DEFAULTS.fallback));
            route.setting = setting.unwrap_or(&route.setting).clone();
            mistakes.extend(mistake);
        }
        (policy, mistakes)
    }

    /// The file that has the route's `claude` table, and the route's name as it is spelled there.
    pub(super) fn claude_table_of(&self, route: &Route) -> Option<(&PolicyFile, &str)> {
        route.claude.as_ref()?;
        self.sources.iter().rev().find_map(|file| {
            let mut names = file.contents.routes.keys();
            Some((file, names.find(|name| route.is_called(name))?.as_str()))
        })
    }

    fn claude_mistake(&self, route: &Route) -> Option<PolicyError> {
        let Some(Setting { model, effort }) = &route.claude else {
            let mistake = Mistake::NoSetting {
                route: route.name.clone(),
                agent: Agent::Claude,
            };
            let has_default = DEFAULTS.claude_setting(&route.name).is_some();
            let file = self.source_of(route).filter(|_| !has_default)?;
            return Some(file.mistake(&["routes", &route.name], mistake));
        };
        let (key, mistake) = if !FACTS.is_alias(model) {
            let model = Unknown::new(model, &FACTS.aliases);
            ("model", Mistake::ClaudeModel(model))
        } else if FACTS.effort_rank(effort).is_none() {
            let (model, effort) = (model.clone(), Unknown::new(effort, &FACTS.efforts));
            ("effort", Mistake::Effort { model, effort })
        } else {
            return None;
        };
        let (file, name) = self.claude_table_of(route)?;
        Some(file.mistake(&["routes", name, "claude", key], mistake))
    }
}
